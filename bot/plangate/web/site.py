"""What the routes work with. There is no bot until there is an App, which the setup page may create."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

import aiohttp
from yarl import URL

from plangate.passes.bot import Bot
from plangate.store.database import Database
from plangate.store.registration import Registration
from plangate.store.sealing import Sealer

GITHUB_COM = "https://github.com"


class ConfigError(Exception):
    pass


@dataclass(frozen=True, kw_only=True)
class Site:
    db: Database
    session: aiohttp.ClientSession
    sealer: Sealer
    secret_keys: tuple[str, ...] = field(repr=False)
    registration: Registration
    bot: Callable[[], Awaitable[Bot | None]]
    stopping: asyncio.Event
    # The setup page asks for these two unless variables give them.
    public_url: str | None
    github_url: str | None


def read_address(value: str, name: str) -> str:
    value = value.strip().rstrip("/")
    try:
        url = URL(value)
    except ValueError:
        url = URL()
    if url.user or url.password:
        raise ConfigError(f"{name} must have no user or password in it.")
    if url.scheme not in ("http", "https") or not url.host or set(value) & set("?# \t\r\n"):
        raise ConfigError(f"{name} must be a full address that starts with https://, not {value!r}.")
    # People often paste the API's address for the site's.
    return value.removesuffix("/api/v3").replace("//api.github.com", "//github.com")
