"""The roots of each repository's default branch, in one row that is replaced when they change."""

import hashlib

import msgspec
from sqlalchemy import BigInteger, Column, Table, Text, select

from plangate.policy.snapshot import Surveyed
from plangate.store.columns import Json
from plangate.store.tables import metadata
from plangate.store.transaction import Records, insert

surveys = Table(
    "surveys",
    metadata,
    Column("repository", BigInteger, primary_key=True, autoincrement=False),
    Column("digest", Text, nullable=False),
    Column("found", Json(Surveyed), nullable=False),
)


async def save_survey(records: Records, found: Surveyed) -> None:
    session, ours = records.session, {"repository": records.repository_id}
    digest = hashlib.sha256(msgspec.json.encode(found)).hexdigest()
    if digest != await session.scalar(select(surveys.c.digest).filter_by(**ours)):
        earlier = await session.scalar(select(surveys.c.found).filter_by(**ours))
        found = found.after(earlier) if earlier else found
        new = insert(session, surveys).values(digest=digest, found=found, **ours)
        await session.execute(new.on_conflict_do_update(index_elements=ours, set_=new.excluded))
