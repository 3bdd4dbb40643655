"""Releases: their order, their endings, and recovering from a failure."""

import pytest

from plangate.policy.plan import Plan
from plangate.policy.releases.ledger import LIFETIME_SECONDS
from tests.support import tools
from tests.support.impostor import call, take_apply
from tests.support.infra import APP, create_infra, gate, lead, resource
from tests.support.world import SETTINGS

NETWORK, PROD = "infra/dev/network", "infra/prod/app"


def provisioned(command):
    """A resource that runs a command once `db` is in place."""
    text = f"""\
resource "terraform_data" "step" {{
  depends_on = [terraform_data.db]

  provisioner "local-exec" {{
    command = "{command}"
  }}
}}
"""
    return {f"{APP}/step.tf": text}


async def test_r1_installing_adopts_the_tip_and_releases_nothing(world):
    infra = await create_infra(world)
    await infra.push({"README.md": "Hello\n"})
    assert (infra.runs(), infra.apply_check()) == ([], None)


@pytest.mark.postgresql
async def test_three_quick_merges_lose_nothing_and_each_is_matched_with_its_review(infra):
    pulls = [infra.repo.open_pull(resource(name, 1)) for name in "abc"]
    await infra.world.settle()
    for pull, method in zip(pulls, ["merge", "squash", "rebase"], strict=True):
        pull.merge(method)
        await infra.world.settle()
    first, second, third = (infra.apply_check(commit=pull.merge_commit) for pull in pulls)
    assert [lead(each) for each in (first, second, third)] == [
        "Cancelled",
        "Cancelled",
        "Waiting for approval",
    ]
    assert "a later commit changed its inputs" in first.summary
    assert "Pull requests: #1, #2, #3" in third.summary
    await infra.approve()
    assert infra.deployed() == {"db": 1, "a": 1, "b": 1, "c": 1}
    assert [pull.comments[0].body.count("### Apply to `dev`") for pull in pulls] == [1, 1, 1]
    assert all("Apply to `dev`: applied" in pull.comments[0].body for pull in pulls)


async def test_drift_is_shown_as_a_difference_and_needs_the_button_before_the_reviewers(infra):
    pull = await infra.open(resource("cache", 1))
    await infra.apply_by_hand(resource("db", 9))
    pull.merge()
    await infra.world.settle()
    check = infra.apply_check()
    assert (lead(check), infra.runs("Apply")) == ("Unreviewed changes wait for Apply", [])
    assert "Replace `terraform_data.db`" in check.summary
    assert "terraform_data.cache" not in check.summary
    assert "terraform_data.cache" in check.text

    await infra.press(check, "Apply")
    assert infra.deployed() == {"db": 9}
    await infra.approve()
    assert infra.deployed() == {"db": 1, "cache": 1}


async def test_a_direct_push_cannot_destroy_what_is_protected(world):
    infra = await create_infra(world, "protect: [terraform_data.db]")
    moved = "moved {\n  from = terraform_data.db\n  to   = terraform_data.other\n}\n"
    await infra.push({f"{APP}/db.tf": moved} | resource("other", 2))
    assert (infra.apply_check().title, infra.apply_check().buttons) == ("Refused", ["Re-plan"])
    assert "Protected: Replace `terraform_data.other`" in infra.apply_check().summary


@pytest.mark.parametrize("ending", ["Discarded", "Expired"])
async def test_p1_a_release_that_is_discarded_or_expires_loses_its_run_and_its_key(infra, ending):
    await infra.merge(resource("db", 2))
    if ending == "Discarded":
        await infra.press(infra.apply_check(), "Discard")
    else:
        await infra.world.travel(LIFETIME_SECONDS - 600)
        assert lead(infra.apply_check()) == "Waiting for approval"
        await infra.world.travel(1200)
    assert (infra.apply_check().title, infra.apply_check().conclusion) == (ending, "cancelled")
    assert [run.conclusion for run in infra.runs("Apply")] == ["cancelled"]
    assert not any(row.bundle_key for row in await infra.world.rows(Plan))


