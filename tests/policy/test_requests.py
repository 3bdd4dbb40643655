"""The answer to each click and command on a pull request."""

import pytest

from plangate.policy.access import Act, Lack, Person, Protection, authorise
from plangate.policy.command_syntax import read_command
from plangate.policy.commands import Command, Verb
from plangate.policy.gate import Override
from plangate.policy.objections import Futile, Futility
from plangate.policy.offer import Offer, Shown
from plangate.policy.pull_records import shown_by
from plangate.policy.pulls.judging import judge_unreadable
from plangate.policy.records import JobState
from plangate.policy.rule_edits import Edited, RuleEdit
from plangate.policy.seconding import authorise_request
from plangate.policy.stages import Stage
from plangate.policy.subject import Kind
from tests.policy.plans import change
from tests.policy.pull_requests import CREATE, DELETE, Passes, PullRequest, root

APP, WEB, PROD = root(), root("web"), root("db", "prod", approvers=("acme/platform",))
LISTS = {"planners": ("author", "planner"), "approvers": ("approver",)}
APART = {"self_approval": False, "policy_owners": ("author", "ann", "owner")}


def edit(digest, *roots):
    return RuleEdit(edited=Edited.VALUE, environments=tuple(r.environment for r in roots), digest=digest)


@pytest.mark.parametrize(
    ("act", "allowed", "authors_too"),
    [
        (Act.PLAN, "planner", True),
        (Act.ACKNOWLEDGE, "approver", False),
        (Act.APPLY, "approver", False),
        (Act.DISCARD, "approver", True),
        (Act.UNLOCK, "approver", True),
        (Act.WAIVE, "owner", False),
        (Act.REVIEW, "reviewer", False),
    ],
)
def test_each_act_has_its_own_list_and_only_approvals_are_closed_to_authors(act, allowed, authors_too):
    def lack(login, permission="admin", authors=(), self_approval=False, **more):
        rules = root(**LISTS, self_approval=self_approval).environment
        denial = authorise(
            act, Person(login, permission), rules, authors, Protection(reviewers=("reviewer",)), **more
        )
        assert not denial or (denial.act, denial.login, denial.environment) == (act, login, "dev")
        assert not denial or allowed in denial.allowed
        return denial and denial.lack

    lacks = {login: lack(login) for login in ("planner", "approver", "owner", "reviewer")}
    assert lacks == dict.fromkeys(lacks, Lack.LISTED) | {allowed: None}
    assert lack(allowed, "read") == (None if act is Act.REVIEW else Lack.WRITE)
    assert lack(allowed, authors=[allowed.upper()], seconds=[allowed.title()]) == (
        None if authors_too else Lack.DISTANCE
    )
    assert lack(allowed, authors=[allowed, "ann"], seconds=[allowed, "ann"]) is None
    assert lack(allowed, authors=[allowed], seconds=["ann"]) == (None if authors_too else Lack.DISTANCE)
    assert lack(allowed, authors=[allowed], self_approval=True) is None


def test_prevent_self_review_bars_authors_only_in_githubs_dialog():
    strict, ann = Protection(reviewers=("ann",), prevent_self_review=True), Person("ann", "write")
    assert authorise(Act.REVIEW, ann, APP.environment, ["ann"], strict).lack is Lack.DISTANCE
    assert authorise(Act.APPLY, ann, APP.environment, ["ann"], strict) is None
    assert authorise(Act.REVIEW, ann, APP.environment).lack is Lack.LISTED


