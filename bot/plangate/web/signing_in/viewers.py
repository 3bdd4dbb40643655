"""What GitHub lets a signed-in person see, asked as the App and remembered for a few minutes."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from weakref import WeakValueDictionary

from cachetools import TTLCache

from plangate.github import collaborators
from plangate.github.api import RepositoryApi
from plangate.github.client import GitHubError
from plangate.github.login import Account
from plangate.passes.bot import Bot
from plangate.policy.access import Person
from plangate.policy.records import KnownRepository
from plangate.store import shared

log = logging.getLogger(__name__)

ACCESS_SECONDS = 180
# Someone who was refused a page and has asked for access should not have to wait that long.
REFUSAL_SECONDS = 10
# For one person and installation in `ACCESS_SECONDS`, so that nobody can run into a secondary rate limit.
MOST_QUESTIONS = 60
_MOST_ANSWERS = 200_000


@dataclass(frozen=True, slots=True)
class _Answer:
    permission: str | None
    at: float


class Answers:
    """One process's memory of what GitHub has said."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self.access = TTLCache[tuple[Account, int], _Answer](_MOST_ANSWERS, ACCESS_SECONDS, clock)
        self.teams = TTLCache[tuple[Account, int, str], bool](_MOST_ANSWERS, ACCESS_SECONDS, clock)
        self.asked = TTLCache[tuple[int, int], Iterator[int]](_MOST_ANSWERS, ACCESS_SECONDS, clock)
        self.asking = WeakValueDictionary[Account, asyncio.Lock]()


@dataclass(frozen=True)
class GitHubViewer:
    """Its methods raise `GitHubError` when GitHub cannot be asked. An old answer is never used instead."""

    bot: Bot
    answers: Answers
    account: Account

    @property
    def login(self) -> str:
        return self.account.login

    async def repositories(self) -> list[KnownRepository]:
        known = await shared.known_repositories(self.bot.db)
        permitted = await self._permissions(known, ACCESS_SECONDS)
        return sorted((each for each in known if each.id in permitted), key=lambda each: each.name.lower())

    async def repository(self, repository_id: int) -> KnownRepository | None:
        known = await shared.find_repository(self.bot.db, repository_id)
        return known if known and await self._permissions([known], REFUSAL_SECONDS) else None

    async def person(self, repository: KnownRepository, names: Collection[str] = ()) -> Person:
        permission = (await self._permissions([repository], ACCESS_SECONDS)).get(repository.id)
        if not (permission and repository.installation):
            return Person(self.login)
        api = RepositoryApi(self.bot.app, repository.installation, repository.name)
        teams = [
            team for team in {name.lower() for name in names if "/" in name} if await self._in(api, team)
        ]
        return Person(self.login, permission, frozenset(teams))

    async def _in(self, api: RepositoryApi, team: str) -> bool:
        key = self.account, api.installation, team
        if (is_member := self.answers.teams.get(key)) is None:
            collaborators.leave_reserve(api.app, api.installation, "core")
            is_member = self.answers.teams[key] = await api.is_member(self.login, team)
        return is_member

    async def _permissions(self, among: Sequence[KnownRepository], refusal_seconds: int) -> dict[int, str]:
        found: dict[int, str | None] = {}
        unknown = defaultdict[int, dict[int, str]](dict)
        # Tabs that open together wait for one answer.
        async with self.answers.asking.setdefault(self.account, asyncio.Lock()):
            now = self.bot.db.now()
            for each in among:
                if each.installation is None:
                    continue
                answer = self.answers.access.get((self.account, each.id))
                if answer and (answer.permission or now < answer.at + refusal_seconds):
                    found[each.id] = answer.permission
                else:
                    unknown[each.installation][each.id] = each.name
            for installation, names in unknown.items():
                try:
                    given = await self._ask(installation, names)
                except GitHubError as error:
                    if installation in self.account.installations:
                        raise
                    # Another account's trouble must neither close their pages nor show that it exists.
                    log.warning("Could not ask about access in installation %d: %s", installation, error)
                    continue
                for id in names:
                    found[id] = given.get(id)
                    self.answers.access[self.account, id] = _Answer(found[id], now)
        return {id: permission for id, permission in found.items() if permission}

    async def _ask(self, installation: int, names: Mapping[int, str]) -> dict[int, str]:
        asked = self.answers.asked.setdefault((self.account.id, installation), count(1))
        if next(asked) > MOST_QUESTIONS:
            raise GitHubError(f"{self.login} has opened too many repositories.", 429, ACCESS_SECONDS)
        return await collaborators.permissions(self.bot.app, installation, self.account, names)
