"""Symbolic links inside a tree."""

import os
import posixpath
from collections.abc import Callable, Iterable
from typing import NamedTuple

from plangate.source.git.tree import LINK, Tree

_MAX_LINKS = 40


class Resolved(NamedTuple):
    # It starts with `..` or `/` if it leaves the repository.
    path: str
    links: list[str]

    @property
    def inside(self) -> str | None:
        """The path, or None if it leaves the repository or its links form a loop."""
        lost = self.path.partition("/")[0] in ("", "..") or len(self.links) > _MAX_LINKS
        return None if lost else self.path


def follow_links(path: str, target_of: Callable[[str], str | None]) -> Resolved:
    """Resolves a path as the system would. `target_of` gives a link's content, and None for other paths."""
    here, links, ahead = "/" if path.startswith("/") else ".", list[str](), path.split("/")[::-1]
    while ahead:
        step = posixpath.normpath(posixpath.join(here, ahead.pop()))
        if len(links) > _MAX_LINKS or (target := target_of(step)) is None:
            here = step
        else:
            links.append(step)
            ahead += target.split("/")[::-1]
            here = "/" if target.startswith("/") else here
    return Resolved(here, links)


def link_targets(tree: Tree, paths: Iterable[str]) -> dict[str, str]:
    """The path that each link among these names. Further links on that path are not followed."""
    contents = tree.read(path for path in paths if tree.files[path].mode == LINK)
    return {
        path: posixpath.normpath(posixpath.join(posixpath.dirname(path), os.fsdecode(target)))
        for path, target in contents.items()
    }
