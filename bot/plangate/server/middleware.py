"""Logging and counting each request, and answering for one that failed."""

import logging
import time

from aiohttp import web
from aiohttp.typedefs import Handler

from plangate.server import logs, metrics
from plangate.store.outage import outage
from plangate.web.routes import unavailable
from plangate.web.webhooks import MADE_DUE

log = logging.getLogger(__name__)

_LONGEST_HEADER = 100


@web.middleware
async def observe(request: web.Request, handler: Handler) -> web.StreamResponse:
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
                # The sender has hung up, so this status is only for the log.
                status = 400
                return web.Response(status=status)
            if why := outage(error):
                status = 503
                log.warning("The database does not answer: %s", why)
                return unavailable("The database does not answer.")
            log.exception("Could not answer %s %s", request.method, route)
            return web.json_response({"error": "An internal error; see the bot's log."}, status=status)
        finally:
            seconds = time.monotonic() - started
            metrics.REQUESTS.labels(route, status).inc()
            metrics.REQUEST_SECONDS.labels(route).observe(seconds)
            # Probes and scanners would drown the rest. The query is left out, since setup has secrets there.
            level = logging.INFO if resource and request.method == "POST" else logging.DEBUG
            with logs.about(status=status, seconds=round(seconds, 3), due=request.get(MADE_DUE)):
                log.log(level, "%s %s", request.method, request.path)
