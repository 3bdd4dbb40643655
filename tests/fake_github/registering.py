"""The manifest flow, with the pages that a person sees. The App that it makes replaces `github.app`."""

import html
import json
import secrets
import time
from dataclasses import dataclass, field

from aiohttp import web
from yarl import URL

from . import payloads
from .accounts import App
from .errors import not_found
from .rest.pipeline import ANYONE, APP_JWT, endpoint

MANIFEST_KEYS = {
    *(
        "name",
        "url",
        "hook_attributes",
        "redirect_url",
        "callback_urls",
        "setup_url",
        "description",
        "public",
    ),
    *("default_events", "default_permissions", "request_oauth_on_install", "setup_on_update"),
}


@dataclass(eq=False)
class Draft:
    manifest: dict
    organization: str | None
    state: str | None
    headers: dict
    code: str = field(default_factory=lambda: secrets.token_hex(20))
    expires: float = field(default_factory=lambda: time.time() + 3600)
    app: App | None = None
    converted: bool = False


class Registering:
    def __init__(self, github):
        self._github = github
        self.drafts = []
        self.gives_secret = True

    def routes(self):
        return [
            web.post("/settings/apps/new", self._offer),
            web.post("/organizations/{org}/settings/apps/new", self._offer),
            web.post("/settings/apps/drafts/{index}", self._create),
            web.get("/github-apps/{slug}/installations/new", self._offer_install),
            web.post("/github-apps/{slug}/installations/new", self._install),
        ]

    async def _offer(self, request):
        manifest = json.loads((await request.post())["manifest"])
        hook = manifest.get("hook_attributes", {}).get("url")
        if (
            manifest.keys() - MANIFEST_KEYS
            or not (manifest.get("url") and hook)
            or len(manifest["name"]) > 34
        ):
            return _page("Invalid GitHub App configuration", status=422)
        organization, state = request.match_info.get("org"), request.query.get("state")
        self.drafts.append(Draft(manifest, organization, state, dict(request.headers)))
        return _page(manifest["name"], "Create GitHub App", f"/settings/apps/drafts/{len(self.drafts) - 1}")

    async def _create(self, request):
        draft = self.drafts[int(request.match_info["index"])]
        app = draft.app = self._github.app = App(draft.manifest)
        app.webhook_url = draft.manifest["hook_attributes"]["url"]
        if not self.gives_secret:
            app.webhook_secret = ""
        query = {"code": draft.code} | ({"state": draft.state} if draft.state else {})
        return web.Response(
            status=302, headers={"Location": str(URL(draft.manifest["redirect_url"]).update_query(query))}
        )

    async def _offer_install(self, request):
        if request.match_info["slug"] != self._github.app.slug:
            raise not_found()
        return _page(self._github.app.name, "Install")

    async def _install(self, _):
        for repo in self._github.repos.values():
            self._github.install(repo)
        return _page("Installed")


def _page(title, button=None, action="", status=200):
    form = f'<form method="post" action="{action}"><button>{button}</button></form>' if button else ""
    text = f'<!doctype html><link rel="icon" href="data:,"><h1>{html.escape(title)}</h1>{form}'
    return web.Response(status=status, text=text, content_type="text/html")


@endpoint("POST", "/app-manifests/{code}/conversions", ANYONE)
def convert(call):
    draft = call.pick(call.github.registering.drafts, "code", "code")
    if draft.app is None or draft.converted or draft.expires < time.time():
        raise not_found()
    draft.converted = True
    return 201, payloads.app(call.github) | {
        "id": draft.app.id,
        "pem": draft.app.private_key,
        "webhook_secret": draft.app.webhook_secret or None,
        "client_id": draft.app.client_id,
        "client_secret": draft.app.client_secret,
    }


@endpoint("PATCH", "/app/hook/config", APP_JWT)
def configure_hook(call):
    app = call.github.app
    app.webhook_url = call.body.get("url", app.webhook_url)
    app.webhook_secret = call.body.get("secret", app.webhook_secret)
    return {"url": app.webhook_url, "content_type": "json", "insecure_ssl": "0", "secret": "********"}
