"""The claim, the two calls after it, who approves an apply, and the protection rule."""

import dataclasses

import pytest
from msgspec.structs import replace

from plangate.config.settings import parse_settings
from plangate.policy import claims, deployments
from plangate.policy.access import Act, Lack, Person, Protection
from plangate.policy.approval import ApprovalFacts, Objection, Refused, may_dispatch
from plangate.policy.claims import Bar, Granted
from plangate.policy.commands import Verb
from plangate.policy.deployments import Ruling
from plangate.policy.gate import Block
from plangate.policy.objections import Futile, Futility
from plangate.policy.plan import Departure, PlanState
from plangate.policy.records import JobState
from plangate.policy.stages import Stage
from tests.policy.branch import FAULTS
from tests.policy.plans import root
from tests.policy.team import DAY, EARLY, REPOSITORY, UNATTENDED, Team

REVIEWED = Protection(reviewers=("rita", "alice", "acme/ops"))
NO_SELF_REVIEW = Protection(reviewers=("rita", "alice", "pat"), prevent_self_review=True)
NOT_SELF = {"self_approval": False}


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


def test_p1_a_claim_can_be_repeated_until_its_start_and_never_after():
    team = dispatched()
    plan = team.plan()
    assert not team.start(plan) and not team.finish(plan, applied=False)
    assert team.claim() == team.claim() == Granted(plan.bundle, b"key", plan.report.fingerprint)
    assert (team.standings["app"].inputs, team.standings["app"].epoch) == (None, 1)
    assert not team.finish(plan)
    assert team.start(plan) and team.start(plan) and not team.start(plan, "another runner")
    assert (plan.bundle_key, team.claim()) == (None, Bar.STARTED_ALREADY)
    assert team.finish(plan) and team.finish(plan, applied=False) and plan.state is PlanState.APPLIED
    assert team.claim() is Bar.STARTED_ALREADY and not team.start(plan)


def test_p1_a_runner_can_fail_between_its_claim_and_its_start():
    team = dispatched()
    team.claim()
    assert team.finish(team.plan(), applied=False)
    assert (team.plan().state, team.plan().bundle_key) == (PlanState.APPLY_FAILED, None)


def test_p1_a_run_that_is_thought_to_have_ended_starts_nothing_and_settles_nothing():
    team = dispatched()
    team.claim("app"), team.claim("db"), team.start(team.plan())
    team.stop(team.job()).settle()
    assert not team.start(team.plan("db")) and team.finish(team.plan())
    assert (team.standings["app"].inputs, team.standings["app"].claimed) == (None, False)


@pytest.mark.parametrize("make", [dispatched, dispatched_early])
def test_p1_a_plan_that_has_expired_is_refused_before_any_pass_has_noticed(make):
    team = make()
    team.now = team.release().expires_at
    assert team.claim() is Bar.EXPIRED
    assert team.settle().release().stage is Stage.EXPIRED


@pytest.mark.parametrize("make", [dispatched, dispatched_early])
def test_p1_an_apply_that_has_begun_does_not_expire(make):
    assert make().apply().wait(8 * DAY).apply("db").settle().release().stage is Stage.APPLIED


@pytest.mark.parametrize("make", [dispatched, dispatched_early])
def test_p1_a_claim_for_a_release_that_has_ended_is_refused(make):
    team = make()
    plan, job = team.plan(), team.job()
    team.press(Verb.DISCARD).settle("none")
    assert team.claim(plan=plan, job=job) is Bar.RELEASE_ENDED


@pytest.mark.parametrize("make", [dispatched, dispatched_early])
def test_p9_a_discard_that_is_on_record_stops_a_claim_that_comes_before_its_pass(make):
    team = make()
    assert team.press(Verb.DISCARD).claim() is Bar.RELEASE_ENDED
    assert (team.settle().releases[0].stage, team.has()) == (Stage.DISCARDED, "a")
    assert bool(team.standings["app"].turned_down) == (make is dispatched)


def test_p1_a_claim_for_a_release_that_is_long_gone_is_refused():
    team = dispatched()
    plan, job = team.plan(), team.job()
    team.press(Verb.PLAN).settle("plan")
    assert team.claim(plan=plan, job=job) is Bar.RELEASE_ENDED


def test_p1_only_the_open_job_of_the_release_can_claim():
    team = dispatched()
    assert team.claim(job=team.jobs[team.plan().job]) is Bar.RELEASE_ENDED


