"""What a release tells people of by itself."""

from plangate.policy.notices import Notice, Topic
from plangate.policy.plan import PlanState
from plangate.policy.records import Release
from plangate.policy.snapshot import Snapshot
from plangate.policy.stages import Stage


def announce(snapshot: Snapshot, release: Release) -> None:
    button, waiver = release.stage is Stage.NEEDS_BUTTON, release.stage is Stage.NEEDS_WAIVER
    waits = button or waiver or (release.stage is Stage.DISPATCHED and bool(release.reviewers))
    if release.stage is not Stage.FAILED and (release.announced or not waits):
        return
    release.announced = True
    plans = [plan for plan in snapshot.staying(release) if plan.has_changes]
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
