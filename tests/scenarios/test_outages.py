"""P5 and P6: one part of GitHub fails, lags or does not answer, while the rest works."""

import asyncio
import math

import pytest

from plangate.protocol.messages import WAIT_STATUS
from plangate.server import app
from tests.support import estate, limits
from tests.support.impostor import call
from tests.support.infra import gate

pytestmark = pytest.mark.usefixtures("quick_timers")


async def install(world):
    world.github.runners.pause()
    repo = estate.install(world, 1)
    await world.settle()
    return repo


@pytest.fixture
async def repo(world):
    return await install(world)


async def wait(world, times, seconds):
    for _ in range(times):
        await world.travel(seconds, failing=True)


@pytest.mark.postgresql
async def test_p6_dispatches_outlast_an_outage_and_in_the_end_give_its_cause(world, repo):
    outage = world.github.traffic.fail("POST", "/dispatches", 502, times=4)
    pull = repo.open_pull(estate.module(2))
    await wait(world, 5, 300)
    assert (gate(pull).conclusion, len(repo.runs)) == (None, 1)

    outage.times = math.inf
    pull.push(estate.module(3))
    await wait(world, 13, 300)
    assert (gate(pull).title, gate(pull).buttons) == ("1 plan failed", ["Re-plan"])
    assert "did not start in 12 tries. GitHub answered 502" in pull.check("plangate / plan dev").summary


async def test_p6_a_run_that_cannot_be_cancelled_holds_up_no_other(world, repo):
    pull = repo.open_pull(estate.module(2))
    await world.settle()
    outage = world.github.traffic.fail("POST", "/cancel", 500, times=math.inf)
    pull.push(estate.module(3))
    await world.settle()
    stuck, new = repo.runs
    await estate.work(world, new.jobs[0])
    await world.settle()
    assert (gate(pull).conclusion, stuck.status) == ("action_required", "queued")
    outage.end()
    await world.travel(60)
    assert stuck.conclusion == "cancelled"


async def test_p5_the_rule_waits_for_its_own_run_to_be_listed(world, repo):
    async def hide():
        repo.runs[-1].listed = False

    pull = repo.open_pull(estate.module(2))
    await estate.work_all(world)
    gate(pull).press("Acknowledge")
    await world.settle()
    pull.merge()
    await world.settle()
    world.github.traffic.lose_response("POST", "/dispatches", meanwhile=hide)
    await estate.work(world, world.github.runners.queued[0])
    await wait(world, 2, 2)
    run = repo.runs[-1]
    assert run.status == "waiting"
    run.listed = True
    await world.travel(20)
    run.approve()
    await estate.work_all(world)
    assert (repo.check("plangate / apply dev").conclusion, len(repo.runs)) == ("success", 3)


async def test_p5_a_kill_between_a_dispatch_and_its_record_starts_no_second_run(make_world):
    world = await make_world(process=True)
    repo = await install(world)

    async def kill():
        world.bot_process.kill()

    world.github.traffic.lose_response("POST", "/dispatches", meanwhile=kill)
    pull = repo.open_pull(estate.module(2))
    await world.bot_process.wait()
    await world.stop_bot()
    await world.start_bot()
    await estate.work_all(world)
    assert (gate(pull).conclusion, len(repo.runs)) == ("action_required", 1)


async def test_p5_a_write_that_times_out_is_not_repeated(make_world, monkeypatch):
    monkeypatch.setattr(app, "GITHUB_TIMEOUT_SECONDS", 2)
    world = await make_world()
    repo, over = await install(world), asyncio.Event()
    world.github.traffic.lose_response("POST", "/dispatches", meanwhile=over.wait)
    pull = repo.open_pull(estate.module(2))
    await world.until(lambda: repo.runs and gate(pull))
    over.set()
    await world.travel(70, failing=True)
    await estate.work_all(world)
    assert (gate(pull).conclusion, len(repo.runs)) == ("action_required", 1)


async def test_nothing_is_sent_until_a_rate_limit_ends(world, repo):
    traffic = world.github.traffic
    limit = {"headers": {"Retry-After": "200"}, "message": "You have exceeded a secondary rate limit."}
    traffic.fail("GET", "^/repos/", 403, **limit)
    repo.open_pull({"a.md": "Hello\n"})
    await world.settle(failing=True)
    before = len(traffic.requests)
    pull = repo.open_pull({"b.md": "Hello\n"})
    await wait(world, 3, 50)
    assert traffic.requests[before:] == []
    await world.travel(60)
    assert gate(pull).conclusion == "success"


