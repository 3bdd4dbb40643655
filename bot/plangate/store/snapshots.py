"""Loading a subject's snapshot, and saving what was decided on it.

Each alternative of a query's condition has an index of its own, so that loading does not slow down as the
history grows.
"""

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
from plangate.store.transaction import Records, add_push


class UnknownRepository(Exception):
    pass


@asynccontextmanager
async def deciding(records: Records, subject: Subject, plan: str | None = None) -> AsyncIterator[Snapshot]:
    """Gives a snapshot, and saves it unless the block raises."""
    snapshot = await load(records, subject, plan)
    loaded = [*snapshot.reviews, *filter(None, [snapshot.drift])]
    known, known_pushes = set(snapshot.standings), set(snapshot.pushes)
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
    # A webhook stores its push without waiting for the repository's turn, and may have been first.
    for push in set(snapshot.pushes) - known_pushes:
        await add_push(records.session, push)
    owned = [*snapshot.pulls.values(), *snapshot.releases, *snapshot.plans, *snapshot.jobs.values()]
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
        await _load_checks(records, snapshot)
        for number in subject.pulls:
            snapshot.pushes = await records.all(Push, repository=subject.repository, pull=number)
    if subject.kind is Kind.REPOSITORY:
        snapshot.dormant = await _dormant(records, repository.tip)
    return snapshot


async def _load_releases(records: Records, snapshot: Snapshot) -> None:
    subject, ours = snapshot.subject, releases.c.subject == snapshot.subject
    last = select(func.max(releases.c.number)).where(ours).scalar_subquery()
    wanted = (releases.c.repository == subject.repository) & ~releases.c.settled
    wanted |= ours if subject.pulls else ours & (releases.c.number == last)
    if pressed_on := {request.offer.commit for request in snapshot.waiting}:
        wanted |= ours & releases.c.commit.in_(pressed_on)
    snapshot.releases = sorted(await records.all(Release, wanted), key=lambda release: release.number)


async def _load_work(records: Records, snapshot: Snapshot, plan: str | None) -> None:
    """Loads the subject's plans and jobs that can still change, or that a check may have to show."""
    subject, pressed_on = snapshot.subject, {request.offer.commit for request in snapshot.waiting}
    shown = [each for each in snapshot.own_releases if not each.settled or each.commit in pressed_on]
    unjudged = [snapshot.drift.job] if snapshot.drift and snapshot.drift.job else []
    if plan:
        snapshot.plans = await records.all(Plan, id=plan, subject=subject)
        snapshot.only = {name for each in snapshot.plans for name in _around(snapshot, each)}
    else:
        live = (plans.c.subject == subject) & plans.c.live
        in_use = live | plans.c.release.in_([each.id for each in shown]) | plans.c.job.in_(unjudged)
        snapshot.plans = await records.all(Plan, in_use)
    named = {*unjudged, *(each.job for each in shown), *(each.job for each in snapshot.plans)}
    unended = (jobs.c.subject == subject) & jobs.c.state.in_([JobState.OPEN, JobState.UNWANTED])
    found = await records.all(Job, unended | jobs.c.id.in_(named))
    snapshot.jobs = {job.id: job for job in sorted(found, key=lambda job: job.created_at)}


async def _load_checks(records: Records, snapshot: Snapshot) -> None:
    """An environment has a check on most commits, so only those that may be written again are loaded."""
    subject = snapshot.subject
    ours = (checks.c.subject == subject) & checks.c.newest
    wanted: ColumnElement[bool] = ours
    if subject.kind in (Kind.RELEASE, Kind.DRIFT):
        commits = {snapshot.repository.tip, *(each.commit for each in snapshot.own_releases)}
        in_use = select(checks.c.id).filter_by(repository=subject.repository)
        running = select(checks.c.id).where(ours, ~checks.c.completed)
        unconfirmed = select(checks.c.id).where(ours, checks.c.completed, checks.c.shown_at.is_(None))
        wanted = checks.c.id.in_(in_use.where(checks.c.commit.in_(commits)).union(running, unconfirmed))
    found = await records.all(CheckWrite, wanted)
    snapshot.checks = [each for each in found if each.newest and each.subject == subject]


def _around(snapshot: Snapshot, plan: Plan) -> list[str]:
    release, name = snapshot.release(plan.release), plan.root.name
    return [name, *plan.root.depends_on, *(release.dependants.get(name, ()) if release else ())]


async def _load_roots(records: Records, snapshot: Snapshot) -> None:
    """Loads the standings, the reviews that the subject needs, and those reviews' pull requests."""
    subject, only, ours = snapshot.subject, snapshot.only, {"repository": snapshot.repository.id}
    few: list[ColumnElement[bool]] = [] if only is None else [roots.c.name.in_(only)]
    snapshot.standings = {each.name: each for each in await records.all(Standing, *few, **ours)}
    few = [] if only is None else [reviews.c.root.in_(only)]
    if subject.pulls:
        few.append(reviews.c.pull.in_(subject.pulls))
    elif subject.kind is not Kind.GROUP:
        merged: ColumnElement[bool] = pulls.c.merge_commit.is_not(None)
        # The repository's pass may find that an open one has been merged.
        merged = merged | pulls.c.open if subject.kind is Kind.REPOSITORY else merged
        few.append(select(pulls).filter_by(number=reviews.c.pull, **ours).where(merged).exists())
    snapshot.reviews = await records.all(Review, *few, **ours)
    numbers = {*subject.pulls, *(review.pull for review in snapshot.reviews)}
    numbers |= {pull.number for release in snapshot.own_releases for pull in release.included}
    found = await records.all(Pull, pulls.c.number.in_(numbers), **ours)
    if subject.kind in (Kind.REPOSITORY, Kind.GROUP):
        found += await records.all(Pull, open=True, **ours)
    snapshot.pulls = {pull.number: pull for pull in found}


async def _load_requests(records: Records, snapshot: Snapshot) -> None:
    """A pull request needs all of them for its acknowledgements. Others need those that a check shows."""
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
    """Gives parked work, drift schedules, and the subjects that have a check running on the tip."""
    ours = {"repository": records.repository_id}
    parked = select(work.c.subject).where(work.c.due_at >= PARKED, within(work, records.repository_id))
    running = select(checks.c.subject).filter_by(commit=tip, newest=True, completed=False, **ours)
    return set(
        await records.session.scalars(parked.union(running, select(drift.c.subject).filter_by(**ours)))
    )
