"""The audit keeps each apply's changes, and is searched by root and by person."""

import json

import sqlalchemy as sa
from alembic import op

from plangate.store.audit_tables import audit_names, name_rows

revision = "0010"
down_revision = "0007"


def upgrade() -> None:
    bytewise = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
    op.create_table(
        "audit_names",
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("entry", sa.BigInteger(), sa.ForeignKey("audit.id", ondelete="CASCADE"), nullable=False),
        sa.PrimaryKeyConstraint("kind", "name", "entry", name=op.f("pk_audit_names")),
    )
    op.create_table(
        "audit_changes",
        sa.Column("plan", sa.Text(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("entry", sa.BigInteger(), sa.ForeignKey("audit.id", ondelete="CASCADE"), nullable=False),
        sa.Column("block", bytewise, nullable=False),
        sa.Column("previous_block", bytewise, nullable=True),
        sa.Column("address", sa.Text(), nullable=False),
        sa.Column("previous_address", sa.Text(), nullable=True),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("deposed", sa.Boolean(), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("pulls", sa.Text(), nullable=False),
        sa.Column("authors", sa.Text(), nullable=False),
        sa.Column("acknowledged_by", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("plan", "position", name=op.f("pk_audit_changes")),
    )
    op.create_index("ix_audit_names_entry", "audit_names", ["entry"])
    for columns in (["entry", "position"], ["block", "entry"], ["previous_block", "entry"]):
        op.create_index(
            "_".join(["ix", *(f"audit_changes_{each}" for each in columns)]), "audit_changes", columns
        )
    connection = op.get_bind()
    if connection.dialect.name == "sqlite":
        # SQLite heeds foreign keys only on connections that ask it to.
        op.execute(
            "CREATE TRIGGER audit_cascade AFTER DELETE ON audit BEGIN "
            "DELETE FROM audit_names WHERE entry = old.id; "
            "DELETE FROM audit_changes WHERE entry = old.id; END"
        )
    for entries in connection.execute(sa.text("SELECT id, actor, details FROM audit")).partitions(5000):
        if rows := [row for id, by, details in entries for row in name_rows(id, by, json.loads(details))]:
            connection.execute(audit_names.insert(), rows)
