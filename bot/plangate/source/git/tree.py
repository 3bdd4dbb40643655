"""The files of a repository at one moment."""

import hashlib
import os
import stat
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Protocol

from cachetools import LRUCache

from plangate.source.git.command import Git, GitError
from plangate.source.lazy import Lazy

BATCH_BYTES = 32 << 20
# These are git's modes. The content of a link is its target.
FILE, EXECUTABLE, LINK, SUBMODULE = "100644", "100755", "120000", "160000"


class Entry(NamedTuple):
    # Equal ids mean equal content.
    id: str
    mode: str


class Tree(Protocol):
    @property
    def files(self) -> Mapping[str, Entry]:
        """The files by POSIX path, relative to the repository."""

    def read(self, paths: Iterable[str]) -> Mapping[str, bytes]:
        """The content of those paths that are files. Ask for many at once: each call may be a download."""


class GitTree:
    def __init__(
        self, git: Git, revision: str, fetch: Callable[[Collection[str]], None] | None = None
    ) -> None:
        """`fetch` brings blobs into a partial clone, where git would get them one by one."""
        self.git = git
        self.revision = revision
        self._fetch = fetch
        self._blobs: LRUCache[str, bytes] = LRUCache(2 * BATCH_BYTES, len)

    @cached_property
    def files(self) -> Mapping[str, Entry]:
        listing = self.git.run("ls-tree", "-r", "-z", "--full-tree", "--end-of-options", self.revision).stdout
        files = {}
        for line in listing.decode(errors="replace").split("\0")[:-1]:
            details, _, path = line.partition("\t")
            mode, _, oid = details.split()
            files[path] = Entry(oid, mode)
        return files

    def at(self, revision: str) -> "GitTree":
        """Another tree of the repository, listed by how it differs, which is quicker where that is little."""
        command = ("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", "--end-of-options")
        fields = self.git.run(*command, self.revision, revision).stdout.decode(errors="replace").split("\0")
        files = dict(self.files)
        # Removals are done first, because two names that are not UTF-8 can decode to the same text.
        for details, path in sorted(
            zip(fields[:-1:2], fields[1::2], strict=True), key=lambda row: row[0][-1] != "D"
        ):
            _, mode, _, oid, status = details.split()
            if status == "D":
                files.pop(path, None)
            else:
                files[path] = Entry(oid, mode)
        other = GitTree(self.git, revision, self._fetch)
        other.files, other._blobs = files, self._blobs
        return other

    def read(self, paths: Iterable[str]) -> Mapping[str, bytes]:
        """More than `BATCH_BYTES` is read as it is looked up, which is quickest in the order asked for."""
        ids = {
            path: entry.id for path in paths if (entry := self.files.get(path)) and entry.mode != SUBMODULE
        }
        found = {oid: self._blobs[oid] for oid in ids.values() if oid in self._blobs}
        if wanted := [oid for oid in dict.fromkeys(ids.values()) if oid not in found]:
            if self._fetch:
                self._fetch(wanted)
            batch = _load(self.git, wanted, self._blobs)
            if len(batch) < len(wanted):
                return _Contents(self.git, ids, batch, self._blobs)
            found |= batch
        return {path: found[oid] for path, oid in ids.items()}


@dataclass(eq=False)
class _Contents(Mapping[str, bytes]):
    """Files of which only the latest batch is held."""

    git: Git
    ids: dict[str, str]
    batch: dict[str, bytes]
    cache: LRUCache[str, bytes]

    def __getitem__(self, path: str) -> bytes:
        if (oid := self.ids[path]) in self.cache:
            return self.cache[oid]
        if oid not in self.batch:
            self.batch.clear()
            order = list(dict.fromkeys(self.ids.values()))
            self.batch = _load(self.git, order[order.index(oid) :], self.cache)
        return self.batch[oid]

    def __contains__(self, path: object) -> bool:
        return path in self.ids

    def __iter__(self) -> Iterator[str]:
        return iter(self.ids)

    def __len__(self) -> int:
        return len(self.ids)


def _load(git: Git, wanted: list[str], cache: LRUCache[str, bytes]) -> dict[str, bytes]:
    """Loads these blobs in order, and stops after the one that fills a batch."""
    blobs, size = {}, 0
    with git.stream("cat-file", "--batch", "--buffer", stdin="\n".join([*wanted, ""]).encode()) as output:
        for oid in wanted:
            if not (header := output.readline()):
                raise EOFError
            if not (length := header.split()[-1]).isdigit():
                raise GitError(f"git does not have the object {oid}")
            blobs[oid] = output.read(int(length))
            if not output.read(1):
                raise EOFError
            if (size := size + int(length)) > BATCH_BYTES:
                break
    cache.update((oid, data) for oid, data in blobs.items() if len(data) <= BATCH_BYTES)
    return blobs


class DirectoryTree:
    """A folder as it is on disk. It need not be a git checkout."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory

    @cached_property
    def files(self) -> Mapping[str, Entry]:
        """The files that git does not ignore. Each is hashed only when its entry is asked for."""
        return Lazy(sorted(_listing(self.directory)), self._entry)

    def _entry(self, path: str) -> Entry:
        data, mode = _content(self.directory, path) or (b"", FILE)
        blob = b"blob %d\0%b" % (len(data), data)
        return Entry(hashlib.sha1(blob, usedforsecurity=False).hexdigest(), mode)

    def read(self, paths: Iterable[str]) -> dict[str, bytes]:
        """An ignored file can be read too, though it is not listed."""
        return {path: content[0] for path in paths if (content := _content(self.directory, path))}


def _listing(directory: Path, prefix: str = "") -> Iterator[str]:
    """git is asked only at the top of a checkout: a folder inside one may itself be ignored."""
    if (directory / ".git").exists():
        listed = Git(directory).fields("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        names = {name.rstrip("/") for name in listed if "/.terraform/" not in f"/{name.rstrip('/')}"}
    else:
        names = {child.name for child in directory.iterdir()} - {".terraform"}
    for name in names:
        try:
            mode = os.lstat(f"{directory}/{name}").st_mode
            if stat.S_ISDIR(mode):
                yield from _listing(directory / name, f"{prefix}{name}/")
            elif stat.S_ISREG(mode) or stat.S_ISLNK(mode):
                yield prefix + name
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            continue


def _content(directory: Path, path: str) -> tuple[bytes, str] | None:
    """A file's content and mode as git would store them. Nothing outside the directory is read."""
    file = directory / path
    try:
        if file.name == ".." or not file.parent.resolve().is_relative_to(directory.resolve()):
            return None
        mode = file.lstat().st_mode
        if stat.S_ISLNK(mode):
            return os.fsencode(file.readlink()), LINK
        if stat.S_ISREG(mode):
            return file.read_bytes(), EXECUTABLE if mode & stat.S_IXUSR else FILE
    except (OSError, ValueError, RuntimeError):
        pass
    return None
