"""What a large change costs GitHub. `make bench ARGS=gate` goes on to 2,000 roots and their applies."""

from tests.support import estate
from tests.support.infra import gate


async def test_200_roots_take_few_requests_and_a_push_writes_to_no_unrelated_pull_request(make_world):
    world = await make_world(validate=False)
    world.github.runners.pause()
    repo, traffic = estate.install(world, 200), world.github.traffic
    await world.settle()
    traffic.requests.clear()
    pull = repo.open_pull(estate.module(2))
    await estate.work_all(world)
    gate(pull).press("Acknowledge")
    await world.settle()
    assert gate(pull).conclusion == "success"
    assert len(traffic.writes) <= 25 and len(traffic.requests) <= 60

    pull.close()
    repo.open_pull({"docs.md": "Hello\n"})
    await world.settle()
    traffic.requests.clear()
    repo.push({"README.md": "Hello\n"})
    await world.settle()
    assert traffic.reads and not traffic.writes
