import gc
import logging
from contextlib import AsyncExitStack, closing

import pytest

from plangate.github import client
from plangate.passes.workers import Workers
from plangate.server import loop
from tests.support import browsing, tools
from tests.support.infra import create_infra
from tests.support.postgres import Postgres
from tests.support.preloaded import preloaded
from tests.support.world import World


def pytest_addoption(parser):
    parser.addoption("--postgresql", action="store_true", help="Play every scenario on PostgreSQL.")


@pytest.hookimpl(wrapper=True)
def pytest_xdist_auto_num_workers():
    """One more than there are cores, since a scenario often waits."""
    return (yield) + 1


def pytest_collection_finish():
    """Or every full collection walks all the modules and tests again."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def workers():
    """Shared, because starting a worker takes longer than most scenarios."""
    with closing(Workers()) as workers:
        yield workers


@pytest.fixture(scope="session")
def spawn():
    with preloaded() as spawn:
        yield spawn


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    with browsing.chromium(tmp_path_factory.mktemp("chromium")) as address:
        yield address


@pytest.fixture
async def browser(chromium):
    async with browsing.connected(chromium) as browser:
        yield browser


@pytest.fixture
def quick_timers(monkeypatch):
    """For a test that moves the clock, and would then wait for the bot's next look at it or next try."""
    monkeypatch.setattr(client, "READ_RETRY_SECONDS", (0.01, 0.02))
    monkeypatch.setattr(loop, "POLL_SECONDS", 0.05)


@pytest.fixture
async def make_world(request, tmp_path, workers, spawn, caplog):
    tools.need("tofu")
    on_postgresql = request.config.getoption("postgresql") or request.node.get_closest_marker("postgresql")
    database = request.getfixturevalue("postgres").create_database() if on_postgresql else None
    caplog.set_level(logging.INFO, "plangate")
    worlds = []
    async with AsyncExitStack() as stack:

        async def make(**options):
            options = {"workers": workers, "spawn": spawn, "database_url": database} | options
            worlds.append(await stack.enter_async_context(World(tmp_path, **options)))
            return worlds[-1]

        yield make
    for world in worlds:
        # pytest shows this when the test has failed.
        for job in world.github.runners.jobs:
            print(f"--- {job}\n{job.log}")
        bot_log = world.bot_log.read_text() if world.bot_log.exists() else ""
        print(bot_log)
        assert not world.github.faults
        assert "Traceback" not in bot_log
    assert not [record for record in caplog.get_records("call") if record.exc_info]


@pytest.fixture
async def world(make_world):
    return await make_world()


@pytest.fixture
async def infra(world):
    return await create_infra(world)
