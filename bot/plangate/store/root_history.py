"""One root's plans and applies, newest first. No value or address of a plan is read."""

from collections import Counter
from dataclasses import dataclass

from msgspec import Struct
from sqlalchemy import Text, select, type_coerce

from plangate.policy.gist import Gist
from plangate.policy.plan import Departure, PlanState
from plangate.policy.records import AuditEntry
from plangate.policy.stages import Stage
from plangate.policy.subject import Kind, Subject
from plangate.store.audit_tables import ROOT, audit_names
from plangate.store.columns import Json
from plangate.store.database import Database
from plangate.store.tables import audit_log, jobs, plans, releases
from plangate.terraform.report import Action, Outcome, Tally


class _Change(Struct):
    action: Action


class _Report(Struct):
    outcome: Outcome
    changes: tuple[_Change, ...] = ()
    of_all: tuple[Tally, str] | None = None


@dataclass(frozen=True)
class PastPlan:
    subject: Subject
    created_at: float
    head: str
    state: PlanState
    live: bool
    left: Departure | None
    release: str | None
    stage: Stage | None
    run: int | None
    report: _Report | None

    @property
    def gist(self) -> Gist:
        if self.report and self.report.of_all:
            return Gist.counting(self.report.of_all[0])
        changes = self.report.changes if self.report else ()
        return Gist.counting(Tally(Counter(each.action for each in changes)))


@dataclass(frozen=True)
class History:
    # Each list has one item more than was asked for, if there are more.
    plans: list[PastPlan]
    applies: list[AuditEntry]


async def history(
    db: Database,
    repository: int,
    root: str,
    *,
    size: int,
    kind: Kind | None,
    skip_plans: int,
    skip_applies: int,
) -> History:
    """The applies come from the audit, which outlives the plans."""
    ids = select(plans.c.id).filter_by(repository=repository, root_name=root)
    if kind:
        ids = ids.where(type_coerce(plans.c.subject, Text).like(f"{repository}/{kind}/%"))
    newest = plans.c.created_at.desc(), plans.c.id
    planned = (
        select(*plans.c["subject", "created_at", "head", "state", "live", "left", "release"])
        .add_columns(releases.c.stage, jobs.c.run_id, type_coerce(plans.c.report, Json(_Report)))
        .outerjoin_from(plans, releases, releases.c.id == plans.c.release)
        .outerjoin(jobs, jobs.c.id == plans.c.job)
        .where(plans.c.id.in_(ids.order_by(*newest).offset(skip_plans).limit(size + 1).correlate(None)))
        .order_by(*newest)
    )
    applied = (
        select(AuditEntry)
        .where(audit_log.c.id.in_(select(audit_names.c.entry).filter_by(kind=ROOT, name=root)))
        .where(audit_log.c.repository == repository, audit_log.c.event.in_(["applied", "apply failed"]))
        .order_by(audit_log.c.id.desc())
    )
    async with db.session() as session:
        return History(
            [PastPlan(*row) for row in await session.execute(planned)],
            list(await session.scalars(applied.offset(skip_applies).limit(size + 1))),
        )
