"""Searching the audit. A page takes two queries, however many entries and changes there are."""

import re
from collections.abc import AsyncIterator, Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from msgspec import Struct
from sqlalchemy import ColumnElement, Select, case, false, func, or_, select, true, union_all

from plangate.policy.audited import AuditedChange
from plangate.store.audit_tables import ANY_KEY, PERSON, ROOT, audit_changes, audit_names, block_of
from plangate.store.database import Database, StoreError
from plangate.store.overview import about, moment
from plangate.store.tables import audit_log, repositories
from plangate.terraform import addresses

BATCH = 500
_MASKED_KEY = rf'\["(?:[^"\\]|\\.)*{re.escape(addresses.MASK)}(?:[^"\\]|\\.)*"\]'


class Entry(Struct, omit_defaults=True):
    """This shape is the command's JSON."""

    id: int
    at: datetime
    repository: str | None
    repository_id: int
    subject: str
    event: str
    actor: str | None
    details: dict[str, object]
    # An apply's last entry has its changes, worst first. A search by address gives only those that match.
    changes: list[AuditedChange] = []
    changes_left_out: int = 0


@dataclass(frozen=True, kw_only=True)
class Search:
    """An entry must meet every condition that is given."""

    # None stands for all repositories.
    repositories: Collection[int] | None = None
    actor: str | None = None
    # The actor, or someone whom an apply names as an author or as having agreed.
    person: str | None = None
    event: str | None = None
    root: str | None = None
    # It has passed `checked_address`.
    address: str | None = None
    since: datetime | None = None
    until: datetime | None = None


@dataclass(frozen=True)
class Page:
    entries: list[Entry]
    # The `after` of the next page, or None if this is the last.
    next: int | None


def checked_address(text: str) -> str:
    """Spells a resource's or a module's address as the tool does. Anything else raises ValueError."""
    text = text.strip()
    for candidate in () if "*" in block_of(text) else (text, f"{text}.type.name"):
        try:
            parsed = addresses.parse(candidate)
        except ValueError:
            continue
        if candidate is text or (parsed.modules and not parsed.data):
            return str(parsed) if candidate is text else parsed.module
    raise ValueError(
        "Write a resource, an instance or a module, such as aws_db_instance.main, 'aws_instance.web[\"eu\"]' "
        "or module.network."
    )


async def repositories_named(db: Database, name: str) -> list[int]:
    async with db.session() as session:
        named = select(repositories.c.id).where(func.lower(repositories.c.name) == name.lower())
        if found := list(await session.scalars(named)):
            return found
    raise StoreError(f"No repository named {name} is on record. Write it as OWNER/REPO.")


async def page(
    db: Database,
    search: Search,
    *,
    size: int,
    after: int | None = None,
    newest_first: bool = False,
    most_changes: int | None = None,
) -> Page:
    """`most_changes` is for each entry, since one apply can have thousands."""
    id = audit_log.c.id
    query = (
        select(audit_log, repositories.c.name)
        .outerjoin(repositories, repositories.c.id == audit_log.c.repository)
        .where(*_conditions(search))
        .order_by(id.desc() if newest_first else id)
        .limit(size + 1)
    )
    if after is not None:
        query = query.where(id < after if newest_first else id > after)
    async with db.session() as session:
        rows = (await session.execute(query)).all()
        entries = {
            r.id: Entry(
                r.id, moment(r.at), r.name, r.repository, about(r.subject), r.event, r.actor, r.details
            )
            for r in rows[:size]
        }
        for row in await session.execute(_changes(list(entries), search.address, most_changes)):
            entry = entries[row.entry]
            entry.changes.append(
                AuditedChange(**{n: getattr(row, n) for n in AuditedChange.__struct_fields__})
            )
            entry.changes_left_out = row.total - len(entry.changes)
    return Page(list(entries.values()), rows[size - 1].id if len(rows) > size else None)


async def entries(db: Database, search: Search) -> AsyncIterator[Entry]:
    """Gives the oldest first. No transaction is open between entries, so a pager holds nobody up."""
    after: int | None = 0
    while after is not None:
        found = await page(db, search, size=BATCH, after=after)
        after = found.next
        for entry in found.entries:
            yield entry


def _conditions(search: Search) -> Iterator[ColumnElement[bool]]:
    log = audit_log.c
    if search.repositories is not None:
        yield log.repository.in_(search.repositories)
    if search.actor:
        yield func.lower(log.actor) == _login(search.actor)
    if search.event:
        yield log.event == search.event.lower()
    if search.since:
        yield log.at >= search.since.timestamp()
    if search.until:
        yield log.at < search.until.timestamp()
    root = search.root and (search.root.removeprefix("./").rstrip("/") or ".")
    for kind, name in ((PERSON, search.person and _login(search.person)), (ROOT, root)):
        if name:
            yield log.id.in_(select(audit_names.c.entry).filter_by(kind=kind, name=name))
    if search.address:
        yield log.id.in_(
            union_all(*(select(audit_changes.c.entry).where(m) for m in _matches(search.address)))
        )


def _changes(entries: Collection[int], address: str | None, most: int | None) -> Select[Any]:
    c = audit_changes.c
    numbered = (
        select(
            c.entry,
            *c[AuditedChange.__struct_fields__],
            func.row_number().over(partition_by=c.entry, order_by=c.position).label("number"),
            func.count().over(partition_by=c.entry).label("total"),
        )
        .where(c.entry.in_(entries), or_(*_matches(address)) if address else true())
        .subquery()
    )
    return select(numbered).where(true() if most is None else numbered.c.number <= most).order_by("number")


def _matches(address: str) -> Iterator[ColumnElement[bool]]:
    """A change is found at its new address and at its old one. The index knows nothing of keys."""
    c, wanted = audit_changes.c, block_of(address)
    for block, whole in ((c.block, c.address), (c.previous_block, c.previous_address)):
        # A slash is the character after the dot.
        within = (block >= wanted) & (block < f"{wanted[:-1]}/")
        if keys := re.findall(ANY_KEY, address):
            # Looking for a text first spares most instances the slower regular expression.
            likely = whole.contains(keys[-1], autoescape=True) | whole.contains(addresses.MASK)
            within &= case((likely, whole.regexp_match(_pattern(address))), else_=false())
        yield within


def _pattern(address: str) -> str:
    """A step without a key takes any, and a masked key could be any text."""

    def step(name: str, key: str) -> str:
        masked = f"|{_MASKED_KEY}" if key.startswith('["') else ""
        return re.escape(name) + (f"(?:{re.escape(key)}{masked})" if key else f"(?:{ANY_KEY})?")

    return "^" + r"\.".join(step(*each) for each in re.findall(rf"([^.\[]+)({ANY_KEY})?", address))


def _login(text: str) -> str:
    return text.lower().removeprefix("@")
