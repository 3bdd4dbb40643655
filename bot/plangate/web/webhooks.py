"""Taking webhooks: each is verified, and answered once it is stored."""

import msgspec
from aiohttp import web
from gidgethub import ValidationFailure, sansio

from plangate.passes import events
from plangate.passes.bot import Bot
from plangate.passes.events import HANDLERS, Event
from plangate.policy.subject import SWEEP
from plangate.web import bodies

# The request's line in the log names what it made due.
MADE_DUE = web.RequestKey("due", str)
# GitHub sends these to every App, so the manifest does not list them.
_INSTALLATION_EVENTS = {"installation", "installation_repositories"}


async def receive(bot: Bot, request: web.Request) -> web.Response:
    body = await bodies.read(request)
    signature = request.headers.get("X-Hub-Signature-256", "")
    secrets = filter(None, [bot.config.webhook_secret, bot.config.other_webhook_secret])
    if not any(_is_signed(body, signature, secret) for secret in secrets):
        raise web.HTTPUnauthorized(text="The signature is missing or wrong. Check the webhook secret.")

    name, delivery_id = request.headers.get("X-GitHub-Event"), request.headers.get("X-GitHub-Delivery", "")
    if not name or not delivery_id.isprintable() or not 0 < len(delivery_id) <= 200:
        raise web.HTTPBadRequest(text="X-GitHub-Event and X-GitHub-Delivery are required.")
    try:
        if name not in HANDLERS:
            msgspec.json.decode(body, type=dict[str, msgspec.Raw])
        event = msgspec.json.decode(body, type=Event) if name in HANDLERS else Event()
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise web.HTTPBadRequest(text=f"The body is not a {name} event in JSON: {error}") from None

    if name in _INSTALLATION_EVENTS:
        await bot.queue.mark_due(SWEEP, urgent=True)
    elif event.repository and (subjects := await events.store(bot.db, delivery_id, name, event)):
        request[MADE_DUE] = " ".join(map(str, sorted(subjects)))
    return web.Response(status=202)


def _is_signed(body: bytes, signature: str, secret: str) -> bool:
    # gidgethub would also take SHA-1, and raises TypeError for a signature that is not ASCII.
    if not (signature.startswith("sha256=") and signature.isascii()):
        return False
    try:
        sansio.validate_event(body, signature=signature, secret=secret)
    except ValidationFailure:
        return False
    return True
