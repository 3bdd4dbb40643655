"""One pass over an entry of the merge queue."""

import re

from plangate.github.client import GitHubError
from plangate.github.clone import Clone
from plangate.github.merging import is_queued
from plangate.passes import check_runs, runs
from plangate.passes.context import Context
from plangate.passes.page_keeper import publish_alone
from plangate.passes.pulls.pull_output import PullOutput
from plangate.passes.pulls.reading import read_candidate
from plangate.passes.repository import merging
from plangate.policy.jobs import LOOK_AGAIN_SECONDS
from plangate.policy.pulls import planning
from plangate.policy.pulls.merge_queue import judge_entry
from plangate.policy.subject import Kind, Subject
from plangate.review.checks.check import GATE
from plangate.review.checks.gate_check import broken_gate
from plangate.review.checks.page_heading import page_of

_PULL_IN_BRANCH = re.compile(r"/pr-(\d{1,9})-[0-9a-f]+$")


async def run(context: Context) -> None:
    repository = context.repository
    # The entries are read first, so that one ahead that has left the queue since is in the tip.
    entries = await context.api.merge_groups(repository.default_branch)
    context.seen.update(entries.values())
    head, number = entries.get(context.subject.key), _pull_in(context.subject.key)
    # A writer may be able to push a branch of such a name, to have code planned that nobody has queued.
    if head is None or number not in context.snapshot.pulls or not await is_queued(context.api, number):
        await runs.decide_and_run(context, lambda snapshot, _: planning.drop_all(snapshot))
        return await check_runs.end_others(context, (), "The entry has left the merge queue.")
    tip = await repository.tip()
    if context.snapshot.repository.tip != tip:
        return await _await_tip(context)
    # The event names no pull requests, but each entry's branch does.
    carried = await repository.read(
        merging(context.subject, tip, head), Clone.ancestors, head, list(entries.values())
    )
    pulls = tuple(filter(None, (_pull_in(name) for name, sha in entries.items() if sha in carried)))
    candidate = await read_candidate(context, tip, head, pulls)
    verdict = await runs.decide_and_run(
        context, lambda snapshot, lookups: judge_entry(snapshot, candidate, lookups)
    )
    return await PullOutput(context, candidate, verdict).publish_checks()


async def give_up(context: Context, error: str) -> None:
    if head := (await context.api.merge_groups(context.repository.default_branch)).get(context.subject.key):
        await publish_alone(context, page_of(context.subject, head), GATE, broken_gate(head, error))


async def _await_tip(context: Context) -> None:
    """Asks for the repository's pass, which records the merges and makes this entry due again."""
    queue, branch = context.bot.queue, Subject(context.subject.repository, Kind.REPOSITORY)
    error = await queue.error(branch)
    # That pass gets a new try for each of this entry's, so that an error that is over dequeues nothing.
    await queue.mark_due(branch, urgent=error is not None)
    if error:
        raise GitHubError(f"plangate cannot read the default branch. {error}")
    context.again_in(LOOK_AGAIN_SECONDS)


def _pull_in(branch: str) -> int:
    """Zero is no pull request's number."""
    found = _PULL_IN_BRANCH.search(branch)
    return int(found[1]) if found else 0
