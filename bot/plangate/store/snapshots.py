"""Loading a subject's snapshot, and saving what was decided on it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from sqlalchemy import ColumnElement, func, select

from plangate.policy.commands import Verb
from plangate.policy.plan import Plan
from plangate.policy.records import (
    CheckWrite,
    DriftWatch,
    Job,
    JobState,
    KnownRepository,
    Pull,
    Push,
    QueuedNotice,
    Release,
    Request,
    Review,
)
from plangate.policy.snapshot import Snapshot
from plangate.policy.standing import Standing
from plangate.policy.subject import NOTICES, Kind, Subject
from plangate.store.lease import PARKED
from plangate.store.tables import (
    checks,
    drift,
    jobs,
    plans,
    pulls,
    releases,
    requests,
    reviews,
    roots,
    within,
    work,
)
from plangate.store.transaction import Records


class UnknownRepository(Exception):
    pass


@asynccontextmanager
async def deciding(records: Records, subject: Subject, plan: str | None = None) -> AsyncIterator[Snapshot]:
    """Gives a snapshot, and saves it unless the block raises."""
    snapshot = await load(records, subject, plan)
    loaded = [*snapshot.reviews, *filter(None, [snapshot.drift])]
    known = set(snapshot.standings)
    yield snapshot
    kept = [*snapshot.reviews, *filter(None, [snapshot.drift])]
    for gone in set(loaded) - set(kept):
        await records.session.delete(gone)
    # A root that was only looked at needs no row.
    new = [each for name, each in snapshot.standings.items() if name not in known and not each.is_blank]
    notices = [
        QueuedNotice(repository=subject.repository, notice=n, created_at=records.now)
        for n in snapshot.notices
    ]
    owned = [
        *snapshot.pulls.values(),
        *snapshot.releases,
        *snapshot.plans,
        *snapshot.jobs.values(),
        *snapshot.pushes,
    ]
    records.session.add_all([*kept, *new, *owned, *snapshot.entries, *notices])
    records.marked |= snapshot.due | ({NOTICES} if notices else set())
    records.urgent |= snapshot.urgent
    if snapshot.stale_roots:
        await records.wake_pulls(roots=snapshot.stale_roots)


async def load(records: Records, subject: Subject, plan: str | None = None) -> Snapshot:
    """With a plan's id, it leaves out the other roots, which keeps a call cheap among thousands."""
    repository = await records.session.get(KnownRepository, subject.repository)
    if repository is None:
        raise UnknownRepository
    snapshot = Snapshot(subject=subject, now=records.now, repository=repository)
    if subject.kind is Kind.DRIFT:
        snapshot.drift = next(iter(await records.all(DriftWatch, subject=subject)), None)
    snapshot.waiting = sorted(
        await records.all(Request, subject=subject, answered_at=None), key=lambda r: r.id
    )
    await _load_releases(records, snapshot)
    await _load_work(records, snapshot, plan)
    await _load_roots(records, snapshot)
    await _load_requests(records, snapshot)
    if plan is None:
        snapshot.checks = await records.all(CheckWrite, subject=subject, newest=True)
        for number in subject.pulls:
            snapshot.pushes = await records.all(Push, repository=subject.repository, pull=number)
    if subject.kind is Kind.REPOSITORY:
        snapshot.dormant = await _dormant(records, repository.tip)
    return snapshot


async def _load_releases(records: Records, snapshot: Snapshot) -> None:
    subject, ours = snapshot.subject, releases.c.subject == snapshot.subject
    last = select(func.max(releases.c.number)).where(ours).scalar_subquery()
    pressed_on = releases.c.commit.in_({request.offer.commit for request in snapshot.waiting})
    wanted = ~releases.c.settled
    wanted |= ours if subject.pulls else ours & ((releases.c.number == last) | pressed_on)
    found = await records.all(Release, wanted, repository=subject.repository)
    snapshot.releases = sorted(found, key=lambda release: release.number)