async def test_p2_a_claim_withdraws_the_pass_of_an_overlapping_pull_request(infra):
    await infra.merge(resource("a", 1))
    pull = await infra.open(resource("b", 1))
    assert gate(pull).conclusion == "success"
    job, plan = await take_apply(infra)
    await call(infra.world, job, "claim", {"plan": plan})
    await infra.world.settle()
    assert (gate(pull).status, gate(pull).title) == ("in_progress", "Waiting for an apply to end")
    await infra.press(waiting_check(infra), "Discard")
    assert "the apply has begun" in infra.apply_check().summary

    job.complete("failure")
    await infra.world.settle()
    assert "was not touched" in infra.apply_check().summary
    assert (gate(pull).conclusion, len(infra.runs("Plan dev for #2"))) == ("success", 2)


def waiting_check(infra):
    return next(check for check in infra.repo.check_runs if "Discard" in check.buttons)


async def test_dependants_are_planned_after_their_dependency_and_each_wave_is_approved(world):
    infra = await create_infra(
        world, f"roots: [{{dir: {APP}, depends_on: [{NETWORK}]}}]", roots=(APP, NETWORK)
    )
    await infra.push(
        {
            f"{NETWORK}/out.tf": 'output "size" {\n  value = terraform_data.db.triggers_replace\n}\n',
            f"{APP}/db.tf": f"""\
data "terraform_remote_state" "network" {{
  backend = "local"
  config  = {{ path = "{infra.state_file(NETWORK)}" }}
}}

resource "terraform_data" "db" {{
  triggers_replace = data.terraform_remote_state.network.outputs.size
}}
""",
        }
    )
    await infra.press(infra.apply_check(), "Apply")
    await infra.approve()
    assert infra.apply_check().title == "No changes"

    await infra.merge(resource("db", 2, root=NETWORK))
    await infra.approve()
    assert (infra.deployed(NETWORK), infra.deployed(APP)) == ({"db": 2}, {"db": 1})
    assert "Pull requests: #1" in infra.apply_check().summary
    await infra.approve()
    assert infra.deployed(APP) == {"db": 2}


async def test_r6_an_environment_waits_until_the_one_before_it_has_nothing_due(world):
    infra = await create_infra(world, "environments: {prod: {after: [dev]}}", roots=(APP, PROD))
    await infra.merge(resource("db", 2) | resource("db", 2, root=PROD))
    infra.runs("Apply")[0].reject()
    await world.settle()
    assert infra.apply_check("prod").status == "in_progress"
    assert "`dev` must be applied first" in infra.apply_check("prod").summary

    await infra.press(infra.apply_check(), "Re-plan")
    await infra.press(infra.apply_check(), "Apply")
    await infra.approve()
    assert (lead(infra.apply_check("prod")), infra.deployed(PROD)) == ("Waiting for approval", {"db": 1})
    await infra.approve()
    assert infra.deployed(PROD) == {"db": 2}


async def test_run_workflow_releases_a_whole_environment_under_the_usual_approval(world):
    infra = await create_infra(world, 'planners: ["@writer"]', roots=(APP, NETWORK))
    await infra.apply_by_hand(resource("db", 9))
    infra.repo.push({}, branch="side")
    refused = [
        (infra.repo.start_run("plangate.yml", {"release": "qa"}), "There are: dev"),
        (infra.repo.start_run("plangate.yml", {"release": "dev"}, by="author"), "is left to"),
        (infra.repo.start_run("plangate.yml", {"release": "dev"}, ref="side"), "refs/heads/main"),
    ]
    await world.settle()
    assert [(run.conclusion, why in run.log) for run, why in refused] == [("failure", True)] * 3
    assert infra.apply_check() is None

    run = infra.repo.start_run("plangate.yml", {"release": "dev"})
    await world.settle()
    assert run.conclusion == "success"
    assert f"Planning {NETWORK}" in infra.runs("Plan")[0].log
    await infra.press(infra.apply_check(), "Apply")
    await infra.approve()
    assert infra.deployed() == {"db": 1}
    assert ("manual release", "writer") in await world.audit()