async def test_an_apply_finishes_at_the_write_limit_and_the_checks_catch_up(make_world):
    world = await make_world(validate=False)
    repo, jobs = await limits.approved_apply(world, 2)
    pull, traffic = await limits.use_up_writes(world, repo), world.github.traffic
    traffic.requests.clear()
    repo.push({"docs.md": "Hello\n"})
    await world.settle(failing=True)
    for job in jobs:
        await estate.work(world, job)
    await wait(world, 4, 300)
    assert not [r for r in traffic.requests if r.status == 403]
    await world.travel(2500)
    checks = [check for check in repo.check_runs if check.name == "plangate / apply dev"]
    assert (checks[-1].conclusion, gate(pull).conclusion) == ("success", "success")
    assert "failure" not in [each.body.get("conclusion") for each in traffic.writes if each.body]


async def test_p1_a_claim_at_the_write_limit_still_reads_the_default_branch(world):
    repo, [job] = await limits.approved_apply(world, 1)
    await limits.use_up_writes(world, repo)
    [task] = (await call(world, job.start(), "assignment")).body["tasks"]
    world.github.webhooks.drop()
    repo.push(estate.module(3))
    answer = await call(world, job, "claim", {"plan": task["plan"]})
    assert (answer.status, answer.body["error"]) == (409, "This release has ended.")


async def test_a_claim_waits_for_as_long_as_reads_are_limited(world):
    _, [job] = await limits.approved_apply(world, 1)
    [task] = (await call(world, job.start(), "assignment")).body["tasks"]
    world.github.traffic.fail("GET", "^/repos/", 429, headers={"Retry-After": "1800"})
    answer = await call(world, job, "claim", {"plan": task["plan"]})
    assert answer.status == WAIT_STATUS and "30 min" in answer.body["error"]
    await world.travel(1801, failing=True)
    assert (await call(world, job, "claim", {"plan": task["plan"]})).status == 200


async def test_a_write_that_meets_the_primary_limit_stops_reads_too(world, repo):
    traffic = world.github.traffic
    headers = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(int(world.now()) + 200)}
    traffic.fail("POST", "/check-runs", 403, headers=headers, message="API rate limit exceeded")
    repo.open_pull({"a.md": "Hello\n"})
    await world.settle(failing=True)
    before = len(traffic.requests)
    repo.open_pull({"b.md": "Hello\n"})
    await world.settle(failing=True)
    assert traffic.requests[before:] == []


async def queued(world, repo):
    repo.protect(checks=["plangate"], queue=True)
    repo.hold_queue = True
    pull = repo.open_pull({"README.md": "Hello\n"})
    await world.settle()
    return pull


async def test_p6_a_short_outage_throws_no_entry_out_of_the_merge_queue(world, repo):
    pull = await queued(world, repo)
    world.github.traffic.fail("POST", "/graphql", 502, times=5)
    pull.enqueue()
    await wait(world, 6, 20)
    assert [gate(group).conclusion for group in repo.queue] == ["success"]


async def test_p6_an_entry_gives_the_cause_when_the_default_branch_cannot_be_followed(world, repo):
    pull = await queued(world, repo)
    world.github.traffic.fail("GET", "/pulls$", 451, times=math.inf)
    repo.push({"docs.md": "Hello\n"})
    await world.settle(failing=True)
    pull.enqueue()
    await wait(world, 9, 70)
    check = gate(pull.groups[0])
    assert check.conclusion == "failure" and "cannot read the default branch" in check.summary


async def test_an_error_that_is_over_throws_no_entry_out_of_the_merge_queue(world, repo):
    pull = await queued(world, repo)
    outage = world.github.traffic.fail("GET", "/pulls$", 451, times=math.inf)
    repo.push({"docs.md": "Hello\n"})
    await wait(world, 8, 70)
    outage.end()
    pull.enqueue()
    await world.settle(failing=True)
    await world.travel(2)
    assert [gate(group).conclusion for group in repo.queue] == ["success"]


async def test_a_merged_pull_request_that_cannot_be_read_keeps_its_pass(world, repo):
    pull = repo.open_pull({"README.md": "Hello\n"})
    await world.settle()
    world.github.traffic.fail("GET", "/pulls/1$", 451, times=math.inf)
    pull.merge()
    await wait(world, 4, 10)
    assert gate(pull).conclusion == "success"
