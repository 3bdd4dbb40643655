"""The setup page, which creates the App and is then gone.

The code in the printed link admits a browser. GitHub sends it back with `state`, which holds its choices,
sealed so that any replica can read them, and which is good only with the cookie that this browser was given.
"""

import asyncio
import hmac
import logging
import secrets
from collections.abc import Awaitable, Callable
from functools import partial

import jinja2
import msgspec
from aiohttp import web

from plangate.github.client import App, GitHubError, Host
from plangate.store.database import StoreError
from plangate.store.registration import Credentials
from plangate.web import manifest
from plangate.web.addresses import read_address
from plangate.web.site import ConfigError, Site

log = logging.getLogger(__name__)

# GitHub ends the flow after an hour.
STATE_SECONDS = 3600
_COOKIE = "plangate_setup"
_MOST_FORM_BYTES = 2**14
_pages = jinja2.Environment(
    loader=jinja2.PackageLoader("plangate.web"), autoescape=True, undefined=jinja2.StrictUndefined
)


class _State(msgspec.Struct, array_like=True):
    choices: manifest.Choices
    browser: str
    expires: float


def routes(site: Site) -> list[web.RouteDef]:
    # A reload must wait for the request that is spending the code.
    converting = asyncio.Lock()

    async def unless_gone(
        handler: Callable[[Site, web.Request], Awaitable[web.Response]], request: web.Request
    ) -> web.Response:
        return _page("gone", 410) if await site.bot() else await handler(site, request)

    async def created(request: web.Request) -> web.Response:
        async with converting:
            return await unless_gone(_finish, request)

    return [
        web.get("/setup", partial(unless_gone, _ask)),
        web.post("/setup", partial(unless_gone, _confirm)),
        web.get("/setup/created", created, allow_head=False),
    ]


async def _ask(site: Site, _: web.Request) -> web.Response:
    return _form(site, {})


async def _confirm(site: Site, request: web.Request) -> web.Response:
    try:
        posted = await request.clone(client_max_size=_MOST_FORM_BYTES).post()
    except (ValueError, LookupError):
        raise web.HTTPBadRequest(text="The body is not a form.") from None
    form = {name: value for name, value in posted.items() if isinstance(value, str)}
    # People paste the whole link, so only what follows its `#` is compared.
    if not _same(form.get("code", "").strip().rpartition("#")[2], await site.registration.code()):
        error = "That is not the setup code. Open the link that plangate printed when it started."
        return _form(site, form | {"code": ""}, error, 403)
    try:
        choices = manifest.read_choices(form, site)
        # GitHub sends the browser back to where it is now, since the public address may not work yet.
        here = read_address(form.get("here") or f"{choices.public_url}/setup", "This page's address")
    except ConfigError as error:
        return _form(site, form, str(error), 400)

    # An existing cookie is kept, so that a second tab does not spoil the first.
    browser = request.cookies.get(_COOKIE, "")
    if not (browser.isascii() and browser.isalnum() and len(browser) == 32):
        browser = secrets.token_hex(16)
    state = site.sealer.seal(msgspec.json.encode(_State(choices, browser, site.db.now() + STATE_SECONDS)))
    response = _page(
        "confirm",
        choices=choices,
        manifest=manifest.manifest(choices, f"{here}/created"),
        state=state.decode().rstrip("="),
    )
    response.set_cookie(_COOKIE, browser, httponly=True, samesite="Lax", secure=here.startswith("https:"))
    return response


async def _finish(site: Site, request: web.Request) -> web.Response:
    choices = _checked_choices(site, request)
    if choices is None or not request.query.get("code"):
        return _page("stray", 403)
    host = Host.at(choices.github_url)
    try:
        created = await manifest.convert(site.session, host, request.query["code"])
    except GitHubError as error:
        log.warning("Could not fetch the new App's credentials: %s", error)
        return _page("failed", 502, choices=choices, error=error)

    credentials = Credentials(
        app_id=created.id,
        private_key=created.pem,
        webhook_secret=created.webhook_secret or secrets.token_hex(32),
        public_url=choices.public_url,
        github_url=choices.github_url,
        client_id=created.client_id,
        client_secret=created.client_secret,
    )
    if not await site.registration.complete(credentials):
        return _page("gone", 410, spare=created)
    await site.bot()
    log.info("Registered the App %s (%d)", created.name, created.id)
    told = created.webhook_secret or await _tell_secret(site, host, credentials)
    return _page("done", choices=choices, app=created, secret=None if told else credentials.webhook_secret)


def _checked_choices(site: Site, request: web.Request) -> manifest.Choices | None:
    sealed = request.query.get("state", "")
    try:
        opened = site.sealer.open((sealed + "=" * (-len(sealed) % 4)).encode("ascii"))
        state = msgspec.json.decode(opened, type=_State)
    except (StoreError, UnicodeEncodeError, msgspec.DecodeError):
        return None
    ours = _same(request.cookies.get(_COOKIE, ""), state.browser)
    return state.choices if ours and site.db.now() < state.expires else None


async def _tell_secret(site: Site, host: Host, credentials: Credentials) -> bool:
    """GitHub may create an App without a webhook secret, and would then sign nothing."""
    app = App(site.session, host, credentials.app_id, credentials.private_key)
    try:
        await app.client().patch("/app/hook/config", data={"secret": credentials.webhook_secret})
    except GitHubError as error:
        log.warning("Could not give the App a webhook secret: %s", error)
        return False
    return True


def _same(given: str, expected: str | None) -> bool:
    return expected is not None and given.isascii() and hmac.compare_digest(given, expected)


def _form(site: Site, form: dict[str, str], error: str = "", status: int = 200) -> web.Response:
    given = {"public_url": site.public_url, "github_url": site.github_url}
    return _page("ask", status, form=form, error=error, given=given, longest=manifest.LONGEST_NAME)


def _page(name: str, status: int = 200, **values: object) -> web.Response:
    nonce = secrets.token_urlsafe(16)
    own = f"'nonce-{nonce}'"
    headers = {
        "Content-Security-Policy": f"default-src 'none'; style-src {own}; script-src {own}; img-src data:; "
        "base-uri 'none'; frame-ancestors 'none'",
        # This hides the path and the query. `no-referrer` would also turn the form's Origin into `null`.
        "Referrer-Policy": "strict-origin",
        "Cache-Control": "no-store",
    }
    text = _pages.get_template(f"{name}.html").render(nonce=nonce, **values)
    return web.Response(status=status, text=text, content_type="text/html", headers=headers)
