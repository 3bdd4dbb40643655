"""A database that the first release wrote.

rows_0002.jsonl is what version 0.1.0 stored for an applied release, a refused one, and an apply before merge
that waits for its reviewer. It never changes.
"""

import json
from pathlib import Path

import alembic.command
import alembic.config
import msgspec
from sqlalchemy import Boolean, LargeBinary, MetaData, select

from plangate.policy.records import Release
from plangate.store import database as store
from plangate.store import overview, retention
from plangate.store.tables import metadata
from tests.server.helpers import database

ROWS = [json.loads(line) for line in Path(__file__).with_name("rows_0002.jsonl").read_text().splitlines()]


def write_as_released(connection):
    config = alembic.config.Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(store.__file__).with_name("migrations")))
    alembic.command.upgrade(config, "0002")
    released = MetaData()
    released.reflect(connection)
    for name, row in ROWS:
        table, values = released.tables[name], dict(row)
        for column in (each for each in table.columns if row[each.name] is not None):
            if isinstance(column.type, Boolean):
                values[column.name] = bool(row[column.name])
            elif isinstance(column.type, LargeBinary):
                values[column.name] = row[column.name].encode()
        connection.execute(table.insert().values(values))


def holds(loaded, stored):
    """Whether nothing that was stored is lost. A newer shape may have more fields."""
    if isinstance(stored, dict):
        stored = {key: value for key, value in stored.items() if value != []}
        fields = msgspec.structs.asdict(loaded) if isinstance(loaded, msgspec.Struct) else loaded
        return all(key in fields and holds(fields[key], value) for key, value in stored.items())
    if isinstance(stored, list) and not isinstance(loaded, msgspec.Struct):
        return len(loaded) == len(stored) and all(map(holds, loaded, stored))
    return json.loads(msgspec.json.encode(loaded)) == stored


def same(loaded, stored):
    if isinstance(loaded, bytes):
        return loaded.decode() == stored
    if isinstance(stored, str) and not isinstance(loaded, str):
        return str(loaded) == stored or holds(loaded, json.loads(stored))
    return loaded == stored


async def test_a_database_of_the_first_release_opens_whole(tmp_path, database_url):
    async with database({"PLANGATE_DATABASE_URL": database_url or f"sqlite:///{tmp_path}/db"}) as db:
        async with db.engine.begin() as connection:
            await connection.run_sync(write_as_released)
        await db.migrate()
        await db.require_current()

        async with db.session() as session:
            for name, row in ROWS:
                table = metadata.tables[name]
                key = [column == row[column.name] for column in table.primary_key]
                loaded = (await session.execute(select(table).where(*key))).one()._mapping
                assert [column for column in row if not same(loaded[column], row[column])] == [], name
        status = await overview.status(db)
        assert [each.stage for each in status.releases] == ["dispatched", "refused"]
        (repository,) = [row["id"] for name, row in ROWS if name == "repositories"]
        async with db.records(repository) as records:
            assert await retention.prune(records, 0) == 0
            (waiting,) = await records.all(Release, stage="dispatched")
            assert (waiting.announced, waiting.environment.drift) == (False, None)
