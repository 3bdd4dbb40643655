"""Whom a retired root waits for (R8), and what is known of a state's being empty."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from plangate.policy.plan import Plan, PlanState
from plangate.policy.snapshot import Snapshot
from plangate.policy.stages import Stage
from plangate.policy.standing import Empty
from plangate.source.discovery.indexed_tree import reachable
from plangate.source.root import Root


def holding_back(snapshot: Snapshot, roots: Mapping[str, Root]) -> dict[str, set[str]]:
    """By retired root, all that depend on it at the tip or as last applied. `roots` are the tip's."""
    found = defaultdict(set, to_apply_first(snapshot, roots, {}))
    retired = {name for name, root in roots.items() if root.retired}
    for name, root in roots.items() if retired else ():
        for used in () if root.retired else root.uses & retired:
            found[used].add(name)
    return dict(found)


def to_apply_first(
    snapshot: Snapshot, roots: Mapping[str, Root], renamed: Mapping[str, str], idle: Collection[str] = ()
) -> dict[str, set[str]]:
    """By retired root, those that depend on it until they are applied.

    A pull request gives the `renamed` roots new names, and has nothing to apply in the `idle` ones.
    """
    retired = {name for name, root in roots.items() if root.retired}
    found: dict[str, set[str]] = {}
    for name, uses in _unapplied_uses(snapshot, roots, renamed) if retired else ():
        for used in () if name in idle else sorted(retired.intersection(uses)):
            # A dependency may have been turned round since the last apply, and then the older one holds.
            if used not in reachable([name], lambda each: found.get(each, ())):
                found.setdefault(used, set()).add(name)
    return found


def _unapplied_uses(
    snapshot: Snapshot, roots: Mapping[str, Root], renamed: Mapping[str, str]
) -> Iterator[tuple[str, Collection[str]]]:
    """First what roots used when they were last applied, and then what the retired ones use now."""
    for old, standing in sorted(snapshot.standings.items()):
        name = renamed.get(old, old)
        # A pull request may have applied a root that the default branch does not have.
        if snapshot.standing(name).is_due(roots[name]) if name in roots else standing.locked_by:
            yield name, [renamed.get(used, used) for used in standing.uses]
    for name, root in roots.items():
        standing = snapshot.standing(name)
        # Where plangate does not apply, only deleting the root says that it is gone.
        remains = root.environment.apply == "never" or standing.is_due(root)
        if root.retired and remains and not standing.is_destroyed(root):
            yield name, root.uses


def note_state(snapshot: Snapshot, plan: Plan) -> None:
    """Takes a plan that no claim has overtaken, or one that has just been applied in full."""
    root, report, standing = plan.root, plan.report, snapshot.standing(plan.root.name)
    if report is None or plan.failed:
        return
    applied = plan.state is PlanState.APPLIED
    done = applied or not plan.has_changes
    # Someone may have said that an unsaved state is back when it is not.
    lost = not done and any(who.stage is Stage.FAILED for who in standing.turned_down.values())
    is_watched = bool(standing.tip_inputs or standing.locked_by) and root.environment.apply != "never"
    is_empty = report.empty_after if applied else report.empty_before
    known = is_empty and is_watched and not (lost or report.ephemeral_state)
    found = Empty(root.state or root.inputs, destroyed=root.retired and done) if known else None
    if found != standing.empty:
        standing.empty = found
        snapshot.stale_roots.add(root.name)
