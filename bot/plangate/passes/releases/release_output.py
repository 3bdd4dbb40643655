"""Writing apply checks, and handing receipts to pull requests."""

from plangate.passes import analysis, check_runs
from plangate.passes.context import Visit
from plangate.policy.release import Stage
from plangate.review.checks import apply_check as wording
from plangate.review.checks.check import Check, apply_check_name
from plangate.review.report.page_lines import Links
from plangate.store.records import Records
from plangate.store.subject import Kind
from plangate.store.tables import JobRow, ReleaseRow

MOST_RECEIPTS = 6


async def publish(visit: Visit) -> list[tuple[str, str]]:
    """Gives the names and commits of the checks that are still in use."""
    async with visit.records() as records:
        releases = await records.unsettled_releases(visit.subject)
    for release in releases:
        await _publish(visit, release.id)
    return [(apply_check_name(each.environment.name), each.commit) for each in releases if each.stage.active]


async def _publish(visit: Visit, release_id: str) -> None:
    async with visit.records() as records:
        release = await records.get(ReleaseRow, release_id)
        view = await _view(records, visit, release)

    async def render() -> Check:
        remarked = any(plan.report and plan.report.violations for plan in view.plans)
        if view.stage is Stage.PLANNING or (view.stage is Stage.NO_CHANGES and not remarked):
            return wording.apply_check(view)
        roots = [
            analysis.Reviewed(plan.root, plan.report, base=release.bases.get(plan.root.name))
            for plan in view.plans
            if plan.report
        ]
        links = Links(head=f"{visit.url}/blob/{release.commit}", run=view.run_url)
        checkout = release.checkout
        commits = (
            visit.merging(checkout.commit, checkout.merge) if checkout.merge else {"release": checkout.commit}
        )
        plan = await visit.read(commits, analysis.release_plans, checkout, roots, links, wording.PLAN_BYTES)
        return wording.apply_check(view, plan)

    name = apply_check_name(release.environment.name)
    run_id = await check_runs.publish_lazily(
        visit, name, release.commit, check_runs.digest(wording.apply_check(view)), render
    )

    async with visit.records() as records:
        (await records.get(ReleaseRow, release_id)).settled = not view.stage.active
        if view.stage not in (Stage.PLANNING, Stage.APPLYING):
            receipt = (
                None if view.stage is Stage.REPLACED else wording.receipt(view, f"{visit.url}/runs/{run_id}")
            )
            await _hand_out(records, release, receipt, any(plan.state.claimed for plan in view.plans))


async def _view(records: Records, visit: Visit, release: ReleaseRow) -> wording.ReleaseView:
    plans = await records.release_plans(release.id)
    job = await records.find(JobRow, release.job or "")
    requests = await records.requests(release.subject, since=release.changed_at)
    return wording.ReleaseView(
        id=release.id,
        stage=release.stage,
        environment=release.environment,
        commit=release.commit,
        plans=[row.plan for row in plans],
        results={row.id: row.result for row in plans if row.result},
        included=release.included,
        unreviewed=release.unreviewed,
        pressed_by=release.pressed_by,
        reviewers=release.reviewers,
        approved_by=release.approved_by,
        refused=release.refused,
        ended_by=release.ended_by,
        before_merge=bool(release.subject.pulls),
        run_url=visit.run_url(job.run_id if job else None),
        run_failure=job.failure if job and all(row.result.applied for row in plans if row.result) else None,
        notices=[
            refusal
            for each in requests
            if each.offer.release and each.offer.commit == release.commit
            for refusal in each.refusals
        ],
    )


async def _hand_out(records: Records, release: ReleaseRow, receipt: str | None, lasting: bool) -> None:
    """A release that touched nothing keeps its place in the comment only until its environment's next."""
    key = release.id if lasting else release.environment_name
    for included in release.included:
        pull = await records.pull(included.number)
        if pull and pull.receipts.get(key) != receipt:
            others = [
                item for item in pull.receipts.items() if item[0] not in (key, release.environment_name)
            ]
            pull.receipts = dict([*([(key, receipt)] if receipt else []), *others][:MOST_RECEIPTS])
            records.due(Kind.PULL, pull.number)
