"""GitHub's manifest flow: what is sent to create the App, and fetching what it made."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

import aiohttp
import msgspec
import yaml

import plangate
from plangate.github.client import API_VERSION, GitHubError, Host
from plangate.github.login import CALLBACK_PATH
from plangate.web.addresses import read_address, require_reachable
from plangate.web.site import GITHUB_COM, ConfigError, Site

LONGEST_NAME = 34


class Choices(msgspec.Struct, frozen=True, kw_only=True):
    public_url: str
    github_url: str
    organization: str
    name: str
    public: bool

    @property
    def owner_settings(self) -> str:
        owner = f"/organizations/{self.organization}" if self.organization else ""
        return f"{self.github_url}{owner}/settings/apps"


class Created(msgspec.Struct, frozen=True):
    id: int
    name: str
    html_url: str
    pem: str
    client_id: str
    client_secret: str
    webhook_secret: str | None = None


def template() -> dict[str, Any]:
    package = Path(plangate.__file__).parent
    # A wheel has its own copy of the manifest, and a checkout has it in the top directory.
    path = packaged if (packaged := package / "app.yml").exists() else package.parents[1] / "app.yml"
    return dict(yaml.safe_load(path.read_text("utf-8")))


def read_choices(form: Mapping[str, str], site: Site) -> Choices:
    organization = form.get("organization", "").strip().removeprefix("@")
    if not re.fullmatch(r"[\w-]*", organization, re.ASCII):
        raise ConfigError("The organisation must be its login alone, such as acme.")
    name = form.get("name", "").strip()
    if not 0 < len(name) <= LONGEST_NAME:
        raise ConfigError(f"The App's name must have 1 to {LONGEST_NAME} characters.")
    source = "PLANGATE_PUBLIC_URL" if site.public_url else "The public address"
    public_url = site.public_url or read_address(form.get("public_url", ""), source)
    github_url = site.github_url or read_address(
        form.get("github_url", "").strip() or GITHUB_COM, "GitHub's address"
    )
    require_reachable(public_url, github_url, source)
    return Choices(
        public_url=public_url,
        github_url=github_url,
        organization=organization,
        name=name,
        public=bool(form.get("public")),
    )


def manifest(choices: Choices, redirect_url: str) -> dict[str, Any]:
    return template() | {
        "name": choices.name,
        "url": choices.public_url,
        "public": choices.public,
        "hook_attributes": {"url": f"{choices.public_url}/webhook", "active": True},
        "redirect_url": redirect_url,
        "callback_urls": [choices.public_url + CALLBACK_PATH],
    }


async def convert(session: aiohttp.ClientSession, host: Host, code: str) -> Created:
    """A code works once. It is as good as the App's key, so no error quotes it."""
    url = f"{host.api}/app-manifests/{quote(code, safe='')}/conversions"
    headers = {
        "Accept": "application/vnd.github+json",
        "User-Agent": "plangate",
        "X-GitHub-Api-Version": API_VERSION,
    }
    try:
        async with session.post(url, headers=headers, allow_redirects=False) as reply:
            if reply.status != 201:
                limited = 60 if reply.status in (403, 429) else None
                raise GitHubError(f"GitHub answered {reply.status}.", reply.status, limited)
            return msgspec.json.decode(await reply.read(), type=Created)
    except (aiohttp.ClientError, TimeoutError, msgspec.DecodeError) as error:
        raise GitHubError(f"No usable answer came from {host.api} ({type(error).__name__}).") from None