def test_p1_a_plan_before_merge_that_has_been_overtaken_is_refused():
    team = dispatched_early()
    plan, job = team.plan(), team.job()
    team.standings["db"].epoch += 1
    assert team.claim(plan=plan, job=job) is Bar.OVERTAKEN
    assert team.settle("none").releases[0].stage is Stage.REPLACED


def test_p1_the_first_claim_before_merge_locks_every_root_or_none():
    team = Team(app="a", db="a", dev=EARLY)
    for edits in ({"app": "b"}, {"db": "b", "app": "a a"}):
        team.ask(team.open(**edits), Verb.APPLY).settle("plan")
    assert isinstance(team.claim("app"), Granted) and team.claim("db") is Bar.LOCKED
    assert team.standings["db"].locked_by is None


def test_p1_the_first_claim_before_merge_looks_at_the_pull_request_again():
    team = dispatched_early()
    team.github.ready = dataclasses.replace(team.github.ready, draft=True)
    assert team.claim().objection is Objection.NOT_READY
    assert dispatched_early().close(1).claim() is Bar.RELEASE_ENDED


def test_p1_a_plan_that_is_overtaken_while_its_claim_is_under_way_is_not_granted():
    team = Team(app="a", db="^prod_net", prod_net="a", dev=UNATTENDED, prod=UNATTENDED)
    team.merge(app="a b", db="^prod_net b").settle("plan").merge(prod_net="b").settle("plan").apply()
    assert team.claim("db", meanwhile=lambda: team.apply("prod_net")) is Bar.NOT_YET
    assert (team.claim("db"), team.plan("db").left) == (Bar.LEFT, Departure.OVERTAKEN)


def test_a_claim_loads_the_other_roots_only_when_something_has_moved():
    team = dispatched()

    def narrow(root):
        plan = team.plan(root)
        return claims.concerns_one_root(team.load(plan.subject, plan.id), plan, team.tip.id)

    assert not narrow("app")
    team.claim()
    assert narrow("app") and narrow("db")
    team.push()
    assert narrow("app") and not narrow("db")
    assert team.settle() and narrow("db")


@pytest.mark.parametrize(
    ("fault", "bar"),
    [
        ("mocked", Bar.MOCKED),
        ("unchecked", Bar.UNCHECKED),
        ("denied", Bar.DENIED),
        ("local", Bar.UNSAFE),
        ("targeted", Bar.UNSAFE),
    ],
)
def test_p1_the_claim_itself_refuses_a_plan_that_should_never_have_been_dispatched(fault, bar):
    team = dispatched().apply()
    plan = team.plan("db")
    plan.report = replace(plan.report, **FAULTS[fault])
    assert (team.claim("db"), plan.state) == (bar, PlanState.REPORTED)


@pytest.mark.parametrize("lost", ["bundle", "bundle_key"])
def test_p1_there_is_no_fallback_when_the_saved_plan_is_gone(lost):
    team = dispatched()
    setattr(team.plan(), lost, None)
    assert team.claim() is Bar.BUNDLE_GONE
    assert team.job().failure and team.plan().subject in team.due


@pytest.mark.parametrize(
    ("protection", "settings", "reviewed", "unreviewed"),
    [
        (None, UNATTENDED, Stage.REFUSED, Stage.REFUSED),
        (REVIEWED, {}, Stage.DISPATCHED, Stage.NEEDS_BUTTON),
        (Protection(), {}, Stage.NEEDS_BUTTON, Stage.NEEDS_BUTTON),
        (Protection(), UNATTENDED, Stage.DISPATCHED, Stage.NEEDS_BUTTON),
        (None, {"github_environment": None}, Stage.NEEDS_BUTTON, Stage.NEEDS_BUTTON),
        (None, {"github_environment": None, **UNATTENDED}, Stage.DISPATCHED, Stage.NEEDS_BUTTON),
    ],
)
def test_who_approves_an_apply(protection, settings, reviewed, unreviewed):
    team = guarded(protection, **settings)
    assert team.release().stage is reviewed
    assert team.push(app="b c").settle("plan").release().stage is unreviewed
    assert team.release().unreviewed == {"app": ["app+c"]}


