"""Opening the database, and its transactions."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Collection, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import alembic.command
import alembic.config
import alembic.util
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import URL, Connection, CursorResult, Executable, bindparam, exists, make_url, select, text
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError
from sqlalchemy.ext.asyncio import AsyncSession, async_sessionmaker

from plangate.store.columns import Row
from plangate.store.intake import Intake
from plangate.store.lease import Lease, LeaseLost
from plangate.store.notes import NoteRow
from plangate.store.postgres import postgres_engine
from plangate.store.records import Records
from plangate.store.sqlite import sqlite_engine
from plangate.store.subject import Kind, Subject
from plangate.store.tables import RepositoryRow, WorkRow

_DRIVERS = {
    "sqlite": "sqlite+aiosqlite",
    "postgres": "postgresql+asyncpg",
    "postgresql": "postgresql+asyncpg",
}
# asyncpg knows few of libpq's.
_POSTGRES_OPTIONS = {"host", "port", "user", "password", "passfile", "ssl", "target_session_attrs"}
_MIGRATIONS = Path(__file__).with_name("migrations")
_MIGRATION_LOCK = 0x706C616E
_TAKE_TURN = (
    select(exists().where(WorkRow.subject == bindparam("subject"), WorkRow.lease == bindparam("token")))
    .select_from(RepositoryRow)
    .where(RepositoryRow.id == bindparam("repository"))
    .with_for_update(of=RepositoryRow)
)


class StoreError(Exception):
    pass


def parse_url(url: str) -> URL:
    try:
        parsed = make_url(url)
        parsed = parsed.set(drivername=_DRIVERS[parsed.drivername.partition("+")[0]])
    except (ArgumentError, KeyError, ValueError):
        raise StoreError("Write it as postgresql://user:password@host/name or sqlite:///path.") from None
    if not parsed.database or parsed.database == ":memory:":
        raise StoreError("It must name a database that outlives the process.")
    if mode := parsed.query.get("sslmode"):
        # Hosting providers hand out libpq's name for it.
        parsed = parsed.difference_update_query(["sslmode"]).update_query_dict({"ssl": str(mode)})
    if parsed.get_backend_name() == "postgresql" and (unknown := parsed.query.keys() - _POSTGRES_OPTIONS):
        raise StoreError(
            f"Take {', '.join(sorted(unknown))} out of it. Certificates are named by PGSSLROOTCERT, "
            "PGSSLCERT and PGSSLKEY."
        )
    return parsed


class Database:
    """Keep transactions short, and never open one inside another: SQLite has a single connection."""

    def __init__(self, url: URL, clock: Callable[[], float] = time.time, *, replica: bool = False) -> None:
        """A `replica` is a server, whose transactions others wait for."""
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self.engine = sqlite_engine(url) if self.is_sqlite else postgres_engine(url, replica)
        self.now = clock
        # Set when this process has made work due.
        self.stirred = asyncio.Event()
        self._intake = Intake(self.insert, self.is_sqlite)
        self._sessions = async_sessionmaker(self.engine, expire_on_commit=False)
        self._turns: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()

    async def migrate(self) -> None:
        async with self.engine.begin() as connection:
            if not self.is_sqlite:
                await connection.execute(text(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"))
            await connection.run_sync(_upgrade)

    async def require_current(self) -> None:
        async with self.engine.connect() as connection:
            found = await connection.run_sync(lambda c: MigrationContext.configure(c).get_current_revision())
        if found != ScriptDirectory(_MIGRATIONS).get_current_head():
            raise StoreError(
                "This version of plangate has not served from this database. Use the version that the bot "
                "runs, or start `plangate serve` once to bring the database up to date."
            )

    async def close(self) -> None:
        await self.engine.dispose()

    def insert(self, table: type[Row]) -> sqlite.Insert | postgresql.Insert:
        return sqlite.insert(table) if self.is_sqlite else postgresql.insert(table)

    @asynccontextmanager
    async def session(self) -> AsyncIterator[AsyncSession]:
        async with self._sessions.begin() as session:
            yield session

    @asynccontextmanager
    async def records(self, repository: int, lease: Lease | None = None) -> AsyncIterator[Records]:
        """Transactions on one repository take turns, so what one has read holds until it commits."""
        # Within a process they wait here, where they take no connection from other repositories.
        async with self._turns.setdefault(repository, asyncio.Lock()), self.session() as session:
            if not self.is_sqlite:
                holder = {"subject": lease and lease.subject, "token": lease and lease.token}
                held = await session.scalar(_TAKE_TURN, {"repository": repository, **holder})
                if lease and not held:
                    raise LeaseLost
            if lease:
                lease.require(self.now())
            records = Records(session, repository, self.now())
            yield records
            # Without a lease it is no pass, but news from a runner or a person.
            await self.mark_due(session, records.marked, urgent=records.urgent or lease is None)
        if records.marked:
            self.stirred.set()

    async def set_note(self, session: AsyncSession, name: str, value: object) -> None:
        """In one statement, since a replica that was frozen may be writing the same one."""
        insert = self.insert(NoteRow).values(name=name, value=str(value))
        await session.execute(
            insert.on_conflict_do_update(index_elements=["name"], set_={"value": str(value)})
        )

    async def note_deliveries(self, session: AsyncSession, ids: Collection[str]) -> set[str]:
        """Gives those that are new."""
        # In one order, so that two replicas cannot deadlock.
        return set((await self._run(session, self._intake.note, dict.fromkeys(sorted(ids)))).scalars().all())

    async def know_repositories(
        self, session: AsyncSession, places: Mapping[int, tuple[str, int]]
    ) -> list[Subject]:
        """Takes each one's name and installation, by id. Gives the subjects of those for which it is news."""
        if not places:
            return []
        rows = await self._run(session, self._intake.places, dict.fromkeys(places))
        known = {row.id: (row.name, row.installation) for row in rows}
        news = sorted(id for id, place in places.items() if known.get(id) != place)
        for id in news:
            values = {"name": places[id][0], "installation": places[id][1]}
            insert = self.insert(RepositoryRow).values(id=id, **values)
            await session.execute(insert.on_conflict_do_update(index_elements=["id"], set_=values))
        return [Subject(id, Kind.REPOSITORY) for id in news]

    async def mark_due(
        self, session: AsyncSession, subjects: Collection[Subject], *, urgent: bool = False
    ) -> bool:
        """Tells whether any is free. The others get their turn when a pass or a rest ends.

        Only news from outside is `urgent` and ends a backoff, or failing passes would wake each other.
        """
        if not subjects:
            return False
        # In one order, so that two transactions cannot deadlock.
        times = {str(subject): count for subject, count in sorted(Counter(subjects).items())}
        leases = await self._run(session, self._intake.mark[urgent], times)
        return any(until <= self.now() for until in leases.scalars().all())

    async def _run(
        self, session: AsyncSession, statement: Executable, items: Mapping[Any, object]
    ) -> CursorResult[Any]:
        return await (await session.connection()).execute(statement, {"items": items, "now": self.now()})


def _upgrade(connection: Connection) -> None:
    config = alembic.config.Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    try:
        alembic.command.upgrade(config, "head")
    except alembic.util.CommandError as error:
        raise StoreError(
            f"A newer plangate has written this database. Run that version. ({error})"
        ) from error
