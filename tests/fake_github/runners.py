"""The machines that take queued jobs."""

import asyncio
import codecs
import contextlib
import functools
import os
import signal
import traceback
from pathlib import Path


class Runners:
    """Hands each queued job to `async executor(job) -> bool`. Without an executor, jobs stay queued."""

    def __init__(self, github, executor):
        self._github = github
        self._executor = executor
        self.paused = False

    @property
    def executor(self):
        return self._executor

    @executor.setter
    def executor(self, executor):
        self._executor = executor
        self.wake()

    @property
    def jobs(self):
        return [job for repo in self._github.repos.values() for run in repo.runs for job in run.jobs]

    @property
    def queued(self):
        return [job for job in self.jobs if job.status == "queued"]

    @property
    def running(self):
        """The jobs with the executor. Those taken by hand are not among them."""
        return [job for job in self.jobs if job.task and job.status == "in_progress"]

    def pause(self):
        """Jobs that have started go on; others stay queued."""
        self.paused = True

    def resume(self):
        self.paused = False
        self.wake()

    def take(self, job=None):
        """Starts a queued job, the oldest unless given, for the caller to play and `complete`."""
        assert job or self.queued, "No job is queued"
        return (job or self.queued[0]).start()

    def wake(self):
        if self._executor and not self.paused:
            for job in self.queued:
                job.task = asyncio.ensure_future(self._executor(job.start()))
                job.task.add_done_callback(functools.partial(self._finished, job))

    async def stop(self):
        self.pause()
        running = self.running
        for job in running:
            job.kill()
        await asyncio.gather(*(job.task for job in running), return_exceptions=True)

    def _finished(self, job, task):
        if task.cancelled():
            job.interrupted()
        elif error := task.exception():
            self._github.faults.append(f"The executor raised:\n{''.join(traceback.format_exception(error))}")
            job.complete("failure")
        else:
            job.complete("success" if task.result() else "failure")


class ProcessExecutor:
    """Stands in for the composite action: runs `command` with the job's environment on top of `base_env`."""

    def __init__(self, command, base_env, *, grace=(7.5, 2.5), spawn=None):
        self.spawn = spawn or self._spawn
        self.command = command
        self.base_env = base_env
        self.grace = grace  # the seconds after SIGINT and after SIGTERM

    async def __call__(self, job):
        inputs = {
            f"PLANGATE_{name.upper()}": job.step_with.get(name, "")
            for name in ("url", "job", "leg", "release", "command")
        }
        env = self.base_env | job.step_env | job.env | inputs | {"PLANGATE_CHECKOUT_TOKEN": job.token}
        process = await self.spawn(env, job.env["GITHUB_WORKSPACE"])
        reading = asyncio.create_task(_copy_output(process, job))
        try:
            return await process.wait() == 0
        except asyncio.CancelledError:
            if not job.killed:
                await self._ask_to_stop(process)
            raise
        finally:
            _kill_session(process.pid)
            await asyncio.gather(reading, process.wait())

    async def _spawn(self, env, cwd):
        return await asyncio.create_subprocess_exec(
            *self.command,
            cwd=cwd,
            env=env,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
            start_new_session=True,
        )

    async def _ask_to_stop(self, process):
        """Only the entry process hears of a cancellation."""
        for warning, seconds in zip((signal.SIGINT, signal.SIGTERM), self.grace, strict=True):
            with contextlib.suppress(ProcessLookupError, TimeoutError):
                process.send_signal(warning)
                await asyncio.wait_for(process.wait(), seconds)


def _kill_session(leader):
    """Ends all that the job started, also in process groups of its own. Only Linux lists those."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            if os.getsid(int(entry.name)) == leader:
                os.kill(int(entry.name), signal.SIGKILL)


async def _copy_output(process, job):
    decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
    while chunk := await process.stdout.read(65536):
        job.log += decoder.decode(chunk)
