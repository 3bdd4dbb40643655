"""The beginnings and steps that several stories of releases share."""

from plangate.policy.access import Protection
from plangate.policy.commands import Verb
from plangate.policy.releases.release_answers import release_by_hand
from tests.policy.team import EARLY, REPOSITORY, UNATTENDED, Team

REVIEWED = Protection(reviewers=("rita", "alice", "acme/ops"))
NO_SELF_REVIEW = Protection(reviewers=("rita", "alice", "pat"), prevent_self_review=True)
NOT_SELF = {"self_approval": False}


def run_workflow(team, *names, login="bob"):
    with team.deciding(REPOSITORY) as snapshot:
        return release_by_hand(snapshot, [team.tip.roots[name] for name in names], login, 7, team.github)


def lock(team, root, **more):
    """A pull request applies `ops_dns` before its merge, which locks the other root too."""
    number = team.open(ops_dns="a early", **{root: "a early"}, **more)
    team.ask(number, Verb.APPLY).settle()
    assert team.standings[root].locked_by == number
    return number


def waits(team, environment):
    return team.checks[team.tip.id, environment, 1][0].output.summary


def reject(team):
    return team.review("rejected")


def discard(team):
    return team.press(Verb.DISCARD, login="rita")


def dispatched(**more):
    return Team(app="a", db="a", dev=UNATTENDED, **more).merge(app="a b", db="a b").settle("plan")


def dispatched_early(**more):
    team = Team(app="a", db="a", dev=EARLY, **more)
    return team.ask(team.open(app="b", db="b"), Verb.APPLY).settle("plan")


def guarded(protection, pushers=(), files="b", **settings):
    team = Team(app="a", dev=settings)
    team.github.protections["dev-cd"], team.github.teams["tim"] = protection, {"acme/ops"}
    return team.merge("alice", pushers, app=files).settle("plan")


def on_record(team, *events):
    return [(each.event, each.actor) for each in team.entries if each.event in events]
