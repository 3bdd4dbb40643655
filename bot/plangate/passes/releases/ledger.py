"""What each step of a release means for the record of its roots."""

from collections.abc import Collection, Mapping, Sequence

from plangate.policy.notices import Notice, Topic
from plangate.policy.plan import PlanState, is_overtaken
from plangate.policy.release import Stage
from plangate.source.root import Root
from plangate.store.notices import announce
from plangate.store.records import Records
from plangate.store.subject import Kind
from plangate.store.tables import JobRow, JobState, PlanRow, ReleaseRow, ReviewRow


async def move(records: Records, release: ReleaseRow, stage: Stage, by: str | None = None) -> None:
    if stage is release.stage:
        return
    was_applying = release.stage is Stage.APPLYING
    release.stage, release.changed_at = stage, records.now
    await _announce(records, release)
    if stage.active:
        return
    release.holds, release.ended_by = stage.holds and not release.subject.pulls, by
    records.audit(release.subject, f"release {stage}", by, release=release.id, commit=release.commit)
    plans = await records.release_plans(release.id)
    for plan in plans:
        plan.retire()
    job = await records.find(JobRow, release.job or "")
    if job and job.state is JobState.OPEN:
        # A run that has applied something is left to finish by itself.
        job.state = JobState.ENDED if was_applying else JobState.UNWANTED
    if was_applying:
        rows = await records.roots([plan.root.name for plan in plans])
        for row in rows.values():
            if row.applying == release.id:
                row.applying = None
        await _make_stale(records, rows.keys() | await _overtake_dependants(records, release, plans))
    # Other environments and waves may have waited for this.
    records.due(Kind.REPOSITORY)


async def claim(records: Records, release: ReleaseRow, plan: PlanRow) -> None:
    if release.stage is not Stage.APPLYING:
        changing = [row.root.name for row in await records.release_plans(release.id) if row.plan.has_changes]
        for row in (await records.roots(changing)).values():
            row.applying = release.id
        for row in (await records.roots(release.locks)).values():
            row.locked_by = release.subject.pulls[0]
        await _make_stale(records, [*changing, *release.locks])
        await move(records, release, Stage.APPLYING)
        records.marked.add(release.subject)
    root = (await records.roots([plan.root.name]))[plan.root.name]
    root.inputs, root.epoch = None, root.epoch + 1
    plan.state = PlanState.CLAIMED


async def settle(records: Records, release: ReleaseRow, plans: Sequence[PlanRow]) -> None:
    """These roots now match the release's commit."""
    plans = [plan for plan in plans if not plan.plan.partial]
    rows = await records.roots([plan.root.name for plan in plans])
    for plan in plans:
        row = rows[plan.root.name]
        row.commit, row.inputs, row.settled_at = release.commit, plan.root.inputs, records.now
        if row.wanted_at is not None and row.wanted_at <= plan.created_at:
            row.wanted_at = None
    await records.drop_reviews([pull.number for pull in release.included], list(rows))


async def settle_unchanged(records: Records, release: ReleaseRow, plans: Sequence[PlanRow]) -> None:
    standings = await records.standings()
    unchanged = [
        row
        for row in plans
        if row.report
        and not (row.plan.faulty or row.plan.has_changes or is_overtaken(row.plan, standings[row.root.name]))
    ]
    await settle(records, release, unchanged)


async def want(records: Records, environment: str, roots: Collection[str]) -> None:
    """Has these roots released, although their inputs are as last applied."""
    for row in (await records.roots(roots)).values():
        row.wanted_at = records.now
    await records.lift_hold(environment)
    records.due(Kind.REPOSITORY)


async def unlock(records: Records, pull: int, roots: Mapping[str, Root]) -> list[str]:
    """Frees a pull request's roots. A release then offers to undo what the tip's `roots` lack."""
    freed = [row for row in await records.locked_roots() if row.locked_by == pull]
    for row in freed:
        row.locked_by = None
    for environment in {roots[row.name].environment.name for row in freed if row.name in roots}:
        await records.lift_hold(environment)
    names = [row.name for row in freed]
    await _make_stale(records, names)
    return names


async def _announce(records: Records, release: ReleaseRow) -> None:
    button, waiver = release.stage is Stage.NEEDS_BUTTON, release.stage is Stage.NEEDS_WAIVER
    waits = button or waiver or (release.stage is Stage.DISPATCHED and bool(release.reviewers))
    if release.stage is not Stage.FAILED and (release.announced or not waits):
        return
    release.announced = True
    plans = [row.plan for row in await records.release_plans(release.id) if row.plan.has_changes]
    failed = [plan for plan in plans if plan.state.unfinished]
    notice = Notice(
        topic=Topic.WAITING if waits else Topic.FAILED,
        environment=release.environment_name,
        commit=release.commit,
        roots=[plan.root.name for plan in failed or plans if plan.state is not PlanState.APPLIED],
        pulls=[pull.number for pull in release.included],
        waiver=waiver,
        button=button,
        reviewers=release.reviewers,
    )
    announce(records, notice)


async def _overtake_dependants(records: Records, release: ReleaseRow, plans: Sequence[PlanRow]) -> set[str]:
    """Even a failed apply may have changed the outputs that they read."""
    claimed = [plan.root.name for plan in plans if plan.state.claimed]
    dependants = {name for root in claimed for name in release.dependants.get(root, ())}
    for row in (await records.roots(dependants)).values():
        row.wanted_at, row.epoch = records.now, row.epoch + 1
        for pull in release.included:
            # With no digests: the next wave then knows its authors, and takes nothing for reviewed.
            if not await records.find(ReviewRow, (row.repository, pull.number, row.name)):
                records.add(ReviewRow(repository=row.repository, pull=pull.number, root=row.name, head=""))
    return dependants


async def _make_stale(records: Records, roots: Collection[str]) -> None:
    changed, records.urgent = set(roots), True
    # It finds the merge queue's entries, and the releases that are now due.
    records.due(Kind.REPOSITORY)
    for pull in await records.open_pulls():
        if not changed.isdisjoint(pull.roots):
            records.due(Kind.PULL, pull.number)
