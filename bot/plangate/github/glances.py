"""A glance at many repositories at once, to tell in which of them something has happened.

Conditional requests cannot do that cheaply: an ETag holds for one token, and a token for an hour.
"""

import hashlib
import json
import logging
from collections.abc import Mapping
from typing import Any

from plangate.github.client import App, GitHubError

log = logging.getLogger(__name__)

_BATCH = 50
# A push, a comment, a review and a change of state each make a pull request the latest to be updated.
_FIELDS = """
databaseId isPrivate isArchived defaultBranchRef { name target { oid } }
pullRequests(first: 1, orderBy: {field: UPDATED_AT, direction: DESC}) { nodes { number updatedAt } }
refs(refPrefix: "refs/heads/", query: "gh-readonly-queue/", first: 1) { totalCount }
"""


async def glance(app: App, installation: int, names: Mapping[int, str]) -> dict[int, str]:
    """Gives a digest by the repository's id, which changes with whatever a repository's pass reads.

    It leaves out those of which GitHub did not tell all, and those with entries in a merge queue.
    """
    ids, digests = list(names), dict[int, str]()
    for at in range(0, len(ids), _BATCH):
        query = " ".join(_part(id, names[id]) for id in ids[at : at + _BATCH])
        try:
            answer = await app.client(installation).post(app.host.graphql, data={"query": f"{{ {query} }}"})
        except GitHubError as error:
            log.warning("Could not glance at repositories of installation %d: %s", installation, error)
            continue
        errors = answer.get("errors", ())
        if errors:
            log.warning("GitHub left out repositories of installation %d: %s", installation, errors[0])
        untold = {each["path"][0] for each in errors if each.get("path")}
        for alias, found in (answer.get("data") or {}).items():
            if found and alias not in untold and not (found["refs"] or {}).get("totalCount"):
                digests[found["databaseId"]] = _digest(found)
    return digests


def _part(id: int, name: str) -> str:
    owner, repository = map(json.dumps, name.split("/"))
    return f"r{id}: repository(owner: {owner}, name: {repository}) {{ {_FIELDS} }}"


def _digest(found: Any) -> str:
    return hashlib.sha256(json.dumps(found, sort_keys=True).encode()).hexdigest()[:16]
