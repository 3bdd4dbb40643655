"""The parts that one process shares, and one visit to one subject."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar
from weakref import WeakValueDictionary

from cachetools import LRUCache, TTLCache

from plangate.github.api import RepositoryApi
from plangate.github.client import App, GitHubError
from plangate.github.clone import Clone
from plangate.github.oidc import Verifier
from plangate.passes import analysis
from plangate.passes.workers import Overrun, Workers
from plangate.server.config import Config
from plangate.source.git.command import GitError
from plangate.store.batches import Batches
from plangate.store.database import Database
from plangate.store.lease import Lease
from plangate.store.queue import Queue
from plangate.store.records import Records
from plangate.store.sealing import Sealer
from plangate.store.subject import SWEEP, Subject
from plangate.store.tables import RepositoryRow

if TYPE_CHECKING:
    from plangate.passes.events import Arrival

P = ParamSpec("P")
T = TypeVar("T")

# The size of the cache of analyses, counted in roots.
CACHED_ROOTS = 20_000
_OVERRUN_SECONDS = 600
# The default executor has a handful of threads, which a few stalled downloads would take.
_DOWNLOADS = ThreadPoolExecutor(32, "download")


class Gone(Exception):
    """The App has no access to the repository, or may write nothing to it."""


class Vanished(Gone):
    """The subject does not exist, so its work need not be kept for the App's return."""


def _weight(found: analysis.Survey | analysis.Proposal) -> int:
    return min(CACHED_ROOTS, 20 + len(found.roots if isinstance(found, analysis.Survey) else found.selected))


@dataclass(frozen=True, kw_only=True)
class Bot:
    config: Config
    db: Database
    queue: Queue
    sealer: Sealer
    app: App
    verifier: Verifier
    workers: Workers
    inbox: Batches["Arrival", list[Subject]]
    # In the copy that is given to a pass.
    lease: Lease | None = None
    overruns: TTLCache[Hashable, str] = field(default_factory=lambda: TTLCache(1000, _OVERRUN_SECONDS))
    readers: WeakValueDictionary[Hashable, asyncio.Lock] = field(default_factory=WeakValueDictionary)
    analyses: LRUCache[Hashable, Any] = field(default_factory=lambda: LRUCache(CACHED_ROOTS, _weight))

    def require_lease(self) -> None:
        if self.lease:
            self.lease.require(self.db.now())

    async def visit(self, subject: Subject) -> "Visit":
        async with self.db.session() as session:
            known = await session.get(RepositoryRow, subject.repository)
        if known is None or known.installation is None:
            raise Gone(f"The App is not installed on repository {subject.repository}.")
        api = RepositoryApi(self.app, known.installation, known.name, self.require_lease)
        try:
            found = await api.repository()
            if found.id != known.id:
                raise GitHubError(f"{known.name} is another repository now.", 404)
        except GitHubError as error:
            if error.refused:
                # The sweep finds its new name, or that it is gone.
                await self.queue.mark_due(SWEEP)
            raise
        if found.archived:
            raise Gone(f"{found.full_name} is archived.")
        api.client.name = found.full_name
        return Visit(self, subject, api, found.default_branch)


@dataclass(frozen=True)
class Visit:
    bot: Bot
    subject: Subject
    api: RepositoryApi
    default_branch: str

    def records(self) -> AbstractAsyncContextManager[Records]:
        return self.bot.db.records(self.subject.repository, self.bot.lease)

    @property
    def url(self) -> str:
        return f"{self.bot.app.host.web}/{self.api.name}"

    def run_url(self, run_id: int | None) -> str | None:
        return None if run_id is None else f"{self.url}/actions/runs/{run_id}"

    async def tip(self) -> str:
        if tip := await self.api.tip(self.default_branch):
            return tip
        if await self.branch_has_changed():
            raise GitHubError(f"The default branch of {self.api.name} has just changed.", retry_after=1)
        raise Gone(f"{self.api.name} is empty.")

    async def branch_has_changed(self) -> bool:
        """Whether the default branch has been renamed or switched since this visit began."""
        return (await self.api.repository()).default_branch != self.default_branch

    async def read(
        self,
        commits: dict[str, str],
        function: Callable[Concatenate[Clone, P], T],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        """Calls a function, in a worker, with a clone that has these commits."""
        path = self.bot.config.data_dir / "clones" / f"{self.subject.repository}.git"
        # One at a time, so that a slow or huge repository never has every worker.
        async with self.bot.readers.setdefault(self.subject.repository, asyncio.Lock()):
            clone = Clone(path, f"{self.url}.git", await self.bot.app.token(self.api.installation))
            loop = asyncio.get_running_loop()
            try:
                # In a thread, so that a slow download holds no worker.
                await loop.run_in_executor(_DOWNLOADS, clone.fetch, commits)
                return await self.bot.workers.run(function, clone, *args, **kwargs)
            except GitError as error:
                await loop.run_in_executor(_DOWNLOADS, clone.recover, error)
                raise

    async def survey(self, commit: str) -> analysis.Survey:
        return await self._once((commit,), lambda: self.read({"tip": commit}, analysis.survey, commit))

    async def propose(self, tip: str, head: str) -> analysis.Proposal:
        survey = await self.survey(tip)
        rules = survey.settings, survey.error is None
        return await self._once(
            (tip, head), lambda: self.read(self.merging(tip, head), analysis.propose, tip, head, *rules)
        )

    async def _once(self, commits: tuple[str, ...], analyse: Callable[[], Awaitable[T]]) -> T:
        """After a push, every pass over the repository asks for the same survey at once."""
        key = self.subject.repository, *commits
        async with self.bot.readers.setdefault(key, asyncio.Lock()):
            found: T | None = self.bot.analyses.get(key)
            if found is None:
                if why := self.bot.overruns.get(key):
                    raise Overrun(why)
                try:
                    found = self.bot.analyses[key] = await analyse()
                except Overrun as overrun:
                    # Or each pull request would spend minutes on finding the same.
                    self.bot.overruns[key] = str(overrun)
                    raise
            return found

    def merging(self, tip: str, head: str) -> dict[str, str]:
        return {"tip": tip, "/".join([self.subject.kind, *map(str, self.subject.pulls)]): head}
