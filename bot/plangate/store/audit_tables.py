"""What is stored beside the audit's entries: each apply's changes, and the names that find an entry.

Both go when their entry is deleted.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from sqlalchemy import BigInteger, Column, Connection, ForeignKey, Index, Table, Text, event
from sqlalchemy.ext.asyncio import AsyncSession

from plangate.policy.audited import AuditedChange, people_named, roots_named
from plangate.policy.records import AuditEntry
from plangate.store.columns import Plain, column_for
from plangate.store.tables import audit_log, metadata
from plangate.store.transaction import insert

ROOT, PERSON = "root", "person"
# Python and PostgreSQL read this alike.
ANY_KEY = r'\[(?:[0-9]+|"(?:[^"\\]|\\.)*")\]'
# Only where texts are ordered byte by byte are those with one beginning a range.
_BYTEWISE = Plain().with_variant(Plain(collation="C"), "postgresql")


def _entry(**options: Any) -> Column[int]:
    return Column(
        "entry", BigInteger, ForeignKey(audit_log.c.id, ondelete="CASCADE"), nullable=False, **options
    )


audit_names = Table(
    "audit_names",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("name", Plain, primary_key=True),
    _entry(primary_key=True, index=True),
)
audit_changes = Table(
    "audit_changes",
    metadata,
    Column("plan", Text, primary_key=True),
    Column("position", BigInteger, primary_key=True),
    _entry(),
    Column("block", _BYTEWISE, nullable=False),
    Column("previous_block", _BYTEWISE),
    *(
        column_for(each.name, each.type, is_key=False, is_serial=False)
        for each in msgspec.structs.fields(AuditedChange)
    ),
    Index(None, "entry", "position"),
    Index(None, "block", "entry"),
    Index(None, "previous_block", "entry"),
)


def block_of(address: str) -> str:
    """The address without its keys. A dot ends it, so that `a.b2` does not begin with `a.b`."""
    return f"{re.sub(ANY_KEY, '', address)}."


def name_rows(entry: int, actor: str | None, details: Mapping[str, object]) -> list[dict[str, object]]:
    names = {ROOT: roots_named(details), PERSON: people_named(actor, details)}
    return [{"kind": kind, "name": name, "entry": entry} for kind in names for name in names[kind]]


def change_rows(entry: AuditEntry, changes: Sequence[AuditedChange]) -> list[dict[str, object]]:
    return [
        {
            "plan": entry.details["plan"],
            "position": position,
            "entry": entry.id,
            "block": block_of(change.address),
            "previous_block": change.previous_address and block_of(change.previous_address),
            **msgspec.structs.asdict(change),
        }
        for position, change in enumerate(changes)
    ]


@event.listens_for(AuditEntry, "after_insert")
def _add_names(_: object, connection: Connection, entry: AuditEntry) -> None:
    if rows := name_rows(entry.id, entry.actor, entry.details):
        connection.execute(audit_names.insert(), rows)


async def save_changes(session: AsyncSession, entry: AuditEntry, changes: Sequence[AuditedChange]) -> None:
    """The end of an apply changes only the outcomes, because its reviews may be gone by then."""
    await session.flush()
    new = insert(session, audit_changes)
    ended = {"entry": new.excluded.entry, "outcome": new.excluded.outcome}
    if rows := change_rows(entry, changes):
        await session.execute(
            new.on_conflict_do_update(index_elements=["plan", "position"], set_=ended), rows
        )
