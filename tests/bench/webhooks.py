"""How fast webhooks are accepted, beside a handler that only checks their signature."""

import asyncio
import hmac
import json
import statistics
import sys
import time
import uuid

from aiohttp import web

from plangate.store.tables import Delivery
from tests.support import estate

SENDERS = 32
PULLS = 8
ROUNDS = 3
SECONDS = 3


async def _send(port, requests, until, accepted, waits):
    """On a plain socket, since a client library would be slower than either server."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    while (began := time.perf_counter()) < until:
        guid = str(uuid.uuid4())
        writer.write(
            b"POST /webhook HTTP/1.1\r\nX-GitHub-Delivery: %s\r\n" % guid.encode()
            + requests[len(waits) % len(requests)]
        )
        assert (await reader.readuntil(b"\r\n\r\n")).startswith(b"HTTP/1.1 202")
        waits.append(time.perf_counter() - began)
        accepted.append(guid)
    writer.close()


async def _load(port, requests, accepted, waits):
    """Gives the rate."""
    began, before = time.perf_counter(), len(waits)
    await asyncio.gather(*(_send(port, requests, began + SECONDS, accepted, waits) for _ in range(SENDERS)))
    return (len(waits) - before) / (time.perf_counter() - began)


def _request(payload, secret):
    body = json.dumps(payload).encode()
    headers = {
        "Host": "127.0.0.1",
        "Content-Type": "application/json",
        "Content-Length": len(body),
        "X-GitHub-Event": "pull_request",
        "X-Hub-Signature-256": "sha256=" + hmac.digest(secret.encode(), body, "sha256").hex(),
    }
    return "".join(f"{name}: {value}\r\n" for name, value in headers.items()).encode() + b"\r\n" + body


async def _compare(world, database):
    github = world.github
    github.traffic.requests_per_hour = 10**9
    repo = estate.install(world, 3)
    for number in range(PULLS):
        repo.open_pull({f"docs/{number}.md": "Hello\n"})
    await world.settle()
    secret = github.app.webhook_secret
    requests = [_request(each.payload, secret) for each in github.webhooks.named("pull_request.opened")]
    bare = await asyncio.create_subprocess_exec(
        sys.executable, "-m", __name__, secret, stdout=asyncio.subprocess.PIPE
    )
    try:
        port, rates, accepted, waits = int(await bare.stdout.readline()), [], [], []
        for _ in range(ROUNDS):
            rates.append(
                (await _load(port, requests, [], []), await _load(world.port, requests, accepted, waits))
            )
            await world.settle()
    finally:
        bare.terminate()
        await bare.wait()
    assert not set(accepted) - {row.id for row in await world.rows(Delivery)}
    baseline, rate = map(statistics.median, zip(*rates, strict=True))
    print(
        f"  {database}: {rate:,.0f} a second, {rate / baseline:.2f} of the bare handler's {baseline:,.0f} "
        f"(target: 0.33); p99 {statistics.quantiles(waits, n=100)[-1] * 1000:.0f} ms (target: 250); "
        f"{len(requests[0]) // 1000} kB each"
    )


def main():
    print(f"Accepting webhooks from {SENDERS} senders, while the passes that they ask for run")
    for database in estate.DATABASES:
        estate.run(_compare, database, database=database)


async def _serve_bare(secret):
    async def receive(request):
        expected = "sha256=" + hmac.digest(secret, await request.read(), "sha256").hex()
        return web.Response(
            status=202 if hmac.compare_digest(expected, request.headers["X-Hub-Signature-256"]) else 401
        )

    app = web.Application()
    app.router.add_post("/webhook", receive)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    print(runner.addresses[0][1], flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(_serve_bare(sys.argv[1].encode()))
