"""Retention. The sweep calls it, so it runs on one replica at a time."""

import asyncio
import logging
import shutil

from sqlalchemy import delete, select

from plangate.passes.context import Bot
from plangate.store import retention
from plangate.store.notes import NoteRow
from plangate.store.tables import AuditRow, RepositoryRow

log = logging.getLogger(__name__)

_DAY = 24 * 3600
_PRUNED = "pruned_at"


async def tidy(bot: Bot) -> None:
    async with bot.db.session() as session:
        repositories = list(await session.scalars(select(RepositoryRow)))
        pruned = await session.get(NoteRow, _PRUNED)
    # At every sweep, because each replica has its own clones and they take turns.
    for removed in (each for each in repositories if each.installation is None):
        if (clone := bot.config.data_dir / "clones" / f"{removed.id}.git").exists():
            await asyncio.to_thread(shutil.rmtree, clone, ignore_errors=True)

    now = bot.db.now()
    if pruned and 0 <= now - float(pruned.value) < _DAY:
        return
    if days := bot.config.retention_days:
        for repository in repositories:
            async with bot.db.records(repository.id) as records:
                count = await retention.prune(records, now - days * _DAY)
            if count:
                log.info("Deleted %d records of %s that were over %d days old", count, repository.name, days)
    async with bot.db.session() as session:
        if days := bot.config.audit_retention_days:
            await session.execute(delete(AuditRow).where(AuditRow.at < now - days * _DAY))
        await bot.db.set_note(session, _PRUNED, now)
