"""A disposable bare clone that has commits and trees, and only the blobs that were read."""

import fcntl
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from plangate.source.git.command import Git, GitError, login
from plangate.source.git.tree import GitTree

_LOCAL = {"safe.bareRepository": "all"}
_FETCH = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--filter=blob:none", "--stdin", "origin")


class _FetchError(GitError):
    pass


@dataclass(frozen=True)
class Clone:
    """A clone on disk. Its methods block, and take a file lock because several processes share it."""

    path: Path
    url: str
    token: str = field(repr=False)

    @property
    def git(self) -> Git:
        config = {
            **_LOCAL,
            "remote.origin.url": self.url,
            "remote.origin.promisor": "true",
            "remote.origin.partialCloneFilter": "blob:none",
            **login(self.url, self.token),
            "credential.helper": "",
            # GitHub sends a few bytes every five seconds while it prepares a pack, so a silent minute
            # means that the connection is dead.
            "http.lowSpeedLimit": "1",
            "http.lowSpeedTime": "60",
            "gc.autoDetach": "false",
            "maintenance.autoDetach": "false",
        }
        return Git(self.path, config)

    def tree(self, revision: str) -> GitTree:
        # This git is given no remote, because with one it would fetch a damaged pack's objects endlessly.
        return GitTree(Git(self.path, _LOCAL), revision, self._fetch_blobs)

    def fetch(self, commits: Mapping[str, str]) -> None:
        """Fetches the commits and keeps a ref to each, so that the next fetch leaves out shared history."""
        with self._locked():
            try:
                present = self.present(commits.values())
            except GitError:
                self._start_afresh()
                present = set()
            if wanted := [f"+{sha}:refs/kept/{name}" for name, sha in commits.items() if sha not in present]:
                _download(self.git, wanted)

    def present(self, ids: Collection[str], *options: str) -> set[str]:
        # `--missing` keeps git from downloading the objects that it is asked about.
        command = ("rev-list", "--no-walk", "--missing=allow-any", "--ignore-missing", *options, "--stdin")
        # Without `--git-dir`, git would use a repository in a parent directory if the clone is missing.
        listing = self.git.run("--git-dir=.", *command, stdin="\n".join(ids).encode()).stdout
        return set(listing.decode().split())

    def ancestors(self, commit: str, among: Collection[str]) -> set[str]:
        """Returns the commits of `among` that are in the history of `commit`."""
        command = ("merge-base", "--is-ancestor")
        return {
            each
            for each in self.present(among)
            if not self.git.run(*command, each, commit, ok=(0, 1)).returncode
        }

    def only_merges_base(self, tip: str, before: str, after: str) -> bool:
        """Whether moving a branch from `before` to `after` did nothing but bring in history of `tip`."""
        present = self.present([before, after])
        base = (
            self.git.run("merge-base", tip, after, ok=(0, 1)).stdout.decode().strip()
            if after in present
            else ""
        )
        if not base or before not in present:
            return base == after
        if not self.git.run("merge-base", base, before, ok=(0, 1)).stdout:
            return False
        return self.git.merge(base, before) == self.git.text("rev-parse", f"{after}^{{tree}}")

    def recover(self, error: GitError) -> None:
        """Deletes the clone, unless it looks sound and the download failed on GitHub's side."""
        with self._locked():
            if isinstance(error, _FetchError) and self._is_githubs_fault(error) and self._is_connected():
                # No other fetch is running, so a lock file is one that a killed git left.
                for stale in self.path.rglob("*.lock"):
                    stale.unlink()
            else:
                shutil.rmtree(self.path, ignore_errors=True)

    def _is_githubs_fault(self, error: GitError) -> bool:
        """Asks the remote, because fsck mistakes the blobs of a damaged pack for ones not yet fetched."""
        return "not our ref" in str(error) or not self._succeeds("ls-remote", "origin", "HEAD")

    def _is_connected(self) -> bool:
        return self._succeeds("fsck", "--connectivity-only", "--no-dangling")

    def _succeeds(self, *command: str) -> bool:
        try:
            self.git.run("--git-dir=.", *command)
        except GitError:
            return False
        return True

    def _fetch_blobs(self, ids: Collection[str]) -> None:
        with self._locked():
            if missing := set(ids) - self.present(ids, "--objects"):
                config = {"fetch.negotiationAlgorithm": "noop", "maintenance.auto": "false"}
                git = Git(self.path, {**self.git.config, **config})
                _download(git, missing)

    def _start_afresh(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        self.path.mkdir(parents=True)
        self.git.run("init", "--quiet", "--bare", "--template=")

    @contextmanager
    def _locked(self) -> Iterator[None]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield


def _download(git: Git, wanted: Collection[str]) -> None:
    try:
        git.run(*_FETCH, stdin="\n".join(wanted).encode())
    except GitError as error:
        raise _FetchError(*error.args) from None
