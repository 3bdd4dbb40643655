"""Half a move is not applied (R7)."""

import pytest

from plangate.policy.claims import Bar
from plangate.policy.commands import Verb
from plangate.policy.stages import Stage
from tests.policy.stories import (
    lock,
)
from tests.policy.team import DAY, EARLY, UNATTENDED, Team


def a_move(db="a", **more):
    """One pull request moves `x` from `app` to `db`."""
    return Team(["dev"], app="a x", db=db, **more).merge(app="a", db="a x")


HALVES = {
    "reverted": lambda team: team.settle().push(db="a"),
    "reverted while it is planned": lambda team: team.settle("none").push(db="a"),
    "reverted before any release": lambda team: team.look().push(db="a"),
    "reverted between two looks": lambda team: team.push(db="a"),
    "deleted": lambda team: team.settle().push(db=None),
    "deleted before any release": lambda team: team.look().push(db=None),
    "added and deleted between two looks": lambda team: team.push(db=None),
    "moved": lambda team: team.settle().push(db={"environment": "prod"}),
    "failed": lambda team: team.push(db="a x broken"),
    "locked": lambda team: lock(team.settle(), "db"),
}


@pytest.mark.parametrize("half", HALVES)
def test_r7_a_destruction_needs_the_button_when_the_rest_of_its_pull_request_has_dropped_out(half):
    team = a_move(ops_dns="a", ops=EARLY, db=None if "added" in half else "a")
    HALVES[half](team)
    assert "also changed `db`" in team.settle().check().output.summary
    assert team.press(Verb.APPLY).settle().review().settle().has() == "a"


@pytest.mark.parametrize("again", [lambda team: team.review(), lambda team: team.press(Verb.PLAN)])
@pytest.mark.parametrize("edit", ["a", None])
def test_r7_half_a_move_still_needs_the_button_in_a_later_release(edit, again):
    team = a_move().settle().push(db=edit).settle()
    again(team).settle()
    assert (team.has(), team.release().stage, team.release().missing) == ("a x", Stage.NEEDS_BUTTON, ["db"])
    assert not team.press(Verb.APPLY).settle().review().settle().look(1).reviews


def test_r7_a_half_that_was_set_aside_and_then_reverted_is_still_missing():
    team = a_move().settle().wait(7 * DAY).settle().push(db="a").settle().press(Verb.PLAN).settle()
    assert team.release().stage is Stage.NEEDS_BUTTON


def test_r7_both_halves_that_return_together_need_no_button():
    team = a_move().settle().wait(7 * DAY).settle().press(Verb.PLAN).settle()
    assert team.review().settle().has() == "a"


def test_r7_a_half_that_has_been_applied_since_is_not_missing():
    team = a_move().settle().merge(db="a x y").settle().review(root="db").settle().press(Verb.PLAN).settle()
    assert team.review().settle().has() == "a"


def test_r7_a_half_that_only_waits_for_its_turn_is_not_missing():
    team = Team(["dev"], app="a x", db="^app").merge(app="a", db="^app x").settle()
    assert not team.release().missing


def test_r7_a_half_that_waits_for_a_root_that_is_set_aside_is_missing():
    team = Team(app="a x", db="^net", net="a", dev=UNATTENDED).push(net="a broken").settle()
    team.merge(app="a", db="^net x").settle()
    assert (team.has(), team.release().missing) == ("a x", ["db"])


def test_r7_what_destroys_is_applied_last_so_that_a_failure_of_the_other_half_spares_it():
    team = Team(app="a x", db="a", dev=UNATTENDED)
    team.failing.add("db")
    assert team.merge(app="a", db="a x").settle().has() == "a x"


def test_r7_the_revert_of_an_apply_that_failed_midway_is_no_half_of_it():
    team = Team(app="a", db="a", dev=UNATTENDED).merge(app="a x", db="a x").settle("plan")
    team.apply(applied=False).stop(team.job()).settle().real["app"] = {"a", "x"}
    assert team.merge(app="a", db="a").settle().has() == "a"


def test_r7_a_half_that_was_locked_before_the_release_is_missing():
    team = Team(app="a x", db="a", ops_dns="a", ops=EARLY)
    move = team.open(app="a", db="a x")
    lock(team, "db")
    assert team.close(move, merge=True).settle().release().missing == ["db"]


def test_r7_a_half_stays_missing_when_another_root_leaves_or_its_own_applies_something_else():
    team = a_move(web="a").merge(web="b").settle().push(db="a").settle().push(web="a").settle()
    team.merge(db="a y").settle().review(root="db").settle()
    assert team.press(Verb.PLAN).settle().release().missing == ["db"]


def test_r7_a_half_that_waits_in_another_release_stays_missing_when_a_third_root_leaves():
    team = a_move(web="a").merge(web="b").settle().merge(db="a x y").settle().push(web="a").settle()
    assert team.press(Verb.PLAN).settle().release().missing == ["db"]


def test_r7_a_half_stays_missing_when_a_direct_push_takes_its_place():
    team = (
        a_move().settle().push(db="a y").settle().press(Verb.APPLY, "db").settle().review(root="db").settle()
    )
    assert team.press(Verb.PLAN).settle().release().missing == ["db"]


def test_r7_an_old_apply_button_accepts_only_what_its_check_called_missing():
    team = Team(app="a x", db="a").merge(app="a", db="a x").settle()
    check = team.check()
    team.push(db="a").settle().press(Verb.APPLY, check=check).settle()
    assert (team.has(), team.press(Verb.APPLY).settle().has()) == ("a x", "a")


def test_r7_a_root_that_leaves_at_its_claim_makes_another_move_a_half():
    team = Team(app="a", db="a x", old="a", web="a y", dev=UNATTENDED)
    team.merge(app="a z", db="a", old="a x").merge(db="a y", web="a").settle("plan")
    team.apply().push(old="a")
    assert (team.claim("db"), team.claim("web")) == (Bar.LEFT, Bar.LEFT)


@pytest.mark.parametrize(
    ("pulls", "reverted"),
    [
        ([{"app": "a x y", "db": "a y"}], "db"),
        ([{"app": "a"}, {"db": "a x"}], "db"),
        ([{"app": "a", "prod_db": "a x"}], "prod_db"),
        ([{"app": "a", "db": "a a"}], "db"),
    ],
    ids=["nothing is destroyed", "another pull request", "another environment", "it had no changes"],
)
def test_r7_asks_for_nothing_otherwise(pulls, reverted):
    team = Team(["dev"], app="a x", db="a", prod_db="a")
    for edits in pulls:
        team.merge(**edits)
    team.settle("none").push(**{reverted: "a"}).settle().review().settle()
    assert team.has() == pulls[0]["app"]
