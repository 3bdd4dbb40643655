"""All that is decided in one pass over an environment's drift."""

from collections.abc import Mapping

from plangate.config.rules import Environment, Schedule
from plangate.config.schedule import next_time
from plangate.policy import jobs
from plangate.policy.access import Act, authorise, listed_for
from plangate.policy.commands import Verb
from plangate.policy.drift import RootState, can_put_back, deserves_another_look, is_news, judge, skip
from plangate.policy.lookups import Lookups
from plangate.policy.notices import Notice, Topic
from plangate.policy.objections import Futile, Futility
from plangate.policy.records import DriftWatch, Job, Request
from plangate.policy.releases import ledger
from plangate.policy.retiring import note_state
from plangate.policy.snapshot import Snapshot
from plangate.protocol.messages import Checkout
from plangate.source.root import Root


def watch(
    snapshot: Snapshot, tip: Checkout, roots: Mapping[str, Root], schedule: Schedule, lookups: Lookups
) -> dict[str, RootState] | None:
    """Takes in a check that has ended and begins one that is due. `roots` are the environment's."""
    if snapshot.repository.tip != tip.commit:
        # The standings now describe another commit than `roots`, so the pass starts again.
        snapshot.due.add(snapshot.subject)
        return None
    new = DriftWatch(subject=snapshot.subject, repository=snapshot.repository.id, scheduled_at=snapshot.now)
    drift = snapshot.drift = snapshot.drift or new
    drift.findings = {name: finding for name, finding in drift.findings.items() if name in roots}
    for request in snapshot.waiting:
        _answer(snapshot, drift, request, next(iter(roots.values())).environment, roots, lookups)
    states = _states(snapshot, roots)
    if drift.job and not jobs.awaited(snapshot, drift.job):
        _take_in(snapshot, drift, snapshot.jobs[drift.job], states)
    if drift.job is None:
        _begin(snapshot, drift, states, schedule, tip, lookups)
    if drift.job is None:
        snapshot.timers.append(next_time(schedule, drift.scheduled_at))
    return states


def switch_off(snapshot: Snapshot) -> None:
    for request in snapshot.waiting:
        snapshot.answer(request, [], Futile(Futility.NO_DRIFT_SCHEDULE))
    for plan in snapshot.live_plans:
        plan.retire()
    jobs.drop_needless(snapshot)


def _states(snapshot: Snapshot, roots: Mapping[str, Root]) -> dict[str, RootState]:
    return {
        name: RootState(
            root=root,
            standing=(standing := snapshot.standing(name)),
            releasing=standing.release is not None,
            queued=standing.is_due(root) and not standing.set_aside,
        )
        for name, root in roots.items()
    }


def _answer(
    snapshot: Snapshot,
    drift: DriftWatch,
    request: Request,
    environment: Environment,
    roots: Mapping[str, Root],
    lookups: Lookups,
) -> None:
    """Both buttons only ask for plans. The release's own approval decides whether one is applied."""
    person = lookups.person(request.login, listed_for(Act.PLAN, environment))
    if denial := authorise(Act.PLAN, person, environment):
        snapshot.answer(request, [], denial)
    elif request.command.verb is Verb.PUT_BACK:
        states = _states(snapshot, roots)
        ready = {name for name, finding in drift.findings.items() if can_put_back(finding, states[name])}
        if granted := [shown for shown in request.offer.roots if shown.root in ready]:
            ledger.want(snapshot, [shown.root for shown in granted])
            snapshot.answer(request, granted)
        else:
            snapshot.answer(request, [], Futile(Futility.NOTHING_TO_PUT_BACK))
    else:
        drift.asked = True
        snapshot.answer(request)


def _begin(
    snapshot: Snapshot,
    drift: DriftWatch,
    states: Mapping[str, RootState],
    schedule: Schedule,
    tip: Checkout,
    lookups: Lookups,
) -> None:
    """The scheduled time is used up together with storing its job, so no replica or restart repeats it."""
    if drift.asked or next_time(schedule, drift.scheduled_at) <= snapshot.now:
        drift.asked, drift.scheduled_at = False, snapshot.now
        wanted = list(states)
    else:
        wanted = [
            name for name, found in drift.findings.items() if deserves_another_look(found, states[name])
        ]
    skipped = {
        name: skip(gap, states[name], drift.findings.get(name))
        for name in wanted
        if (gap := states[name].obstacle)
    }
    drift.findings = drift.findings | skipped
    if roots := [states[name].root for name in wanted if name not in skipped]:
        job = jobs.ask_for_plans(snapshot, roots, tip, lookups)
        drift.job = job.id
        if job.failure:
            _take_in(snapshot, drift, job, states)
    elif skipped:
        drift.checked_at, drift.commit, drift.run_id = snapshot.now, tip.commit, None


def _take_in(snapshot: Snapshot, drift: DriftWatch, job: Job, states: Mapping[str, RootState]) -> None:
    found = {}
    for plan in (plan for plan in snapshot.plans if plan.job == job.id):
        plan.retire()
        if (name := plan.root.name) in states:
            if not states[name].has_overtaken(plan):
                note_state(snapshot, plan)
            found[name] = judge(plan, states[name], drift.findings.get(name))
    # After a restore, the job's run may still be going.
    jobs.drop_needless(snapshot)
    if news := sorted(name for name, finding in found.items() if is_news(finding, drift.findings.get(name))):
        tip = snapshot.repository.tip or job.checkout.commit
        snapshot.notices.append(
            Notice(topic=Topic.DRIFT, environment=drift.subject.key, commit=tip, roots=news)
        )
    drift.findings, drift.job = drift.findings | found, None
    drift.checked_at, drift.commit, drift.run_id = job.created_at, job.checkout.commit, job.run_id
