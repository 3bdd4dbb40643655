"""Loading a subject's snapshot, and saving what was decided on it.

Each alternative of a query's condition has an index of its own, so that loading does not slow down as the
history grows. The queries that every pass needs are made once.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache

from sqlalchemy import ColumnElement, Select, Table, bindparam, func, select

from plangate.policy.commands import Verb
from plangate.policy.plan import Plan, PlanState
from plangate.policy.pull_records import Pull, Push, Review
from plangate.policy.records import (
    CheckWrite,
    DriftWatch,
    Job,
    JobState,
    KnownRepository,
    QueuedNotice,
    Request,
)
from plangate.policy.release_records import Release, Unlock
from plangate.policy.snapshot import Snapshot
from plangate.policy.standing import Standing
from plangate.policy.subject import NOTICES, Kind, Subject
from plangate.store import listings
from plangate.store.audit_tables import save_changes
from plangate.store.lease import PARKED
from plangate.store.surveys import save_survey
from plangate.store.tables import (
    checks,
    drift,
    jobs,
    plans,
    pulls,
    pushes,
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


def _given(table: Table, name: str) -> ColumnElement[bool]:
    """The column equals the parameter of the same name."""
    return table.c[name] == bindparam(name)


_OF_SUBJECT = _given(requests, "subject")
_WAITING = select(Request).where(_OF_SUBJECT, requests.c.answered_at.is_(None))
_ANSWERED = select(Request).where(_OF_SUBJECT, requests.c.answered_at >= bindparam("since"))
_PUSHES = select(Push).where(_given(pushes, "repository"), _given(pushes, "pull"))
_PLANS = select(Plan).where(
    (_given(plans, "subject") & plans.c.live)
    | plans.c.release.in_(bindparam("shown"))
    | plans.c.job.in_(bindparam("unjudged"))
)
_JOBS = select(Job).where(
    (_given(jobs, "subject") & jobs.c.state.in_([JobState.OPEN, JobState.UNWANTED]))
    | jobs.c.id.in_(bindparam("named"))
)
_STANDINGS = select(Standing).where(_given(roots, "repository"))
_FEW_STANDINGS = _STANDINGS.where(roots.c.name.in_(bindparam("only")))
_PULLS = select(Pull).where(_given(pulls, "repository"), pulls.c.number.in_(bindparam("numbers")))


@asynccontextmanager
async def deciding(records: Records, subject: Subject, plan: str | None = None) -> AsyncIterator[Snapshot]:
    """Gives a snapshot, and saves it unless the block raises."""
    snapshot = await load(records, subject, plan)
    loaded = [*snapshot.reviews, *snapshot.unlocks, *filter(None, [snapshot.drift])]
    known, known_pushes = set(snapshot.standings), set(snapshot.pushes)
    yield snapshot
    kept = [*snapshot.reviews, *snapshot.unlocks, *filter(None, [snapshot.drift])]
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
    for entry, changes in snapshot.applied.items():
        await save_changes(records.session, entry, changes)
    if snapshot.surveyed:
        await save_survey(records, snapshot.surveyed)
    records.marked |= snapshot.due | ({NOTICES} if notices else set())
    records.urgent |= snapshot.urgent
    if snapshot.stale_roots:
        await records.wake_pulls(roots=snapshot.stale_roots)


async def load(records: Records, subject: Subject, plan: str | None = None) -> Snapshot:
    """With a plan's id, it leaves out the other roots, which keeps a call cheap among thousands."""
    repository = next(iter(await records.all(KnownRepository, id=subject.repository)), None)
    if repository is None:
        raise UnknownRepository
    snapshot = Snapshot(subject=subject, now=records.now, repository=repository)
    if subject.kind is Kind.DRIFT:
        snapshot.drift = next(iter(await records.all(DriftWatch, subject=subject)), None)
    if subject.kind is Kind.RELEASE and plan is None:
        snapshot.unlocks = sorted(await records.all(Unlock, subject=subject), key=lambda u: u.created_at)
    snapshot.waiting = sorted(await records.found_by(_WAITING, subject=subject), key=lambda r: r.id)
    await _load_releases(records, snapshot)
    await _load_work(records, snapshot, plan)
    await _load_roots(records, snapshot)
    await _load_requests(records, snapshot)
    await _load_listings(records, snapshot)
    if plan is not None:
        await _load_acknowledgements(records, snapshot)
        await _load_siblings(records, snapshot)
    else:
        await _load_checks(records, snapshot)
        for number in subject.pulls:
            snapshot.pushes = await records.found_by(_PUSHES, repository=subject.repository, pull=number)
    if subject.kind is Kind.REPOSITORY:
        snapshot.dormant = await _dormant(records, repository.tip)
    return snapshot


