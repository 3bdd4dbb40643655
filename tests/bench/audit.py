"""How fast a page of the audit is found."""

import asyncio
import random
import statistics
import tempfile
import time
from datetime import UTC, datetime

from sqlalchemy import text

from plangate.store import audit_search
from plangate.store.audit_search import Search
from plangate.store.audit_tables import audit_changes, audit_names, change_rows, name_rows
from plangate.store.tables import audit_log
from tests.server.helpers import database
from tests.support.audit_history import deletion, entry
from tests.support.postgres import Postgres

APPLIES = 10_000
# A running bot's own entries stay below it.
FIRST_ID = 10**6
ROUNDS = 5
SEARCHES = {
    "everything": Search(),
    "a person": Search(person="user7"),
    "an actor who is not there": Search(actor="nobody"),
    "a root": Search(root="infra/root7"),
    "the first days": Search(until=datetime.fromtimestamp(200, UTC)),
    "a resource": Search(address="module.app.aws_instance.r7"),
    "a module that every apply changes": Search(address="module.app"),
    "one instance among 50,000": Search(address='aws_route53_record.all["k7"]'),
    "all filters": Search(
        repositories=[1],
        person="user7",
        root="infra/root7",
        address="module.app",
        since=datetime.fromtimestamp(200, UTC),
    ),
}


async def fill(db, repository=1, name_of="infra/root{}".format):
    """Each apply has ten entries and ten changes. One in a thousand has 5,000 more changes."""
    chance = random.Random(1)
    entries, changes = [], []
    for n in range(APPLIES):
        login = f"user{chance.randrange(50)}"
        about = {"at": n, "root": name_of(chance.randrange(200)), "plan": f"{n:020}", "run": n}
        about["repository"] = repository
        entries += [entry("claim", by, **about, fingerprint="f" * 64) for by in [login, None, None] * 3]
        entries.append(applied := entry("applied", **about, authors=[login], approved_by=["reviewer"]))
        applied.id = FIRST_ID + len(entries) - 1
        addresses = [f"module.app.aws_instance.r{chance.randrange(500)}[0]" for _ in range(10)]
        addresses += [f'aws_route53_record.all["k{k}"]' for k in range(5000 * (n % 1000 == 999))]
        changes += change_rows(applied, [deletion(each, pulls=(n,), authors=(login,)) for each in addresses])
    rows = [
        {c.name: getattr(each, c.name) for c in audit_log.c} | {"id": id}
        for id, each in enumerate(entries, FIRST_ID)
    ]
    names = [name for row in rows for name in name_rows(row["id"], row["actor"], row["details"])]
    async with db.session() as session:
        for table, content in ((audit_log, rows), (audit_names, names), (audit_changes, changes)):
            await session.execute(table.insert(), content)
        if not db.is_sqlite:
            # A live server's autovacuum has done this by the time that there are so many rows.
            await session.execute(text("ANALYZE"))


async def _measure(name, url):
    async with database({"PLANGATE_DATABASE_URL": url}) as db:
        await db.migrate()
        await fill(db)
        print(f"  {name}")
        for label, search in SEARCHES.items():
            times = []
            for _ in range(ROUNDS):
                began = time.perf_counter()
                await audit_search.page(db, search, size=50, newest_first=True, most_changes=20)
                times.append(time.perf_counter() - began)
            print(f"    {label}: {statistics.median(times) * 1000:.0f} ms")


def main():
    print("A page of 50 entries, among 100,000 entries with 150,000 changes")
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(_measure("SQLite", f"sqlite:///{folder}/db"))
    with Postgres() as postgres:
        asyncio.run(_measure("PostgreSQL", postgres.create_database()))
