"""The table of stages, and what a release leaves behind: receipts, notices and the audit."""

import pytest

from plangate.policy import precedence
from plangate.policy.approval import Objection, Refused
from plangate.policy.commands import Verb
from plangate.policy.plan import Departure, PlanState
from plangate.policy.releases import ledger
from plangate.policy.releases.progress import ReleaseFacts, next_stage
from plangate.policy.releases.receipts import MOST_RECEIPTS
from plangate.policy.stages import Stage
from tests.policy.branch import Commit
from tests.policy.plans import plan, violation
from tests.policy.team import DAY, REPOSITORY, UNATTENDED, Team

NO_BUTTON, NO_REVIEW = Refused(Objection.NO_BUTTON), Refused(Objection.NO_REVIEW)
WAITING = [Stage.PLANNING, Stage.NEEDS_WAIVER, Stage.NEEDS_BUTTON, Stage.DISPATCHED]


def changed(**fields):
    made = plan()
    for name, value in fields.items():
        setattr(made, name, value)
    return made


GOOD, IDLE, DENIED, PENDING = plan(), plan(changes=()), plan(violation()), changed(report=None)
CLAIMED, APPLIED = changed(state=PlanState.CLAIMED), changed(state=PlanState.APPLIED)
HALF = changed(half_a_move=True)


@pytest.mark.parametrize(
    ("plans", "facts", "stage"),
    [
        ([GOOD, PENDING], {}, Stage.PLANNING),
        ([PENDING], {"expired": True}, Stage.EXPIRED),
        ([GOOD], {"overtaken": True}, Stage.REPLACED),
        ([IDLE], {}, Stage.NO_CHANGES),
        ([IDLE], {"departures": [Departure.INPUTS]}, Stage.CANCELLED),
        ([], {"departures": [Departure.INPUTS], "expired": True}, Stage.CANCELLED),
        ([IDLE], {"departures": [Departure.UNSAFE, Departure.PLAN_FAILED]}, Stage.PLAN_FAILED),
        ([GOOD], {"departures": [Departure.PLAN_FAILED]}, Stage.DISPATCHED),
        ([GOOD, plan(violations=None)], {}, Stage.PLAN_FAILED),
        ([plan(changes=(), violations=None)], {}, Stage.PLAN_FAILED),
        ([GOOD, plan(mocked=("net",))], {}, Stage.MOCKED),
        ([GOOD, plan(ephemeral_state=True)], {}, Stage.UNSAFE),
        ([plan(changes=(), ephemeral_state=True)], {}, Stage.NO_CHANGES),
        ([plan(violation(), changes=())], {}, Stage.NO_CHANGES),
        ([DENIED], {"refused": NO_BUTTON}, Stage.NEEDS_WAIVER),
        ([plan(violation(), waived=True)], {}, Stage.DISPATCHED),
        ([GOOD], {"refused": NO_BUTTON}, Stage.NEEDS_BUTTON),
        ([GOOD], {"refused": NO_BUTTON, "dispatched": True}, Stage.REFUSED),
        ([HALF], {}, Stage.NEEDS_BUTTON),
        ([HALF], {"dispatched": True}, Stage.DISPATCHED),
        ([HALF], {"refused": NO_REVIEW}, Stage.REFUSED),
        ([GOOD], {"dispatched": True, "run_ended": True}, Stage.FAILED),
        ([APPLIED, GOOD], {"expired": True, "overtaken": True, "refused": NO_REVIEW}, Stage.APPLYING),
        ([CLAIMED], {"run_ended": True}, Stage.FAILED),
        ([APPLIED, IDLE], {"run_ended": True}, Stage.APPLIED),
    ],
)
def test_the_stage_that_follows_from_the_facts(plans, facts, stage):
    assert next_stage(ReleaseFacts(plans=plans, **facts)) is stage


