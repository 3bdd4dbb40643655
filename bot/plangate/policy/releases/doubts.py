"""Changes that were reviewed, and need the Apply button all the same (R4 and R7)."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from plangate.policy.plan import Plan
from plangate.policy.precedence import ancestors
from plangate.policy.release_records import Release
from plangate.policy.snapshot import Snapshot
from plangate.source.root import Root


def note_turned_down(snapshot: Snapshot, release: Release) -> None:
    """A change that was rejected or discarded has lost its review, whoever has reviewed it since."""
    for plan in snapshot.staying(release):
        earlier = snapshot.standing(plan.root.name).turned_down
        changes = plan.changes if earlier else ()
        if again := {change.digest: earlier[change.digest] for change in changes if change.digest in earlier}:
            release.turned_down = release.turned_down | {plan.root.name: again}


def note_half_moves(snapshot: Snapshot, release: Release, roots: Mapping[str, Root]) -> None:
    """A pull request may destroy in one root what it creates in another, which is safe only if both apply."""
    plans = {plan.root.name: plan for plan in snapshot.staying(release) if plan.has_changes}
    began_with = {plan.root.name for plan in snapshot.plans_of(release)}
    dropped: dict[int, set[str]] = defaultdict(set)
    shown = {(review.pull, review.root): review.digests for review in snapshot.reviews}
    for review in (each for each in snapshot.reviews if each.changed and each.root not in plans):
        root = roots.get(review.root)
        stopped = review.left or not root or (not review.spent and _is_stuck(snapshot, root, roots))
        # Nothing tells which environment a root was in that is gone, so it counts in each.
        here = not root or root.environment.name == release.environment_name or review.root in began_with
        if stopped and here:
            dropped[review.pull].add(review.root)
    known = set(release.missing)
    for pull in release.included:
        own = {name: plan for name, plan in plans.items() if pull.carries([name]) and not plan.state.claimed}
        new = dropped[pull.number] - known
        destroying = [p for n, p in own.items() if _destroys(p, shown.get((pull.number, n), ()), release)]
        if new and destroying:
            release.missing = sorted({*release.missing, *new})
            for plan in destroying:
                plan.half_a_move = True


def _destroys(plan: Plan, shown: Iterable[str], release: Release) -> bool:
    """A destruction that only other pull requests showed is no half of the one that showed these digests."""
    own = {*shown, *release.unreviewed.get(plan.root.name, ())}
    return any(change.destructive and change.digest in own for change in plan.notable)


def _is_stuck(snapshot: Snapshot, root: Root, roots: Mapping[str, Root]) -> bool:
    """Whether its turn comes only after a person has done something."""
    names = root.name, *ancestors(root, roots)
    standings = [snapshot.standings.get(name) for name in names]
    held = snapshot.holds_on(roots[name] for name in names if name in roots)
    return bool(held) or any(each and (each.locked_by or each.set_aside) for each in standings)
