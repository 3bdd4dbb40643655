"""Writing a pull request's plan checks, gate and comment."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import select

from plangate.passes import analysis, check_runs, comments
from plangate.passes.pulls.scene import PullScene, Scene
from plangate.policy.commands import Verb
from plangate.policy.gate import RootFacts, Verdict
from plangate.review.checks import plan_check, pull_comment
from plangate.review.checks.check import GATE, Check, plan_check_name
from plangate.review.checks.gate_check import (
    gate_check,
    group_check,
    settings_annotations,
    settings_notice,
    still_applied,
)
from plangate.review.output import Output
from plangate.review.report.page_lines import Links
from plangate.store.records import Records
from plangate.store.tables import JobRow, PlanRow, PullRow, RequestRow


@dataclass(frozen=True)
class Backdrop:
    """What the checks show besides the verdict. It is read in the verdict's transaction."""

    # By plan.
    runs: Mapping[str, int | None]
    # Those since the pull request last moved.
    requests: Sequence[RequestRow] = ()
    locked: Sequence[str] = ()


async def read_backdrop(records: Records, scene: Scene, history: Sequence[RequestRow]) -> Backdrop:
    query = (
        select(PlanRow.id, JobRow.run_id)
        .join(JobRow, JobRow.id == PlanRow.job)
        .where(PlanRow.subject == scene.visit.subject, PlanRow.live.is_(True))
    )
    runs = {row.id: row.run_id for row in await records.session.execute(query)}
    if not isinstance(scene, PullScene):
        return Backdrop(runs)
    pull = await records.get(PullRow, (records.repository_id, scene.pull.number))
    return Backdrop(
        runs,
        [request for request in history if (request.answered_at or 0) >= pull.moved_at],
        [row.name for row in await records.locked_roots() if row.locked_by == pull.number],
    )


async def publish_checks(
    scene: Scene, verdict: Verdict, backdrop: Backdrop, in_use: Sequence[tuple[str, str]] = ()
) -> tuple[list["EnvironmentPlans"], list[str]]:
    """Ends every other running check but those `in_use`. Gives the plans and notices, for the comment."""
    visit = scene.visit
    environments = _environments(scene, verdict, backdrop.runs)
    heard, notices = _answers(backdrop.requests)
    if (reverted := [name for name in backdrop.locked if name not in scene.roots]) and not scene.obstacles:
        notices.append(still_applied(reverted))
    if scene.survey.error and verdict.roots:
        notices.insert(0, settings_notice(scene.survey.error))
    if isinstance(scene, PullScene):
        gate = gate_check(verdict, scene.head, notices, settings_annotations(scene.proposal.error))
    else:
        gate = group_check(verdict, scene.head)

    # A stale pass is withdrawn first, but a verdict comes only after the plans that it rests on.
    if gate.conclusion is None:
        await check_runs.publish(visit, GATE, gate)
    for each in environments:
        await check_runs.publish_lazily(visit, each.check_name, scene.head, each.basis, each.check)
    if gate.conclusion is not None:
        await check_runs.publish(visit, GATE, gate, salt=heard)
    current = [(name, scene.head) for name in (GATE, *(each.check_name for each in environments))]
    await check_runs.end_others(visit, [*current, *in_use], "A newer commit or plan has taken its place.")
    return environments, notices


async def publish_comment(
    scene: PullScene, verdict: Verdict, environments: Sequence["EnvironmentPlans"], notices: Sequence[str]
) -> None:
    visit, key = scene.visit, (scene.visit.subject.repository, scene.pull.number)
    async with visit.records() as records:
        row = await records.get(PullRow, key)
        row.base = scene.tip
    # The comment waits for a verdict: GitHub mails its first text to everyone, and no edit.
    if row.comment_digest is None and not (verdict.roots and verdict.conclusion):
        return
    basis = check_runs.digest([each.basis for each in environments], [facts.shown for facts in verdict.roots])
    if row.plans_basis != basis:
        texts = {each.name: (await each.render())[1] for each in environments if each.reported}
        async with visit.records() as records:
            row = await records.get(PullRow, key)
            row.plans_text, row.plans_basis = pull_comment.plans_text(texts, verdict), basis
    body = pull_comment.while_open(verdict, scene.head, row.plans_text, list(row.receipts.values()), notices)
    await comments.publish(visit, row, body)


class EnvironmentPlans:
    """Rendered at most once in a pass, and only if something has to be written."""

    def __init__(
        self, scene: Scene, roots: Sequence[RootFacts], run_id: int | None, comment_bytes: int
    ) -> None:
        self._scene = scene
        self._roots = roots
        self._run_url = scene.visit.run_url(run_id)
        self._comment_bytes = comment_bytes
        self._rendered: tuple[Output, str] | None = None
        self.name = roots[0].root.environment.name
        self.check_name = plan_check_name(self.name)
        self.reported = all(facts.plan and facts.plan.report for facts in roots)
        plans = [(facts.plan and facts.plan.id, facts.root.review) for facts in roots]
        self.basis = check_runs.digest(scene.head, plans, self.reported or run_id)

    async def check(self) -> Check:
        if not self.reported:
            return plan_check.planning(self._roots, self._scene.head, self._run_url)
        return plan_check.planned(self._roots, self._scene.head, (await self.render())[0], self._run_url)

    async def render(self) -> tuple[Output, str]:
        if self._rendered is None:
            visit, tip, head = self._scene.visit, self._scene.tip, self._scene.head
            roots = [
                analysis.Reviewed(facts.root, facts.plan.report, facts.selected.why, tip)
                for facts in self._roots
                if facts.plan and facts.plan.report
            ]
            links = Links(head=f"{visit.url}/blob/{head}", base=f"{visit.url}/blob/{tip}", run=self._run_url)
            self._rendered = await visit.read(
                visit.merging(tip, head), analysis.pull_plans, tip, head, roots, links, self._comment_bytes
            )
        return self._rendered


def _environments(scene: Scene, verdict: Verdict, runs: Mapping[str, int | None]) -> list[EnvironmentPlans]:
    grouped: dict[str, list[RootFacts]] = defaultdict(list)
    for facts in verdict.roots:
        if facts.plan:
            grouped[facts.root.environment.name].append(facts)
    found = []
    for _, roots in sorted(grouped.items()):
        newest = max((facts.plan for facts in roots if facts.plan), key=lambda plan: plan.created_at)
        found.append(
            EnvironmentPlans(scene, roots, runs[newest.id], pull_comment.PLANS_BYTES // len(grouped))
        )
    return found


def _answers(requests: Sequence[RequestRow]) -> tuple[int | None, list[str]]:
    """The last Re-plan that was pressed, and the clicks refused since the last request that was granted."""
    heard = None
    notices: list[str] = []
    for request in requests:
        if request.accepted and not request.refusals:
            notices = []
            heard = request.id if request.command.verb is Verb.PLAN and not request.comment else heard
        elif not request.comment and not request.offer.release:
            notices += request.refusals
    return heard, notices
