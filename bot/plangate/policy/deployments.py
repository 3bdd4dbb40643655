"""The answer to a run that asks the deployment protection rule. It only stops a job sooner than its claim."""

from collections.abc import Mapping
from enum import Enum, auto

from plangate.config.settings import Settings
from plangate.policy.approval import Refused
from plangate.policy.lookups import Lookups
from plangate.policy.records import Job, JobState
from plangate.policy.releases import progress
from plangate.policy.snapshot import Snapshot
from plangate.source.root import Root


class Ruling(Enum):
    PLAN = auto()
    APPLY = auto()
    UNLOCK = auto()
    OTHER_ALLOWED = auto()
    NOT_WANTED = auto()
    OTHER = auto()
    OTHER_DURING_RELEASE = auto()


APPROVING = (Ruling.PLAN, Ruling.APPLY, Ruling.UNLOCK, Ruling.OTHER_ALLOWED)


def own_run(
    snapshot: Snapshot, job: Job | None, run_id: int, attempt: int, github_environment: str, lookups: Lookups
) -> Ruling | Refused:
    """For a run whose title names one of the snapshot's jobs."""
    if job is None or job.state is not JobState.OPEN or (job.run_id, attempt) != (run_id, 1):
        return Ruling.NOT_WANTED
    if github_environment.lower() != (job.github_environment or "").lower():
        return Ruling.NOT_WANTED
    if job.kind == "plan":
        return Ruling.PLAN
    if job.kind == "unlock":
        return Ruling.UNLOCK
    release = next((each for each in snapshot.open_releases if each.job == job.id), None)
    if release is None:
        return Ruling.NOT_WANTED
    if refused := progress.may_run(progress.approval_facts(snapshot, release, lookups), job):
        release.refused = refused
        snapshot.due.add(release.subject)
    return refused or Ruling.APPLY


def other_run(
    snapshot: Snapshot, github_environment: str, roots: Mapping[str, Root], settings: Settings
) -> Ruling:
    guarded = {
        environment
        for environment in (root.environment for root in roots.values())
        if github_environment.lower()
        in (str(environment.plans_under).lower(), str(environment.applies_under).lower())
    } or {settings.environment(github_environment)}
    if any(environment.other_workflows != "allow" for environment in guarded):
        return Ruling.OTHER
    releasing = {release.environment_name for release in snapshot.releases if release.stage.active}
    busy = any(environment.name in releasing for environment in guarded)
    return Ruling.OTHER_DURING_RELEASE if busy else Ruling.OTHER_ALLOWED
