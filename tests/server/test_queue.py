"""From webhooks to leases, on both databases."""

import asyncio
import uuid
from types import SimpleNamespace

import msgspec
import pytest
from sqlalchemy import event

from plangate.passes import events
from plangate.policy.subject import Kind, Subject
from plangate.store.database import Database, parse_url
from plangate.store.queue import MOST_PER_REPOSITORY, Queue

# Past 32 bits, as GitHub's ids are.
REPOSITORY = 2**40
PULL = Subject(REPOSITORY, Kind.PULL, "7")


@pytest.fixture
def clock():
    return SimpleNamespace(now=1_800_000_000.25)


@pytest.fixture
async def db(tmp_path, database_url, clock):
    db = Database(parse_url(database_url or f"sqlite:///{tmp_path}/db"), lambda: clock.now)
    await db.migrate()
    await deliver(db, "push")
    (first,) = await Queue(db).lease(10)
    await Queue(db).release(first, None)
    db.stirred = asyncio.Event()
    yield db
    await db.close()


async def deliver(db, name="pull_request", id=None, **fields):
    payload = {
        "action": "synchronize",
        "repository": {"id": REPOSITORY, "full_name": "acme/infra"},
        "installation": {"id": 1},
        "pull_request": {"number": 7},
    }
    return await events.store(
        db, id or str(uuid.uuid4()), name, msgspec.convert(payload | fields, events.Event)
    )


async def test_p5_a_delivery_counts_once_whatever_its_id_and_its_subject_look_like(db):
    odd = "a\"b\\c'é😀.[0]"
    group = Subject(REPOSITORY, Kind.GROUP, odd)
    assert [await deliver(db, id="1") for _ in range(2)] == [{PULL}, set()]
    assert [await deliver(db, "merge_group", odd, merge_group={"head_ref": odd}) for _ in range(2)] == [
        {group},
        set(),
    ]
    assert {lease.subject: lease.wanted for lease in await Queue(db).lease(10)} == {PULL: 1, group: 1}


async def test_the_echo_of_a_check_or_of_someone_elses_run_costs_no_transaction(db):
    commits = []
    event.listen(db.engine.sync_engine, "commit", commits.append)
    await deliver(db, "check_run", action="completed", check_run={"id": 1})
    await deliver(db, "check_suite", action="requested", check_suite={"id": 1})
    await deliver(db, "workflow_run", action="completed", workflow_run={"display_title": "Lint"})
    assert commits == []


async def test_a_webhook_during_a_pass_earns_another_at_once(db):
    queue = Queue(db)
    await deliver(db)
    assert db.stirred.is_set()
    (lease,) = await queue.lease(10)
    await deliver(db)
    assert await queue.lease(10) == []
    await queue.release(lease, None)
    (lease,) = await queue.lease(10)
    await queue.release(lease, None)
    assert await queue.lease(10) == []


async def test_a_storm_earns_a_rest(db, clock):
    queue = Queue(db)
    await deliver(db)
    (lease,) = await queue.lease(10)
    for _ in range(10):
        await deliver(db)
    await queue.release(lease, None)
    await deliver(db)
    assert await queue.lease(10) == []

    await deliver(db, pull_request={"number": 8})
    clock.now += 5
    assert {lease.subject.key for lease in await queue.lease(10)} == {"7", "8"}


async def test_a_crowded_repository_makes_the_loop_look_again_unless_nothing_can_be_written(db):
    queue = Queue(db)
    for number in range(9):
        await deliver(db, pull_request={"number": number})
    db.stirred.clear()

    def refuse(_):
        raise OSError("The disk is full.")

    event.listen(db.engine.sync_engine, "commit", refuse)
    with pytest.raises(OSError, match="full"):
        await queue.lease(16)
    assert not db.stirred.is_set()

    event.remove(db.engine.sync_engine, "commit", refuse)
    assert len(await queue.lease(16)) == MOST_PER_REPOSITORY and db.stirred.is_set()


async def test_two_replicas_can_write_one_new_note_at_once(db):
    await asyncio.gather(*(db.set_note("swept_at", value) for value in range(8)))
    assert int(await db.note("swept_at")) in range(8)
