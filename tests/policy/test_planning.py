"""Which roots of a pull request are planned, and what the gate makes of their plans."""

import pytest
from msgspec.structs import replace

from plangate.config.rules import ReviewOptions
from plangate.policy.blocks import Block
from plangate.policy.commands import Verb
from plangate.policy.gate import Obstacle
from plangate.policy.lookups import BranchMove
from plangate.policy.pull_records import shown_by
from plangate.policy.records import JobState
from plangate.policy.subject import Kind
from plangate.protocol.messages import Checkout
from plangate.terraform.report import Action, Diagnostic, Outcome
from tests.policy.pull_requests import CREATE, DAY, DELETE, HOUR, PullRequest, root, selecting

APP, WEB, PROD = root(), root("web"), root("db", "prod")
EDITED = root(inputs="edited")
FAILED = {"outcome": Outcome.FAILED}
DEPENDABOT = "dependabot[bot]"


def errors(*stages):
    return {"diagnostics": tuple(Diagnostic(severity="error", stage=s, summary=f"bad {s}") for s in stages)}


def test_p2_the_gate_waits_for_every_root_and_each_environment_has_one_job():
    pull = PullRequest(APP, WEB, PROD).report(CREATE, only="app")
    assert (pull.held, pull.verdict.conclusion) == (["PLANNING web", "PLANNING db"], None)
    assert [shown.plan for shown in pull.offer.roots] == [pull.snapshot.plans[0].id, None, None]
    assert [(j.github_environment, len(j.legs[0].plans), j.save) for j in pull.snapshot.jobs.values()] == [
        ("dev-ci", 2, False),
        ("prod-ci", 1, False),
    ]
    assert {j.checkout for j in pull.snapshot.jobs.values()} == {
        Checkout(commit="tip", merge="h1", tree="tree")
    }
    assert (pull.report().verdict.conclusion, pull.planned) == ("success", ["app", "web", "db"])
    records = [*pull.snapshot.plans, *pull.snapshot.jobs.values()]
    assert {each.subject for each in records} == {pull.snapshot.subject}
    assert (pull.snapshot.pulls[1].base, pull.snapshot.pulls[1].roots) == ("tip", pull.planned)


def test_a_pull_request_that_reaches_no_root_passes_with_no_job():
    pull = PullRequest().judge()
    assert (pull.verdict.conclusion, pull.snapshot.jobs, pull.woken) == ("success", {}, set())
    assert pull.snapshot.timers == [pull.snapshot.now + DAY]
    assert pull.judge(tip="not followed yet").woken == {Kind.REPOSITORY}


@pytest.mark.parametrize(
    ("now", "standing", "held"),
    [
        (APP, {}, []),
        (root(approvers=("ann",), apply="never"), {}, []),
        (EDITED, {}, ["PLANNING app"]),
        (replace(APP, policy_digest="stricter"), {}, ["PLANNING app"]),
        (root(env="prod"), {}, ["PLANNING app"]),
        (root(apply="before_merge"), {}, ["PLANNING app"]),
        (APP, {"epoch": 1}, ["PLANNING app"]),
        (APP, {"applying": "release"}, ["BEING_APPLIED app"]),
        (APP, {"locked_by": 12}, ["LOCKED app"]),
    ],
)
def test_p2_a_pass_is_withdrawn_when_its_plan_is_no_longer_current(now, standing, held):
    pull = PullRequest(APP, WEB).report(CREATE)
    vars(pull.snapshot.standing("app")).update(standing)
    assert pull.judge(now, WEB).held == held
    assert pull.planned[2:] == (["app"] if held == ["PLANNING app"] else [])


def test_a_locked_root_names_its_holder_and_is_planned_once_it_is_free():
    pull = PullRequest(APP)
    pull.snapshot.standing("app").locked_by = 12
    assert (pull.judge().verdict.obstacles[0].details, pull.verdict.conclusion) == (
        ("12",),
        "action_required",
    )
    pull.snapshot.standing("app").locked_by = None
    assert pull.judge().planned == ["app"]


@pytest.mark.parametrize(
    ("report", "arguments", "age", "replaced"),
    [
        ({}, "", HOUR - 3, False),
        ({}, "", HOUR, True),
        (FAILED, "", 1, True),
        ({}, "-- -target=a.b", 1, True),
    ],
)
def test_only_a_push_replaces_a_plan_that_failed_was_targeted_or_is_old(report, arguments, age, replaced):
    pull = PullRequest(root(apply="never", plan_max_age=HOUR)).judge()
    pull.say(f"plan {arguments}")
    assert len(pull.report(CREATE, **report).judge(later=age).planned) == 2
    assert pull.push().held == ["PLANNING app"] * replaced
    assert [plan.arguments for plan in pull.snapshot.live_plans] == [()]
    assert len(pull.judge(later=HOUR).planned) == 2 + replaced


