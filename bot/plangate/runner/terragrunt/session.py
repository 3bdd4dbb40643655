"""One run of Terragrunt, and the calls that it makes to the tool."""

import contextlib
import json
import os
import re
import shlex
import socket
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from plangate.runner import process
from plangate.runner.leg import Leg
from plangate.runner.process import ProcessResult
from plangate.terraform.conventions import COMMANDS

CACHE = ".terragrunt-cache"

# These variables would run other units or another tool, skip init, or change the log's format.
_WITHHELD = re.compile(
    r"(?:TG|TERRAGRUNT)_(?:ALL|GRAPH|FILTER.*|QUEUE_.*|CONFIG|WORKING_DIR|DOWNLOAD(?:_DIR)?|TF_?PATH|CTX_.*"
    r"|LOG_.*|.*_LOG(?:_FORMATTING)?|.*FORWARD.*STDOUT|(?:NO_)?AUTO_INIT|BACKEND_BOOTSTRAP|PROVIDER_CACHE.*"
    r"|.*FETCH.*OUTPUT_FROM_STATE|(?:INPUTS_)?DEBUG|.*OUT_DIR|RENDER_.*)"
)
# These are variables and not flags, because Terragrunt ignores a variable that it does not know.
_SETTINGS = {
    "TG_LOG_FORMAT": "json",
    **dict.fromkeys(
        (
            *("TG_NON_INTERACTIVE", "TG_NO_COLOR", "TG_NO_TIPS", "TG_LOG_SHOW_ABS_PATHS", "TG_NO_AUTO_RETRY"),
            *("TG_NO_FILTERS_FILE", "TG_NO_ENGINE", "TG_NO_DEPENDENCY_FETCH_OUTPUT_FROM_STATE"),
            # Older versions create and change the state's bucket unless they are told not to.
            *("TG_BACKEND_REQUIRE_BOOTSTRAP", "TG_DISABLE_BUCKET_UPDATE"),
            # Terragrunt's provider cache would outlive the job, and carry a pull request's files to apply.
            "TG_NO_AUTO_PROVIDER_CACHE_DIR",
        ),
        "true",
    ),
}


@dataclass(frozen=True)
class Call:
    """One call of the tool. The shim that made it waits until it gets an answer."""

    arguments: list[str] = field(repr=False)
    cwd: Path
    env: dict[str, str] = field(repr=False)
    connection: socket.socket

    @property
    def command(self) -> str:
        return next((word for word in self.arguments if not word.startswith("-")), "")

    @property
    def flags(self) -> list[str]:
        return self.arguments[self.arguments.index(self.command) + 1 :]

    @property
    def options(self) -> list[str]:
        """The arguments before the command, such as `-chdir`."""
        return self.arguments[: self.arguments.index(self.command)]

    @property
    def by_hook(self) -> bool:
        return "TG_CTX_HOOK_NAME" in self.env

    def answer(self, code: int, stdout: bytes = b"", stderr: bytes = b"") -> None:
        self._send([code, stdout.decode(errors="replace"), stderr.decode(errors="replace")])

    def let_through(self) -> None:
        """Tells the shim to replace itself with the real tool."""
        self._send(None)

    def _send(self, answer: object) -> None:
        # The shim may be gone, because a cancellation ends it.
        with contextlib.suppress(OSError), self.connection:
            self.connection.sendall(json.dumps(answer).encode())


class Session:
    """A running Terragrunt. Iterate `calls` to its end before calling `close`."""

    def __init__(
        self, leg: Leg, command: Sequence[str], cwd: Path, env: Mapping[str, str], deadline: float
    ) -> None:
        """`command` is the program, its subcommand and the rest."""
        with contextlib.ExitStack() as stack:
            # The job's own folders may be too deep: a socket's path can have only about 100 bytes.
            self._address = f"{stack.enter_context(tempfile.TemporaryDirectory())}/socket"
            self._listener = stack.enter_context(socket.socket(socket.AF_UNIX))
            self._listener.bind(self._address)
            self._listener.listen()
            shim = _write_shim(
                leg, stack.enter_context(tempfile.TemporaryDirectory(dir=leg.scratch)), self._address
            )
            self._output = stack.enter_context(tempfile.TemporaryFile())
            kept = {name: value for name, value in env.items() if not _WITHHELD.fullmatch(name)}
            self._ended = stack.enter_context(ThreadPoolExecutor(1)).submit(
                process.run,
                [*command[:2], f"--tf-path={shim}", *command[2:]],
                cwd=cwd,
                # The shim is on PATH too, for a hook that calls the tool by its name.
                env=kept | _SETTINGS | {"PATH": f"{shim.parent}:{env.get('PATH', os.defpath)}"},
                cancelled=leg.cancelled,
                deadline=deadline,
                whole_group=True,
                output=self._output,
            )
            self._ended.add_done_callback(lambda _: self._wake())
            self._stack = stack.pop_all()
        self.calls = self._calls()

    @property
    def output(self) -> bytes:
        """All that Terragrunt and its hooks have printed so far."""
        descriptor = self._output.fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0)

    def close(self) -> ProcessResult:
        with self._stack:
            return self._ended.result()

    def _calls(self) -> Iterator[Call]:
        while True:
            connection, _ = self._listener.accept()
            with connection.makefile("rb") as stream:
                line = stream.readline()
            if line.endswith(b"\n"):
                arguments, cwd, env = json.loads(line)
                yield Call(arguments, Path(cwd), env, connection)
                continue
            connection.close()
            if self._ended.done():
                return

    def _wake(self) -> None:
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as waker:
            waker.connect(self._address)


def _write_shim(leg: Leg, folder: str, address: str) -> Path:
    """The wrapper uses bash, because other shells drop a variable such as `TF_VAR_my-name`."""
    shim = Path(folder, COMMANDS[leg.program.tool])
    python = [sys.executable, "-I", "-S", str(Path(__file__).with_name("shim.py"))]
    command = shlex.join([*python, address, leg.program.path])
    own = shlex.quote(f"{folder}:")
    shim.write_text(f'#!/usr/bin/env bash\nown={own}\nPATH=${{PATH/"$own"/}}\nexec {command} "$@"\n')
    shim.chmod(0o700)
    return shim
