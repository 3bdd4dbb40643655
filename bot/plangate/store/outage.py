"""Telling a database that is down or full from a fault in plangate."""

import sqlite3

import asyncpg  # type: ignore[import-untyped]
from sqlalchemy import exc

DATABASE_ERRORS = (OSError, exc.SQLAlchemyError, asyncpg.PostgresError, asyncpg.InterfaceError)
# These SQLSTATEs mean a lost connection, a read-only or timed-out transaction, a deadlock, a lack of
# resources, an operator's action, an I/O error or an internal error.
_STATES = ("08", "25006", "25P03", "40", "53", "57", "58", "XX")
_SQLITE = ("SQLITE_BUSY", "SQLITE_CANTOPEN", "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY")


def outage(error: BaseException) -> str | None:
    """Gives what is wrong with the database or the disk, if this error says so."""
    if isinstance(error, exc.DBAPIError) and error.orig:
        cause = error.orig.__cause__ or error.orig
        return repr(cause) if error.connection_invalidated else outage(cause)
    down = (
        isinstance(error, OSError | exc.TimeoutError | exc.DisconnectionError | asyncpg.InterfaceError)
        or (isinstance(error, asyncpg.PostgresError) and str(error.sqlstate).startswith(_STATES))
        or (isinstance(error, sqlite3.Error) and getattr(error, "sqlite_errorname", "").startswith(_SQLITE))
    )
    return repr(error) if down else None
