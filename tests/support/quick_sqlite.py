"""The real SQLite for a bot in the test's own loop: migrated once, without `fsync` and without a thread.

Bots that are processes of their own, commands and the tests of the store run without any of this.
"""

import asyncio
import functools
import sqlite3
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

from sqlalchemy import create_engine, event
from sqlalchemy.dialects import registry
from sqlalchemy.dialects.sqlite.aiosqlite import SQLiteDialect_aiosqlite

from plangate.store import database

_plain_engine = database.sqlite_engine
_compiled = {}
_PATIENCE_SECONDS = 10


class Alike(SQLiteDialect_aiosqlite):
    """A compiled statement is cached under its dialect. Equal ones let it serve every test's engine."""

    supports_statement_cache = True

    def __eq__(self, other):
        return isinstance(other, Alike)

    def __hash__(self):
        return hash(Alike)


registry.register("sqlite.alike", __name__, "Alike")


class _Cursor:
    """aiosqlite's own visits a thread four times for each statement, which costs more than the statement."""

    def __init__(self, connection):
        self._cursor = connection.cursor()

    def __getattr__(self, name):
        return getattr(self._cursor, name)

    async def __aenter__(self):
        return self

    async def execute(self, *statement):
        """Other tasks get a turn before each statement, and while another connection has the lock."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        await asyncio.sleep(0)
        while True:
            try:
                return self._cursor.execute(*statement)
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
            await asyncio.sleep(0.005)

    async def executemany(self, *statement):
        self._cursor.executemany(*statement)

    async def fetchall(self):
        return self._cursor.fetchall()

    async def close(self):
        self._cursor.close()


async def _work_in_the_loop(connection):
    async with connection.executescript("PRAGMA synchronous=off; PRAGMA busy_timeout=0") as cursor:
        plain = cursor.connection

    async def end(how):
        await asyncio.sleep(0)
        how()

    connection.cursor = functools.partial(_Cursor, plain)
    connection.commit = functools.partial(end, plain.commit)
    connection.rollback = functools.partial(end, plain.rollback)


@functools.cache
def _migrated():
    with tempfile.TemporaryDirectory() as folder:
        engine = create_engine(f"sqlite:///{folder}/empty.db")
        with engine.begin() as connection:
            database._upgrade(connection)
        engine.dispose()
        return Path(folder, "empty.db").read_bytes()


def _engine(url):
    if not (path := Path(url.database)).exists():
        path.write_bytes(_migrated())
    engine = _plain_engine(url.set(drivername="sqlite+alike"))
    engine.update_execution_options(compiled_cache=_compiled)
    event.listen(engine.sync_engine, "connect", lambda new, _: new.run_async(_work_in_the_loop))
    return engine


def quick_sqlite():
    return patch.object(database, "sqlite_engine", _engine)