def test_p2_a_pass_is_withdrawn_after_seven_days():
    pull = PullRequest(root(plan_max_age=30 * DAY)).report(CREATE)
    ends = pull.snapshot.plans[0].created_at + 7 * DAY
    assert pull.judge(later=ends - pull.snapshot.now).held == []
    assert min(pull.snapshot.timers) == ends + 1
    assert (pull.judge().held, pull.verdict.conclusion) == (["TOO_OLD app"], "action_required")
    assert (pull.planned, pull.snapshot.reviews[0].passed_inputs) == (["app"], None)
    pull.press(Verb.PLAN)
    assert pull.report(CREATE).held == []
    assert PullRequest(APP).report(**FAILED).judge(later=8 * DAY).held == ["PLAN_FAILED app"]


def test_p6_a_job_is_cancelled_once_none_of_its_plans_is_wanted():
    pull = PullRequest(APP, WEB).judge().push(EDITED, WEB)
    first, second = pull.snapshot.jobs.values()
    assert (first.state, second.state) == (JobState.OPEN, JobState.OPEN)
    pull.push(EDITED)
    assert (first.state, second.state) == (JobState.UNWANTED, JobState.OPEN)
    assert (pull.close().verdict, second.state, pull.snapshot.live_plans) == (None, JobState.UNWANTED, [])


@pytest.mark.parametrize(
    ("of", "changes", "report", "found", "conclusion"),
    [
        (APP, [DELETE], {}, [(Block.UNACKNOWLEDGED, (DELETE,))], "action_required"),
        (
            replace(APP, review=ReviewOptions(allow_destroy=("terraform_data.*",))),
            [DELETE],
            {},
            [],
            "success",
        ),
        (
            replace(APP, review=ReviewOptions(protect=("*",), allow_destroy=("*",))),
            [CREATE, DELETE],
            {},
            [(Block.PROTECTED, (DELETE,))],
            "failure",
        ),
        (APP, [DELETE], FAILED | errors("plan", "plan"), [(Block.PLAN_FAILED, ("bad plan",))], "failure"),
        (
            APP,
            [],
            errors("fmt", "policy"),
            [(Block.POLICY_FAILED, ("bad policy",)), (Block.CHECK_FAILED, ("bad fmt",))],
            "failure",
        ),
        (APP, [], FAILED | {"mocked": ("net",)}, [(Block.PLAN_FAILED, ())], "failure"),
        (APP, [CREATE], {"denied": True}, [(Block.UNWAIVED, ("too large",))], "action_required"),
        (APP, [CREATE], {"ephemeral_state": True}, [(Block.EPHEMERAL_STATE, ())], "failure"),
        (root(apply="never"), [CREATE], {"ephemeral_state": True}, [], "success"),
        (APP, [CREATE], {"incomplete": True}, [(Block.PARTIAL, ())], "action_required"),
        (
            APP,
            [],
            {"mocked": ("net",), "always_mocked": ("net",)},
            [(Block.ALWAYS_MOCKED, ("net",))],
            "failure",
        ),
        (APP, [], {"mocked": ("net",)}, [(Block.STAYS_MOCKED, ("net",))], "failure"),
        (root(apply="before_merge"), [], {"mocked": ("net",)}, [(Block.MOCKED, ("net",))], "action_required"),
        (root(apply="before_merge"), [CREATE], {}, [(Block.NOT_APPLIED, ())], "action_required"),
        (root(apply="before_merge"), [], {}, [], "success"),
    ],
)
def test_p2_what_a_report_means_for_the_gate(of, changes, report, found, conclusion):
    verdict = PullRequest(of).report(*changes, **report).verdict
    assert [(each.block, each.changes or each.details) for each in verdict.obstacles] == found
    assert verdict.conclusion == conclusion and all(each.root == of for each in verdict.obstacles)


@pytest.mark.parametrize(
    ("edited", "changes", "report", "applied", "passes"),
    [
        (True, [CREATE], {}, None, True),
        (True, [], {}, None, False),
        (True, [], FAILED, None, True),
        (False, [], {}, "older inputs", True),
        (False, [], {}, "inputs", False),
    ],
)
def test_p2_mock_outputs_pass_only_if_their_source_is_applied_first(edited, changes, report, applied, passes):
    net, app = root("net"), root(depends_on=("net",))
    pull = PullRequest(app, *[net] * edited, existing={"net": net})
    pull.snapshot.standing("net").inputs = applied
    pull.report(CREATE, only="app", mocked=("net",)).report(*changes, **report)
    assert ("STAYS_MOCKED app" not in pull.held) == passes


