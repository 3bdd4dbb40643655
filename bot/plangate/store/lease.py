"""A worker's hold on a subject."""

from dataclasses import dataclass

from plangate.policy.news import News
from plangate.policy.subject import Subject

LEASE_SECONDS = 30
# A holder stops this long before others may take over: clocks differ, and a request takes time to arrive.
_MARGIN_SECONDS = 5
# A subject that is put off this long keeps its row, and is not due until something wakes it.
PARKED = 1e10


class LeaseLost(Exception):
    pass


@dataclass
class Lease:
    subject: Subject
    token: str
    wanted: int
    failures: int
    due_at: float
    until: float = 0
    news: News | None = None

    def require(self, now: float) -> None:
        """A process that was frozen, or cut off from the database, must not write any more."""
        if now > self.until - _MARGIN_SECONDS:
            raise LeaseLost
