"""Finding what webhooks missed."""

import logging

import msgspec
from sqlalchemy import delete, select, update

from plangate.github import deliveries
from plangate.github.client import GitHubError
from plangate.passes import housekeeping
from plangate.passes.context import Bot
from plangate.passes.events import Arrival, Event
from plangate.store.database import Database
from plangate.store.notes import NoteRow
from plangate.store.subject import SWEEP, Kind, Subject
from plangate.store.tables import DeliveryRow, RepositoryRow

log = logging.getLogger(__name__)

SWEEP_SECONDS = 300
# Enterprise Server can deliver again for seven days.
DELIVERY_MEMORY_SECONDS = 8 * 24 * 3600
# These leave no other trace on GitHub. All that the rest say, a repository's pass reads there.
_FLEETING = {
    ("check_run", "requested_action"),
    ("check_run", "rerequested"),
    ("check_suite", "rerequested"),
    ("deployment_protection_rule", "requested"),
}
_SWEPT_AT = "swept_at"
_READ_AT = "deliveries_read_at"
# An attempt is listed only when it has ended, and GitHub's clock is not ours.
_OVERLAP_SECONDS = 120


async def sweep(bot: Bot) -> float:
    """Between full ones it only lists the repositories, as when the App is installed or one is refused."""
    places, complete = await _list_repositories(bot)
    async with bot.db.session() as session:
        last = await session.get(NoteRow, _SWEPT_AT)
    now = bot.db.now()
    if not (last and 0 < (wait := float(last.value) + SWEEP_SECONDS - now) <= SWEEP_SECONDS):
        await bot.queue.mark_due(*(Subject(id, Kind.REPOSITORY) for id in places))
        try:
            await _recover_deliveries(bot)
        except GitHubError as error:
            log.warning("Could not look for failed deliveries: %s", error)
        await housekeeping.tidy(bot)
        async with bot.db.session() as session:
            await bot.db.set_note(session, _SWEPT_AT, now)
        wait = SWEEP_SECONDS
    return wait if complete else min(wait, SWEEP_SECONDS / 5)


async def ask_for_full(db: Database) -> None:
    async with db.session() as session:
        await session.execute(delete(NoteRow).filter_by(name=_SWEPT_AT))
        await db.mark_due(session, [SWEEP], urgent=True)


async def _list_repositories(bot: Bot) -> tuple[set[int], bool]:
    """Gives their ids, and whether every installation answered. One that does not keeps its repositories."""
    async with bot.db.session() as session:
        # Read before the listing, so that one installed meanwhile is not taken for removed.
        query = select(RepositoryRow.id, RepositoryRow.installation)
        known = {row.id: row.installation for row in await session.execute(query) if row.installation}
    places: dict[int, tuple[str, int]] = {}
    silent = set()
    for installation in await bot.app.installations():
        try:
            places |= {
                id: (name, installation) for id, name in (await bot.app.repositories(installation)).items()
            }
        except GitHubError as error:
            log.warning("Could not list the repositories of installation %d: %s", installation, error)
            silent.add(installation)
    async with bot.db.session() as session:
        news = await bot.db.know_repositories(session, places)
        for id in sorted(known.keys() - places.keys()):
            if known[id] not in silent:
                unmoved = update(RepositoryRow).filter_by(id=id, installation=known[id])
                await session.execute(unmoved.values(installation=None))
    await bot.queue.mark_due(*news, urgent=True)
    return set(places), not silent


async def _recover_deliveries(bot: Bot) -> None:
    """They are fetched, not sent again, which works even while no webhook can get through."""
    now = bot.db.now()
    async with bot.db.session() as session:
        await session.execute(
            delete(DeliveryRow).where(DeliveryRow.received_at < now - DELIVERY_MEMORY_SECONDS)
        )
        read_at = await session.get(NoteRow, _READ_AT)
        if read_at is None:
            # What failed before has been pressed again or given up on.
            await bot.db.set_note(session, _READ_AT, now)
            return
    listing = deliveries.attempts_since(bot.app, float(read_at.value) - _OVERLAP_SECONDS)
    failed = [each async for each in listing if each.failed and (each.event, each.action) in _FLEETING]
    for attempt in reversed(failed):
        async with bot.db.session() as session:
            if await session.get(DeliveryRow, attempt.guid):
                continue
        try:
            event = msgspec.convert(await deliveries.payload(bot.app, attempt), Event)
        except (msgspec.ValidationError, GitHubError) as error:
            if isinstance(error, GitHubError) and not error.refused:
                # The next sweep goes back to it.
                now = min(now, attempt.delivered_at.timestamp())
            log.warning("Could not read the failed delivery %s: %s", attempt.guid, error)
            continue
        await bot.inbox.add(Arrival(attempt.guid, attempt.event, event))
        log.info("Recovered the failed delivery %s (%s)", attempt.guid, attempt.event)
    async with bot.db.session() as session:
        await bot.db.set_note(session, _READ_AT, now)
