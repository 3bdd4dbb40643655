"""When a root is set aside, and how it returns (R4)."""

import pytest

from plangate.policy.commands import Verb
from plangate.policy.stages import Stage
from tests.policy.stories import (
    discard,
    reject,
    run_workflow,
)
from tests.policy.team import DAY, UNATTENDED, Team


@pytest.mark.parametrize(
    ("fault", "stage"),
    [
        ("broken", Stage.PLAN_FAILED),
        ("unchecked", Stage.PLAN_FAILED),
        ("mocked", Stage.MOCKED),
        ("local", Stage.UNSAFE),
        ("targeted", Stage.UNSAFE),
    ],
)
def test_r4_a_root_whose_plan_cannot_be_applied_is_set_aside_and_the_others_go_on(fault, stage):
    team = Team(app="a", db="a", dev=UNATTENDED).merge(app=fault, db="a b").settle()
    assert (team.plan().left, team.has("app"), team.has("db")) == (stage, "a", "a b")
    assert team.check().conclusion == "failure"
    assert team.press(Verb.PLAN).settle().release().stage is stage


ENDINGS = {
    Stage.REJECTED: reject,
    Stage.DISCARDED: discard,
    Stage.EXPIRED: lambda team: team.wait(7 * DAY),
    Stage.FAILED: lambda team: team.stop(team.job()),
    Stage.REFUSED: lambda team: team.review(login="root"),
}
RETURNS = {
    "Re-plan": lambda team: team.press(Verb.PLAN),
    "asked": lambda team: run_workflow(team, "app"),
    "environment": lambda team: team.push(dev={"runs_on": ("large",)}),
    "review": lambda team: team.push(app={"protect": ("other",)}),
    "policies": lambda team: team.push(app={"policies": "other"}),
    "order": lambda team: team.push(app={"depends_on": ("prod_net", "db")}),
    "commit": lambda team: team.merge(app="b c"),
    "apply": lambda team: team.merge(prod_net="b"),
}


@pytest.mark.parametrize("way", RETURNS)
@pytest.mark.parametrize("stage", ENDINGS)
def test_r4_a_root_that_is_set_aside_returns_only_for_a_reason(stage, way):
    team = Team(["dev"], app="a", db="a", prod_net="a", prod=UNATTENDED)
    release = team.push(app={"depends_on": ("prod_net",)}).merge(app="b").settle().release()
    ENDINGS[stage](team).settle().push().wait(2 * DAY).settle()
    assert (team.releases, release.stage, release.settled) == ([release], stage, False)
    RETURNS[way](team)
    turned_down = stage in (Stage.REJECTED, Stage.DISCARDED)
    assert team.settle().release().stage is (Stage.NEEDS_BUTTON if turned_down else Stage.DISPATCHED)
    assert (f"{stage} by `@rita`" in team.check().output.summary) == turned_down


def test_r4_settings_that_only_change_their_order_bring_nothing_back():
    team = Team(app="a").push(app={"env_vars": {"A": "", "B": ""}}).merge(app="broken").settle()
    assert len(team.push(app={"env_vars": {"B": "", "A": ""}}).settle().releases) == 1


def test_r4_a_missing_environment_for_plans_sets_the_root_aside_at_once():
    team = Team(app="a")
    team.github.protections["dev-ci"] = None
    assert team.push(app="b").look().look("dev").release().stage is Stage.PLAN_FAILED


def test_r4_a_failed_apply_sets_aside_only_what_it_did_not_finish():
    team = Team(app="a", db="a", web="a", dev=UNATTENDED)
    team.failing.add("db")
    team.merge(app="a b", db="a b", web="a b").settle()
    assert [name for name, each in team.standings.items() if each.set_aside] == ["db", "web"]
    assert [(each.topic, each.roots, each.pulls) for each in team.notices] == [("failed", ["db"], [1])]


def test_r4_a_fix_that_was_merged_during_a_failing_apply_gets_its_turn():
    team = Team(app="a", dev=UNATTENDED).merge(app="b").settle("plan")
    team.claim()
    assert team.merge(app="c").settle("plan").stop(team.job()).settle().plan().root.inputs == "app c"


def test_r4_a_denied_root_waits_for_its_waiver_in_a_release_of_its_own():
    team = Team(app="a", db="a", dev=UNATTENDED).merge(app="a denied", db="a b").settle()
    assert (team.has("db"), team.release().stage) == ("a b", Stage.NEEDS_WAIVER)
    assert team.press(Verb.WAIVE, login="owner").settle().has() == "a denied"


@pytest.mark.parametrize("turn_down", [reject, discard])
@pytest.mark.parametrize("first", ["the pass", "another claim", "a pass under way"])
def test_p9_r4_a_change_stays_turned_down_when_its_root_leaves_at_that_moment(turn_down, first):
    team = Team(["dev"], app="a", db="a", web="a").merge(web="b").settle()
    team.merge(app="a b", **{} if first == "a pass under way" else {"db": "a b"}).settle()
    team.merge(app="a b c").look()
    if first == "a pass under way":
        team.step_pass(team.release().subject)
    turn_down(team)
    if first == "another claim":
        team.review(root="web").claim("web")
    assert team.settle().release().turned_down["app"].keys() == {"app+b"}
    assert team.release().stage is Stage.NEEDS_BUTTON


def test_p9_r4_a_discard_counts_for_all_that_its_check_showed():
    team = Team(app="a", db="a").merge(app="a b", db="a b").settle()
    check = team.check()
    team.merge(app="a b c").settle().press(Verb.DISCARD, check=check).settle()
    assert team.release().turned_down["app"].keys() == {"app+b"}


def test_r4_a_rejection_spares_a_root_that_is_in_another_release_by_then():
    team = Team(["dev"], app="a", db="a").merge(app="a b", db="a b").settle().merge(app="a b c").settle()
    assert team.review("rejected", "db").review().settle().has() == "a b c"


def test_r4_what_was_turned_down_is_forgotten_once_the_root_is_applied():
    team = discard(Team(["dev"], app="a").merge(app="b").settle()).settle()
    team.push(app="a").settle().merge(app="b").settle()
    assert team.release().stage is Stage.DISPATCHED


@pytest.mark.parametrize("at_once", [True, False])
def test_p9_r4_a_change_stays_turned_down_when_its_root_is_renamed(at_once):
    team = Team(app="a", dev=UNATTENDED).push(app={"state": "one"}, web={"state": "one"})
    discard(team.push(app="a b").settle()).settle().real["web"] = team.real["app"]
    if not at_once:
        team.push(app=None).settle()
    team.merge(app=None, web="a b").settle()
    assert team.has("web") == "a" and "discarded by @rita" in team.check("web").output.summary.replace(
        "`", ""
    )


def test_p9_a_receipt_says_when_nothing_that_its_pull_request_showed_was_applied():
    team = Team(app="a").merge(app="a b").settle().merge(app="a c").settle().press(Verb.APPLY).settle()
    titles = [team.pulls[number].receipts[0].text.partition("\n")[0] for number in (1, 2)]
    assert titles == [
        "### Apply to `dev`: applied, but not as it was shown here",
        "### Apply to `dev`: applied",
    ]
