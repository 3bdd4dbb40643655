"""The runner's side of the protocol."""

import random
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from http.client import HTTPException
from typing import TypeVar
from urllib.error import HTTPError
from urllib.parse import quote, urlsplit
from urllib.request import HTTPRedirectHandler, OpenerDirector, Request, build_opener

import msgspec

from plangate.protocol.messages import VERSION, VERSION_HEADER, Message, Refusal
from plangate.runner import identity_token, log

_Answer = TypeVar("_Answer", bound=Message)
_TRY_AGAIN = (408, 429)
_NOBODY_BEHIND_THE_PROXY = (403, 404)
_LONGEST_PAUSE_SECONDS = 20


class BotError(Exception):
    """The bot refused a call, or was not reached."""


class Refused(BotError):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class _NoRedirects(HTTPRedirectHandler):
    def redirect_request(self, *args: object, **kwargs: object) -> None:
        return None


@cache
def _opener() -> OpenerDirector:
    """Once, since each can load all of the system's certificates."""
    return build_opener(_NoRedirects)


@dataclass(frozen=True)
class Bot:
    url: str
    job: str
    leg: int
    env: Mapping[str, str] = field(repr=False)
    cancelled: threading.Event
    # Long enough for the bot to be restarted or upgraded under a running job.
    patience_seconds: float = 900
    # Set by its first answer, after which the address is known to be right.
    answered: threading.Event = field(default_factory=threading.Event)

    def ask(self, call: str, message: Message | None, answer: type[_Answer]) -> _Answer:
        try:
            return msgspec.json.decode(self.tell(call, message), type=answer)
        except msgspec.DecodeError as error:
            raise BotError(
                f"The answer to `{call}` cannot be read ({error}). Check that {self.url} is the bot,"
                " and that the action is pinned to the bot's version."
            ) from None

    def tell(self, call: str, message: Message | None) -> bytes:
        address = urlsplit(self.url)
        if address.scheme not in ("http", "https") or not address.hostname:
            raise BotError(f"{self.url!r} is not an address. Set `url` to the bot's PLANGATE_PUBLIC_URL.")
        body = b"" if message is None else msgspec.json.encode(message)
        give_up, pause = time.monotonic() + self.patience_seconds, 0.25
        while True:
            last_try = self.cancelled.is_set() or time.monotonic() > give_up
            try:
                return self._post(call, body)
            except (OSError, HTTPException) as error:
                if isinstance(error, HTTPError) and (reason := self._refusal(error)):
                    raise Refused(f"The call `{call}` was refused: {reason}", error.code) from None
                if last_try:
                    raise BotError(f"The call `{call}` did not reach {self.url}: {error}") from None
                log.say(f"The call `{call}` did not reach {self.url}, and will be tried again: {error}")
            self.cancelled.wait(pause * random.uniform(0.75, 1.25))
            pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)

    def _post(self, call: str, body: bytes) -> bytes:
        url = self.url.rstrip("/")
        headers = {
            "Authorization": f"Bearer {identity_token.token(self.env, audience=url)}",
            "Content-Type": "application/json",
            "User-Agent": "plangate",
            VERSION_HEADER: str(VERSION),
        }
        place = f"/jobs/{quote(self.job, safe='')}/legs/{self.leg}" if self.job else ""
        request = Request(f"{url}/api{place}/{call}", body, headers)
        with _opener().open(request, timeout=120) as response:
            if self.answered.is_set() and response.headers.get_content_type() == "text/html":
                raise HTTPException("a web page answered in its place")
            self.answered.set()
            return bytes(response.read())

    def _refusal(self, error: HTTPError) -> str | None:
        if error.code >= 500 or error.code in _TRY_AGAIN:
            return None
        try:
            return msgspec.json.decode(error.read(), type=Refusal).error or error.reason
        except (msgspec.DecodeError, OSError, HTTPException):
            if self.answered.is_set() and error.code in _NOBODY_BEHIND_THE_PROXY:
                return None
            return f"{urlsplit(error.url).netloc} answered {error.code} {error.reason}."
