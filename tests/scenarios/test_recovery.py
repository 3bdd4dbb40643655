"""P5 and P6: what the sweep recovers, and what a broken repository, replica or database does to the rest."""

import asyncio
import math
import shutil

import pytest

from plangate.passes.sweep import SWEEP_SECONDS
from plangate.store.lease import LEASE_SECONDS
from tests.fake_github.stamps import clock
from tests.server.helpers import get
from tests.support import estate
from tests.support.impostor import call
from tests.support.infra import gate, resource

pytestmark = pytest.mark.usefixtures("quick_timers")


@pytest.fixture
async def repo(world):
    world.github.runners.pause()
    repo = estate.install(world, 1)
    await world.settle()
    return repo


async def planned(world, repo):
    pull = repo.open_pull(estate.module(2))
    await estate.work_all(world)
    assert gate(pull).conclusion == "action_required"
    return pull


def stall(world, method, path, times=math.inf):
    """GitHub takes these requests and does not answer. Gives the function that ends this."""
    over = asyncio.Event()
    trouble = world.github.traffic.lose_response(method, path, times=times, meanwhile=over.wait)
    return lambda: (trouble.end(), over.set())


async def test_p5_the_sweep_recovers_a_click_at_a_cost_that_closed_pull_requests_do_not_raise(world, repo):
    async def sweep():
        world.github.traffic.requests.clear()
        await world.travel(SWEEP_SECONDS)
        return len(world.github.traffic.requests)

    pull = await planned(world, repo)
    world.github.webhooks.drop()
    gate(pull).press("Acknowledge")
    await sweep()
    assert gate(pull).conclusion == "success"
    await sweep()
    before = await sweep()
    assert (await world.audit()).count(("acknowledge", "writer")) == 1

    repo.push({"README.md": "Hello\n"}, branch="old")
    for _ in range(101):
        repo.open_pull(None, branch="old").close()
    for _ in range(2):
        await sweep()
    assert await sweep() == before


@pytest.mark.postgresql
async def test_p5_while_the_database_is_down_a_webhook_gets_503_and_is_recovered_later(world, repo, postgres):
    pull = await planned(world, repo)
    postgres.stop("immediate")
    try:
        gate(pull).press("Acknowledge")
        await world.until(lambda: not world.github.webhooks.busy)
        assert [each.status for each in world.github.webhooks.named("check_run.requested_action")] == [503]
        assert (await get(f"{world.url}/readyz"))[0] == 503
    finally:
        postgres.start()
    await world.travel(SWEEP_SECONDS)
    assert gate(pull).conclusion == "success"


@pytest.mark.postgresql
async def test_a_stalled_replicas_work_moves_on_and_it_stops_when_it_wakes(world, repo, caplog):
    end = stall(world, "GET", "/environments/dev-ci", times=1)
    pull = repo.open_pull(estate.module(2))
    await world.until(lambda: any("/environments/" in each.path for each in world.github.traffic.requests))
    await world.add_replica()
    assert not repo.runs
    clock.ahead += LEASE_SECONDS + 1
    await world.until(lambda: gate(pull))
    end()
    await world.until(lambda: f"Lost the lease on {repo.id}/pull/1" in caplog.text)
    await estate.work_all(world)
    assert (gate(pull).conclusion, len(repo.runs), len(pull.comments)) == ("action_required", 1, 1)


async def test_p6_a_repository_that_hangs_or_is_refused_delays_no_other(world, repo):
    github = world.github
    slow = estate.install(world, 1, "slow/infra")
    await world.settle()
    end = stall(world, "*", r"^/slow/infra\.git")
    for number in range(20):
        slow.open_pull({"README.md": f"{number}\n"})
    await world.until(lambda: any("slow/infra.git" in each.path for each in github.traffic.requests[-60:]))
    pull = repo.open_pull({"README.md": "Hello\n"})
    await world.until(lambda: gate(pull))
    assert not slow.check_runs

    github.traffic.fail("*", "/repos/slow/", 451, times=math.inf)
    end()
    await world.settle(failing=True)
    github.traffic.requests.clear()
    await world.travel(20, failing=True)
    paths = [each.path for each in github.traffic.requests]
    assert "/repos/slow/infra" in paths
    assert not [path for path in paths if "/acme/" in path]


