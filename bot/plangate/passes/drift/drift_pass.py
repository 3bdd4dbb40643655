"""One pass over an environment's drift: take in a check that has ended, begin one that is due, and report."""

from plangate.config.schedule import next_time
from plangate.passes import check_runs, runs
from plangate.passes.context import Context
from plangate.passes.drift import drift_issue, drift_output
from plangate.policy import drift_watch
from plangate.protocol.messages import Checkout
from plangate.review.checks import drift_check


async def run(context: Context) -> None:
    if not (tip := context.snapshot.repository.tip):
        return None
    survey = await context.repository.survey(tip)
    roots = {
        name: root for name, root in survey.roots.items() if root.environment.name == context.subject.key
    }
    environment = next((root.environment for root in roots.values()), None)
    if environment is None or (schedule := environment.drift) is None:
        return await _switch_off(context)
    checkout = Checkout(commit=tip, tree=survey.tree)
    states = await runs.decide_and_run(
        context, lambda snapshot, lookups: drift_watch.watch(snapshot, checkout, roots, schedule, lookups)
    )
    if states and (watch := context.snapshot.drift):
        holds = context.snapshot.holds_on(roots.values())
        await drift_output.publish(
            context, environment, watch, states, holds, tip, next_time(schedule, watch.scheduled_at)
        )
    return None


async def give_up(context: Context, error: str) -> None:
    if tip := context.snapshot.repository.tip:
        name = drift_check.check_name(context.subject.key)
        await check_runs.publish(context, name, drift_check.broken(tip, error))
        await check_runs.end_others(context, [(name, tip)], drift_check.MOVED_ON)


async def _switch_off(context: Context) -> None:
    await runs.decide_and_run(context, lambda snapshot, _: drift_watch.switch_off(snapshot))
    await check_runs.end_others(context, [], drift_check.MOVED_ON)
    if watch := context.snapshot.drift:
        await drift_issue.end(context, watch)
        await context.decide(lambda snapshot, _: setattr(snapshot, "drift", None))
