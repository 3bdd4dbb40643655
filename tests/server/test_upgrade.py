"""Databases that earlier versions wrote. Their dumps never change.

rows_0002.jsonl is what the first release stored for an applied release, a refused one, and an apply before
merge that waits for its reviewer. Format 0003 only added columns to that.

rows_0004.jsonl is an excerpt of what version 0.1.0 stored in that format. Each repository is named for the
situation that it was left in.
"""

import json
from pathlib import Path

import alembic.command
import alembic.config
import msgspec
import pytest
from sqlalchemy import Boolean, LargeBinary, MetaData, select

from plangate.policy import following
from plangate.policy.access import Protection
from plangate.policy.plan import Departure, Plan
from plangate.policy.records import JobState
from plangate.policy.release_records import Release
from plangate.policy.releases.environments import Tip, run_environment
from plangate.policy.reports import outline
from plangate.policy.stages import Stage
from plangate.policy.standing import Standing, TurnDown
from plangate.policy.subject import Kind, Subject
from plangate.review.checks import refusals
from plangate.source.root import Root
from plangate.store import database as store
from plangate.store import overview, reports, retention
from plangate.store.snapshots import deciding
from plangate.store.tables import metadata, work
from plangate.terraform.report import Action, Report
from tests.policy.answers import Answers
from tests.server.helpers import database
from tests.support.large_plans import change, report


def dump(version):
    lines = Path(__file__).with_name(f"rows_{version}.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


FIRST, LAST = dump("0002"), dump("0004")
IDS = {row["name"].removeprefix("acme/"): row["id"] for table, row in LAST if table == "repositories"}


def stored(table, case):
    return [row for name, row in LAST if name == table and row.get("repository", row.get("id")) == IDS[case]]


def write_as_released(connection, rows, versions):
    """The rows are written in the first format, and then brought to the last."""
    config = alembic.config.Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(store.__file__).with_name("migrations")))
    alembic.command.upgrade(config, versions[0])
    released = MetaData()
    released.reflect(connection)
    for name, row in rows:
        table, values = released.tables[name], dict(row)
        for column in (each for each in table.columns if row[each.name] is not None):
            if isinstance(column.type, Boolean):
                values[column.name] = bool(row[column.name])
            elif isinstance(column.type, LargeBinary):
                values[column.name] = row[column.name].encode()
        connection.execute(table.insert().values(values))
    alembic.command.upgrade(config, versions[-1])


@pytest.fixture
async def upgrade(tmp_path, database_url):
    async with database({"PLANGATE_DATABASE_URL": database_url or f"sqlite:///{tmp_path}/db"}) as db:

        async def upgraded(rows, *versions):
            async with db.engine.begin() as connection:
                await connection.run_sync(write_as_released, rows, versions)
            await db.migrate()
            await db.require_current()
            now = max(row["changed_at"] for name, row in rows if name == "releases") + 60
            db.now = lambda: now
            return db

        yield upgraded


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


def converted(name, row, rows):
    """Gives a row as the upgrade should leave it."""
    row, releases = dict(row), {each["id"]: each for table, each in rows if table == "releases"}
    if name == "repositories":
        row["tip"] = ""
    elif name == "work":
        row["due_at"] = 0
    elif name == "requests":
        row["command"] = row["command"].replace('"slip"', '"kind"')
    elif name == "roots":
        # No root in the dumps was asked for by hand. That has a test of its own.
        assert row.pop("wanted_at") is None
        row["epoch"] += row["name"] == "infra/dev/mid-web"
    elif name == "releases":
        last = max(each["number"] for each in releases.values() if each["subject"] == row["subject"])
        if "not_ready" in (row["refused"] or ""):
            unmet = [{"shortfall": "checks", "names": ["lint"]}]
            row["refused"] = json.dumps({"objection": "not_ready", "unmet": unmet})
        row["settled"] &= not (row.pop("holds") and row["number"] == last)
    elif name == "pulls":
        row["base"] = None if row["open"] else row["base"]
        row["receipts"] = json.dumps(
            [
                {"release": key, "environment": releases[key]["environment_name"], "provisional": False}
                | {"text": text}
                if key in releases
                else {"environment": key, "provisional": True, "text": text}
                for key, text in json.loads(row["receipts"]).items()
            ]
        )
    if row.get("stage") == "dispatched" and row["repository"] == IDS["rides"]:
        row |= {"stage": "needs_button", "job": stored("plans", "rides")[-1]["job"]}
    if name == "jobs" and row["subject"] == f"{IDS['rides']}/release/dev":
        row["state"] = "unwanted"
    return row


