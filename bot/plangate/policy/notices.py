"""What the operator's chat channel is told."""

from collections.abc import Sequence
from enum import StrEnum

from msgspec import Struct

from plangate.policy.gist import Gist

LIFETIME_SECONDS = 24 * 3600
_FIRST_PAUSE_SECONDS = 10
_LONGEST_PAUSE_SECONDS = 900


class Topic(StrEnum):
    DRIFT = "drift"
    WAITING = "waiting"
    REMINDER = "reminder"
    FAILED = "failed"


class Notice(Struct, frozen=True, kw_only=True, omit_defaults=True):
    topic: Topic
    environment: str
    commit: str
    roots: Sequence[str]
    pulls: Sequence[int] = ()
    gist: Gist | None = None
    # What a release waits for.
    waiver: bool = False
    button: bool = False
    reviewers: Sequence[str] = ()


def pause(failures: int, asked: float = 0) -> float:
    """`asked` is the receiver's own Retry-After."""
    return min(max(_FIRST_PAUSE_SECONDS * 2.0 ** min(failures - 1, 16), asked), _LONGEST_PAUSE_SECONDS)
