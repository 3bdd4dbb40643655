"""What the server answers, and what it logs and counts of each request."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from importlib.metadata import version

from aiohttp import web
from aiohttp.typedefs import Handler
from sqlalchemy import select

from plangate.github.client import GitHubError
from plangate.passes.context import Bot
from plangate.protocol import messages
from plangate.server import logs, metrics
from plangate.server.service import Service
from plangate.store.outage import outage
from plangate.web import bodies, runner_api, setup_page, webhooks

log = logging.getLogger(__name__)

MAX_BODY_BYTES = bodies.MAX_BYTES
READY_SECONDS = 5
_LONGEST_HEADER = 100


def application(service: Service) -> web.Application:
    def with_bot(handler: Callable[[Bot, web.Request], Awaitable[web.Response]]) -> Handler:
        # One for each route, so that unsigned webhooks take nothing from the runners.
        room = bodies.Room()

        async def handle(request: web.Request) -> web.Response:
            if bot := await service.bot():
                with room.for_request():
                    return await handler(bot, request)
            return _unavailable("plangate has no App yet. Open the setup link that it printed at its start.")

        return handle

    app = web.Application(
        client_max_size=MAX_BODY_BYTES, middlewares=[_observe], handler_args={"auto_decompress": False}
    )
    app.router.add_get("/healthz", _healthz)
    app.router.add_get("/readyz", partial(_readyz, service))
    app.router.add_get("/api/app", with_bot(_about))
    app.router.add_post("/webhook", with_bot(_webhook))
    app.router.add_post(runner_api.JOB_ROUTE, with_bot(runner_api.receive))
    app.router.add_post(runner_api.RELEASE_ROUTE, with_bot(runner_api.receive_release))
    app.add_routes(setup_page.routes(service))
    return app


@web.middleware
async def _observe(request: web.Request, handler: Handler) -> web.StreamResponse:
    resource = request.match_info.route.resource
    route, started, status = resource.canonical if resource else "other", time.monotonic(), 500
    header = request.headers.get
    with logs.about(
        delivery=header("X-GitHub-Delivery", "")[:_LONGEST_HEADER] or None,
        event=header("X-GitHub-Event", "")[:_LONGEST_HEADER] or None,
        job=request.match_info.get("job"),
    ):
        try:
            response = await handler(request)
            status = response.status
            return response
        except web.HTTPException as refusal:
            status = refusal.status
            raise
        except Exception as error:
            if isinstance(error, ConnectionResetError) and request.transport is None:
                # The sender is gone.
                status = 400
                return web.Response(status=status)
            if why := outage(error):
                status = 503
                log.warning("The database does not answer: %s", why)
                return _unavailable("The database does not answer.")
            log.exception("Could not answer %s %s", request.method, route)
            return web.json_response({"error": "An internal error; see the bot's log."}, status=status)
        finally:
            seconds = time.monotonic() - started
            metrics.answered(route, status, seconds)
            # Probes and scanners would drown the rest. The query is left out, since setup has secrets there.
            level = logging.INFO if resource and request.method == "POST" else logging.DEBUG
            fields = {"status": status, "seconds": round(seconds, 3), "due": request.get(webhooks.MADE_DUE)}
            log.log(level, "%s %s", request.method, request.path, extra={"fields": fields})


async def _healthz(_: web.Request) -> web.Response:
    return web.Response(text="ok\n")


async def _readyz(service: Service, _: web.Request) -> web.Response:
    """Ready without GitHub, to store its webhooks, and without an App, to serve the setup page."""
    if service.stopping.is_set():
        return web.Response(status=503, text="stopping\n")
    try:
        async with asyncio.timeout(READY_SECONDS), service.db.session() as session:
            await session.execute(select(1))
    except Exception as error:
        log.warning("The database does not answer: %r", error)
        return web.Response(status=503, text="the database does not answer\n")
    return web.Response(text="ok\n")


async def _about(bot: Bot, _: web.Request) -> web.Response:
    try:
        slug = (await bot.app.login()).removesuffix("[bot]")
    except GitHubError as error:
        log.warning("Could not ask GitHub about the App: %s", error)
        return _unavailable("plangate could not ask GitHub about its App. Its log says why.")
    return web.json_response(
        {"id": bot.app.id, "slug": slug, "version": version("plangate"), "protocol": messages.VERSION}
    )


async def _webhook(bot: Bot, request: web.Request) -> web.Response:
    try:
        return await webhooks.receive(bot, request)
    except web.HTTPUnauthorized:
        if not (other := bot.config.other_webhook_secret):
            raise
    return await webhooks.receive(replace(bot, config=replace(bot.config, webhook_secret=other)), request)


def _unavailable(why: str) -> web.Response:
    return web.json_response({"error": why}, status=503)
