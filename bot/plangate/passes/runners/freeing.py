"""The two calls of a job that frees a state lock."""

from plangate.passes.context import Context
from plangate.passes.runners.caller import Caller, Refuse
from plangate.policy.lookups import Lookups
from plangate.policy.releases import unlocking
from plangate.policy.snapshot import Snapshot
from plangate.protocol.messages import Claim, Unlocked
from plangate.review.checks import runner_replies as wording
from plangate.store import snapshots


async def claim(caller: Caller, message: Claim) -> None:
    caller.require("unlock", message.plan)
    context = await Context.open(caller.bot, caller.job.subject)
    tip = await context.repository.read_tip()

    def decide(snapshot: Snapshot, lookups: Lookups) -> bool:
        ours = [each for each in snapshot.unlocks if each.job == caller.job.id]
        return any(unlocking.claim(snapshot, each, caller.job, tip.roots, lookups) for each in ours)

    if not await context.decide(decide):
        raise Refuse(409, wording.NOT_UNLOCKING)


async def finish(caller: Caller, result: Unlocked) -> None:
    caller.require("unlock", result.plan)
    subject = caller.job.subject
    async with (
        caller.bot.db.records(subject.repository) as records,
        snapshots.deciding(records, subject) as snapshot,
    ):
        for unlock in (each for each in snapshot.unlocks if each.id == result.plan):
            unlocking.finish(snapshot, unlock, result.error)
