"""Writing the checks of an environment's force-unlocks."""

from plangate.passes import check_runs
from plangate.passes.context import Context
from plangate.policy.releases import unlocking
from plangate.review.checks.unlock_check import unlock_check, unlock_check_name


async def publish(context: Context) -> list[tuple[str, str]]:
    """Gives the names and commits of the checks that it has written."""
    snapshot = context.snapshot
    newest = {(unlock_check_name(each.root.name), each.commit): each for each in snapshot.unlocks}
    for (name, _), unlock in newest.items():
        job = snapshot.jobs.get(unlock.job or "")
        refused = [text for r in snapshot.requests if r.offer.unlock == unlock.id for text in r.refusals]
        run_url = context.repository.run_url(job.run_id if job else None)
        await check_runs.publish(context, name, unlock_check(unlock, run_url, refused * unlock.stage.active))
    shown = {each.id: each.stage for each in snapshot.unlocks}
    if not all(stage.active for stage in shown.values()):
        await context.decide(lambda snapshot, _: unlocking.forget(snapshot, shown))
    return list(newest)
