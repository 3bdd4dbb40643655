"""P5: a sweep leaves idle repositories alone, and still finds what webhooks missed."""

import math

import pytest

from plangate.passes import rounds
from plangate.passes.rounds import Seen
from plangate.passes.sweep import SWEEP_SECONDS
from tests.support import estate
from tests.support.infra import gate
from tests.support.world import SETTINGS

pytestmark = pytest.mark.usefixtures("quick_timers")


@pytest.fixture
async def repos(world, monkeypatch):
    """None gets a pass in turn, so whatever is found is found by a glance."""
    monkeypatch.setattr(rounds, "IN_TURN", 0)
    world.github.runners.pause()
    repos = [estate.install(world, 1, f"acme/infra{number}") for number in range(3)]
    await world.settle()
    world.github.webhooks.drop()
    await sweep(world)
    return repos


async def sweep(world):
    """Gives the names of the repositories that were read."""
    world.github.expire_tokens()
    world.github.traffic.requests.clear()
    await world.travel(SWEEP_SECONDS)
    return {each.path.split("/")[3] for each in world.github.traffic.reads if each.path.startswith("/repos/")}


@pytest.mark.postgresql
async def test_p5_only_repositories_where_something_has_happened_or_waits_are_read(world, repos):
    assert await sweep(world) == set()
    pull = repos[0].open_pull({"README.md": "Hello\n"})
    repos[1].push(estate.module(2))
    assert await sweep(world) == {"infra0", "infra1"}
    assert (gate(pull).conclusion, len(repos[1].runs)) == ("success", 1)
    assert await sweep(world) == {"infra0", "infra1"}
    assert await sweep(world) == {"infra1"}

    pull.comment("plangate help", by="writer")
    repos[2].private = False
    assert await sweep(world) == {"infra0", "infra1", "infra2"}
    assert pull.comments[-1].author == world.github.app.login


async def test_p5_all_are_read_when_the_glance_fails_but_none_after_a_restart(world, repos):
    await world.stop_bot()
    await world.start_bot()
    assert await sweep(world) == set()
    world.github.traffic.fail("POST", "/graphql", 502, times=math.inf)
    assert len(await sweep(world)) == 3


def test_each_repository_gets_its_turn():
    digests = dict.fromkeys(range(3 * rounds.IN_TURN), "same")
    seen, woken = dict.fromkeys(digests, Seen("same")), []
    for now in (1, 2, 3):
        seen |= (chosen := rounds.choose(seen, digests, (), now))
        woken += chosen
    assert sorted(woken) == list(digests)


async def test_a_root_that_is_never_applied_does_not_wait(world, repos):
    repos[0].push(estate.module(2) | {SETTINGS: "base_path: infra\napply: never\n"})
    assert [await sweep(world) for _ in range(3)] == [{"infra0"}, {"infra0"}, set()]
