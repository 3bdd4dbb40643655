"""Applying from the pull request, as Atlantis does."""

import pytest

from tests.fake_github import Refused
from tests.fake_github.errors import ApiError
from tests.support.impostor import call, take_apply
from tests.support.infra import APP, create_infra, gate, lead, resource

WEB = "infra/dev/web"
BEFORE = "apply: before_merge\n"
AUTOMERGE = f"{BEFORE}automerge: true\ncomment_triggers: [atlantis]\n"


@pytest.mark.postgresql
async def test_atlantis_users_plan_review_apply_and_are_merged(world):
    world.github.create_team("acme/platform", ["writer"])
    infra = await create_infra(world, f'{AUTOMERGE}approvers: ["@acme/platform"]')
    infra.repo.protect(checks={"plangate": world.github.app.id, "lint": None}, reviews=1, ruleset=False)
    infra.repo.merge_methods = ["squash", "rebase"]
    pull = await infra.open(resource("db", 2), draft=True)
    assert gate(pull).buttons == ["Acknowledge", "Re-plan"]

    refusal = await infra.say(pull, "atlantis apply")
    for reason in ("must first be cleared", "is a draft", "required reviews", "have not passed: `lint`"):
        assert reason in refusal
    pull.mark_ready()
    pull.review()
    infra.repo.set_status(pull.head, "lint", "success")
    assert await infra.say(pull, "Atlantis acknowledge") is None
    with pytest.raises(Refused):
        pull.merge()

    assert await infra.say(pull, "atlantis apply") is None
    assert (infra.deployed(), gate(pull).title) == ({"db": 1}, "Waiting for the apply to begin")
    await infra.approve()
    assert (infra.deployed(), pull.merged_by, pull.merge_method) == ({"db": 2}, "plangate[bot]", "squash")
    assert [run.title.split()[0] for run in infra.runs()] == ["Plan", "Apply"]
    assert "Approved by: `@reviewer` and `@writer`" in pull.comments[0].body
    assert all(each.reactions for each in pull.comments if each.author == "writer")

    # Every permission that the manifest asks for was needed, but for two that only bring events.
    asked = world.github.app.permissions.items() - {("issues", "write"), ("merge_queues", "read")}
    assert {f"{name}:{level}" for name, level in asked} <= world.github.traffic.permissions_used


async def test_the_first_claim_locks_and_the_next_pull_request_goes_on_by_itself(world):
    infra = await create_infra(world, BEFORE, roots=(APP, WEB), reviewers=[])
    first = await infra.open(resource("a", 1) | resource("a", 1, root=WEB))
    second = await infra.open(resource("b", 1, root=WEB))
    assert gate(first).title == gate(second).title == "Waiting for Apply"
    stale = gate(second)

    await infra.say(first, f"plangate apply -d {APP}")
    assert (infra.deployed(APP), infra.deployed(WEB)) == ({"db": 1, "a": 1}, {"db": 1})
    assert (gate(first).title, gate(second).title) == ("Waiting for Apply", "Waiting for #1")
    assert "#1 has begun to apply" in second.comments[0].body
    await infra.press(stale, "Apply")
    assert len(infra.runs("Apply")) == 1

    await infra.press(gate(first), "Apply")
    assert (gate(first).title, first.merged) == ("Applied", False)
    first.merge()
    await world.settle()
    assert infra.apply_check() is None
    await infra.press(gate(second), "Apply")
    assert infra.deployed(WEB) == {"db": 1, "a": 1, "b": 1}


@pytest.mark.postgresql
async def test_p1_of_two_approved_applies_only_the_first_to_claim_runs(world):
    infra = await create_infra(world, BEFORE)
    first, second = [await infra.open(resource(name, 1)) for name in "ab"]
    for pull in (first, second):
        await infra.press(gate(pull), "Apply")
    for run in infra.runs("Apply"):
        run.approve()
    await world.settle()
    assert len(infra.deployed()) == 2
    assert sorted(gate(pull).title[:7] for pull in (first, second)) == ["Applied", "Waiting"]


@pytest.mark.parametrize("how", ["close", "unlock"])
async def test_an_abandoned_apply_is_offered_its_way_back(world, how):
    infra = await create_infra(world, BEFORE, reviewers=[])
    pull = await infra.open(resource("cache", 1))
    await infra.press(gate(pull), "Apply")
    await infra.push({"README.md": "A release skips a locked root.\n"})
    assert infra.apply_check() is None

    if how == "close":
        pull.close()
        await world.settle()
        assert "the infrastructure is ahead" in pull.comments[0].body
    else:
        assert "may not unlock" in await infra.say(pull, "plangate unlock", by="reader")
        await infra.say(pull, "plangate unlock")
    assert "Delete `terraform_data.cache`" in infra.apply_check().summary
    await infra.press(infra.apply_check(), "Apply")
    assert infra.deployed() == {"db": 1}


async def test_closing_a_pull_request_during_its_apply_frees_its_locks_only_afterwards(world):
    infra = await create_infra(world, BEFORE)
    pull = await infra.open(resource("cache", 1))
    await infra.press(gate(pull), "Apply")
    job, plan = await take_apply(infra)
    await call(world, job, "claim", {"plan": plan})
    pull.close()
    await world.settle()
    assert (lead(pull.check("plangate / apply dev")), infra.apply_check()) == ("Applying", None)
    job.complete("failure")
    await world.settle()
    assert infra.apply_check().title == "No changes"