@pytest.mark.parametrize(
    ("text", "by", "refusal"),
    [
        ("plan", "reader", Lack.WRITE),
        ("plan", "approver", Lack.LISTED),
        ("plan -d elsewhere", "planner", Futility.NO_SUCH_ROOT),
        ("plan -d app -e prod", "planner", Futility.NO_SUCH_ROOT),
        ("plan -- -destroy", "planner", Futility.ARGUMENTS_AFTER_MERGE),
        ("ack", "approver", Futility.NO_DESTRUCTION),
        ("waive", "owner", Futility.NO_DENIAL),
        ("unwaive", "owner", Futility.NO_WAIVER),
        ("apply", "planner", Lack.LISTED),
        ("cancel", "planner", Futility.NOTHING_TO_CANCEL),
        ("unlock", "approver", Futility.NO_LOCKS),
        ("override now", "approver", Lack.ADMIN),
    ],
)
def test_a_refused_command_changes_nothing(text, by, refusal):
    pull = PullRequest(root(**LISTS)).report(CREATE)
    assert (pull.say(text, by), pull.audit, pull.planned, pull.held) == ([refusal], [], ["app"], [])
    assert not pull.snapshot.requests[0].accepted and pull.judge().refusals == []


@pytest.mark.parametrize("text", ["plan", "apply", "override now"])
def test_p1_a_command_for_another_commit_or_a_closed_pull_request_is_refused(text):
    pull = PullRequest(root(apply="before_merge")).report(CREATE)
    first = pull.offer
    assert pull.push().say(text, "admin", first) == [Futility.OLD_COMMIT]
    assert pull.close().say(text, "admin", first) == [Futility.CLOSED]


def test_requests_that_have_no_root_or_release_to_act_on():
    pull = PullRequest().judge()
    unplanned = pull.offer
    assert (pull.press(Verb.PLAN), pull.audit) == ([], [("plan", "writer")])
    assert pull.press(Verb.PLAN, by="reader") == [Lack.WRITE]
    assert pull.press(Verb.DISCARD) == [Futility.NOT_WAITING]
    assert pull.judge(APP).say("apply", offer=unplanned) == [Futility.OLD_COMMIT]
    pull.say("plan -p web")
    assert pull.snapshot.refused[0][1] == (Futile(Futility.NO_SUCH_ROOT, ("app",)),)


@pytest.mark.parametrize(
    ("flags", "roots"),
    [
        ("", ["app", "web", "infra/db"]),
        ("-d *", ["app", "web"]),
        ("-d infra/* -d app", ["app", "infra/db"]),
        ("-e prod -w default", ["infra/db"]),
        ("-p web -p infra/db -e dev", ["web"]),
        ("-w other", []),
    ],
)
def test_selectors_choose_what_is_planned_again(flags, roots):
    pull = PullRequest(APP, WEB, root("infra/db", "prod")).report(CREATE)
    pull.say(f"plan {flags}")
    assert pull.judge().planned[3:] == roots


def test_pressing_replan_twice_plans_once_and_a_comment_always_plans():
    pull = PullRequest(APP).report(CREATE)
    shown = pull.offer
    assert pull.press(Verb.PLAN, offer=shown) == pull.press(Verb.PLAN, offer=shown) == []
    assert len(pull.planned) == 2
    pull.say("plan", offer=shown)
    assert len(pull.planned) == 3


def test_p2_the_arguments_of_a_command_hold_for_one_plan():
    pull = PullRequest(root(apply="never")).judge()
    pull.say("plan -- -target=a.b")
    assert pull.report().verdict.obstacles[0].details == ("-target=a.b",)
    assert pull.judge(root(apply="never", inputs="new")).report().held == []
    pull.say("plan -- -replace=a.b")
    assert pull.report().held == []


def test_p2_asking_for_a_plan_acknowledges_nothing():
    pull = PullRequest(APP, rule_edits=[edit("one", APP)]).report(DELETE)
    assert (pull.say("plan"), pull.report(DELETE).held) == ([], ["RULES_EDITED", "UNACKNOWLEDGED app"])
    assert [shown.root for shown in pull.snapshot.requests[0].granted] == ["app"]


def test_a_click_on_an_apply_check_does_not_hide_the_requests_behind_it():
    pull = PullRequest(APP).report(DELETE)
    pull.request(Command(Verb.APPLY), "writer", Offer(commit="h1", release="gone"))
    assert (pull.say("ack"), pull.held) == ([Futility.OLD_RELEASE], [])


