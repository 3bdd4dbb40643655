"""Which pass each kind of subject gets."""

from plangate.passes import chat, check_runs, default_branch, protection_rule, sweep
from plangate.passes.context import Bot
from plangate.passes.drift import drift_pass
from plangate.passes.pulls import pull_pass, queue_pass
from plangate.passes.releases import release_pass
from plangate.store.subject import Kind, Subject

_PASSES = {
    Kind.REPOSITORY: default_branch.reconcile,
    Kind.PULL: pull_pass.reconcile,
    Kind.GROUP: queue_pass.reconcile,
    Kind.RELEASE: release_pass.reconcile,
    Kind.RULE: protection_rule.answer,
    Kind.DRIFT: drift_pass.reconcile,
}
_GIVING_UP = {
    Kind.REPOSITORY: default_branch.give_up,
    Kind.PULL: pull_pass.give_up,
    Kind.GROUP: queue_pass.give_up,
    Kind.RELEASE: release_pass.give_up,
    Kind.DRIFT: drift_pass.give_up,
}


async def run(bot: Bot, subject: Subject) -> float | None:
    """Gives the seconds after which to look again."""
    if subject.kind is Kind.SWEEP:
        return await sweep.sweep(bot)
    if subject.kind is Kind.NOTICES:
        return await chat.send(bot)
    return await _PASSES[subject.kind](await bot.visit(subject))


async def give_up(bot: Bot, subject: Subject, cause: str) -> None:
    """Says on GitHub that the subject's passes keep failing."""
    if subject.kind in _GIVING_UP:
        visit = await bot.visit(subject)
        try:
            await _GIVING_UP[subject.kind](visit, cause)
        except Exception:
            # Not in a `finally`, which would also hold up a bot that is stopping.
            await check_runs.fail_running(visit, cause)
            raise
        await check_runs.fail_running(visit, cause)
