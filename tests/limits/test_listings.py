"""Harmless changes are kept apart from a plan's record, and still count wherever they did."""

import pytest
from yarl import URL

from plangate.policy.plan import Plan
from plangate.policy.pull_records import Review
from plangate.policy.release_records import Release
from plangate.policy.subject import Kind
from plangate.store import backups
from plangate.store.listings import listings
from plangate.store.root_history import history
from tests.server.helpers import database
from tests.server.test_losses import database_file, restore
from tests.support import estate, large_plans
from tests.support.browsing import fetch, signed_in
from tests.support.infra import gate
from tests.support.large_plans import change, report

ROOT, DAY = "infra/dev/root0", 24 * 3600
SHOWN, EXTRA = report(120), change("terraform_data.extra")


@pytest.fixture
async def pull(world):
    world.github.runners.pause()
    repo = estate.install(world, 1)
    await world.settle()
    pull = repo.open_pull(estate.module(2))
    await large_plans.work_all(world, lambda _: SHOWN)
    gate(pull).press("Acknowledge")
    await world.settle()
    return pull


async def test_a_pull_request_counts_and_shows_changes_that_its_records_do_not_hold(world, pull):
    [plan], [review] = await world.rows(Plan), await world.rows(Review)
    assert (len(plan.report.changes), len(review.digests)) == (1, 1)
    assert plan.report.fingerprint == SHOWN.fingerprint
    assert "120 to change" in pull.check("plangate / plan dev").title
    path = URL(gate(pull).details_url).path
    _, last = await fetch(await signed_in(world, "reader"), f"{path}?page=3")
    assert "Page 3 of 3 · 121 items" in last and last.count("<article") == 21
    async with database(world.bot_env) as db:
        past = await history(db, plan.repository, ROOT, size=5, kind=None, skip_plans=0, skip_applies=0)
    assert [each.gist.tally for each in past.plans] == ["replace 1, change 120"]


async def test_p8_a_release_knows_which_harmless_change_was_not_shown(world, pull):
    pull.merge()
    await large_plans.work_all(world, lambda _: report(120, EXTRA))
    [release] = await world.rows(Release)
    assert release.unreviewed == {ROOT: [EXTRA.digest]}


async def test_p8_no_harmless_change_counts_as_reviewed_after_a_restore(world, pull):
    pull.merge()
    await world.settle()
    backups.copy(database_file(world), backup := world.directory / "backup")
    await restore(world, backup)
    for job in world.github.runners.queued[:-1]:
        job.start().complete()
    await large_plans.work_all(world, lambda _: SHOWN)
    [plan] = [each for each in await world.rows(Plan) if each.subject.kind is Kind.RELEASE and each.live]
    [release] = [each for each in await world.rows(Release) if each.id == plan.release]
    assert len(release.unreviewed[ROOT]) == 121


async def test_a_listing_goes_with_the_last_record_that_names_it(world, pull):
    await world.travel(2 * DAY)
    assert len(await world.rows(listings.c.key)) == 1
    pull.close()
    await world.settle()
    await world.travel(92 * DAY)
    assert await world.rows(listings.c.key) == []
