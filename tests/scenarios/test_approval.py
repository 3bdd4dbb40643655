"""Who approves an apply."""

import pytest

from tests.support.infra import create_infra, lead, resource

OTHER = ".github/workflows/deploy.yml"
OTHER_TEXT = """\
on: workflow_dispatch
jobs:
  deploy:
    runs-on: ubuntu-latest
    environment: dev-cd
    steps: [{run: "true"}]
"""


def ending(infra):
    check = infra.apply_check()
    return check.conclusion, lead(check)


async def test_a_rejected_approval_applies_nothing_and_waits_for_replan(infra):
    pull = await infra.merge(resource("db", 2))
    infra.runs("Apply")[0].reject(by="reviewer")
    await infra.world.travel(3600)
    assert (ending(infra), infra.deployed(), len(infra.runs("Apply"))) == (
        ("failure", "Rejected"),
        {"db": 1},
        1,
    )
    assert "rejected by `@reviewer`" in pull.comments[0].body

    await infra.press(infra.apply_check(), "Re-plan")
    assert (len(infra.bundles), ending(infra)[1]) == (2, "Changes that were turned down wait for Apply")
    assert (
        "Replace `terraform_data.db` in `infra/dev/app`, rejected by `@reviewer`"
        in infra.apply_check().summary
    )
    await infra.press(infra.apply_check(), "Apply")
    await infra.approve()
    assert (ending(infra), infra.deployed()) == (("success", "Applied"), {"db": 2})
    assert infra.bundles == []


async def test_a_missing_apply_environment_is_refused_and_not_created(world):
    infra = await create_infra(world, "approval: none")
    infra.repo.delete_environment("dev-cd")
    await infra.merge(resource("db", 2))
    assert ending(infra) == ("failure", "Refused")
    assert "`dev-cd` does not exist" in infra.apply_check().summary
    assert (infra.repo.environment("dev-cd"), infra.runs("Apply")) == (None, [])


@pytest.mark.parametrize("settings", ["", "github_environment: none"])
async def test_without_reviewers_the_button_is_the_approval(world, settings):
    infra = await create_infra(world, settings, reviewers=[])
    await infra.merge(resource("db", 2))
    await infra.press(infra.apply_check(), "Apply", by="reader")
    assert (ending(infra), infra.runs("Apply")) == (("action_required", "Waiting for Apply"), [])
    assert "needs write permission" in infra.apply_check().summary

    waiting = infra.apply_check()
    await infra.press(waiting, "Apply")
    assert infra.deployed() == {"db": 2}
    assert "Approved by: `@writer`" in infra.apply_check().summary
    assert {job.environment is None for job in world.github.runners.jobs} == {bool(settings)}

    await infra.press(waiting, "Apply")
    assert (ending(infra), len(infra.runs("Apply"))) == (("success", "Applied"), 1)


async def test_approval_none_applies_what_was_reviewed_and_nothing_else(world):
    infra = await create_infra(world, "approval: none", reviewers=[])
    await infra.merge(resource("db", 2))
    assert infra.deployed() == {"db": 2}

    await infra.push(resource("db", 3))
    assert (ending(infra), infra.deployed()) == (
        ("action_required", "Unreviewed changes wait for Apply"),
        {"db": 2},
    )
    await infra.press(infra.apply_check(), "Apply")
    assert infra.deployed() == {"db": 3}


@pytest.mark.parametrize("order", ["before", "after"])
async def test_a_team_approves_whenever_the_rule_is_asked(make_world, order):
    world = await make_world(rule_order=order)
    world.github.create_team("acme/sre", ["reviewer"])
    infra = await create_infra(world, reviewers=["acme/sre"])
    await infra.merge(resource("db", 2))
    assert "`@acme/sre` can approve" in infra.apply_check().summary
    await infra.approve(by="reviewer")
    assert infra.deployed() == {"db": 2}


async def test_an_author_cannot_approve_where_self_review_is_barred(world):
    infra = await create_infra(world, reviewers=["author", "reviewer"], prevent_self_review=True)
    await infra.merge(resource("db", 2))
    await infra.approve(by="author")
    assert (ending(infra), infra.deployed()) == (("failure", "Refused"), {"db": 1})
    assert "an author of the change may not approve it" in infra.apply_check().summary


@pytest.mark.parametrize("listed_as", ["approved", "skipped"])
async def test_p8_an_admins_bypass_is_on_record_and_is_no_approval(infra, listed_as):
    await infra.merge(resource("db", 2))
    infra.runs("Apply")[0].bypass(by="admin", listed_as=listed_as)
    await infra.world.settle()
    assert (ending(infra), infra.deployed()) == (("failure", "Refused"), {"db": 1})
    assert "bypass" in infra.apply_check().summary
    assert ("bypass", "admin") in await infra.world.audit()


async def test_p6_an_apply_that_loses_its_reviewers_ends_and_does_not_wait(world):
    infra = await create_infra(world, app_rule=False)
    await infra.merge(resource("db", 2))
    world.github.runners.pause()
    await infra.approve()
    infra.repo.create_environment("dev-cd")
    world.github.runners.resume()
    await world.settle()
    assert (ending(infra), infra.apply_check().buttons) == (("failure", "Refused"), ["Re-plan"])


async def test_other_workflows_are_rejected_unless_allowed_and_always_during_a_release(world):
    infra = await create_infra(world, files={OTHER: OTHER_TEXT})

    async def answer():
        run = infra.repo.start_run("deploy.yml")
        await world.settle()
        return [each.state for each in run.approvals]

    assert await answer() == ["rejected"]
    await infra.push(infra.settings("other_workflows: allow"))
    assert await answer() == ["approved"]
    await infra.merge(resource("db", 2))
    assert await answer() == ["rejected"]


async def test_p1_a_person_who_copies_a_jobs_inputs_gets_nothing(infra):
    await infra.merge(resource("db", 2))
    [real] = infra.runs("Apply")
    copy = infra.repo.start_run("plangate.yml", real.inputs, by="admin")
    await infra.world.settle()
    assert (copy.conclusion, real.status, infra.deployed()) == ("failure", "waiting", {"db": 1})
