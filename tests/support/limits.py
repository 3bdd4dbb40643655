"""An approved apply that meets GitHub's limit on writes, for a test and a benchmark."""

from tests.support import estate
from tests.support.infra import gate


async def approved_apply(world, roots):
    """Gives the repository, and the jobs that are about to apply the roots of `dev`."""
    world.github.runners.pause()
    repo = estate.install(world, roots * len(estate.ENVIRONMENTS))
    await world.settle()
    pull = repo.open_pull(estate.module(2))
    await estate.work_all(world)
    gate(pull).press("Acknowledge")
    await world.settle()
    pull.merge()
    await estate.work_all(world)
    [run] = [run for run in repo.runs if run.status == "waiting" and "dev" in run.title]
    run.approve()
    await world.settle()
    return repo, world.github.runners.queued


async def use_up_writes(world, repo):
    """Leaves no write for the rest of the hour, and lets the bot find that out."""
    traffic = world.github.traffic
    traffic.writes_per_hour = len(traffic.writes)
    pull = repo.open_pull({"README.md": "Hello\n"})
    await world.settle(failing=True)
    assert any(each.status == 403 for each in traffic.requests)
    return pull
