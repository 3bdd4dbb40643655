"""Which Rego judges a root. It is always the default branch's (P3)."""

import hashlib
from collections.abc import Collection, Iterable
from functools import cache

import msgspec
from msgspec.structs import replace

from plangate.source.discovery.patterns import within
from plangate.source.git.links import link_targets
from plangate.source.git.tree import Entry, Tree
from plangate.source.root import Root


def with_policy_digests(roots: Iterable[Root], default_branch: Tree) -> list[Root]:
    @cache
    def digest(directories: tuple[str, ...]) -> str:
        content = [sorted(directories), _files(default_branch, directories)]
        return hashlib.sha256(msgspec.json.encode(content, order="sorted")).hexdigest()

    return [
        replace(root, policy_digest=digest(root.review.policies)) if root.review.policies else root
        for root in roots
    ]


def _files(tree: Tree, places: Collection[str]) -> dict[str, Entry]:
    """All that is there, since Rego reads data too, and all that the runner reaches through links."""
    found: dict[str, Entry] = {}
    while places:
        new = {
            path: entry
            for path, entry in tree.files.items()
            if path not in found and any(within(path, place) for place in places)
        }
        found |= new
        places = set(link_targets(tree, new).values())
    return found