@pytest.mark.parametrize(
    ("protection", "settings", "reviews", "verdict"),
    [
        (REVIEWED, {}, {"rita": "approved"}, ["rita"]),
        (REVIEWED, {}, {"tim": "approved"}, ["tim"]),
        (REVIEWED, {}, {"alice": "approved"}, ["alice"]),
        (REVIEWED, {}, {}, Objection.NO_REVIEW),
        (REVIEWED, UNATTENDED, {}, Objection.NO_REVIEW),
        (REVIEWED, {}, {"rita": "rejected"}, Objection.NO_REVIEW),
        (REVIEWED, {}, {"root": "approved"}, Objection.NO_REVIEW),
        (REVIEWED, NOT_SELF, {"alice": "approved"}, Objection.DENIED),
        (NO_SELF_REVIEW, {}, {"alice": "approved"}, Objection.DENIED),
        (NO_SELF_REVIEW, {}, {"pat": "approved"}, Objection.DENIED),
        (NO_SELF_REVIEW, {}, {"alice": "approved", "root": "approved"}, Objection.DENIED),
        (NO_SELF_REVIEW, {}, {"alice": "approved", "pat": "rejected"}, Objection.DENIED),
        (NO_SELF_REVIEW, {}, {"alice": "approved", "pat": "approved"}, ["alice", "pat"]),
        (NO_SELF_REVIEW, {}, {"rita": "approved"}, ["rita"]),
    ],
)
def test_p1_the_claim_verifies_the_approval_in_githubs_dialog(protection, settings, reviews, verdict):
    team = guarded(protection, ["pat"], **settings)
    for login, state in reviews.items():
        team.review(state, login=login)
    answer = team.claim()
    assert (team.release().approved_by if isinstance(answer, Granted) else answer.objection) == verdict
    bypass = [("bypass", [None, *reviews][-1])] if verdict is Objection.NO_REVIEW else []
    assert on_record(team, "bypass") == bypass


def test_p1_a_refusal_is_final_even_if_the_approval_follows():
    team = guarded(REVIEWED)
    assert team.claim() == Refused(Objection.NO_REVIEW) and team.review().claim() is Bar.RELEASE_ENDED


@pytest.mark.parametrize(
    ("change", "objection"),
    [
        (lambda team: team.github.permissions.update(bob="read"), Objection.DENIED),
        (lambda team: team.github.permissions.update(owner="read"), Objection.DENIED),
        (lambda team: team.github.protections.update({"dev-cd": None}), Objection.NO_ENVIRONMENT),
    ],
)
@pytest.mark.parametrize("begun", [False, True])
def test_p1_every_claim_checks_the_approval_once_more(change, objection, begun):
    team = Team(app="a", db="a").merge(app="denied", db="denied").settle()
    team.press(Verb.WAIVE, login="owner").settle().press(Verb.APPLY).settle("plan")
    change(team.apply() if begun else team)
    assert not isinstance(team.claim("db"), Granted) and team.release().refused.objection is objection


def test_p1_reviewers_who_are_taken_away_leave_no_approval_behind():
    team = guarded(REVIEWED)
    team.github.protections.clear()
    assert (team.settle().release().refused, team.has()) == (Refused(Objection.NO_BUTTON), "a")


@pytest.mark.parametrize("edit", [{"apply": "never"}, {"github_environment": "other"}])
def test_p1_a_job_that_was_sent_under_other_settings_is_refused(edit):
    team = dispatched_early().push(dev=edit)
    assert team.settle("none").releases[0].refused == Refused(Objection.SETTINGS_CHANGED)


@pytest.mark.parametrize(
    ("settings", "logins", "lack"),
    [
        ({}, ["alice"], None),
        ({}, ["reader"], Lack.WRITE),
        ({"approvers": ("acme/ops",)}, ["bob"], Lack.LISTED),
        ({"approvers": ("acme/ops",)}, ["tim"], None),
        (NOT_SELF, ["bob"], None),
        (NOT_SELF, ["pat"], Lack.DISTANCE),
        (NOT_SELF, ["alice", "alice"], Lack.DISTANCE),
        (NOT_SELF, ["reader", "alice"], Lack.DISTANCE),
        (NOT_SELF, ["alice", "pat"], None),
    ],
)
def test_who_can_press_apply_and_two_authors_count_as_one_who_is_not(settings, logins, lack):
    team = guarded(Protection(), ["pat"], **settings)
    for login in logins:
        team.press(Verb.APPLY, login=login).settle()
    assert [each.lack for each in team.refusals.get(team.requests[-1], ())] == ([lack] if lack else [])
    assert team.has() == ("a" if lack else "b")
    assert lack or {team.release().pressed_by, *team.release().approved_by} == set(logins)


