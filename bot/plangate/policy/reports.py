"""What a leg is asked to plan, and what its reports count for."""

from msgspec.structs import replace

from plangate.policy.drift import origins_of
from plangate.policy.listing import abridge
from plangate.policy.plan import Plan, PlanState
from plangate.policy.records import Job
from plangate.policy.release_records import Release
from plangate.policy.subject import Kind
from plangate.policy.trial import tries_store
from plangate.protocol.messages import Planned, Task
from plangate.terraform.report import NO_SCAN, Action, Change, Outcome, Report


def task(plan: Plan, job: Job, release: Release | None = None) -> Task:
    options, only_looks = plan.root.run, plan.subject.kind in (Kind.DRIFT, Kind.TRIAL)
    if plan.release or only_looks:
        # Formatting and findings are for a pull request to fix. They must not stop a release or be drift.
        options = replace(options, checks=replace(options.checks, fmt="off"), after_plan=())
    return Task(
        plan=plan.id,
        root=plan.root.name,
        dir=plan.root.dir,
        options=options,
        arguments=plan.arguments,
        policies=plan.root.review.policies if job.kind == "plan" and not only_looks else (),
        upcoming=plan.upcoming,
        tries_store=tries_store(plan),
        base=release.bases.get(plan.root.name) if release else None,
    )


def accept(plan: Plan, job: Job, planned: Planned, sealed_key: bytes | None) -> bool:
    """Tells whether the report has become the plan's."""
    report = planned.report
    plan.bundle = plan.bundle or planned.bundle
    if plan.report is not None:
        # The first report stands, since someone may have read it.
        return False
    appliable = report.outcome is Outcome.CHANGES and not (
        report.errors or report.ephemeral_state or report.mocked or plan.upcoming
    )
    if report.outcome is Outcome.NO_CHANGES and report.changes:
        plan.fail("The runner reported no changes, and listed some.")
    elif plan.root.retired and report.outcome is not Outcome.FAILED and not report.destroy:
        plan.fail(
            "This runner does not know `destroy: true`. Pin the workflow's `uses` to the bot's version."
        )
    elif job.save and appliable and not (planned.bundle and sealed_key):
        plan.fail("The runner did not save the plan.")
    else:
        take_in(plan, report)
        plan.bundle_key = sealed_key if plan.live and not (report.mocked or plan.upcoming) else None
        return True
    return False


def take_in(plan: Plan, report: Report) -> None:
    (plan.report, plan.listing), plan.state = abridge(outline(report)), PlanState.REPORTED
    plan.origins = origins_of(report) if report.drift or plan.subject.kind is Kind.DRIFT else None


def outline(report: Report) -> Report:
    """All of a report that a rule reads. Previews are made on the outputs, so those keep their values."""
    return replace(
        report,
        changes=tuple(each if each.action is Action.OUTPUT else _bare(each) for each in report.changes),
        drift=tuple(_bare(each) for each in report.drift if each.action is Action.DELETE),
        diagnostics=tuple(report.errors),
        scan=NO_SCAN,
        traced={},
    )


def _bare(change: Change) -> Change:
    return replace(change, before=None, after=None, replace_paths=(), sensitivity=(), import_id=None)
