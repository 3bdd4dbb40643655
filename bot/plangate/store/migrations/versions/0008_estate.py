"""The default branch's roots are on record, and a root's plans are found by its name."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

_BATCH = sa.text("SELECT id, root FROM plans WHERE id > :after ORDER BY id LIMIT 1000")
_NAME = sa.text("UPDATE plans SET root_name = :name WHERE id = :id")


def upgrade() -> None:
    op.create_table(
        "surveys",
        sa.Column("repository", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("found", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("repository", name="pk_surveys"),
    )
    op.add_column("plans", sa.Column("root_name", sa.Text(), nullable=False, server_default=""))
    connection, after = op.get_bind(), ""
    while rows := connection.execute(_BATCH, {"after": after}).all():
        # PostgreSQL takes no NUL.
        names = [{"id": id, "name": json.loads(root)["name"].replace("\0", "\\0")} for id, root in rows]
        connection.execute(_NAME, names)
        after = rows[-1].id
    op.create_index(
        "ix_plans_repository_plans_root_name_plans_created_at",
        "plans",
        ["repository", "root_name", "created_at"],
    )
