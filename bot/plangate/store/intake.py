"""The statements that store a batch of webhooks.

Each takes its rows as one JSON object, `items`, so it is compiled and prepared once for any number of them.
"""

from collections.abc import Callable

from sqlalchemy import JSON, BigInteger, Double, Text, bindparam, case, cast, column, func, select, true
from sqlalchemy.dialects import postgresql, sqlite

from plangate.store.columns import Json, Row
from plangate.store.tables import DeliveryRow, RepositoryRow, WorkRow


class Intake:
    def __init__(
        self, insert: Callable[[type[Row]], sqlite.Insert | postgresql.Insert], is_sqlite: bool
    ) -> None:
        items, now = bindparam("items", type_=Json(dict)), bindparam("now", type_=Double)
        pairs = func.json_each(items) if is_sqlite else func.json_each_text(cast(items, JSON))
        key, value = pairs.table_valued(column("key", Text), column("value", Text)).c
        # Without a WHERE, SQLite takes the ON of ON CONFLICT for a join's.
        rows = select(key, now).where(true())

        # By the ids of repositories.
        self.places = select(RepositoryRow.id, RepositoryRow.name, RepositoryRow.installation).where(
            RepositoryRow.id.in_(select(cast(key, BigInteger)))
        )

        # By the ids of deliveries.
        note = insert(DeliveryRow).from_select(["id", "received_at"], rows)
        self.note = note.on_conflict_do_nothing().returning(DeliveryRow.id)

        # By subject, how often it is wanted. There is one statement for urgent news and one for the rest.
        mark = insert(WorkRow).from_select(
            ["subject", "due_at", "wanted"], rows.add_columns(cast(value, BigInteger))
        )
        new = mark.excluded
        # One that waits keeps its place, or a subject that is marked often would never get to the front.
        waits = (WorkRow.due_at < new.due_at) & WorkRow.lease.is_(None)
        self.mark = {
            urgent: mark.on_conflict_do_update(
                index_elements=[WorkRow.subject],
                set_={
                    "wanted": WorkRow.wanted + new.wanted,
                    "due_at": case((stays, WorkRow.due_at), else_=new.due_at),
                },
            ).returning(WorkRow.leased_until)
            for urgent, stays in {True: waits, False: waits | (WorkRow.failures > 0)}.items()
        }
