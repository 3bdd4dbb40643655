"""Carrying out the clicks and commands on a pull request."""

from collections import defaultdict
from collections.abc import Sequence

from plangate.config.rules import Environment
from plangate.github import merging
from plangate.github.models import PullRequest
from plangate.passes import jobs, waivers
from plangate.passes.context import Visit
from plangate.passes.pulls import automerge, pull_plans
from plangate.passes.pulls.scene import PullScene
from plangate.passes.releases import ledger
from plangate.policy.access import ANYWHERE, Act, authorise, listed_for
from plangate.policy.commands import Verb
from plangate.policy.gate import Override
from plangate.policy.offer import Shown
from plangate.policy.release import Stage
from plangate.review.checks import refusals
from plangate.store.records import Records
from plangate.store.tables import PlanRow, ReleaseRow, RequestRow

_ACTS = {
    Verb.PLAN: Act.PLAN,
    Verb.ACKNOWLEDGE: Act.ACKNOWLEDGE,
    Verb.WAIVE: Act.WAIVE,
    Verb.UNWAIVE: Act.WAIVE,
    Verb.APPLY: Act.APPLY,
    Verb.CANCEL: Act.PLAN,
    Verb.UNLOCK: Act.UNLOCK,
}


class _Futile(Exception):
    """The request can do nothing, whoever makes it."""


def override(history: Sequence[RequestRow], head: str) -> Override | None:
    """The one in force."""
    for request in reversed(history):
        if request.command.verb is Verb.OVERRIDE and request.accepted and request.offer.commit == head:
            return Override(request.login, request.command.reason)
    return None


async def answer_override(visit: Visit, pull: PullRequest, request: RequestRow) -> None:
    """It needs nothing from the repository's files."""
    if denial := authorise(Act.OVERRIDE, await visit.api.person(request.login), ANYWHERE):
        async with visit.records() as records:
            await records.answer(request, [], [refusals.denied(denial)])
    elif request.offer.commit != pull.head.sha:
        await _in_vain(visit, request, refusals.OLD_COMMIT)
    else:
        async with visit.records() as records:
            await records.answer(request, [], [])


async def answer(scene: PullScene, waiting: Sequence[RequestRow]) -> None:
    for request in waiting:
        if request.command.verb is Verb.OVERRIDE:
            await answer_override(scene.visit, scene.pull, request)
        elif not request.offer.release:
            try:
                await _answer(scene, request)
            except _Futile as futile:
                await _in_vain(scene.visit, request, str(futile))


async def answer_closed(visit: Visit, waiting: Sequence[RequestRow]) -> None:
    for request in waiting:
        if not request.offer.release:
            await _in_vain(visit, request, refusals.CLOSED)


async def _in_vain(visit: Visit, request: RequestRow, why: str) -> None:
    async with visit.records() as records:
        await records.answer(request, [], [refusals.too_late(request.login, request.command.verb, why)])


async def _answer(scene: PullScene, request: RequestRow) -> None:
    verb = request.command.verb
    granted, refused = await _authorised(scene, request, await _targets(scene, request))
    readiness = (
        await merging.readiness(scene.visit.api, scene.pull) if granted and verb is Verb.APPLY else None
    )
    async with scene.visit.records() as records:
        if readiness:
            asked = {shown.root: shown.plan for shown in granted}
            choice = await automerge.apply(records, scene, request, asked, readiness)
            granted = [Shown(root=plan.root.name, plan=plan.id) for plan in choice.plans]
            refused += [refusals.unmet(request.login, choice.unmet)] if choice.unmet else []
        elif verb is Verb.WAIVE and granted:
            granted, unmet = await _waive(records, scene, request, granted)
            refused += unmet
        elif verb is Verb.UNWAIVE and granted:
            granted = await _unwaive(records, request, {shown.root for shown in granted})
        elif verb is Verb.PLAN:
            await _replan(records, request, granted)
        elif verb is Verb.CANCEL and granted:
            await _cancel(records, request, {shown.root for shown in granted})
        elif verb is Verb.UNLOCK:
            # All or none, as they were taken.
            granted = [] if refused else await _unlock(records, scene, request)
        await records.answer(request, granted, refused)


async def _targets(scene: PullScene, request: RequestRow) -> list[Shown]:
    command, offer = request.command, request.offer
    if command.verb not in _ACTS:
        raise _Futile(refusals.NOT_WAITING)
    if command.verb is Verb.UNLOCK:
        async with scene.visit.records() as records:
            locked = [
                Shown(root=row.name) for row in await records.locked_roots() if row.locked_by in scene.pulls
            ]
        if not locked:
            raise _Futile(refusals.NO_LOCKS)
        return locked
    # An acknowledgement is tied to digests and a waiver to a plan, so an earlier commit's is as good as any.
    if offer.commit != scene.head and command.verb in (Verb.PLAN, Verb.APPLY):
        raise _Futile(refusals.OLD_COMMIT)
    takes_back = command.verb in (Verb.CANCEL, Verb.UNWAIVE)
    offered = [Shown(root=name) for name in scene.roots] if takes_back else offer.roots
    if request.comment and not any(map(command.selects, scene.roots.values())):
        raise _Futile(refusals.no_such_root(list(scene.roots.values())))
    targets = [
        shown for shown in offered if shown.root in scene.roots and command.selects(scene.roots[shown.root])
    ]
    if command.verb is Verb.ACKNOWLEDGE and not (
        targets := [shown for shown in targets if shown.destructive]
    ):
        raise _Futile(refusals.NO_DESTRUCTION)
    if command.verb is Verb.WAIVE and not (targets := [shown for shown in targets if shown.has_denials]):
        raise _Futile(refusals.NO_DENIAL)
    if command.verb is Verb.UNWAIVE and not targets:
        raise _Futile(refusals.NO_WAIVER)
    if command.verb is Verb.APPLY and not targets:
        raise _Futile(refusals.OLD_COMMIT)
    if command.arguments and any(
        scene.roots[each.root].environment.apply == "after_merge" for each in targets
    ):
        raise _Futile(refusals.ARGUMENTS_AFTER_MERGE)
    return targets


