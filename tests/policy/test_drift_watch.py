"""When an environment is checked for drift, and what its buttons do."""

import pytest

from plangate.config.rules import Schedule
from plangate.policy.access import Lack
from plangate.policy.commands import Command, Verb
from plangate.policy.drift import Gap, Verdict
from plangate.policy.drift_watch import switch_off, watch
from plangate.policy.notices import Notice, Topic
from plangate.policy.objections import Futility
from plangate.policy.offer import Offer, Shown
from plangate.policy.records import JobState
from plangate.policy.subject import Kind
from plangate.protocol.messages import Checkout
from plangate.terraform.report import Diagnostic
from tests.policy.plans import plan
from tests.policy.pull_requests import CREATE, DAY, HOUR, Passes, root


class Watch(Passes):
    """It begins shortly after midnight, with two applied roots and a check at eight every day."""

    def __init__(self, **settings):
        super().__init__(Kind.DRIFT, "dev")
        self.roots = {name: root(name, **settings) for name in ("app", "web")}
        for name in self.roots:
            self.snapshot.standing(name).inputs = "inputs"
        self.look()

    def look(self, later=1, tip="tip"):
        checkout, schedule = Checkout(commit=tip, tree="tree"), Schedule(cron="0 8 * * *")
        self.states = watch(self.begin(later), checkout, self.roots, schedule, self.github)
        return self

    def report(self, drifted=None):
        self.deliver(plan(changes=(CREATE,)).report, only=drifted or "no root")
        self.deliver(plan(changes=()).report)
        return self.look()

    def press(self, verb, by="writer"):
        self.request(Command(verb), by, Offer(commit="tip", roots=(Shown(root="app"), Shown(root="web"))))
        return self.look().refusals

    @property
    def found(self):
        return {name: each.gap or each.verdict for name, each in self.snapshot.drift.findings.items()}


def test_each_scheduled_time_gives_one_run_and_so_do_all_that_were_missed():
    dev = Watch()
    assert (dev.planned, dev.snapshot.timers) == ([], [8 * HOUR])
    assert dev.look(8 * HOUR - dev.snapshot.now).look().planned == ["app", "web"]
    [job] = dev.snapshot.jobs.values()
    assert (job.save, job.checkout.commit, dev.snapshot.timers) == (False, "tip", [])
    job.run_id, drift = 7, dev.snapshot.drift
    assert (dev.report().snapshot.timers, dev.snapshot.live_plans) == ([DAY + 8 * HOUR], [])
    assert (drift.checked_at, drift.commit, drift.run_id) == (8 * HOUR, "tip", 7)
    assert len(dev.look(3 * DAY).report().look().planned) == 4


def test_new_drift_is_announced_once_and_a_root_that_has_gone_is_forgotten():
    dev = Watch().look(DAY).report("app")
    assert dev.found == {"app": Verdict.CHANGED, "web": Verdict.CLEAN}
    assert dev.snapshot.notices == [Notice(topic=Topic.DRIFT, environment="dev", commit="tip", roots=["app"])]
    assert dev.look(DAY).report("app").snapshot.notices == []
    del dev.look(DAY).roots["app"]
    assert dev.report("app").found == {"web": Verdict.CLEAN}


@pytest.mark.parametrize(
    ("field", "gap"), [("locked_by", Gap.LOCKED), ("release", Gap.RELEASING), ("applying", Gap.RELEASING)]
)
def test_a_busy_root_is_skipped_and_planned_as_soon_as_it_is_free(field, gap):
    dev = Watch()
    setattr(dev.snapshot.standing("app"), field, 1)
    assert (dev.look(DAY).report().found, dev.planned) == ({"app": gap, "web": Verdict.CLEAN}, ["web"])
    setattr(dev.snapshot.standing("app"), field, None)
    assert (dev.look().report().found["app"], dev.planned) == (Verdict.CLEAN, ["web", "app"])


def test_p6_a_check_ends_at_once_if_no_root_is_free_or_the_plan_environment_is_missing():
    dev = Watch().look(DAY).report("app")
    dev.snapshot.standing("app").locked_by = dev.snapshot.standing("web").locked_by = 12
    drift = dev.look(DAY).snapshot.drift
    assert (drift.checked_at, drift.commit, drift.job, drift.run_id) == (dev.snapshot.now, "tip", None, None)
    assert [each.verdict for each in drift.findings.values()] == [Verdict.CHANGED, Verdict.UNKNOWN]

    dev = Watch()
    dev.github.protections["dev-ci"] = None
    assert set(dev.look(DAY).found.values()) == {Verdict.FAILED}
    assert [job.state for job in dev.look().snapshot.jobs.values()] == [JobState.ENDED]
    assert "dev-ci does not exist" in dev.snapshot.plans[0].report.errors[0].summary


def test_p8_the_buttons_are_for_planners_and_on_record():
    dev = Watch(planners=("acme/platform",))
    dev.github.teams["ann"] = {"acme/platform"}
    assert (dev.press(Verb.PLAN), dev.press(Verb.PUT_BACK, "reader")) == ([Lack.LISTED], [Lack.WRITE])
    assert (dev.press(Verb.PUT_BACK, "ann"), dev.planned) == ([Futility.NOTHING_TO_PUT_BACK], [])
    assert (dev.press(Verb.PLAN, "ann"), dev.audit) == ([], [("plan", "ann")])
    assert (dev.report("app").press(Verb.PUT_BACK, "ann"), dev.audit) == ([], [("put back", "ann")])
    assert [name for name, state in dev.states.items() if state.queued] == ["app"]
    assert dev.snapshot.requests[-1].granted == [Shown(root="app")]
    assert (dev.press(Verb.PUT_BACK, "ann"), dev.planned) == ([Futility.NOTHING_TO_PUT_BACK], ["app", "web"])
    dev.snapshot.standing("app").set_aside = "discarded release"
    assert dev.press(Verb.PUT_BACK, "ann") == []


def test_nothing_is_decided_on_a_tip_that_the_standings_do_not_describe():
    dev = Watch().look(DAY, tip="other")
    assert (dev.states, dev.planned, dev.woken) == (None, [], {Kind.DRIFT})


def test_removing_the_schedule_cancels_the_check_and_refuses_its_buttons():
    dev = Watch().look(DAY)
    dev.request(Command(Verb.PLAN), "writer", Offer(commit="tip"))
    switch_off(dev.begin())
    assert dev.refusals == [Futility.NO_DRIFT_SCHEDULE]
    assert [job.state for job in dev.snapshot.jobs.values()] == [JobState.UNWANTED]


def test_a_plan_that_a_release_overtook_keeps_the_last_finding_and_is_made_again():
    dev = Watch().look(DAY).report("app").look(DAY)
    dev.snapshot.standing("app").applying = "release"
    finding = dev.report().snapshot.drift.findings["app"]
    assert (finding.verdict, finding.gap) == (Verdict.CHANGED, Gap.OVERTAKEN)
    dev.snapshot.standing("app").applying = None
    assert dev.look().planned[4:] == ["app"]


def test_a_root_that_has_not_moved_since_its_finding_waits_for_the_schedule():
    dev = Watch()
    vars(dev.snapshot.standing("app")).update(epoch=2, settled_at=500)
    dev.look(DAY).deliver(plan(diagnostics=(Diagnostic(severity="error", stage="init", summary=""),)).report)
    assert (dev.look().look().found["app"], len(dev.planned)) == (Verdict.FAILED, 2)
    assert dev.snapshot.drift.findings["app"].plan == dev.snapshot.plans[0].id
