"""Dispatching jobs, and following their runs to the end."""

import json
import logging
import re
from collections.abc import Mapping, Sequence

from plangate.github.client import GitHubError
from plangate.passes.context import Visit
from plangate.policy.legs import plan_legs
from plangate.policy.plan import PlanState, Standing
from plangate.protocol.messages import Checkout
from plangate.server import logs
from plangate.source.root import Root
from plangate.store.columns import new_id
from plangate.store.records import Records
from plangate.store.subject import Kind, Subject
from plangate.store.tables import JobRow, JobState, PlanRow
from plangate.terraform.report import Diagnostic, Outcome, Report

log = logging.getLogger(__name__)

# How long a run may take to be listed, before its dispatch counts as lost.
APPEAR_SECONDS = 60
MOST_DISPATCHES = 3
# With their pauses, these outlast three quarters of an hour in which GitHub fails.
MOST_FAILED_DISPATCHES = 12
_LONGEST_DISPATCH_PAUSE_SECONDS = 300
_LONGEST_CANCEL_PAUSE_SECONDS = 3600
# Timers only matter when a webhook is lost.
LOOK_AGAIN_SECONDS = 10
POLL_SECONDS = 120
POLL_WAITING_SECONDS = 600
_CLOCK_SKEW_SECONDS = 300
_JOB_IN_TITLE = re.compile(r"\[([0-9a-f]{20})\]")


def job_id_in(title: str) -> str | None:
    found = _JOB_IN_TITLE.findall(title)
    return found[-1] if found else None


def ask_for_plans(
    records: Records,
    subject: Subject,
    roots: Sequence[Root],
    standings: Mapping[str, Standing],
    checkout: Checkout,
    *,
    release: str | None = None,
    arguments: Mapping[str, tuple[str, ...]] | None = None,
) -> JobRow:
    """Stores the intent, for `supervise` to dispatch. The roots share an environment."""
    job_id = new_id()
    plans = [
        PlanRow(
            repository=subject.repository,
            subject=subject,
            job=job_id,
            release=release,
            root=root,
            arguments=(arguments or {}).get(root.name, ()),
            epoch=standings[root.name].epoch,
            head=checkout.merge or checkout.commit,
            created_at=records.now,
        )
        for root in roots
    ]
    records.session.add_all(plans)
    job = JobRow(
        id=job_id,
        subject=subject,
        kind="plan",
        environment=roots[0].environment,
        checkout=checkout,
        legs=plan_legs([row.plan for row in plans]),
        save=release is not None or (bool(subject.pulls) and roots[0].environment.apply == "before_merge"),
        created_at=records.now,
    )
    return records.add(job)


async def drop_needless(records: Records, subject: Subject) -> None:
    """Marks the plan jobs whose plans are all superseded."""
    for job in await records.unended_jobs(subject):
        if job.kind == "plan" and not await records.awaits_plans(job.id):
            job.state = JobState.UNWANTED


def fail_plan(plan: PlanRow, reason: str) -> None:
    diagnostic = Diagnostic(severity="error", stage="setup", summary=reason)
    plan.report, plan.state = Report(outcome=Outcome.FAILED, diagnostics=(diagnostic,)), PlanState.REPORTED


async def supervise(visit: Visit) -> float | None:
    """Gives the seconds after which to look again, or None when no job is left."""
    async with visit.records() as records:
        jobs = await records.unended_jobs(visit.subject)
    return soonest(*[await _supervise(visit, job) for job in jobs])


def soonest(*waits: float | None) -> float | None:
    return min(filter(None, waits), default=None)


async def bind(visit: Visit, job: JobRow) -> int | None:
    """The job's run: the first that the App started with its id. Any others are cancelled."""
    if not job.dispatches or (job.run_id is not None and job.dispatches == 1):
        return job.run_id
    login = await visit.bot.app.login()
    runs = [
        run
        for run in sorted(
            await visit.api.dispatched_runs(job.created_at - _CLOCK_SKEW_SECONDS), key=lambda r: r.id
        )
        if job_id_in(run.display_title) == job.id and run.actor and run.actor.login == login
    ]
    run_id = await _record_run(visit, job, runs[0].id) if runs else job.run_id
    for run in runs:
        if run.id != run_id and run.status != "completed":
            # One that goes on is refused at its first call.
            await _cancel(visit, run.id)
    return run_id


async def _supervise(visit: Visit, job: JobRow) -> float | None:
    if (wait := (job.cancel_at or 0) - visit.bot.db.now()) > 0:
        return wait
    run_id = await bind(visit, job)
    may_yet_appear = job.dispatched_at is not None and visit.bot.db.now() - job.dispatched_at < APPEAR_SECONDS
    if run_id is None and may_yet_appear:
        return LOOK_AGAIN_SECONDS
    if job.state is JobState.UNWANTED:
        return await _drop(visit, job, run_id, may_yet_appear)
    if run_id is None:
        return await _dispatch(visit, job)

    run = await visit.api.run(run_id)
    if run is None:
        return LOOK_AGAIN_SECONDS if may_yet_appear else await end(visit, job, "The run was deleted.")
    if run.status == "completed" or run.run_attempt > 1:
        return await end(
            visit, job, f"The run ended ({run.conclusion or 're-run'}) before its work was reported."
        )
    if run.status != "waiting" or may_yet_appear:
        return POLL_SECONDS
    async with visit.records() as records:
        # In case it is the bot's own rule that it waits for, and that webhook was lost.
        records.due(Kind.RULE, f"{run_id}/{job.github_environment}")
    return POLL_WAITING_SECONDS


