"""Handing out a job, and taking its plans."""

import secrets

from msgspec.structs import replace

from plangate.config.rules import RunOptions
from plangate.passes import jobs
from plangate.passes.runners.caller import Caller, Refuse
from plangate.policy.plan import PlanState
from plangate.protocol.messages import Aborted, Assignment, Message, Planned, Task
from plangate.review.checks import runner_replies as wording
from plangate.store.records import Records
from plangate.store.subject import Kind
from plangate.store.tables import JobRow, JobState, PlanRow
from plangate.terraform.report import Diagnostic, Outcome, Report

MOST_LEFTOVERS = 200


async def assignment(caller: Caller, _: Message) -> Assignment:
    bot, job = caller.bot, caller.job
    async with bot.db.records(job.subject.repository) as records:
        repository = await records.repository()
        repository.digest_key = repository.digest_key or bot.sealer.seal(secrets.token_bytes(32))
        plans = [plan for plan in await records.plans(caller.leg.plans) if plan.live]
        leftovers = await records.leftovers() if job.kind == "apply" else []
    if job.kind == "apply" and job.state is not JobState.OPEN:
        raise Refuse(409, wording.RELEASE_ENDED)
    here = [
        plan.bundle.url
        for plan in leftovers
        if plan.bundle and plan.root.environment.name == job.environment.name
    ]
    return Assignment(
        kind=job.kind,
        checkout=job.checkout,
        tool=caller.leg.tool,
        version=caller.leg.version,
        terragrunt=caller.leg.terragrunt,
        tasks=tuple(
            Task(
                plan=plan.id,
                root=plan.root.name,
                dir=plan.root.dir,
                options=_options(plan),
                arguments=plan.arguments,
                policies=_policies(plan) if job.kind == "plan" else (),
            )
            for plan in plans
            if job.kind == "apply" or plan.report is None
        ),
        digest_key=bot.sealer.open(repository.digest_key),
        save=job.save,
        leftovers=tuple(here[:MOST_LEFTOVERS]),
    )


async def report(caller: Caller, planned: Planned) -> None:
    async with caller.bot.db.records(caller.job.subject.repository) as records:
        plan = await caller.plan(records, planned.plan, "plan")
        if plan.report is not None:
            # The first report stands, since someone may have read it.
            plan.bundle = plan.bundle or planned.bundle
            return
        plan.bundle = planned.bundle
        if fault := _fault(planned, plan, caller.job):
            jobs.fail_plan(plan, fault)
        else:
            plan.report, plan.state = _explained(planned.report, plan), PlanState.REPORTED
            if plan.live and planned.bundle_key and not planned.report.mocked:
                plan.bundle_key = caller.bot.sealer.seal(planned.bundle_key)
        await _end_if_complete(records, caller.job.id)


async def abort(caller: Caller, aborted: Aborted) -> None:
    async with caller.bot.db.records(caller.job.subject.repository) as records:
        job = await records.get(JobRow, caller.job.id)
        job.failure = job.failure or aborted.reason
        if job.kind == "plan":
            for plan in await records.awaited_plans(job.id):
                if plan.id in caller.leg.plans:
                    jobs.fail_plan(plan, aborted.reason)
            await _end_if_complete(records, job.id)


def _options(plan: PlanRow) -> RunOptions:
    """Formatting is for a pull request to fix. It must not stop a release, or count as drift."""
    options = plan.root.run
    merged = plan.release or plan.subject.kind is Kind.DRIFT
    return replace(options, checks=replace(options.checks, fmt="off")) if merged else options


def _policies(plan: PlanRow) -> tuple[str, ...]:
    return () if plan.subject.kind is Kind.DRIFT else plan.root.review.policies


def _fault(planned: Planned, plan: PlanRow, job: JobRow) -> str | None:
    """Why the report says nothing true of the root."""
    report = planned.report
    never_began = report.outcome is Outcome.FAILED and all(error.stage == "setup" for error in report.errors)
    if plan.root.terragrunt and report.terragrunt is None and not never_began:
        return wording.too_old_for_terragrunt()
    if report.outcome is Outcome.NO_CHANGES and report.changes:
        return wording.CONTRADICTION
    appliable = not (report.errors or report.ephemeral_state or report.mocked)
    if job.save and report.outcome is Outcome.CHANGES and appliable:
        return None if planned.bundle and planned.bundle_key else wording.NOT_SAVED
    return None


def _explained(report: Report, plan: PlanRow) -> Report:
    """A runner from before there were policies passes over them without a word."""
    silent = report.violations is None and not any(error.stage == "policy" for error in report.errors)
    if not (_policies(plan) and silent) or report.outcome is Outcome.FAILED:
        return report
    error = Diagnostic(severity="error", stage="policy", summary=wording.too_old_for_policies())
    return replace(report, diagnostics=(error, *report.diagnostics))


async def _end_if_complete(records: Records, job_id: str) -> None:
    """One pass for a whole job, so that writes to GitHub grow with environments and not with roots."""
    job = await records.get(JobRow, job_id)
    if job.state is JobState.OPEN and not await records.awaits_plans(job_id):
        job.state = JobState.ENDED
        records.marked.add(job.subject)
