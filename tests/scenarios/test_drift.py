"""Scheduled plans of the default branch, their issue and their check."""

import math
from datetime import UTC, datetime

import pytest

from plangate.policy.records import DriftWatch
from tests.fake_github.stamps import clock
from tests.server.helpers import new_infra
from tests.support.infra import APP, create_infra, lead, resource

pytestmark = pytest.mark.usefixtures("quick_timers")

DAY = 24 * 3600
WEB = "infra/dev/web"


def daily():
    """Half a day from now, so that each day of travel passes one scheduled time."""
    return f"drift: {{schedule: '0 {(datetime.fromtimestamp(clock(), UTC).hour + 12) % 24} * * *'}}\n"


def check(infra):
    return infra.repo.check("plangate / drift dev")


def issues(repo):
    return [issue for issue in repo.issues.values() if issue.here and issue.author == "plangate[bot]"]


def scheduled(world):
    """One empty root, with no reviewers."""
    infra = new_infra(world)
    infra.repo.push(infra.settings(daily()))
    world.github.install(infra.repo)
    return infra


async def test_a_change_by_hand_is_found_reported_and_put_back(world):
    banner = world.directory / "banner.txt"
    code = (
        f'resource "local_file" "banner" {{\nfilename = "{banner}"\ncontent = sensitive("hunter2-motd")\n}}\n'
    )
    # It is misformatted, which is no drift.
    infra = await create_infra(world, daily(), roots=(APP, WEB), files={f"{APP}/banner.tf": code})
    assert (check(infra).title, check(infra).buttons, infra.runs()) == ("Not checked yet", ["Check now"], [])

    banner.write_text("Changed by hand")
    await world.stop_bot()
    clock.ahead += 3 * DAY
    await world.start_bot()
    await world.settle()
    (run,), (issue,), found = infra.runs(), issues(infra.repo), check(infra)
    assert run.jobs[0].environment.name == "dev-ci" and not infra.bundles
    assert (found.conclusion, found.title) == ("action_required", "1 root changed outside Terraform, 1 clean")
    assert (issue.title, issue.state) == ("Drift in dev", "open")
    for text in (issue.body, found.summary):
        assert "`local_file.banner` was deleted. An apply would create it again." in text
        assert "hunter2" not in text and WEB not in text
    assert f"/issues/{issue.number})" in found.summary

    writes = len(world.github.traffic.writes)
    await world.travel(600)
    assert len(world.github.traffic.writes) == writes

    await infra.press(found, "Put back", by="reader")
    assert "needs write permission" in check(infra).summary and infra.apply_check() is None
    await infra.press(check(infra), "Put back")
    assert lead(infra.apply_check()) == "Unreviewed changes wait for Apply"
    assert check(infra).buttons == ["Check now"] and "is under way" in check(infra).summary
    await infra.press(found, "Put back")
    assert "in a release already" in check(infra).summary

    await world.travel(DAY)
    assert f"In a release: `{APP}`" in issue.body and "was deleted" in issue.body
    assert (issue.state, banner.read_text()) == ("open", "Changed by hand")

    await infra.press(infra.apply_check(), "Apply")
    await infra.approve()
    assert banner.read_text() == "hunter2-motd"
    assert (check(infra).conclusion, check(infra).title) == ("success", "No drift in 2 roots")
    assert (issues(infra.repo), issue.state, issue.state_reason) == ([issue], "closed", "completed")
    assert [run.title.split()[0] for run in infra.runs()] == ["Plan", "Plan", "Plan", "Apply", "Plan"]
    record = await world.audit()
    assert ("refuse", "reader") in record and record.count(("put back", "writer")) == 1
    assert "issues:write" in world.github.traffic.permissions_used


