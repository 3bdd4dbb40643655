"""One call cannot hold a worker, or take another call with it."""

import asyncio
import os
import signal
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from plangate.passes.workers import Overrun, Workers
from tests.limits.capped import MIB, linux_only

pytestmark = linux_only


async def test_the_time_cap_ends_the_worker_and_its_child_and_the_next_call_runs(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with closing(Workers(1, seconds=3600)) as workers:
        first = await workers.run(os.getpid)
        stuck = asyncio.create_task(workers.run(subprocess.run, ["sh", "-c", f"exec sleep 3600 > {pipe}"]))
        waiting = asyncio.create_task(workers.run(os.getpid))
        with await asyncio.to_thread(pipe.open) as output:
            # The loop's clock jumps, so that no test has to wait for a cap or race with it.
            loop = asyncio.get_running_loop()
            loop.time = lambda now=loop.time: now() + 3600
            with pytest.raises(Overrun, match=r"more than 3600 seconds\. Look for"):
                await stuck
            assert await asyncio.to_thread(output.read) == ""
        assert await waiting != first
        while Path(f"/proc/{first}").exists():  # noqa: ASYNC110
            await asyncio.sleep(0.01)


async def test_a_call_that_takes_too_much_memory_or_is_killed_fails_alone(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with closing(Workers(2, memory_bytes=128 * MIB)) as workers:
        bystander = asyncio.create_task(workers.run(pipe.read_text))
        with await asyncio.to_thread(pipe.open, "w") as writer:
            with pytest.raises(Overrun, match="more than 128 MiB of memory"):
                await workers.run(bytearray, 128 * MIB)
            with pytest.raises(Overrun, match="was killed"):
                await workers.run(signal.raise_signal, signal.SIGKILL)
            writer.write("unharmed")
        assert await bystander == "unharmed"

        # One that is killed while it is idle fails nothing.
        os.kill(pid := await workers.run(os.getpid), signal.SIGKILL)
        assert await workers.run(os.getpid) != pid

        # An ordinary error costs no worker. One that stays large is replaced.
        pid = await workers.run(os.getpid)
        with pytest.raises(TimeoutError):
            await workers.run(exec, "raise TimeoutError")
        assert await workers.run(os.getpid) == pid
        await workers.run(exec, f"import os; os.kept = b'x' * {64 * MIB}")
        assert await workers.run(os.getpid) != pid
