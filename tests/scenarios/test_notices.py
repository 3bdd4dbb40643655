"""What the operator's Slack-compatible webhook hears."""

import asyncio
import logging

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from plangate.passes import chat
from plangate.policy.notices import Notice, Topic
from plangate.policy.records import QueuedNotice
from plangate.policy.subject import NOTICES
from plangate.review.checks import chat_messages
from plangate.server.config import read_config
from plangate.web.site import ConfigError
from tests.server.helpers import database, new_infra, plain_repo, restart
from tests.support import estate
from tests.support.by_hand import play
from tests.support.infra import APP, gate
from tests.support.world import SETTINGS

pytestmark = pytest.mark.usefixtures("quick_timers")

SECRET = "T0/B0/s3cretpath"


class Receiver:
    def __init__(self):
        self.attempts, self.texts = 0, []
        # For the next requests: a status, or an event to wait for.
        self.answers = []

    async def receive(self, request):
        self.attempts += 1
        body, answer = await request.json(), self.answers.pop(0) if self.answers else 200
        if body.keys() != {"text"}:
            # Google Chat refuses any field that it does not know.
            return web.Response(status=400)
        if isinstance(answer, asyncio.Event):
            await answer.wait()
            answer = 500
        if answer == 200:
            self.texts.append(body["text"])
        return web.Response(
            status=answer, text=request.path, headers={"Retry-After": "600"} if answer == 429 else {}
        )

    @property
    def topics(self):
        return [text.split("*")[1] for text in self.texts]


@pytest.fixture
async def receiver(world):
    receiver, app = Receiver(), web.Application()
    app.router.add_post(f"/{SECRET}", receiver.receive)
    async with TestServer(app, host="127.0.0.1") as server:
        await restart(world, PLANGATE_SLACK_WEBHOOK_URL=f"{server.make_url(f'/{SECRET}')}\n")
        yield receiver


@pytest.mark.postgresql
async def test_drift_a_waiting_release_and_a_failed_apply_are_told_once_each(world, receiver):
    infra = new_infra(world)
    code = 'resource "terraform_data" "job" {\n  provisioner "local-exec" {\n    command = "false"\n  }\n}\n'
    infra.repo.push(infra.settings("drift: {schedule: 0 0 29 2 *}") | {f"{APP}/job.tf": code})
    infra.repo.create_environment("dev-cd", reviewers=["reviewer"])
    world.github.install(infra.repo)
    await world.add_replica()

    async def press(label):
        await infra.press(infra.repo.check("plangate / drift dev"), label)

    await world.settle()
    await press("Check now")
    await press("Put back")
    await restart(world)
    await infra.press(infra.apply_check(), "Apply")
    assert receiver.topics == ["New drift", "A release waits for approval"]
    assert "It needs the Apply button, then a reviewer (`reviewer`)." in receiver.texts[1]

    assert "The plan: add 1." in receiver.texts[1]
    assert "**From before plangate was installed**" in infra.apply_check().summary

    await world.travel(24 * 3600)
    await infra.approve()
    await world.travel(600)
    # The failed apply has had the root checked again, and its drift is no news.
    assert len(infra.runs("Plan")) == 3
    assert receiver.topics[2:] == ["A release has waited a day for approval", "An apply failed"]
    # With no pull request, the comments go on the commit.
    called = [each["body"].rpartition("\n")[2] for each in infra.repo.commit_comments[infra.repo.tip]]
    assert called == ["@reviewer", "@reviewer @writer"]
    assert all(f"`{APP}`" in text and f"/commit/{infra.repo.tip}/checks|" in text for text in receiver.texts)


async def test_an_apply_before_merge_is_told_and_drift_skips_the_root_that_it_locks(world, receiver):
    world.github.runners.pause()
    repo = estate.install(world, 4)
    repo.push({SETTINGS: "base_path: infra\napply: before_merge\ndrift: {schedule: 0 0 29 2 *}\n"})
    pull = repo.open_pull({"infra/dev/root0/more.tf": "# More\n"})
    await estate.work_all(world)
    for label in ("Acknowledge", "Apply"):
        gate(pull).press(label)
        await world.settle()
    assert receiver.topics == ["A release waits for approval"]
    assert (
        "The plan: replace 1. It destroys `module\u2024db\u2024terraform_data\u2024db`." in receiver.texts[0]
    )
    repo.runs[-1].approve()
    await estate.work_all(world)

    repo.check("plangate / drift dev").press("Check now")
    await world.settle()
    planned = []
    await play(world, lambda task: planned.append(task["root"]) or {"outcome": "no_changes"})
    found = repo.check("plangate / drift dev")
    assert (planned, found.conclusion) == (["infra/dev/root3"], "neutral")
    assert "Locked by a pull request: `infra/dev/root0`" in found.summary


async def test_a_broken_receiver_holds_up_nothing_and_its_address_is_in_no_log(
    world, receiver, caplog, monkeypatch
):
    caplog.set_level(logging.DEBUG, "plangate")
    repo = await plain_repo(world)

    async def tell(*environments):
        async with database(world.bot_env) as db, db.records(repo.id) as records:
            for name in environments:
                notice = Notice(topic=Topic.FAILED, environment=name, commit=repo.tip, roots=["a"])
                records.add(QueuedNotice(repository=repo.id, notice=notice, created_at=records.now))
            records.marked.add(NOTICES)

    hanging = asyncio.Event()
    receiver.answers = [hanging, 429, 400]
    await tell("rejected", "sent")
    await world.until(lambda: receiver.attempts)
    pull = repo.open_pull({"README.md": "Changed"})
    await world.until(lambda: pull.check("plangate") and pull.check("plangate").conclusion == "success")
    hanging.set()
    await world.settle()
    await restart(world)
    await world.travel(10)
    await world.travel(30)
    assert (receiver.attempts, receiver.texts) == (2, [])
    await world.travel(600)
    assert ["`sent`" in text for text in receiver.texts] == [True]

    monkeypatch.setattr(chat, "TIMEOUT_SECONDS", 0.05)
    receiver.answers = [never := asyncio.Event()] * 9
    await tell("late")
    await world.settle()
    assert [row.error for row in await world.rows(QueuedNotice)] == ["no answer (TimeoutError)"]
    never.set()
    await world.travel(24 * 3600)
    assert (await world.rows(QueuedNotice), len(receiver.texts)) == ([], 1)
    ours = "\n".join(record.getMessage() for record in caplog.records if record.name != "aiohttp.access")
    assert "Gave up a notice" in ours and "s3cret" not in ours


@pytest.mark.parametrize(
    "url", [f"hooks.test/{SECRET}", f'"https://hooks.test/{SECRET}"', f"https://[/{SECRET}"]
)
def test_a_mistyped_address_is_refused_without_being_shown(tmp_path, url):
    with pytest.raises(ConfigError, match="PLANGATE_SLACK_WEBHOOK_URL must be") as raised:
        read_config({"PLANGATE_DATA_DIR": str(tmp_path), "PLANGATE_SLACK_WEBHOOK_URL": url})
    assert "s3cret" not in str(raised.value) and raised.value.__context__ is None


def test_slack_is_asked_to_show_no_previews():
    assert chat_messages.body("https://hooks.slack.com/services/T0", "hi")["unfurl_links"] is False
