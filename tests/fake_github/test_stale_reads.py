"""Reads that lag, and check runs that retention has removed."""

import math


async def test_a_branch_lags_for_as_many_reads_as_were_ordered(fake, repo, api):
    old = repo.tip
    fake.traffic.lag("/git/ref/", times=2)
    new = repo.push({"b": "b"})
    assert [(await api.get("git/ref/heads/main"))["object"]["sha"] for _ in range(3)] == [old, old, new]


async def test_a_pull_request_lags_and_a_new_one_is_missing(fake, repo, api):
    pull = repo.open_pull({"b": "b"})
    old = pull.head
    lag = fake.traffic.lag("/pulls/", times=math.inf)
    pull.push({"b": "c"})
    pull.review()
    repo.open_pull({"c": "c"})
    assert (await api.get("pulls/1"))["head"]["sha"] == old
    assert (await api("GET", "pulls/2")).status == 404
    assert len(await api.get("pulls/1/reviews")) == 1
    assert (await api.get(f"git/ref/heads/{pull.branch}"))["object"]["sha"] == pull.head
    lag.end()
    assert (await api.get("pulls/1"))["head"]["sha"] == pull.head
    assert (await api("GET", "pulls/2")).status == 200


async def test_a_run_lags(fake, repo, api, until):
    fake.runners.pause()
    run = repo.start_run("work.yml", {"job": "1"})
    fake.traffic.lag("/actions/runs/")
    run.cancel()
    await until(lambda: run.conclusion)
    assert [(await api.get(f"actions/runs/{run.id}"))["conclusion"] for _ in range(2)] == [None, "cancelled"]


async def test_a_check_run_that_retention_removed_is_gone_everywhere(repo, api):
    repo.protect(checks=["gate"])
    pull = repo.open_pull({"b": "b"})
    path = f"check-runs/{(await api.check(pull.head, conclusion='success')).json['id']}"
    repo.check_runs.clear()
    assert (await api("GET", path)).status == 404
    assert (await api("GET", f"{path}/annotations")).status == 404
    assert (await api("PATCH", path, {"conclusion": "failure"})).status == 404
    assert (await api.get(f"commits/{pull.head}/check-runs?filter=all"))["check_runs"] == []
    assert pull.blockers() == ['Required status check "gate" is expected.']
