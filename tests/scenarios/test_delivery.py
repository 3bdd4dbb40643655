"""P5: webhooks that are lost, repeated or late, and writes whose answers are lost."""

import math

import pytest

from plangate.passes.sweep import SWEEP_SECONDS
from plangate.store.tables import Work
from tests.support.infra import APP, create_infra, gate, resource

pytestmark = pytest.mark.usefixtures("quick_timers")


@pytest.mark.postgresql
async def test_p5_repeated_webhooks_change_nothing(infra):
    infra.world.github.webhooks.duplicate = True
    pull = await infra.merge(resource("db", 2))
    await infra.approve()
    for delivery in list(infra.world.github.webhooks.deliveries):
        infra.world.github.webhooks.repeat(delivery)
    await infra.world.settle()
    assert (infra.deployed(), len(infra.runs()), len(pull.comments)) == ({"db": 2}, 3, 1)
    assert (await infra.world.audit()).count(("acknowledge", "writer")) == 1


async def test_p5_with_no_webhooks_at_all_the_work_is_only_slower(infra):
    world = infra.world
    world.github.webhooks.drop()
    pull = await infra.open(resource("cache", 1))
    await world.travel(SWEEP_SECONDS)
    assert gate(pull).conclusion == "success"
    pull.merge()
    for _ in range(2):
        await world.travel(SWEEP_SECONDS)
    await infra.approve()
    assert infra.deployed() == {"db": 1, "cache": 1}
    assert "Apply to `dev`: applied" in pull.comments[0].body


async def test_p5_an_accepted_webhook_survives_a_kill_while_github_is_down(make_world):
    world = await make_world(process=True)
    infra = await create_infra(world)
    pull = await infra.open(resource("db", 2))
    outage = world.github.traffic.fail("*", "/", 503, times=math.inf)
    gate(pull).press("Acknowledge")
    await world.until(lambda: world.github.webhooks.named("check_run.requested_action")[0].status == 202)
    world.bot_process.kill()
    await world.stop_bot()

    await world.start_bot()
    later = infra.repo.open_pull({"README.md": "Hello\n"})
    await world.until(lambda: world.github.webhooks.named("pull_request.opened")[-1].status == 202)
    outage.end()
    await world.until(lambda: gate(pull).conclusion == "success" and gate(later))


async def test_p5_writes_whose_answers_are_lost_are_not_doubled(infra):
    world, traffic = infra.world, infra.world.github.traffic
    files = {}
    for number in range(60):
        files |= resource(f"r{number}", 1)
    await infra.apply_by_hand(files)
    await infra.push(files)
    for method, path, times in [
        ("POST", "/dispatches", 1),
        ("*", r"/check-runs(/\d+)?$", 6),
        ("POST", "/comments", 1),
    ]:
        traffic.lose_response(method, path, times=times)

    pull = infra.repo.open_pull({path: text.replace("= 1", "= 2") for path, text in files.items()})
    for _ in range(8):
        await world.travel(15, failing=True)
    await world.settle()
    assert gate(pull).title == "Needs acknowledging: 60 to replace"
    annotations = pull.check("plangate / plan dev").annotations
    assert sorted(each["path"] for each in annotations) == sorted(files)
    assert (len(infra.runs("Plan dev for #")), len(pull.comments)) == (1, 1)


async def test_p6_a_dispatch_that_never_arrived_is_sent_again(infra):
    infra.world.github.traffic.fail("POST", "/dispatches", 502)
    pull = await infra.open(resource("cache", 1))
    assert infra.runs() == []
    await infra.world.travel(70)
    assert (gate(pull).conclusion, len(infra.runs())) == ("success", 1)


async def test_enterprise_server_gives_no_run_id_and_all_still_works(make_world):
    infra = await create_infra(await make_world(run_details=False))
    await infra.merge(resource("db", 2))
    run = await infra.approve()
    assert infra.deployed() == {"db": 2}
    assert f"/actions/runs/{run.id})" in infra.apply_check().summary


async def test_p6_passes_that_keep_failing_shut_the_gate_with_the_cause_and_recover(infra):
    world = infra.world
    outage = world.github.traffic.fail("*", r"\.git/", 500, times=math.inf)
    pull = infra.repo.open_pull(resource("cache", 1))
    for _ in range(3):
        await world.travel(5, failing=True)
    assert gate(pull).conclusion == "failure"
    assert "git fetch failed" in gate(pull).summary
    outage.end()
    await world.travel(60)
    assert gate(pull).conclusion == "success"


async def test_blobs_are_fetched_once_in_batches_and_only_where_needed(world):
    files = {f"{APP}/f{number}.tf": f"# {number}\n" for number in range(40)} | {"video.bin": "Large.\n"}
    infra = await create_infra(world, "apply: never", files=files)
    world.github.runners.pause()
    pull = await infra.open(resource("db", 2))
    await infra.push(resource("db", 3), pull)
    await infra.push({"README.md": "Hello\n"})
    blobs = infra.repo.fetched_blobs
    assert len(blobs) == len(set(blobs)) > 40
    assert len(infra.repo.fetches) < 12
    assert infra.repo.git.text("rev-parse", "main:video.bin") not in blobs


async def test_expired_tokens_and_rate_limits_cost_only_time(infra):
    world = infra.world
    world.github.expire_tokens()
    limit = {"headers": {"Retry-After": "1"}, "message": "You have exceeded a secondary rate limit."}
    world.github.traffic.fail("POST", "/dispatches", 403, **limit)
    pull = infra.repo.open_pull(resource("cache", 1))
    await world.until(lambda: gate(pull) and gate(pull).conclusion)
    assert (gate(pull).conclusion, len(infra.runs())) == ("success", 1)


async def test_p5_passes_that_fail_do_not_wake_each_other(infra):
    world = infra.world
    await infra.open({"README.md": "Hello\n"})
    world.github.traffic.fail("*", r"\.git/", 500, times=math.inf)
    infra.repo.push({"docs.md": "Hello\n"})
    await world.settle(failing=True)
    assert all(row.failures <= 6 for row in await world.rows(Work))


async def test_p6_a_comment_that_cannot_be_written_does_not_shut_the_gate(infra):
    infra.world.github.traffic.fail("POST", "/comments", 403, times=math.inf, message="Issue is locked")
    pull = await infra.open(resource("cache", 1))
    await infra.world.travel(60)
    assert (gate(pull).conclusion, pull.comments) == ("success", [])


async def test_p6_a_pull_request_or_a_run_that_github_has_deleted_stops_nothing(infra):
    world = infra.world
    spam = await infra.open({"README.md": "Buy now\n"})
    world.github.webhooks.drop("pull_request.closed", "workflow_run")
    spam.close()
    world.github.traffic.fail("GET", "/pulls/1$", 404, times=math.inf)
    await infra.merge(resource("cache", 1))
    world.github.traffic.fail("GET", f"/runs/{infra.runs('Apply')[0].id}", 404, times=math.inf)
    await world.travel(700)
    assert "The run was deleted." in infra.apply_check().summary
    assert infra.apply_check().buttons == ["Re-plan"]


async def test_p6_closing_one_of_two_pull_requests_with_one_head_leaves_the_other_its_gate(infra):
    first = await infra.open({"README.md": "Hello\n"})
    infra.repo.move_branch("twin", first.head)
    (await infra.open(None, branch="twin")).close()
    await infra.world.settle()
    assert gate(first).conclusion == "success"
