"""Cookies that are signed with the secret key, so that any replica can read what another has written."""

import hashlib
from collections.abc import Callable, Sequence
from typing import TypeVar

import msgspec
from aiohttp import web
from itsdangerous import BadData, URLSafeSerializer
from yarl import URL

T = TypeVar("T")


class Cookies:
    def __init__(self, secret_keys: Sequence[str], public_url: str, clock: Callable[[], float]) -> None:
        # itsdangerous signs with the last key, and accepts any.
        self._keys = list(reversed(secret_keys))
        self._public_url = public_url
        self._now = clock
        url = URL(public_url)
        self._secure = url.scheme == "https"
        self._path = url.raw_path.rstrip("/") or "/"
        # A browser lets no other subdomain set a `__Host-` cookie, but takes one only for the whole host.
        marker = "" if not self._secure else "__Host-" if self._path == "/" else "__Secure-"
        self._prefix = f"{marker}plangate_"

    def names(self, request: web.Request) -> list[str]:
        """Oldest first, as a browser sends them."""
        return [name.removeprefix(self._prefix) for name in request.cookies if name.startswith(self._prefix)]

    def read(self, request: web.Request, name: str, shape: type[T]) -> T | None:
        text = request.cookies.get(self._prefix + name, "")
        try:
            expires, value = self._serializer(name).loads(text.encode(errors="replace"))
            return msgspec.convert(value, shape) if self._now() < expires else None
        except (BadData, msgspec.ValidationError):
            return None

    def write(self, response: web.StreamResponse, name: str, value: object, seconds: int) -> None:
        text = self._serializer(name).dumps([self._now() + seconds, msgspec.to_builtins(value)])
        self._set(response, name, text, seconds)

    def delete(self, response: web.StreamResponse, name: str) -> None:
        self._set(response, name, "", 0)

    def _set(self, response: web.StreamResponse, name: str, text: str, seconds: int) -> None:
        # `Strict` would leave the cookie out when someone follows a link from GitHub.
        response.set_cookie(
            self._prefix + name,
            text,
            max_age=seconds,
            path=self._path,
            secure=self._secure,
            httponly=True,
            samesite="Lax",
        )

    def _serializer(self, name: str) -> URLSafeSerializer:
        """The salt keeps a value from passing for another cookie's, or at another address."""
        options = {"key_derivation": "hmac", "digest_method": hashlib.sha256}
        return URLSafeSerializer(self._keys, salt=f"{self._public_url} {name}", signer_kwargs=options)
