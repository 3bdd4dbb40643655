"""Why a change is unreviewed."""

from dataclasses import replace

import pytest
from msgspec.structs import replace as amend

from plangate.policy import drift
from plangate.policy.commands import Verb
from plangate.policy.pulls.judging import PullState
from plangate.policy.reasons import Cause, Why
from plangate.policy.releases import explaining, ledger
from plangate.policy.reports import take_in
from plangate.policy.standing import Asked
from plangate.review.checks.release_view import ReleaseView
from plangate.review.checks.unreviewed_changes import unreviewed
from plangate.terraform.report import Action, Outcome, Report
from tests.policy.branch import report_of
from tests.policy.memory import subject_of
from tests.policy.plans import plan_of
from tests.policy.team import EARLY, REPOSITORY, UNATTENDED, Team

PUSH = Cause(Why.DIRECT_PUSH)


def released(**roots):
    """A team whose root `app` plangate has applied once."""
    team = Team(dev=UNATTENDED, app="", **roots)
    return team.merge(app="a").settle()


def want(team):
    with team.deciding(REPOSITORY) as snapshot:
        ledger.want(snapshot, ["app"])
    return team


def lose(team):
    team.real["app"] = set()
    return team


def merged_unplanned(team):
    team.states[2] = PullState(number=2, author="alice", head="h2", open=True)
    team.edits[2] = {"app": "a b"}
    return team.look(2).close(2, merge=True)


def overridden():
    team = released()
    team.github.overriders[2] = "admin"
    return merged_unplanned(team)


def interacting():
    team = released()
    first, second = team.open(app="a b"), team.open(app="a c")
    team.close(first, merge=True)
    team.edits[second] = {"app": "a b c both"}
    return team.close(second, merge=True)


def pushed_under_a_pass():
    team = released()
    number = team.open(app="a b")
    team.push(app="a c").edits[number] = {"app": "a b c"}
    return team.close(number, merge=True)


def abandoned():
    team = Team(dev=EARLY | UNATTENDED, app="a")
    number = team.open(app="a b")
    team.ask(number, Verb.APPLY).settle().github.unmerged["h1"] = number
    return team.close(number)


def failed():
    team = released()
    team.failing.add("app")
    team.push(app="a b").settle().press(Verb.APPLY).settle()
    return team.push(app="a b c")


def found_by_a_drift_check():
    team = released().merge(app="a b")
    lose(team).wait(10)
    root = team.commits[1].roots["app"]
    plan = plan_of(root, report_of(root, team.real), epoch=team.standings["app"].epoch, created_at=team.now)
    state = drift.RootState(root=root, standing=team.standings["app"])
    team.github.findings["app"] = drift.judge(plan, state, None)
    return team


def reasons(team):
    """By the last word of each digest."""
    release = team.release()
    found = {digest: list(each.causes) for each in release.reasons["app"] for digest in each.digests}
    return {digest.removeprefix("app"): found.get(digest, []) for digest in release.unreviewed["app"]}


@pytest.mark.parametrize(
    ("story", "expected"),
    [
        (lambda: released().push(app="a b"), {"+b": [PUSH]}),
        (lambda: Team(other="").push(app="a"), {"+a": [PUSH]}),
        (lambda: released().merge(app="a b").merge(app="a b c").push(app="a b c d"), {"+d": [PUSH]}),
        (pushed_under_a_pass, {"+c": [PUSH]}),
        (interacting, {"+both": [Cause(Why.INTERACTION, (2, 3))]}),
        (
            lambda: interacting().push(app="a b c both d"),
            {word: [Cause(Why.INTERACTION, (2, 3)), PUSH] for word in ("+both", "+d")},
        ),
        (lambda: want(lose(Team(app="a"))), {"+a": [Cause(Why.BEFORE_INSTALL)]}),
        (lambda: want(lose(released())), {"+a": [Cause(Why.DRIFT)]}),
        (found_by_a_drift_check, {"+a": [Cause(Why.DRIFT)]}),
        (lambda: lose(released().merge(app="a b")), {"+a": []}),
        (failed, {"+b": [Cause(Why.LEFT_OVER)], "+c": [PUSH]}),
        (abandoned, {"-b": [Cause(Why.ABANDONED, (1,))]}),
        (overridden, {"+b": [Cause(Why.OVERRIDDEN, (2,), ("admin",))]}),
        (lambda: merged_unplanned(released()), {"+b": [Cause(Why.PAST_THE_GATE, (2,))]}),
        (
            lambda: Team(dev=UNATTENDED, net="a", app="^net").merge(net="a b"),
            {word: [Cause(Why.DEPENDENCY, names=("net",))] for word in ("-^net(a)", "+^net(a b)")},
        ),
        (
            lambda: Team(dev=UNATTENDED, net="id=1", app="<net.id").merge(net="id=new"),
            {word: [Cause(Why.STAND_INS, (1,))] for word in ("-<net.id(1)", "+<net.id(new)")},
        ),
    ],
)
def test_an_unreviewed_change_has_the_reason_that_the_records_prove(story, expected):
    team = story().settle()
    assert reasons(team) == expected
    assert ("The reason is unknown" in team.check().output.summary) == ([] in expected.values())


def test_a_change_that_the_report_explains_keeps_its_own_reason():
    team = released().push(app="a b c d").settle()
    release, plan = team.release(), team.plan()
    b, c, d = plan.changes
    replaced = amend(c, action=Action.REPLACE, reason="replace_by_request")
    drift = (amend(b, action=Action.DELETE),)
    take_in(plan, Report(outcome=Outcome.CHANGES, changes=(b, replaced, d), drift=drift))
    release.asked = {"app": [Asked(login="bob", at=0, arguments=(f"-replace={c.address}",))]}
    explaining.explain(team.load(subject_of("dev")), release, team.tip.roots, team.github)
    asked = Cause(Why.ASKED, names=("bob",))
    assert reasons(team) == {"+b": [Cause(Why.DRIFT)], "+c": [asked], "+d": [PUSH, asked]}

    said = unreviewed(ReleaseView(release=release, plans=[plan]))
    assert "`@bob` asked for with `-replace`.\n\n- Replace `terraform_data.c`" in said
    older = unreviewed(ReleaseView(release=replace(release, reasons={}), plans=[plan]))
    assert older.startswith("**3 changes that no pull request showed.**\n\n**The reason is unknown.**")


def test_what_was_merged_under_apply_never_is_no_direct_push():
    team = Team(dev={"apply": "never"}, app="a").merge(app="a b").settle()
    assert (
        "**From a time of `apply: never`**"
        in team.push(dev={"apply": "after_merge"}).settle().check().output.summary
    )


def test_deleting_what_a_failed_apply_made_is_not_left_over_from_it():
    team = Team(dev=UNATTENDED, app="a")
    team.failing.add("app")
    team.merge(app="a b c").settle().failing.clear()
    team.real["app"] = {"a", "b"}
    assert "**A direct push.**" in team.push(app="a c").settle().check().output.summary
