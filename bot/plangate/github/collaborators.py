"""What access a person has been given to an installation's repositories.

Being able to read a public or internal repository, as everyone can, counts as none. So does access that
belongs to another account with the same login.
"""

import asyncio
import json
from collections.abc import Awaitable, Callable, Iterable, Mapping
from functools import partial

from plangate.github.client import App, Client, GitHubError
from plangate.github.login import Account

# This share of each rate limit is left to the passes.
RESERVE = 1 / 3
PATIENCE_SECONDS = 15
# REST takes up to two requests for a repository. GraphQL takes one for many, and has a rate limit of its own.
_FEW = 5
# REST is also asked about each repository for which GraphQL gives an error.
_MOST_BY_REST = 100
_BATCH = 50
_AT_ONCE = 4
_LEVELS = {"ADMIN": "admin", "MAINTAIN": "write", "WRITE": "write"}
_FIELDS = "databaseId collaborators(login: $login, first: 1) { edges { permission node { databaseId } } }"

# By the repository's id. None means that GitHub has not said yet.
_Levels = dict[int, str | None]


async def permissions(
    app: App, installation: int, account: Account, names: Mapping[int, str]
) -> dict[int, str]:
    """Gives `read`, `write` or `admin` by the repository's id, and leaves out those without access."""
    client, ids, turns = app.client(installation), list(names), asyncio.Semaphore(_AT_ONCE)

    async def ask(resource: str, question: Callable[[], Awaitable[_Levels]]) -> _Levels:
        try:
            async with turns, asyncio.timeout(PATIENCE_SECONDS):
                leave_reserve(app, installation, resource)
                return await question()
        except TimeoutError:
            raise GitHubError(f"GitHub did not answer in {PATIENCE_SECONDS} seconds.") from None
        except GitHubError as error:
            # GitHub does not know the login, or the App has been removed or suspended since the last sweep.
            if error.status == 404 or (error.refused and "suspended" in str(error)):
                return {}
            raise

    async def ask_all(resource: str, questions: Iterable[Callable[[], Awaitable[_Levels]]]) -> _Levels:
        answers = await asyncio.gather(*(ask(resource, question) for question in questions))
        return {id: level for answer in answers for id, level in answer.items()}

    found: _Levels = dict.fromkeys(ids)
    if len(ids) > _FEW:
        batches = ({id: names[id] for id in ids[at : at + _BATCH]} for at in range(0, len(ids), _BATCH))
        found = await ask_all(
            "graphql", (partial(_ask_many, client, app.host.graphql, account, each) for each in batches)
        )
    untold = [id for id, level in found.items() if level is None]
    if len(untold) > _MOST_BY_REST:
        raise GitHubError(f"GitHub refuses to list the collaborators of {len(untold)} repositories.", 403)
    found |= await ask_all("core", (partial(_ask_one, client, account, id) for id in untold))
    return {id: level for id, level in found.items() if level}


def leave_reserve(app: App, installation: int, resource: str) -> None:
    left, reset = app.allowance.get((installation, resource), (1, 0))
    if left < RESERVE and (wait := reset - app.now()) > 0:
        raise GitHubError("The rest of GitHub's rate limit is kept for checks.", 429, wait)


async def _ask_one(client: Client, account: Account, repository: int) -> _Levels:
    # The id is used, because the name on record may have passed to another repository.
    path, who = f"/repositories/{repository}/collaborators/{{login}}", {"login": account.login}
    access = await client.getitem(f"{path}/permission", who)
    if access["permission"] == "none" or (access["user"] or {}).get("id") != account.id:
        return {}
    if access["permission"] == "read":
        # That is said of everyone in a public repository. This answers 404 unless access was given.
        await client.getitem(path, who)
    return {repository: access["permission"]}


async def _ask_many(client: Client, url: str, account: Account, names: Mapping[int, str]) -> _Levels:
    parts = []
    for id, name in names.items():
        owner, repository = map(json.dumps, name.split("/"))
        parts.append(f"r{id}: repository(owner: {owner}, name: {repository}) {{ {_FIELDS} }}")
    query = f"query($login: String!) {{ {' '.join(parts)} }}"
    answer = await client.post(url, data={"query": query, "variables": {"login": account.login}})
    errors = [each for each in answer.get("errors", ()) if each.get("type") != "NOT_FOUND"]
    if general := [each["message"] for each in errors if not each.get("path")]:
        raise GitHubError(f"GitHub did not say who has access: {general[0]}", 502)
    return {int(each["path"][0].removeprefix("r")): None for each in errors} | {
        found["databaseId"]: _LEVELS.get(edge["permission"], "read")
        for found in answer["data"].values()
        if found and found["collaborators"]
        for edge in found["collaborators"]["edges"]
        if edge["node"]["databaseId"] == account.id
    }
