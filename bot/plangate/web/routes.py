"""What the server answers."""

import asyncio
import logging
import shutil
from collections.abc import Awaitable, Callable
from functools import partial
from importlib.metadata import version

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from plangate.github.client import GitHubError
from plangate.passes.bot import Bot
from plangate.protocol import messages
from plangate.web import bodies, page_routes, plan_link, runner_api, setup_page, webhooks
from plangate.web.site import Site

log = logging.getLogger(__name__)

READY_SECONDS = 5
LEAST_FREE_BYTES = 16 << 20


def application(site: Site, *middlewares: Middleware) -> web.Application:
    def with_bot(handler: Callable[[Bot, web.Request], Awaitable[web.Response]]) -> Handler:
        # Each route has its own room, so that unsigned webhooks take nothing from the runners.
        room = bodies.Room()

        async def handle(request: web.Request) -> web.Response:
            if bot := await site.bot():
                with room.for_request():
                    return await handler(bot, request)
            return unavailable("plangate has no App yet. Open the setup link that it printed at its start.")

        return handle

    app = web.Application(
        client_max_size=bodies.MAX_BYTES, middlewares=middlewares, handler_args={"auto_decompress": False}
    )
    app.router.add_get("/healthz", _healthz)
    app.router.add_get("/readyz", partial(_readyz, site))
    app.router.add_get("/api/app", with_bot(_about))
    app.router.add_get(plan_link.ROUTE, with_bot(plan_link.follow))
    app.router.add_post("/webhook", with_bot(webhooks.receive))
    app.router.add_post(runner_api.JOB_ROUTE, with_bot(runner_api.receive))
    app.router.add_post(runner_api.RELEASE_ROUTE, with_bot(runner_api.receive_release))
    app.router.add_post(runner_api.STATE_ROUTE, with_bot(runner_api.give_state_key))
    app.add_routes(setup_page.routes(site))
    page_routes.add_to(app, site)
    return app


async def _healthz(_: web.Request) -> web.Response:
    return web.Response(text="ok\n")


async def _readyz(site: Site, _: web.Request) -> web.Response:
    """It needs neither GitHub nor an App, since webhooks and the setup page work without them."""
    if site.stopping.is_set():
        return web.Response(status=503, text="stopping\n")
    try:
        async with asyncio.timeout(READY_SECONDS):
            await site.db.ping()
    except Exception as error:
        log.warning("The database cannot be written: %r", error)
        return web.Response(status=503, text="the database does not answer\n")
    # A small write can still fit in room that the database has kept, when no report or clone would.
    if shutil.disk_usage(site.data_dir).free < LEAST_FREE_BYTES:
        log.warning("The disk of %s is full", site.data_dir)
        return web.Response(status=503, text="the disk is full\n")
    return web.Response(text="ok\n")


async def _about(bot: Bot, _: web.Request) -> web.Response:
    try:
        slug = (await bot.app.login()).removesuffix("[bot]")
    except GitHubError as error:
        log.warning("Could not ask GitHub about the App: %s", error)
        return unavailable("plangate could not ask GitHub about its App. Its log says why.")
    about = {"id": bot.app.id, "slug": slug, "version": version("plangate"), "protocol": messages.VERSION}
    return web.json_response(about | {"sign_in": bot.config.oauth_client is not None})


def unavailable(why: str) -> web.Response:
    return web.json_response({"error": why}, status=503)