def test_p2_an_acknowledgement_covers_the_same_destruction_and_no_other():
    pull = PullRequest(APP, WEB).report(DELETE)
    first = pull.offer
    assert (pull.say("ack -d app"), pull.audit) == ([], [("acknowledge", "writer")])
    assert pull.held == ["UNACKNOWLEDGED web"]
    assert pull.push(root(inputs="2")).report(CREATE, DELETE).held == []
    pull.say("ack", by="ann")
    assert pull.verdict.roots[0].acknowledged_by == ["writer"]
    pull.push(root(inputs="3")).report(DELETE, other := change("other", DELETE.action))
    assert (pull.press(Verb.ACKNOWLEDGE, offer=first), pull.verdict.obstacles[0].changes) == ([], (other,))
    pull.press(Verb.ACKNOWLEDGE, by="ann")
    assert (pull.held, pull.verdict.roots[0].acknowledged_by) == ([], ["ann", "writer"])


def test_one_request_is_granted_in_one_environment_and_refused_in_another():
    pull = PullRequest(APP, PROD).report(DELETE)
    pull.github.teams["ann"] = {"acme/platform"}
    assert (pull.say("ack"), pull.held) == ([Lack.LISTED], ["UNACKNOWLEDGED db"])
    assert (pull.say("ack", by="ann"), pull.held) == ([], [])


def awaited(pull):
    return {f.edit.digest: [each.name for each in f.awaited] for o in pull.verdict.obstacles for f in o.edits}


def test_p3_an_edit_of_the_rules_needs_the_approvers_of_each_environment():
    pull = PullRequest(rule_edits=[edit("both", APP, PROD), edit("dev", APP)]).judge()
    pull.github.teams["ann"] = {"acme/platform"}
    assert (pull.held, pull.verdict.conclusion) == (["RULES_EDITED"], "action_required")
    assert (pull.press(Verb.ACKNOWLEDGE), awaited(pull)) == ([Lack.LISTED], {"both": ["prod"]})
    assert (pull.say("ack", by="ann"), pull.verdict.conclusion) == ([], "success")
    assert pull.verdict.edits[0].acknowledged == {"dev": ("writer",), "prod": ("ann",)}


@pytest.mark.parametrize("verb", ["plan", "apply", "waive"])
def test_an_edit_of_the_rules_is_no_root_for_any_other_command(verb):
    pull = PullRequest(rule_edits=[edit("one", APP)]).judge()
    assert (pull.say(verb, "owner"), pull.audit) == ([Futility.NO_SUCH_ROOT], [])


def test_p3_an_acknowledged_edit_outlives_a_push_and_covers_no_other_edit():
    pull = PullRequest(rule_edits=[edit("one", APP)]).judge()
    first = pull.offer
    pull.say("ack")
    assert pull.push().held == []
    pull.push(rule_edits=[edit("one", APP), edit("two", APP)]).press(Verb.ACKNOWLEDGE, offer=first)
    assert awaited(pull) == {"two": ["dev"]}


def test_p3_the_acknowledgement_of_an_edit_lapses_with_its_givers_right():
    pull = PullRequest(rule_edits=[edit("one", APP)]).judge()
    assert (pull.press(Verb.ACKNOWLEDGE), pull.held) == ([], [])
    assert pull.judge(rule_edits=[edit("one", root(approvers=("ann",)))]).held == ["RULES_EDITED"]


def test_p3_an_old_button_acknowledges_an_edit_only_for_the_approvers_of_today():
    pull = PullRequest(rule_edits=[edit("one", APP)]).judge()
    first = pull.offer
    pull.judge(rule_edits=[edit("one", root(approvers=("ann",)))])
    assert (pull.press(Verb.ACKNOWLEDGE, offer=first), pull.held) == ([Lack.LISTED], ["RULES_EDITED"])


@pytest.mark.parametrize(
    ("flags", "environments", "destruction"),
    [
        ("", [], False),
        ("-e dev", ["prod"], False),
        ("-e prod", ["dev"], True),
        *((flags, ["dev", "prod"], False) for flags in ("-d app", "-p app", "-w default", "-e dev -d app")),
    ],
)
def test_p3_a_command_that_names_roots_acknowledges_no_edit_of_the_rules(flags, environments, destruction):
    pull = PullRequest(APP, rule_edits=[edit("one", APP, root(env="prod"))]).report(DELETE)
    assert pull.say(f"ack {flags}") == []
    assert (awaited(pull).get("one", []), "UNACKNOWLEDGED app" in pull.held) == (environments, destruction)