async def assert_whole(db, rows):
    ids = [row["id"] for name, row in rows if name == "plans"]
    whole = {plan: msgspec.json.decode(data, type=Report) async for plan, data in reports.each(db, ids)}
    async with db.session() as session:
        for name, old in rows:
            table, row = metadata.tables[name], converted(name, old, rows)
            key = [column == row[column.name] for column in table.primary_key]
            loaded = (await session.execute(select(table).where(*key))).one()._mapping
            if name == "plans" and row["report"]:
                expected = outline(whole[row["id"]])
                assert msgspec.json.encode(loaded["report"]) == msgspec.json.encode(expected)
                loaded = {**loaded, "report": whole[row["id"]]}
            assert [column for column in row if not same(loaded[column], row[column])] == [], (name, row)


@pytest.mark.parametrize("version", ["0002", "0003"])
async def test_a_database_of_the_first_release_opens_whole(upgrade, version):
    db = await upgrade(FIRST, "0002", version)
    await assert_whole(db, FIRST)
    status = await overview.status(db)
    assert [(each.stage, each.held) for each in status.releases] == [("dispatched", False), ("refused", True)]
    (repository,) = [row["id"] for name, row in FIRST if name == "repositories"]
    async with db.records(repository) as records:
        assert await retention.prune(records, 0) == 0
        (waiting,) = await records.all(Release, stage="dispatched")
        assert (waiting.announced, waiting.environment.drift) == (False, None)


async def test_an_upgraded_plan_still_knows_what_was_changed_outside_and_takes_its_report_along(upgrade):
    old = next(row for name, row in LAST if name == "plans" and row["report"])
    found = report(0, change("a_thing.gone", Action.CREATE), drift=(change("a_thing.gone", Action.DELETE),))
    drifted = old | {"report": msgspec.json.encode(found).decode()}
    db = await upgrade([(name, drifted if row is old else row) for name, row in LAST], "0004")
    async with db.records(old["repository"]) as records:
        plan = await records.get(Plan, old["id"])
        assert [each.address for each in plan.undoing] == ["a_thing.gone"]
        plan.live, plan.bundle, plan.release, plan.created_at = False, None, None, 0
        await records.session.flush()
        kept = select(reports.reports.c.plan).filter_by(plan=plan.id)
        assert await records.session.scalar(kept)
        await retention.prune(records, 1)
        assert not await records.session.scalar(kept)


async def test_a_database_of_format_0004_opens_whole(upgrade):
    db = await upgrade(LAST, "0004")
    await assert_whole(db, LAST)
    status = await overview.status(db)
    assert {each.repository.removeprefix("acme/"): (each.stage, each.held) for each in status.releases} == {
        "planning": ("planning", False),
        "reviewer": ("dispatched", False),
        "reverted": ("dispatched", False),
        "rides": ("needs_button", False),
        "mid": ("applying", False),
        "rejected": ("rejected", True),
        "discarded": ("discarded", True),
        "failed": ("failed", True),
    }
    assert [(each.root, each.pull) for each in status.locks] == [("infra/dev/locks-app", 1)]
    async with db.session() as session:
        due = set(await session.scalars(select(work.c.subject).filter_by(due_at=0)))
    # What is open gets the pass that stores its page.
    assert {Subject(IDS["reviewer"], Kind.RELEASE, "dev"), Subject(IDS["locks"], Kind.PULL, "1")} <= due
    async with db.records(IDS["refused"]) as records:
        (release,) = await records.all(Release, repository=IDS["refused"])
    assert "have not passed: `lint`" in refusals.refused(release.refused, release.environment)


async def test_a_root_that_was_asked_for_stays_due(upgrade):
    db = await upgrade(
        [(name, row | {"wanted_at": 5.0} if name == "roots" else row) for name, row in LAST], "0004"
    )
    async with db.records(IDS["drift"]) as records:
        assert [each.due_at for each in await records.all(Standing, repository=IDS["drift"])] == [[5.0]]


