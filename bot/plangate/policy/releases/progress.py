"""Which stage a release has reached."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from plangate.policy import jobs
from plangate.policy.access import UNPROTECTED, Act, listed_for
from plangate.policy.approval import ApprovalFacts, Objection, Refused, may_dispatch
from plangate.policy.legs import apply_legs
from plangate.policy.lookups import Lookups
from plangate.policy.plan import Plan, PlanState, is_overtaken, protected
from plangate.policy.records import Job, JobState, Release
from plangate.policy.releases import ledger
from plangate.policy.releases.matching import match_reviews
from plangate.policy.snapshot import Snapshot
from plangate.policy.stages import Stage
from plangate.source.root import Root


@dataclass(frozen=True, kw_only=True)
class ReleaseFacts:
    plans: Sequence[Plan]
    expired: bool = False
    overtaken: bool = False
    dispatched: bool = False
    refused: Refused | None = None
    run_ended: bool = False
    rejected: bool = False


def next_stage(facts: ReleaseFacts) -> Stage:
    changing = [plan for plan in facts.plans if plan.has_changes]
    if any(plan.state.claimed for plan in changing):
        if all(plan.state is PlanState.APPLIED for plan in changing):
            return Stage.APPLIED
        return Stage.FAILED if facts.run_ended else Stage.APPLYING
    bars = set(map(bar, facts.plans))
    lacks_button = facts.refused is not None and facts.refused.objection is Objection.NO_BUTTON
    # The first row that holds decides.
    rows = [
        (facts.expired, Stage.EXPIRED),
        (facts.overtaken, Stage.REPLACED),
        (any(plan.report is None for plan in facts.plans), Stage.PLANNING),
        *((stage in bars, stage) for stage in (Stage.PLAN_FAILED, Stage.MOCKED, Stage.UNSAFE)),
        (not changing, Stage.NO_CHANGES),
        (Stage.NEEDS_WAIVER in bars, Stage.NEEDS_WAIVER),
        (facts.rejected, Stage.REJECTED),
        (lacks_button and not facts.dispatched, Stage.NEEDS_BUTTON),
        (facts.refused is not None, Stage.REFUSED),
        (facts.run_ended, Stage.FAILED),
    ]
    return next((stage for holds, stage in rows if holds), Stage.DISPATCHED)


def bar(plan: Plan) -> Stage | None:
    """What keeps a release from applying the plan, whoever approves it."""
    if plan.faulty or plan.unchecked:
        return Stage.PLAN_FAILED
    if plan.mocked:
        return Stage.MOCKED
    # What fails a gate beyond acknowledging must not get in by a direct push either.
    ephemeral = plan.has_changes and plan.report is not None and plan.report.ephemeral_state
    # After a merge, a partial plan would leave the root due, and be made again without end.
    partial = plan.partial and not plan.subject.pulls
    if ephemeral or partial or any(protected(plan.root, plan.changes)):
        return Stage.UNSAFE
    return Stage.NEEDS_WAIVER if plan.needs_waiver else None


def follow_settings(snapshot: Snapshot, roots: Mapping[str, Root]) -> None:
    """Rules that are tightened on the default branch hold for a release that has begun."""
    environments = {root.environment.name: root.environment for root in roots.values()}
    for release in snapshot.open_releases:
        gone = replace(release.environment, apply="never")
        release.environment = environments.get(release.environment_name, gone)
        for plan in snapshot.plans_of(release):
            now = roots.get(plan.root.name)
            if plan.root.policy_digest == (now and now.policy_digest):
                plan.root = replace(plan.root, review=(now or plan.root).review)
            elif release.stage is not Stage.APPLYING:
                # Only a runner has the raw plan, so other policies take another plan.
                ledger.move(snapshot, release, Stage.REPLACED)


def advance(snapshot: Snapshot, release: Release, lookups: Lookups) -> None:
    plans, job = snapshot.plans_of(release), snapshot.jobs.get(release.job or "")
    apply = job if job and job.kind == "apply" else None
    planned = not jobs.awaited(snapshot, release.job)
    if planned and release.stage is Stage.PLANNING and not release.before_merge:
        match_reviews(snapshot, release, lookups)
        ledger.settle(snapshot, release, [plan for plan in plans if _is_unchanged(snapshot, plan)])
    refused = release.refused
    if planned and release.stage is not Stage.APPLYING:
        known = approval_facts(snapshot, release, lookups)
        refused = refused or may_run(known, apply)
        release.reviewers = list(known.protection.reviewers) if known.protection else release.reviewers
    rejected_by = _rejected_by(apply, lookups) if apply and apply.state is JobState.ENDED else None
    stage = next_stage(
        ReleaseFacts(
            plans=plans,
            expired=snapshot.now > release.expires_at,
            overtaken=has_been_overtaken(snapshot, release),
            dispatched=apply is not None,
            refused=refused,
            run_ended=apply is not None and apply.state is JobState.ENDED,
            rejected=rejected_by is not None,
        )
    )
    if stage is Stage.DISPATCHED and apply is None:
        _ask_for_apply(snapshot, release)
    if stage is Stage.REFUSED:
        release.refused = refused
    ledger.move(snapshot, release, stage, rejected_by)
    if stage.active:
        snapshot.timers.append(release.expires_at + 1)


def has_been_overtaken(snapshot: Snapshot, release: Release) -> bool:
    return any(
        is_overtaken(plan, snapshot.standing(plan.root.name), release.subject.pulls)
        for plan in snapshot.plans_of(release)
    )


def approval_facts(snapshot: Snapshot, release: Release, lookups: Lookups) -> ApprovalFacts:
    environment, pressed_by = release.environment, release.pressed_by
    givers = sorted({plan.waiver.login for plan in snapshot.plans_of(release) if plan.waiver})
    return ApprovalFacts(
        environment=environment,
        protection=lookups.protection(name) if (name := environment.applies_under) else UNPROTECTED,
        unreviewed=bool(release.unreviewed),
        authors=release.authors,
        pressed=lookups.person(pressed_by, listed_for(Act.APPLY, environment)) if pressed_by else None,
        waived_by=[lookups.person(login, listed_for(Act.WAIVE, environment)) for login in givers],
    )


def may_run(known: ApprovalFacts, job: Job | None) -> Refused | None:
    if job and job.github_environment != known.environment.applies_under:
        return Refused(Objection.SETTINGS_CHANGED)
    return may_dispatch(known)


def _is_unchanged(snapshot: Snapshot, plan: Plan) -> bool:
    doubtful = plan.faulty or plan.mocked or is_overtaken(plan, snapshot.standing(plan.root.name))
    return not (doubtful or plan.has_changes)


def _rejected_by(job: Job, lookups: Lookups) -> str | None:
    given = (
        lookups.run_reviews(job.run_id, job.github_environment)
        if job.run_id and job.github_environment
        else []
    )
    return next((each.login for each in given if each.state == "rejected"), None)


def _ask_for_apply(snapshot: Snapshot, release: Release) -> None:
    job = Job(
        subject=release.subject,
        kind="apply",
        environment=release.environment,
        checkout=release.checkout,
        legs=apply_legs(snapshot.plans_of(release)),
        created_at=snapshot.now,
    )
    snapshot.jobs[job.id], release.job = job, job.id
