"""The tables. Times are seconds since 1970; keys are sealed with the secret key."""

from collections.abc import Collection
from enum import StrEnum
from typing import Literal

from sqlalchemy import Index, false, text
from sqlalchemy.orm import Mapped, mapped_column

from plangate.config.rules import Environment
from plangate.policy.approval import Refused
from plangate.policy.commands import Command
from plangate.policy.drift import Finding, IssueRecord
from plangate.policy.legs import Leg
from plangate.policy.notices import Notice
from plangate.policy.offer import Offer, Shown
from plangate.policy.plan import Plan, PlanState, Standing, Waiver
from plangate.policy.release import Included, Stage
from plangate.protocol.messages import Bundle, Checkout, Finished
from plangate.source.root import Root
from plangate.store.columns import Json, Row, Serial, Word, new_id
from plangate.store.subject import Subject
from plangate.terraform.report import Report


class DeliveryRow(Row, kw_only=True):
    __tablename__ = "deliveries"
    id: Mapped[str] = mapped_column(primary_key=True)
    received_at: Mapped[float] = mapped_column(index=True)


class WorkRow(Row, kw_only=True):
    __tablename__ = "work"
    subject: Mapped[Subject] = mapped_column(primary_key=True)
    # Counts requests, so that one that comes during a pass earns another.
    wanted: Mapped[int]
    due_at: Mapped[float] = mapped_column(index=True)
    leased_until: Mapped[float] = mapped_column(default=0)
    lease: Mapped[str | None] = mapped_column(default=None)
    failures: Mapped[int] = mapped_column(default=0)
    error: Mapped[str | None] = mapped_column(default=None)


class RepositoryRow(Row, kw_only=True):
    __tablename__ = "repositories"
    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    name: Mapped[str]
    # None while the App has no access.
    installation: Mapped[int | None]
    digest_key: Mapped[bytes | None] = mapped_column(default=None)
    # Of the default branch, once every pull request merged into it is on record. None until it is adopted.
    tip: Mapped[str | None] = mapped_column(default=None)
    # Comments have been searched for commands up to this time.
    comments_read_at: Mapped[float | None] = mapped_column(default=None)


class RootRow(Row, kw_only=True):
    __tablename__ = "roots"
    repository: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    # Last applied. A claim clears the inputs and leaves the commit, as the last that is known.
    commit: Mapped[str | None] = mapped_column(default=None)
    inputs: Mapped[str | None] = mapped_column(default=None)
    epoch: Mapped[int] = mapped_column(default=0)
    # The id of the release that is being applied.
    applying: Mapped[str | None] = mapped_column(default=None)
    # Only a plan that was asked for after this time satisfies the wish.
    wanted_at: Mapped[float | None] = mapped_column(default=None)
    # The pull request that has begun to apply before merge.
    locked_by: Mapped[int | None] = mapped_column(default=None)
    # When a release last found or made it equal to a commit.
    settled_at: Mapped[float | None] = mapped_column(default=None)

    def standing(self, own_pulls: Collection[int]) -> Standing:
        own = self.locked_by in own_pulls
        return Standing(
            inputs=self.inputs,
            epoch=self.epoch,
            applying=bool(self.applying),
            wanted=self.wanted_at is not None,
            held=own,
            locked_by=None if own else self.locked_by,
        )


