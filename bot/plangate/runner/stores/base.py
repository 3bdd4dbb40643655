"""What each kind of store is given, and what it does."""

from dataclasses import dataclass
from typing import Protocol
from urllib.parse import parse_qsl, unquote, urlsplit

# This limits a bundle both as stored and unpacked. The cipher's library takes less than 2 GiB.
MAX_BYTES = 2_000_000_000


@dataclass(frozen=True)
class Address:
    scheme: str
    # The account or the bucket.
    host: str
    path: str
    options: dict[str, str]

    @classmethod
    def parse(cls, url: str) -> "Address":
        parts = urlsplit(url)
        return cls(parts.scheme, parts.netloc, unquote(parts.path).lstrip("/"), dict(parse_qsl(parts.query)))

    @property
    def endpoint(self) -> str | None:
        return self.options.get("endpoint")


class Store(Protocol):
    """One object. Each store's module has `connect(address, env)`, which gives one."""

    def create(self, data: bytes) -> None:
        """Fails where the object exists."""

    def read(self) -> bytes:
        """Raises `FileNotFoundError` for a missing object. Calls `check_size` before downloading."""

    def delete(self) -> None: ...


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(
            f"It has {size:,} bytes, and plangate stores no bundle over {MAX_BYTES // 10**6:,} MB."
            " Find out who wrote to the store, then plan again."
        )
