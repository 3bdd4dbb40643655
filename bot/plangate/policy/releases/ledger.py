"""Beginning a release, moving it, and what each step means for the standing of its roots."""

from collections.abc import Collection, Mapping, Sequence
from itertools import count

from plangate.policy.plan import Departure, Plan, PlanState
from plangate.policy.pull_records import Review, shown_by
from plangate.policy.records import JobState
from plangate.policy.release_records import Release
from plangate.policy.releases.announcing import announce
from plangate.policy.retiring import note_state
from plangate.policy.snapshot import Snapshot
from plangate.policy.stages import TRANSITIONS, Stage
from plangate.policy.standing import Asked, Standing, TurnDown
from plangate.policy.subject import Kind
from plangate.protocol.messages import Checkout
from plangate.source.root import Root

LIFETIME_SECONDS = 7 * 24 * 3600


def begin(snapshot: Snapshot, roots: Sequence[Root], checkout: Checkout) -> Release:
    """The roots share an environment."""
    names, environment = {root.name for root in roots}, roots[0].environment
    place = environment.name, checkout.merge or checkout.commit
    taken = {
        each.slot for each in snapshot.unresolved_releases if (each.environment_name, each.commit) == place
    }
    release = Release(
        repository=snapshot.repository.id,
        subject=snapshot.subject,
        number=max((each.number for each in snapshot.own_releases), default=0) + 1,
        slot=next(slot for slot in count(1) if slot not in taken),
        environment_name=environment.name,
        environment=environment,
        commit=place[1],
        checkout=checkout,
        bases={name: commit for name in sorted(names) if (commit := snapshot.standing(name).commit)},
        created_at=snapshot.now,
        changed_at=snapshot.now,
        expires_at=snapshot.now + LIFETIME_SECONDS,
    )
    snapshot.releases.append(release)
    for root in () if release.before_merge else roots:
        standing = snapshot.standing(root.name)
        # After a long wait, as under a hold, the resource that was to be replaced may be well again.
        outdated = (
            each for each in standing.asked if root.retired or each.at < snapshot.now - LIFETIME_SECONDS
        )
        _serve(standing, [each for each in outdated if each.arguments])
        standing.release, standing.outputs = release.id, None
        if standing.asked:
            release.asked[root.name] = standing.asked
    return release


def move(snapshot: Snapshot, release: Release, stage: Stage, by: str | None = None) -> None:
    """Nothing else changes a release's stage."""
    if stage is release.stage:
        return
    if stage not in TRANSITIONS.get(release.stage, ()):
        raise ValueError(f"A release cannot go from {release.stage} to {stage}.")
    was_applying = release.stage is Stage.APPLYING
    release.stage, release.changed_at = stage, snapshot.now
    announce(snapshot, release)
    if stage.active:
        return
    release.ended_by = by
    snapshot.audit(f"release {stage}", by, release=release.id, commit=release.commit)
    plans = snapshot.staying(release)
    if stage.sets_aside:
        _note_left(
            snapshot, {name for name, each in snapshot.standings.items() if each.release == release.id}
        )
    for plan in plans:
        if plan.state.claimed and plan.result is None:
            end_claim(snapshot, release, plan)
        _let_go(snapshot, release, plan, set_aside=stage.sets_aside)
        if stage in (Stage.DISCARDED, Stage.REJECTED, Stage.EXPIRED):
            _serve(snapshot.standing(plan.root.name), release.asked.get(plan.root.name, ()))
    job = snapshot.jobs.get(release.job or "")
    if job and job.state is JobState.OPEN:
        # A run that has applied something is left to finish by itself.
        job.state = JobState.ENDED if was_applying else JobState.UNWANTED
    if was_applying:
        names = [plan.root.name for plan in snapshot.plans_of(release)]
        snapshot.wake_pulls([*names, *(each for name in names for each in release.dependants.get(name, ()))])
    # Other environments and waves may have waited for this.
    snapshot.wake(Kind.REPOSITORY)


