"""Reading and writing across repositories, for the sweep, the chat messages and the runners."""

from sqlalchemy import delete, select, update

from plangate.policy.plan import Plan
from plangate.policy.records import Job, KnownRepository, QueuedNotice
from plangate.store.database import Database
from plangate.store.tables import Delivery, audit_log, deliveries, notices, repositories


async def known_repositories(db: Database) -> list[KnownRepository]:
    async with db.session() as session:
        return list(await session.scalars(select(KnownRepository)))


async def find_repository(db: Database, repository_id: int) -> KnownRepository | None:
    async with db.session() as session:
        return await session.get(KnownRepository, repository_id)


async def find_job(db: Database, job_id: str) -> Job | None:
    async with db.session() as session:
        return await session.get(Job, job_id)


async def find_plan(db: Database, plan_id: str) -> Plan | None:
    async with db.session() as session:
        return await session.get(Plan, plan_id)


async def was_delivered(db: Database, delivery: str) -> bool:
    async with db.session() as session:
        return await session.get(Delivery, delivery) is not None


async def forget_deliveries(db: Database, before: float) -> None:
    async with db.session() as session:
        await session.execute(delete(deliveries).where(deliveries.c.received_at < before))


async def forget_audit(db: Database, before: float) -> None:
    async with db.session() as session:
        await session.execute(delete(audit_log).where(audit_log.c.at < before))


async def oldest_notice(db: Database) -> tuple[QueuedNotice, str] | None:
    """Gives it with the name of its repository."""
    query = select(QueuedNotice, repositories.c.name).join(
        repositories, repositories.c.id == notices.c.repository
    )
    async with db.session() as session:
        found = (await session.execute(query.order_by(notices.c.id).limit(1))).first()
    return (found[0], found[1]) if found else None


async def put_off_notice(db: Database, notice: QueuedNotice, retry_at: float, error: str) -> None:
    failed = update(notices).filter_by(id=notice.id)
    async with db.session() as session:
        await session.execute(failed.values(failures=notice.failures + 1, retry_at=retry_at, error=error))


async def drop_notice(db: Database, notice: QueuedNotice) -> None:
    async with db.session() as session:
        await session.execute(delete(notices).filter_by(id=notice.id))
