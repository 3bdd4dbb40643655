"""A server's life: it has no bot until it has an App, which any replica's setup page may create."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import aiohttp

from plangate.github.client import App
from plangate.github.oidc import Verifier
from plangate.passes import sweep
from plangate.passes.bot import Bot
from plangate.passes.workers import Workers
from plangate.server.config import Variables
from plangate.server.loop import POLL_SECONDS, Loop
from plangate.store.database import Database
from plangate.store.queue import Queue
from plangate.store.registration import Registration
from plangate.store.sealing import Sealer
from plangate.web.site import Site

log = logging.getLogger(__name__)


class Service:
    def __init__(
        self, variables: Variables, db: Database, session: aiohttp.ClientSession, workers: Workers
    ) -> None:
        self.variables = variables
        self.db = db
        self.session = session
        self.queue = Queue(db)
        self.sealer = Sealer(*variables.secret_keys)
        self.registration = Registration(db, self.sealer)
        self.stopping = asyncio.Event()
        self._workers = workers
        self._bot: Bot | None = None

    @property
    def site(self) -> Site:
        return Site(
            db=self.db,
            data_dir=self.variables.data_dir,
            session=self.session,
            sealer=self.sealer,
            secret_keys=self.variables.secret_keys,
            registration=self.registration,
            bot=self.bot,
            stopping=self.stopping,
            public_url=self.variables.public_url,
            github_url=self.variables.github_url,
        )

    async def bot(self) -> Bot | None:
        if self._bot is None and (config := self.variables.complete(await self.registration.credentials())):
            await sweep.ask_for_full(self.queue, self.db)
            self._bot = self._bot or Bot(
                config=config,
                db=self.db,
                queue=self.queue,
                sealer=self.sealer,
                app=App(self.session, config.github, config.app_id, config.private_key, self.db.now),
                verifier=Verifier(self.session, config.github.issuer, config.public_url),
                workers=self._workers,
            )
        return self._bot

    @asynccontextmanager
    async def working(self, grace: float) -> AsyncIterator[None]:
        work = asyncio.create_task(self._work(grace))
        try:
            yield
        finally:
            self.stopping.set()
            await work

    async def _work(self, grace: float) -> None:
        while self._bot is None:
            with suppress(TimeoutError):
                await asyncio.wait_for(self.stopping.wait(), POLL_SECONDS)
                return
            try:
                await self.bot()
            except Exception:
                log.exception("Could not look for the App's credentials")
        async with Loop(self._bot).running(grace):
            await self.stopping.wait()