@pytest.mark.parametrize(
    ("before", "after"),
    [
        *((ending, Stage.DISPATCHED) for ending in Stage if ending not in (*WAITING, Stage.APPLYING)),
        *((stage, after) for stage in WAITING[:-1] for after in (Stage.APPLYING, Stage.REJECTED)),
        *((stage, Stage.APPLIED) for stage in WAITING),
        *((Stage.APPLYING, each) for each in Stage if each not in (Stage.APPLYING, "applied", "failed")),
    ],
)
def test_p1_a_release_never_reopens_skips_its_dispatch_or_abandons_an_apply(before, after):
    team = Team(app="a").push(app="b").settle("none")
    team.release().stage = before
    with pytest.raises(ValueError, match=f"cannot go from {before} to {after}"):
        ledger.move(team.load(team.release().subject), team.release(), after)


def test_p8_every_step_of_an_apply_is_on_record():
    team = Team(["dev"], app="a", db="a", web="a").merge(app="b", db="broken", web="a b").settle()
    team.push(web=None).settle().press(Verb.APPLY).settle().review().settle()
    release, made, run = team.release(), team.plan(), team.job().run_id
    ours, app = {"release": release.id}, {"release": release.id, "root": "app", "run": run}
    asked = {"commit": "c1", "command": team.requests[-1].command, "roots": team.requests[-1].offer.roots}
    agreed = {"run": 7, "plan": made.id, "commit": "c1", "pulls": [1], "authors": ["alice"]}
    agreed |= {"acknowledged_by": ["carol"], "waived_by": None, "pressed_by": "bob", "approved_by": ["rita"]}
    assert [(e.event, e.actor, e.details) for e in team.entries if not e.subject.pulls] == [
        ("adopt", None, {"commit": "c0"}),
        ("set aside", None, ours | {"root": "db", "cause": "plan_failed"}),
        ("leave", None, ours | {"root": "web", "cause": "removed"}),
        ("apply", "bob", ours | asked),
        ("approve", "rita", ours | {"run": run, "roots": ["app"]}),
        ("claim", None, app | {"plan": made.id, "fingerprint": made.report.fingerprint}),
        ("start", None, app | agreed),
        ("applied", None, app | agreed),
        ("release applied", None, ours | {"commit": "c1", "roots": ["app"]}),
    ]
    assert {(each.repository, each.subject) for each in team.entries[2:]} == {(1, release.subject)}
    assert team.entries[-1].at == release.changed_at and release.included[0].acknowledged_by == ("carol",)


@pytest.mark.parametrize(
    ("state", "login", "events"),
    [
        ("rejected", "rita", [("review rejected", "rita"), ("release rejected", "rita")]),
        ("approved", "root", [("bypass", "root"), ("refuse claim", None), ("review approved", "root")]),
        ("approved", "rita", [("approve", "rita"), ("claim", None), ("start", None), ("apply failed", None)]),
    ],
)
def test_p8_each_answer_in_githubs_dialog_is_on_record_once(state, login, events):
    team = Team(["dev"], app="a").merge(app="a b").settle()
    team.failing.add("app")
    entries = team.review(state, login=login).settle().entries[1:]
    assert [(each.event, each.actor) for each in entries][: len(events)] == events
    assert not any(each.event.startswith("review") for each in entries[len(events) :])
    assert entries[0].details["run"] == team.job().run_id


@pytest.mark.parametrize(
    ("reviewed", "settings", "files", "told"),
    [
        ([], UNATTENDED, "b", []),
        ([], {}, "b", [(False, True, [])]),
        (["dev"], {}, "b", [(False, False, ["rita"])]),
        (["dev"], {}, "denied", [(True, False, ["rita"])]),
    ],
)
def test_a_release_that_waits_for_a_person_is_announced_once(reviewed, settings, files, told):
    team = Team(reviewed, app="a", db="a", dev=settings).merge(app=files, db="a a").settle()
    if files == "denied":
        team.press(Verb.WAIVE, login="owner").settle()
    assert [(each.waiver, each.button, each.reviewers) for each in team.notices] == told
    assert all(
        (n.topic, n.environment, n.commit, n.roots) == ("waiting", "dev", "c1", ["app"]) for n in team.notices
    )