def leave(snapshot: Snapshot, release: Release, departures: Mapping[str, Departure]) -> None:
    """Takes these plans, given by their ids, out of a release that goes on without them."""
    left = {plan.root.name: plan for plan in snapshot.plans_of(release) if plan.id in departures}
    for name, plan in left.items():
        plan.left = departures[plan.id]
        _let_go(snapshot, release, plan, set_aside=plan.left.sets_aside)
        snapshot.audit(
            "set aside" if plan.left.sets_aside else "leave",
            None,
            release=release.id,
            root=name,
            cause=plan.left,
        )
    if left:
        _note_left(snapshot, left)
        # Other environments may have waited for these roots.
        snapshot.wake(Kind.REPOSITORY)
        if release.stage is Stage.APPLYING:
            snapshot.wake_pulls(left)


def turn_down(snapshot: Snapshot, release: Release, plans: Collection[str], who: TurnDown) -> None:
    """Takes the ids of plans. Before a merge every apply needs the button anyway."""
    for plan in (
        each for each in snapshot.plans_of(release) if each.id in plans and not release.before_merge
    ):
        standing = snapshot.standing(plan.root.name)
        standing.turned_down = standing.turned_down | {change.digest: who for change in plan.changes}


def record_claim(snapshot: Snapshot, release: Release, plan: Plan) -> None:
    standing, affected = snapshot.standing(plan.root.name), release.dependants.get(plan.root.name, [])
    affected = [name for name in affected if not snapshot.standing(name).was_destroyed]
    # A dependant takes over the time of the change behind this claim, so later environments wait for it too.
    origin = max((time for time in standing.due_at if time <= plan.created_at), default=snapshot.now)
    known = {(review.pull, review.root) for review in snapshot.reviews}
    for name in affected:
        snapshot.standing(name).make_due(origin)
        # A review without digests tells the next wave who its authors are, and vouches for no change.
        snapshot.reviews += [
            Review(repository=release.repository, pull=pull.number, root=name, head="")
            for pull in release.included
            if (pull.number, name) not in known and pull.carries([plan.root.name])
        ]
    if release.stage is not Stage.APPLYING:
        changing = [each.root.name for each in snapshot.staying(release) if each.has_changes]
        for name in changing:
            snapshot.standing(name).applying = release.id
        for name in release.locks:
            snapshot.standing(name).locked_by = release.subject.pulls[0]
        affected = [*affected, *release.locks]
        snapshot.wake_pulls([*changing, *release.locks])
        move(snapshot, release, Stage.APPLYING)
        snapshot.due.add(release.subject)
    _wake_releases(snapshot, affected)
    standing.inputs, standing.epoch, standing.claimed = None, standing.epoch + 1, True
    standing.outputs, plan.state = plan.outputs, PlanState.CLAIMED
    standing.uses, standing.empty = sorted({*standing.uses, *plan.root.uses}), None
    standing.attempted = standing.attempted | {change.address: change.action for change in plan.changes}
    # A hotfix whose apply fails is still urgent, but what was to be replaced may have been.
    _serve(standing, [each for each in release.asked.get(plan.root.name, ()) if each.arguments])


def end_claim(snapshot: Snapshot, release: Release, plan: Plan) -> None:
    """Even a failed apply may have changed the outputs that the root's dependants read."""
    standing = snapshot.standing(plan.root.name)
    standing.claimed, standing.touched_at = False, snapshot.now
    affected = release.dependants.get(plan.root.name, ())
    for name in affected:
        dependant = snapshot.standing(name)
        dependant.epoch, dependant.outputs = dependant.epoch + 1, None
    _wake_releases(snapshot, affected)


def settle(snapshot: Snapshot, release: Release, plans: Sequence[Plan]) -> None:
    """These roots now match the release's commit."""
    whole = {plan.root.name: plan for plan in plans if not plan.partial}
    for name, plan in whole.items():
        standing = snapshot.standing(name)
        note_state(snapshot, plan)
        uses = set() if plan.root.retired else plan.root.uses
        # A pull request that retires one of those may have waited for this.
        snapshot.stale_roots |= {*standing.uses} - uses
        standing.uses = sorted(uses)
        # A root that has left the default branch meanwhile must not look applied when it returns.
        standing.inputs = plan.root.inputs if standing.tip_inputs or release.before_merge else None
        standing.commit, standing.settled_at, standing.turned_down = release.commit, snapshot.now, {}
        standing.due_at = [time for time in standing.due_at if time > plan.created_at]
        standing.attempted, standing.gap = {}, None
        _serve(standing, release.asked.get(name, ()))
        if standing.release == release.id:
            _withdraw_outputs(snapshot, standing)
            standing.release = standing.outputs = None
    pulls, kept = {pull.number for pull in release.included}, []
    for review in snapshot.reviews:
        if review.pull in pulls and review.root in whole:
            # The pull request's other roots must still learn that this part of it was never applied (R7).
            if not review.left or _covers(whole[review.root], review):
                continue
            review.spent = True
        kept.append(review)
    snapshot.reviews = kept