async def test_p1_a_stale_plan_fails(infra):
    await infra.merge(resource("db", 2))
    await infra.apply_by_hand(resource("db", 7))
    await infra.approve()
    assert (infra.apply_check().conclusion, infra.deployed()) == ("failure", {"db": 7})
    assert "Saved plan is stale" in infra.apply_check().summary


async def test_a_failed_apply_says_how_far_it_got(world):
    later = "infra/dev/web"
    infra = await create_infra(world, roots=(APP, later))
    pull = await infra.merge(resource("db", 2) | provisioned("exit 1") | resource("db", 2, root=later))
    world.github.traffic.lose_response("POST", "/issues/1/comments")
    await infra.approve()
    await world.travel(600)
    check, (receipt, calling) = infra.apply_check(), pull.comments
    assert check.title == "The apply failed: local-exec provisioner error"
    assert check.summary.startswith(f"**`{APP}` failed.**") and calling.body.endswith("\n@reviewer @author")
    parts = [
        "local-exec provisioner error",
        f"Finished in `{APP}`:\n\n- `terraform_data.db`",
        "Not done, or done only in part:\n\n- `terraform_data.step`\n",
        f"Not started: `{later}`",
        "Press **Re-plan**",
    ]
    for said in (check.summary, receipt.body, calling.body):
        assert sorted(parts, key=said.index) == parts

    await infra.press(check, "Re-plan")
    assert "**Left over from a failed apply**" in infra.apply_check().summary and len(pull.comments) == 2


async def test_a_killed_runner_recovers_by_replan(infra):
    world, begun = infra.world, infra.world.directory / "begun"
    await infra.merge(resource("db", 2) | provisioned(f"test -e {begun} || (touch {begun}; exec sleep 120)"))
    [run] = infra.runs("Apply")
    run.approve()
    await world.until(begun.exists)
    run.jobs[0].kill()
    await world.settle()
    assert lead(infra.apply_check()) == "The apply failed"
    assert "force-unlock" in infra.apply_check().summary

    await infra.press(infra.apply_check(), "Re-plan")
    if "Apply" in infra.apply_check().buttons:
        await infra.press(infra.apply_check(), "Apply")
    await infra.approve()
    assert infra.deployed() == {"db": 2, "step": None}


async def test_a_state_lock_that_is_in_the_way_gets_its_force_unlock_line(infra):
    await infra.merge(resource("db", 2))
    job, plan = await take_apply(infra)
    for name, more in [
        ("claim", {}),
        ("start", {"nonce": "n"}),
        ("finish", {"applied": False, "lock": "4f1c"}),
    ]:
        await call(infra.world, job, name, {"plan": plan, **more})
    # GitHub fails at first, and then the pull request turns out to be locked.
    for status in (502, 403):
        infra.world.github.traffic.fail("POST", "/issues/1/comments", status)
    job.complete("failure")
    await infra.world.settle()
    await infra.world.travel(600)
    summary, [[calling]] = infra.apply_check().summary, infra.repo.commit_comments.values()
    assert "force-unlock" in calling["body"] and len(infra.repo.pulls[1].comments) == 1
    assert f"\nplangate force-unlock -d {APP} 4f1c\n" in summary and "as a comment on #1, or into" in summary


async def test_an_incomplete_plan_is_refused_and_not_made_again_without_end(world):
    infra = await create_infra(world)
    tools.need("terraform")
    world.runner_env["TF_CLI_ARGS_plan"] = "-target=terraform_data.none"
    await infra.push({SETTINGS: infra.settings()[SETTINGS].replace("opentofu", "terraform")})
    assert (infra.apply_check().title, len(infra.runs())) == ("Refused", 1)
    assert "is incomplete" in infra.apply_check().summary


async def test_protect_that_is_added_later_stops_a_waiting_release_at_its_claim(infra):
    await infra.merge(resource("db", 2))
    infra.world.github.webhooks.drop("push")
    infra.repo.push(infra.settings("protect: [terraform_data.db]"))
    await infra.approve()
    check = infra.apply_check(commit=infra.repo.pulls[1].merge_commit)
    assert (check.conclusion, infra.deployed()) == ("failure", {"db": 1})
    assert "Protected: Replace `terraform_data.db`" in check.summary
    assert ("review approved", "reviewer") in await infra.world.audit()
