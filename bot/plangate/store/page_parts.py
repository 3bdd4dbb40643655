"""What passes store for the pages of pull requests and releases, and reading it back.

A page is named by its path below its repository. It has a part for its heading and one for each environment's
plans. A part is a numbered list of pieces, which is always replaced whole.
"""

from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import BigInteger, Column, LargeBinary, Table, Text, bindparam, delete, select, tuple_

from plangate.store.columns import Plain
from plangate.store.database import Database
from plangate.store.tables import metadata
from plangate.store.transaction import Records

page_parts = Table(
    "page_parts",
    metadata,
    Column("repository", BigInteger, primary_key=True, autoincrement=False),
    Column("page", Text, primary_key=True),
    # It comes before the part, so that the first pieces of a page's parts are one range.
    Column("number", BigInteger, primary_key=True, autoincrement=False),
    Column("part", Plain, primary_key=True),
    # A digest of what the part is made from.
    Column("basis", Text, nullable=False),
    Column("data", LargeBinary, nullable=False),
)
_BATCH_BYTES = 1 << 20
# A piece can have megabytes, and a page can need fifty.
_AT_ONCE = 10
_C = page_parts.c
_BASES = select(_C.part, _C.basis).filter_by(
    repository=bindparam("repository"), page=bindparam("page"), number=0
)


class Part(NamedTuple):
    basis: str
    pieces: Iterable[bytes]


async def bases(records: Records, page: str) -> dict[str, str]:
    """By part."""
    found = await records.session.execute(_BASES, {"repository": records.repository_id, "page": page})
    return {row.part: row.basis for row in found}


async def save(records: Records, page: str, parts: Mapping[str, Part | None]) -> None:
    """None deletes a part."""
    ours = {"repository": records.repository_id, "page": page}
    await records.session.execute(delete(page_parts).filter_by(**ours).where(_C.part.in_(parts)))
    rows, size = [], 0
    for name, part in parts.items():
        for number, data in enumerate(part.pieces if part else ()):
            rows.append({**ours, "part": name, "number": number, "basis": part and part.basis, "data": data})
            if (size := size + len(data)) > _BATCH_BYTES:
                await records.session.execute(page_parts.insert(), rows)
                rows, size = [], 0
    if rows:
        await records.session.execute(page_parts.insert(), rows)


async def first_pieces(db: Database, repository: int, page: str) -> dict[str, tuple[str, bytes]]:
    """By part, each with its basis."""
    query = select(_C.part, _C.basis, _C.data).filter_by(repository=repository, page=page, number=0)
    async with db.session() as session:
        return {part: (basis, data) for part, basis, data in await session.execute(query)}


async def pieces(
    db: Database, repository: int, page: str, wanted: Sequence[tuple[str, int]]
) -> AsyncIterator[tuple[str, int, bytes]]:
    """Each with its basis and number. Those of a part that has been replaced since are missing."""
    of_page = select(_C.basis, _C.number, _C.data).filter_by(repository=repository, page=page)
    for start in range(0, len(wanted), _AT_ONCE):
        some = wanted[start : start + _AT_ONCE]
        query = of_page.where(_C.number.in_({n for _, n in some}), tuple_(_C.basis, _C.number).in_(some))
        async with db.session() as session:
            rows = (await session.execute(query)).all()
        for basis, number, data in rows:
            yield basis, number, data
