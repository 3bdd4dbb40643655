"""What a move of the default branch makes due."""

from collections.abc import Collection, Mapping, Sequence

from plangate.policy.pulls.judging import PullState, remember
from plangate.policy.releases import ledger
from plangate.policy.snapshot import Snapshot
from plangate.policy.subject import Kind
from plangate.source.root import Root


def outdated_pulls(snapshot: Snapshot, tip: str, heads: Mapping[int, str]) -> set[int]:
    """Of the open pull requests, given with their heads, those not yet judged against this tip."""
    judged = {(pull.number, pull.head) for pull in snapshot.pulls.values() if pull.open and pull.base == tip}
    return {number for number, _ in heads.items() - judged}


def finished_holders(snapshot: Snapshot) -> set[int]:
    """The pull requests that hold locks, have closed, and are applying nothing."""
    holders = {standing.locked_by for standing in snapshot.standings.values() if standing.locked_by}
    busy = {standing.locked_by for standing in snapshot.standings.values() if standing.applying}
    return holders - busy - {pull.number for pull in snapshot.pulls.values() if pull.open}


def follow(
    snapshot: Snapshot,
    tip: str,
    roots: Mapping[str, Root],
    closed: Sequence[PullState],
    to_unlock: Collection[int],
) -> None:
    """`closed` are the pull requests that are no longer listed as open."""
    repository = snapshot.repository
    # One that is missing from the snapshot has been recorded as closed by its own pass.
    for state in (each for each in closed if each.number in snapshot.pulls):
        remember(snapshot, state)
        snapshot.wake(Kind.PULL, state.number)
    for holder in to_unlock:
        about = snapshot.subject._replace(kind=Kind.PULL, key=str(holder))
        snapshot.audit("unlock", None, about, roots=ledger.unlock(snapshot, holder, roots))
    if repository.tip is None:
        _adopt(snapshot, tip, roots)
    repository.tip = tip
    for name, root in roots.items():
        if snapshot.standing(name).is_due(root):
            snapshot.wake(Kind.RELEASE, root.environment.name)
        if root.environment.drift:
            snapshot.wake(Kind.DRIFT, root.environment.name)
    snapshot.due |= snapshot.dormant | {each.subject for each in snapshot.releases if not each.settled}


def _adopt(snapshot: Snapshot, tip: str, roots: Mapping[str, Root]) -> None:
    """At an install, the roots that plangate has no history of count as applied."""
    for name, root in roots.items():
        standing = snapshot.standing(name)
        if standing.commit is None and not standing.epoch:
            standing.commit, standing.inputs = tip, root.inputs
    snapshot.repository.comments_read_at = snapshot.now
    snapshot.audit("adopt", None, commit=tip)
