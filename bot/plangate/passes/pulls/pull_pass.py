"""One pass over a pull request: read the facts, ask for the plans that are missing, write the verdict."""

import logging
from collections.abc import Awaitable, Sequence

from plangate.github.client import GitHubError
from plangate.github.models import PullRequest
from plangate.passes import check_runs, comments, jobs
from plangate.passes.context import Visit
from plangate.passes.pulls import automerge, comment_commands, pull_output, pull_plans, pull_requests
from plangate.passes.pulls.known import is_gated, read_pull, remember
from plangate.passes.pulls.scene import PullScene
from plangate.passes.releases import progress
from plangate.passes.releases import release_output as apply_checks
from plangate.passes.releases import release_requests as release_requests
from plangate.policy import gate
from plangate.policy.commands import Verb
from plangate.policy.release import Stage
from plangate.review.checks import pull_comment
from plangate.review.checks.check import GATE
from plangate.review.checks.gate_check import broken_gate, gate_check
from plangate.store.subject import Kind
from plangate.store.tables import RequestRow

log = logging.getLogger(__name__)


async def reconcile(visit: Visit) -> float | None:
    # The tip first: if it holds this pull request's merge, the pull request is then seen closed.
    tip = await visit.tip()
    history = await comment_commands.history(visit)
    waiting = await comment_commands.admit(visit, tip, history)
    pull = await read_pull(visit, visit.subject.pulls[0])
    async with visit.records() as records:
        row = await remember(records, pull, is_gated(pull, visit))
        if (await records.repository()).tip != tip:
            records.due(Kind.REPOSITORY)
        releasing = bool(await records.unsettled_releases(visit.subject))
    if any(request.offer.release for request in waiting):
        await release_requests.answer(visit)
    scene = await PullScene.of(visit, tip, pull) if row.open else None
    await (pull_requests.answer(scene, waiting) if scene else pull_requests.answer_closed(visit, waiting))
    if any(request.answered_at is None for request in history):
        history = await comment_commands.history(visit)
    if scene:
        releasing |= any(each.command.verb is Verb.APPLY or each.offer.release for each in waiting)
        again_in = await _judge(scene, history, releasing)
    else:
        again_in = await _close(visit, pull)
    return jobs.soonest(again_in, await _aside(comment_commands.reply(visit, history)))


async def give_up(visit: Visit, error: str) -> None:
    """Shuts the gate of a pull request whose passes keep failing, unless an admin opens it."""
    pull: PullRequest | None
    try:
        pull = await read_pull(visit, visit.subject.pulls[0])
    except GitHubError:
        # This may be the very read that keeps failing.
        pull = next(
            (each for each in await visit.api.open_pulls() if each.number in visit.subject.pulls), None
        )
    if pull and is_gated(pull, visit):
        async with visit.records() as records:
            waiting = await records.unanswered(visit.subject)
        for request in waiting:
            if (request.command.trigger, request.command.verb) == ("plangate", Verb.OVERRIDE):
                await pull_requests.answer_override(visit, pull, request)
        history = await comment_commands.history(visit)
        override = pull_requests.override(history, pull.head.sha)
        opened = override and gate_check(gate.decide((), (), override), pull.head.sha)
        await check_runs.publish(visit, GATE, opened or broken_gate(pull.head.sha, error))
        await _aside(comment_commands.reply(visit, history))


async def _judge(scene: PullScene, history: Sequence[RequestRow], releasing: bool) -> float | None:
    visit = scene.visit
    again_in = None
    in_use: list[tuple[str, str]] = []
    if releasing:
        await progress.follow_settings(visit, scene.everything)
        again_in, in_use = await _move_releases(visit, scene)

    hindrances = await pull_plans.refresh(scene, history)
    again_in = jobs.soonest(again_in, await jobs.supervise(visit))
    async with visit.records() as records:
        roots = await pull_plans.gather(records, scene, history, hindrances)
        verdict = gate.decide(roots, scene.obstacles, pull_requests.override(history, scene.head))
        # On record for the release before the gate can pass.
        await pull_plans.record_reviews(records, scene, verdict)
        backdrop = await pull_output.read_backdrop(records, scene, history)
    environments, notices = await pull_output.publish_checks(scene, verdict, backdrop, in_use)
    merging = await _aside(automerge.automerge(scene, verdict, notices))
    return jobs.soonest(
        again_in, merging, await _aside(pull_output.publish_comment(scene, verdict, environments, notices))
    )


async def _aside(work: Awaitable[float | None]) -> float | None:
    """For what follows the verdict. A comment that cannot be written must not count against the gate."""
    try:
        return await work
    except GitHubError as error:
        log.warning("%s", error)
        return None if error.refused else error.retry_after or jobs.LOOK_AGAIN_SECONDS


async def _move_releases(visit: Visit, scene: PullScene | None) -> tuple[float | None, list[tuple[str, str]]]:
    async with visit.records() as records:
        await automerge.drop_outdated(records, scene, visit)
        active = await records.active_releases(visit.subject)
    return await progress.advance(visit) if active else None, await apply_checks.publish(visit)


async def _close(visit: Visit, pull: PullRequest) -> float | None:
    """It is merged, closed, or no longer into the default branch. An apply that has begun goes on."""
    again_in, in_use = await _move_releases(visit, None)
    async with visit.records() as records:
        row = await remember(records, pull, gated=False)
        for plan in await records.live_plans(visit.subject):
            if not plan.release:
                plan.retire()
        await jobs.drop_needless(records, visit.subject)
        for review in await records.reviews(pull.number):
            if review.spent or row.merge_commit is None:
                await records.session.delete(review)
        held = [root for root in await records.locked_roots() if root.locked_by == pull.number]
        if held and not any(root.applying for root in held):
            # Locks are freed there, together with the move to the tip that has the merge.
            records.due(Kind.REPOSITORY)
        gated = any(
            c.name == GATE and c.commit == row.head for c in await records.subject_checks(visit.subject)
        )
        applied = [
            await records.last_release(visit.subject, stage=stage) for stage in (Stage.APPLIED, Stage.FAILED)
        ]
    again_in = jobs.soonest(again_in, await jobs.supervise(visit))

    why = "The pull request is no longer open into the default branch."
    if gated and row.merge_commit is None:
        # A pass left standing would count again the moment it is reopened or retargeted, however stale.
        await check_runs.abandon(visit, GATE, row.head, why)
    await check_runs.end_others(visit, in_use, why)
    if row.comment_digest is not None or row.receipts:
        merged, receipts = row.merge_commit is not None, list(row.receipts.values())
        body = pull_comment.once_closed(merged, any(applied), row.head, row.plans_text, receipts)
        again_in = jobs.soonest(again_in, await _aside(comments.publish(visit, row, body)))
    return again_in