def _covers(plan: Plan, review: Review) -> bool:
    applied = {change.digest for change in plan.changes}
    return bool(applied) and applied >= shown_by([review])


def want(snapshot: Snapshot, roots: Collection[str]) -> None:
    """Has these roots released, although their inputs may be as last applied."""
    for name in roots:
        snapshot.standing(name).make_due(snapshot.now)
    snapshot.wake(Kind.REPOSITORY)


def end_unsaved(snapshot: Snapshot, release: Release, login: str) -> None:
    """Someone has put the states back by hand, so their roots are planned again.

    If a change that was completed comes again, they have not. So it counts as turned down.
    """
    restored = snapshot.unsaved_by(release)
    for plan in snapshot.plans_of(release):
        if plan.result and plan.result.unsaved:
            standing, done = snapshot.standing(plan.root.name), set(plan.result.completed)
            made = {
                each.digest: TurnDown(login, Stage.FAILED) for each in plan.changes if each.address in done
            }
            standing.turned_down = standing.turned_down | made
    for standing in restored:
        standing.unsaved, standing.set_aside, standing.epoch = None, None, standing.epoch + 1
    snapshot.wake_pulls(standing.name for standing in restored)


def unlock(snapshot: Snapshot, pull: int, roots: Mapping[str, Root]) -> list[str]:
    """Frees a pull request's roots. A release then offers to undo what the tip's `roots` lack."""
    freed = snapshot.locked_by([pull])
    for standing in freed:
        standing.locked_by = None
        if standing.name in roots and standing.is_due(roots[standing.name]):
            standing.make_due(snapshot.now)
    names = [standing.name for standing in freed]
    snapshot.wake_pulls(names)
    return names


def note_outputs(snapshot: Snapshot, release: Release, roots: Mapping[str, Root]) -> None:
    """Readers wait only while a root is about to change what they use, and are previewed on that."""
    read = {each.root for root in roots.values() for each in root.reads}
    for plan in snapshot.unclaimed(release):
        standing = snapshot.standing(plan.root.name)
        note_state(snapshot, plan)
        if plan.has_changes and standing.outputs != plan.outputs:
            standing.outputs = plan.outputs
            if plan.outputs.changes:
                snapshot.wake_pulls([plan.root.name])
                _wake_releases(snapshot, release.dependants.get(plan.root.name, ()))
            if plan.root.name in read:
                snapshot.wake(Kind.REPOSITORY)


def _serve(standing: Standing, requests: Collection[Asked]) -> None:
    standing.asked = [each for each in standing.asked if each not in requests]


def _withdraw_outputs(snapshot: Snapshot, standing: Standing) -> None:
    """The root is leaving its release, so the previews that were made on its outputs are stale."""
    if standing.outputs and standing.outputs.changes:
        snapshot.stale_roots.add(standing.name)


def _wake_releases(snapshot: Snapshot, roots: Collection[str]) -> None:
    """These roots have been overtaken, so they now leave the releases that they are in (R3)."""
    ids = {snapshot.standing(name).release for name in roots}
    snapshot.due |= {each.subject for each in snapshot.releases if each.id in ids}


def _note_left(snapshot: Snapshot, roots: Collection[str]) -> None:
    for review in snapshot.pending_reviews:
        review.left |= review.root in roots


def _let_go(snapshot: Snapshot, release: Release, plan: Plan, *, set_aside: bool) -> None:
    plan.retire()
    standing = snapshot.standing(plan.root.name)
    if standing.applying == release.id:
        standing.applying = None
    if standing.release == release.id:
        _withdraw_outputs(snapshot, standing)
        standing.release = None
        # What made it due after this plan, such as a fix merged during a failing apply, still gets its turn.
        if set_aside and standing.tip_inputs and not standing.became_due_after(plan.created_at):
            standing.set_aside = release.id