@pytest.mark.parametrize(
    ("text", "report", "candidate"),
    [
        ("ack", {"changes": [DELETE]}, {}),
        ("ack", {"changes": []}, {"rule_edits": [edit("one", root(**APART))]}),
        ("waive", {"changes": [CREATE], "denied": True}, {}),
    ],
)
def test_p3_two_authors_count_as_one_who_is_not_and_one_author_twice_does_not(text, report, candidate):
    pull = PullRequest(root(**APART), **candidate).push(by="ann")
    pull.report(*report["changes"], denied=report.get("denied", False))
    assert pull.say(text, "author") == pull.say(text, "author") == [Lack.DISTANCE] and pull.held
    assert (pull.say(text, "ann"), pull.held) == ([], [])
    assert pull.snapshot.entries[-1].details["seconded_by"] == ["author"]


def test_p3_a_second_author_completes_only_what_the_first_was_allowed_and_shown():
    apart = {"self_approval": False, "approvers": ("author", "ann")}
    pull = PullRequest(root(**apart)).push(by="ann").push(by="bob").report(DELETE)
    assert (pull.say("ack", "bob"), pull.say("ack", "author")) == ([Lack.LISTED], [Lack.DISTANCE])
    pull.push(root(inputs="2", **apart)).report(DELETE, change("other", DELETE.action))
    assert (pull.say("ack", "ann"), pull.say("ack", "author")) == ([Lack.DISTANCE], [])
    assert pull.verdict.roots[0].acknowledged_by == ["ann", "author"]


def test_an_author_who_acknowledged_root_by_root_is_a_second_for_them_all():
    pull = PullRequest(root(**APART), root("web", **APART)).push(by="ann").report(DELETE)
    assert pull.say("ack -p app", "ann") == pull.say("ack -p web", "ann") == [Lack.DISTANCE]
    assert (pull.say("ack", "author"), pull.held) == ([], [])


@pytest.mark.parametrize(("missing", "lack"), [(0, None), (1, Lack.DISTANCE)])
def test_p3_a_press_from_before_a_root_dropped_out_does_not_second_an_author(missing, lack):
    release, shown = Passes(Kind.RELEASE, "dev"), (Shown(root="app", plan="p"),)
    for login, count in [("writer", 0), ("ann", missing)]:
        release.request(Command(Verb.APPLY), login, Offer(commit="c", roots=shown, missing=count))
    first, second = release.snapshot.requests
    release.snapshot.answer(first, shown)
    ann, rules = Person("ann", "write"), root(**APART).environment
    denial = authorise_request(release.snapshot, second, Act.APPLY, ann, rules, ["writer", "ann"], shown)
    assert (denial and denial.lack) == lack


@pytest.mark.parametrize("givers", [["owner"], ["author", "ann"]])
def test_p3_a_waiver_that_was_taken_back_does_not_second_an_author(givers):
    pull = PullRequest(root(**APART)).push(by="ann").report(CREATE, denied=True)
    for login in givers:
        pull.say("waive", login)
    assert (pull.snapshot.plans[0].waiver.seconded_by, pull.held) == (tuple(givers[:-1]), [])
    assert pull.say("unwaive", givers[-1]) == []
    assert (pull.say("waive", "author"), pull.held) == ([Lack.DISTANCE], ["UNWAIVED app"])
    assert (pull.say("waive", "ann"), pull.held) == ([], [])