@pytest.mark.postgresql
async def test_two_replicas_check_once_and_tell_merged_code_from_drift(world):
    infra = scheduled(world)
    await world.add_replica()
    await world.settle()
    await infra.push(resource("db", 2))
    await infra.press(infra.apply_check(), "Discard")
    await world.travel(DAY)
    (issue,) = issues(infra.repo)
    assert len(infra.runs()) == 2 and check(infra).title == "1 root not applied yet"
    assert "### Merged, not applied yet" in issue.body and "+ terraform_data.db" in issue.body

    # The next check's job is slow, and reads the state as it was before the release that passes it.
    runners = world.github.runners
    runners.pause()
    await world.travel(DAY)
    slow = runners.take()
    assert (check(infra).status, check(infra).title) == ("in_progress", "Planning 1 root")
    runners.resume()
    await infra.press(infra.apply_check(), "Re-plan")
    await infra.press(infra.apply_check(), "Apply")
    runners.pause()
    after = infra.state_file().read_bytes()
    infra.state_file().unlink()
    assert await runners.executor(slow) and "will be created" in slow.log
    slow.complete("success")
    infra.state_file().write_bytes(after)
    await world.settle()
    assert (issue.state, "terraform_data.db" in issue.body) == ("open", False)
    assert "Overtaken by a release" in issue.body

    runners.resume()
    await world.settle()
    assert (issues(infra.repo), issue.state, check(infra).conclusion) == ([issue], "closed", "success")


async def test_there_is_one_issue_whatever_happens_to_it(world, monkeypatch):
    monkeypatch.setattr("plangate.passes.drift.drift_issue.APPEAR_SECONDS", 1800)
    infra = scheduled(world)
    # So every plan fails, and none takes a runner.
    infra.repo.delete_environment("dev-ci")
    installation = infra.repo.installation
    installation.withheld["issues"] = "read"
    repo, traffic = infra.repo, world.github.traffic
    await world.settle()

    async def check_now():
        await infra.press(check(infra), "Check now")
        return issues(repo)

    assert await check_now() == [] and "**Issues: Read and write**" in check(infra).summary
    assert (check(infra).conclusion, check(infra).buttons) == ("failure", ["Check now"])
    assert (
        "dev-ci does not exist" in check(infra).summary and not repo.runs and not repo.environment("dev-ci")
    )
    installation.withheld.clear()
    repo.has_issues = False
    assert await check_now() == [] and "Issues are switched off" in check(infra).summary

    repo.has_issues = True
    traffic.lose_response("POST", "/issues$")
    await world.travel(3600)
    (first,) = issues(repo)
    assert "has not confirmed" in check(infra).summary
    first.listed = False
    await world.stop_bot()
    await world.start_bot()
    assert await check_now() == [first]
    first.listed = True
    # Someone's copy of it is not the App's.
    copy = repo.open_issue(first.title, first.body, by="reader")
    await world.travel(1801)
    assert issues(repo) == [first] and f"/issues/{first.number})" in check(infra).summary

    first.update({"title": "Ours", "body": "Edited"})
    first.close()
    assert await check_now() == [first]
    assert (first.state, first.title) == ("open", "Ours") and "### Errors" in first.body

    first.delete()
    (second,) = await check_now()
    elsewhere = world.github.create_repo("acme/public", {"README.md": ""})
    world.github.install(elsewhere)
    moved = second.transfer(elsewhere)
    moved.body = "Moved"
    (third,) = await check_now()
    assert (third.state, moved.body, copy.state) == ("open", "Moved", "open")

    button = check(infra)
    await infra.push(infra.settings(daily() + "environments: {dev: {drift: off}}"))
    await infra.press(button, "Check now")
    assert (third.state, third.state_reason, check(infra)) == ("closed", "not_planned", None)
    assert await world.rows(DriftWatch) == []


async def test_p6_the_drift_check_follows_the_tip_and_ends_when_passes_fail(world):
    infra = scheduled(world)
    world.github.runners.pause()
    await world.settle()
    await infra.press(check(infra), "Check now")
    first = check(infra)
    await infra.push({"README.md": "New"})
    assert (first.conclusion, check(infra).status) == ("cancelled", "in_progress")

    trouble = world.github.traffic.fail("GET", r"/actions/runs/\d+$", 422, times=math.inf)
    for seconds in (120, 2, 4):
        await world.travel(seconds, failing=True)
    assert (check(infra).conclusion, check(infra).title) == ("failure", "plangate cannot check for drift")
    trouble.end()
    infra.repo.runs[0].cancel()
    await world.travel(60)
    assert (check(infra).title, len(infra.runs())) == ("1 root failed to plan", 1)
