"""When a root is due, starts a release and leaves it (R1 to R3)."""

import pytest

from plangate.config.rules import Schedule
from plangate.policy.claims import Bar, Granted
from plangate.policy.commands import Verb
from plangate.policy.plan import Departure
from plangate.policy.stages import Stage
from plangate.policy.subject import Kind, Subject
from plangate.protocol.messages import Checkout
from tests.policy.memory import subject_of
from tests.policy.stories import (
    lock,
    run_workflow,
    waits,
)
from tests.policy.team import DAY, EARLY, UNATTENDED, Team


def test_r1_only_a_root_whose_inputs_differ_from_the_last_applied_is_released():
    team = Team(app="a", db="a", prod_db="a", dev=UNATTENDED, prod={"apply": "never"})
    assert not team.releases and team.standings["app"].commit == "c0" and team.repository.comments_read_at
    team.merge(app="a b", prod_db="b").settle()
    assert (team.has(), team.has("prod_db"), len(team.releases)) == ("a b", "a", 1)
    assert (team.standings["app"].commit, team.release().bases) == ("c1", {"app": "c0"})
    assert not team.push().settle().releases[1:] and not team.reviews


def test_r1_installing_again_adopts_only_the_roots_without_a_history():
    team = Team(app="a").merge(app="a b", new="a").settle().press(Verb.APPLY).settle("plan")
    team.failing.add("new")
    team.settle().repository.tip = None
    team.push(app="c", db="a").settle()
    assert [team.standings[name].commit for name in ("app", "new", "db")] == ["c1", None, "c2"]


def test_r1_a_merge_and_its_revert_between_two_looks_still_get_a_plan():
    team = Team(app="a")
    team.merge(app="b").push(app="a").settle()
    assert team.release().stage is Stage.NO_CHANGES
    assert not team.push().settle().releases[1:]


def test_r1_a_revert_after_a_failed_apply_is_planned():
    team = Team(app="a", dev=UNATTENDED)
    team.failing.add("app")
    team.merge(app="a b").settle().real["app"].add("b")
    team.push(app="a").settle()
    assert [change.digest for change in team.plan().changes] == ["app-b"]


def test_r1_a_root_is_due_when_one_that_it_depends_on_has_applied():
    team = Team(net="a", prod_app="^net", dev=UNATTENDED).merge("alice", net="b").settle()
    assert (team.release("prod_app").stage, team.release("prod_app").authors) == (
        Stage.NEEDS_BUTTON,
        ["alice"],
    )
    assert team.press(Verb.APPLY, "prod_app").settle().has("prod_app") == "^net(b)"


def test_r1_a_root_is_due_when_someone_who_may_plan_asks():
    team = Team(app="a", dev={"planners": ("acme/ops",)})
    team.github.teams["bob"] = {"acme/ops"}
    team.real["app"] = set()
    assert run_workflow(team, "app", login="alice") and not team.settle().releases
    assert not run_workflow(team, "app") and team.settle().release().stage is Stage.NEEDS_BUTTON
    assert [(each.event, each.actor, each.subject, each.details) for each in team.entries[1:]] == [
        ("refuse", "alice", team.release().subject, {"run": 7}),
        ("manual release", "bob", team.release().subject, {"run": 7}),
    ]


@pytest.mark.parametrize("during_its_apply", [False, True])
def test_r1_a_root_that_returns_never_looks_applied(during_its_apply):
    team = Team(app="a", dev=UNATTENDED).merge(app="b").settle("plan")
    if during_its_apply:
        team.claim()
        team.push(app=None).look()
        assert team.start(team.plan()) and team.finish(team.plan())
    else:
        team.settle().push(app=None).settle()
    team.real["app"] = set()
    assert team.push(app="b").settle().press(Verb.APPLY).settle().has() == "b"


def test_following_the_branch_wakes_only_those_who_have_something_to_do():
    team = Team(app="a", db="a", prod_app="a", prod={"drift": Schedule(cron="0 0 * * *")})
    team.merge(app="b", db="broken").settle().open(prod_app="b")
    drift = Subject(1, Kind.DRIFT, "prod")
    assert team.settle().look().due == {drift}
    assert team.push().look().due == {drift, subject_of("dev"), subject_of(2)}


