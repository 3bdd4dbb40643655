"""The rules by which releases follow the default branch, one short story for each clause."""

import pytest

from plangate.config.rules import Schedule
from plangate.policy.claims import Bar, Granted
from plangate.policy.commands import Verb
from plangate.policy.plan import Departure
from plangate.policy.releases.release_answers import release_by_hand
from plangate.policy.stages import Stage
from plangate.policy.subject import Kind, Subject
from plangate.protocol.messages import Checkout
from tests.policy.memory import subject_of
from tests.policy.team import DAY, EARLY, REPOSITORY, UNATTENDED, Team

AFTER_DEV = {"after": ("dev",), **UNATTENDED}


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


def test_r1_only_a_root_whose_inputs_differ_from_the_last_applied_is_released():
    team = Team(app="a", db="a", prod_db="a", dev=UNATTENDED, prod={"apply": "never"})
    assert not team.releases and team.standings["app"].commit == "c0" and team.repository.comments_read_at
    team.merge(app="a b", prod_db="b").settle()
    assert (team.has(), team.has("prod_db"), len(team.releases)) == ("a b", "a", 1)
    assert (team.standings["app"].commit, team.release().bases) == ("c1", {"app": "c0"})
    assert not team.push().settle().releases[1:] and not team.reviews


def test_r1_installing_again_adopts_only_the_roots_without_a_history():
    team = Team(app="a").merge(app="b", new="a").settle().press(Verb.APPLY).settle("plan")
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


def test_r5_an_abandoned_apply_is_offered_its_way_back_even_if_its_root_was_set_aside():
    team = discard(Team(app="a", ops_dns="a", ops=EARLY).merge(app="b").settle()).settle()
    assert team.close(lock(team, "app")).settle().release().stage is Stage.NEEDS_BUTTON


def test_r5_a_merge_frees_the_locks_and_releases_only_what_was_not_applied():
    team = Team(app="a", ops_dns="a", ops=EARLY, dev=UNATTENDED)
    number = lock(team, "app")
    assert team.push().settle().checks.keys() == {("h1", "ops", 1)}
    team.close(number, merge=True).settle()
    assert (team.has(), [each.subject.key for each in team.releases]) == ("a early", ["1", "dev"])
    [unlock] = [each for each in team.entries if each.event == "unlock"]
    assert (unlock.actor, unlock.subject, unlock.details) == (
        None,
        subject_of(1),
        {"roots": ["app", "ops_dns"]},
    )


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


def reject(team):
    return team.review("rejected")


def discard(team):
    return team.press(Verb.DISCARD, login="rita")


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


def test_r5_dependants_are_planned_after_their_dependencies_and_each_wave_is_approved():
    team = Team(net="a", app="^net", web="^app").merge(net="b", web="^app b").settle()
    assert "`web`: `net` must be applied first" in team.check("net").output.summary
    for count, root in enumerate(["net", "app", "web"], 1):
        assert (len(team.releases), team.release(root).stage) == (count, Stage.NEEDS_BUTTON)
        team.press(Verb.APPLY, root).settle()
    assert team.has("web") == "^app(^net(b)) b"


def test_r5_a_dependant_waits_for_the_whole_release_that_applies_its_dependency():
    team = Team(net="a", web="a", app="^net", dev=UNATTENDED).merge(net="b", web="b").settle("plan")
    assert len(team.apply("net").look("dev").releases) == 1


def test_r5_a_dependency_without_changes_frees_its_dependants_although_its_release_goes_on():
    team = Team(net="a", db="a", prod_app="^net")
    team.real["net"] = {"b"}
    team.merge(net="b", db="b", prod_app="^net c").settle()
    assert team.release("db").stage is team.release("prod_app").stage is Stage.NEEDS_BUTTON


def test_r5_a_root_is_not_claimed_while_a_dependant_is_applying():
    team = Team(net="a", prod_app="^net", dev=UNATTENDED, prod=UNATTENDED)
    team.merge(prod_app="^net b").settle("plan").merge(net="b").settle("plan").claim("prod_app")
    assert team.claim("net") is Bar.NOT_YET and team.job("net").failure is None
    assert isinstance(team.apply("prod_app").claim("net"), Granted)


