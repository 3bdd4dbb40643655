"""One pass over an entry of the merge queue."""

import re
from collections import defaultdict

from plangate.github import merging
from plangate.github.client import GitHubError
from plangate.github.clone import Clone
from plangate.passes import check_runs, jobs
from plangate.passes.context import Visit
from plangate.passes.pulls import pull_output, pull_plans
from plangate.passes.pulls.scene import Scene
from plangate.policy import gate
from plangate.policy.plan import Waiver, passed_with
from plangate.review.checks.check import GATE
from plangate.review.checks.gate_check import broken_gate
from plangate.store.subject import Kind, Subject
from plangate.store.tables import WorkRow

_PULL_IN_BRANCH = re.compile(r"/pr-(\d{1,9})-[0-9a-f]+$")


async def reconcile(visit: Visit) -> float | None:
    # The entries first: one ahead that has left the queue since is then in the tip.
    entries = await visit.api.merge_groups(visit.default_branch)
    head, number = entries.get(visit.subject.key), _pull_in(visit.subject.key)
    async with visit.records() as records:
        pull = await records.pull(number) if number else None
    # A writer may be able to push a branch of such a name, to have code planned that nobody has queued.
    if head is None or pull is None or not await merging.is_queued(visit.api, pull.number):
        return await _close(visit)
    tip = await visit.tip()
    if not await _is_followed(visit, tip):
        return jobs.LOOK_AGAIN_SECONDS
    # The event names no pull requests, but each entry's branch does.
    carried = await visit.read(visit.merging(tip, head), Clone.ancestors, head, list(entries.values()))
    pulls = tuple(filter(None, (_pull_in(name) for name, sha in entries.items() if sha in carried)))
    scene = Scene(visit, tip, head, await visit.survey(tip), await visit.propose(tip, head), pulls)

    vouched, reviewed, waivers = await _reviews(scene)
    hindrances = await pull_plans.refresh(scene, (), vouched)
    again_in = await jobs.supervise(visit)
    async with visit.records() as records:
        roots = await pull_plans.gather(records, scene, (), hindrances, vouched)
        backdrop = await pull_output.read_backdrop(records, scene, ())
    verdict = gate.decide_group(roots, scene.obstacles, reviewed, waivers)
    await pull_output.publish_checks(scene, verdict, backdrop)
    return again_in


async def give_up(visit: Visit, error: str) -> None:
    if head := (await visit.api.merge_groups(visit.default_branch)).get(visit.subject.key):
        await check_runs.publish(visit, GATE, broken_gate(head, error))


async def _is_followed(visit: Visit, tip: str) -> bool:
    """If not, it asks for the repository's pass, which records the merges and makes this entry due again."""
    async with visit.records() as records:
        if (await records.repository()).tip == tip:
            return True
        work = await records.find(WorkRow, {"subject": Subject(records.repository_id, Kind.REPOSITORY)})
        error = work.error if work else None
        # It gets a new try for each of this entry's, so that an error that is over dequeues nothing.
        records.urgent = error is not None
        records.due(Kind.REPOSITORY)
    if error:
        raise GitHubError(f"plangate cannot read the default branch. {error}")
    return False


def _pull_in(branch: str) -> int | None:
    found = _PULL_IN_BRANCH.search(branch)
    return int(found[1]) if found else None


async def _reviews(scene: Scene) -> tuple[set[str], dict[str, set[str]], dict[str, list[Waiver]]]:
    """The roots that passed with these very inputs and policies, and by root the changes and waivers."""
    async with scene.visit.records() as records:
        reviews = await records.merged_reviews(scene.roots, also=scene.pulls)
        standings = await records.standings(scene.pulls)
    vouched, reviewed = set(), defaultdict(set)
    waivers: dict[str, list[Waiver]] = defaultdict(list)
    for review, pull in reviews:
        if review.head == pull.head:
            reviewed[review.root].update(review.digests)
            waivers[review.root] += filter(None, [review.waiver])
            standing = standings[review.root]
            current = review.epoch == standing.epoch and not standing.applying
            if (
                pull.number in scene.pulls
                and current
                and review.passed_inputs == passed_with(scene.roots[review.root])
            ):
                vouched.add(review.root)
    return vouched, reviewed, waivers


async def _close(visit: Visit) -> float | None:
    async with visit.records() as records:
        for plan in await records.live_plans(visit.subject):
            plan.retire()
        await jobs.drop_needless(records, visit.subject)
    again_in = await jobs.supervise(visit)
    await check_runs.end_others(visit, (), "The entry has left the merge queue.")
    return again_in
