"""What a release tells people of by itself: in the chat, and in a comment that mentions them."""

from dataclasses import dataclass

from plangate.policy import jobs
from plangate.policy.gist import Gist
from plangate.policy.lookups import Lookups
from plangate.policy.notices import Notice, Topic
from plangate.policy.plan import Plan, PlanState
from plangate.policy.release_records import Release
from plangate.policy.snapshot import Snapshot
from plangate.policy.stages import Stage

PATIENCE_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Audience:
    # Logins and teams.
    people: list[str]
    # The comment goes on the first of these that takes it, or else on the release's commit.
    pulls: list[int]


def announce(snapshot: Snapshot, release: Release) -> None:
    """For a release that has just moved. That also withdraws a reminder which has not been written yet."""
    release.to_mention = None
    if release.stage is Stage.FAILED:
        release.to_mention = Topic.FAILED
        _notify(snapshot, release, Topic.FAILED)
    elif _may_wait(release) and not release.announced:
        release.announced = True
        _notify(snapshot, release, Topic.WAITING)


def remind(snapshot: Snapshot, release: Release, lookups: Lookups) -> None:
    if release.reminded or not _may_wait(release):
        return
    if snapshot.now < (due := release.changed_at + PATIENCE_SECONDS):
        snapshot.timers.append(due)
    elif not _reviewed_by(snapshot, release, lookups):
        release.reminded, release.to_mention = True, Topic.REMINDER
        _notify(snapshot, release, Topic.REMINDER)


def audience(snapshot: Snapshot, release: Release, lookups: Lookups) -> Audience:
    roots = [plan.root.name for plan in _unapplied(snapshot, release)]
    failed = [plan.root.name for plan in snapshot.staying(release) if plan.state.unfinished]
    pulls = sorted(release.carrying(roots), key=lambda pull: (not pull.carries(failed), -pull.number))
    authors = [login for pull in pulls for login in (pull.author, *pull.pushers)]
    askers = [each.login for root in roots for each in release.asked.get(root, ())]
    if release.to_mention is Topic.FAILED:
        # An approval is on the release only from its first claim on, and a job can fail before that.
        approvers = release.approved_by or _reviewed_by(snapshot, release, lookups)
        people = [*approvers, *filter(None, [release.pressed_by]), *askers, *authors]
    else:
        barred = {login.lower() for login in release.authors if release.authors_barred}
        # Where any writer may act, the authors are the ones to find one.
        people = [each for each in _awaited(release) if each.lower() not in barred] or [*askers, *authors]
    return Audience(people, [pull.number for pull in pulls])


def _may_wait(release: Release) -> bool:
    held = release.stage is Stage.DISPATCHED and bool(release.reviewers)
    return held or release.stage in (Stage.NEEDS_BUTTON, Stage.NEEDS_WAIVER)


def _awaited(release: Release) -> list[str]:
    if release.stage is Stage.NEEDS_WAIVER:
        return list(release.environment.policy_owners)
    pressers = release.environment.approvers if release.stage is Stage.NEEDS_BUTTON else ()
    return list(pressers or release.reviewers)


def _reviewed_by(snapshot: Snapshot, release: Release, lookups: Lookups) -> list[str]:
    """Who has approved its run in GitHub's dialog."""
    job = snapshot.jobs.get(release.job or "")
    return jobs.reviewed_by(job, "approved", lookups) if job and job.kind == "apply" else []


def _unapplied(snapshot: Snapshot, release: Release) -> list[Plan]:
    return [p for p in snapshot.staying(release) if p.has_changes and p.state is not PlanState.APPLIED]


def _notify(snapshot: Snapshot, release: Release, topic: Topic) -> None:
    plans = _unapplied(snapshot, release)
    plans = [plan for plan in plans if plan.state.unfinished] or plans
    roots = [plan.root.name for plan in plans]
    notice = Notice(
        topic=topic,
        environment=release.environment_name,
        commit=release.commit,
        roots=roots,
        pulls=[pull.number for pull in release.carrying(roots)],
        gist=None if topic is Topic.FAILED else Gist.of(plans),
        waiver=release.stage is Stage.NEEDS_WAIVER,
        button=release.stage is Stage.NEEDS_BUTTON,
        reviewers=release.reviewers,
    )
    snapshot.notices.append(notice)
