"""How long the pages of a large pull request and its release take."""

import statistics
import time

from sqlalchemy import delete
from yarl import URL

from plangate.store.page_parts import page_parts
from tests.server.helpers import database
from tests.support import estate, large_plans
from tests.support.browsing import fetch, signed_in
from tests.support.infra import gate

QUERIES = ("", "?page=100", "?address=web[3", "?action=destructive&root=root")
MOST_SECONDS = 0.3


async def _time(http, name, check, queries=QUERIES):
    medians = []
    for query in queries:
        seconds = []
        for _ in range(5):
            started = time.perf_counter()
            status, _ = await fetch(http, URL(check.details_url).path + query)
            seconds.append(time.perf_counter() - started)
            assert status == 200
        medians.append(statistics.median(seconds))
    print(f"    {name}: {min(medians) * 1000:.0f} to {max(medians) * 1000:.0f} ms")
    return max(medians)


async def _play(world, roots, changes):
    repo, report = estate.install(world, roots), large_plans.report(changes - 1)
    await world.settle()
    http = await signed_in(world, "reader")
    pull = repo.open_pull(estate.module(2))
    await large_plans.work_all(world, lambda _: report)
    print(f"  {roots:,} roots with {changes:,} changes each")
    slowest = await _time(http, "pull request", gate(pull))
    gate(pull).press("Acknowledge")
    await world.settle()
    pull.merge()
    await large_plans.work_all(world, lambda _: report)
    slowest = max(slowest, await _time(http, "release", repo.check("plangate / apply dev")))
    async with database(world.bot_env) as db, db.session() as session:
        await session.execute(delete(page_parts))
    await _time(http, "pull request from before there were pages", gate(pull), QUERIES[:1])
    return slowest


def main():
    print(f"The pages of plans, each the median of 5, for {len(QUERIES)} searches")
    for roots, changes in ((1, 10_000), (2_000, 5)):
        assert estate.run(_play, roots, changes) < MOST_SECONDS
