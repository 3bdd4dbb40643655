"""Which requests a rate limit stops, and for how long."""

import json
from collections.abc import Mapping


class Pauses:
    """When each installation may send again. The App's own requests are those of the installation None."""

    def __init__(self) -> None:
        self._until: dict[tuple[int | None, bool], float] = {}

    def until(self, installation: int | None, *, write: bool) -> float:
        return self._until.get((installation, write), 0)

    def begin(self, installation: int | None, until: float, *, only_writes: bool) -> None:
        for write in (True,) if only_writes else (True, False):
            self._until[installation, write] = max(until, self.until(installation, write=write))


def is_write(method: str, body: bytes, *, graphql: bool) -> bool:
    """A GraphQL query is sent with POST, but creates nothing."""
    return json.loads(body)["query"].lstrip().startswith("mutation") if graphql else method != "GET"


def is_primary(headers: Mapping[str, str]) -> bool:
    return headers.get("x-ratelimit-remaining") == "0"


def seconds_to_wait(headers: Mapping[str, str], status: int, message: str, now: float) -> float | None:
    """Gives None for an answer that is not about a rate limit."""
    if status not in (403, 429):
        return None
    if headers.get("retry-after", "").isdigit():
        return int(headers["retry-after"])
    if is_primary(headers):
        return max(int(headers.get("x-ratelimit-reset", 0)) - now, 1)
    return 60 if status == 429 or "rate limit" in message.lower() else None