def test_r2_releases_of_one_environment_stand_side_by_side():
    team = Team(app="a", db="a").merge(app="b").settle().merge(db="b").settle()
    assert team.release("app") is not team.release("db")
    team.press(Verb.APPLY, "db").settle()
    assert (team.has("app"), team.has("db"), team.release().stage) == ("a", "b", Stage.NEEDS_BUTTON)
    assert team.press(Verb.APPLY).settle().has() == "b"


def test_r2_releases_on_one_commit_have_a_check_each():
    team = Team(app="a", db="a").merge(app="b").settle()
    run_workflow(team, "app", "db")
    assert [(each.number, each.slot) for each in team.settle().releases] == [(1, 1), (2, 2)]
    assert team.plan("app").release == team.releases[0].id


def test_r2_a_root_that_moves_waits_until_it_has_left_its_old_release():
    team = Team(app="a").merge(app="b").settle().push(app={"environment": "prod"}).look().look("prod")
    assert len(team.releases) == 1 and team.settle().release().environment_name == "prod"


def test_r2_the_end_of_a_release_leaves_alone_a_root_that_it_has_settled():
    team = Team(app="a", db="a").merge(app="a a", db="b").settle().merge(app="b").settle()
    team.press(Verb.APPLY).settle("plan").claim()
    standing = team.press(Verb.DISCARD, "db").settle("plan").standings["app"]
    assert (standing.claimed, standing.release, standing.set_aside) == (True, team.release().id, None)


def test_r2_a_release_before_merge_does_not_take_a_root_out_of_its_release():
    team = Team(app="a", dev=EARLY).push(app="b").settle()
    release = team.release()
    assert team.ask(team.open(app="a c"), Verb.APPLY).settle("plan").standings["app"].release == release.id


def test_r2_a_root_that_changes_during_its_apply_waits_for_that_to_end():
    team = Team(app="a", dev=UNATTENDED).merge(app="b").settle("plan")
    team.claim()
    assert "earlier release" not in team.settle("plan").check().output.summary
    team.merge(app="c").settle("plan")
    assert len(team.releases) == 1 and "An earlier release must end first" in waits(team, "dev")
    assert team.settle().plan().root.inputs == "app c"


def test_r2_a_root_that_became_due_twice_does_not_wait_for_its_own_apply():
    team = Team(app="a", dev=UNATTENDED).merge(app="b").look().merge(app="c").settle("plan")
    team.claim()
    assert "earlier release" not in team.settle("plan").check().output.summary


def test_r2_nothing_starts_for_a_tip_whose_merges_are_not_on_record():
    team = Team(app="a", dev=UNATTENDED).merge(app="b")
    team.due.clear()
    assert not team.look("dev").releases and team.settle().has() == "b"


def test_r2_a_claim_that_read_an_older_tip_leaves_a_newer_release_alone():
    team = Team(app="a", db="a", dev=UNATTENDED).merge(app="b").settle("plan")
    assert isinstance(team.claim(meanwhile=lambda: team.merge(db="b").settle("plan")), Granted)
    assert team.plan("db").left is None


@pytest.mark.parametrize("claim_first", [False, True])
@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ("a", Departure.INPUTS),
        (None, Departure.REMOVED),
        ({"environment": "prod"}, Departure.MOVED),
        ({"policies": "other"}, Departure.POLICIES),
        ({"protect": ("terraform_data.a",)}, Departure.UNSAFE),
    ],
)
def test_r3_a_root_leaves_and_the_rest_go_on_under_the_same_approval(edit, cause, claim_first):
    team = Team(app="a", db="a").merge(app="b", db="a b").settle().press(Verb.APPLY).settle("plan")
    plan, release = team.plan(), team.release()
    team.push(app=edit)
    assert not claim_first or team.claim() is Bar.LEFT
    team.settle()
    assert (plan.left, plan.bundle_key, release.stage) == (cause, None, Stage.APPLIED)
    assert (team.has("app"), team.has("db")) == ("a", "a b")
    assert team.plan() is not plan or cause in (Departure.REMOVED, Departure.UNSAFE)


@pytest.mark.parametrize(
    ("edit", "leaves"),
    [
        ({"github_environment": "other"}, True),
        ({"apply": "never"}, True),
        ({"approval": "none"}, True),
        ({"self_approval": False}, True),
        ({"approvers": ("carol",)}, True),
        ({"policy_owners": ()}, True),
        ({"policy_owners": ("Owner",)}, False),
        ({"runs_on": ("large",)}, False),
    ],
)
def test_r3_a_release_without_roots_is_cancelled_with_its_run_and_names_the_cause(edit, leaves):
    team = Team(["dev"], app="a").merge(app="b").settle()
    release, job = team.release(), team.job()
    team.push(dev=edit).settle()
    assert (release.stage, job in team.runs) == (Stage.CANCELLED if leaves else Stage.DISPATCHED, not leaves)
    assert ("changed who approves it" in team.checks[release.check][0].output.summary) == leaves


