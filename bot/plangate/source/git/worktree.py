"""A checkout with its uncommitted changes."""

import os
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

from plangate.source.git.command import Git, GitError
from plangate.source.git.tree import EXECUTABLE, FILE, LINK, SUBMODULE, DirectoryTree, Entry, GitTree


def merge_base(git: Git, ref: str) -> GitTree:
    """What a pull request from HEAD into `ref` is compared with."""
    try:
        commit = git.run("merge-base", "--end-of-options", ref, "HEAD", ok=(0, 1)).stdout.decode().strip()
    except GitError as error:
        if "Not a valid object name" not in str(error):
            raise
        if git.run("rev-parse", "--quiet", "--verify", "HEAD", ok=(0, 1)).returncode:
            raise GitError("This branch has no commit yet, so git has nothing to compare.") from error
        raise GitError(
            f'git knows no commit "{ref}". A shallow or single-branch clone may lack it: '
            "fetch it with its history, or check out with `fetch-depth: 0` in Actions."
        ) from error
    if not commit:
        raise GitError(f"{ref} and HEAD share no commit. In a shallow clone, run `git fetch --unshallow`.")
    return GitTree(git, commit)


class WorkingTree(GitTree):
    """What `git add --all` would stage, with the same ids, and without writing to the repository.

    Unlike a DirectoryTree it hashes only what changed, and allows for CRLF conversion and sparse checkouts.
    """

    def __init__(self, git: Git, similar: GitTree | None = None) -> None:
        """`git` is at the top of the checkout. Only the differences from `similar` need listing."""
        self._similar = similar or GitTree(git, git.text("hash-object", "-t", "tree", "--stdin"))
        super().__init__(git, self._similar.revision)
        self._on_disk: set[str] = set()

    @cached_property
    def files(self) -> Mapping[str, Entry]:
        with ThreadPoolExecutor() as pool:
            others = pool.submit(self.git.fields, "ls-files", "-z", "--others", "--exclude-standard")
            diff = pool.submit(
                self.git.fields, "diff-index", "-z", "--ignore-submodules=dirty", self.revision, "--"
            )
            files = dict(self._similar.files)
        unhashed = [name for name in others.result() if "/.terraform/" not in f"/{name}"]
        for details, name in zip(diff.result()[::2], diff.result()[1::2], strict=True):
            _, mode, _, oid, status = details.split()
            files.pop(_path(name), None)
            if oid.strip("0"):
                files[_path(name)] = Entry(oid, mode)
            elif status != "D":
                unhashed.append(name)
        self._on_disk = set(map(_path, unhashed))
        return files | self._hashed(unhashed)

    def read(self, paths: Iterable[str]) -> dict[str, bytes]:
        wanted = self.files.keys() & set(paths)
        on_disk = DirectoryTree(self.git.directory).read(wanted & self._on_disk)
        return {**super().read(wanted - self._on_disk), **on_disk}

    def _hashed(self, names: list[str]) -> dict[str, Entry]:
        entries, modes = {}, {}
        for name in names:
            file = self.git.directory / name
            if file.is_symlink():
                entries[_path(name)] = Entry(self._hash("--stdin", os.fsencode(file.readlink()))[0], LINK)
            elif file.is_file():
                modes[name] = EXECUTABLE if file.stat().st_mode & 0o100 else FILE
            # An untracked repository is listed with a slash, and is no submodule.
            elif (file / ".git").exists() and not name.endswith("/"):
                entries[_path(name)] = Entry(Git(file).text("rev-parse", "HEAD"), SUBMODULE)
        ids = self._hash("--stdin-paths", b"".join(map(_quoted, modes))) if modes else []
        return entries | {_path(name): Entry(oid, modes[name]) for name, oid in zip(modes, ids, strict=True)}

    def _hash(self, source: str, stdin: bytes) -> list[str]:
        return self.git.run("hash-object", source, stdin=stdin).stdout.decode().split()


def _path(name: str) -> str:
    """A name from the file system as a GitTree spells it."""
    return os.fsencode(name).decode(errors="replace")


def _quoted(name: str) -> bytes:
    """A line as `--stdin-paths` reads it, whatever the name holds."""
    return b'"%b"\n' % b"".join(b"\\%03o" % byte for byte in os.fsencode(name))
