"""Which repositories have something to do, although nothing may have changed on GitHub."""

from sqlalchemy import select

from plangate.policy.reasons import Why
from plangate.policy.subject import Kind
from plangate.store.database import Database
from plangate.store.lease import PARKED
from plangate.store.tables import repositories, roots, work


async def unsettled_repositories(db: Database) -> set[int]:
    """Those whose tip has not been followed, or with a root that waits or is locked."""
    columns = "repository", "inputs", "tip_inputs", "gap", "due_at", "asked", "locked_by"
    async with db.session() as session:
        found = set(await session.scalars(select(repositories.c.id).where(repositories.c.tip.is_(None))))
        for root in await session.execute(select(*roots.c[columns]).where(roots.c.set_aside.is_(None))):
            behind = root.due_at or root.inputs != root.tip_inputs
            waits = root.tip_inputs and (root.asked or (behind and root.gap is not Why.APPLY_NEVER))
            if waits or root.locked_by:
                found.add(root.repository)
        parked = await session.scalars(select(work.c.subject).where(work.c.due_at >= PARKED))
        # Nothing can be done in one that is archived or empty, until that changes on GitHub.
        return found - {each.repository for each in parked if each.kind is Kind.REPOSITORY}
