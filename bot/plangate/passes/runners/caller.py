"""Matching a runner's OIDC token with the job that the bot dispatched."""

from dataclasses import dataclass

from plangate.github.client import GitHubError
from plangate.github.oidc import BadToken, Identity
from plangate.passes import jobs
from plangate.passes.context import Bot
from plangate.policy.legs import Leg
from plangate.review.checks import runner_replies as wording
from plangate.review.checks.check import WORKFLOW_PATH
from plangate.store.records import Records
from plangate.store.tables import JobRow, PlanRow


class Refuse(Exception):
    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status


@dataclass(frozen=True)
class Caller:
    bot: Bot
    job: JobRow
    leg: Leg
    run_id: int

    async def plan(self, records: Records, plan_id: str, kind: str) -> PlanRow:
        if self.job.kind != kind or plan_id not in self.leg.plans:
            raise Refuse(403, wording.other_plan(kind))
        return await records.get(PlanRow, plan_id)


async def verified(bot: Bot, token: str) -> Identity:
    try:
        return await bot.verifier.verify(token)
    except BadToken as error:
        raise Refuse(401, str(error)) from None


async def identify(bot: Bot, token: str, job_id: str, leg: int) -> Caller:
    identity = await verified(bot, token)
    async with bot.db.session() as session:
        job = await session.get(JobRow, job_id)
    # One answer for both, so that another repository learns nothing.
    if job is None or job.subject.repository != identity.repository_id or leg >= len(job.legs):
        raise Refuse(403, wording.NO_SUCH_JOB)
    if mismatch := wrong_run(identity, job.branch, job.github_environment):
        raise Refuse(403, mismatch)
    run_id = job.run_id or await jobs.bind(await bot.visit(job.subject), job)
    if run_id is None and identity.actor == await bot.app.login():
        raise GitHubError(wording.RUN_NOT_LISTED)
    if run_id != identity.run_id:
        raise Refuse(403, wording.OTHER_RUN)
    return Caller(bot, job, job.legs[leg], identity.run_id)


def wrong_run(identity: Identity, branch: str | None, environment: str | None) -> str | None:
    # Without the owner and the name, which can change during a run. The repository is known by its id.
    workflow = identity.workflow_ref.split("/", 2)[-1]
    if identity.event_name != "workflow_dispatch" or workflow != f"{WORKFLOW_PATH}@refs/heads/{branch}":
        return wording.other_workflow(identity.repository, branch)
    if (identity.environment or "").lower() != (environment or "").lower():
        return wording.other_environment(environment)
    if identity.run_attempt != 1:
        return wording.RERUN
    return None
