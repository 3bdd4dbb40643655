"""Which pass each kind of subject gets."""

from plangate.server import checks, drift, notices, pulls, releases, repositories, rule, sweep
from plangate.server.bot import Bot
from plangate.server.pulls import groups
from plangate.store.subject import Kind, Subject

_PASSES = {
    Kind.REPOSITORY: repositories.reconcile,
    Kind.PULL: pulls.reconcile,
    Kind.GROUP: groups.reconcile,
    Kind.RELEASE: releases.reconcile,
    Kind.RULE: rule.answer,
    Kind.DRIFT: drift.reconcile,
}
_GIVING_UP = {
    Kind.REPOSITORY: repositories.give_up,
    Kind.PULL: pulls.give_up,
    Kind.GROUP: groups.give_up,
    Kind.RELEASE: releases.give_up,
    Kind.DRIFT: drift.give_up,
}


async def run(bot: Bot, subject: Subject) -> float | None:
    """Gives the seconds after which to look again."""
    if subject.kind is Kind.SWEEP:
        return await sweep.sweep(bot)
    if subject.kind is Kind.NOTICES:
        return await notices.send(bot)
    return await _PASSES[subject.kind](await bot.visit(subject))


async def give_up(bot: Bot, subject: Subject, cause: str) -> None:
    """Says on GitHub that the subject's passes keep failing."""
    if subject.kind in _GIVING_UP:
        visit = await bot.visit(subject)
        try:
            await _GIVING_UP[subject.kind](visit, cause)
        except Exception:
            # Not in a `finally`, which would also hold up a bot that is stopping.
            await checks.fail_running(visit, cause)
            raise
        await checks.fail_running(visit, cause)