def test_an_authors_apply_for_an_earlier_plan_seconds_nothing():
    team = guarded(Protection(), ["pat"], **NOT_SELF).press(Verb.APPLY, login="alice").settle()
    assert team.press(Verb.PLAN).settle().press(Verb.APPLY, login="pat").settle().has() == "a"


@pytest.mark.parametrize(
    ("logins", "waived"), [(["alice"], False), (["bob"], False), (["alice", "pat"], True)]
)
def test_two_authors_together_can_waive(logins, waived):
    team = guarded(Protection(), ["pat"], "denied", policy_owners=("alice", "pat"), **NOT_SELF, **UNATTENDED)
    for login in logins:
        team.press(Verb.WAIVE, login=login).settle()
    assert team.has() == ("denied" if waived else "a")


@pytest.mark.parametrize("settings", [{}, NOT_SELF])
@pytest.mark.parametrize(("presser", "approved_by"), [("alice", []), ("pat", ["alice", "pat"])])
def test_another_authors_apply_lets_an_authors_approval_in_the_dialog_count(settings, presser, approved_by):
    team = guarded(NO_SELF_REVIEW, ["pat"], **settings).press(Verb.APPLY, login=presser).settle()
    release = team.review(login="alice").settle().release()
    assert release.stage is (Stage.APPLIED if approved_by else Stage.REFUSED)
    assert not approved_by or sorted({*release.approved_by, release.pressed_by} - {None}) == approved_by


@pytest.mark.parametrize(
    ("spoil", "stage"),
    [
        (lambda team: None, Stage.DISPATCHED),
        (lambda team: team.github.permissions.update(pat="read"), Stage.NEEDS_WAIVER),
        (lambda team: team.push(dev={"policy_owners": ("alice",)}), Stage.NEEDS_WAIVER),
        (lambda team: team.push(app="a denied more"), Stage.NEEDS_WAIVER),
        (lambda team: setattr(team.reviews[0], "head", "older"), Stage.NEEDS_WAIVER),
    ],
)
def test_a_release_inherits_a_waiver_only_while_it_would_count(spoil, stage):
    team = Team(app="a", dev={"policy_owners": ("alice", "acme/ops"), **NOT_SELF, **UNATTENDED})
    team.github.teams["pat"] = {"acme/ops"}
    number = team.open("alice", ["pat"], app="a denied")
    team.ask(number, Verb.WAIVE, "alice").ask(number, Verb.WAIVE, "pat").settle().close(number, merge=True)
    spoil(team)
    assert team.merge("pat", app=team.tip.files["app"] + " a").settle("plan").release().stage is stage
    assert on_record(team, "waiver inherited") == [("waiver inherited", "pat")] * (stage is Stage.DISPATCHED)


def test_p1_the_review_of_an_older_head_vouches_for_nothing():
    team = Team(app="a", dev=UNATTENDED)
    number = team.open(app="b")
    team.states[number] = dataclasses.replace(team.states[number], head="newer")
    release = team.close(number, merge=True).settle().release()
    assert (release.stage, release.included[0].acknowledged_by) == (Stage.NEEDS_BUTTON, ())


def test_p1_a_pull_request_vouches_only_for_commits_that_contain_it():
    team = Team(app="a", dev=UNATTENDED).merge(app="b")
    team.github.history = ["c0", "c2"]
    assert team.push().settle().release().stage is Stage.NEEDS_BUTTON and not team.release().included


