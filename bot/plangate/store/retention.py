"""Deleting the old records of one repository that nothing needs any more."""

from collections.abc import Collection
from itertools import islice
from typing import Any

from sqlalchemy import Column, Table, Text, case, delete, select, type_coerce

from plangate.policy.records import JobState
from plangate.policy.subject import Kind, Subject
from plangate.review.checks.page_heading import pull_page, queue_page, release_page
from plangate.store import listings, tables
from plangate.store.page_parts import page_parts
from plangate.store.reports import reports
from plangate.store.surveys import surveys
from plangate.store.transaction import Records

# Both databases limit a statement's parameters.
_BATCH = 500
# A drift check plans every root, up to hourly, and only what it still shows is of use.
_DRIFT_SECONDS = 24 * 3600
# A pull request can stay open for years, and is planned again at each push and each week.
_SUPERSEDED_SECONDS = 7 * 24 * 3600


async def prune(records: Records, cutoff: float) -> int:
    """Gives the number of rows deleted. Whatever a row that stays refers to stays too."""
    repository = records.repository_id

    async def rows(table: Table, *columns: Any) -> list[Any]:
        ours = (
            table.c.repository == repository if "repository" in table.c else tables.within(table, repository)
        )
        return list(await records.session.execute(select(*columns).select_from(table).where(ours)))

    def pull(number: int) -> Subject:
        return Subject(repository, Kind.PULL, str(number))

    p, c = tables.plans.c, tables.checks.c
    of_drift = type_coerce(p.subject, Text).like(f"{repository}/{Kind.DRIFT}/%")
    recent = p.created_at >= case((of_drift, max(cutoff, records.now - _DRIFT_SECONDS)), else_=cutoff)
    needed = (p.live | p.bundle.is_not(None) | recent).label("needed")
    unfinished = (c.newest & (~c.completed | c.shown_at.is_(None))).label("unfinished")
    count = await _drop_superseded(records)
    plans = await rows(tables.plans, p.id, p.subject, p.job, p.release, needed)
    checks = await rows(tables.checks, c.id, c.subject, c.commit, c.created_at, unfinished)
    pulls = await rows(tables.pulls, *tables.pulls.c["number", "open", "head"])
    releases = sorted(await rows(tables.releases, tables.releases), key=lambda row: row.number)
    jobs = await rows(tables.jobs, *tables.jobs.c["id", "subject", "state", "created_at"])
    requests = await rows(tables.requests, *tables.requests.c["id", "subject", "answered_at", "reply"])
    reviews = await rows(tables.reviews, *tables.reviews.c["pull", "root", "spent"])
    never = {
        root.name
        for (survey,) in await rows(surveys, surveys.c.found)
        for root in survey.roots
        if root.environment.apply == "never"
    }

    # These rows are kept even if nothing refers to them.
    kept_jobs = {job.id for job in jobs if job.state is not JobState.ENDED or job.created_at >= cutoff}
    kept_requests = {each.id for each in requests if each.reply or (each.answered_at or cutoff) >= cutoff}
    kept_checks = {each.id for each in checks if each.unfinished or each.created_at >= cutoff}
    # An environment's next release takes its number from the last one.
    last = {each.subject: each.id for each in releases if each.subject.kind is Kind.RELEASE}
    kept_releases = set(last.values())
    kept_releases |= {each.id for each in releases if not each.settled or each.changed_at >= cutoff}
    kept_releases |= {plan.release for plan in plans if plan.needed}

    # A pull request is kept whole, or not at all.
    busy = {pull(each.number) for each in pulls if each.open}
    busy |= {pull(each.pull) for each in reviews if not (each.spent or each.root in never)}
    busy |= {pull(number) for (number,) in await rows(tables.roots, tables.roots.c.locked_by) if number}
    busy |= {subject for (subject,) in await rows(tables.work, tables.work.c.subject)}
    busy |= {plan.subject for plan in plans if plan.needed}
    for found, kept in ((jobs, kept_jobs), (requests, kept_requests), (checks, kept_checks)):
        busy |= {each.subject for each in found if each.id in kept}
    for release in releases:
        if release.id in kept_releases:
            busy |= {release.subject, *(pull(each.number) for each in release.included)}
    whole = {subject for subject in busy if subject.kind is Kind.PULL}

    staying = [each for each in releases if each.id in kept_releases or each.subject in whole]
    kept_releases = {each.id for each in staying}
    drift = await rows(tables.drift, tables.drift)
    # A check's plans are needed until they are judged, and then while a finding shows them.
    findings = {finding.plan for each in drift for finding in each.findings.values()}
    unjudged = {each.job for each in drift}
    staying_plans = [
        plan
        for plan in plans
        if plan.needed
        or plan.subject in whole
        or plan.release in kept_releases
        or plan.id in findings
        or plan.job in unjudged
    ]
    kept_jobs |= {
        each.job for each in (*staying, *staying_plans, *await rows(tables.unlocks, tables.unlocks.c.job))
    }
    # Pull requests with one head share their checks.
    shown = {each.commit for each in staying} | {each.head for each in pulls if each.open}
    kept_checks |= {each.id for each in checks if each.commit in shown}
    # A release's check shows the answers given since it last changed.
    kept_requests |= {
        each.id
        for each in requests
        if any(r.subject == each.subject and r.changed_at <= (each.answered_at or 0) for r in staying)
    }

    for column, found, kept in (
        (tables.releases.c.id, releases, kept_releases),
        (p.id, plans, {plan.id for plan in staying_plans}),
        (tables.jobs.c.id, jobs, kept_jobs),
        (tables.requests.c.id, requests, kept_requests),
        (c.id, checks, kept_checks),
    ):
        old = [each.id for each in found if each.id not in kept and each.subject not in whole]
        count += await _delete(records, column, old)
    closed = [each.number for each in pulls if pull(each.number) not in whole]
    # An entry of the merge queue has no record of its own, so its page stays as long as its checks.
    pages = {pull_page(*subject.pulls) for subject in whole} | set(map(release_page, kept_releases))
    pages |= {queue_page(each.commit) for each in checks if each.id in kept_checks}
    stored = select(page_parts.c.page).filter_by(repository=repository, number=0)
    unused = set(await records.session.scalars(stored)) - pages
    await _delete(records, page_parts.c.page, unused, page_parts.c.repository == repository)
    count += await _delete(records, tables.reviews.c.pull, closed, tables.reviews.c.repository == repository)
    count += await _delete(records, tables.pushes.c.pull, closed, tables.pushes.c.repository == repository)
    count += await _delete(records, tables.pulls.c.number, closed, tables.pulls.c.repository == repository)
    await listings.drop_unused(records)
    return count


async def _drop_superseded(records: Records) -> int:
    """Each root's latest plan stays with its pull request, and so does any that a release or a store has."""
    p, ours = tables.plans.c, f"{records.repository_id}/{Kind.PULL}/%"
    old = p.created_at < records.now - _SUPERSEDED_SECONDS
    spare = (old & ~p.live & p.release.is_(None) & p.bundle.is_(None)).label("spare")
    query = select(p.id, p.subject, p.root_name, spare).where(type_coerce(p.subject, Text).like(ours))
    found = list(await records.session.execute(query.order_by(p.created_at)))
    latest = {(each.subject, each.root_name): each.id for each in found}
    return await _delete(records, p.id, {each.id for each in found if each.spare} - set(latest.values()))


async def _delete(records: Records, column: Column[Any], keys: Collection[object], *also: Any) -> int:
    remaining, count = iter(keys), 0
    while batch := list(islice(remaining, _BATCH)):
        if column.table is tables.plans:
            await records.session.execute(delete(reports).where(reports.c.plan.in_(batch)))
        query = delete(column.table).where(column.in_(batch), *also)
        count += len((await records.session.scalars(query.returning(column))).all())
    return count
