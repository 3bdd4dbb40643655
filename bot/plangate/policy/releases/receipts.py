"""Handing a release's receipt to its pull requests."""

from plangate.policy.snapshot import Snapshot
from plangate.policy.stages import Stage
from plangate.policy.subject import Kind

MOST_RECEIPTS = 6


def shown(snapshot: Snapshot, release_id: str, stage: Stage, receipt: str) -> bool:
    """GitHub shows the release at this stage. Tells whether that changes any record."""
    release = snapshot.release(release_id)
    if release is None:
        return False
    changed, release.settled = not stage.active, not stage.active
    if stage in (Stage.PLANNING, Stage.APPLYING):
        return changed
    # A release that touched nothing keeps its place in the comment only until its environment's next.
    lasting = any(plan.state.claimed for plan in snapshot.plans_of(release))
    key, text = release.id if lasting else release.environment_name, stage is not Stage.REPLACED and receipt
    for included in release.included:
        pull = snapshot.pulls.get(included.number)
        if pull and pull.receipts.get(key, False) != text:
            others = [
                each for each in pull.receipts.items() if each[0] not in (key, release.environment_name)
            ]
            pull.receipts = dict([*([(key, text)] if text else []), *others][:MOST_RECEIPTS])
            snapshot.wake(Kind.PULL, pull.number)
            changed = True
    return changed
