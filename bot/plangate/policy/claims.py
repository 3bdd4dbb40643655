"""The claim, which is the one door to an apply (P1), and the two calls that follow it."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto

from plangate.policy.approval import Objection, Refused, may_claim
from plangate.policy.lookups import Lookups
from plangate.policy.plan import Plan, PlanState
from plangate.policy.pulls import early_apply
from plangate.policy.pulls.candidate import Candidate
from plangate.policy.records import Job, JobState, Release
from plangate.policy.releases import ledger, progress
from plangate.policy.snapshot import Snapshot
from plangate.policy.stages import Stage
from plangate.protocol.messages import Bundle, Finished
from plangate.source.root import Root


class Bar(Enum):
    """Why a plan cannot be claimed, whoever has approved it."""

    STARTED_ALREADY = auto()
    RELEASE_ENDED = auto()
    EXPIRED = auto()
    LOCKED = auto()
    OVERTAKEN = auto()
    UNSAFE = auto()
    UNCHECKED = auto()
    MOCKED = auto()
    DENIED = auto()
    BUNDLE_GONE = auto()


@dataclass(frozen=True)
class Granted:
    bundle: Bundle
    sealed_key: bytes
    fingerprint: str


_BARS = {
    Stage.UNSAFE: Bar.UNSAFE,
    Stage.PLAN_FAILED: Bar.UNCHECKED,
    Stage.MOCKED: Bar.MOCKED,
    Stage.NEEDS_WAIVER: Bar.DENIED,
}


def claim(
    snapshot: Snapshot,
    plan: Plan,
    job: Job,
    roots: Mapping[str, Root],
    candidate: Candidate | None,
    lookups: Lookups,
) -> Granted | Bar | Refused:
    """`roots` and `candidate` are as GitHub has them now. Only a pull request has a candidate."""
    release = snapshot.release(plan.release)
    if release and release.stage is Stage.DISPATCHED:
        progress.follow_settings(snapshot, roots)
    if barred := _bar(snapshot, release, plan, job):
        return barred
    if not (release and plan.bundle and plan.bundle_key and plan.report):
        return Bar.BUNDLE_GONE
    first = release.before_merge and release.stage is Stage.DISPATCHED
    approvers = (first and early_apply.recheck(snapshot, candidate, release, lookups)) or _approvers(
        snapshot, release, job, lookups
    )
    if isinstance(approvers, Refused):
        release.refused = approvers
        return approvers

    about = {"release": release.id, "run": job.run_id}
    for login in approvers:
        if login not in release.approved_by:
            snapshot.audit("approve", login, None, **about)
            release.approved_by = [*release.approved_by, login]
    # The same run may repeat its claim until it has said that it is starting.
    if plan.state is PlanState.REPORTED:
        ledger.record_claim(snapshot, release, plan)
        about |= {"fingerprint": plan.report.fingerprint, "root": plan.root.name, "plan": plan.id}
        snapshot.audit("claim", None, None, **about)
    return Granted(plan.bundle, plan.bundle_key, plan.report.fingerprint)


def record_refusal(snapshot: Snapshot, plan: Plan, job: Job, reason: str) -> None:
    job.failure = job.failure or reason
    about = {"release": plan.release, "root": plan.root.name, "plan": plan.id, "run": job.run_id}
    snapshot.audit("refuse claim", None, None, reason=reason, **about)
    snapshot.due.add(snapshot.subject)


def start(snapshot: Snapshot, plan: Plan, nonce: str, run_id: int) -> bool:
    """Tells whether the runner may apply. The nonce lets it alone repeat a call whose answer was lost."""
    if plan.state is PlanState.CLAIMED and plan.live:
        plan.state, plan.nonce, plan.bundle_key = PlanState.STARTED, nonce, None
        snapshot.audit("start", None, release=plan.release, root=plan.root.name, run=run_id)
    return plan.state is PlanState.STARTED and plan.nonce == nonce


def finish(snapshot: Snapshot, plan: Plan, result: Finished, run_id: int) -> bool:
    """Tells whether the result is taken. A runner can fail between its claim and its start."""
    if plan.result is not None:
        return True
    if plan.state is not PlanState.STARTED and (result.applied or plan.state is not PlanState.CLAIMED):
        return False
    plan.result, plan.bundle_key = result, None
    plan.state = PlanState.APPLIED if result.applied else PlanState.APPLY_FAILED
    event = "applied" if result.applied else "apply failed"
    snapshot.audit(event, None, release=plan.release, root=plan.root.name, run=run_id)
    release = snapshot.release(plan.release)
    # Once the release has ended, a newer one may own the root.
    if result.applied and release and release.stage.active:
        ledger.settle(snapshot, release, [plan])
    return True


def _bar(snapshot: Snapshot, release: Release | None, plan: Plan, job: Job) -> Bar | None:
    if plan.state not in (PlanState.REPORTED, PlanState.CLAIMED):
        return Bar.STARTED_ALREADY
    ended = release is None or not release.stage.active or release.refused
    if ended or release is None or release.job != job.id or job.state is not JobState.OPEN:
        return Bar.RELEASE_ENDED
    plans = [plan]
    if release.stage is not Stage.APPLYING:
        if snapshot.now > release.expires_at:
            return Bar.EXPIRED
        if any(snapshot.standing(name).holder(release.subject.pulls) for name in release.locks):
            return Bar.LOCKED
        if progress.has_been_overtaken(snapshot, release):
            return Bar.OVERTAKEN
        plans = snapshot.plans_of(release)
    return next((_BARS[stage] for each in plans if (stage := progress.bar(each))), None)


def _approvers(snapshot: Snapshot, release: Release, job: Job, lookups: Lookups) -> Refused | list[str]:
    known = progress.approval_facts(snapshot, release, lookups)
    if refused := progress.may_run(known, job):
        return refused
    reviewers = known.protection.reviewers if known.protection else ()
    given = lookups.run_reviews(job.run_id or 0, job.github_environment or "") if reviewers else []
    logins = dict.fromkeys(each.login for each in given if each.state == "approved")
    verdict = may_claim(known, [lookups.person(login, reviewers) for login in logins])
    if isinstance(verdict, Refused) and verdict.objection is Objection.NO_REVIEW:
        snapshot.audit("bypass", given[-1].login if given else None, release=release.id, run=job.run_id)
    return verdict
