"""The listings that plans and reviews name. Each is stored once, and read only for those who compare."""

from collections.abc import Iterable

from sqlalchemy import BigInteger, Column, LargeBinary, Table, Text, bindparam, delete, select
from sqlalchemy.ext.asyncio import AsyncSession

from plangate.policy.listing import Listing
from plangate.store.tables import metadata, plans, reviews
from plangate.store.transaction import Records, insert

listings = Table(
    "listings",
    metadata,
    Column("repository", BigInteger, primary_key=True, autoincrement=False),
    Column("key", Text, primary_key=True),
    Column("packed", LargeBinary, nullable=False),
)
_AT_ONCE = 500
_SOME = (
    select(listings.c.key, listings.c.packed)
    .filter_by(repository=bindparam("repository"))
    .where(listings.c.key.in_(bindparam("keys")))
)


async def save(records: Records, listing: Listing) -> None:
    row = {"repository": records.repository_id, "key": listing.key, "packed": listing.packed}
    await records.session.execute(insert(records.session, listings).on_conflict_do_nothing(), row)


async def load(session: AsyncSession, repository: int, wanted: Iterable[Listing | None]) -> None:
    missing = {each.key: each for each in wanted if each and each.packed is None}
    keys = list(missing)
    for start in range(0, len(keys), _AT_ONCE):
        some = {"repository": repository, "keys": keys[start : start + _AT_ONCE]}
        for key, packed in await session.execute(_SOME, some):
            missing[key].packed = packed


async def drop_unused(records: Records) -> None:
    ours = {"repository": records.repository_id}
    named = (select(t.c.listing).filter_by(**ours).where(t.c.listing.is_not(None)) for t in (plans, reviews))
    unused = select(listings.c.key).filter_by(**ours).except_(*named)
    await records.session.execute(delete(listings).filter_by(**ours).where(listings.c.key.in_(unused)))