def test_r3_the_apply_is_sent_with_the_commit_that_was_planned_and_the_settings_of_the_tip():
    team = Team(app="a").merge(app="b").settle().push(dev={"runs_on": ("large",)}).press(Verb.APPLY).settle()
    assert (team.job().checkout, team.job().environment.runs_on) == (
        Checkout(commit="c1", tree="tree"),
        ("large",),
    )


def test_r3_a_pull_request_is_planned_again_when_its_root_leaves_an_apply_or_its_dependency_is_applied():
    team = Team(net="a", web="a", www="a", app="^net", dev=UNATTENDED)
    team.merge(net="a b", web="a b", www="a b").settle("plan").apply("net")
    leaver, dependant = team.open(web="c"), team.open(app="^net c")
    team.push(web="a").due.clear()
    assert subject_of(leaver) in team.look("dev").due and subject_of(dependant) not in team.due
    assert subject_of(dependant) in team.apply("www").look("dev").due


def test_r3_a_root_leaves_while_it_is_planned():
    team = Team(app="a").merge(app="b").settle("none")
    team.push(app="c").settle("none")
    assert (team.releases[0].stage, list(team.runs)) == (Stage.CANCELLED, [team.job()])


def test_r3_r5_a_locked_root_leaves_and_waits_until_the_pull_request_closes():
    team = Team(app="a", ops_dns="a", ops=EARLY).merge(app="b").settle()
    number = lock(team, "app")
    assert team.plan().left is Departure.LOCKED and f"#{number} must first" in waits(team, "dev")
    team.close(number).settle().press(Verb.APPLY).press(Verb.APPLY, "ops_dns").settle()
    assert (team.has("app"), team.has("ops_dns")) == ("b", "a")


@pytest.mark.parametrize("finished", [False, True])
def test_r3_a_root_leaves_when_one_that_it_depends_on_is_claimed(finished):
    team = Team(["prod"], net="a", prod_app="^net", dev=UNATTENDED).merge(prod_app="^net b").settle()
    plan = team.plan("prod_app")
    team.merge(net="b").settle("plan")
    assert plan.left is None
    team.apply("net") if finished else team.claim("net")
    assert team.settle("none") and plan.left is Departure.OVERTAKEN


def test_r3_a_root_that_no_longer_depends_on_another_is_not_left_with_a_dead_plan():
    team = Team(net="a", prod_app="^net").merge(net="b").settle().merge(prod_app="c").settle()
    team.press(Verb.APPLY, "net").settle("plan").claim("net")
    team.settle("plan").settle()
    assert team.plan("prod_app").epoch == team.standings["prod_app"].epoch


def test_r3_every_apply_of_a_dependency_overtakes_a_plan_and_wakes_its_release():
    team = Team(net="a", prod_app="^net", dev=UNATTENDED)
    for count, files in enumerate("bc", 1):
        team.merge(net=files).settle("plan").claim("net")
        assert team.release("net").subject in team.due
        assert team.settle().standings["prod_app"].epoch == count


def test_r3_a_claimed_apply_is_never_cancelled():
    team = Team(app="a", dev=UNATTENDED).merge(app="b").settle("plan")
    release, check = team.release(), team.check()
    team.claim()
    team.push(app="a").press(Verb.DISCARD, check=check).wait(8 * DAY).settle()
    assert (release.stage, team.has()) == (Stage.APPLIED, "b")


def test_r3_a_run_whose_last_root_has_left_ends_well():
    team = Team(app="a", db="a", dev=UNATTENDED).merge(app="a b", db="a b").settle("plan").apply()
    assert team.push(db="a").claim("db") is Bar.LEFT
    assert team.release().stage is Stage.APPLIED


def test_r1_an_apply_before_merge_makes_its_dependants_due():
    team = Team(ops_dns="a", app="^ops_dns", ops=EARLY)
    team.ask(team.open(ops_dns="b"), Verb.APPLY).settle().close(1, merge=True)
    assert team.settle().press(Verb.APPLY).settle().has() == "^ops_dns(b)"