async def first_passes(db, case, **inputs):
    """Decides as the bot does when it starts. `inputs` has those of the roots that differ at the tip."""
    template = msgspec.json.decode(stored("plans", "reviewer")[0]["root"], type=Root)
    roots = {
        row["name"]: msgspec.structs.replace(template, name=row["name"], inputs=row["inputs"])
        for row in stored("roots", case)
    }
    for row in stored("plans", case):
        root = msgspec.json.decode(row["root"], type=Root)
        roots[root.name] = root
    if case == "mid":
        web = roots["infra/dev/mid-web"]
        roots[web.name] = msgspec.structs.replace(web, depends_on=("infra/dev/mid-app",))
    for suffix, value in inputs.items():
        name = f"infra/dev/{case}-{suffix}"
        roots[name] = msgspec.structs.replace(roots[name], inputs=value)
    commit = stored("repositories", case)[0]["tip"]
    tip = Tip(commit=commit, tree="tree", roots=roots, read_at=db.now())
    answers = Answers(protections={"dev-cd": Protection(reviewers=("reviewer",))})
    # The environment's pass may come before the repository's.
    for kind in (Kind.RELEASE, Kind.REPOSITORY, Kind.RELEASE):
        subject = Subject(IDS[case], kind, "dev" if kind is Kind.RELEASE else "")
        async with db.records(IDS[case]) as records, deciding(records, subject) as snapshot:
            if kind is Kind.RELEASE:
                waiting = run_environment(snapshot, tip, answers)
            else:
                following.follow(snapshot, commit, roots, [], [])
        now = db.now() + 1
        db.now = lambda now=now: now
    old = {row["id"] for row in stored("plans", case)}
    return snapshot, [plan.root.name for plan in snapshot.plans if plan.id not in old], waiting


async def test_p9_open_releases_go_on_and_nothing_turned_down_or_reverted_is_applied(upgrade):
    db = await upgrade(LAST, "0004")
    for case in ("planning", "rejected", "discarded", "failed"):
        snapshot, planned, _ = await first_passes(db, case)
        (release,) = snapshot.unresolved_releases
        assert (release.stage, planned) == (case, [])
        standing = snapshot.standing(f"infra/dev/{case}-app")
        assert (standing.release if case == "planning" else standing.set_aside) == release.id
        by = {"rejected": "reviewer", "discarded": "writer"}.get(case)
        assert list(standing.turned_down.values()) == ([TurnDown(by, Stage(case))] if by else [])

    # A root that stood in line behind the open release is planned beside it, and only once.
    snapshot, planned, _ = await first_passes(db, "reviewer", next="merged meanwhile")
    assert [each.stage for each in snapshot.open_releases] == ["dispatched", "planning"]
    assert planned == ["infra/dev/reviewer-next"]
    assert not snapshot.standing(planned[0]).became_due_after(snapshot.open_releases[1].created_at)

    snapshot, planned, _ = await first_passes(db, "rides")
    (release,) = snapshot.open_releases
    assert (release.stage, planned) == (Stage.NEEDS_BUTTON, [])
    assert list(release.turned_down["infra/dev/rides-app"].values()) == [TurnDown("reviewer", Stage.REJECTED)]
    assert [job.state for job in snapshot.jobs.values()] == [JobState.UNWANTED]

    snapshot, planned, _ = await first_passes(db, "reverted", app=stored("roots", "reverted")[0]["inputs"])
    cancelled, _ = snapshot.own_releases
    assert [(plan.left, plan.bundle_key) for plan in snapshot.plans_of(cancelled)] == [
        (Departure.INPUTS, None)
    ]
    assert cancelled.stage is Stage.CANCELLED

    # The dependant of a root that is being applied is due, and knows its authors.
    snapshot, planned, _ = await first_passes(db, "mid")
    app, web = snapshot.standing("infra/dev/mid-app"), snapshot.standing("infra/dev/mid-web")
    assert (app.claimed, len(app.due_at), len(web.due_at), planned) == (True, 1, 1, [])
    assert [(each.pull, each.digests) for each in snapshot.reviews if each.root == web.name] == [(1, [])]

    # A locked root is ahead of the tip, which makes it neither due nor waiting.
    snapshot, planned, waiting = await first_passes(db, "locks", app="as before the pull request")
    assert (planned, waiting, snapshot.standing("infra/dev/locks-app").due_at) == ([], {}, [])
