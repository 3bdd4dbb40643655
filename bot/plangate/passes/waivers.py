"""Putting a waiver on a plan, and on record (P8)."""

from plangate.policy.plan import Waiver
from plangate.store.records import Records
from plangate.store.tables import PlanRow, RequestRow


def give(records: Records, row: PlanRow, request: RequestRow) -> None:
    pull = next(iter(request.subject.pulls), None)
    waiver = Waiver(login=request.login, reason=request.command.reason, covers=row.plan.waivable, pull=pull)
    attach(records, row, waiver, "waived")


def attach(records: Records, row: PlanRow, waiver: Waiver, event: str) -> None:
    """The record has the messages themselves, since it outlives the plan."""
    row.waiver = waiver
    records.audit(
        row.subject,
        event,
        waiver.login,
        root=row.root.name,
        plan=row.id,
        release=row.release,
        pull=waiver.pull,
        fingerprint=row.report and row.report.fingerprint,
        denials=[denial.message for denial in row.plan.denials],
        reason=waiver.reason,
    )
