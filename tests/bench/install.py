"""What the action installs for a leg, and how soon the first `init` starts.

It runs the action's own scripts, so it needs the package index. The tool is already on PATH.
"""

import os
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

import msgspec

from plangate.protocol.messages import Planned
from plangate.runner.stores import sdks
from tests.bench.runner import _assignment, _bot
from tests.runner.conftest import Lab
from tests.runner.servers import serving
from tests.support import tools

ROUNDS = 3
WRAPPER = '#!/bin/sh\n[ "$1" = init ] && [ ! -e {mark} ] && touch {mark}\nexec {program} "$@"\n'
ENV = os.environ | {"PATH": tools.PATH, "UV_PYTHON_DOWNLOADS": "never"}


def _run(*command, env=ENV):
    start = time.perf_counter()
    subprocess.run(command, env=env, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def _install(folder):
    _run(
        tools.REPOSITORY / "deploy/action/install.sh",
        env=ENV | {"RUNNER_TEMP": str(folder), "GITHUB_OUTPUT": str(folder / "output")},
    )
    return Path((folder / "output").read_text().rpartition("program=")[2].strip()).parents[1]


def _size(venv):
    files = [file for file in venv.glob("lib/**/*") if file.is_file() and file.suffix != ".pyc"]
    count = len(list(venv.glob("lib/*/site-packages/*.dist-info")))
    return f"{count} packages, {sum(file.stat().st_size for file in files) / 1e6:.1f} MB"


def _leg(folder):
    """The seconds until all is installed and until `init`, and the size."""
    lab, calls = Lab(folder, "opentofu"), {}
    mark, wrapper = folder / "first-init", folder / "bin" / "tofu"
    wrapper.parent.mkdir()
    wrapper.write_text(WRAPPER.format(mark=mark, program=tools.need("tofu")))
    wrapper.chmod(0o755)
    with serving(_bot(_assignment(lab), calls)) as address:
        env = lab.env | {
            "PATH": f"{wrapper.parent}:{tools.PATH}",
            "GITHUB_WORKSPACE": str(folder / "work"),
            "GITHUB_SERVER_URL": folder.as_uri(),
            "GITHUB_REPOSITORY": lab.origin.name,
            "ACTIONS_ID_TOKEN_REQUEST_URL": f"http://{address}/token?",
            "ACTIONS_ID_TOKEN_REQUEST_TOKEN": "token",
            "PLANGATE_URL": f"http://{address}",
            "PLANGATE_JOB": "job",
        }
        start = time.time()
        venv = _install(folder)
        installed = time.time() - start
        _run(venv / "bin/plangate-job", "--name-tool", env=env)
        _run(venv / "bin/plangate-job", env=env)
    assert msgspec.json.decode(calls["report"][1], type=Planned).bundle
    return installed, mark.stat().st_mtime - start, _size(venv)


def main():
    print("What a leg installs, with no cache")
    with tempfile.TemporaryDirectory() as name:
        top = Path(name).resolve()
        installed, init, sizes = zip(
            *(_leg(Path(tempfile.mkdtemp(dir=top))) for _ in range(ROUNDS)), strict=True
        )
        print(f"  the runner: {sizes[0]} (target 40), in {median(installed):.1f} s (median of {ROUNDS})")
        print(f"  from the start of the installation to the first init: {median(init):.1f} s")
        for scheme, group in sdks.GROUPS.items():
            venv = _install(top)
            # The SDK is added as in a job: to a process that is running, which then loads the store.
            code = "from plangate.runner.stores import sdks\n"
            code += f"sdks.require('{scheme}')\nimport plangate.runner.stores.{group}"
            seconds = _run(venv / "bin/python", "-c", code)
            print(f"  with the SDK for {scheme}://: {_size(venv)}, installed and loaded in {seconds:.1f} s")
