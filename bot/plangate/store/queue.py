"""Leases on the subjects that are due."""

from collections import Counter
from collections.abc import Collection

from sqlalchemy import ColumnElement, Text, bindparam, case, delete, select, type_coerce, update
from sqlalchemy.ext.asyncio import AsyncSession

from plangate.store.columns import new_id
from plangate.store.database import Database
from plangate.store.lease import LEASE_SECONDS as LEASE_SECONDS
from plangate.store.lease import Lease as Lease
from plangate.store.subject import Subject
from plangate.store.tables import WorkRow

# So that a repository whose passes hang leaves room for the others.
MOST_PER_REPOSITORY = 4
# For `release`: the subject keeps its place in the queue, and is not due until something wakes it.
PARKED = 1e10
# A subject that is marked this often during one pass gets a rest, so that a storm costs few passes.
_STORM = 10
_STORM_REST_SECONDS = 5

_DUE = (
    select(WorkRow.subject)
    .where(WorkRow.due_at <= bindparam("now"), WorkRow.leased_until <= bindparam("now"))
    .order_by(WorkRow.due_at)
    .limit(bindparam("most"))
    .with_for_update(skip_locked=True)
)
_TAKE = (
    update(WorkRow)
    .where(WorkRow.subject.in_(bindparam("subjects", expanding=True)))
    .values(lease=bindparam("token"), leased_until=bindparam("until"))
    .returning(WorkRow.subject, WorkRow.wanted, WorkRow.failures, WorkRow.due_at)
)
_HELD = WorkRow.subject == bindparam("name"), WorkRow.lease == bindparam("token")
_FINISH = delete(WorkRow).where(*_HELD, WorkRow.wanted == bindparam("seen"))


class Queue:
    def __init__(self, database: Database) -> None:
        self._db = database

    async def mark_due(self, *subjects: Subject, urgent: bool = False) -> None:
        async with self._db.session() as session:
            await self._db.mark_due(session, subjects, urgent=urgent)
        self._db.stirred.set()

    async def lease(self, most: int, held: Collection[Subject] = ()) -> list[Lease]:
        """`held` are the subjects that the caller is working on."""
        if most <= 0:
            return []
        now, token = self._db.now(), new_id()
        load = Counter(subject.repository for subject in held)
        full = [repository for repository, count in load.items() if count >= MOST_PER_REPOSITORY]
        due = _DUE.where(*(~_within(each) for each in full)) if full else _DUE
        async with self._db.session() as session:
            subjects, passed_over = [], False
            for subject in await session.scalars(due, {"now": now, "most": most}):
                if load[subject.repository] >= MOST_PER_REPOSITORY:
                    passed_over = True
                elif subject not in held:
                    load[subject.repository] += 1
                    subjects.append(subject)
            if not subjects:
                return []
            until = now + LEASE_SECONDS
            connection = await session.connection()
            taken = await connection.execute(_TAKE, {"subjects": subjects, "token": token, "until": until})
        # Another repository's work may be waiting behind those. Only after the commit, or a database that
        # can be read but not written would be asked without a pause.
        if passed_over:
            self._db.stirred.set()
        return [Lease(row.subject, token, row.wanted, row.failures, row.due_at, until) for row in taken]

    async def renew(self, lease: Lease) -> bool:
        """False when another worker has taken the subject over."""
        until = self._db.now() + LEASE_SECONDS
        renewal = update(WorkRow).filter_by(subject=lease.subject, lease=lease.token)
        async with self._db.session() as session:
            kept = await session.scalar(renewal.values(leased_until=until).returning(WorkRow.lease))
        lease.until = until if kept else 0
        return bool(kept)

    async def release(self, lease: Lease, again_in: float | None, error: str | None = None) -> None:
        """Ends a pass. A subject that was marked meanwhile stays due."""
        held = {"name": lease.subject, "token": lease.token, "seen": lease.wanted}
        async with self._db.session() as session:
            connection = await session.connection()
            if again_in is None and (await connection.execute(_FINISH, held)).rowcount:
                return
            unmarked = WorkRow.due_at == lease.due_at if error else WorkRow.wanted == lease.wanted
            timer = self._db.now() + (again_in or 0)
            stormy = WorkRow.wanted >= lease.wanted + _STORM
            rest = update(WorkRow).where(*_HELD)
            await connection.execute(
                rest.values(
                    due_at=case((unmarked, timer), else_=WorkRow.due_at),
                    lease=None,
                    leased_until=case((stormy, self._db.now() + _STORM_REST_SECONDS), else_=0),
                    failures=lease.failures + 1 if error else 0,
                    error=error,
                ),
                {"name": lease.subject, "token": lease.token},
            )

    async def give_back(self, lease: Lease) -> None:
        """Ends a pass that was cut short. The subject is as due as it was."""
        held = update(WorkRow).filter_by(subject=lease.subject, lease=lease.token)
        async with self._db.session() as session:
            await session.execute(held.values(lease=None, leased_until=0))

    async def break_leases(self) -> None:
        """For a process that knows that it is the only one."""
        async with self._db.session() as session:
            await session.execute(update(WorkRow).values(lease=None, leased_until=0))


async def parked(session: AsyncSession, repository: int) -> list[Subject]:
    query = select(WorkRow.subject).where(WorkRow.due_at >= PARKED, _within(repository))
    return list(await session.scalars(query))


def _within(repository: int) -> ColumnElement[bool]:
    return type_coerce(WorkRow.subject, Text).like(f"{repository}/%")
