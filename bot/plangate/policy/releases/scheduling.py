"""Which roots start a release, which leave one, and whom the others wait for (R2, R3, R5 and R6)."""

import math
from collections import defaultdict
from collections.abc import Mapping, Set
from dataclasses import dataclass, field

from plangate.config.rules import Environment
from plangate.policy.order import ancestors
from plangate.policy.plan import Departure, Plan
from plangate.policy.records import Release
from plangate.policy.snapshot import Snapshot
from plangate.policy.standing import Standing
from plangate.source.root import Root


@dataclass(frozen=True, kw_only=True)
class Wait:
    # The pull request that has locked the root.
    lock: int | None = None
    # An earlier release has the root still.
    earlier_release: bool = False
    dependencies: tuple[str, ...] = ()
    environments: tuple[str, ...] = ()


@dataclass
class _Backlog:
    """What one environment has still to apply, as the environments after it count that."""

    since: float = math.inf
    # The pull requests that changed a root which is locked or turned down.
    stalled_pulls: set[int] = field(default_factory=set)


def schedule(snapshot: Snapshot, roots: Mapping[str, Root]) -> tuple[list[Root], dict[str, Wait]]:
    """Gives the roots of the snapshot's environment that start and that wait. `roots` are the tip's."""
    due = {
        name: snapshot.standing(name) for name, root in roots.items() if snapshot.standing(name).is_due(root)
    }
    pulls: dict[str, set[int]] = defaultdict(set)
    for review in snapshot.pending_reviews:
        pulls[review.root].add(review.pull)
    backlogs = _backlogs(due, roots, pulls)
    open_here = {release.id: release.created_at for release in snapshot.open_releases}
    # A root that has been applied can still have dependants to hold back, until its release ends.
    unfinished = due.keys() | {name for name, standing in snapshot.standings.items() if standing.applying}

    starting, waiting = [], {}
    for name, standing in due.items():
        root = roots[name]
        since = open_here.get(standing.release or "")
        in_hand = since is not None and not (standing.claimed and standing.became_due_after(since))
        # A locked root differs from the tip because its pull request is ahead, which alone is no wait.
        only_ahead = standing.locked_by is not None and not standing.due_at
        if root.environment.name != snapshot.subject.key or in_hand or standing.set_aside or only_ahead:
            continue
        latest = max(standing.due_at, default=snapshot.now)
        wait = Wait(
            lock=standing.locked_by,
            earlier_release=bool(standing.release or standing.applying) and standing.locked_by is None,
            dependencies=tuple(sorted(unfinished & ancestors(root, roots))),
            environments=tuple(
                each for each in root.environment.after if _holds_up(backlogs[each], latest, pulls[name])
            ),
        )
        if wait == Wait():
            starting.append(root)
        else:
            waiting[name] = wait
    return starting, waiting


def departures(snapshot: Snapshot, release: Release, roots: Mapping[str, Root]) -> dict[str, Departure]:
    """By plan, why its root must leave the release."""
    return {
        plan.id: departure
        for plan in snapshot.unclaimed(release)
        if (departure := why_leave(snapshot, plan, roots.get(plan.root.name)))
    }


def why_leave(snapshot: Snapshot, plan: Plan, now: Root | None) -> Departure | None:
    """`now` is the plan's root as the tip has it."""
    if now is None:
        return Departure.REMOVED
    then, standing = plan.root, snapshot.standing(now.name)
    # The first row that holds gives the cause.
    rows = [
        (now.environment.name != then.environment.name, Departure.MOVED),
        (now.inputs != then.inputs, Departure.INPUTS),
        (_approval_rules(now.environment) != _approval_rules(then.environment), Departure.RULES),
        (now.policy_digest != then.policy_digest, Departure.POLICIES),
        (standing.locked_by is not None, Departure.LOCKED),
        (standing.epoch != plan.epoch, Departure.OVERTAKEN),
        (any(snapshot.standing(name).claimed for name in now.depends_on), Departure.OVERTAKEN),
    ]
    return next((departure for holds, departure in rows if holds), None)


def _approval_rules(environment: Environment) -> object:
    people = ({name.lower() for name in each} for each in (environment.approvers, environment.policy_owners))
    return (
        environment.github_environment,
        environment.apply,
        environment.approval,
        environment.self_approval,
        *people,
    )


def _backlogs(
    due: Mapping[str, Standing], roots: Mapping[str, Root], pulls: Mapping[str, Set[int]]
) -> dict[str, _Backlog]:
    backlogs: dict[str, _Backlog] = defaultdict(_Backlog)
    for name, standing in due.items():
        backlog = backlogs[roots[name].environment.name]
        if standing.locked_by is not None or (standing.set_aside and standing.turned_down):
            backlog.stalled_pulls |= pulls.get(name, set())
        else:
            backlog.since = min(backlog.since, min(standing.due_at, default=0))
    return backlogs


def _holds_up(backlog: _Backlog, latest_change: float, pulls: Set[int]) -> bool:
    """What became due after a root's own latest change does not count, so a busy dev cannot starve prod."""
    return backlog.since <= latest_change or not backlog.stalled_pulls.isdisjoint(pulls)
