"""Keeping the one comment on a pull request."""

from plangate.passes.check_runs import digest
from plangate.passes.context import Visit
from plangate.review.checks.pull_comment import MARKER
from plangate.store.tables import PullRow


async def publish(visit: Visit, pull: PullRow, body: str) -> None:
    if pull.comment_digest == digest(body):
        return
    comment_id = pull.comment_id
    if pull.comment_digest == "":
        # The last write may have made a comment that the bot never heard of.
        login = await visit.bot.app.login()
        own = (c for c in await visit.api.comments(pull.number) if c.user and c.user.login == login)
        comment_id = next((comment.id for comment in own if comment.body.startswith(MARKER)), None)
    await _note(visit, pull, comment_id, "")
    await _note(visit, pull, await visit.api.write_comment(pull.number, comment_id, body), digest(body))


async def _note(visit: Visit, pull: PullRow, comment_id: int | None, written: str) -> None:
    async with visit.records() as records:
        row = await records.get(PullRow, (pull.repository, pull.number))
        row.comment_id, row.comment_digest = comment_id, written