@pytest.mark.parametrize("block", [Block.CONFLICT, Block.BAD_SETTINGS, Block.SHARED_STATE])
def test_p2_what_concerns_the_whole_commit_fails_it_and_no_acknowledgement_helps(block):
    pull = PullRequest(APP, obstacles=[Obstacle(block, details=("app", "twin"))]).report(DELETE)
    assert pull.held == [block.name, "UNACKNOWLEDGED app"]
    pull.say("ack")
    assert (pull.held, pull.verdict.conclusion) == ([block.name], "failure")


def test_p2_nothing_is_dispatched_without_the_workflow_or_the_plan_environment():
    pull = PullRequest(APP, PROD, root("bare", "bare", github_environment=None), has_workflow=False)
    pull.github.protections["prod-ci"] = None
    assert pull.judge().say("plan") == []
    assert (pull.verdict.blocks, pull.verdict.conclusion, pull.planned) == (
        {Block.NO_WORKFLOW},
        "failure",
        [],
    )
    assert pull.judge(has_workflow=True).report().held == ["NO_ENVIRONMENT db"]
    assert pull.planned == ["app", "bare"]


def test_p2_a_deleted_root_is_not_planned_and_needs_acknowledging():
    pull = PullRequest(selected=selecting(APP, WEB, deleted=True)).judge()
    assert pull.say("ack -p app") == []
    assert (pull.held, pull.planned) == (["UNACKNOWLEDGED web"], [])
    assert [(len(each.digests), each.spent) for each in pull.snapshot.reviews] == [(1, True), (0, True)]
    assert "UNACKNOWLEDGED app" in pull.judge(selected=selecting(EDITED, deleted=True)).held


@pytest.mark.parametrize(
    ("author", "pusher", "settings", "unasked"),
    [
        ("ann", "bob", {}, True),
        ("renovate[bot]", "renovate[bot]", {}, True),
        ("dependabot", "dependabot", {}, True),
        (DEPENDABOT, DEPENDABOT, {}, False),
        (DEPENDABOT, "ann", {}, False),
        ("ann", DEPENDABOT, {}, False),
        ("Copilot", "ann", {}, False),
        ("ann", "copilot-swe-agent[bot]", {}, False),
        (DEPENDABOT, DEPENDABOT, {"trusted_bots": (DEPENDABOT,)}, True),
        (DEPENDABOT, "Copilot", {"trusted_bots": (DEPENDABOT,)}, False),
        ("Copilot", "copilot-swe-agent[bot]", {"trusted_bots": ("Copilot",)}, True),
        ("ann", "ann", {"planners": ("Ann",)}, True),
        ("ann", "bob", {"planners": ("ann", "acme/platform")}, True),
        ("ann", "bob", {"planners": ("acme/platform",)}, False),
        ("ann", "bob", {"planners": ("ann",)}, False),
        ("ann", "renovate[bot]", {"planners": ("ann",)}, False),
        ("ann", "renovate[bot]", {"planners": ("ann",), "trusted_bots": ("renovate[bot]",)}, True),
        (DEPENDABOT, DEPENDABOT, {"planners": ("ann",), "trusted_bots": (DEPENDABOT,)}, True),
        (DEPENDABOT, DEPENDABOT, {"planners": (DEPENDABOT,)}, True),
        ("renovate", "renovate", {"planners": ("ann",), "trusted_bots": ("renovate[bot]",)}, False),
    ],
)
def test_p3_whose_code_is_planned_unasked(author, pusher, settings, unasked):
    pull = PullRequest(root(**settings), author=author, author_is_bot=author.endswith(("[bot]", "Copilot")))
    pull.github.teams["bob"] = {"acme/platform"}
    assert pull.push(by=pusher).held == ["PLANNING app" if unasked else "NOT_ASKED app"]
    assert pull.planned == ["app"] * unasked


def test_a_person_who_pushes_after_a_distrusted_bot_or_only_merges_the_base_does_not_hold_the_plan():
    assert PullRequest(APP).push(by="Copilot").push().planned == ["app"]
    pull = PullRequest(root(planners=("author",)))
    pull.github.base_merges = {"h2", "h3"}
    assert pull.push(by="bob").push(root(planners=("author",), inputs="merged"), by="bob").planned == [
        "app",
        "app",
    ]


def test_p3_a_fork_is_planned_only_for_the_commit_and_roots_that_a_writer_asked_for():
    pull = PullRequest(APP, WEB, from_fork=True).judge()
    first = pull.offer
    assert pull.press(Verb.PLAN, by="reader") and pull.push().press(Verb.PLAN, offer=first)
    assert (pull.planned, pull.verdict.conclusion) == ([], "action_required")
    pull.say("plan -p app")
    assert pull.report(CREATE).held == ["NOT_ASKED web"]
    # The default branch moves, and the commit is still the one that was asked for.
    assert pull.judge(EDITED).report(CREATE).held == []
    assert (pull.push(root(inputs="again")).held, pull.planned) == (["NOT_ASKED app"], ["app", "app"])


