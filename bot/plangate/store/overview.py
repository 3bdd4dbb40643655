"""What an operator asks of the records, across repositories. These shapes are the commands' JSON."""

from collections import Counter
from collections.abc import AsyncIterator
from datetime import UTC, datetime

from msgspec import Struct
from sqlalchemy import exists, func, select

from plangate.policy import records
from plangate.policy.drift import IssueFault, Verdict
from plangate.policy.notices import Topic
from plangate.policy.stages import TRANSITIONS, Stage
from plangate.policy.subject import Subject
from plangate.store.database import Database, StoreError
from plangate.store.tables import audit_log, jobs, releases, repositories, roots, work

OVERDUE_SECONDS = 60
_PAGE = 1000


class Release(Struct):
    repository: str
    environment: str
    id: str
    stage: Stage
    held: bool
    commit: str
    pulls: list[int]
    run: int | None
    since: datetime


class Lock(Struct):
    repository: str
    root: str
    pull: int


class Stuck(Struct):
    repository: str | None
    subject: str
    failures: int
    # It is None for work that is only overdue.
    error: str | None
    due: datetime


class Drift(Struct):
    repository: str
    environment: str
    # It is None before the first check.
    checked: datetime | None
    running: bool
    # These four count roots.
    clean: int
    changed: int
    failed: int
    unknown: int
    # The issue's number is given only while it is open.
    issue: int | None
    issue_fault: IssueFault | None


class Unsent(Struct):
    repository: str
    environment: str
    topic: Topic
    since: datetime
    failures: int
    error: str | None


class Status(Struct):
    releases: list[Release]
    locks: list[Lock]
    stuck: list[Stuck]
    drift: list[Drift] = []
    notices: list[Unsent] = []


class Entry(Struct):
    id: int
    at: datetime
    repository: str | None
    repository_id: int
    subject: str
    event: str
    actor: str | None
    details: dict[str, object]


async def status(db: Database) -> Status:
    held = exists().where(roots.c.repository == releases.c.repository, roots.c.set_aside == releases.c.id)
    current = (
        select(records.Release, jobs.c.run_id, held)
        .outerjoin(jobs, jobs.c.id == releases.c.job)
        .where(releases.c.stage.in_(TRANSITIONS) | (~releases.c.settled & held))
        .order_by(releases.c.subject, releases.c.number)
    )
    locked = select(roots).where(roots.c.locked_by.is_not(None)).order_by(roots.c.repository, roots.c.name)
    overdue = (work.c.due_at < db.now() - OVERDUE_SECONDS) & (work.c.leased_until < db.now())
    stuck = select(work).where(work.c.error.is_not(None) | overdue).order_by(work.c.subject)
    async with db.session() as session:
        names = {row.id: row.name for row in await session.execute(select(repositories))}
        return Status(
            [
                _release(row, names[row.repository], run, held)
                for row, run, held in await session.execute(current)
            ],
            [Lock(names[row.repository], row.name, row.locked_by) for row in await session.execute(locked)],
            [
                Stuck(
                    names.get(row.subject.repository),
                    _about(row.subject),
                    row.failures,
                    row.error,
                    _time(row.due_at),
                )
                for row in await session.execute(stuck)
            ],
            [
                _drift(row, names[row.repository])
                for row in await session.scalars(select(records.DriftWatch).order_by("subject"))
            ],
            [
                _unsent(row, names[row.repository])
                for row in await session.scalars(select(records.QueuedNotice).order_by("id"))
            ],
        )


async def audit(
    db: Database,
    *,
    repository: str | None = None,
    actor: str | None = None,
    event: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
) -> AsyncIterator[Entry]:
    """Gives the oldest first. No transaction is open between entries, so a pager holds nobody up."""
    query = select(records.AuditEntry, repositories.c.name).outerjoin(
        repositories, repositories.c.id == audit_log.c.repository
    )
    if repository:
        named = func.lower(repositories.c.name) == repository.lower()
        async with db.session() as session:
            if not await session.scalar(select(exists().where(named))):
                raise StoreError(f"No repository named {repository} is on record. Write it as OWNER/REPO.")
        query = query.where(named)
    if actor:
        query = query.where(func.lower(audit_log.c.actor) == actor.lower().removeprefix("@"))
    if event:
        query = query.where(audit_log.c.event == event.lower())
    if since:
        query = query.where(audit_log.c.at >= since.timestamp())
    if until:
        query = query.where(audit_log.c.at < until.timestamp())
    query, after = query.order_by(audit_log.c.id).limit(_PAGE), 0
    while True:
        async with db.session() as session:
            page = (await session.execute(query.where(audit_log.c.id > after))).all()
        if not page:
            return
        for row, name in page:
            after, about = row.id, _about(row.subject)
            yield Entry(row.id, _time(row.at), name, row.repository, about, row.event, row.actor, row.details)


def _release(row: records.Release, repository: str, run: int | None, held: bool) -> Release:
    return Release(
        repository=repository,
        environment=row.environment_name,
        id=row.id,
        stage=row.stage,
        held=held,
        commit=row.commit,
        pulls=sorted({*row.subject.pulls, *(each.number for each in row.included)}),
        run=run,
        since=_time(row.changed_at),
    )


def _drift(row: records.DriftWatch, repository: str) -> Drift:
    verdicts = Counter(finding.verdict for finding in row.findings.values())
    return Drift(
        repository=repository,
        environment=row.subject.key,
        checked=None if row.checked_at is None else _time(row.checked_at),
        running=row.job is not None,
        clean=verdicts[Verdict.CLEAN],
        changed=verdicts[Verdict.CHANGED],
        failed=verdicts[Verdict.FAILED],
        unknown=verdicts[Verdict.UNKNOWN],
        issue=row.issue.number if row.issue.open else None,
        issue_fault=row.issue.fault,
    )


def _unsent(row: records.QueuedNotice, repository: str) -> Unsent:
    notice = row.notice
    return Unsent(
        repository, notice.environment, notice.topic, _time(row.created_at), row.failures, row.error
    )


def _about(subject: Subject) -> str:
    return f"{subject.kind}/{subject.key}" if subject.key else str(subject.kind)


def _time(seconds: float) -> datetime:
    return datetime.fromtimestamp(int(seconds), UTC)
