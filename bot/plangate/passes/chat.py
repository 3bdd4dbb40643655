"""Sending notices to the operator's Slack-compatible webhook. One pass sends them all, oldest first."""

import logging
from dataclasses import dataclass

import aiohttp
from sqlalchemy import delete, select, update

from plangate.passes.context import Bot
from plangate.policy.notices import LIFETIME_SECONDS, pause
from plangate.review.checks.chat_messages import message
from plangate.store.tables import NoticeRow, RepositoryRow

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 10


@dataclass(frozen=True)
class _Failure:
    # Never the text of an error or an answer, which can quote the address.
    cause: str
    retry_after: float = 0
    # The receiver objects to this message, and may take the next.
    final: bool = False


async def send(bot: Bot) -> float | None:
    url = bot.config.slack_webhook_url
    if url is None:
        async with bot.db.session() as session:
            await session.execute(delete(NoticeRow))
        return None
    while found := await _oldest(bot):
        row, repository = found
        if (wait := row.retry_at - bot.db.now()) > 0:
            return wait
        bot.require_lease()
        if bot.db.now() - row.created_at > LIFETIME_SECONDS:
            failure: _Failure | None = _Failure("it is a day old", final=True)
        else:
            failure = await _post(url, message(row.notice, repository, bot.app.host.web))
        await _note(bot, row, failure)
        if failure:
            fate = "Gave up" if failure.final else "Could not send"
            log.warning("%s a notice (%s) about %s: %s", fate, row.notice.topic, repository, failure.cause)
    return None


async def _oldest(bot: Bot) -> tuple[NoticeRow, str] | None:
    query = select(NoticeRow, RepositoryRow.name).join(
        RepositoryRow, RepositoryRow.id == NoticeRow.repository
    )
    async with bot.db.session() as session:
        found = (await session.execute(query.order_by(NoticeRow.id).limit(1))).first()
    return (found[0], found[1]) if found else None


async def _note(bot: Bot, row: NoticeRow, failure: _Failure | None) -> None:
    async with bot.db.session() as session:
        if failure is None or failure.final:
            await session.execute(delete(NoticeRow).filter_by(id=row.id))
            return
        retry_at = bot.db.now() + pause(row.failures + 1, failure.retry_after)
        failed = {"failures": row.failures + 1, "retry_at": retry_at, "error": failure.cause}
        await session.execute(update(NoticeRow).filter_by(id=row.id).values(failed))


async def _post(url: str, text: str) -> _Failure | None:
    timeout = aiohttp.ClientTimeout(total=TIMEOUT_SECONDS)
    body = {"text": text, "unfurl_links": False}
    try:
        async with (
            aiohttp.ClientSession(timeout=timeout, trust_env=True) as session,
            session.post(url, json=body, allow_redirects=False) as reply,
        ):
            status, asked = reply.status, reply.headers.get("Retry-After", "")
    except (aiohttp.ClientError, OSError, ValueError) as error:
        return _Failure(f"no answer ({type(error).__name__})")
    if 200 <= status < 300:
        return None
    return _Failure(f"the answer was {status}", float(asked) if asked.isdecimal() else 0, status == 400)
