"""Showing what was found: in the issue, and on a check that follows the default branch's tip."""

import asyncio
from collections.abc import Mapping
from urllib.parse import quote

from plangate.config.rules import Environment
from plangate.passes import check_runs
from plangate.passes.context import Visit
from plangate.passes.drift import drift_issue
from plangate.policy.drift import RootState, Verdict, can_put_back, issue_state
from plangate.review.checks import drift_check as wording
from plangate.review.checks.check import Check
from plangate.review.report.page_lines import Links
from plangate.store import drift
from plangate.store.tables import DriftRow, JobRow
from plangate.terraform.report import Report


async def publish(
    visit: Visit,
    environment: Environment,
    row: DriftRow,
    states: Mapping[str, RootState],
    tip: str,
    next_at: float,
) -> float | None:
    """Gives the seconds after which to try the issue again."""
    links = Links(head=f"{visit.url}/blob/{row.commit}", run=visit.run_url(row.run_id))
    view = wording.DriftView(
        environment=environment,
        findings=row.findings,
        checked_at=row.checked_at,
        commit=row.commit,
        links=links,
    )
    # A set is written in another order by each process.
    basis = check_runs.digest(
        row.checked_at, environment.apply, [(n, f.plan, f.gap) for n, f in row.findings.items()]
    )

    async def reports() -> dict[str, Report]:
        async with visit.records() as records:
            return await drift.reports(records, row.findings.values())

    async def body() -> str:
        checks_url = f"{visit.url}/commit/{quote(visit.default_branch, safe='')}/checks"
        return await asyncio.to_thread(wording.issue_body, view, await reports(), checks_url)

    name, shown = wording.check_name(environment.name), row.issue
    wanted = issue_state(row.findings.values())
    if row.findings:
        shown = await drift_issue.publish(visit, row.issue, wanted, basis, body)
    async with visit.records() as records:
        job = await records.find(JobRow, row.job or "")
        answered = await records.requests(visit.subject, since=row.checked_at or 0)

    if job:
        count = sum(len(leg.plans) for leg in job.legs)
        await check_runs.publish(
            visit, name, wording.checking(environment, tip, count, visit.run_url(job.run_id))
        )
    else:
        changed = sorted(root for root, each in row.findings.items() if each.verdict is Verdict.CHANGED)
        now = wording.Situation(
            tip=tip,
            next_at=next_at,
            restorable=[root for root in changed if can_put_back(row.findings[root], states[root])],
            releasing=[root for root in changed if states[root].releasing or states[root].queued],
            issue_url=f"{visit.url}/issues/{shown.number}" if shown.number and wanted else None,
            issue_fault=shown.fault,
            notices=[refusal for request in answered for refusal in request.refusals],
        )

        async def check() -> Check:
            return await asyncio.to_thread(wording.check, view, now, await reports())

        await check_runs.publish_lazily(visit, name, tip, check_runs.digest(basis, now), check)
    await check_runs.end_others(visit, [(name, tip)], wording.MOVED_ON)
    return max(shown.retry_at - visit.bot.db.now(), 0.01) if shown.fault and row.findings else None
