"""An approved apply that begins when the hour's writes are used up."""

import asyncio
import math
import tempfile

from tests.support import estate, limits
from tests.support.world import World


async def _measure(directory, roots):
    # The bot runs in this loop, so that it follows the simulated clock.
    async with World(directory, validate=False) as world:
        traffic = world.github.traffic
        traffic.writes_per_minute = math.inf
        repo, jobs = await limits.approved_apply(world, roots)
        await limits.use_up_writes(world, repo)
        traffic.requests.clear()
        for job in jobs:
            await estate.work(world, job)
        await world.settle(failing=True)
        counted = sum(each.status != 304 for each in traffic.reads)
        minutes = 0
        while repo.check("plangate / apply dev").conclusion != "success":
            assert minutes < 120
            await world.travel(300, failing=True)
            minutes += 5
        refused = sum(each.status == 403 for each in traffic.requests)
        print(
            f"  {roots} roots: all applied during the limit, with {counted} reads that count. "
            f"{refused} more requests were refused, and the check passed within {minutes} minutes"
        )


def main():
    print("An approved apply at the limit of writes for the hour")
    for roots in (20, 200):
        with tempfile.TemporaryDirectory() as directory:
            asyncio.run(_measure(directory, roots))
