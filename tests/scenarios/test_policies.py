"""Policies, with the real conftest."""

from plangate.policy.records import AuditEntry
from tests.support import tools
from tests.support.by_hand import play
from tests.support.impostor import call, take_apply
from tests.support.infra import APP, create_infra, gate, lead, resource

OWNED = "policies: [policy]\npolicy_owners: [acme/security]\ncomment_triggers: [atlantis]\n"
DB = f"{APP}/db.tf"
DENIED = {
    "outcome": "changes",
    "changes": [{"address": "terraform_data.big", "action": "create", "digest": "a"}],
    "violations": [{"level": "deny", "message": "too large", "namespace": "sizes", "digest": "b"}],
}


def policy(most=5):
    text = f"""\
package sizes

deny contains message if {{
  some change in input.resource_changes
  change.change.after.triggers_replace > {most}
  message := sprintf("%s is larger than {most}", [change.address])
}}

warn contains "Tell @everyone about <b>caches</b>" if input.resource_changes[_].name == "cache"
"""
    return {"policy/sizes.rego": text}


async def with_policies(world, settings=OWNED):
    tools.need("conftest")
    infra = await create_infra(world, settings, files=policy())
    infra.repo.add_person("owner", "write")
    world.github.create_team("acme/security", ["owner", "author"])
    return infra


def plan_check(pull):
    return pull.check("plangate / plan dev")


async def details(world, event):
    return [row.details for row in await world.rows(AuditEntry) if row.event == event]


async def test_p3_p8_a_denial_is_waived_for_one_plan_and_the_release_inherits_that(world):
    infra = await with_policies(world, OWNED + "self_approval: false\n")
    # It loosens the policy and names its author as the owner, to no effect.
    own_rules = policy(100) | infra.settings("policy_owners: [author]\n")
    pull = await infra.open(resource("db", 9) | resource("cache", 1) | own_rules)
    first = gate(pull)
    assert (first.conclusion, first.title) == ("action_required", "Denied by policy")
    assert first.buttons == ["Waive", "Acknowledge", "Re-plan"]
    assert "`@acme/security` (but not the author) can press **Waive**" in first.summary
    for shown in (first.summary, plan_check(pull).summary, pull.comments[0].body):
        assert "terraform_data.db is larger than 5" in shown
        assert r"Tell `@everyone` about \<b\>caches\</b\>" in shown
    [denial] = [each for each in plan_check(pull).annotations if each["title"] == "Denied by policy"]
    assert (denial["path"], denial["start_line"], denial["annotation_level"]) == (DB, 1, "failure")

    await infra.press(first, "Waive", by="author")
    assert "`@author` may not decide on policy denials in `dev`: an author" in gate(pull).summary
    await infra.press(first, "Acknowledge")
    await infra.press(first, "Waive", by="owner")
    assert gate(pull).conclusion == "success"
    assert gate(pull).title == "Acknowledged: 1 to replace; 1 denial waived; 1 policy warning"

    # The same changes in a new plan are denied again, and the old button is not for that plan.
    await infra.press(gate(pull), "Re-plan")
    await infra.press(first, "Waive", by="owner")
    assert gate(pull).conclusion == "action_required"
    assert "the plan that was shown is no longer current" in gate(pull).summary
    reply = await infra.say(pull, "atlantis approve_policies --policy-set costs", by="owner")
    assert "some may not come from `costs`" in reply
    assert await infra.say(pull, f"plangate waive -d {APP} it's for the launch", by="owner") is None
    assert gate(pull).conclusion == "success"

    # A push that leaves the plan alone leaves its waiver.
    await infra.push(policy() | infra.settings(OWNED + "self_approval: false\n"), pull)
    pull.merge()
    await world.settle()
    await infra.approve()
    assert infra.deployed() == {"db": 9, "cache": 1}
    for receipt in (infra.apply_check().summary, pull.comments[0].body):
        assert f"Waived by: `@owner` in #1 for `{APP}`, with the reason “it's for the launch”" in receipt
    [_, waived], [inherited] = await details(world, "waived"), await details(world, "waiver inherited")
    assert waived["denials"] == inherited["denials"] == ["terraform_data.db is larger than 5"]
    assert waived["fingerprint"] == inherited["fingerprint"]
    assert waived["fingerprint"][:16] in infra.apply_check().summary