@pytest.mark.parametrize(
    ("verb", "meanwhile", "why"),
    [
        (Verb.APPLY, lambda team: team.press(Verb.APPLY).settle("plan"), Futility.NOT_WAITING),
        (Verb.WAIVE, lambda team: team, Futility.NOT_WAITING),
        (Verb.UNLOCK, lambda team: team, Futility.NOT_WAITING),
        (Verb.PLAN, lambda team: team.press(Verb.APPLY).settle("plan").apply(), Futility.RELEASE_BEGUN),
        (Verb.PLAN, lambda team: team.press(Verb.APPLY).settle(), Futility.RELEASE_ENDED),
        (Verb.APPLY, lambda team: team.press(Verb.DISCARD).settle(), Futility.RELEASE_ENDED),
        (Verb.APPLY, lambda team: team.press(Verb.PLAN).settle(), Futility.OLD_RELEASE),
        (Verb.APPLY, lambda team: team.push(app="c").settle(), Futility.OLD_RELEASE),
    ],
)
def test_p1_a_button_counts_only_for_the_release_that_showed_it(verb, meanwhile, why):
    team = guarded(Protection())
    release, offer = team.release(), team.check().offer
    meanwhile(team)
    team.request(release.subject, verb, "owner", offer).look("dev")
    assert list(team.refusals[team.requests[-1]]) == [Futile(why)]


def test_a_button_of_a_release_that_is_no_longer_kept_is_answered():
    team = guarded(Protection())
    team.request(team.release().subject, Verb.APPLY, "bob", replace(team.check().offer, release="gone"))
    assert team.press(Verb.APPLY).look("dev").release().stage is Stage.DISPATCHED
    assert list(team.refusals[team.requests[-2]]) == [Futile(Futility.OLD_RELEASE)]


def test_a_click_on_a_release_is_answered_after_one_on_the_gate():
    team = dispatched_early().ask(1, Verb.ACKNOWLEDGE).press(Verb.DISCARD).look(1)
    assert team.releases[0].stage is Stage.DISCARDED


@pytest.mark.parametrize(("verb", "allowed"), [(Verb.PLAN, "tim"), (Verb.DISCARD, "bob")])
@pytest.mark.parametrize("login", ["tim", "bob"])
def test_planners_can_plan_again_and_approvers_can_discard(verb, allowed, login):
    team = guarded(Protection(), planners=("acme/ops", "alice"), approvers=("bob",))
    assert team.press(verb, login=login).settle().releases[0].ended_by == (
        login if login == allowed else None
    )


def rule(team, job, run=None, attempt=1, under=None):
    with team.deciding(team.release().subject) as snapshot:
        under = under or job.github_environment.upper()
        return deployments.own_run(snapshot, job, run or job.run_id, attempt, under, team.github)


def test_the_protection_rule_lets_in_only_the_run_that_was_dispatched():
    team = Team(["dev"], app="a").merge(app="b").settle("none")
    planning = team.job()
    assert rule(team, planning) is Ruling.PLAN
    job = team.settle().job()
    assert rule(team, job) is Ruling.APPLY and not team.due
    wrong = [{"run": 99}, {"attempt": 2}, {"under": "dev-ci"}]
    others = [rule(team, planning), rule(team, None, 1, 1, "dev-cd"), *(rule(team, job, **w) for w in wrong)]
    assert set(others) == {Ruling.NOT_WANTED}
    team.github.protections["dev-cd"] = None
    assert rule(team, job) == Refused(Objection.NO_ENVIRONMENT)
    team.github.protections["dev-cd"] = REVIEWED
    assert team.settle().release().stage is Stage.REFUSED


@pytest.mark.parametrize(
    ("under", "ruling"),
    [
        ("Dev-CD", Ruling.OTHER_DURING_RELEASE),
        ("test-ci", Ruling.OTHER_ALLOWED),
        ("prod-cd", Ruling.OTHER),
        ("pages", Ruling.OTHER_ALLOWED),
        ("unknown", Ruling.OTHER),
    ],
)
def test_the_protection_rule_lets_in_other_workflows_only_where_allowed_and_idle(under, ruling):
    allow = {"other_workflows": "allow"}
    team = Team(app="a", test_app="a", prod_app="a", dev=allow, test=allow).merge(app="b").settle()
    settings = parse_settings(b"environments: {pages: {other_workflows: allow}}", "plangate.yml")
    assert deployments.other_run(team.load(REPOSITORY), under, team.tip.roots, settings) is ruling


def test_p8_a_refused_claim_and_a_bypass_are_on_record():
    team = guarded(REVIEWED)
    reason, about = str(team.claim()), {"release": team.release().id, "run": team.job().run_id}
    refusal = about | {"root": "app", "plan": team.plan().id, "reason": reason}
    assert [each.details for each in team.entries[-2:]] == [about, refusal]


