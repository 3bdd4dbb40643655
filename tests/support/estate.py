"""What the bot's benchmarks share: a repository of roots on one module, and runners that run no tool."""

import asyncio
import tempfile
from contextlib import asynccontextmanager

from tests.support.impostor import call
from tests.support.postgres import Postgres
from tests.support.world import SETTINGS, WORKFLOW, World

ENVIRONMENTS = ("dev", "uat", "prod")
DATABASES = ("SQLite", "PostgreSQL")


@asynccontextmanager
async def _world(database_url):
    with tempfile.TemporaryDirectory() as directory:
        async with World(directory, process=True, validate=False, database_url=database_url) as world:
            world.github.runners.pause()
            try:
                yield world
            finally:
                errors = [line for line in world.bot_log.read_text().splitlines() if "Traceback" in line]
                assert not errors, errors[0]


def run(play, *arguments, database="SQLite"):
    """Gives `await play(world, *arguments)`. The bot is `plangate serve`, and its commits reach the disk."""

    async def in_a_world(database_url):
        async with _world(database_url) as world:
            return await play(world, *arguments)

    if database == "SQLite":
        return asyncio.run(in_a_world(None))
    with Postgres(durable=True) as postgres:
        return asyncio.run(in_a_world(postgres.create_database()))


def module(size):
    return {
        "infra/_modules/db/main.tf": f'resource "terraform_data" "db" {{\n  triggers_replace = {size}\n}}\n'
    }


def _root(number):
    text = f"""\
terraform {{
  backend "azurerm" {{
    key = "root{number}.tfstate"
  }}
}}

module "db" {{
  source = "../../_modules/db"
}}
"""
    return {f"infra/{ENVIRONMENTS[number % len(ENVIRONMENTS)]}/root{number}/main.tf": text}


def install(world, roots, name="acme/infra"):
    files = module(1) | {SETTINGS: "base_path: infra\n", WORKFLOW: world.workflow}
    for number in range(roots):
        files |= _root(number)
    repo = world.github.create_repo(name, files)
    for environment in ENVIRONMENTS:
        repo.create_environment(f"{environment}-ci")
        repo.create_environment(f"{environment}-cd", reviewers=["reviewer"], app_rule=True)
    world.github.install(repo)
    return repo


def replacement(task, salt=""):
    """The message that reports a plan in which the module's resource is replaced."""
    change = {
        "address": "module.db.terraform_data.db",
        "action": "replace",
        "digest": f"{task['root']}{salt}",
        "reason": "replace_because_cannot_update",
        "replace_paths": [["triggers_replace"]],
    }
    return {"plan": task["plan"], "report": {"outcome": "changes", "changes": [change], "version": "1.10.0"}}


async def work(world, job, apply_seconds=0):
    """Plays a queued job to its end."""
    token = job.start().oidc_token(world.url)

    async def tell(name, message=None):
        answer = await call(world, job, name, message, token=token)
        assert answer.status in (200, 204), answer
        return answer.body

    assignment = await tell("assignment")
    for task in assignment["tasks"]:
        plan = {"plan": task["plan"]}
        if assignment["kind"] == "plan":
            saved = {"bundle": {"url": f"file:///{task['plan']}", "sha256": "0"}, "bundle_key": "a2V5"}
            await tell("report", replacement(task) | (saved if assignment.get("save") else {}))
        else:
            token = job.oidc_token(world.url)
            await tell("claim", plan)
            await tell("start", plan | {"nonce": "once"})
            await asyncio.sleep(apply_seconds)
            await tell("finish", plan | {"applied": True, "deleted": [f"file:///{task['plan']}"]})
    job.complete()


async def work_all(world, apply_seconds=0):
    await world.settle()
    await asyncio.gather(*(work(world, job, apply_seconds) for job in world.github.runners.queued))
    await world.settle()