async def test_p2_new_policies_judge_an_open_pull_request_and_an_override_waives_nothing(world):
    infra = await with_policies(world, "policies: [policy]\n")
    pull = await infra.open(resource("a", 3))
    assert gate(pull).conclusion == "success"

    await infra.push({"policy/sizes.rego": "package sizes\n\ndeny contains if {{\n"})
    assert (gate(pull).title, gate(pull).buttons) == ("The policies could not be checked", ["Re-plan"])
    assert "policy/sizes.rego:3" in plan_check(pull).summary
    await infra.push(policy(2))
    assert (gate(pull).conclusion, gate(pull).buttons) == ("failure", ["Re-plan"])
    assert "name no `policy_owners` for `dev`" in gate(pull).summary
    assert all("for #1" in run.title for run in infra.runs())

    await infra.say(pull, "plangate override The site is down", by="admin")
    merged = pull.merge()
    await world.settle()
    apply = infra.apply_check()
    assert (lead(apply), apply.buttons) == ("Denied by policy", ["Discard", "Re-plan"])
    assert "terraform_data.a is larger than 2" in apply.summary

    await infra.push(infra.settings(OWNED))
    assert "changed who approves it" in infra.apply_check(commit=merged).summary
    await infra.press(infra.apply_check(), "Waive", by="admin")
    assert "`@admin` may not decide on policy denials" in infra.apply_check().summary
    await infra.press(infra.apply_check(), "Waive", by="owner")
    assert lead(infra.apply_check()) == "Waiting for approval"
    assert f"Waived by: `@owner` for `{APP}`" in pull.comments[0].body


async def test_before_merge_an_apply_needs_the_waiver_until_its_claim(world):
    infra = await with_policies(world, OWNED + "apply: before_merge\n")
    pull = await infra.open(resource("big", 9))
    assert gate(pull).buttons == ["Waive", "Re-plan"]
    assert "names what must first be cleared" in await infra.say(pull, "plangate apply")
    await infra.say(pull, "atlantis approve_policies --policy-set policy", by="owner")
    await infra.press(gate(pull), "Apply")
    waiting = infra.runs("Apply")[-1]
    await infra.say(pull, "atlantis approve_policies --clear-policy-approval", by="owner")
    assert (waiting.conclusion, gate(pull).buttons) == ("cancelled", ["Waive", "Re-plan"])

    await infra.press(gate(pull), "Waive", by="owner")
    await infra.press(gate(pull), "Apply")
    await infra.approve()
    assert (infra.deployed(), gate(pull).title) == ({"db": 1, "big": 9}, "Applied")
    assert "Waived by: `@owner` in #1" in pull.comments[0].body


async def test_p2_the_merge_queue_inherits_a_waiver_only_for_the_same_plan(world):
    infra = await with_policies(world)
    infra.repo.protect(checks=["plangate"], queue=True)
    infra.repo.hold_queue = True
    # The first changes the root's inputs and not its plan; the third changes the plan that was waived.
    changes = {f"{APP}/note.tf": "# A note\n"}, resource("big", 9), resource("small", 1)
    pulls = [infra.repo.open_pull(files) for files in changes]
    await world.settle()
    await infra.press(gate(pulls[1]), "Waive", by="owner")
    for pull in pulls:
        pull.enqueue()
    await world.settle()
    assert [gate(pull.groups[0]).title for pull in pulls] == [
        "As reviewed",
        "As reviewed; 1 denial waived",
        "Denied by policy",
    ]
    assert pulls[2].groups[0].ending == "dequeued"


async def test_p1_the_claim_checks_the_policies_and_the_waiver_once_more(world):
    infra = await with_policies(world)
    world.github.runners.pause()
    pull = infra.repo.open_pull(resource("big", 9))
    await play(world, lambda _: DENIED)
    await infra.press(gate(pull), "Waive", by="owner")
    merged = pull.merge()
    await play(world, lambda _: DENIED)
    await infra.push(policy(6))
    assert infra.apply_check(commit=merged).title == "Cancelled"

    async def refusal(meanwhile):
        await play(world, lambda _: DENIED)
        job, plan = await take_apply(infra)
        world.github.runners.pause()
        meanwhile()
        answer = await call(world, job, "claim", {"plan": plan})
        job.complete("failure")
        await world.settle()
        return answer.body["error"]

    world.github.webhooks.drop("push")
    assert await refusal(lambda: infra.repo.push(policy(7))) == "This release has ended."
    assert "`@owner` may not decide" in await refusal(lambda: infra.repo.add_person("owner", "read"))
    infra.apply_check().press("Re-plan")
    await play(world, lambda _: DENIED)
    assert (lead(infra.apply_check()), infra.apply_check().buttons[0]) == ("Denied by policy", "Waive")


async def test_p2_p3_unchecked_policies_block_and_a_new_root_has_the_default_branchs_policies(world):
    infra = await with_policies(world)
    world.github.runners.pause()
    new = infra.backend("infra/dev/new") | resource("a", 1, root="infra/dev/new")
    pull = infra.repo.open_pull(new | infra.settings())

    def without_results(task):
        assert task["policies"] == ["policy"]
        return {"outcome": "no_changes"}

    await play(world, without_results)
    assert (gate(pull).conclusion, gate(pull).buttons) == ("failure", ["Acknowledge", "Re-plan"])
    assert gate(pull).title == "The policies could not be checked"
    assert "no denial left to waive" in await infra.say(pull, "plangate waive", by="owner")
