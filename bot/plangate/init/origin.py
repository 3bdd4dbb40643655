"""Where a checkout is hosted, and where this copy of plangate came from."""

import json
import re
from importlib import metadata
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from plangate.source.git.command import Git, GitError

_REMOTE = re.compile(r"(?:[a-z+]+://)?(?:[^/]*@)?([\w.-]+)(?::\d+)?[:/]([\w-]+/[\w.-]+?)(?:\.git)?/?")


class Remote(NamedTuple):
    host: str
    # OWNER/REPO
    name: str

    @property
    def may_be_enterprise_server(self) -> bool:
        return "." in self.host and not re.search(r"(?:^|\.)(?:github|ghe)\.com\b", self.host.lower())


def remote_of(checkout: Path) -> Remote | None:
    names = _ask(checkout, "remote").split()
    return _parse(_ask(checkout, "remote", "get-url", names[0] if len(names) == 1 else "origin"))


def default_branches(checkout: Path) -> tuple[str, ...]:
    """The default branch's name, or the usual names if the checkout does not know it."""
    head = _ask(checkout, "symbolic-ref", "--short", "refs/remotes/origin/HEAD")
    return (head.removeprefix("origin/"),) if head else ("main", "master")


def own_source() -> str | None:
    """OWNER/REPO@COMMIT of an install from git, or from a checkout whose commit its remote has."""
    try:
        record = json.loads(metadata.distribution("plangate").read_text("direct_url.json") or "{}")
    except (metadata.PackageNotFoundError, ValueError):
        record = {}
    url, commit = record.get("url", ""), record.get("vcs_info", {}).get("commit_id")
    if url.startswith("file:"):
        checkout = Path(unquote(urlsplit(url).path))
    elif commit:
        remote = _parse(url)
        return f"{remote.name}@{commit}" if remote else None
    else:
        checkout = Path(__file__).parents[3]
    # A virtualenv inside some other repository must not make that one pass for plangate's source.
    if not all((checkout / path).exists() for path in (".git", "deploy/action/action.yml")):
        return None
    remote, commit = remote_of(checkout), commit or _ask(checkout, "rev-parse", "HEAD")
    pushed = _ask(checkout, "for-each-ref", "--count=1", "--contains", commit, "refs/remotes", "refs/tags")
    return f"{remote.name}@{commit}" if remote and pushed else None


def _parse(url: str) -> Remote | None:
    return Remote(*parts.groups()) if (parts := _REMOTE.fullmatch(url)) else None


def _ask(checkout: Path, *command: str) -> str:
    try:
        return Git(checkout).text(*command)
    except GitError:
        return ""
