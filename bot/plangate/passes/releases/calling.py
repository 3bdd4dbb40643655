"""Writing the comment that a release owes, exactly once."""

import logging
from functools import partial

from plangate.github.client import GitHubError
from plangate.github.models import Comment
from plangate.passes.context import Context
from plangate.policy.jobs import POLL_SECONDS
from plangate.policy.releases.announcing import audience
from plangate.review.checks import mentions
from plangate.review.checks.release_view import ReleaseView

log = logging.getLogger(__name__)


async def call_people(context: Context, view: ReleaseView, check_url: str) -> None:
    """A comment that cannot be written holds nothing up. It stays owed, unless GitHub refuses it."""
    try:
        await _write(context, view, check_url)
    except GitHubError as error:
        log.warning("Could not mention anyone about release %s: %s", view.release.id, error)
        if not error.refused:
            return context.again_in(error.retry_after or POLL_SECONDS)
    return context.change(view.release, to_mention=None)


async def _write(context: Context, view: ReleaseView, check_url: str) -> None:
    api, release, login = context.api, view.release, await context.bot.app.login()
    whom = await context.lookups.answer(partial(audience, context.snapshot, release))
    body = mentions.comment(view, whom.people, check_url)

    def is_among(comments: list[Comment]) -> bool:
        own = (each for each in comments if each.user and each.user.login == login)
        return any(each.body.startswith(mentions.marker(release)) for each in own)

    # An earlier pass may have written it and never heard the answer.
    for number in whom.pulls:
        try:
            if not is_among(await api.comments(number)):
                await api.write_comment(number, None, body)
            return
        except GitHubError as error:
            # Merged pull requests are often locked.
            if not error.refused:
                raise
    if not is_among(await api.commit_comments(release.commit)):
        await api.write_commit_comment(release.commit, body)
