"""The connections to PostgreSQL."""

from typing import Any

from sqlalchemy import URL, event
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine

CONNECTIONS = 10
_CONNECT_SECONDS = 10
_STATEMENT_SECONDS = 60
# This is shorter than a lease, so that a frozen replica's locks are gone when its work is taken over.
IDLE_TRANSACTION_MILLISECONDS = 20_000


def postgres_engine(url: URL, replica: bool) -> AsyncEngine:
    engine = create_async_engine(
        url,
        pool_size=CONNECTIONS,
        max_overflow=0,
        pool_pre_ping=True,
        hide_parameters=True,
        # A server that has failed over may never answer on the old connection.
        connect_args={"timeout": _CONNECT_SECONDS, "command_timeout": _STATEMENT_SECONDS} if replica else {},
    )

    if replica:
        # It is not a parameter of the connection, because poolers refuse those that they do not know.
        event.listen(engine.sync_engine, "connect", _limit_idling)
    return engine


def _limit_idling(connection: Any, _: object) -> None:
    statement = f"SET idle_in_transaction_session_timeout = {IDLE_TRANSACTION_MILLISECONDS}"
    connection.run_async(lambda driver: driver.execute(statement))