@cache
def _releases(*, all_own: bool, pressed: bool) -> Select[Release]:
    ours = _given(releases, "subject")
    last = select(func.max(releases.c.number)).where(ours).scalar_subquery()
    wanted = _given(releases, "repository") & ~releases.c.settled
    wanted |= ours if all_own else ours & (releases.c.number == last)
    if pressed:
        wanted |= ours & releases.c.commit.in_(bindparam("commits"))
    return select(Release).where(wanted)


async def _load_releases(records: Records, snapshot: Snapshot) -> None:
    subject, pressed_on = snapshot.subject, list({request.offer.commit for request in snapshot.waiting})
    query = _releases(all_own=bool(subject.pulls), pressed=bool(pressed_on))
    found = await records.found_by(query, subject=subject, repository=subject.repository, commits=pressed_on)
    snapshot.releases = sorted(found, key=lambda release: release.number)


async def _load_work(records: Records, snapshot: Snapshot, plan: str | None) -> None:
    """Loads the subject's plans and jobs that can still change, or that a check may have to show."""
    subject, pressed_on = snapshot.subject, {request.offer.commit for request in snapshot.waiting}
    shown = [each for each in snapshot.own_releases if not each.settled or each.commit in pressed_on]
    unjudged = [snapshot.drift.job] if snapshot.drift and snapshot.drift.job else []
    if plan:
        snapshot.plans = await records.all(Plan, id=plan, subject=subject)
        # A runner's last call can come after its release has ended.
        ended = {each.release for each in snapshot.plans} - {each.id for each in snapshot.releases} - {None}
        for release in ended:
            snapshot.releases[:0] = await records.all(Release, id=release)
        snapshot.only = {name for each in snapshot.plans for name in _around(snapshot, each)}
    else:
        ids = [each.id for each in shown]
        snapshot.plans = await records.found_by(_PLANS, subject=subject, shown=ids, unjudged=unjudged)
    named = {*unjudged, *(each.job for each in shown), *(each.job for each in snapshot.plans)}
    named |= {each.job for each in snapshot.unlocks}
    found = await records.found_by(_JOBS, subject=subject, named=list(named))
    snapshot.jobs = {job.id: job for job in sorted(found, key=lambda job: job.created_at)}


@cache
def _checks(kind: Kind) -> Select[CheckWrite]:
    """An environment has a check on most commits, so only those that may be written again are loaded."""
    ours = _given(checks, "subject") & checks.c.newest
    if kind not in (Kind.RELEASE, Kind.DRIFT):
        return select(CheckWrite).where(ours)
    ids = select(checks.c.id)
    in_use = ids.where(_given(checks, "repository"), checks.c.commit.in_(bindparam("commits")))
    running = ids.where(ours, ~checks.c.completed)
    unconfirmed = ids.where(ours, checks.c.completed, checks.c.shown_at.is_(None))
    return select(CheckWrite).where(checks.c.id.in_(in_use.union(running, unconfirmed)))


async def _load_checks(records: Records, snapshot: Snapshot) -> None:
    subject, query = snapshot.subject, _checks(snapshot.subject.kind)
    commits = [snapshot.repository.tip, *{each.commit for each in snapshot.own_releases}]
    commits += [each.commit for each in snapshot.unlocks]
    found = await records.found_by(query, subject=subject, repository=subject.repository, commits=commits)
    snapshot.checks = [each for each in found if each.newest and each.subject == subject]


def _around(snapshot: Snapshot, plan: Plan) -> list[str]:
    release, name = snapshot.release(plan.release), plan.root.name
    sources = (each.root for each in plan.root.reads)
    return [name, *plan.root.depends_on, *sources, *(release.dependants.get(name, ()) if release else ())]


@cache
def _reviews(kind: Kind, *, of_own_pulls: bool, few: bool) -> Select[Review]:
    query = select(Review).where(_given(reviews, "repository"))
    if few:
        query = query.where(reviews.c.root.in_(bindparam("only")))
    if of_own_pulls:
        return query.where(reviews.c.pull.in_(bindparam("numbers")))
    if kind is Kind.GROUP:
        return query
    merged: ColumnElement[bool] = pulls.c.merge_commit.is_not(None)
    # The repository's pass may find that an open one has been merged.
    merged = merged | pulls.c.open if kind is Kind.REPOSITORY else merged
    its_pull = select(pulls).where(_given(pulls, "repository"), pulls.c.number == reviews.c.pull)
    return query.where(its_pull.where(merged).exists())