def test_an_author_is_whoever_opened_or_pushed_but_for_merging_the_base():
    pull = PullRequest(APP)
    pull.github.only_merges_base = lambda *push: (
        push in [("tip", "h3", "h2", "h3"), ("tip", "h4", "h3", "h4")]
    )
    pull.push(by="bob").push(by="ann").push(by="bob").push()
    assert pull.snapshot.pulls[1].authors == ["author", "bob"]
    assert pull.push(by="ann").snapshot.pulls[1].authors == ["author", "ann", "bob"]


def test_merging_the_base_into_a_closed_pull_request_makes_no_author_once_it_is_reopened():
    pull = PullRequest(APP).close()
    pull.github.base_merges = {"h2"}
    assert pull.push(by="ann").snapshot.pulls[1].pushers == ["ann"]
    assert pull.close(open=True).snapshot.pulls[1].pushers == []


def test_p5_a_push_whose_webhook_was_lost_is_found_even_if_githubs_list_lags():
    pull = PullRequest(APP).push(by="ann")
    pull.github.moves = [BranchMove("h1", "h2", "ann", False)]
    pull.judge(head="h3")
    pull.github.moves += [BranchMove("h2", "h3", DEPENDABOT, True)] * 2
    assert pull.judge(EDITED).held == ["NOT_ASKED app"]
    assert {p.repository for p in pull.snapshot.pushes} == {1}
    assert [(p.pull, p.before, p.after, p.login) for p in pull.snapshot.pushes] == [
        (1, "h1", "h2", "ann"),
        (1, "h2", "h3", DEPENDABOT),
    ]
    # Once the list has the head, it is not read again. A fork's branch is not in this repository at all.
    pull.github.pushes = None
    pull.judge().judge(head="h4", from_fork=True)


def test_p8_a_release_is_told_what_was_shown_and_only_destruction_that_was_acknowledged():
    pull = PullRequest(APP, root("shown", apply="never"), WEB).report(only="web").report(CREATE, DELETE)
    app, shown, web = pull.snapshot.reviews
    assert (app.pull, app.head, shown_by([app]), app.passed_inputs) == (1, "h1", {"create"}, None)
    assert [(r.changed, r.spent) for r in (app, shown, web)] == [(True, False), (True, True), (False, False)]
    pull.say("ack")
    assert (shown_by([app]), app.acknowledged_by) == ({"create", "delete"}, ["writer"])
    # A merge can slip through while the plan is made again, or before a pass that then finds no roots.
    assert pull.judge(EDITED, shown_root := root("shown", apply="never")).snapshot.reviews == [
        app,
        shown,
        web,
    ]
    assert (shown_by([app]), app.passed_inputs) == ({"create", "delete"}, None)
    assert (pull.push(EDITED, shown_root).snapshot.reviews, shown_by([app])) == ([app, shown], set())
    assert pull.close(merge_commit="m").snapshot.reviews == [app]
    assert PullRequest(APP).report(CREATE).close().snapshot.reviews == []


def test_a_merge_is_final_whatever_a_late_read_says():
    pull = PullRequest(APP).judge().judge()
    record = pull.snapshot.pulls[1]
    assert (record.repository, record.number, record.moved_at) == (1, 1, pull.snapshot.now - 1)
    pull.close(merge_commit="m").close(open=True, merge_commit=None)
    assert (pull.verdict, record.open, record.merge_commit, record.base) == (None, False, "m", None)


def test_p2_a_review_has_the_epoch_of_its_plan_and_no_acknowledgement_of_mock_outputs():
    pull = PullRequest(APP)
    pull.snapshot.standing("app").epoch = 3
    assert pull.report(DELETE, mocked=("net",)).say("ack") == []
    [review] = pull.snapshot.reviews
    assert (review.repository, review.epoch, review.acknowledged_by) == (1, 3, [])


def test_p2_a_root_that_is_never_applied_replaces_no_mock_outputs_further_down():
    roots = root(depends_on=("net",)), root("net", depends_on=("base",)), root("base", "other", apply="never")
    pull = PullRequest(*roots).report(CREATE, only="app", mocked=("net",)).report(only="net")
    assert pull.report(CREATE).held == ["STAYS_MOCKED app"]


@pytest.mark.parametrize("review", [ReviewOptions(protect=("*",)), ReviewOptions(allow_destroy=("*",))])
def test_p2_patterns_of_addresses_do_not_cover_a_deleted_root(review):
    pull = PullRequest(selected=selecting(replace(APP, review=review), deleted=True)).judge()
    assert [(each.address, each.action) for each in pull.verdict.obstacles[0].changes] == [
        ("app", Action.FORGET)
    ]
