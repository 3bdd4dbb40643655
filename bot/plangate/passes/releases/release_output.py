"""Writing apply checks, and handing receipts to pull requests."""

from plangate.passes import analysis, check_runs
from plangate.passes.context import Context
from plangate.passes.repository import merging
from plangate.policy.records import Release
from plangate.policy.releases import receipts
from plangate.policy.snapshot import Snapshot
from plangate.policy.stages import Stage
from plangate.review.checks import apply_check
from plangate.review.checks.apply_check import ReleaseView
from plangate.review.checks.check import Check, apply_check_name
from plangate.review.report.page_lines import Links


async def publish(context: Context) -> list[tuple[str, str]]:
    """Gives the names and commits of the checks that are still in use."""
    releases = [each for each in context.snapshot.own_releases if not each.settled]
    in_use = [
        (apply_check_name(each.environment_name), each.commit) for each in releases if each.stage.active
    ]
    shown = [(each.id, each.stage, await _publish(context, _view(context, each))) for each in releases]

    def record(snapshot: Snapshot, _: object = None) -> bool:
        return any([receipts.shown(snapshot, *each) for each in shown])  # noqa: C419

    if record(context.snapshot):
        await context.decide(record)
    return in_use


async def _publish(context: Context, view: ReleaseView) -> str:
    """Gives the receipt."""
    repository, release = context.repository, view.release

    async def render() -> Check:
        remarked = any(plan.report and plan.report.violations for plan in view.plans)
        if release.stage is Stage.PLANNING or (release.stage is Stage.NO_CHANGES and not remarked):
            return apply_check.apply_check(view)
        roots = [
            analysis.Reviewed(plan.root, plan.report, base=release.bases.get(plan.root.name))
            for plan in view.plans
            if plan.report
        ]
        links, checkout = (
            Links(head=f"{repository.url}/blob/{release.commit}", run=view.run_url),
            release.checkout,
        )
        commits = (
            merging(context.subject, checkout.commit, checkout.merge)
            if checkout.merge
            else {"release": checkout.commit}
        )
        plan = await repository.read(
            commits, analysis.release_plans, checkout, roots, links, apply_check.PLAN_BYTES
        )
        return apply_check.apply_check(view, plan)

    name, basis = apply_check_name(release.environment_name), check_runs.digest(apply_check.apply_check(view))
    run_id = await check_runs.publish_lazily(context, name, release.commit, basis, render)
    return apply_check.receipt(view, f"{repository.url}/runs/{run_id}")


def _view(context: Context, release: Release) -> ReleaseView:
    snapshot = context.snapshot
    plans, job = snapshot.plans_of(release), snapshot.jobs.get(release.job or "")
    return ReleaseView(
        release=release,
        plans=plans,
        run_url=context.repository.run_url(job.run_id if job else None),
        run_failure=job.failure
        if job and all(plan.result.applied for plan in plans if plan.result)
        else None,
        notices=[
            refusal
            for each in snapshot.requests
            if each.offer.release
            and each.offer.commit == release.commit
            and (each.answered_at or 0) >= release.changed_at
            for refusal in each.refusals
        ],
    )