async def _drop(visit: Visit, job: JobRow, run_id: int | None, may_yet_appear: bool) -> float | None:
    found = run_id is not None and await _cancel(visit, run_id)
    if found is None and (run := await visit.api.run(run_id or 0)) and run.status != "completed":
        pause = min(2.0 ** min(job.failed_cancels, 16), _LONGEST_CANCEL_PAUSE_SECONDS)
        async with visit.records() as records:
            row = await records.get(JobRow, job.id)
            row.failed_cancels, row.cancel_at = job.failed_cancels + 1, records.now + pause
        return pause
    return LOOK_AGAIN_SECONDS if may_yet_appear and not found else await end(visit, job, None)


async def _cancel(visit: Visit, run_id: int) -> bool | None:
    """Whether the run was found, or None after an error.

    GitHub can fail for weeks to cancel a run that is stuck, and that must not hold up the next job.
    """
    try:
        return await visit.api.cancel(run_id)
    except GitHubError as error:
        log.warning("Could not cancel run %s: %s", run_id, error)
        return None


async def _dispatch(visit: Visit, job: JobRow) -> float | None:
    failed = job.failed_dispatches
    if job.dispatch_error:
        if failed >= MOST_FAILED_DISPATCHES:
            return await end(
                visit, job, f"The workflow did not start in {failed} tries. {job.dispatch_error}"
            )
        pause = min(APPEAR_SECONDS * failed, _LONGEST_DISPATCH_PAUSE_SECONDS)
        if (wait := (job.dispatched_at or 0) + pause - visit.bot.db.now()) > 0:
            return wait
    elif job.dispatches - failed >= MOST_DISPATCHES:
        fix = "If GitHub Actions is up, check that the workflow's run-name has inputs.title in it."
        return await end(visit, job, f"No run appeared after {job.dispatches} dispatches. {fix}")
    async with visit.records() as records:
        row = await records.get(JobRow, job.id)
        row.dispatches, row.dispatched_at, row.branch = job.dispatches + 1, records.now, visit.default_branch
        row.failed_dispatches, row.dispatch_error = failed + 1, "The bot stopped before GitHub answered."
    about = f"#{job.subject.key}" if job.subject.pulls else (job.checkout.merge or job.checkout.commit)[:7]
    inputs = {
        "job": job.id,
        "title": f"{job.kind.capitalize()} {job.environment.name[:60]} for {about} [{job.id}]",
        "github_environment": job.github_environment or "",
        "runs_on": json.dumps(job.environment.runs_on),
        "legs": json.dumps(list(range(len(job.legs)))),
    }
    try:
        run_id = await visit.api.dispatch(visit.default_branch, inputs)
    except GitHubError as error:
        if error.refused and not await visit.branch_has_changed():
            return await end(
                visit, job, f"The workflow did not start. Compare it with plangate's own. {error}"
            )
        log.warning("The dispatch of job %s may be lost: %s", job.id, error)
        async with visit.records() as records:
            row = await records.get(JobRow, job.id)
            row.dispatch_error = logs.redact(str(error))
            if error.refused or error.retry_after:
                # It is certain that no run began.
                row.dispatches, row.failed_dispatches, row.dispatched_at = job.dispatches, failed, None
        return error.retry_after or LOOK_AGAIN_SECONDS
    async with visit.records() as records:
        row = await records.get(JobRow, job.id)
        row.failed_dispatches, row.dispatch_error, row.run_id = failed, None, row.run_id or run_id
    return LOOK_AGAIN_SECONDS if run_id is None else POLL_SECONDS


async def _record_run(visit: Visit, job: JobRow, run_id: int) -> int:
    async with visit.records() as records:
        row = await records.get(JobRow, job.id)
        row.run_id = row.run_id or run_id
        return row.run_id


async def end(visit: Visit, job: JobRow, failure: str | None) -> float | None:
    reviewed = job.kind == "apply" and job.run_id and job.github_environment
    reviews = await visit.api.approvals(job.run_id or 0, job.github_environment or "") if reviewed else []
    async with visit.records() as records:
        # A claim has put on record the approvals that counted.
        release = await records.job_release(job) if reviews else None
        for review in (each for each in reviews if each.user.type != "Bot"):
            if not (release and review.state == "approved" and review.user.login in release.approved_by):
                records.audit(job.subject, f"review {review.state}", review.user.login, run=job.run_id)
        row = await records.get(JobRow, job.id)
        # The runner's own words come first.
        row.state, row.failure = JobState.ENDED, row.failure or failure
        for plan in await records.awaited_plans(job.id):
            fail_plan(plan, failure or "The run was cancelled.")
    return None
