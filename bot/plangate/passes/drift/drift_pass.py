"""One pass over an environment's drift: take in a check that has ended, begin one that is due, and report."""

from collections.abc import Mapping

from plangate.config.rules import Schedule
from plangate.config.schedule import next_time
from plangate.passes import check_runs, jobs
from plangate.passes.context import Visit
from plangate.passes.drift import drift_issue, drift_output, drift_requests
from plangate.passes.releases import release_pass
from plangate.policy.drift import RootState, deserves_another_look, is_news, judge, skip
from plangate.policy.notices import Notice, Topic
from plangate.protocol.messages import Checkout
from plangate.review.checks import drift_check as wording
from plangate.source.root import Root
from plangate.store import drift
from plangate.store.notices import announce
from plangate.store.records import Records
from plangate.store.subject import Kind
from plangate.store.tables import DriftRow, JobRow


async def follow(records: Records, roots: Mapping[str, Root]) -> None:
    """Marks the environments that have a schedule, and those that have just lost theirs."""
    for environment in {root.environment.name for root in roots.values() if root.environment.drift}:
        records.due(Kind.DRIFT, environment)
    records.marked.update(await drift.watched(records))


async def reconcile(visit: Visit) -> float | None:
    async with visit.records() as records:
        tip = (await records.repository()).tip
    if tip is None:
        return None
    survey = await visit.survey(tip)
    roots = {name: root for name, root in survey.roots.items() if root.environment.name == visit.subject.key}
    environment = next((root.environment for root in roots.values()), None)
    if environment is None or environment.drift is None:
        return await _switch_off(visit, tip)

    async with visit.records() as records:
        if not await drift.find(records, visit.subject):
            records.add(
                DriftRow(subject=visit.subject, repository=records.repository_id, scheduled_at=records.now)
            )
    await drift_requests.answer(visit, environment, roots, tip)
    checkout = Checkout(commit=tip, tree=survey.tree)
    again_in, begun = None, True
    # A job can end as soon as it is supervised, and the next is then due.
    while begun:
        await release_pass.end_without_environment(visit)
        again_in = await jobs.supervise(visit)
        async with visit.records() as records:
            if (await records.repository()).tip != tip:
                # Its roots' records have moved with it.
                records.marked.add(visit.subject)
                return None
            row = await drift.get(records, visit.subject)
            states = await drift.root_states(records, environment.name, roots, tip)
            row.findings = {name: finding for name, finding in row.findings.items() if name in roots}
            if row.job and not await records.awaits_plans(row.job):
                await _take_in(records, row, row.job, states)
            begun = row.job is None and _begin(records, row, states, environment.drift, checkout)

    next_at = next_time(environment.drift, row.scheduled_at)
    retry_in = await drift_output.publish(visit, environment, row, states, tip, next_at)
    # The end of a job that is running brings the next pass.
    return jobs.soonest(again_in, retry_in, None if row.job else max(next_at - visit.bot.db.now(), 0.01))


async def give_up(visit: Visit, error: str) -> None:
    async with visit.records() as records:
        tip = (await records.repository()).tip
    if tip:
        name = wording.check_name(visit.subject.key)
        await check_runs.publish(visit, name, wording.broken(tip, error))
        await check_runs.end_others(visit, [(name, tip)], wording.MOVED_ON)


def _begin(
    records: Records, row: DriftRow, states: Mapping[str, RootState], schedule: Schedule, checkout: Checkout
) -> bool:
    """The time is used up in the transaction that stores its job, so no replica or restart repeats it."""
    if row.asked or next_time(schedule, row.scheduled_at) <= records.now:
        row.asked, row.scheduled_at = False, records.now
        wanted = list(states)
    else:
        wanted = [name for name, found in row.findings.items() if deserves_another_look(found, states[name])]
    skipped = {
        name: skip(gap, states[name], row.findings.get(name))
        for name in wanted
        if (gap := states[name].obstacle)
    }
    row.findings = row.findings | skipped
    if roots := [states[name].root for name in wanted if name not in skipped]:
        standings = {name: state.standing for name, state in states.items()}
        row.job = jobs.ask_for_plans(records, row.subject, roots, standings, checkout).id
    elif skipped:
        row.checked_at, row.commit, row.run_id = records.now, checkout.commit, None
    return row.job is not None


async def _take_in(records: Records, row: DriftRow, job_id: str, states: Mapping[str, RootState]) -> None:
    job, found = await records.get(JobRow, job_id), {}
    for plan in await drift.job_plans(records, job_id):
        plan.retire()
        if (name := plan.root.name) in states:
            found[name] = judge(plan.plan, states[name], row.findings.get(name))
    # After a restore, its run may still be going.
    await jobs.drop_needless(records, row.subject)
    if news := sorted(name for name, finding in found.items() if is_news(finding, row.findings.get(name))):
        tip = (await records.repository()).tip or job.checkout.commit
        announce(records, Notice(topic=Topic.DRIFT, environment=row.subject.key, commit=tip, roots=news))
    row.findings, row.job = row.findings | found, None
    row.checked_at, row.commit, row.run_id = job.created_at, job.checkout.commit, job.run_id


async def _switch_off(visit: Visit, tip: str) -> float | None:
    await drift_requests.answer(visit, None, {}, tip)
    async with visit.records() as records:
        row = await drift.find(records, visit.subject)
        for plan in await records.live_plans(visit.subject):
            plan.retire()
        await jobs.drop_needless(records, visit.subject)
    again_in = await jobs.supervise(visit)
    await check_runs.end_others(visit, [], wording.MOVED_ON)
    if row:
        await drift_issue.end(visit, row)
        async with visit.records() as records:
            await records.session.delete(await drift.get(records, visit.subject))
    return again_in
