"""Which roots a release takes, and whom the others wait for."""

from collections.abc import Mapping
from dataclasses import dataclass

from plangate.policy import jobs
from plangate.policy.lookups import Lookups
from plangate.policy.order import goes_first
from plangate.policy.records import Release
from plangate.policy.releases import ledger, progress
from plangate.policy.releases.release_answers import answer_clicks
from plangate.policy.snapshot import Snapshot
from plangate.protocol.messages import Checkout
from plangate.source.root import Root


@dataclass(frozen=True)
class Waiting:
    # The commit of the release that is in the way, or else the environments and roots that go first.
    release: str | None = None
    first: tuple[str, ...] = ()


def run_environment(
    snapshot: Snapshot, tip: Checkout, roots: Mapping[str, Root], lookups: Lookups
) -> Waiting | None:
    """Moves the environment's release on, and begins the next when one is due."""
    progress.follow_settings(snapshot, roots)
    answer_clicks(snapshot, lookups)
    for release in snapshot.open_releases:
        progress.advance(snapshot, release, lookups)
    last = next(reversed(snapshot.own_releases), None)
    if snapshot.repository.tip != tip.commit:
        snapshot.due.add(snapshot.subject)
        return None
    if last and last.stage.active:
        changed = last.commit != tip.commit and _changed_since(snapshot, last, roots)
        return Waiting(release=last.commit) if changed else None
    if last and last.holds and last.commit == tip.commit:
        return None
    ready, first = _next_wave(snapshot, roots)
    if not ready:
        return Waiting(first=first) if first else None
    release = ledger.begin(snapshot, ready, tip, roots)
    release.job = jobs.ask_for_plans(snapshot, ready, tip, lookups, release).id
    progress.advance(snapshot, release, lookups)
    return None


def _next_wave(snapshot: Snapshot, roots: Mapping[str, Root]) -> tuple[list[Root], tuple[str, ...]]:
    behind = {name: root for name, root in roots.items() if snapshot.standing(name).is_due(root)}
    # A locked root differs from the default branch because its pull request is ahead of it.
    due = [root for name, root in behind.items() if not snapshot.standing(name).is_busy()]
    applying = [root for name, root in behind.items() if snapshot.standing(name).applying]
    environments = {root.environment.name for root in (*due, *applying)}
    own = [root for root in due if root.environment.name == snapshot.subject.key]
    first = {root.name: goes_first(root, roots, behind.keys(), environments) for root in own}
    return [root for root in own if not first[root.name]], tuple(sorted(set[str]().union(*first.values())))


def _changed_since(snapshot: Snapshot, release: Release, roots: Mapping[str, Root]) -> bool:
    carried = {plan.root.name: plan.root.inputs for plan in snapshot.plans_of(release)}
    return any(
        root.inputs != carried.get(name, snapshot.standing(name).inputs)
        for name, root in roots.items()
        if root.environment.name == release.environment_name
    )
