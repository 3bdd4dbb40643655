"""What the audit says of changes, and searching it."""

import csv
import json

import pytest
from sqlalchemy import func, select

from plangate.policy.offer import Shown
from plangate.policy.plan import Plan
from plangate.store import audit_search, retention, shared
from plangate.store.audit_search import Search, checked_address
from plangate.store.audit_tables import audit_changes, audit_names
from tests.server.helpers import database
from tests.server.test_upgrade import FIRST, upgrade  # noqa: F401
from tests.support.audit_history import add_apply, deletion, entry
from tests.support.impostor import call, take_apply
from tests.support.infra import APP, resource

ADDRESSES = [
    "a.b",
    "a.b[0]",
    "a.b[10]",
    "a.b2",
    "aXb.c",
    'a.c["x.a.b"]',
    'a.d["(sensitive value)"]',
    'a.e["é%\\"]"]',
    'module.m["eu"].a.b[0]',
    'module.m["us"].module.n.a.b',
    "module.m2.a.b",
]
FOUND = {
    "a.b": [0, 1, 2],
    " a.b[1]": [],
    "a.b[10]": [2],
    "A.B": [],
    'a.c["x.a.b"]': [5],
    'a.c["x"]': [],
    'a.d["hunter2"]': [6],
    "a.d[0]": [],
    'a.e["\\u00e9%\\"]"]': [7],
    "module.m": [8, 9],
    'module.m["eu"]': [8],
    "module.m.a.b[0]": [8],
    'module.m["eu"].a.b': [8],
    "module.m.module.n": [9],
    "a.old": [11],
    "a.old[1]": [11],
    "a.old[2]": [],
    "module.new": [11],
}


@pytest.fixture
async def db(tmp_path, database_url):
    async with database({"PLANGATE_DATABASE_URL": database_url or f"sqlite:///{tmp_path}/db"}) as db:
        await db.migrate()
        yield db


async def test_an_address_finds_its_instances_and_what_is_in_it_and_no_lookalike(db):
    changes = [*map(deletion, ADDRESSES), deletion("module.new.a.z", previous_address="a.old[1]")]
    async with db.session() as session:
        await add_apply(session, changes)
    for address, places in FOUND.items():
        page = await audit_search.page(db, Search(address=checked_address(address)), size=5)
        wanted = [[changes[place] for place in places]] if places else []
        assert [each.changes for each in page.entries] == wanted, address


@pytest.mark.parametrize(
    "text", ["", "a", "a.b[eu]", "a.*", "a.b.c", "module", "module.m.a", "module.m.data"]
)
def test_what_is_no_address_is_refused_rather_than_not_found(text):
    with pytest.raises(ValueError, match="Write a resource"):
        checked_address(text)


async def test_pages_filters_and_forgetting(db):
    async with db.session() as session:
        session.add(entry("acknowledge", "Ada", roots=[Shown(root="app"), Shown(root="", rules_of="dev")]))
        session.add(entry("hold", "bo", roots=["app", "web"], reason="ada"))
        session.add(entry("claim", root="app2", repository=2))
        await add_apply(session, [deletion(f"a.b[{n}]") for n in range(5)], approved_by=["ADA"])
        await add_apply(session, [deletion("a.b")], root="web", authors=["bo"], at=9)

    async def ids(**filters):
        return [each.id async for each in audit_search.entries(db, Search(**filters))]

    assert await ids(root="./app/") == [1, 2, 4]
    assert (await ids(person="@ada"), await ids(actor="ada")) == ([1, 4], [1])
    assert await ids(person="bo", root="web", address="a.b") == [5]
    assert (await ids(repositories=[2]), await ids(repositories=[])) == ([3], [])

    first = await audit_search.page(db, Search(), size=2, newest_first=True, most_changes=2)
    shown = [(each.id, len(each.changes), each.changes_left_out) for each in first.entries]
    assert shown == [(5, 1, 0), (4, 2, 3)]
    last = await audit_search.page(db, Search(), size=3, newest_first=True, after=first.next)
    assert ([each.id for each in last.entries], last.next) == ([3, 2, 1], None)

    await shared.forget_audit(db, 5)
    async with db.session() as session:
        for table in (audit_changes, audit_names):
            assert list(await session.scalars(select(func.distinct(table.c.entry)))) == [5]