def test_withdrawing_a_pass_is_urgent():
    snapshot = Team().load(REPOSITORY)
    snapshot.wake_pulls(["app"])
    assert (snapshot.urgent, snapshot.stale_roots, snapshot.due) == (True, {"app"}, {REPOSITORY})


def headings(team, number=1):
    return [
        each.text.partition("\n")[0].removeprefix("### Apply to ") for each in team.pulls[number].receipts
    ]


def test_p9_a_receipt_follows_its_release_and_wakes_the_pull_request():
    team = Team(app="a", prod_app="a", prod=UNATTENDED).merge(app="b", prod_app="b").settle("none")
    assert headings(team) == []
    assert sorted(headings(team.settle())) == ["`dev`: waiting for Apply", "`prod`: applied"]
    team.press(Verb.APPLY).settle("plan").claim()
    assert "`dev`: waiting for a runner" in headings(team.settle("plan"))
    assert sorted(headings(team.settle())) == ["`dev`: applied", "`prod`: applied"]
    assert not team.look("dev").due and all(each.settled for each in team.releases)


def test_p9_a_slow_release_gets_its_receipt_after_a_later_one_has():
    team = Team(app="a", db="a").merge(app="a b", db="a b").settle("none").push(db="a b c").settle("none")
    team.play(team.job("db")).settle("none").settle()
    assert [(each.environment, each.roots, each.provisional) for each in team.pulls[1].receipts] == [
        ("dev", ("app", "db"), False),
        ("dev", ("db",), False),
    ]


def test_p9_a_release_that_touched_nothing_gives_way_to_the_one_that_takes_its_roots():
    team = Team(app="a", db="a").merge(app="a b").merge(db="a b").settle()
    assert headings(team.press(Verb.PLAN).settle("none")) == []
    assert headings(team.settle().push(app="a b c").settle("none")) == ["`dev`: not applied"]
    team.settle().press(Verb.APPLY).settle().press(Verb.APPLY, "db").settle()
    assert headings(team, 1) == headings(team, 2) == ["`dev`: applied"]


def test_p9_a_failed_apply_keeps_its_receipt_until_there_are_too_many():
    team = Team(app="a", dev=UNATTENDED)
    team.failing.add("app")
    team.merge(app="b").settle()
    for _ in range(MOST_RECEIPTS):
        team.press(Verb.PLAN).settle()
    team.failing.clear()
    assert headings(team.press(Verb.PLAN).settle()) == ["`dev`: applied", *["`dev`: the apply failed"] * 5]


def test_p6_an_unresolved_release_is_looked_at_daily_and_expires_after_seven_days():
    team = Team(app="a").merge(app="b").settle()
    release = team.release()
    assert release.expires_at - release.created_at == 7 * DAY and team.wait(DAY).due == {release.subject}
    team.now = release.expires_at - 100
    assert team.settle().timers[release.subject] == release.expires_at + 1


ROOTS = (
    Commit("", {}, {})
    .edited(
        "",
        {"net": "", "app": "^net", "web": "^app ^net", "db": "", "ops_dns": "", "prod_app": ""}
        | {"prod": {"after": ("dev", "ops")}, "ops": {"apply": "never"}},
    )
    .roots
)


@pytest.mark.parametrize(
    ("root", "changing", "first", "before"),
    [
        ("web", {"net"}, {"net"}, {"net", "app"}),
        ("web", {"app", "db"}, {"app"}, {"app"}),
        ("net", {"app"}, set(), set()),
        ("prod_app", {"app", "ops_dns"}, {"dev"}, {"app", "web"}),
    ],
)
def test_r5_r6_what_goes_before_a_root(root, changing, first, before):
    assert precedence.goes_first(ROOTS[root], ROOTS, changing, {"dev"}) == first
    assert precedence.applied_before(ROOTS[root], ROOTS, changing) == before
