"""What the pages of pull requests and releases read beside their stored parts."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Text, select, type_coerce

from plangate.policy.plan import Departure, Plan, PlanState
from plangate.policy.pull_records import Pull
from plangate.policy.release_records import Release
from plangate.policy.snapshot import Surveyed
from plangate.policy.stages import Stage
from plangate.policy.subject import Kind, Subject
from plangate.protocol.messages import Finished
from plangate.store import listings
from plangate.store.database import Database
from plangate.store.surveys import surveys
from plangate.store.tables import checks, plans, releases


class Written(NamedTuple):
    subject: Subject
    run_id: int | None
    completed: bool


class Carrier(NamedTuple):
    """A release that carries a pull request."""

    id: str
    environment_name: str
    stage: Stage
    changed_at: float


class Progress(NamedTuple):
    state: PlanState
    left: Departure | None


async def pull(db: Database, repository: int, number: int) -> Pull | None:
    async with db.session() as session:
        return await session.get(Pull, (repository, number))


async def release(db: Database, repository: int, release_id: str) -> Release | None:
    async with db.session() as session:
        return await session.scalar(select(Release).filter_by(repository=repository, id=release_id))


async def survey(db: Database, repository: int) -> Surveyed | None:
    async with db.session() as session:
        found: Surveyed | None = await session.scalar(
            select(surveys.c.found).filter_by(repository=repository)
        )
    return found


async def newest_check(db: Database, repository: int, commit: str, name: str) -> Written | None:
    query = select(*checks.c[Written._fields]).filter_by(
        repository=repository, commit=commit, name=name, newest=True
    )
    async with db.session() as session:
        row = (await session.execute(query)).first()
    return Written(*row) if row else None


async def carriers(db: Database, pull: Pull) -> list[Carrier]:
    """Newest first."""
    includes = type_coerce(releases.c.included, Text).contains(f'{{"number":{pull.number},')
    query = select(*releases.c[Carrier._fields]).filter_by(repository=pull.repository).where(includes)
    query = query.where(releases.c.stage != Stage.REPLACED).order_by(releases.c.created_at.desc())
    async with db.session() as session:
        return [Carrier(*row) for row in await session.execute(query)]


async def progress(db: Database, release_id: str) -> dict[str, Progress]:
    """By plan. No pass runs between the roots of an apply, so this cannot be stored with the page."""
    query = select(*plans.c["id", "state", "left"]).filter_by(release=release_id)
    async with db.session() as session:
        return {id: Progress(state, left) for id, state, left in await session.execute(query)}


async def results(db: Database, ids: Collection[str]) -> dict[str, Finished]:
    query = select(*plans.c["id", "result"]).where(plans.c.id.in_(ids), plans.c.result.is_not(None))
    async with db.session() as session:
        return {row.id: row.result for row in await session.execute(query)}


async def last_plans(db: Database, pull: Pull) -> list[Plan]:
    """Each root's latest plan for the head. It is for a page without parts."""
    subject = Subject(pull.repository, Kind.PULL, str(pull.number))
    query = select(Plan).filter_by(subject=subject, head=pull.head).order_by(plans.c.created_at)
    async with db.session() as session:
        found = await session.scalars(query.where(plans.c.live if pull.open else plans.c.report.is_not(None)))
    return list({plan.root.name: plan for plan in found}.values())


async def plans_of(db: Database, release: Release) -> list[Plan]:
    async with db.session() as session:
        found = list(await session.scalars(select(Plan).filter_by(release=release.id)))
        await listings.load(session, release.repository, (plan.listing for plan in found))
    return sorted(found, key=lambda plan: plan.root.name)
