"""Keeping a current plan for every root that a commit reaches."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from plangate.config.rules import Environment
from plangate.passes import jobs
from plangate.passes.pulls.scene import PullScene, Scene
from plangate.policy.commands import Verb
from plangate.policy.gate import Block, RootFacts, Verdict
from plangate.policy.plan import Plan, Standing, is_current, passed_with
from plangate.policy.release import applied_before, is_due
from plangate.source.root import Root
from plangate.store.records import Records
from plangate.store.tables import PlanRow, PullRow, RequestRow, ReviewRow


async def refresh(
    scene: Scene, history: Sequence[RequestRow], vouched: Collection[str] = ()
) -> dict[str, Block]:
    """Retires stale plans and asks for new ones. Gives, by root, why one could not be asked for."""
    visit = scene.visit
    async with visit.records() as records:
        if isinstance(scene, PullScene):
            # With the read of their standings, so that a claim from now on makes this pull request due.
            (await records.get(PullRow, (records.repository_id, scene.pull.number))).roots = list(scene.roots)
        standings = await records.standings(scene.pulls)
        rows = await records.live_plans(visit.subject)
        applying = await records.applying_releases(visit.subject) if any(r.release for r in rows) else set()
        kept = set(vouched)
        for row in rows:
            if row.release in applying or _is_current(scene, row, standings):
                kept.add(row.root.name)
                row.head = scene.head
            else:
                row.retire()
        await jobs.drop_needless(records, visit.subject)
        asked = _asked_for(history, scene.head)
        # A request, with its arguments, holds for the one plan that follows it.
        last = await records.last_planned(visit.subject) if asked else {}
        owed = {
            name: each.command.arguments
            for name, each in asked.items()
            if last.get(name, 0) < (each.answered_at or 0)
        }

    missing: dict[Environment, list[Root]] = defaultdict(list)
    for name, root in scene.to_plan.items():
        if (
            name not in kept
            and not standings[name].busy
            and (name in owed or not standings[name].is_applied(root))
        ):
            missing[root.environment].append(root)
    hindrances: dict[str, Block] = {}
    for environment, roots in missing.items():
        if block := await _hindrance(scene, environment):
            hindrances |= {
                root.name: block for root in roots if block is not Block.NOT_ASKED or root.name not in asked
            }
        if ready := [root for root in roots if root.name not in hindrances]:
            async with visit.records() as records:
                jobs.ask_for_plans(records, visit.subject, ready, standings, scene.checkout, arguments=owed)
    return hindrances


async def gather(
    records: Records,
    scene: Scene,
    history: Sequence[RequestRow],
    hindrances: Mapping[str, Block],
    vouched: Collection[str] = (),
) -> list[RootFacts]:
    standings = await records.standings(scene.pulls)
    rows = await records.live_plans(scene.visit.subject)
    plans = {row.root.name: row.plan for row in rows if _is_current(scene, row, standings)}
    releasing = {row.root.name for row in rows if row.release}
    acknowledged: dict[str, dict[str, str]] = defaultdict(dict)
    for request in history:
        if request.command.verb is Verb.ACKNOWLEDGE:
            for shown in request.granted:
                acknowledged[shown.root] = (
                    dict.fromkeys(shown.destructive, request.login) | acknowledged[shown.root]
                )
    earlier = _applied_before(scene, plans, standings)
    return [
        RootFacts(
            selected=selected,
            standing=standings[name],
            plan=plans.get(name),
            settled=name in vouched or (name not in plans and standings[name].is_applied(root)),
            releasing=name in releasing,
            hindrance=hindrances.get(name),
            applied_before=earlier.get(name, ()),
            acknowledged=acknowledged[name],
        )
        for selected, (name, root) in zip(scene.proposal.selected, scene.roots.items(), strict=True)
    ]


async def current(records: Records, scene: Scene) -> dict[str, PlanRow]:
    standings, rows = await records.standings(scene.pulls), await records.live_plans(scene.visit.subject)
    return {row.root.name: row for row in rows if _is_current(scene, row, standings)}


async def record_reviews(records: Records, scene: PullScene, verdict: Verdict) -> None:
    """Only a new head takes a review away: a pass that races the merge finds no roots, and must not."""
    number = scene.pull.number
    rows = {row.root: row for row in await records.reviews(number)}
    for name, row in rows.items():
        if row.head not in ("", scene.head) and name not in scene.roots:
            await records.session.delete(row)
    passed = verdict.conclusion == "success"
    for facts in verdict.roots:
        name = facts.root.name
        row = rows.get(name) or records.add(
            ReviewRow(repository=records.repository_id, pull=number, root=name, head="")
        )
        row.spent = facts.selected.deleted or facts.settled
        if row.head != scene.head or row.spent or (facts.plan and facts.plan.report):
            row.head, row.digests = scene.head, facts.reviewed
            row.acknowledged_by = [] if facts.plan and facts.plan.mocked else facts.acknowledged_by
            row.waiver = facts.plan.waiver if facts.plan else None
        row.passed_inputs = passed_with(facts.root) if passed else None
        row.epoch = facts.standing.epoch


def _applied_before(
    scene: Scene, plans: Mapping[str, Plan], standings: Mapping[str, Standing]
) -> dict[str, set[str]]:
    """For each root that is planned on mock outputs."""
    if not (mocked := [name for name, plan in plans.items() if plan.mocked]):
        return {}
    roots = {
        name: root for name, root in scene.survey.roots.items() if name not in scene.roots
    } | scene.to_plan
    idle = {
        name
        for name, plan in plans.items()
        if plan.report and not (plan.has_changes or plan.mocked or plan.failed)
    }
    changing = {
        name
        for name, root in roots.items()
        if root.environment.apply != "never" and (name in scene.to_plan or is_due(root, standings[name]))
    }
    return {name: applied_before(roots[name], roots, changing - idle) for name in mocked}


def _is_current(scene: Scene, row: PlanRow, standings: Mapping[str, Standing]) -> bool:
    root = scene.to_plan.get(row.root.name)
    if root is None or not is_current(row.plan, root, standings[root.name]):
        return False
    # A push that leaves the inputs alone still earns a failed, targeted or old plan a successor.
    return row.head == scene.head or not (
        row.plan.failed or row.arguments or scene.visit.bot.db.now() > row.plan.expires_at
    )


def _asked_for(requests: Sequence[RequestRow], head: str) -> dict[str, RequestRow]:
    """By root, the last request to plan this commit."""
    asking = (each for each in requests if each.command.verb is Verb.PLAN and each.offer.commit == head)
    return {shown.root: request for request in asking for shown in request.granted}


async def _hindrance(scene: Scene, environment: Environment) -> Block | None:
    api = scene.visit.api
    if not scene.survey.has_workflow:
        return Block.NO_WORKFLOW
    if environment.plans_under and await api.protection(environment.plans_under) is None:
        return Block.NO_ENVIRONMENT
    if not isinstance(scene, PullScene):
        # Someone who can write has put it in the merge queue.
        return None
    if scene.pull.from_fork:
        return Block.NOT_ASKED
    if environment.planners:
        author = await api.person(scene.pull.author, environment.planners)
        # An App that opens pull requests is no collaborator, so being listed has to do.
        return None if author.among(environment.planners) else Block.NOT_ASKED
    return None
