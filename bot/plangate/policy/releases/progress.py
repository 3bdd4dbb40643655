"""Which stage a release has reached."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from plangate.policy import jobs, turns
from plangate.policy.access import UNPROTECTED, Act, listed_for
from plangate.policy.approval import ApprovalFacts, Objection, Refused, may_claim, may_dispatch
from plangate.policy.commands import Verb
from plangate.policy.gist import Gist
from plangate.policy.legs import apply_legs
from plangate.policy.lookups import Lookups
from plangate.policy.offer import Shown
from plangate.policy.plan import Departure, Plan, PlanState, is_overtaken, protected
from plangate.policy.records import Job, JobState
from plangate.policy.release_records import Release
from plangate.policy.releases import announcing, doubts, explaining, ledger
from plangate.policy.releases.review_matching import match_reviews
from plangate.policy.seconding import seconds
from plangate.policy.snapshot import Snapshot
from plangate.policy.stages import Stage
from plangate.policy.subject import Kind
from plangate.source.root import Root


@dataclass(frozen=True, kw_only=True)
class ReleaseFacts:
    # The plans that are still in the release, and why the others have left it.
    plans: Sequence[Plan]
    departures: Collection[Departure] = ()
    expired: bool = False
    overtaken: bool = False
    dispatched: bool = False
    refused: Refused | None = None
    run_ended: bool = False


def next_stage(facts: ReleaseFacts) -> Stage:
    changing = [plan for plan in facts.plans if plan.has_changes]
    if any(plan.state.claimed for plan in changing):
        if all(plan.state is PlanState.APPLIED for plan in changing):
            return Stage.APPLIED
        return Stage.FAILED if facts.run_ended else Stage.APPLYING
    bars = set(map(bar, facts.plans))
    if not changing:
        bars |= {Stage(each) for each in facts.departures if each.sets_aside}
    objection = facts.refused and facts.refused.objection
    lacks_button = objection is Objection.NO_BUTTON or (
        not objection and any(p.half_a_move for p in changing)
    )
    # The first row that holds decides.
    rows = [
        (facts.expired and bool(facts.plans), Stage.EXPIRED),
        (facts.overtaken, Stage.REPLACED),
        (any(plan.report is None for plan in facts.plans), Stage.PLANNING),
        *((stage in bars, stage) for stage in (Stage.PLAN_FAILED, Stage.MOCKED, Stage.UNSAFE)),
        (not changing, Stage.CANCELLED if facts.departures else Stage.NO_CHANGES),
        (Stage.NEEDS_WAIVER in bars and not facts.dispatched, Stage.NEEDS_WAIVER),
        (lacks_button and not facts.dispatched, Stage.NEEDS_BUTTON),
        (facts.refused is not None, Stage.REFUSED),
        (facts.run_ended, Stage.FAILED),
    ]
    return next((stage for holds, stage in rows if holds), Stage.DISPATCHED)


def bar(plan: Plan) -> Stage | None:
    """What keeps a release from applying the plan, whoever approves it."""
    if plan.faulty or plan.unchecked:
        return Stage.PLAN_FAILED
    if plan.mocked or plan.upcoming:
        return Stage.MOCKED
    # What fails a gate beyond acknowledging must not get in by a direct push either.
    ephemeral = plan.has_changes and plan.report is not None and plan.report.ephemeral_state
    # After a merge, a partial plan would leave the root due, and be made again without end.
    partial = plan.partial and not plan.subject.pulls
    if ephemeral or partial or any(protected(plan.root, plan.notable)):
        return Stage.UNSAFE
    return Stage.NEEDS_WAIVER if plan.needs_waiver else None


def advance(snapshot: Snapshot, release: Release, roots: Mapping[str, Root], lookups: Lookups) -> None:
    """`roots` are all of the repository's."""
    job = snapshot.jobs.get(release.job or "")
    apply = job if job and job.kind == "apply" else None
    if apply and release.stage is Stage.APPLYING:
        early = turns.put_off(apply, snapshot.staying(release))
        ledger.leave(snapshot, release, {plan.id: Departure.TOO_EARLY for plan in early})
    planned = not jobs.awaited(snapshot, release.job)
    if planned and not release.before_merge:
        _sort_out(snapshot, release, roots, lookups)
    plans, refused = snapshot.staying(release), release.refused
    if planned and release.stage is not Stage.APPLYING and any(plan.has_changes for plan in plans):
        known = approval_facts(snapshot, release, lookups)
        refused = refused or may_run(known, apply)
        protection = known.protection or UNPROTECTED
        release.reviewers = list(protection.reviewers)
        release.authors_barred = protection.prevent_self_review or not release.environment.self_approval
    stage = next_stage(
        ReleaseFacts(
            plans=plans,
            departures=[plan.left for plan in snapshot.plans_of(release) if plan.left],
            expired=snapshot.now > release.expires_at,
            overtaken=release.before_merge and has_been_overtaken(snapshot, release),
            dispatched=apply is not None,
            refused=refused,
            run_ended=apply is not None and apply.state is JobState.ENDED,
        )
    )
    if stage is Stage.DISPATCHED and apply is None:
        _ask_for_apply(snapshot, release)
    if stage is Stage.REFUSED:
        release.refused = refused
    ledger.move(snapshot, release, stage)
    announcing.remind(snapshot, release, lookups)
    if stage.active:
        snapshot.timers.append(release.expires_at + 1)


