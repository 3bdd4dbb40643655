"""Noticing that GitHub's API does not yet show what one of its webhooks has announced."""

from collections.abc import Collection

from msgspec import Struct

_PATIENCE_SECONDS = 120
_LONGEST_PAUSE_SECONDS = 30


class News(Struct, frozen=True, kw_only=True):
    """What the subject's latest webhook said."""

    heard_at: float
    # It names either a commit or `pull_fact` that the pass should see, or a job whose run has ended.
    fact: str | None = None
    ended_job: str | None = None


def pull_fact(state: str, head: str, base: str) -> str:
    return f"{state} {head} {base}"


def look_again_in(
    news: News | None, seen: Collection[str], open_jobs: Collection[str], now: float
) -> float | None:
    """Gives the seconds until the next read, or None if GitHub has caught up.

    It gives up after a while, because a webhook that came out of order announces what will never be seen.
    """
    if news is None or now - news.heard_at > _PATIENCE_SECONDS:
        return None
    lags = news.ended_job in open_jobs if news.ended_job else news.fact not in seen
    return min(max(now - news.heard_at, 1), _LONGEST_PAUSE_SECONDS) if lags else None
