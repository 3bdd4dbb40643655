"""The deployment protection rule. It only stops a job sooner: the claim is what enforces approval."""

import asyncio

from plangate.github.client import GitHubError
from plangate.github.models import Run
from plangate.passes import jobs
from plangate.passes.context import Visit
from plangate.passes.releases import release_facts
from plangate.review.checks import refusals
from plangate.review.checks.runner_replies import RUN_NOT_LISTED
from plangate.store.tables import JobRow, JobState, ReleaseRow

_COMMENT_CHARACTERS = 1024
_PAUSES_FOR_A_NEW_RUN = (1, 4, 10)


async def answer(visit: Visit) -> None:
    run_id, _, environment = visit.subject.key.partition("/")
    run = await visit.api.run(int(run_id))
    for pause in _PAUSES_FOR_A_NEW_RUN:
        if run is None:
            await asyncio.sleep(pause)
            run = await visit.api.run(int(run_id))
    if run is None or run.status == "completed":
        return
    async with visit.records() as records:
        job = await records.find(JobRow, jobs.job_id_in(run.display_title) or "")
    if job and job.subject.repository == visit.subject.repository:
        approve, why = await _own(visit, job, run, environment)
    else:
        approve, why = await _other(visit, environment)
    if await visit.api.answer_rule(run.id, environment, approve, why[:_COMMENT_CHARACTERS]):
        async with visit.records() as records:
            event = "rule approve" if approve else "rule reject"
            records.audit(visit.subject, event, None, run=run.id, environment=environment, reason=why)


async def _own(visit: Visit, job: JobRow, run: Run, environment: str) -> tuple[bool, str]:
    expected = job.state is JobState.OPEN and environment.lower() == (job.github_environment or "").lower()
    if not expected or run.run_attempt != 1:
        return False, refusals.RULE_OVER
    run_id = await jobs.bind(visit, job)
    if run_id is None and run.actor and run.actor.login == await visit.bot.app.login():
        raise GitHubError(RUN_NOT_LISTED)
    if run_id != run.id:
        return False, refusals.RULE_OVER
    if job.kind == "plan":
        return True, refusals.RULE_PLAN
    async with visit.records() as records:
        release = await records.job_release(job)
    if release is None or not release.stage.active:
        return False, refusals.RULE_OVER
    refused = release_facts.may_run(await release_facts.facts(visit, release), job)
    if refused is None:
        return True, refusals.RULE_APPROVED
    async with visit.records() as records:
        (await records.get(ReleaseRow, release.id)).refused = refused
        records.marked.add(release.subject)
    return False, refusals.refused(refused, release.environment)


async def _other(visit: Visit, github_environment: str) -> tuple[bool, str]:
    survey = await visit.survey(await visit.tip())
    guarded = {
        environment
        for environment in (root.environment for root in survey.roots.values())
        if github_environment.lower()
        in (str(environment.plans_under).lower(), str(environment.applies_under).lower())
    } or {survey.settings.environment(github_environment)}
    if any(environment.other_workflows != "allow" for environment in guarded):
        return False, refusals.RULE_OTHER
    async with visit.records() as records:
        releasing = {each.environment_name for each in await records.active_releases()}
    if any(environment.name in releasing for environment in guarded):
        return False, refusals.RULE_OTHER_BUSY
    return True, refusals.RULE_OTHER_ALLOWED
