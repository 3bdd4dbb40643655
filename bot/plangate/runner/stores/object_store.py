"""What S3 and Google Cloud Storage share."""

import contextlib
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING

from obstore.store import GCSStore, S3Store

from plangate.runner.stores.base import check_size

if TYPE_CHECKING:
    from obstore.store import ClientConfig, RetryConfig

RETRIES: "RetryConfig" = {"max_retries": 4}


def client_options(endpoint: str | None) -> "ClientConfig":
    return {"allow_http": (endpoint or "").startswith("http://"), "timeout": timedelta(minutes=10)}


@dataclass(frozen=True)
class Object:
    bucket: S3Store | GCSStore
    key: str

    def create(self, data: bytes) -> None:
        self.bucket.put(self.key, data, mode="create")

    def read(self) -> bytes:
        found = self.bucket.get(self.key)
        check_size(found.meta["size"])
        return bytes(found.bytes())

    def delete(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            self.bucket.delete(self.key)
