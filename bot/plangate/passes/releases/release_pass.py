"""One pass over an environment: move its releases on, and begin those that are due."""

from plangate.passes import check_runs, runs
from plangate.passes.context import Context
from plangate.passes.page_keeper import publish_alone
from plangate.passes.releases import release_output, unlock_output
from plangate.policy.lookups import Lookups
from plangate.policy.releases.environments import run_environment
from plangate.policy.releases.receipts import naming_waits
from plangate.policy.releases.scheduling import Wait
from plangate.policy.releases.unlocking import run_unlocks
from plangate.policy.snapshot import Snapshot
from plangate.review.checks import apply_check
from plangate.review.checks.check import apply_check_name
from plangate.review.checks.page_heading import release_page


async def run(context: Context) -> None:
    tip = await context.repository.read_tip()

    def decide(snapshot: Snapshot, lookups: Lookups) -> dict[str, Wait]:
        run_unlocks(snapshot, tip.roots, lookups)
        return run_environment(snapshot, tip, lookups)

    waiting = await runs.decide_and_run(context, decide)
    told = {each.id: waiting for each in naming_waits(context.snapshot, tip.commit) if waiting}
    current = await release_output.publish(context, told)
    current += await unlock_output.publish(context)
    if waiting and not told:
        name = apply_check_name(context.subject.key)
        await check_runs.publish(context, name, apply_check.waiting(tip.commit, waiting))
        current.append((name, tip.commit))
    if context.snapshot.repository.tip == tip.commit:
        await check_runs.end_others(
            context, current, "A newer commit has taken its place, or nothing is left to apply."
        )


async def give_up(context: Context, error: str) -> None:
    for release in context.snapshot.open_releases:
        name = apply_check_name(release.environment_name, release.slot)
        await publish_alone(
            context, release_page(release.id), name, apply_check.broken(release.commit, error)
        )
