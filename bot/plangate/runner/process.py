"""Child processes that are waited for, and get at most one interrupt: on a second, the tool loses state."""

import contextlib
import math
import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

# How long a child that ran out of time has to stop by itself.
GRACE_SECONDS = 30.0
_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class ProcessResult:
    code: int
    stdout: bytes
    stderr: bytes
    timed_out: bool


def run(
    command: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    cancelled: threading.Event,
    deadline: float = math.inf,
    stdin: IO[bytes] | int = subprocess.DEVNULL,
    on_line: Callable[[bytes], None] | None = None,
    whole_group: bool = False,
    output: IO[bytes] | None = None,
) -> ProcessResult:
    """`whole_group` signals the process group. A shell needs that, as it passes no interrupt on.

    A file given as `output` takes both streams, and they come back as `stdout`.
    """
    # Output goes to files, because a pipe stays open as long as anything that a hook left running.
    with tempfile.TemporaryFile() as own, tempfile.TemporaryFile() as stderr:
        stdout = output or own
        group, send = (0, os.killpg) if whole_group else (None, os.kill)
        child = subprocess.Popen(
            command,
            cwd=cwd,
            env=env,
            stdin=stdin,
            stdout=stdout,
            stderr=output or stderr,
            process_group=group,
        )
        waiter = threading.Thread(target=child.wait)
        waiter.start()
        tail = _Tail(stdout.fileno(), on_line)
        interrupted = timed_out = False
        try:
            while waiter.is_alive():
                waiter.join(_POLL_SECONDS)
                tail.follow()
                late = time.monotonic() - deadline if waiter.is_alive() else -1
                timed_out |= late > 0
                with contextlib.suppress(ProcessLookupError):
                    if late > GRACE_SECONDS:
                        send(child.pid, signal.SIGKILL)
                    elif waiter.is_alive() and not interrupted and (timed_out or cancelled.is_set()):
                        interrupted = True
                        send(child.pid, signal.SIGINT)
        finally:
            waiter.join()
        tail.follow()
        stdout.seek(0)
        stderr.seek(0)
        return ProcessResult(child.returncode, stdout.read(), stderr.read(), timed_out)


class _Tail:
    def __init__(self, descriptor: int, on_line: Callable[[bytes], None] | None) -> None:
        self._descriptor = descriptor
        self._on_line = on_line
        self._position = 0

    def follow(self) -> None:
        if self._on_line:
            size = os.fstat(self._descriptor).st_size
            *lines, _unfinished = os.pread(self._descriptor, size - self._position, self._position).split(
                b"\n"
            )
            for line in lines:
                self._position += len(line) + 1
                self._on_line(line)
