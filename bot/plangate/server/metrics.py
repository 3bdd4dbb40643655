"""Prometheus metrics. No label names a repository, and none takes its value from a stranger."""

from collections import Counter as Tally

import aiohttp
from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, Counter, Gauge, Histogram, generate_latest

from plangate.policy.stages import Stage
from plangate.store import overview
from plangate.store.database import Database
from plangate.store.queue import Queue

REQUESTS = Counter("plangate_http_requests", "Requests answered.", ["route", "status"])
REQUEST_SECONDS = Histogram("plangate_http_request_seconds", "Time to answer a request.", ["route"])
PASSES = Counter("plangate_passes", "Passes over a subject.", ["kind", "outcome"])
PASS_SECONDS = Histogram(
    "plangate_pass_seconds", "Time for one pass.", ["kind"], buckets=(0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300)
)
_GITHUB = Counter("plangate_github_requests", "Requests to GitHub.", ["method", "status"])
_DUE = Gauge("plangate_work_due", "Subjects that wait for a pass.")
_WAIT = Gauge("plangate_work_wait_seconds", "How long the first of them has waited.")
_STUCK = Gauge("plangate_work_stuck", "Subjects whose last pass failed, or that are overdue.")
_RELEASES = Gauge("plangate_releases", "Active and held releases.", ["stage"])
_LOCKS = Gauge("plangate_locks", "Roots that a pull request has locked.")


def github_tracing() -> aiohttp.TraceConfig:
    async def ended(_session: object, _context: object, end: aiohttp.TraceRequestEndParams) -> None:
        _GITHUB.labels(end.method, end.response.status).inc()

    async def lost(_session: object, _context: object, failed: aiohttp.TraceRequestExceptionParams) -> None:
        _GITHUB.labels(failed.method, "none").inc()

    tracing = aiohttp.TraceConfig()
    tracing.on_request_end.append(ended)
    tracing.on_request_exception.append(lost)
    return tracing


def application(db: Database) -> web.Application:
    async def scrape(_: web.Request) -> web.Response:
        await _measure(db)
        return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    app = web.Application()
    app.router.add_get("/metrics", scrape)
    return app


async def _measure(db: Database) -> None:
    due, wait = await Queue(db).backlog()
    status = await overview.status(db)
    _DUE.set(due)
    _WAIT.set(wait)
    _STUCK.set(len(status.stuck))
    _LOCKS.set(len(status.locks))
    stages = Tally(release.stage for release in status.releases)
    for stage in Stage:
        if stage not in (Stage.NO_CHANGES, Stage.REPLACED, Stage.CANCELLED):
            _RELEASES.labels(stage).set(stages[stage])
