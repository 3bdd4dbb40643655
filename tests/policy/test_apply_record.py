"""What the audit may say became of each change."""

import pytest

from plangate.policy import claims
from plangate.policy.apply_record import fates
from plangate.policy.commands import Verb
from plangate.protocol.messages import Finished
from plangate.terraform.report import Action, Change, Diagnostic
from tests.policy.plans import plan
from tests.policy.team import EARLY, Team

ACTIONS = {"a.old": Action.DELETE, "a.db": Action.REPLACE, "a.new": Action.CREATE, "a.moved": Action.MOVE}


def failure(*blamed, **more):
    errors = tuple(Diagnostic(severity="error", stage="apply", summary="No", address=each) for each in blamed)
    return Finished(plan="app", applied=False, diagnostics=errors, **more)


def told(result, actions=ACTIONS.items(), nonce="started"):  # noqa: B008
    applied = plan(changes=tuple(Change(address=name, action=what, digest="") for name, what in actions))
    applied.result, applied.nonce = result, nonce
    return ", ".join(fates(applied))


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (None, "unknown, unknown, unknown, unknown"),
        (Finished(plan="app", applied=True), "done, done, done, done"),
        (failure("a.db", completed=("a.old",)), "done, failed, not done, unknown"),
        (failure("a.new"), "not done, not done, failed, unknown"),
        # The runner adds an error of its own for a replacement that stopped half way.
        (failure("a.new", None), "not done, unknown, failed, unknown"),
        # The tool was killed.
        (failure(None, completed=("a.old",)), "done, unknown, unknown, unknown"),
        (failure(None, lock="id"), "not done, not done, not done, not done"),
    ],
)
def test_p8_an_outcome_claims_no_more_than_the_runner_reported(result, expected):
    assert told(result) == expected


def test_p8_a_failure_before_the_start_has_done_nothing():
    assert told(failure(None), nonce=None) == "not done, not done, not done, not done"


def test_p8_one_report_does_not_vouch_for_two_objects_at_one_address():
    twins = [('a.b["(sensitive value)"]', Action.DELETE)] * 2
    assert told(failure("a.c", completed=(twins[0][0],)), twins) == "unknown, unknown"


def changes_on_record(team):
    """The changes of the first root that starts."""
    assert team.claim()
    with team.deciding(team.plan().subject, team.plan().id) as snapshot:
        snapshot.acknowledgements = [each for each in team.requests if each.command.verb is Verb.ACKNOWLEDGE]
        assert claims.start(snapshot, team.plan(), "nonce", 7)
    (changes,) = snapshot.applied.values()
    return [(each.action, each.pulls, each.authors, each.acknowledged_by) for each in changes]


def test_p8_a_change_names_only_the_pull_request_that_showed_it():
    team = Team(["dev"], app="a b").merge("ann", ["pat"], app="a").settle().push(app="a c").settle()
    team.press(Verb.APPLY).settle().review()
    assert changes_on_record(team) == [("delete", (1,), ("ann", "pat"), ("carol",)), ("create", (), (), ())]


def test_p8_an_apply_before_the_merge_names_its_pull_request():
    team = Team(["dev"], app="a b", dev=EARLY)
    team.ask(team.open("ann", app="a"), Verb.APPLY).settle().review()
    assert changes_on_record(team) == [("delete", (1,), ("ann",), ("carol",))]
