"""A program as a real process, forked from one that has done the importing."""

import asyncio
import gc
import importlib
import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path


@contextmanager
def preloaded(module="tests.support.preloaded"):
    """Gives a function that starts what the module's `preload()` returns: `plangate job`, unless told."""
    ours, theirs = socket.socketpair()
    with theirs:
        parent = subprocess.Popen(
            [sys.executable, "-u", "-m", __name__, module], stdin=theirs, cwd=Path(__file__).parents[2]
        )

    async def spawn(env, cwd):
        (control, far_control), (output, far_output) = socket.socketpair(), socket.socketpair()
        with far_control, far_output:
            socket.send_fds(ours, [b"."], [far_control.fileno(), far_output.fileno()])
        (answers, orders), (stdout, unused) = [
            await asyncio.open_connection(sock=s) for s in (control, output)
        ]
        orders.write(json.dumps([env, cwd]).encode() + b"\n")

        async def exit_code():
            try:
                return int(await answers.readline())
            finally:
                orders.close()

        pid = int(await answers.readline())
        return _Job(pid, stdout, asyncio.ensure_future(exit_code()), unused)

    with ours:
        yield spawn
    parent.wait()


@dataclass
class _Job:
    pid: int
    stdout: asyncio.StreamReader
    ended: asyncio.Future
    # Dropping it would close the socket.
    writer: asyncio.StreamWriter

    def __del__(self):
        # The collector may come only after the test's loop has closed.
        with suppress(RuntimeError):
            self.writer.close()

    async def wait(self):
        return await asyncio.shield(self.ended)

    def send_signal(self, number):
        os.kill(self.pid, number)


def preload():
    import plangate.cli.main
    import plangate.runner.run_job
    import plangate.runner.stores.disk
    import plangate.source.blame.downloads
    import plangate.source.blame.traced

    # Typer imports more when it first parses a command line.
    plangate.cli.main.typer.main.get_command(plangate.cli.main.app).commands["job"].make_context(
        "job", ["--url", "x"]
    )
    sys.argv[1:] = ["job"]
    return plangate.cli.main.main


def _serve():
    program = importlib.import_module(sys.argv[1]).preload()
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    requests = socket.socket(fileno=os.dup(0))
    while descriptors := socket.recv_fds(requests, 1, 2)[1]:
        if os.fork() == 0:
            requests.close()
            return program, *descriptors
        for descriptor in descriptors:
            os.close(descriptor)
    sys.exit()


def _run(program, control, output):
    """The process in between only waits, to tell the exit code."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    with os.fdopen(control, "rb", closefd=False) as orders:
        env, cwd = json.loads(orders.readline())
    if pid := os.fork():
        os.close(output)
        os.write(control, b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        os._exit(0)
    os.setsid()
    os.write(control, b"%d\n" % os.getpid())
    for source, target in ((os.open(os.devnull, os.O_RDONLY), 0), (output, 1), (output, 2)):
        os.dup2(source, target)
    os.close(control)
    os.close(output)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    program()


if __name__ == "__main__":
    _run(*_serve())
