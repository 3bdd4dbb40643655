"""Beginning a release, moving it, and what each step means for the standing of its roots."""

from collections.abc import Collection, Mapping, Sequence

from plangate.policy.notices import Notice, Topic
from plangate.policy.order import dependants
from plangate.policy.plan import Plan, PlanState
from plangate.policy.records import JobState, Release, Review
from plangate.policy.snapshot import Snapshot
from plangate.policy.stages import TRANSITIONS, Stage
from plangate.policy.subject import Kind
from plangate.protocol.messages import Checkout
from plangate.source.root import Root

LIFETIME_SECONDS = 7 * 24 * 3600


def begin(
    snapshot: Snapshot, roots: Sequence[Root], checkout: Checkout, everything: Mapping[str, Root]
) -> Release:
    """The roots share an environment. `everything` has all of the repository's roots."""
    names = {root.name for root in roots}
    release = Release(
        repository=snapshot.repository.id,
        subject=snapshot.subject,
        number=max((each.number for each in snapshot.own_releases), default=0) + 1,
        environment_name=roots[0].environment.name,
        environment=roots[0].environment,
        commit=checkout.merge or checkout.commit,
        checkout=checkout,
        dependants=dependants(names, everything),
        bases={name: commit for name in sorted(names) if (commit := snapshot.standing(name).commit)},
        created_at=snapshot.now,
        changed_at=snapshot.now,
        expires_at=snapshot.now + LIFETIME_SECONDS,
    )
    snapshot.releases.append(release)
    return release


def move(snapshot: Snapshot, release: Release, stage: Stage, by: str | None = None) -> None:
    """Nothing else changes a release's stage."""
    if stage is release.stage:
        return
    if stage not in TRANSITIONS.get(release.stage, ()):
        raise ValueError(f"A release cannot go from {release.stage} to {stage}.")
    was_applying = release.stage is Stage.APPLYING
    release.stage, release.changed_at = stage, snapshot.now
    _announce(snapshot, release)
    if stage.active:
        return
    release.holds, release.ended_by = stage.holds and not release.before_merge, by
    snapshot.audit(f"release {stage}", by, release=release.id, commit=release.commit)
    plans = snapshot.plans_of(release)
    for plan in plans:
        plan.retire()
    job = snapshot.jobs.get(release.job or "")
    if job and job.state is JobState.OPEN:
        # A run that has applied something is left to finish by itself.
        job.state = JobState.ENDED if was_applying else JobState.UNWANTED
    if was_applying:
        for plan in plans:
            if (standing := snapshot.standing(plan.root.name)).applying == release.id:
                standing.applying = None
        snapshot.wake_pulls({plan.root.name for plan in plans} | _overtake_dependants(snapshot, release))
    # Other environments and waves may have waited for this.
    snapshot.wake(Kind.REPOSITORY)


def record_claim(snapshot: Snapshot, release: Release, plan: Plan) -> None:
    if release.stage is not Stage.APPLYING:
        changing = [each.root.name for each in snapshot.plans_of(release) if each.has_changes]
        for name in changing:
            snapshot.standing(name).applying = release.id
        for name in release.locks:
            snapshot.standing(name).locked_by = release.subject.pulls[0]
        snapshot.wake_pulls([*changing, *release.locks])
        move(snapshot, release, Stage.APPLYING)
        snapshot.due.add(release.subject)
    standing = snapshot.standing(plan.root.name)
    standing.inputs, standing.epoch = None, standing.epoch + 1
    plan.state = PlanState.CLAIMED


def settle(snapshot: Snapshot, release: Release, plans: Sequence[Plan]) -> None:
    """These roots now match the release's commit."""
    whole = {plan.root.name: plan for plan in plans if not plan.partial}
    for name, plan in whole.items():
        standing = snapshot.standing(name)
        standing.commit, standing.inputs, standing.settled_at = release.commit, plan.root.inputs, snapshot.now
        if standing.wanted_at is not None and standing.wanted_at <= plan.created_at:
            standing.wanted_at = None
    pulls = {pull.number for pull in release.included}
    snapshot.reviews = [each for each in snapshot.reviews if each.pull not in pulls or each.root not in whole]


def want(snapshot: Snapshot, environment: str, roots: Collection[str]) -> None:
    """Has these roots released, although their inputs are as last applied."""
    for name in roots:
        snapshot.standing(name).wanted_at = snapshot.now
    _lift_hold(snapshot, environment)
    snapshot.wake(Kind.REPOSITORY)


def unlock(snapshot: Snapshot, pull: int, roots: Mapping[str, Root]) -> list[str]:
    """Frees a pull request's roots. A release then offers to undo what the tip's `roots` lack."""
    freed = snapshot.locked_by([pull])
    for standing in freed:
        standing.locked_by = None
        if standing.name in roots:
            _lift_hold(snapshot, roots[standing.name].environment.name)
    names = [standing.name for standing in freed]
    snapshot.wake_pulls(names)
    return names


def _lift_hold(snapshot: Snapshot, environment: str) -> None:
    for release in snapshot.releases:
        if release.environment_name == environment:
            release.holds = False


def _announce(snapshot: Snapshot, release: Release) -> None:
    button, waiver = release.stage is Stage.NEEDS_BUTTON, release.stage is Stage.NEEDS_WAIVER
    waits = button or waiver or (release.stage is Stage.DISPATCHED and bool(release.reviewers))
    if release.stage is not Stage.FAILED and (release.announced or not waits):
        return
    release.announced = True
    plans = [plan for plan in snapshot.plans_of(release) if plan.has_changes]
    failed = [plan for plan in plans if plan.state.unfinished]
    notice = Notice(
        topic=Topic.WAITING if waits else Topic.FAILED,
        environment=release.environment_name,
        commit=release.commit,
        roots=[plan.root.name for plan in failed or plans if plan.state is not PlanState.APPLIED],
        pulls=[pull.number for pull in release.included],
        waiver=waiver,
        button=button,
        reviewers=release.reviewers,
    )
    snapshot.notices.append(notice)


def _overtake_dependants(snapshot: Snapshot, release: Release) -> set[str]:
    """Even a failed apply may have changed the outputs that they read."""
    claimed = [plan.root.name for plan in snapshot.plans_of(release) if plan.state.claimed]
    names = {name for root in claimed for name in release.dependants.get(root, ())}
    known = {(review.pull, review.root) for review in snapshot.reviews}
    for name in names:
        standing = snapshot.standing(name)
        standing.wanted_at, standing.epoch = snapshot.now, standing.epoch + 1
        # A review without digests tells the next wave who its authors are, and vouches for no change.
        snapshot.reviews += [
            Review(repository=release.repository, pull=pull.number, root=name, head="")
            for pull in release.included
            if (pull.number, name) not in known
        ]
    return names
