"""What the server answers to webhooks, probes and scrapes."""

import asyncio
import json
import math
import shutil
import socket
from importlib.metadata import version

from prometheus_client.parser import text_string_to_metric_families

from plangate.protocol import messages
from plangate.server import app
from plangate.store.tables import Delivery, Work
from plangate.web import routes
from tests.server.helpers import deliver, get, plain_repo, restart, signature
from tests.support.world import World


async def test_only_the_right_sha256_signature_is_accepted(world):
    await plain_repo(world)
    world.github.webhooks.hold()
    world.github.repos["acme/docs"].open_pull({"a.md": "a"})
    body = json.dumps(world.github.webhooks.named("pull_request")[0].payload).encode()
    secret, stored = world.github.app.webhook_secret, len(await world.rows(Delivery))
    right, sha1 = signature(secret, body), signature(secret, body, "sha1")
    wrong = ["", "sha256=", "sha256=é", right[:-1], right[7:], sha1, signature(secret, b"{}")]
    wrong += [signature("", body), signature("another", body)]
    for headers in ({}, {"X-Hub-Signature": sha1}, *({"X-Hub-Signature-256": each} for each in wrong)):
        assert await deliver(world.url, None, body, "pull_request", headers) == 401, headers
    assert len(await world.rows(Delivery)) == stored
    assert await deliver(world.url, secret, body, "pull_request") == 202
    assert len(await world.rows(Delivery)) == stored + 1


async def test_a_malformed_body_is_400_and_a_useless_event_2xx(world):
    secret = world.github.app.webhook_secret
    for event in ("ping", "pull_request"):
        for body in (b"", b"{", b"[]", b"null", b"\xff\xfe", b"payload=%7B%7D", b'{"a":' + b"[" * 100_000):
            assert await deliver(world.url, secret, body, event) == 400, (event, body[:20])
    assert await deliver(world.url, secret, b'{"repository": 3}', "push") == 400
    assert await deliver(world.url, secret, event="") == 400
    for event, body in (
        ("ping", b'{"zen": "Keep it simple."}'),
        ("star", b'{"action": "created", "repository": "of another shape"}'),
        ("not_invented_yet", b"{}"),
        ("pull_request", b'{"action": "labeled"}'),
        ("installation", b"{}"),
    ):
        assert await deliver(world.url, secret, body, event) == 202, event


async def test_p5_it_starts_and_takes_webhooks_while_github_is_down(world, quick_timers):
    repo = await plain_repo(world)
    outage = world.github.traffic.fail("*", "", times=math.inf)
    await restart(world)
    assert await get(f"{world.url}/healthz") == await get(f"{world.url}/readyz") == (200, "ok\n")
    pull = repo.open_pull({"a.md": "a"})
    assert (await get(f"{world.url}/api/app"))[0] == 503
    await world.until(lambda: not world.github.webhooks.busy)
    assert [each.status for each in world.github.webhooks.named("pull_request")] == [202]
    assert pull.check("plangate") is None

    outage.end()
    await world.settle(failing=True)
    await world.travel(60)
    assert pull.check("plangate").conclusion == "success"


async def test_it_says_which_app_it_is_and_asks_github_once(world):
    about = {
        "id": world.github.app.id,
        "slug": "plangate",
        "version": version("plangate"),
        "protocol": messages.VERSION,
        "sign_in": True,
    }
    assert await get(f"{world.url}/api/app") == await get(f"{world.url}/api/app") == (200, about)
    assert [each.path for each in world.github.traffic.reads].count("/app") == 1


async def test_metrics_are_served_only_at_their_own_address(world):
    async def scrape():
        _, text = await get(f"http://127.0.0.1:{port}/metrics")
        assert "acme" not in text
        samples = (each for family in text_string_to_metric_families(text) for each in family.samples)
        return {(each.name, *each.labels.values()): each.value for each in samples}

    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        port = holder.getsockname()[1]
        await restart(world, PLANGATE_METRICS_ADDRESS=str(port))
    assert (await get(f"{world.url}/metrics"))[0] == 404
    repo = await plain_repo(world)
    before = await scrape()

    await deliver(world.url, "wrong")
    world.github.traffic.fail("GET", "/pulls/1$", 422, times=math.inf)
    repo.open_pull({"a.md": "a"})
    await world.settle(failing=True)
    after = await scrape()
    grown = {key: value - before.get(key, 0) for key, value in after.items()}
    assert grown["plangate_http_requests_total", "/webhook", "401"] == 1
    assert grown["plangate_passes_total", "pull", "failed"] >= 1
    assert grown["plangate_github_requests_total", "GET", "422"] >= 1
    assert (before["plangate_work_stuck",], after["plangate_work_stuck",]) == (0, 1)


async def test_stopping_turns_unready_takes_webhooks_and_frees_unfinished_work(world, monkeypatch):
    repo = await plain_repo(world)
    begun, finish = asyncio.Event(), asyncio.Event()
    answer = world.github.traffic._answer

    async def slowly(request, *rest):
        if request.path.endswith("/pulls/1"):
            begun.set()
            await finish.wait()
        return await answer(request, *rest)

    monkeypatch.setattr(world.github.traffic, "_answer", slowly)
    pull = repo.open_pull({"a.md": "a"})
    await begun.wait()
    stopping = asyncio.create_task(world.stop_bot())
    await asyncio.sleep(0)
    assert await get(f"{world.url}/readyz") == (503, "stopping\n")
    assert await deliver(world.url, world.github.app.webhook_secret) == 202
    finish.set()
    await stopping
    assert pull.check("plangate").conclusion == "success"

    monkeypatch.setattr(app, "SHUTDOWN_SECONDS", 0.01)
    await world.start_bot()
    await world.settle()
    begun.clear()
    finish.clear()
    pull.push({"b.md": "b"})
    await begun.wait()
    await world.stop_bot()
    finish.set()
    (left,) = [row for row in await world.rows(Work) if row.subject.kind == "pull"]
    assert left.lease is None and left.due_at <= world.now()


async def test_it_is_unready_and_refuses_webhooks_while_the_database_is_down(
    tmp_path, postgres, postgres_url
):
    # Not the usual fixture, which allows no error in the log.
    async with World(tmp_path, database_url=postgres_url) as world:
        await world.settle()
        try:
            await asyncio.to_thread(postgres.fill_disk)
            assert (await get(f"{world.url}/readyz"))[0] == 503
            await asyncio.to_thread(postgres.stop, "immediate")
            assert await get(f"{world.url}/readyz") == (503, "the database does not answer\n")
            assert (await get(f"{world.url}/healthz"))[0] == 200
            assert await deliver(world.url, world.github.app.webhook_secret, event="installation") == 503
        finally:
            await asyncio.to_thread(postgres.start)
        assert await get(f"{world.url}/readyz") == (200, "ok\n")


async def test_it_is_unready_when_its_disk_is_full(world, monkeypatch):
    monkeypatch.setattr(routes, "LEAST_FREE_BYTES", shutil.disk_usage(world.directory).total + 1)
    assert await get(f"{world.url}/readyz") == (503, "the disk is full\n")