def test_r5_a_dependency_that_is_added_to_an_open_release_counts_at_once():
    team = Team(app="a", db="a", dev=UNATTENDED).merge(app="a b", db="a b").settle("plan")
    team.push(db={"depends_on": ("app",)}).apply()
    assert team.claim("db") is Bar.LEFT


def test_r5_a_dependency_that_is_added_during_an_apply_counts_for_the_next_claim():
    team = Team(app="a", db="a", prod_net="a", dev=UNATTENDED, prod=UNATTENDED)
    team.merge(app="a b", db="a b", prod_net="a b").settle("plan").apply().claim("prod_net")
    assert team.push(db={"depends_on": ("prod_net", "unknown")}).settle("plan").plan("db").left
    assert team.plan("db").root.depends_on == ("prod_net", "unknown")


def test_r1_an_apply_before_merge_makes_its_dependants_due():
    team = Team(ops_dns="a", app="^ops_dns", ops=EARLY)
    team.ask(team.open(ops_dns="b"), Verb.APPLY).settle().close(1, merge=True)
    assert team.settle().press(Verb.APPLY).settle().has() == "^ops_dns(b)"


def test_r6_after_holds_a_root_back_through_an_idle_environment():
    team = Team(
        app="a", test_app="a", prod_app="a", test=AFTER_DEV, prod=AFTER_DEV | {"after": ("test", "dev")}
    )
    team.merge(app="b", prod_app="b").settle()
    assert "`prod_app`: `dev` must be applied first" in waits(team, "prod")
    assert team.press(Verb.APPLY).settle().has("prod_app") == "b"


def test_r6_an_environment_that_begins_to_be_applied_keeps_the_order():
    never, applied = {"apply": "never"}, {"apply": "after_merge"}
    team = Team(app="a", prod_app="a", dev=never, prod=AFTER_DEV | never).push(app="b", prod_app="b").settle()
    assert [each.environment_name for each in team.push(dev=applied, prod=applied).settle().releases] == [
        "dev"
    ]


def test_r6_every_root_that_is_turned_down_holds_back_its_own_pull_request():
    team = Team(app="a", db="a", prod_app="a", prod=AFTER_DEV).merge(app="b", prod_app="b").merge(db="b")
    assert discard(team.settle()).settle().has("prod_app") == "a"


def test_r6_a_busy_dev_does_not_starve_prod():
    team = Team(app="a", db="a", prod_app="a", prod=AFTER_DEV).merge(app="b", prod_app="b").settle()
    assert team.merge(db="b").settle().press(Verb.APPLY).settle().has("prod_app") == "b"
    assert team.merge(prod_app="c").settle().has("prod_app") == "b"


def test_r6_a_later_change_to_the_same_root_does_not_let_prod_go_first():
    team = Team(app="a", prod_app="a", prod=AFTER_DEV).merge(app="b", prod_app="b").settle()
    assert team.merge(app="c").settle().has("prod_app") == "a"


def test_r6_prod_waits_for_every_wave_of_the_change_in_dev():
    team = Team(net="a", app="^net", prod_app="a", prod=AFTER_DEV).merge(net="b", prod_app="b").settle()
    assert team.press(Verb.APPLY, "net").settle().has("prod_app") == "a"
    assert team.press(Verb.APPLY).settle().has("prod_app") == "b"


@pytest.mark.parametrize("together", [False, True])
@pytest.mark.parametrize("stalled", ["locked", "turned down", "expired"])
def test_r6_a_locked_or_turned_down_root_counts_only_if_a_pull_request_changed_both(stalled, together):
    team = Team(app="a", prod_app="a", ops_dns="a", ops=EARLY, prod=AFTER_DEV)
    team.merge(app="b", **{"prod_app": "b"} if together else {}).settle()
    {"locked": lambda: lock(team, "app"), "turned down": lambda: discard(team)}.get(
        stalled, lambda: team.wait(7 * DAY)
    )()
    team.settle().merge(prod_app="c").settle()
    assert team.has("prod_app") == ("a" if together or stalled == "expired" else "c")


def a_move(db="a", **more):
    """One pull request moves `x` from `app` to `db`."""
    return Team(["dev"], app="a x", db=db, **more).merge(app="a", db="a x")


HALVES = {
    "reverted": lambda team: team.settle().push(db="a"),
    "reverted while it is planned": lambda team: team.settle("none").push(db="a"),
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