async def test_p6_work_that_keeps_failing_ends_every_check_with_the_cause_and_recovers(world, repo):
    pull = repo.open_pull(estate.module(2))
    await world.settle()
    shutil.rmtree(world.directory / "data" / "clones")
    outage = world.github.traffic.fail("*", r"\.git/", 500, times=math.inf)
    await estate.work(world, world.github.runners.queued[0])
    repo.push({"README.md": "Hello\n"})
    for _ in range(4):
        await world.travel(5, failing=True)
    checks = [*pull.checks.values(), *repo.checks().values()]
    assert {check.name for check in checks} == {
        "plangate",
        "plangate / plan dev",
        "plangate / default branch",
    }
    assert all(check.conclusion == "failure" and "git fetch failed" in check.summary for check in checks)

    outage.end()
    await world.travel(60)
    assert (gate(pull).conclusion, len(pull.check("plangate / plan dev").annotations)) == (
        "action_required",
        1,
    )
    assert repo.check("plangate / default branch").conclusion == "success"


async def test_p2_a_pull_request_that_cannot_be_read_loses_its_pass_and_a_push_ends_the_wait(world, repo):
    pull = await planned(world, repo)
    gate(pull).press("Acknowledge")
    await world.settle()
    outage = world.github.traffic.fail("GET", "/pulls/1$", 451, times=math.inf)
    pull.mark_ready()
    await world.settle(failing=True)
    for _ in range(7):
        await world.travel(70, failing=True)
    outage.end()
    assert gate(pull).conclusion == "failure" and "451" in gate(pull).summary
    repo.push({"infra/dev/root0/more.tf": "# More\n"})
    await world.settle(failing=True)
    assert gate(pull).conclusion is None


async def test_p6_a_run_that_is_lost_while_the_app_is_suspended_still_ends_its_check(world, repo):
    pull = repo.open_pull(estate.module(2))
    await world.settle()
    world.github.suspend(repo)
    world.github.runners.take().kill()
    for _ in range(2):
        await world.travel(SWEEP_SECONDS, failing=True)
    assert gate(pull).conclusion is None
    world.github.suspend(repo, False)
    await world.settle()
    assert (gate(pull).title, gate(pull).buttons) == ("1 plan failed", ["Re-plan"])


@pytest.mark.parametrize("damage", ["deleted", "corrupt"])
async def test_the_clone_is_disposable(world, repo, damage):
    pull = await planned(world, repo)
    clones = world.directory / "data" / "clones"
    if damage == "deleted":
        shutil.rmtree(clones)
    for pack in clones.glob("*/objects/pack/*.pack"):
        pack.chmod(0o600)
        pack.write_bytes(pack.read_bytes()[:40])
    repo.push({"infra/dev/root0/more.tf": "# More\n"})
    await world.settle(failing=True)
    await world.travel(5, failing=True)
    await estate.work_all(world)
    assert sum("#1" in run.title for run in repo.runs) == 2
    assert gate(pull).conclusion == "action_required"
    assert len(pull.check("plangate / plan dev").annotations) == 1


async def test_p6_a_check_that_is_cut_off_between_its_annotations_is_not_left_running(world):
    world.github.runners.pause()
    repo = estate.install(world, 1)
    names = [f"r{number}" for number in range(52)]
    files = {path: text for name in names for path, text in resource(name, 1, root="infra/dev/root0").items()}
    pull = repo.open_pull(files)
    await world.settle()
    path = f"/check-runs/{pull.check('plangate / plan dev').id}"
    world.github.traffic.lose_response("PATCH", path)
    world.github.traffic.fail("PATCH", path)
    job = world.github.runners.take()
    [task] = (await call(world, job, "assignment")).body["tasks"]
    changes = [{"address": f"terraform_data.{name}", "action": "replace", "digest": name} for name in names]
    await call(
        world, job, "report", {"plan": task["plan"], "report": {"outcome": "changes", "changes": changes}}
    )
    await world.settle(failing=True)
    for _ in range(2):
        await world.travel(3, failing=True)
    assert len(pull.check("plangate / plan dev").annotations) == len(names)
    assert {check.status for check in repo.check_runs} == {"completed"}


async def test_a_default_branch_that_is_renamed_just_before_a_dispatch_costs_only_time(world, repo):
    async def rename():
        world.github.rename_default_branch(repo, "trunk")

    world.github.traffic.lose_response("GET", "/environments/dev-ci", meanwhile=rename)
    pull = repo.open_pull(estate.module(2))
    await world.settle()
    await world.travel(15)
    await estate.work_all(world)
    assert (gate(pull).conclusion, [run.branch for run in repo.runs]) == ("action_required", ["trunk"])