async def _load_roots(records: Records, snapshot: Snapshot) -> None:
    """Loads the standings, the reviews that the subject needs, and those reviews' pull requests."""
    subject, ours = snapshot.subject, {"repository": snapshot.repository.id}
    few, only = snapshot.only is not None, list(snapshot.only or ())
    standings = await records.found_by(_FEW_STANDINGS if few else _STANDINGS, only=only, **ours)
    snapshot.standings = {each.name: each for each in standings}
    query = _reviews(subject.kind, of_own_pulls=bool(subject.pulls), few=few)
    snapshot.reviews = await records.found_by(query, only=only, numbers=list(subject.pulls), **ours)
    numbers = {*subject.pulls, *(review.pull for review in snapshot.reviews)}
    numbers |= {pull.number for release in snapshot.own_releases for pull in release.included}
    found = await records.found_by(_PULLS, numbers=list(numbers), **ours) if numbers else []
    if subject.kind in (Kind.REPOSITORY, Kind.GROUP):
        found += await records.all(Pull, open=True, **ours)
    snapshot.pulls = {pull.number: pull for pull in found}


async def _load_requests(records: Records, snapshot: Snapshot) -> None:
    """A pull request needs all of them for its acknowledgements. Others need those that a check shows."""
    times = [each.created_at for each in snapshot.own_releases]
    times += [each.created_at for each in snapshot.unlocks]
    times += [snapshot.drift.checked_at or 0] if snapshot.drift else []
    since = 0 if snapshot.subject.pulls else min(times, default=snapshot.now)
    answered = await records.found_by(_ANSWERED, subject=snapshot.subject, since=since)
    snapshot.requests = sorted([*answered, *snapshot.waiting], key=lambda request: request.id)
    if snapshot.subject.pulls and any(each.command.verb is Verb.PLAN for each in snapshot.requests):
        asked = (
            select(*plans.c["root", "created_at"]).filter_by(subject=snapshot.subject).order_by("created_at")
        )
        snapshot.last_planned = {root.name: time for root, time in await records.session.execute(asked)}


async def _load_listings(records: Records, snapshot: Snapshot) -> None:
    """A pull request's own rules compare no harmless changes, unless it is applied before its merge."""
    asked = any(each.command.verb is Verb.APPLY for each in snapshot.waiting)
    compares = snapshot.subject.kind in (Kind.RELEASE, Kind.GROUP, Kind.DRIFT)
    if compares or asked or any(each.release for each in snapshot.plans):
        named = [each.listing for each in snapshot.plans] + [each.listing for each in snapshot.reviews]
        await listings.load(records.session, records.repository_id, named)


async def _load_acknowledgements(records: Records, snapshot: Snapshot) -> None:
    """The start of an apply puts on record who acknowledged each of its changes."""
    for plan in snapshot.plans:
        if plan.state is PlanState.CLAIMED and (release := snapshot.release(plan.release)):
            subjects = [Subject(plan.repository, Kind.PULL, str(each.number)) for each in release.included]
            asked = await records.all(Request, requests.c.subject.in_(subjects), accepted=True)
            snapshot.acknowledgements = [each for each in asked if each.command.verb is Verb.ACKNOWLEDGE]


async def _load_siblings(records: Records, snapshot: Snapshot) -> None:
    """A claim that destroys must know how far the other legs have come."""
    legs = [leg for job in snapshot.jobs.values() if len(job.legs) > 1 for leg in job.legs]
    for plan in snapshot.plans:
        if plan.state is PlanState.REPORTED and any(leg.turn(plan.id) for leg in legs):
            query = select(*plans.c["id", "state"]).filter_by(release=plan.release, left=None)
            snapshot.siblings = {row.id: row.state for row in await records.session.execute(query)}


async def _dormant(records: Records, tip: str | None) -> set[Subject]:
    """Gives parked work, drift schedules, and the subjects that have a check running on the tip."""
    ours = {"repository": records.repository_id}
    parked = select(work.c.subject).where(work.c.due_at >= PARKED, within(work, records.repository_id))
    running = select(checks.c.subject).filter_by(commit=tip, newest=True, completed=False, **ours)
    return set(
        await records.session.scalars(parked.union(running, select(drift.c.subject).filter_by(**ours)))
    )
