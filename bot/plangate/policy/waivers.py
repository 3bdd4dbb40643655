"""Putting a waiver on a plan, and on record (P8)."""

from plangate.policy.plan import Plan, Waiver
from plangate.policy.records import Request
from plangate.policy.snapshot import Snapshot


def give(snapshot: Snapshot, plan: Plan, request: Request) -> None:
    pull = next(iter(request.subject.pulls), None)
    waiver = Waiver(
        login=request.login,
        reason=request.command.reason,
        covers=plan.waivable,
        pull=pull,
        seconded_by=tuple(request.seconded_by),
    )
    attach(snapshot, plan, waiver, "waived")


def attach(snapshot: Snapshot, plan: Plan, waiver: Waiver, event: str) -> None:
    """The audit entry has the messages themselves, since it outlives the plan."""
    plan.waiver = waiver
    snapshot.audit(
        event,
        waiver.login,
        root=plan.root.name,
        plan=plan.id,
        release=plan.release,
        pull=waiver.pull,
        fingerprint=plan.report and plan.report.fingerprint,
        denials=[denial.message for denial in plan.denials],
        reason=waiver.reason,
    )
