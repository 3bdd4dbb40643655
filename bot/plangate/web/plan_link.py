"""The link on a run's page, which leads an approver to the plan.

A dispatch can carry nothing but the job's id, so the workflow links here. That leads to the release's
page, or without pages to its check, whose address changes each time it is written.
"""

import re

from aiohttp import web

from plangate.passes.bot import Bot
from plangate.passes.repository import pages_of
from plangate.policy.records import Job, KnownRepository
from plangate.store import history
from plangate.store.shared import find_job

ROUTE = "/plan/{job}"


async def follow(bot: Bot, request: web.Request) -> web.Response:
    """It needs no login: only those who can see the run know the id, and what it leads to is guarded."""
    job_id = request.match_info["job"]
    job = await find_job(bot.db, job_id) if re.fullmatch("[0-9a-f]{20}", job_id) else None
    if job is None:
        return web.Response(status=404, text="plangate has no record of this run.\n")
    links, release = pages_of(bot, job.subject.repository), await history.release_of(bot.db, job)
    location = links.release(release) if links and release else await _on_github(bot, job)
    return web.Response(status=302, headers={"Location": location, "Cache-Control": "no-store"})


async def _on_github(bot: Bot, job: Job) -> str:
    async with bot.db.session() as session:
        repository = await session.get_one(KnownRepository, job.subject.repository)
    run_id, commit = await history.check_showing(bot.db, job), job.checkout.merge or job.checkout.commit
    page = f"runs/{run_id}" if run_id else f"commit/{commit}/checks"
    return f"{bot.app.host.web}/{repository.name}/{page}"
