"""What access a person has been given to an installation's repositories.

Being able to read a public or internal repository, as everyone can, counts as none. So does access that
belongs to another account with the same login.
"""

import asyncio
import json
from collections.abc import Mapping

from plangate.github.client import App, Client, GitHubError
from plangate.github.login import Account

# This share of each rate limit is left to the passes.
RESERVE = 1 / 3
PATIENCE_SECONDS = 15
# REST takes up to two requests for a repository. GraphQL takes one for many, and has a rate limit of its own.
_MOST_BY_REST = 5
_BATCH = 50
_AT_ONCE = 4
_LEVELS = {"ADMIN": "admin", "MAINTAIN": "write", "WRITE": "write"}
_FIELDS = "databaseId collaborators(login: $login, first: 1) { edges { permission node { databaseId } } }"


async def permissions(
    app: App, installation: int, account: Account, names: Mapping[int, str]
) -> dict[int, str]:
    """Gives `read`, `write` or `admin` by the repository's id, and leaves out those without access."""
    client, ids, turns = app.client(installation), list(names), asyncio.Semaphore(_AT_ONCE)
    by_rest = len(ids) <= _MOST_BY_REST
    size = 1 if by_rest else _BATCH

    async def ask(some: list[int]) -> dict[int, str]:
        try:
            async with turns, asyncio.timeout(PATIENCE_SECONDS):
                leave_reserve(app, installation, "core" if by_rest else "graphql")
                if by_rest:
                    return await _ask_one(client, account, some[0])
                return await _ask_many(client, app.host.graphql, account, {id: names[id] for id in some})
        except TimeoutError:
            raise GitHubError(f"GitHub did not answer in {PATIENCE_SECONDS} seconds.") from None
        except GitHubError as error:
            # GitHub does not know the login, or the App has been removed or suspended since the last sweep.
            if error.status == 404 or (error.refused and "suspended" in str(error)):
                return {}
            raise

    answers = await asyncio.gather(*(ask(ids[start : start + size]) for start in range(0, len(ids), size)))
    return {id: level for answer in answers for id, level in answer.items()}


def leave_reserve(app: App, installation: int, resource: str) -> None:
    left, reset = app.allowance.get((installation, resource), (1, 0))
    if left < RESERVE and (wait := reset - app.now()) > 0:
        raise GitHubError("The rest of GitHub's rate limit is kept for checks.", 429, wait)


async def _ask_one(client: Client, account: Account, repository: int) -> dict[int, str]:
    # The id is used, because the name on record may have passed to another repository.
    path, who = f"/repositories/{repository}/collaborators/{{login}}", {"login": account.login}
    access = await client.getitem(f"{path}/permission", who)
    if access["permission"] == "none" or (access["user"] or {}).get("id") != account.id:
        return {}
    if access["permission"] == "read":
        # That is said of everyone in a public repository. This answers 404 unless access was given.
        await client.getitem(path, who)
    return {repository: access["permission"]}


async def _ask_many(client: Client, url: str, account: Account, names: Mapping[int, str]) -> dict[int, str]:
    parts = []
    for id, name in names.items():
        owner, repository = map(json.dumps, name.split("/"))
        parts.append(f"r{id}: repository(owner: {owner}, name: {repository}) {{ {_FIELDS} }}")
    query = f"query($login: String!) {{ {' '.join(parts)} }}"
    answer = await client.post(url, data={"query": query, "variables": {"login": account.login}})
    if errors := [each["message"] for each in answer.get("errors", ()) if each.get("type") != "NOT_FOUND"]:
        raise GitHubError(f"GitHub did not say who has access: {errors[0]}", 502)
    return {
        found["databaseId"]: _LEVELS.get(edge["permission"], "read")
        for found in answer["data"].values()
        if found and found["collaborators"]
        for edge in found["collaborators"]["edges"]
        if edge["node"]["databaseId"] == account.id
    }
