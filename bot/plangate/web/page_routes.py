"""The routes of the pages. Only this module calls a page, and only for someone who may see it."""

import logging
import math
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from aiohttp import web
from aiohttp.typedefs import Handler
from yarl import URL

from plangate.github.client import GitHubError
from plangate.github.login import CALLBACK_PATH, WebFlow
from plangate.passes.bot import Bot
from plangate.web.pages import audit_page, estate_pages, plan_pages
from plangate.web.pages.templating import ASSETS, STATIC
from plangate.web.pages.visit import HEADERS, RepositoryPage, Visit
from plangate.web.signing_in import sessions
from plangate.web.signing_in.cookies import Cookies
from plangate.web.signing_in.sign_in import SignIn, redirect, trouble
from plangate.web.signing_in.viewers import Answers, GitHubViewer
from plangate.web.site import GITHUB_COM, Site

log = logging.getLogger(__name__)

_PAGES = audit_page.PAGES | estate_pages.PAGES | plan_pages.PAGES
_FILES = {path.name: path for path in STATIC.iterdir()}

Page = Callable[[SignIn, Visit], Awaitable[web.StreamResponse]]


def add_to(app: web.Application, site: Site) -> None:
    door = _Door(site)
    app.router.add_get("/", door.to(_home, status_without_login=200))
    app.router.add_get("/sign-in", door.to(SignIn.start), allow_head=False)
    app.router.add_get(CALLBACK_PATH, door.to(SignIn.finish), allow_head=False)
    app.router.add_post("/sign-out", door.to(SignIn.leave))
    app.router.add_get("/static/{name}", _static)
    for path, page in _PAGES.items():
        # A database cannot compare with a longer number.
        app.router.add_get("/repos/{repository:[0-9]{1,18}}" + path, door.to(partial(_guarded, page)))
    app.middlewares.append(door.not_found)


class _Door:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._answers = Answers(site.db.now)

    def to(self, page: Page, status_without_login: int = 503) -> Handler:
        async def handle(request: web.Request) -> web.StreamResponse:
            bot = await self._site.bot()
            visit = await self._visit(bot, request)
            if bot is None or bot.config.oauth_client is None:
                return trouble(visit, "no_login" if bot else "no_app", status_without_login)
            flow = WebFlow(
                bot.app.session, bot.app.host, bot.config.oauth_client, visit.public_url + CALLBACK_PATH
            )
            try:
                return await page(SignIn(flow, self._cookies(bot)), visit)
            except GitHubError as error:
                log.warning("Could not ask GitHub who may see a page: %s", error)
                minutes = math.ceil((error.retry_after or 0) / 60)
                return trouble(visit, "limited" if minutes else "unchecked", 503, minutes=minutes)

        return handle

    @web.middleware
    async def not_found(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        is_unknown = isinstance(request.match_info.http_exception, web.HTTPNotFound)
        if is_unknown and "text/html" in request.headers.get("Accept", ""):
            return (await self._visit(await self._site.bot(), request)).missing()
        return await handler(request)

    async def _visit(self, bot: Bot | None, request: web.Request) -> Visit:
        site = self._site
        public_url = bot.config.public_url if bot else site.public_url or ""
        github_url = bot.app.host.web if bot else site.github_url or GITHUB_COM
        visit = Visit(request=request, db=site.db, public_url=public_url, github_url=github_url, viewer=None)
        if (
            bot
            and bot.config.oauth_client
            and (account := await sessions.account_of(site.db, self._cookies(bot), request))
        ):
            return replace(visit, viewer=GitHubViewer(bot, self._answers, account))
        return visit

    def _cookies(self, bot: Bot) -> Cookies:
        return Cookies(self._site.secret_keys, bot.config.public_url, bot.db.now)


async def _home(_: SignIn, visit: Visit) -> web.StreamResponse:
    return await estate_pages.home(visit)


async def _guarded(page: RepositoryPage, _: SignIn, visit: Visit) -> web.StreamResponse:
    if visit.viewer is None:
        # A script that refreshes a page cannot follow to GitHub.
        if visit.request.headers.get("Sec-Fetch-Dest", "document") != "document":
            return trouble(visit, "signed_out", 403, next=visit.here())
        return redirect(str(URL(f"{visit.public_url}/sign-in").with_query(next=visit.here())))
    repository = await visit.viewer.repository(int(visit.request.match_info["repository"]))
    return await page(visit, repository) if repository else visit.missing()


async def _static(request: web.Request) -> web.StreamResponse:
    if (path := _FILES.get(request.match_info["name"])) is None:
        raise web.HTTPNotFound
    # During an upgrade, a page of one version can ask a replica of the other.
    keep = "public, max-age=31536000, immutable" if request.query_string == ASSETS else "no-cache"
    return web.FileResponse(path, headers=HEADERS | {"Cache-Control": keep})
