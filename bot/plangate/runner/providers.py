"""Lets the roots of a leg share downloaded providers.

The tool's own cache is rewritten in place by an init whose lock file does not vouch for it, under the
plans that are running from it. Here a package is never written again, and only a root whose lock file has
its checksum gets it.
"""

import base64
import hashlib
import re
import threading
from collections.abc import Iterator
from pathlib import Path

from plangate.terraform.conventions import LOCK_FILE

_LOCKED = re.compile(r'provider "(\w[\w.:-]*(?:/[\w-]+){2})" \{\s*version\s*=\s*"(\d[\w.+-]*)"([^}]*)')


class ProviderCache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._checksums: dict[Path, str] = {}

    def link_into(self, root: Path) -> None:
        """Links cached providers into a root before `init`, which then finds them installed."""
        with self._lock:
            for release, hashes in _locked(root):
                for package in (self._folder / release).glob("*"):
                    if package not in self._checksums:
                        self._checksums[package] = _checksum(package)
                    link = root / ".terraform" / "providers" / release / package.name
                    if self._checksums[package] in hashes and not link.exists():
                        link.parent.mkdir(parents=True, exist_ok=True)
                        link.symlink_to(package)

    def collect_from(self, root: Path) -> None:
        """Moves the providers that `init` downloaded into the cache, and leaves links behind."""
        with self._lock:
            for release, _ in _locked(root):
                for installed in (root / ".terraform" / "providers" / release).glob("*"):
                    package = self._folder / release / installed.name
                    if installed.is_dir() and not installed.is_symlink() and not package.exists():
                        package.parent.mkdir(parents=True, exist_ok=True)
                        try:
                            installed.rename(package)
                        except OSError:
                            # The cache is on another disk, so the root keeps its own copy.
                            return
                        installed.symlink_to(package)


def _locked(root: Path) -> Iterator[tuple[str, str]]:
    if (file := root / LOCK_FILE).is_file():
        for address, version, hashes in _LOCKED.findall(file.read_text(errors="replace")):
            yield f"{address}/{version}", hashes


def _checksum(package: Path) -> str:
    """The `h1:` scheme of lock files, which is that of Go modules."""
    listing = hashlib.sha256()
    for name in sorted(file.relative_to(package).as_posix() for file in package.rglob("*") if file.is_file()):
        with (package / name).open("rb") as file:
            listing.update(f"{hashlib.file_digest(file, 'sha256').hexdigest()}  {name}\n".encode())
    return f"h1:{base64.b64encode(listing.digest()).decode()}"
