"""What a sweep of idle repositories takes from the rate limit, once the token and its ETags have expired."""

import asyncio
import math
import tempfile

from plangate.passes.sweep import SWEEP_SECONDS
from tests.support import estate
from tests.support.infra import gate
from tests.support.world import World

# Setting these up takes over a minute, so ten times as many are not tried.
REPOSITORIES = 500


async def _measure(directory):
    # The bot runs in this loop, so that it follows the simulated clock.
    async with World(directory, validate=False) as world:
        github, traffic = world.github, world.github.traffic
        traffic.requests_per_hour, traffic.points_per_minute = 10**6, math.inf
        for number in range(REPOSITORIES):
            repo = estate.install(world, 1, f"acme/infra{number}")
            if number % 50 == 0:
                await world.settle()
        await world.settle()
        await world.travel(SWEEP_SECONDS)

        async def sweep(name):
            github.expire_tokens()
            traffic.requests.clear()
            await world.travel(SWEEP_SECONDS)
            counted = [each for each in traffic.reads if each.status not in (304, 401)]
            queries = sum(each.only_asks for each in counted)
            print(f"  {name}: {len(counted)} reads that count (target: 100), of which {queries} are GraphQL")

        await sweep("nothing has happened")
        github.webhooks.drop()
        pull = repo.open_pull({"README.md": "Hello\n"})
        await sweep("a pull request without a webhook is found")
        assert gate(pull).conclusion == "success"


def main():
    print(f"A sweep of {REPOSITORIES} idle repositories, with a new token")
    with tempfile.TemporaryDirectory() as directory:
        asyncio.run(_measure(directory))
