"""Reacting to comment commands, and replying to them."""

import logging

from plangate.github.client import GitHubError
from plangate.passes.context import Context
from plangate.review.checks import replies
from plangate.review.checks.check import paragraphs

log = logging.getLogger(__name__)


async def admit(context: Context, tip: str) -> None:
    """Reacts to commands, and answers those that change nothing, which leaves the rest to the policy."""
    for request in list(context.snapshot.waiting):
        if not request.comment:
            continue
        trigger = request.command.trigger
        # The usual trigger does without the settings, so that an override works when they cannot be read.
        meant = trigger == "plangate" or trigger in (await context.repository.survey(tip)).settings.triggers
        if meant:
            try:
                await context.api.react(request.comment, "eyes")
            except GitHubError as error:
                log.warning("Could not react to comment %s: %s", request.comment, error)
        reply = replies.informative(request.command)
        if reply or not meant:
            context.change(request, answered_at=context.bot.db.now(), reply=reply if meant else None)
            context.snapshot.waiting.remove(request)


async def reply(context: Context) -> None:
    owed = [request for request in context.snapshot.requests if request.reply]
    if not owed:
        return
    api, [number], login = context.api, context.subject.pulls, await context.bot.app.login()
    said = [each.body for each in await api.comments(number) if each.user and each.user.login == login]
    for request in owed:
        to, marker = replies.addressed(request.login), replies.marker(request.comment or 0)
        # Someone who cannot write is answered once, or a stranger could make the App flood a pull request.
        again = any(to in body for body in said) and not (await api.person(request.login)).can_write
        if not again and not any(marker in body for body in said):
            said.append(paragraphs(to + marker, request.reply or ""))
            await api.write_comment(number, None, said[-1])
        context.change(request, reply=None)
