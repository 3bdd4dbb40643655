"""What the routes work with. There is no bot until there is an App, which the setup page may create."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path

import aiohttp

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
    data_dir: Path
    session: aiohttp.ClientSession
    sealer: Sealer
    secret_keys: tuple[str, ...] = field(repr=False)
    registration: Registration
    bot: Callable[[], Awaitable[Bot | None]]
    stopping: asyncio.Event
    # The setup page asks for these two unless variables give them.
    public_url: str | None
    github_url: str | None
