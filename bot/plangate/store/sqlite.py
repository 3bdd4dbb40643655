"""The one connection to a SQLite file."""

from typing import Any

from sqlalchemy import URL, Connection, event
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine

# A command that runs beside the server may hold the lock.
_PATIENCE_SECONDS = 10


def sqlite_engine(url: URL) -> AsyncEngine:
    # Left to itself, Python's driver begins a transaction only at the first write, and not for DDL.
    options = {"isolation_level": None, "timeout": _PATIENCE_SECONDS}
    engine = create_async_engine(url, pool_size=1, max_overflow=0, hide_parameters=True, connect_args=options)

    @event.listens_for(engine.sync_engine, "connect")
    def configure(connection: Any, _: object) -> None:
        for pragma in ("journal_mode=wal", "synchronous=full"):
            connection.cursor().execute(f"PRAGMA {pragma}")

    @event.listens_for(engine.sync_engine, "begin")
    def begin(connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    return engine
