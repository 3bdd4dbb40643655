"""Putting the server together."""

import asyncio
import logging
import re
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from urllib.request import getproxies

import aiohttp
from aiohttp import web

from plangate.passes.workers import Workers
from plangate.server import metrics, storage
from plangate.server.config import Variables
from plangate.server.middleware import observe
from plangate.server.service import Service
from plangate.source.git.command import GitError, require_git
from plangate.store import backups, resealing
from plangate.store.database import Database
from plangate.web import routes
from plangate.web.site import ConfigError

log = logging.getLogger(__name__)

GITHUB_TIMEOUT_SECONDS = 30
SHUTDOWN_SECONDS = 10


@asynccontextmanager
async def serving(
    config: Variables,
    workers: Workers,
    host: str,
    port: int,
    clock: Callable[[], float] = time.time,
    *,
    invite: Callable[[str], None] = print,
) -> AsyncIterator[str]:
    """Runs the server, and gives its address. It asks nothing of GitHub before it listens.

    Without an App, `invite` is given the link to the setup page.
    """
    await asyncio.to_thread(_require_git)
    async with AsyncExitStack() as stack:
        timeout = aiohttp.ClientTimeout(total=GITHUB_TIMEOUT_SECONDS)
        # With `trust_env`, each request looks for a proxy and a `.netrc`, in a thread.
        proxied = bool(getproxies())
        session = await stack.enter_async_context(
            aiohttp.ClientSession(
                timeout=timeout, trust_env=proxied, trace_configs=[metrics.github_tracing()]
            )
        )
        with storage.explained(config.database_url):
            stack.enter_context(storage.alone(config.database_url))
            db = Database(config.database_url, clock, replica=True)
            stack.push_async_callback(db.close)
            service = Service(config, db, session, workers)
            await _prepare(service)
            code = None if await service.bot() else await service.registration.code()

        address = await _listen(stack, routes.application(service.site, observe), host, port, "--port")
        if config.metrics_address:
            await _listen(stack, metrics.application(db), *config.metrics_address, "PLANGATE_METRICS_ADDRESS")
        if code:
            local = re.sub(r"//(0\.0\.0\.0|\[::\]):", "//localhost:", address)
            # A browser sends what follows `#` to nobody, so no proxy can log it.
            invite(f"{config.public_url or local}/setup#{code}")
        async with service.working(SHUTDOWN_SECONDS):
            yield address


def _require_git() -> None:
    try:
        require_git()
    except GitError as error:
        raise ConfigError(str(error)) from error


async def _prepare(service: Service) -> None:
    await service.db.migrate()
    await resealing.open_all(service.db, service.sealer)
    if service.db.is_sqlite:
        await service.queue.break_leases()
    if await backups.recover(service.db):
        log.warning("This database was restored. Its plans are void, and every root will be planned again")


async def _listen(stack: AsyncExitStack, app: web.Application, host: str, port: int, setting: str) -> str:
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=SHUTDOWN_SECONDS)
    await runner.setup()
    stack.push_async_callback(runner.cleanup)
    try:
        await web.TCPSite(runner, host, port).start()
    except OSError as error:
        raise ConfigError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another {setting}."
        ) from error
    return f"http://{f'[{host}]' if ':' in host else host}:{runner.addresses[0][1]}"