@pytest.mark.parametrize(("settings", "times"), [({}, 2), ({"github_environment": None, **UNATTENDED}, 0)])
def test_p1_githubs_reviews_are_read_only_for_an_apply_and_its_own_environment(settings, times):
    team, asked = Team(["dev"], app="a", dev=settings).merge(app="b").settle("none"), []
    team.github.run_reviews = lambda *question: asked.append(question) or []
    team.stop(team.job()).settle()
    assert team.plan().report.errors[0].summary == "The run ended."
    team.press(Verb.PLAN).settle("plan").claim()
    assert team.stop(team.job()).settle() and asked == [(team.job().run_id, "dev-cd")] * times


ALICE = Person("alice", "write")


@pytest.mark.parametrize(
    ("facts", "act"),
    [({"pressed": ALICE}, Act.APPLY), ({"pressed": None, "waived_by": [(ALICE, ())]}, Act.WAIVE)],
)
def test_p1_what_an_author_gave_alone_stops_counting_once_authors_are_barred(facts, act):
    environment = root(policy_owners=("alice",), **NOT_SELF).environment
    usual = {
        "environment": environment,
        "protection": Protection(),
        "unreviewed": False,
        "authors": ["alice"],
    }
    denial = may_dispatch(ApprovalFacts(**usual, **facts)).denial
    assert (denial.act, denial.lack) == (act, Lack.DISTANCE)


def test_p1_a_job_that_has_ended_cannot_claim():
    team = dispatched().apply()
    team.job().state = JobState.ENDED
    assert team.claim("db") is Bar.RELEASE_ENDED


def test_p1_neither_the_rule_nor_the_claim_lets_in_a_job_under_another_github_environment():
    team = dispatched_early().push(dev={"github_environment": "other"})
    assert team.claim() == rule(team, team.job()) == Refused(Objection.SETTINGS_CHANGED)


def test_the_protection_rule_stops_a_job_that_no_open_release_wants():
    team = dispatched()
    job, team.release().job = team.job(), None
    assert rule(team, job) is Ruling.NOT_WANTED


@pytest.mark.parametrize(("protection", "login"), [(REVIEWED, "alice"), (NO_SELF_REVIEW, "rita")])
def test_an_apply_that_no_approval_needed_is_not_named_as_a_second(protection, login):
    team = guarded(protection).push(app="c").settle().press(Verb.APPLY).press(Verb.APPLY, login="carol")
    team.requests[-1].halves = list(team.requests[-1].offer.roots)
    assert team.settle().review(login=login).settle().release().approved_by == [login]


def test_a_waiver_from_an_author_alone_is_not_inherited_once_authors_are_barred():
    team = Team(app="a", dev={"policy_owners": ("alice",)})
    team.ask(team.open("alice", app="denied"), Verb.WAIVE, "alice").settle().close(1, merge=True)
    assert team.push(dev=NOT_SELF).settle().release().stage is Stage.NEEDS_WAIVER


def test_a_pull_requests_own_lock_does_not_overtake_its_next_apply():
    team = dispatched_early().settle()
    team.edits[1] = {"app": "b c", "db": "b"}
    team.due.add(team.release().subject)
    assert team.settle().ask(1, Verb.APPLY).settle().has() == "b c"
    assert team.verdicts[1].conclusion == "success" and all(each.settled for each in team.verdicts[1].roots)


def test_no_pull_request_is_planned_while_its_root_is_being_applied():
    team = dispatched().apply()
    assert team.verdicts[team.open(db="c")].blocks == {Block.BEING_APPLIED}
    assert not any(plan.subject.pulls == (2,) for plan in team.plans.values())


def test_a_narrow_snapshot_never_passes_a_root_that_it_left_out_for_a_new_one():
    team = dispatched()
    with pytest.raises(KeyError, match="db was not loaded"):
        team.load(team.release().subject, team.plan().id).standing("db")


@pytest.mark.parametrize(("granted", "refusals", "accepted"), [(0, 0, True), (1, 1, True), (0, 1, False)])
def test_p8_a_request_is_accepted_unless_all_of_it_is_refused(granted, refusals, accepted):
    team = dispatched().press(Verb.DISCARD)
    snapshot, request = team.load(team.release().subject), team.requests[-1]
    snapshot.answer(request, request.offer.roots[:granted], *[Futile(Futility.OLD_PLAN)] * refusals)
    assert (request.accepted, len(snapshot.entries)) == (accepted, accepted)