def _sort_out(snapshot: Snapshot, release: Release, roots: Mapping[str, Root], lookups: Lookups) -> None:
    """Takes the roots that need no apply, or cannot have one, out of the way of the others (R4)."""
    if release.stage is Stage.PLANNING:
        match_reviews(snapshot, release, lookups)
        explaining.explain(snapshot, release, roots, lookups)
    unclaimed = snapshot.unclaimed(release)
    bars = {plan.id: bar(plan) for plan in unclaimed}
    if idle := [plan for plan in unclaimed if not (plan.has_changes or bars[plan.id])]:
        ledger.settle(snapshot, release, idle)
        # Other environments may have waited for these roots, and need not wait for the rest.
        snapshot.wake(Kind.REPOSITORY)
    others_can_go = any(plan.has_changes and not bars[plan.id] for plan in unclaimed)
    departures = {
        id: Departure.DENIED if stage is Stage.NEEDS_WAIVER else Departure(stage)
        for id, stage in bars.items()
        if stage and (stage is not Stage.NEEDS_WAIVER or others_can_go)
    }
    ledger.leave(snapshot, release, departures)
    ledger.note_outputs(snapshot, release, roots)
    doubts.note_turned_down(snapshot, release)
    doubts.note_half_moves(snapshot, release, roots)


def has_been_overtaken(snapshot: Snapshot, release: Release) -> bool:
    return any(
        is_overtaken(plan, snapshot.standing(plan.root.name), release.subject.pulls)
        for plan in snapshot.staying(release)
    )


def approval_facts(snapshot: Snapshot, release: Release, lookups: Lookups) -> ApprovalFacts:
    environment, pressed_by = release.environment, release.pressed_by
    plans = [plan for plan in snapshot.staying(release) if plan.has_changes]
    givers = sorted({(plan.waiver.login, plan.waiver.seconded_by) for plan in plans if plan.waiver})
    return ApprovalFacts(
        environment=environment,
        protection=lookups.protection(name) if (name := environment.applies_under) else UNPROTECTED,
        unreviewed=any(
            p.root.name in release.unreviewed or p.root.name in release.turned_down for p in plans
        ),
        authors=release.authors,
        pressed=lookups.person(pressed_by, listed_for(Act.APPLY, environment)) if pressed_by else None,
        seconds=seconds(snapshot.requests, Verb.APPLY, [Shown(root=p.root.name, plan=p.id) for p in plans]),
        waived_by=[
            (lookups.person(login, listed_for(Act.WAIVE, environment)), also) for login, also in givers
        ],
    )


def may_run(known: ApprovalFacts, job: Job | None) -> Refused | None:
    if job and job.github_environment != known.environment.applies_under:
        return Refused(Objection.SETTINGS_CHANGED)
    return may_dispatch(known)


def approvers_of(
    snapshot: Snapshot, known: ApprovalFacts, job: Job, lookups: Lookups, **about: str
) -> Refused | list[str]:
    """Gives the approvals of a job's run that count. A run that has started without any is put on record."""
    reviewers = known.protection.reviewers if known.protection else ()
    given = jobs.reviews(job, lookups) if reviewers else []
    logins = dict.fromkeys(each.login for each in given if each.state == "approved")
    verdict = may_claim(known, [lookups.person(login, reviewers) for login in logins])
    if isinstance(verdict, Refused) and verdict.objection is Objection.NO_REVIEW:
        snapshot.audit("bypass", given[-1].login if given else None, None, run=job.run_id, **about)
    return verdict


def _ask_for_apply(snapshot: Snapshot, release: Release) -> None:
    plans = [plan for plan in snapshot.staying(release) if plan.has_changes]
    pulls = [pull.number for pull in release.carrying([plan.root.name for plan in plans])]
    headline = Gist.of(plans).headline(pulls, release.commit)
    job = Job(
        subject=release.subject,
        kind="apply",
        title=f"Apply {release.environment_name[:60]}: {headline}",
        environment=release.environment,
        checkout=release.checkout,
        legs=apply_legs(plans),
        created_at=snapshot.now,
    )
    snapshot.jobs[job.id], release.job = job, job.id
