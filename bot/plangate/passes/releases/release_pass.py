"""One pass over an environment: move its releases on, and begin those that are due."""

from plangate.passes import check_runs, runs
from plangate.passes.context import Context
from plangate.passes.releases import release_output
from plangate.policy.releases.scheduling import run_environment
from plangate.protocol.messages import Checkout
from plangate.review.checks import apply_check
from plangate.review.checks.check import apply_check_name


async def run(context: Context) -> None:
    if (tip := context.snapshot.repository.tip) is None:
        return
    survey = await context.repository.survey(tip)
    checkout = Checkout(commit=tip, tree=survey.tree)
    waiting = await runs.decide_and_run(
        context, lambda snapshot, lookups: run_environment(snapshot, checkout, survey.roots, lookups)
    )
    current, name = await release_output.publish(context), apply_check_name(context.subject.key)
    if waiting:
        why = (
            apply_check.behind_release(waiting.release)
            if waiting.release
            else apply_check.behind(waiting.first)
        )
        await check_runs.publish(context, name, apply_check.waiting(tip, why))
        current.append((name, tip))
    await check_runs.end_others(
        context, current, "A newer commit has taken its place, or nothing is left to apply."
    )


async def give_up(context: Context, error: str) -> None:
    for release in [each for each in context.snapshot.own_releases if not each.settled][-1:]:
        await check_runs.publish(
            context, apply_check_name(context.subject.key), apply_check.broken(release.commit, error)
        )
