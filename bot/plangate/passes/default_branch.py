"""Following the default branch."""

from collections.abc import Mapping

from plangate.passes import check_runs
from plangate.passes.analysis import Survey
from plangate.passes.context import Visit
from plangate.passes.drift import drift_pass
from plangate.passes.pulls import comment_commands
from plangate.passes.pulls.known import is_gated, read_pull, remember
from plangate.passes.releases import ledger
from plangate.passes.sweep import SWEEP_SECONDS as SWEEP_SECONDS
from plangate.policy.release import is_due
from plangate.review.checks import branch_check
from plangate.source.root import Root
from plangate.store.notes import NoteRow, units_unseen
from plangate.store.queue import parked
from plangate.store.records import Records
from plangate.store.subject import Kind, Subject


async def reconcile(visit: Visit) -> None:
    async with visit.records() as records:
        known = {row.number: row for row in await records.open_pulls()}
        # Closed before the tip is read, so the tip has their merges. Freed sooner, a release would undo them.
        locked = await records.locked_roots()
        done = (
            {row.locked_by for row in locked}
            - known.keys()
            - {row.locked_by for row in locked if row.applying}
        )
    # The tip first: whatever was merged into it is then no longer listed as open.
    tip = await visit.tip()
    listed = {pull.number: pull for pull in await visit.api.open_pulls() if is_gated(pull, visit)}
    async with visit.records() as records:
        known = {row.number: row for row in await records.open_pulls()}
        records.urgent = (followed := (await records.repository()).tip) != tip
        for number, pull in listed.items():
            if number not in known or (known[number].base, known[number].head) != (tip, pull.head.sha):
                records.due(Kind.PULL, number)
    left = [await read_pull(visit, number) for number in known.keys() - listed.keys()]
    groups = await visit.api.merge_groups(visit.default_branch)
    survey = await visit.survey(tip)
    if followed and any(root.terragrunt for root in survey.roots.values()):
        await _adopt_units(visit, followed)

    async with visit.records() as records:
        for pull in left:
            await remember(records, pull, is_gated(pull, visit))
            records.due(Kind.PULL, pull.number)
        for holder in filter(None, done - listed.keys()):
            freed = await ledger.unlock(records, holder, survey.roots)
            records.audit(Subject(records.repository_id, Kind.PULL, str(holder)), "unlock", None, roots=freed)
        for name in groups:
            records.due(Kind.GROUP, name)
        await _follow(records, visit, tip, survey)
        broken = any(c.name == branch_check.CHECK for c in await records.newest_checks(tip))
    await _hear_missed_commands(visit)
    if broken:
        await check_runs.publish(visit, branch_check.CHECK, branch_check.recovered(tip))


async def give_up(visit: Visit, error: str) -> None:
    await check_runs.publish(visit, branch_check.CHECK, branch_check.broken(await visit.tip(), error))


async def _adopt_units(visit: Visit, followed: str) -> None:
    """Those that were there before plangate knew of Terragrunt count as applied, as at an install."""
    async with visit.records() as records:
        if not await records.find(NoteRow, units_unseen(records.repository_id)):
            return
    units = {name: root for name, root in (await visit.survey(followed)).roots.items() if root.terragrunt}
    async with visit.records() as records:
        await _adopt(records, visit.subject, followed, units)


async def _adopt(records: Records, subject: Subject, commit: str, roots: Mapping[str, Root]) -> None:
    """Takes those that plangate has no history of as applied at this commit."""
    for name, row in (await records.roots(roots)).items():
        if row.commit is None and not row.epoch:
            row.commit, row.inputs = commit, roots[name].inputs
    records.audit(subject, "adopt", None, commit=commit)


async def _follow(records: Records, visit: Visit, tip: str, survey: Survey) -> None:
    repository = await records.repository()
    if repository.tip is None:
        await _adopt(records, visit.subject, tip, survey.roots)
        repository.comments_read_at = records.now
    if note := await records.find(NoteRow, units_unseen(records.repository_id)):
        await records.session.delete(note)
    standings = await records.standings()
    for root in survey.roots.values():
        if is_due(root, standings[root.name]):
            records.due(Kind.RELEASE, root.environment.name)
    records.marked.update(await parked(records.session, records.repository_id))
    records.marked |= {release.subject for release in await records.unsettled_releases()}
    records.marked |= {check.subject for check in await records.running_checks(repository.tip)}
    repository.tip, repository.name = tip, visit.api.name
    await drift_pass.follow(records, survey.roots)


async def _hear_missed_commands(visit: Visit) -> None:
    async with visit.records() as records:
        since = (await records.repository()).comments_read_at or records.now
    comments = await visit.api.comments_since(since)
    async with visit.records() as records:
        for comment in comments:
            records.marked.update(
                await comment_commands.hear(visit.bot.db, records.session, records.repository_id, comment)
            )
        # By GitHub's clock, and the same question again while nothing is new, which costs no quota.
        (await records.repository()).comments_read_at = max(
            [since, *(c.updated_at.timestamp() for c in comments)]
        )
