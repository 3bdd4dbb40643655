"""One pass over a run that asks the deployment protection rule."""

import asyncio

from plangate.github.client import GitHubError
from plangate.github.models import Run
from plangate.passes import runs
from plangate.passes.context import Context
from plangate.policy import deployments
from plangate.policy.approval import Refused
from plangate.policy.records import AuditEntry, Job
from plangate.review.checks import refusals
from plangate.review.checks.runner_replies import RUN_NOT_LISTED
from plangate.store.shared import find_job

_COMMENT_CHARACTERS = 1024
_PAUSES_FOR_A_NEW_RUN = (1, 4, 10)


async def run(context: Context) -> None:
    subject = context.subject
    run_id, _, environment = subject.key.partition("/")
    run = await context.api.run(int(run_id))
    for pause in _PAUSES_FOR_A_NEW_RUN:
        if run is None:
            await asyncio.sleep(pause)
            run = await context.api.run(int(run_id))
    if run is None or run.status == "completed":
        return
    job = await find_job(context.bot.db, runs.job_id_in(run.display_title) or "")
    if job and job.subject.repository == subject.repository:
        ruling = await _own(context, job, run, environment)
    else:
        survey = await context.repository.survey(await context.repository.tip())
        ruling = deployments.other_run(context.snapshot, environment, survey.roots, survey.settings)
    why = (
        refusals.refused(ruling, job.environment)
        if job and isinstance(ruling, Refused)
        else refusals.RULINGS[ruling]
    )
    approve = ruling in deployments.APPROVING
    if await context.api.answer_rule(run.id, environment, approve, why[:_COMMENT_CHARACTERS]):
        details: dict[str, object] = {"run": run.id, "environment": environment, "reason": why}
        event = "rule approve" if approve else "rule reject"
        async with context.records() as records:
            records.add(
                AuditEntry(
                    at=records.now,
                    repository=subject.repository,
                    subject=subject,
                    event=event,
                    actor=None,
                    details=details,
                )
            )


async def _own(context: Context, job: Job, run: Run, environment: str) -> deployments.Ruling | Refused:
    if (
        await runs.bind(context, job) is None
        and run.actor
        and run.actor.login == await context.bot.app.login()
    ):
        raise GitHubError(RUN_NOT_LISTED)
    owner = await context.turn_to(job.subject)
    return await owner.decide(
        lambda snapshot, lookups: deployments.own_run(
            snapshot, snapshot.jobs.get(job.id), run.id, run.run_attempt, environment, lookups
        )
    )
