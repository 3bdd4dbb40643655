"""Whole reports. They are kept apart from their plans, and read a few at a time when they are shown."""

from collections.abc import AsyncIterator, Sequence

import msgspec
from sqlalchemy import Column, LargeBinary, Table, Text, bindparam, select, type_coerce

from plangate.policy.plan import Plan
from plangate.store import listings
from plangate.store.database import Database
from plangate.store.tables import metadata, plans
from plangate.store.transaction import Records
from plangate.terraform.report import Report

# A plan has no row here if its outline is all of its report.
reports = Table(
    "reports",
    metadata,
    Column("plan", Text, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)
_AT_ONCE = 8
_SOME = (
    select(plans.c.id, reports.c.data, type_coerce(plans.c.report, Text))
    .outerjoin_from(plans, reports, reports.c.plan == plans.c.id)
    .where(plans.c.id.in_(bindparam("ids")), plans.c.report.is_not(None))
)


async def save(records: Records, plan: Plan, whole: Report) -> None:
    if plan.listing:
        await listings.save(records, plan.listing)
    if whole != plan.report:
        await records.session.execute(reports.insert(), {"plan": plan.id, "data": msgspec.json.encode(whole)})


async def each(db: Database, ids: Sequence[str]) -> AsyncIterator[tuple[str, bytes]]:
    """Gives these plans' reports as JSON, in no order. A report never changes, so this takes no turn."""
    for start in range(0, len(ids), _AT_ONCE):
        async with db.session() as session:
            rows = (await session.execute(_SOME, {"ids": ids[start : start + _AT_ONCE]})).all()
        for plan, whole, outline in rows:
            yield plan, whole or outline.encode()
