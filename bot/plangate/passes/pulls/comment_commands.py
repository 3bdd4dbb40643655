"""Comment commands: hearing them, reacting, and replying."""

import logging
import math
from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncSession

from plangate.github.client import GitHubError
from plangate.github.models import Comment
from plangate.passes.context import Visit
from plangate.policy.command_syntax import read_command
from plangate.policy.commands import Verb
from plangate.policy.offer import Offer
from plangate.review.checks import replies
from plangate.review.checks.check import GATE, paragraphs
from plangate.store.database import Database
from plangate.store.subject import Kind, Subject
from plangate.store.tables import CheckRow, RequestRow

log = logging.getLogger(__name__)


async def hear(db: Database, session: AsyncSession, repository: int, comment: Comment) -> list[Subject]:
    """Stores a command once, whether a webhook or the sweep found it, and gives its subject."""
    from_person = comment.user is not None and comment.user.type != "Bot"
    command = read_command(comment.body) if from_person and comment.pull else None
    # Anyone who can write can edit another's comment.
    if command is None or comment.user is None or comment.updated_at != comment.created_at:
        return []
    subject = Subject(repository, Kind.PULL, str(comment.pull))
    offer = await _shown_before(session, subject, comment.created_at.timestamp(), command.verb)
    insert = db.insert(RequestRow).values(
        subject=subject,
        login=comment.user.login,
        command=command,
        offer=offer,
        created_at=db.now(),
        comment=comment.id,
        granted=[],
        refusals=[],
    )
    return [subject] if await session.scalar(insert.on_conflict_do_nothing().returning(RequestRow.id)) else []


async def _shown_before(session: AsyncSession, subject: Subject, written: float, verb: Verb) -> Offer:
    """GitHub dates a comment to the second, and nobody reads a plan within that."""
    of_plans = verb in (Verb.ACKNOWLEDGE, Verb.WAIVE, Verb.APPLY)
    conditions = (
        [CheckRow.completed, CheckRow.shown_at < written]
        if of_plans
        else [CheckRow.shown_at < math.floor(written) + 1]
    )
    query = select(CheckRow.offer).filter_by(subject=subject, name=GATE).where(*conditions)
    return await session.scalar(query.order_by(CheckRow.created_at.desc()).limit(1)) or Offer(commit="")


async def history(visit: Visit) -> list[RequestRow]:
    """Only a pull request's own pass answers its requests, so one read lasts until that has done so."""
    async with visit.records() as records:
        return await records.requests(visit.subject)


async def admit(visit: Visit, tip: str, requests: Sequence[RequestRow]) -> list[RequestRow]:
    """Reacts to commands, and answers those that change nothing. Gives the requests that are left."""
    waiting = [request for request in requests if request.answered_at is None]
    for request in [each for each in waiting if each.comment]:
        trigger = request.command.trigger
        # The usual trigger does without the settings, so that an override works when they cannot be read.
        meant = trigger == "plangate" or trigger in (await visit.survey(tip)).settings.triggers
        if meant and request.comment:
            try:
                await visit.api.react(request.comment, "eyes")
            except GitHubError as error:
                log.warning("Could not react to comment %s: %s", request.comment, error)
        reply = replies.informative(request.command)
        if reply or not meant:
            async with visit.records() as records:
                row = await records.get(RequestRow, request.id)
                row.answered_at, row.reply = records.now, reply if meant else None
            waiting.remove(request)
    return waiting


async def reply(visit: Visit, requests: Sequence[RequestRow]) -> None:
    owed = [request for request in requests if request.reply]
    if not owed:
        return
    [number], login = visit.subject.pulls, await visit.bot.app.login()
    said = [each.body for each in await visit.api.comments(number) if each.user and each.user.login == login]
    for request in owed:
        to, marker = replies.addressed(request.login), replies.marker(request.comment or 0)
        # Someone who cannot write is answered once, or a stranger could make the App flood a pull request.
        again = any(to in body for body in said) and not (await visit.api.person(request.login)).can_write
        if not again and not any(marker in body for body in said):
            said.append(paragraphs(to + marker, request.reply or ""))
            await visit.api.write_comment(number, None, said[-1])
        async with visit.records() as records:
            (await records.get(RequestRow, request.id)).reply = None