async def _load_work(records: Records, snapshot: Snapshot, plan: str | None) -> None:
    """The subject's plans and jobs that can still change, or that a check may have to show."""
    pressed_on = {request.offer.commit for request in snapshot.waiting}
    shown = [each for each in snapshot.own_releases if not each.settled or each.commit in pressed_on]
    unjudged = [snapshot.drift.job] if snapshot.drift and snapshot.drift.job else []
    if plan:
        snapshot.plans = await records.all(Plan, id=plan, subject=snapshot.subject)
        snapshot.only = {name for each in snapshot.plans for name in _around(snapshot, each)}
    else:
        in_use = plans.c.live | plans.c.release.in_([each.id for each in shown]) | plans.c.job.in_(unjudged)
        snapshot.plans = await records.all(Plan, in_use, subject=snapshot.subject)
    named = {*unjudged, *(each.job for each in shown), *(each.job for each in snapshot.plans)}
    found = await records.all(
        Job, (jobs.c.state != JobState.ENDED) | jobs.c.id.in_(named), subject=snapshot.subject
    )
    snapshot.jobs = {job.id: job for job in sorted(found, key=lambda job: job.created_at)}


def _around(snapshot: Snapshot, plan: Plan) -> list[str]:
    release, name = snapshot.release(plan.release), plan.root.name
    return [name, *plan.root.depends_on, *(release.dependants.get(name, ()) if release else ())]


async def _load_roots(records: Records, snapshot: Snapshot) -> None:
    """The standings, the reviews that the subject needs, and the pull requests that those belong to."""
    subject, only, ours = snapshot.subject, snapshot.only, {"repository": snapshot.repository.id}
    few = [] if only is None else [roots.c.name.in_(only)]
    snapshot.standings = {each.name: each for each in await records.all(Standing, *few, **ours)}
    few = [] if only is None else [reviews.c.root.in_(only)]
    if subject.pulls:
        few.append(reviews.c.pull.in_(subject.pulls))
    elif subject.kind is not Kind.GROUP:
        merged = select(pulls.c.number).filter_by(**ours).where(pulls.c.merge_commit.is_not(None))
        few.append(reviews.c.pull.in_(merged))
    snapshot.reviews = await records.all(Review, *few, **ours)
    numbers = {*subject.pulls, *(review.pull for review in snapshot.reviews)}
    numbers |= {pull.number for release in snapshot.own_releases for pull in release.included}
    wanted: ColumnElement[bool] = pulls.c.number.in_(numbers)
    wanted = wanted | pulls.c.open if subject.kind in (Kind.REPOSITORY, Kind.GROUP) else wanted
    snapshot.pulls = {pull.number: pull for pull in await records.all(Pull, wanted, **ours)}


async def _load_requests(records: Records, snapshot: Snapshot) -> None:
    """All of a pull request's, since they hold its acknowledgements. Of others, those that a check shows."""
    times = [each.created_at for each in snapshot.own_releases]
    times += [snapshot.drift.checked_at or 0] if snapshot.drift else []
    since = 0 if snapshot.subject.pulls else min(times, default=snapshot.now)
    answered = await records.all(Request, requests.c.answered_at >= since, subject=snapshot.subject)
    snapshot.requests = sorted([*answered, *snapshot.waiting], key=lambda request: request.id)
    if snapshot.subject.pulls and any(each.command.verb is Verb.PLAN for each in snapshot.requests):
        asked = (
            select(*plans.c["root", "created_at"]).filter_by(subject=snapshot.subject).order_by("created_at")
        )
        snapshot.last_planned = {root.name: time for root, time in await records.session.execute(asked)}


async def _dormant(records: Records, tip: str | None) -> set[Subject]:
    """Parked work, drift schedules, and the subjects that have a check running on the tip."""
    ours = {"repository": records.repository_id}
    parked = select(work.c.subject).where(work.c.due_at >= PARKED, within(work, records.repository_id))
    running = select(checks.c.subject).filter_by(commit=tip, newest=True, completed=False, **ours)
    return set(
        await records.session.scalars(parked.union(running, select(drift.c.subject).filter_by(**ours)))
    )
