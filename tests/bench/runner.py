"""What `plangate job` costs around the tool's commands, and how soon it asks the bot for its work.

The job merges a pull request that creates 1,000 resources, plans it and saves a bundle. They need no provider
and no cloud, so the tool is as quick as it can be. The tool is timed within the same job, by a wrapper whose
own cost counts against the runner.
"""

import resource
import shutil
import subprocess
import sys
import tempfile
import time
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from statistics import median

import msgspec

from plangate.protocol.messages import Assignment, Checkout, Planned
from plangate.terraform.conventions import COMMANDS
from tests.bench import large_plan
from tests.runner.conftest import Lab
from tests.runner.servers import serving
from tests.support import tools
from tests.support.world import PLANGATE

RESOURCES = 1_000
ROUNDS = 7
WRAPPER = """#!/usr/bin/env bash
TIMEFORMAT='%R %U %S'
{{ time {program} "$@" 2>&3; }} 3>&2 2>>{times}
"""


def _bot(assignment, calls):
    """It answers at once, as the OIDC service too, so that only the runner is measured."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            calls[self.path.rpartition("/")[2]] = time.perf_counter(), body
            self.send_response(200)
            self.end_headers()
            self.wfile.write(
                msgspec.json.encode(assignment if self.command == "POST" else {"value": "token"})
            )

        do_GET = do_POST

        def log_message(self, *_):
            pass

    return Handler


def _timed(command, env):
    """When it started, and the seconds that it took by the clock and of CPU, with its children."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run(command, env=env, check=True, stdout=subprocess.DEVNULL)
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    return start, wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def _assignment(lab):
    base = lab.commit({"app/backend.tf": lab.backend})
    head = lab.commit({f"app/{name}": text for name, text in large_plan.sources("v1", RESOURCES).items()})
    checkout = Checkout(commit=base, merge=head, tree=lab.git("rev-parse", "HEAD^{tree}"))
    return Assignment(
        kind="plan",
        checkout=checkout,
        tool=lab.tool,
        version=None,
        tasks=(lab.task(),),
        digest_key=b"k",
        save=True,
    )


def _rounds(lab):
    times, wrapper, calls = lab.folder / "times", lab.folder / "bin" / COMMANDS[lab.tool], {}
    wrapper.parent.mkdir()
    wrapper.write_text(WRAPPER.format(program=tools.need(wrapper.name), times=times))
    wrapper.chmod(0o755)
    with serving(_bot(_assignment(lab), calls)) as address:
        env = {name: value for name, value in lab.env.items() if not name.startswith("GO")} | {
            "PATH": f"{wrapper.parent}:{tools.PATH}",
            # As in a job, where the step that names the tool has compiled the modules.
            "PYTHONPYCACHEPREFIX": str(lab.folder / "bytecode"),
            "GITHUB_WORKSPACE": str(lab.folder / "work"),
            "GITHUB_SERVER_URL": lab.folder.as_uri(),
            "GITHUB_REPOSITORY": lab.origin.name,
            "GITHUB_STEP_SUMMARY": str(lab.folder / "summary.md"),
            "ACTIONS_ID_TOKEN_REQUEST_URL": f"http://{address}/token?",
            "ACTIONS_ID_TOKEN_REQUEST_TOKEN": "token",
            "PLANGATE_URL": f"http://{address}",
            "PLANGATE_JOB": "job",
        }
        _timed([PLANGATE, "job", "--name-tool"], env)
        for _ in range(ROUNDS):
            times.write_text("")
            # As on a hosted runner.
            shutil.rmtree(env["GITHUB_WORKSPACE"], ignore_errors=True)
            _, bare, _ = _timed([sys.executable, "-c", "import urllib.request"], env)
            start, wall, cpu = _timed([PLANGATE, "job"], env)
            planned = msgspec.json.decode(calls["report"][1], type=Planned)
            assert planned.bundle and planned.report.counts.add == RESOURCES, planned.report.diagnostics
            real, user, system = map(
                sum, zip(*(map(float, line.split()) for line in times.read_text().splitlines()), strict=True)
            )
            yield real, wall - real, user + system, cpu - user - system, calls["assignment"][0] - start, bare


def main():
    print(f"The runner, on a plan that creates {RESOURCES:,} resources (median of {ROUNDS} jobs)")
    for tool in COMMANDS:
        with tempfile.TemporaryDirectory() as folder:
            rounds = list(_rounds(Lab(Path(folder).resolve(), tool)))
        theirs, own, their_cpu, own_cpu, start_up, bare = map(median, zip(*rounds, strict=True))
        print(f"  {tool}: its commands take {theirs:.2f} s, and {their_cpu:.2f} s of CPU")
        print(
            f"    start-up, to the first call: {start_up:.2f} s (target 0.5); Python with urllib {bare:.2f} s"
        )
        print(
            f"    the runner after that: {own - start_up:.2f} s, {(own - start_up) / theirs:.1%} (target 10%)"
        )
        print(f"    both: {own:.2f} s, {own / theirs:.1%}; of CPU {own_cpu:.2f} s, {own_cpu / their_cpu:.1%}")
