"""From a batch of webhooks to leases, on both databases."""

import asyncio
import uuid
from types import SimpleNamespace

import msgspec
import pytest
from sqlalchemy import event

from plangate.passes import events
from plangate.store.database import Database, parse_url
from plangate.store.notes import NoteRow
from plangate.store.queue import MOST_PER_REPOSITORY, Queue
from plangate.store.subject import Kind, Subject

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
    await events.store(db, [arrival("push")])
    (first,) = await Queue(db).lease(10)
    await Queue(db).release(first, None)
    db.stirred = asyncio.Event()
    yield db
    await db.close()


def arrival(name="pull_request", id=None, **fields):
    payload = {
        "action": "synchronize",
        "repository": {"id": REPOSITORY, "full_name": "acme/infra"},
        "installation": {"id": 1},
        "pull_request": {"number": 7},
    }
    return events.Arrival(id or str(uuid.uuid4()), name, msgspec.convert(payload | fields, events.Event))


async def test_p5_a_delivery_counts_once_whatever_its_id_and_its_subject_look_like(db):
    odd = "a\"b\\c'é😀.[0]"
    group = Subject(REPOSITORY, Kind.GROUP, odd)
    batch = [arrival(id="1"), arrival(id="1"), arrival("merge_group", odd, merge_group={"head_ref": odd})]
    assert await events.store(db, batch) == [[PULL], [], [group]]
    assert await events.store(db, batch) == [[], [], []]
    assert {lease.subject: lease.wanted for lease in await Queue(db).lease(10)} == {PULL: 1, group: 1}


async def test_a_webhook_during_a_pass_earns_another_at_once(db):
    queue = Queue(db)
    await events.store(db, [arrival()])
    assert db.stirred.is_set()
    (lease,) = await queue.lease(10)
    await events.store(db, [arrival()])
    assert await queue.lease(10) == []
    await queue.release(lease, None)
    (lease,) = await queue.lease(10)
    await queue.release(lease, None)
    assert await queue.lease(10) == []


@pytest.mark.parametrize("batches", [[1] * 10, [10]], ids=["one by one", "in one commit"])
async def test_a_storm_earns_a_rest_and_does_not_wake_the_loop(db, clock, batches):
    queue = Queue(db)
    await events.store(db, [arrival()])
    (lease,) = await queue.lease(10)
    db.stirred.clear()
    for size in batches:
        await events.store(db, [arrival() for _ in range(size)])
    await queue.release(lease, None)
    await events.store(db, [arrival()])
    assert not db.stirred.is_set() and await queue.lease(10) == []

    await events.store(db, [arrival(), arrival(pull_request={"number": 8})])
    assert db.stirred.is_set()
    clock.now += 5
    assert {lease.subject.key for lease in await queue.lease(10)} == {"7", "8"}


async def test_a_crowded_repository_makes_the_loop_look_again_unless_nothing_can_be_written(db):
    queue = Queue(db)
    await events.store(db, [arrival(pull_request={"number": number}) for number in range(9)])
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
    async def write(value):
        async with db.session() as session:
            await db.set_note(session, "swept_at", value)
            await asyncio.sleep(0.1)

    await asyncio.gather(write(1), write(2))
    async with db.session() as session:
        assert (await session.get(NoteRow, "swept_at")).value in ("1", "2")
