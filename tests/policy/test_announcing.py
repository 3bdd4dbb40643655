"""What an approver is shown, and who is told of a failure or a long wait."""

import pytest

from plangate.policy.commands import Verb
from plangate.policy.gist import Gist
from plangate.policy.notices import Topic
from plangate.terraform.report import Action, Change
from tests.policy.plans import plan
from tests.policy.team import DAY, EARLY, Team


def gist(**counts):
    changes = tuple(
        Change(address=f"{action}.n{n}", action=Action(action), digest="")
        for action, count in counts.items()
        for n in range(count)
    )
    return Gist.of([plan(changes=changes)])


def called(team):
    return [(pulls, body.rpartition("Open the apply check")[2].strip()) for pulls, body in team.comments]


@pytest.mark.parametrize(
    ("counts", "pulls", "expected"),
    [
        ({"update": 3, "replace": 1, "output": 2}, [41, 43], "replace 1, change 3 (#41, #43)"),
        ({"output": 2}, [], "change 2 outputs (0123456)"),
        ({}, [7], "update the state (#7)"),
        (
            {"move": 4, "create": 5, "update": 1200, "forget": 1, "delete": 2},
            range(1, 41),
            "destroy 2, forget 1, change 1,200, 9 more (#1, #2, #3 and 37 more)",
        ),
    ],
)
def test_a_headline_has_the_worst_first_and_stays_short(counts, pulls, expected):
    assert gist(**counts).headline(pulls, "0123456789") == expected


def test_the_run_the_check_and_the_chat_have_the_same_counts():
    long = "x" * 300 + "\N{RIGHT-TO-LEFT OVERRIDE}end"
    team = Team(["dev"], app=f"a {long} y z", web="").merge(app="b").merge(web="c").settle()
    assert team.job().title == "Apply dev: destroy 4, add 2 (#1, #2)"
    assert team.check().output.title == (
        "Waiting for approval: destroy 4, add 2 (#1, #2). "
        f"Destroys terraform_data.a, …{'x' * 65}\\u202eend and 2 more"
    )
    assert [notice.gist.tally for notice in team.notices] == ["destroy 4, add 2"]


def test_a_failure_mentions_its_people_in_one_comment():
    team = Team(["dev"], app="", db="", web="")
    team.merge("ann", app="a").merge("renovate[bot]", ["Bea"], db="a").merge("Copilot", ["bea"], db="a b")
    team.merge("cy", web="a").settle().failing.add("db")
    team.review().settle().wait(3 * DAY).settle()
    # The root of #1 was applied, and that of #4 was not reached.
    assert called(team) == [([3], "@rita @Bea @cy")]


def test_a_job_that_fails_before_its_claim_still_finds_its_approver():
    team = Team(["dev"], app="").push(app="a").settle().press(Verb.APPLY).settle()
    team.review().stop(team.job()).settle()
    assert called(team) == [([], "@rita @bob")]
    assert team.check().output.title == "The apply did not start: The run ended."


def test_a_failure_before_the_merge_is_told_on_its_pull_request():
    team = Team(dev=EARLY, app="")
    team.failing.add("app")
    team.ask(team.open(app="a"), Verb.APPLY).settle()
    assert called(team) == [([1], "@bob @alice")]


@pytest.mark.parametrize(
    ("reviewed", "settings", "files", "expected"),
    [
        (["dev"], {"approvers": ("acme/ops",)}, "a", "@rita"),
        ([], {"approvers": ("acme/ops", "alice")}, "a", "@acme/ops @alice"),
        ([], {"approvers": ("carol", "alice"), "self_approval": False}, "a", "@carol"),
        ([], {}, "a", "@alice"),
        (["dev"], {}, "denied", "@owner"),
    ],
)
def test_a_release_that_has_waited_a_day_reminds_its_approvers_once(reviewed, settings, files, expected):
    team = Team(reviewed, dev=settings, app="").merge(app=files).settle()
    assert called(team.wait(DAY - 100).settle()) == []
    assert called(team.wait(100).settle()) == [([1], expected)]
    assert len(called(team.wait(2 * DAY).settle())) == 1
    assert [notice.topic for notice in team.notices] == [Topic.WAITING, Topic.REMINDER]


@pytest.mark.parametrize(
    "then",
    [
        lambda team: team.review().wait(DAY),
        lambda team: team.press(Verb.DISCARD).wait(DAY),
        lambda team: team.wait(8 * DAY),
    ],
    ids=["approved, with no runner", "discarded", "expired while the bot was down"],
)
def test_nobody_is_reminded_of_what_no_longer_waits_for_them(then):
    team = then(Team(["dev"], app="").merge(app="a").settle()).settle("plan")
    assert (team.comments, [notice.topic for notice in team.notices]) == ([], [Topic.WAITING])
