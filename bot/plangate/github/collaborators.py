"""What access a person has been given to an installation's repositories.

Being able to read a public or internal repository, as everyone can, counts as none. So does access that
belongs to another account with the same login.
"""

import asyncio
import json
from collections.abc import Mapping
from typing import Any

from plangate.github.client import App, Client, GitHubError
from plangate.github.login import Account

# This share of each rate limit is left to the passes.
RESERVE = 1 / 3
# REST takes up to two requests for a repository. GraphQL takes one for many, and has a rate limit of its own.
_MOST_BY_REST = 5
_BATCH = 50
_LEVELS = {"ADMIN": "admin", "MAINTAIN": "write", "WRITE": "write"}
_FIELDS = "databaseId collaborators(login: $login, first: 1) { edges { permission node { databaseId } } }"


async def permissions(
    app: App, installation: int, account: Account, names: Mapping[int, str]
) -> dict[int, str]:
    """Gives `read`, `write` or `admin` by the repository's id, and leaves out those without access."""
    client, ids = app.client(installation), list(names)
    if len(ids) <= _MOST_BY_REST:
        leave_reserve(app, installation, "core")
        levels = await asyncio.gather(*(_ask_one(client, account, id) for id in ids))
        return {id: level for id, level in zip(ids, levels, strict=True) if level}
    found: dict[int, str] = {}
    for start in range(0, len(ids), _BATCH):
        leave_reserve(app, installation, "graphql")
        batch = {id: names[id] for id in ids[start : start + _BATCH]}
        found |= await _ask_many(client, app.host.graphql, account, batch)
    return found


def leave_reserve(app: App, installation: int, resource: str) -> None:
    left, reset = app.allowance.get((installation, resource), (1, 0))
    if left < RESERVE and (wait := reset - app.now()) > 0:
        raise GitHubError("The rest of GitHub's rate limit is kept for checks.", 429, wait)


async def _ask_one(client: Client, account: Account, repository: int) -> str | None:
    # The id is used, because the name on record may have passed to another repository.
    path, who = f"/repositories/{repository}/collaborators/{{login}}", {"login": account.login}
    try:
        access = await client.getitem(f"{path}/permission", who)
        if access["permission"] == "none" or (access["user"] or {}).get("id") != account.id:
            return None
        if access["permission"] == "read":
            # That is said of everyone in a public repository. This answers 404 unless access was given.
            await client.getitem(path, who)
    except GitHubError as error:
        if _is_gone(error):
            return None
        raise
    return str(access["permission"])


async def _ask_many(client: Client, url: str, account: Account, names: Mapping[int, str]) -> dict[int, str]:
    parts = []
    for id, name in names.items():
        owner, repository = map(json.dumps, name.split("/"))
        parts.append(f"r{id}: repository(owner: {owner}, name: {repository}) {{ {_FIELDS} }}")
    query = f"query($login: String!) {{ {' '.join(parts)} }}"
    try:
        answer: Any = await client.post(url, data={"query": query, "variables": {"login": account.login}})
    except GitHubError as error:
        if _is_gone(error):
            return {}
        raise
    if errors := [each["message"] for each in answer.get("errors", ()) if each.get("type") != "NOT_FOUND"]:
        raise GitHubError(f"GitHub did not say who has access: {errors[0]}", 502)
    return {
        found["databaseId"]: _LEVELS.get(edge["permission"], "read")
        for found in answer["data"].values()
        if found and found["collaborators"]
        for edge in found["collaborators"]["edges"]
        if edge["node"]["databaseId"] == account.id
    }


def _is_gone(error: GitHubError) -> bool:
    """GitHub does not know the login, or the App has been removed or suspended since the last sweep."""
    return error.status == 404 or (error.refused and "suspended" in str(error))
