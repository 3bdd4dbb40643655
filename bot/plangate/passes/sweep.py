"""Finding what webhooks missed."""

import logging

import msgspec

from plangate.github import deliveries
from plangate.github.client import GitHubError
from plangate.passes import events, housekeeping, rounds
from plangate.passes.bot import Bot
from plangate.policy.subject import SWEEP
from plangate.store import backups, shared
from plangate.store.database import Database
from plangate.store.inbox import receiving
from plangate.store.queue import Queue

log = logging.getLogger(__name__)

SWEEP_SECONDS = 300
# Enterprise Server can deliver again for seven days.
DELIVERY_MEMORY_SECONDS = 8 * 24 * 3600
# Only these events leave no other trace on GitHub. A repository's pass finds what the others said.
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
    """Between full sweeps it only lists the repositories, as when the App is installed or one is refused."""
    places, complete = await _list_repositories(bot)
    now = bot.db.now()
    if not 0 < (wait := float(await bot.db.note(_SWEPT_AT) or 0) + SWEEP_SECONDS - now) <= SWEEP_SECONDS:
        await rounds.wake_repositories(bot, places)
        try:
            await _recover_deliveries(bot)
        except GitHubError as error:
            log.warning("Could not look for failed deliveries: %s", error)
        await housekeeping.tidy(bot)
        await bot.db.set_note(_SWEPT_AT, now)
        wait = SWEEP_SECONDS
    return wait if complete else min(wait, SWEEP_SECONDS / 5)


async def ask_for_full(queue: Queue, db: Database) -> None:
    await db.set_note(_SWEPT_AT, 0)
    await queue.mark_due(SWEEP, urgent=True)


async def _list_repositories(bot: Bot) -> tuple[dict[int, tuple[str, int]], bool]:
    """Also tells whether every installation answered. One that does not keeps its repositories."""
    # These are read before the listing, so that one installed meanwhile is not taken for removed.
    known = await shared.known_repositories(bot.db)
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
    async with receiving(bot.db) as inbox:
        await inbox.know_repositories(places)
        for each in sorted(known, key=lambda each: each.id):
            if each.installation and each.id not in places and each.installation not in silent:
                await inbox.forget_installation(each.id, each.installation)
    return places, not silent


async def _recover_deliveries(bot: Bot) -> None:
    """They are fetched, not sent again, which works even while no webhook can get through."""
    now, read_at = bot.db.now(), await bot.db.note(_READ_AT)
    await shared.forget_deliveries(bot.db, now - DELIVERY_MEMORY_SECONDS)
    if read_at is None:
        # Whatever failed before the first sweep has been pressed again or given up on.
        return await bot.db.set_note(_READ_AT, now)
    # A click from before a restore may have been carried out, and was for a plan that is void now.
    since = max(float(read_at) - _OVERLAP_SECONDS, await backups.restored_at(bot.db))
    listing = deliveries.attempts_since(bot.app, since)
    failed = [each async for each in listing if each.failed and (each.event, each.action) in _FLEETING]
    for attempt in reversed(failed):
        if await shared.was_delivered(bot.db, attempt.guid):
            continue
        try:
            event = msgspec.convert(await deliveries.payload(bot.app, attempt), events.Event)
        except (msgspec.ValidationError, GitHubError) as error:
            if isinstance(error, GitHubError) and not error.refused:
                # The next sweep goes back to it.
                now = min(now, attempt.delivered_at.timestamp())
            log.warning("Could not read the failed delivery %s: %s", attempt.guid, error)
            continue
        await events.store(bot.db, attempt.guid, attempt.event, event)
        log.info("Recovered the failed delivery %s (%s)", attempt.guid, attempt.event)
    return await bot.db.set_note(_READ_AT, now)