class PullRow(Row, kw_only=True):
    __tablename__ = "pulls"
    __table_args__ = (Index(None, "repository", "open"),)
    repository: Mapped[int] = mapped_column(primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    author: Mapped[str]
    head: Mapped[str]
    # Open, and into the default branch.
    open: Mapped[bool]
    merge_commit: Mapped[str | None] = mapped_column(default=None)
    # When the head or `open` was last seen to change.
    moved_at: Mapped[float] = mapped_column(default=0)
    # What the last pass saw: the default branch's tip, and the roots reached.
    base: Mapped[str | None] = mapped_column(default=None)
    roots: Mapped[list[str]] = mapped_column(Json(list[str]), default_factory=list)
    # The parts of the comment that cannot be made again after the merge, and what they were made from.
    plans_text: Mapped[str] = mapped_column(default="")
    plans_basis: Mapped[str] = mapped_column(default="")
    receipts: Mapped[dict[str, str]] = mapped_column(Json(dict[str, str]), default_factory=dict)
    comment_id: Mapped[int | None] = mapped_column(default=None)
    # Of the body last written; empty while a write is unconfirmed.
    comment_digest: Mapped[str | None] = mapped_column(default=None)


class ReviewRow(Row, kw_only=True):
    """What a pull request showed for a root. It is kept until that root is applied."""

    __tablename__ = "reviews"
    repository: Mapped[int] = mapped_column(primary_key=True)
    pull: Mapped[int] = mapped_column(primary_key=True)
    root: Mapped[str] = mapped_column(primary_key=True)
    head: Mapped[str]
    digests: Mapped[list[str]] = mapped_column(Json(list[str]), default_factory=list)
    acknowledged_by: Mapped[list[str]] = mapped_column(Json(list[str]), default_factory=list)
    # Of its final plan.
    waiver: Mapped[Waiver | None] = mapped_column(Json(Waiver), default=None)
    # The inputs and policies with which the gate passed, and the epoch then. A merge queue trusts those.
    passed_inputs: Mapped[str | None] = mapped_column(default=None)
    epoch: Mapped[int] = mapped_column(default=0)
    # No release will come for it: the root is deleted, or applied already.
    spent: Mapped[bool] = mapped_column(default=False)


class JobState(StrEnum):
    OPEN = "open"
    # Its run is still to be cancelled.
    UNWANTED = "unwanted"
    ENDED = "ended"


class JobRow(Row, kw_only=True):
    """One dispatch of the workflow. It is stored before it is sent."""

    __tablename__ = "jobs"
    id: Mapped[str] = mapped_column(primary_key=True, default_factory=new_id)
    subject: Mapped[Subject] = mapped_column(index=True)
    kind: Mapped[Literal["plan", "apply"]] = mapped_column(Word(str))
    environment: Mapped[Environment] = mapped_column(Json(Environment))
    checkout: Mapped[Checkout] = mapped_column(Json(Checkout))
    legs: Mapped[list[Leg]] = mapped_column(Json(list[Leg]))
    save: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[float]
    state: Mapped[JobState] = mapped_column(Word(JobState), default=JobState.OPEN)
    branch: Mapped[str | None] = mapped_column(default=None)
    dispatches: Mapped[int] = mapped_column(default=0)
    dispatched_at: Mapped[float | None] = mapped_column(default=None)
    # Those of the dispatches that GitHub did not say it took, and why, if the last is one.
    failed_dispatches: Mapped[int] = mapped_column(default=0, server_default="0")
    dispatch_error: Mapped[str | None] = mapped_column(default=None)
    failed_cancels: Mapped[int] = mapped_column(default=0, server_default="0")
    cancel_at: Mapped[float | None] = mapped_column(default=None)
    run_id: Mapped[int | None] = mapped_column(default=None)
    # Why it did not do its work.
    failure: Mapped[str | None] = mapped_column(default=None)

    @property
    def github_environment(self) -> str | None:
        return self.environment.plans_under if self.kind == "plan" else self.environment.applies_under


class PlanRow(Row, kw_only=True):
    __tablename__ = "plans"
    __table_args__ = (
        Index(None, "subject", "live"),
        Index(
            "ix_plans_leftovers",
            "repository",
            sqlite_where=text("bundle IS NOT NULL"),
            postgresql_where=text("bundle IS NOT NULL"),
        ),
    )
    id: Mapped[str] = mapped_column(primary_key=True, default_factory=new_id)
    repository: Mapped[int]
    subject: Mapped[Subject]
    job: Mapped[str] = mapped_column(index=True)
    release: Mapped[str | None] = mapped_column(index=True, default=None)
    root: Mapped[Root] = mapped_column(Json(Root))
    arguments: Mapped[tuple[str, ...]] = mapped_column(Json(tuple[str, ...]), default=())
    epoch: Mapped[int]
    # The last commit that it was found to be current for.
    head: Mapped[str]
    created_at: Mapped[float]
    # False once it is superseded, or its pull request or release has ended.
    live: Mapped[bool] = mapped_column(default=True)
    state: Mapped[PlanState] = mapped_column(Word(PlanState), default=PlanState.PENDING)
    report: Mapped[Report | None] = mapped_column(Json(Report), default=None)
    # A bundle without its key is a leftover, for the next apply job to delete.
    bundle: Mapped[Bundle | None] = mapped_column(Json(Bundle), default=None)
    bundle_key: Mapped[bytes | None] = mapped_column(default=None)
    nonce: Mapped[str | None] = mapped_column(default=None)
    result: Mapped[Finished | None] = mapped_column(Json(Finished), default=None)
    waiver: Mapped[Waiver | None] = mapped_column(Json(Waiver), default=None)

    @property
    def plan(self) -> Plan:
        return Plan(
            id=self.id,
            root=self.root,
            arguments=self.arguments,
            epoch=self.epoch,
            created_at=self.created_at,
            state=self.state,
            report=self.report,
            waiver=self.waiver,
        )

    def retire(self) -> None:
        self.live = False
        self.bundle_key = None


class ReleaseRow(Row, kw_only=True):
    """Its subject is its environment, or a pull request that is applied before merge."""

    __tablename__ = "releases"
    __table_args__ = (Index(None, "subject", "number", unique=True),)
    id: Mapped[str] = mapped_column(primary_key=True, default_factory=new_id)
    repository: Mapped[int] = mapped_column(index=True)
    subject: Mapped[Subject]
    # Counts the subject's releases.
    number: Mapped[int]
    environment_name: Mapped[str]
    # As the default branch has it now.
    environment: Mapped[Environment] = mapped_column(Json(Environment))
    commit: Mapped[str]
    checkout: Mapped[Checkout] = mapped_column(Json(Checkout))
    # By root, the commit that was last applied before it.
    bases: Mapped[dict[str, str]] = mapped_column(Json(dict[str, str]), default_factory=dict)
    # By root, those that depend on it.
    dependants: Mapped[dict[str, list[str]]] = mapped_column(Json(dict[str, list[str]]), default_factory=dict)
    created_at: Mapped[float]
    changed_at: Mapped[float]
    expires_at: Mapped[float]
    stage: Mapped[Stage] = mapped_column(Word(Stage), default=Stage.PLANNING)
    # The job that matters now: first the plan's, then the apply's.
    job: Mapped[str | None] = mapped_column(default=None)
    included: Mapped[list[Included]] = mapped_column(Json(list[Included]), default_factory=list)
    # By root, the digests that no pull request showed.
    unreviewed: Mapped[dict[str, list[str]]] = mapped_column(Json(dict[str, list[str]]), default_factory=dict)
    pressed_by: Mapped[str | None] = mapped_column(default=None)
    reviewers: Mapped[list[str]] = mapped_column(Json(list[str]), default_factory=list)
    approved_by: Mapped[list[str]] = mapped_column(Json(list[str]), default_factory=list)
    refused: Mapped[Refused | None] = mapped_column(Json(Refused), default=None)
    # Who discarded or rejected it.
    ended_by: Mapped[str | None] = mapped_column(default=None)
    # It ended badly, and nobody has asked for another plan.
    holds: Mapped[bool] = mapped_column(default=False)
    # Before merge: what asked for it, the roots that its first claim locks, and how merging has gone.
    command: Mapped[Command | None] = mapped_column(Json(Command), default=None)
    locks: Mapped[list[str]] = mapped_column(Json(list[str]), default_factory=list)
    merge_attempts: Mapped[int] = mapped_column(default=0)
    merge_error: Mapped[str | None] = mapped_column(default=None)
    # GitHub shows its ending.
    settled: Mapped[bool] = mapped_column(default=False)
    # A notice has said that it waits for approval.
    announced: Mapped[bool] = mapped_column(default=False, server_default=false())


class DriftRow(Row, kw_only=True):
    """An environment that has a drift schedule."""

    __tablename__ = "drift"
    subject: Mapped[Subject] = mapped_column(primary_key=True)
    repository: Mapped[int] = mapped_column(index=True)
    # No scheduled time up to this is still to be served.
    scheduled_at: Mapped[float]
    # Someone has pressed Check now.
    asked: Mapped[bool] = mapped_column(default=False)
    # The job whose plans are still to be judged.
    job: Mapped[str | None] = mapped_column(default=None)
    findings: Mapped[dict[str, Finding]] = mapped_column(Json(dict[str, Finding]), default_factory=dict)
    # Of the last check that has ended.
    checked_at: Mapped[float | None] = mapped_column(default=None)
    commit: Mapped[str | None] = mapped_column(default=None)
    run_id: Mapped[int | None] = mapped_column(default=None)
    issue: Mapped[IssueRecord] = mapped_column(Json(IssueRecord), default_factory=IssueRecord)


class NoticeRow(Row, kw_only=True):
    """It is deleted once it is sent or given up."""

    __tablename__ = "notices"
    id: Mapped[int] = mapped_column(Serial, primary_key=True, init=False)
    repository: Mapped[int]
    notice: Mapped[Notice] = mapped_column(Json(Notice))
    created_at: Mapped[float]
    failures: Mapped[int] = mapped_column(default=0)
    retry_at: Mapped[float] = mapped_column(default=0)
    error: Mapped[str | None] = mapped_column(default=None)


class CheckRow(Row, kw_only=True):
    """One write of a check run, stored before it is sent. Its id is the run's `external_id`."""

    __tablename__ = "checks"
    __table_args__ = (Index(None, "repository", "commit"), Index(None, "subject", "newest"))
    id: Mapped[str] = mapped_column(primary_key=True, default_factory=new_id)
    repository: Mapped[int]
    subject: Mapped[Subject]
    commit: Mapped[str]
    name: Mapped[str]
    # A digest of what the content is made from.
    basis: Mapped[str]
    offer: Mapped[Offer] = mapped_column(Json(Offer))
    completed: Mapped[bool]
    created_at: Mapped[float]
    newest: Mapped[bool] = mapped_column(default=True)
    run_id: Mapped[int | None] = mapped_column(default=None)
    # None until GitHub has confirmed the write.
    shown_at: Mapped[float | None] = mapped_column(default=None)


class RequestRow(Row, kw_only=True):
    """A click or a command."""

    __tablename__ = "requests"
    id: Mapped[int] = mapped_column(Serial, primary_key=True, init=False)
    subject: Mapped[Subject] = mapped_column(index=True)
    login: Mapped[str]
    command: Mapped[Command] = mapped_column(Json(Command))
    offer: Mapped[Offer] = mapped_column(Json(Offer))
    created_at: Mapped[float]
    comment: Mapped[int | None] = mapped_column(default=None, index=True, unique=True)
    answered_at: Mapped[float | None] = mapped_column(default=None)
    accepted: Mapped[bool] = mapped_column(default=False)
    # One request can be granted for some environments and refused for others.
    granted: Mapped[list[Shown]] = mapped_column(Json(list[Shown]), default_factory=list)
    refusals: Mapped[list[str]] = mapped_column(Json(list[str]), default_factory=list)
    # What is still to be said in answer to a comment.
    reply: Mapped[str | None] = mapped_column(default=None)


class AuditRow(Row, kw_only=True):
    __tablename__ = "audit"
    id: Mapped[int] = mapped_column(Serial, primary_key=True, init=False)
    at: Mapped[float]
    repository: Mapped[int] = mapped_column(index=True)
    subject: Mapped[Subject]
    event: Mapped[str]
    actor: Mapped[str | None]
    details: Mapped[dict[str, object]] = mapped_column(Json(dict[str, object]))