async def test_entries_of_the_first_release_are_found_by_root_and_person(upgrade):  # noqa: F811
    db = await upgrade(FIRST, "0002")
    found = await audit_search.page(db, Search(root=APP, person="writer"), size=1)
    assert [(each.event, each.changes) for each in found.entries] == [("acknowledge", [])]


async def test_p8_the_audit_says_who_destroyed_a_resource_long_after(infra, plangate, tmp_path):
    world, env = infra.world, infra.world.bot_env
    failing = """
        resource "terraform_data" "bad" {
          for_each   = toset(["eu"])
          input      = "hunter2"
          depends_on = [terraform_data.db]
          provisioner "local-exec" { command = "false" }
        }
        resource "terraform_data" "later" { depends_on = [terraform_data.bad] }
    """.replace("\n        ", "\n").strip()
    await infra.merge(resource("db", 2), by="admin")
    second = await infra.open({f"{APP}/more.tf": f"{failing}\n"})
    # Its plan has the first one's replacement too, which is merged and not applied.
    await infra.press(second.check("plangate"), "Acknowledge", by="admin")
    second.merge("merge")
    await world.settle()
    await infra.approve()

    async with database(env) as db, db.records(infra.repo.id) as records:
        await retention.prune(records, 4e9)
        for plan in await records.all(Plan):
            await records.session.delete(plan)
    await plangate(env, "backup", tmp_path / "backup")
    env = {"PLANGATE_DATABASE_URL": f"sqlite:///{tmp_path}/backup"}

    told = await plangate(env, "audit", "--address", "terraform_data.db")
    lines = [" ".join(line.split()) for line in told.splitlines()]
    assert lines[:2] == ["replace terraform_data.db", "Outcome done"]
    assert lines[3:8] == [
        f"Where acme/infra, root {APP}",
        "Shown in #1, #2",
        "Authors admin, author",
        "Acknowledged by admin, writer",
        "Approved by reviewer",
    ]
    export = await plangate(env, "audit", "--format", "csv", "--root", APP, "--person", "reviewer")
    rows = list(csv.DictReader(export.splitlines()))
    assert {"approve", "start", "apply failed"} == {row["event"] for row in rows}
    facts = "address", "outcome", "pulls", "authors", "acknowledged_by"
    assert [tuple(row[name] for name in facts) for row in rows[-2:]] == [
        ('terraform_data.bad["eu"]', "failed", "'2", "author", ""),
        ("terraform_data.later", "not done", "'2", "author", ""),
    ]
    assert "hunter2" not in await plangate(env, "audit", "--format", "jsonl")
    assert "No change at that" in await plangate(env, "audit", "--address", "terraform_data.d")
    assert "use --person" in await plangate(env, "audit", "--address", "a.b", "--actor", "x", ok=False)


async def test_p8_an_apply_whose_runner_never_reported_is_on_record_as_unknown(infra, plangate):
    await infra.push(resource("db", 2))
    await infra.press(infra.apply_check(), "Apply")
    job, plan = await take_apply(infra)
    await call(infra.world, job, "claim", {"plan": plan})
    await call(infra.world, job, "start", {"plan": plan, "nonce": "n"})
    job.complete()
    await infra.world.settle()
    asked = infra.world.bot_env, "audit", "--address", "terraform_data.db"
    told = " ".join((await plangate(*asked)).split())
    assert all(
        each in told
        for each in ("unknown: the runner has not reported", "Shown in no pull request", "pressed by writer")
    )
    line = json.loads(await plangate(*asked, "--format", "jsonl"))
    assert (line["event"], line["changes"][0]["outcome"]) == ("start", "unknown")