async def test_p1_the_claim_checks_the_pull_request_once_more(world):
    infra = await create_infra(world, BEFORE)
    infra.repo.protect(checks=["plangate"], reviews=1)
    pull = await infra.open(resource("cache", 1))
    review = pull.review()
    await infra.press(gate(pull), "Apply")
    pull.dismiss(review)
    await infra.approve()
    assert "required reviews" in pull.check("plangate / apply dev").summary

    pull.review()
    await infra.press(gate(pull), "Apply")
    world.github.webhooks.drop("pull_request")
    pull.push(resource("cache", 2))
    await infra.approve()
    assert infra.deployed() == {"db": 1}


async def test_no_changes_need_no_click_and_an_old_plan_is_made_again(world, quick_timers):
    infra = await create_infra(world, f"{AUTOMERGE}plan_max_age: 1h", reviewers=[])
    pull = await infra.open({f"{APP}/notes.tf": "# Only a comment.\n"})
    assert (gate(pull).conclusion, pull.merged) == ("success", False)

    await infra.push(resource("cache", 1), pull)
    await world.travel(3700)
    await infra.press(gate(pull), "Apply")
    assert "older than `plan_max_age`" in gate(pull).summary
    await world.travel(3700)
    await infra.push({"README.md": "Later.\n"}, pull)
    assert (len(infra.runs("Plan")), infra.runs("Apply")) == (4, [])

    await infra.say(pull, "atlantis apply --auto-merge-disabled")
    assert (gate(pull).title, pull.merged) == ("Applied", False)
    await infra.say(pull, "atlantis plan")
    assert gate(pull).title == "No changes"
    await infra.push({f"{APP}/cache.tf": None, f"{APP}/notes.tf": None}, pull)
    assert "no longer changes it" in gate(pull).summary


async def test_p2_a_targeted_plan_is_marked_and_never_passes(world):
    infra = await create_infra(world, AUTOMERGE, reviewers=[])
    pull = await infra.open(resource("a", 1) | resource("b", 1))
    await infra.say(pull, "atlantis plan -- -target terraform_data.a")
    for text in (pull.check("plangate / plan dev").summary, pull.comments[0].body):
        assert "is planned with `-target=terraform_data.a`" in text
    await infra.say(pull, "atlantis apply")
    assert (infra.deployed(), gate(pull).title, pull.merged) == (
        {"db": 1, "a": 1},
        "Waiting for Apply",
        False,
    )

    await infra.say(pull, "atlantis plan -- -target=terraform_data.a")
    assert (gate(pull).conclusion, gate(pull).title) == ("action_required", "A targeted plan never passes")
    await infra.say(pull, "atlantis plan -- -destroy")
    assert gate(pull).title == "Needs acknowledging: 2 to delete"

    await infra.say(pull, "atlantis plan -- -replace=terraform_data.db")
    await infra.press(gate(pull), "Acknowledge")
    await infra.say(pull, "atlantis apply --auto-merge-method rebase")
    assert (infra.deployed(), pull.merge_method) == ({"db": 1, "a": 1, "b": 1}, "rebase")


async def test_before_merge_a_dependant_waits_for_its_wave(world):
    settings = f"{BEFORE}roots: [{{dir: {WEB}, depends_on: [{APP}]}}]"
    infra = await create_infra(world, settings, roots=(APP, WEB), reviewers=[])
    pull = await infra.open(resource("a", 1) | resource("a", 1, root=WEB))
    assert "must wait" in await infra.say(pull, "plangate apply")
    assert (infra.deployed(APP), infra.deployed(WEB)) == ({"db": 1, "a": 1}, {"db": 1})
    assert (len(infra.runs("Plan")), gate(pull).title) == (2, "Waiting for Apply")


async def test_automerge_goes_through_the_queue_with_no_further_plan_even_if_unanswered(world, quick_timers):
    infra = await create_infra(world, AUTOMERGE, reviewers=[])
    infra.repo.protect(checks=["plangate"], queue=True)
    infra.repo.hold_queue = True
    pull = await infra.open(resource("cache", 1))
    add = infra.repo.merge_queue.add

    def add_and_fail(*arguments):
        add(*arguments)
        raise ApiError(502, "Server Error")

    infra.repo.merge_queue.add = add_and_fail
    gate(pull).press("Apply")
    await world.settle(failing=True)
    for _ in range(5):
        await world.travel(20)
    assert "could not merge" not in pull.comments[0].body
    infra.repo.hold_queue = False
    infra.repo.advance_queue()
    await world.settle()
    assert (pull.merged, len(pull.groups), len(infra.runs())) == (True, 1, 2)


async def test_a_merge_that_github_refuses_is_said_and_not_tried_for_ever(world, quick_timers):
    infra = await create_infra(world, AUTOMERGE, reviewers=[])
    infra.repo.merge_methods = ["merge"]
    pull = await infra.open(resource("cache", 1))
    await infra.say(pull, "plangate apply --auto-merge-method squash")
    for _ in range(5):
        await world.travel(20)
    assert "could not merge this pull request" in pull.comments[0].body
    assert len([each for each in world.github.traffic.writes if each.path.endswith("/merge")]) == 4
