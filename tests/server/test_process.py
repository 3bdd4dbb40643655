"""`plangate serve` as a process: its log, its ending, and its installs."""

import asyncio
import json
import os
import shutil
import signal
import subprocess
import sys
import sysconfig

import pytest

from plangate.policy.records import Job
from plangate.server.app import serving
from plangate.server.config import read_config
from plangate.web.site import ConfigError
from tests.server.helpers import get, new_infra
from tests.support import tools
from tests.support.impostor import call
from tests.support.infra import resource


async def test_the_log_is_json_lines_with_ids_and_no_tokens(make_world):
    world = await make_world(process=True)
    infra = new_infra(world)
    world.github.runners.pause()
    world.github.install(infra.repo)
    world.github.traffic.fail("GET", "/pulls/1$", 422)
    pull = infra.repo.open_pull(resource("db", 1))
    await world.until(lambda: world.github.runners.queued)
    job = world.github.runners.take()
    plan = (await call(world, job, "assignment")).body["tasks"][0]["plan"]
    await call(world, job, "report", {"plan": plan, "report": {"outcome": "no_changes"}})
    await world.until(lambda: (gate := pull.check("plangate")) and gate.conclusion == "success")
    with pytest.raises(ConfigError, match="Another plangate is using this SQLite file"):
        async with serving(read_config(world.bot_env), None, "127.0.0.1", 0):
            pass
    world.bot_process.terminate()
    await world.until(lambda: "Stopping" in world.bot_log.read_text())
    await world.stop_bot()
    assert world.bot_process.returncode == 0

    text = world.bot_log.read_text()
    lines = [json.loads(line) for line in text.splitlines()]
    opened = world.github.webhooks.named("pull_request")[0]
    (about_delivery,) = [line for line in lines if line.get("delivery") == opened.guid]
    told = [about_delivery[field] for field in ("event", "status", "due")]
    assert told == ["pull_request", 202, f"{infra.repo.id}/pull/1"]
    jobs = {line["job"] for line in lines if "job" in line}
    assert jobs == {row.id for row in await world.rows(Job)} != set()
    (failure,) = [line for line in lines if line["level"] == "warning"]
    assert failure["subject"] == f"{infra.repo.id}/pull/1" and "delivery" not in failure
    assert lines[-1]["message"] == "Stopped"
    for secret in (*world.github.tokens, world.github.app.webhook_secret, "eyJ", "***"):
        assert secret not in text


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of the working tree's files, so that what is not yet committed is tested too."""
    folder = tmp_path_factory.mktemp("source")
    shutil.copytree(tools.REPOSITORY / "bot", folder / "bot", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(tools.REPOSITORY / "deploy", folder / "deploy")
    for name in ("pyproject.toml", "README.md", "app.yml", ".gitignore"):
        shutil.copy(tools.REPOSITORY / name, folder)
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false")
    for command in (("init",), ("add", "."), ("commit", "-m", "Start")):
        subprocess.run(["git", "-C", folder, *identity, *command], check=True, capture_output=True)
    return folder


def install(kind, source, target):
    def uv(*arguments):
        options = "--offline", "--no-cache", "--no-build-isolation", "--python", sys.executable
        done = subprocess.run([tools.need("uv"), *arguments, *options], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    package = f"git+{source.as_uri()}"
    if kind == "wheel":
        # By way of the source distribution, as a release is built.
        uv("build", source, "--out-dir", target.with_name("dist"))
        (package,) = target.with_name("dist").glob("*.whl")
    uv("pip", "install", "--no-deps", "--target", target, package)
    files = (path for path in (target / "plangate").rglob("*") if path.is_file())
    return {path.relative_to(target): path.read_bytes() for path in files}


async def test_both_installs_are_alike_and_serve_the_setup_page_with_no_variables(source, tmp_path, http):
    assert install("wheel", source, tmp_path / "site") == install("git", source, tmp_path / "other")
    # With -S, the file that puts the checkout on the path is not read.
    path = os.pathsep.join([str(tmp_path / "site"), sysconfig.get_path("purelib")])
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-S", tmp_path / "site" / "bin" / "plangate", "serve", "--port", "0"),
        cwd=tmp_path,
        env={"PATH": tools.PATH, "PYTHONPATH": path},
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
    )
    try:
        listening, _, link = [(await process.stdout.readline()).decode().strip() for _ in range(3)]
        assert "listening" in listening, (await process.stderr.read()).decode()
        url = listening.split()[-1]
        assert link.startswith(f"{url}/setup#")
        assert await get(f"{url}/healthz") == (200, "ok\n")
        form = {"code": link.partition("#")[2], "name": "gate", "public_url": "https://plangate.example.com"}
        async with http.post(f"{url}/setup", data=form) as reply:
            page = await reply.text()
        assert 'action="https://github.com/settings/apps/new?state=' in page and "workflow_run" in page
    finally:
        if process.returncode is None:
            process.send_signal(signal.SIGINT)
        _, log = await process.communicate()
    assert process.returncode == 0 and form["code"] not in log.decode()
    assert (tmp_path / "data" / "plangate.db").exists()