async def _authorised(
    scene: PullScene, request: RequestRow, targets: Sequence[Shown]
) -> tuple[list[Shown], list[str]]:
    by_environment: dict[Environment, list[Shown]] = defaultdict(list, {} if targets else {ANYWHERE: []})
    for shown in targets:
        root = scene.everything.get(shown.root)
        by_environment[root.environment if root else ANYWHERE].append(shown)
    act = _ACTS[request.command.verb]
    if request.command.verb is Verb.CANCEL:
        async with scene.visit.records() as records:
            act = Act.DISCARD if await records.active_releases(request.subject) else act
    teams = {name for environment in by_environment for name in listed_for(act, environment)}
    person = await scene.visit.api.person(request.login, teams)
    # Taking a waiver back approves nothing.
    authors = [] if request.command.verb is Verb.UNWAIVE else [scene.pull.author]
    granted, refused = [], []
    for environment, roots in by_environment.items():
        if denial := authorise(act, person, environment, authors):
            refused.append(refusals.denied(denial))
        else:
            granted += roots
    return granted, refused


async def _waive(
    records: Records, scene: PullScene, request: RequestRow, targets: Sequence[Shown]
) -> tuple[list[Shown], list[str]]:
    """Gives what was waived, and why the rest was not."""
    current = await pull_plans.current(records, scene)
    command, login = request.command, request.login
    granted, old, beyond = [], [], []
    for shown in targets:
        row = current.get(shown.root)
        if row is None or row.id != shown.plan:
            old.append(shown.root)
        elif row.plan.denied and not command.covers(row.plan):
            beyond.append(shown.root)
        elif row.plan.denied:
            waivers.give(records, row, request)
            granted.append(Shown(root=shown.root, plan=row.id))
    if not (granted or old or beyond):
        raise _Futile(refusals.NO_DENIAL)
    refused = [refusals.old_plan(login, old)] if old else []
    refused += [refusals.beyond_policy_sets(login, beyond, command.policy_sets)] if beyond else []
    return granted, refused


async def _unwaive(records: Records, request: RequestRow, roots: set[str]) -> list[Shown]:
    """An apply that rests on the waiver ends with it."""
    rows = [row for row in await records.live_plans(request.subject) if row.root.name in roots and row.waiver]
    if not rows:
        raise _Futile(refusals.NO_WAIVER)
    for release in await _releases_of(records, request, rows):
        if release.stage is Stage.APPLYING:
            raise _Futile(refusals.RELEASE_BEGUN)
        await ledger.move(records, release, Stage.DISCARDED, request.login)
    for row in rows:
        row.waiver = None
    return [Shown(root=row.root.name, plan=row.id) for row in rows]


async def _releases_of(records: Records, request: RequestRow, rows: Sequence[PlanRow]) -> list[ReleaseRow]:
    ids = {row.release for row in rows}
    return [release for release in await records.active_releases(request.subject) if release.id in ids]


async def _replan(records: Records, request: RequestRow, granted: Sequence[Shown]) -> None:
    """A button replaces the plans that it was shown with, so that pressing twice plans once."""
    roots, ids = {shown.root for shown in granted}, {shown.plan for shown in granted}
    applying = await records.applying_releases(request.subject)
    for row in await records.live_plans(request.subject):
        if row.id in ids or (request.comment and row.root.name in roots):
            if row.release in applying:
                raise _Futile(refusals.RELEASE_BEGUN)
            row.retire()


async def _cancel(records: Records, request: RequestRow, roots: set[str]) -> None:
    rows = [row for row in await records.live_plans(request.subject) if row.root.name in roots]
    running = [row for row in rows if row.report is None]
    releases = await _releases_of(records, request, rows)
    waiting = [release for release in releases if release.stage is not Stage.APPLYING]
    if not running and not waiting:
        raise _Futile(refusals.RELEASE_BEGUN if releases else refusals.NOTHING_TO_CANCEL)
    for row in running:
        jobs.fail_plan(row, f"{request.login} cancelled this plan.")
    for release in waiting:
        await ledger.move(records, release, Stage.DISCARDED, request.login)


async def _unlock(records: Records, scene: PullScene, request: RequestRow) -> list[Shown]:
    for release in await records.active_releases(request.subject):
        if release.stage is Stage.APPLYING:
            raise _Futile(refusals.RELEASE_BEGUN)
        await ledger.move(records, release, Stage.DISCARDED, request.login)
    return [Shown(root=name) for name in await ledger.unlock(records, scene.pull.number, scene.survey.roots)]
