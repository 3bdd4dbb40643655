"""The memory that the bot and its workers need for many large reports, from a pull request to its apply.

A report is either a few large, random values or many small changes. Each figure is the peak of resident
memory so far, from one run on SQLite. With a fifth of a core, `tenfold` runs into the workers' time limit.
"""

import base64
import os
import random
import time
from pathlib import Path

from yarl import URL

from tests.support import estate, large_plans
from tests.support.browsing import fetch, signed_in
from tests.support.infra import gate

REPORT_BYTES = 1_200_000
USUAL_ROOTS = 150
MOST_MEGABYTES = 300


def large_values(root):
    """They are random, so that nothing gains by compressing or sharing them."""
    noise = random.Random(root)
    values = (base64.encodebytes(noise.randbytes(REPORT_BYTES // 20 * 57 // 78)).decode() for _ in range(20))
    return large_plans.report(
        0, *(large_plans.change(f"terraform_data.file[{n}]", value=value) for n, value in enumerate(values))
    )


def small_changes(root):
    """No two roots have a change in common."""
    changes = (large_plans.change(f"terraform_data.web[{n}]", value=root[-7:]) for n in range(1_320))
    return large_plans.report(0, *changes)


def _peak(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 // 10**6


def _workers(pid):
    children = (
        each
        for task in Path(f"/proc/{pid}/task").iterdir()
        for each in (task / "children").read_text().split()
    )
    return [each for each in children if b"spawn_main" in Path(f"/proc/{each}/cmdline").read_bytes()]


async def _play(world, roots, report_of):
    repo, pid, started = (
        estate.install(world, roots, environments=("dev",)),
        world.bot_process.pid,
        time.time(),
    )
    # Rendering 1.8 GB of reports takes longer than a test would wait.
    world.patience = 1_800
    peaks = []

    def note(step):
        bot, worker = _peak(pid), max(map(_peak, _workers(pid)), default=0)
        peaks.append(max(bot, worker))
        print(f"    {step}: bot {bot} MB, worker {worker} MB, at {time.time() - started:.0f} s", flush=True)

    await world.settle()
    pull = repo.open_pull(estate.module(2))
    await world.settle()
    note("before any report")
    await large_plans.work_all(world, report_of)
    gate(pull).press("Acknowledge")
    await world.settle()
    assert gate(pull).conclusion == "success"
    assert (
        f"{roots * (len(report_of('').changes) - 1):,} to change" in pull.check("plangate / plan dev").title
    )
    note("gate")
    status, _ = await fetch(await signed_in(world, "reader"), URL(gate(pull).details_url).path)
    assert status == 200
    note("page")
    pull.merge()
    await large_plans.work_all(world, report_of)
    note("release")
    for run in [each for each in repo.runs if each.waiting]:
        run.approve()
    await estate.work_all(world)
    assert repo.check("plangate / apply dev").conclusion == "success"
    note("apply")
    return max(peaks)


def main():
    print("The peak of resident memory so far, with reports of 1.2 MB in one environment")
    cases = {
        "values": (USUAL_ROOTS, large_values),
        "changes": (USUAL_ROOTS, small_changes),
        "tenfold": (10 * USUAL_ROOTS, large_values),
    }
    for name in os.environ.get("MEMORY_CASES", " ".join(cases)).split():
        roots, report_of = cases[name]
        print(f"  {roots:,} reports of {len(report_of('').changes):,} changes")
        peak = estate.run(_play, roots, report_of)
        assert peak < MOST_MEGABYTES, f"The target of {MOST_MEGABYTES} MB is not met"
