"""Comment commands."""

import math

import pytest

from plangate.passes.sweep import SWEEP_SECONDS
from tests.support.infra import APP, create_infra, gate, lead, resource

pytestmark = pytest.mark.usefixtures("quick_timers")

WEB = "infra/dev/web"


@pytest.mark.postgresql
async def test_every_refusal_is_explained_and_other_comments_are_left_alone(infra):
    pull = await infra.open(resource("cache", 1))
    answers = {
        "plangate help": "`plangate unlock`",
        "plangate aply": "Did you mean `apply`?",
        "plangate plan --dri x": "no flag `--dri`",
        "plangate plan -d elsewhere": f"Those are: `{APP}`",
        "plangate plan -- -destroy": "need `apply: before_merge`",
        "plangate apply": "Without `apply: before_merge`",
        "plangate acknowledge": "nothing to acknowledge",
        "plangate cancel": "no plan is running",
        "plangate unlock": "holds no locks",
        "plangate override hurry": "left to the repository's admins",
        "plangate import 'aws_s3_bucket.b[\"k\"]' b-1": 'to = aws_s3_bucket.b["k"]\n  id = "b-1"',
        "plangate state rm aws_s3_bucket.b": "removed {\n  from = aws_s3_bucket.b\n",
    }
    for text, answer in answers.items():
        assert answer in await infra.say(pull, text), text

    quiet = [
        pull.comment(text) for text in ("atlantis plan", "> plangate plan", "```\nplangate plan\n```", "ok")
    ]
    quiet.append(pull.comment("plangate plan", by="renovate[bot]"))
    await infra.world.settle()
    quiet[3].edit("plangate plan")
    await infra.world.settle()
    assert pull.comments[-5:] == quiet
    assert not any(each.reactions for each in quiet)
    assert len(infra.runs()) == 1

    assert "needs write permission" in await infra.say(pull, "plangate plan", by="stranger")
    assert await infra.say(pull, "plangate plan", by="stranger") is None
    pull.close()
    assert "not open" in await infra.say(pull, "plangate plan")


async def test_p1_a_command_counts_only_for_a_plan_that_was_shown_before_it(world):
    infra = await create_infra(
        world, "apply: before_merge\nallow_destroy: [terraform_data.cache]", reviewers=[]
    )
    pull = await infra.open(resource("db", 2))
    await infra.say(pull, "plangate help")
    world.github.webhooks.hold("issue_comment")
    pull.comment("plangate acknowledge", by="writer")
    pull.comment("plangate apply", by="writer")
    await infra.push(resource("db", 3), pull)
    world.github.webhooks.release()
    await world.settle()
    assert (gate(pull).title, infra.runs("Apply")) == ("Needs acknowledging: 1 to replace", [])
    assert "before the current commit's plan was shown" in pull.comments[-1].body


async def test_p5_the_sweep_finds_a_command_whose_webhook_was_lost(infra):
    pull = await infra.open(resource("db", 2))
    infra.world.github.webhooks.drop("issue_comment")
    await infra.say(pull, "plangate acknowledge")
    assert gate(pull).conclusion == "action_required"
    for _ in range(2):
        await infra.world.travel(SWEEP_SECONDS)
    assert gate(pull).conclusion == "success"
    assert (await infra.world.audit()).count(("acknowledge", "writer")) == 1


async def test_p8_an_override_opens_the_gate_for_one_commit_and_applies_nothing(world):
    infra = await create_infra(world, "apply: before_merge", reviewers=[])
    pull = await infra.open(resource("db", 2))
    await infra.say(pull, "plangate override The site is down, ask @everyone <b>", by="admin")
    assert (gate(pull).conclusion, gate(pull).title) == ("success", "Overridden by admin")
    assert "The site is down, ask `@everyone` \\<b\\>" in gate(pull).summary
    assert "must first be cleared" in await infra.say(pull, "plangate apply")
    assert ("override", "admin") in await world.audit()

    outage = world.github.traffic.fail("*", r"\.git/", 500, times=math.inf)
    pull.push({"README.md": "Later.\n"})
    for _ in range(3):
        await world.travel(5, failing=True)
    assert gate(pull).conclusion == "failure"
    pull.comment("plangate override Even git is down", by="admin")
    await world.settle(failing=True)
    assert gate(pull).conclusion == "success"

    outage.end()
    pull.merge()
    await world.travel(60)
    assert (lead(infra.apply_check()), infra.deployed()) == ("Unreviewed changes wait for Apply", {"db": 1})
    assert "**An overridden gate.** `@admin` opened it for #1." in infra.apply_check().summary
