"""Applying a pull request's own plans, and merging it afterwards."""

from collections import defaultdict
from collections.abc import Mapping

from plangate.github import merging
from plangate.github.client import GitHubError
from plangate.passes.context import Visit
from plangate.passes.pulls import pull_plans
from plangate.passes.pulls.known import is_gated, read_pull
from plangate.passes.pulls.scene import PullScene
from plangate.passes.releases import ledger, progress
from plangate.policy import gate
from plangate.policy.approval import Objection, Refused
from plangate.policy.before_merge import Choice, Readiness, Unmet, Want, choose
from plangate.policy.gate import Verdict
from plangate.policy.plan import Plan
from plangate.policy.release import Included, Stage
from plangate.review.checks import pull_comment, refusals
from plangate.store.records import Records
from plangate.store.tables import PlanRow, ReleaseRow, RequestRow

# GitHub can take a moment to count a check that has only just passed.
MERGE_ATTEMPTS = 4
MERGE_PAUSE_SECONDS = 15


async def apply(
    records: Records,
    scene: PullScene,
    request: RequestRow,
    asked: Mapping[str, str | None],
    readiness: Readiness,
) -> Choice:
    """Begins a release for each environment that has plans to apply."""
    verdict, choice = await _choose(records, scene, asked, readiness)
    busy = {release.environment_name for release in await records.active_releases(request.subject)}
    if under_way := [plan.root.name for plan in choice.plans if plan.root.environment.name in busy]:
        return Choice((), (Unmet(Want.UNDER_WAY, tuple(under_way)),))
    too_old = {name for unmet in choice.unmet if unmet.want is Want.TOO_OLD for name in unmet.names}
    for row in await records.live_plans(request.subject):
        if row.root.name in too_old and not row.release:
            row.retire()

    by_environment: dict[str, list[Plan]] = defaultdict(list)
    for plan in choice.plans:
        by_environment[plan.root.environment.name].append(plan)
    for chosen in by_environment.values():
        roots = [scene.roots[plan.root.name] for plan in chosen]
        release = await progress.begin(records, request.subject, roots, scene.checkout, scene.everything)
        by = {login for facts in verdict.roots if facts.root in roots for login in facts.acknowledged_by}
        release.included = [
            Included(number=scene.pull.number, author=scene.pull.author, acknowledged_by=tuple(sorted(by)))
        ]
        release.stage, release.pressed_by, release.command = (
            Stage.NEEDS_BUTTON,
            request.login,
            request.command,
        )
        release.expires_at = min(release.expires_at, *(plan.expires_at for plan in chosen))
        release.locks = [name for name, root in scene.roots.items() if root.environment.apply != "never"]
        release.bases = {root.name: scene.tip for root in roots}
        for plan in chosen:
            (await records.get(PlanRow, plan.id)).release = release.id
    return choice


async def recheck(visit: Visit, release: ReleaseRow) -> Refused | None:
    """For the first claim: all that was asked of the request must still hold."""
    tip = await visit.tip()
    pull = await read_pull(visit, visit.subject.pulls[0])
    if not is_gated(pull, visit) or pull.head.sha != release.commit:
        return Refused(Objection.NOT_READY, reasons=(refusals.PULL_MOVED,))
    scene, readiness = await PullScene.of(visit, tip, pull), await merging.readiness(visit.api, pull)
    await progress.follow_settings(visit, scene.everything)
    async with visit.records() as records:
        if (await records.get(ReleaseRow, release.id)).stage is not Stage.DISPATCHED:
            # Another leg has made the first claim meanwhile.
            return None
        asked = {row.root.name: row.id for row in await records.release_plans(release.id)}
        _, choice = await _choose(records, scene, asked, readiness)
    if choice.unmet:
        return Refused(Objection.NOT_READY, reasons=tuple(map(refusals.need, choice.unmet)))
    return (
        None
        if len(choice.plans) == len(asked)
        else Refused(Objection.NOT_READY, reasons=(refusals.PULL_MOVED,))
    )


async def drop_outdated(records: Records, scene: PullScene | None, visit: Visit) -> None:
    """Ends the releases that have claimed nothing and are not for the pull request as it is now."""
    for release in await records.active_releases(visit.subject):
        rows = await records.release_plans(release.id)
        current = (
            scene is not None
            and scene.head == release.commit
            and all(
                row.live and (root := scene.to_plan.get(row.root.name)) and root.inputs == row.root.inputs
                for row in rows
            )
        )
        if not current and release.stage is not Stage.APPLYING:
            await ledger.move(records, release, Stage.REPLACED)


async def automerge(scene: PullScene, verdict: Verdict, notices: list[str]) -> float | None:
    """Merges the head that was applied. Gives the seconds after which to try again, or adds a notice."""
    applied = [facts.root for facts in verdict.roots if facts.settled]
    if verdict.obstacles or not applied or not all(root.environment.automerge for root in applied):
        return None
    visit = scene.visit
    async with visit.records() as records:
        release = await records.last_release(visit.subject, stage=Stage.APPLIED)
    if not (release and release.commit == scene.head and release.command and release.command.automerge):
        return None
    if release.merge_attempts < MERGE_ATTEMPTS:
        try:
            await merging.merge(visit.api, scene.pull, release.command.merge_method)
            attempts, failure = MERGE_ATTEMPTS, None
        except GitHubError as error:
            if not error.refused:
                raise
            attempts, failure = release.merge_attempts + 1, str(error)
        async with visit.records() as records:
            release = await records.get(ReleaseRow, release.id)
            release.merge_attempts, release.merge_error = attempts, failure
            if failure is None:
                records.audit(visit.subject, "merge", None, commit=scene.head)
    if release.merge_attempts < MERGE_ATTEMPTS:
        return MERGE_PAUSE_SECONDS
    if release.merge_error:
        notices.append(pull_comment.merge_failed(release.merge_error))
    return None


async def _choose(
    records: Records, scene: PullScene, asked: Mapping[str, str | None], readiness: Readiness
) -> tuple[Verdict, Choice]:
    history = await records.requests(scene.visit.subject)
    verdict = gate.decide(await pull_plans.gather(records, scene, history, {}), scene.obstacles)
    return verdict, choose(verdict, asked, scene.everything, readiness, records.now)