def test_p8_a_waiver_is_for_the_one_plan_that_was_shown():
    pull = PullRequest(APP).report(CREATE, denied=True)
    first, [plan] = pull.offer, pull.snapshot.plans
    assert pull.say("waive") == [Lack.LISTED]
    assert pull.say("waive --policy-set costs", "owner") == [Futility.BEYOND_POLICY_SETS]
    assert pull.push().say("waive for the launch", "owner", first) == []
    assert (pull.held, pull.audit) == ([], [("waived", "owner"), ("waive", "owner")])
    assert pull.snapshot.entries[0].details == {
        "root": "app",
        "plan": plan.id,
        "release": None,
        "pull": 1,
        "reason": "for the launch",
        "fingerprint": plan.report.fingerprint,
        "denials": ["too large"],
    }
    assert pull.say("waive", "owner") == [Futility.NO_DENIAL]
    pull.press(Verb.PLAN)
    assert pull.report(CREATE, denied=True).press(Verb.WAIVE, "owner", first) == [Futility.OLD_PLAN]
    assert (pull.held, pull.snapshot.refused[0][1][0].roots) == (["UNWAIVED app"], ("app",))


def test_waive_and_unwaive_take_an_owner_only_where_there_is_a_denial():
    pull = PullRequest(APP, root("db", "prod", policy_owners=())).report(only="db").report(denied=True)
    assert pull.say("waive", "owner") == []
    assert (pull.say("unwaive"), pull.held) == ([Lack.LISTED], [])
    assert (pull.say("unwaive", "owner"), pull.held) == ([], ["UNWAIVED app"])
    assert pull.snapshot.reviews[0].waiver is None


def test_cancel_fails_the_plans_that_are_running_and_ends_their_job():
    pull = PullRequest(APP, WEB, PROD).report(CREATE, only="app")
    assert (pull.say("cancel -e dev"), pull.held) == ([], ["PLAN_FAILED web", "PLANNING db"])
    assert pull.verdict.obstacles[0].details == ("writer cancelled this plan.",)
    assert [job.state for job in pull.snapshot.jobs.values()] == [JobState.UNWANTED, JobState.OPEN]


@pytest.mark.parametrize(
    ("by", "plan", "stage"),
    [("planner", "PLAN_FAILED web", Stage.DISPATCHED), ("approver", "PLANNING web", Stage.DISCARDED)],
)
def test_to_cancel_a_plan_or_an_apply_takes_the_right_to_ask_for_it(by, plan, stage):
    pull = PullRequest(*(root(name, apply="before_merge", **LISTS) for name in ("app", "web")))
    pull.report(CREATE, only="app").say("apply -p app", "approver")
    assert (pull.say("cancel", by), pull.stages) == ([Lack.LISTED], [stage])
    assert plan in pull.held


def test_p8_an_override_opens_the_gate_for_one_commit_and_acknowledges_nothing():
    pull = PullRequest(PROD).report(DELETE)
    assert (pull.say("override It is down", "admin"), pull.audit) == ([], [("override", "admin")])
    assert (pull.verdict.conclusion, pull.verdict.override) == ("success", Override("admin", "It is down"))
    assert (pull.held, shown_by(pull.snapshot.reviews[:1])) == (["UNACKNOWLEDGED db"], set())
    assert pull.push().say("override me too") == [Lack.ADMIN]
    assert pull.verdict.conclusion == "action_required"


def test_p8_only_an_override_is_answered_while_the_repository_cannot_be_read():
    pull = PullRequest(APP).judge()
    for text in ("plangate plan", "other override now", "plangate override It is down"):
        assert judge_unreadable(pull.begin(), "h1", pull.github) is None
        pull.request(read_command(text), "admin", pull.offer, comment=1)
    assert judge_unreadable(pull.begin(), "h1", pull.github) == Override("admin", "It is down")
    assert [each.accepted for each in pull.snapshot.requests] == [False, False, True]


def test_p3_taking_a_waiver_back_leaves_what_an_author_asked_for_another_root():
    pull = PullRequest(root(**APART), root("web", **APART)).push(by="ann").report(CREATE, denied=True)
    assert pull.say("waive -p web", "ann") == [Lack.DISTANCE]
    assert pull.say("waive -p app", "owner") == pull.say("unwaive", "owner") == []
    assert (pull.say("waive -p web", "author"), pull.held) == ([], ["UNWAIVED app"])
