"""Two replicas under a stream of webhooks, one of them killed midway. It reads Linux's /proc."""

import asyncio
import math
import random
import re
import time
from contextlib import suppress
from pathlib import Path

from plangate.policy.records import Request
from plangate.store.tables import Delivery
from tests.support import estate
from tests.support.infra import gate
from tests.support.processes import family

REPOSITORIES = 100
DELIVERIES = 10_000
PER_SECOND = 100
# Every so many deliveries, there is a new commit or a command. The rest repeat an event under a new id.
NEWS_EVERY = 40
SAMPLES = 10


def _megabytes(process):
    """Of the server with its workers and git, shared pages counted once."""
    total = 0
    for pid in family(process.pid):
        with suppress(OSError, TypeError):
            total += int(re.search(r"Pss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text())[1])
    return round(total * 1024 / 1e6)


async def _stream(world):
    github, webhooks, choose = world.github, world.github.webhooks, random.Random(0)
    github.traffic.writes_per_minute = github.traffic.writes_per_hour = math.inf
    github.traffic.requests_per_hour = 10**9
    urls, processes = [world.url, await world.add_replica()], [world.bot_process, world.replica_process]
    pulls = []
    for number in range(REPOSITORIES):
        pulls.append(estate.install(world, 3, f"team{number}/infra").open_pull({"README.md": "Hello\n"}))
        await asyncio.sleep(0)
    await world.settle()
    events, first = webhooks.named("pull_request.opened"), len(webhooks.deliveries)
    memory, commands, began = [[_megabytes(each)] for each in processes], [], time.monotonic()

    while (sent := len(webhooks.deliveries) - first) < DELIVERIES:
        await asyncio.sleep(max(0, began + sent / PER_SECOND - time.monotonic()))
        github.app.webhook_url = f"{choose.choice(urls)}/webhook"
        pull = choose.choice(pulls)
        if choose.randrange(NEWS_EVERY):
            webhooks.send("pull_request", choose.choice(events).payload)
        elif choose.randrange(2):
            pull.push({"README.md": f"Hello {sent}\n"})
        else:
            commands.append(pull.comment("plangate help", by="writer"))
        if sent >= len(memory[0]) * DELIVERIES / SAMPLES:
            for each, process in zip(memory, processes, strict=False):
                each.append(_megabytes(process))
            if len(memory[0]) > SAMPLES / 2 and len(processes) == 2:
                processes.pop().kill()
                # A load balancer takes a moment to notice.
                asyncio.get_running_loop().call_later(1, urls.pop)
        github.traffic.requests.clear()
    seconds = time.monotonic() - began

    def answered():
        return [c for c in commands if any(f"about {c.id}" in each.body for each in c.pull.comments)]

    # What did not arrive waits for the sweep.
    while len(answered()) < len(commands) or not all(gate(pull) for pull in pulls):
        assert time.monotonic() < began + seconds + 400, "Something is lost."
        await asyncio.sleep(1)
    await world.settle()
    memory[0].append(_megabytes(processes[0]))
    assert all(gate(pull).conclusion == "success" for pull in pulls)
    assert len(await world.rows(Request)) == len(commands)
    accepted = [each for each in webhooks.deliveries[first:][:DELIVERIES] if each.status == 202]
    # The echoes of the bot's own writes are not stored, and the commands were counted above.
    lost = {each.guid for each in accepted if each.event == "pull_request"}
    lost -= {row.id for row in await world.rows(Delivery)}
    print(f"  {len(accepted):,} accepted in {seconds:.0f} s, of which {len(lost)} are lost (target: 0)")
    later = time.monotonic() - began - seconds
    print(f"  {DELIVERIES - len(accepted)} went to the dead replica. {later:.0f} s after the last delivery,")
    print(f"  all {REPOSITORIES} gates are right and all {len(commands)} commands are answered")
    for name, samples in zip(("survivor", "killed one"), memory, strict=True):
        print(f"  MB of the {name}, at rest and after each tenth (target: under 250, flat): {samples}")


def main():
    print(f"{DELIVERIES:,} deliveries over {REPOSITORIES} repositories, to 2 replicas on PostgreSQL")
    estate.run(_stream, database="PostgreSQL")
