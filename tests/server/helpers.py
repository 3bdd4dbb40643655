import hmac
import uuid
from contextlib import asynccontextmanager

import aiohttp

from plangate.server.config import read_database_url
from plangate.store.database import Database
from tests.support.infra import Infra, resource
from tests.support.world import WORKFLOW

CREDENTIALS = ("PLANGATE_APP_ID", "PLANGATE_PRIVATE_KEY_FILE", "PLANGATE_WEBHOOK_SECRET")


def signature(secret, body, algorithm="sha256"):
    return f"{algorithm}={hmac.digest(secret.encode(), body, algorithm).hex()}"


async def deliver(url, secret, body=b"{}", event="ping", headers=None):
    """Gives the status of a webhook. Without a secret it is unsigned."""
    usual = {"X-GitHub-Event": event, "X-GitHub-Delivery": str(uuid.uuid4())}
    if secret is not None:
        usual["X-Hub-Signature-256"] = signature(secret, body)
    async with aiohttp.request("POST", f"{url}/webhook", data=body, headers=usual | (headers or {})) as reply:
        return reply.status


async def get(url):
    async with aiohttp.request("GET", url) as reply:
        return reply.status, await (reply.json() if "json" in reply.content_type else reply.text())


def without_credentials(env):
    return {name: value for name, value in env.items() if name not in CREDENTIALS and "CLIENT" not in name}


async def restart(world, **variables):
    await world.stop_bot()
    world.bot_env |= variables
    await world.start_bot()


@asynccontextmanager
async def database(env):
    db = Database(read_database_url(env))
    try:
        yield db
    finally:
        await db.close()


async def plain_repo(world):
    """One without roots, whose pull requests pass the gate with no runner."""
    repo = world.github.create_repo("acme/docs", {"README.md": "Hello\n"})
    world.github.install(repo)
    await world.settle()
    return repo


def new_infra(world):
    """A repository with one empty root, which is not installed yet. Nothing has to be applied by hand."""
    infra = Infra(world)
    files = infra.settings() | infra.backend() | {WORKFLOW: world.workflow}
    infra.repo = world.github.create_repo("acme/infra", files)
    infra.repo.protect(checks=["plangate"])
    infra.repo.create_environment("dev-ci")
    infra.repo.create_environment("dev-cd")
    return infra


async def waiting_release(world):
    """A direct push, whose saved plan waits for the Apply button."""
    infra = new_infra(world)
    world.github.install(infra.repo)
    await world.settle()
    await infra.push(resource("db", 1))
    assert "Apply" in infra.apply_check().buttons
    return infra
