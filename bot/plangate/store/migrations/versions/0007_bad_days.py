"""Holds, unlocks and retired roots; why a change is unreviewed; what each apply changed."""

import json

import sqlalchemy as sa
from alembic import op

from plangate.store.audit_tables import audit_names, name_rows

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("roots", sa.Column("uses", sa.Text(), nullable=False, server_default="[]"))
    op.add_column("roots", sa.Column("empty", sa.Text(), nullable=True))
    op.add_column("releases", sa.Column("reasons", sa.Text(), nullable=False, server_default="{}"))
    op.add_column("releases", sa.Column("reminded", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("releases", sa.Column("to_mention", sa.Text(), nullable=True))
    op.add_column("repositories", sa.Column("holds", sa.Text(), nullable=False, server_default="[]"))
    op.add_column("roots", sa.Column("asked", sa.Text(), nullable=False, server_default="[]"))
    op.add_column("roots", sa.Column("attempted", sa.Text(), nullable=False, server_default="{}"))
    op.add_column("roots", sa.Column("gap", sa.Text(), nullable=True))
    op.add_column("roots", sa.Column("claimed_in", sa.BigInteger(), nullable=True))
    op.add_column("releases", sa.Column("asked", sa.Text(), nullable=False, server_default="{}"))
    op.add_column("jobs", sa.Column("title", sa.Text(), nullable=False, server_default=""))
    op.create_table(
        "unlocks",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("repository", sa.BigInteger(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("root", sa.Text(), nullable=False),
        sa.Column("lock", sa.Text(), nullable=False),
        sa.Column("login", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("checkout", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("stage", sa.Text(), nullable=False),
        sa.Column("job", sa.Text(), nullable=True),
        sa.Column("pressed_by", sa.Text(), nullable=True),
        sa.Column("reviewers", sa.Text(), nullable=False),
        sa.Column("approved_by", sa.Text(), nullable=False),
        sa.Column("refused", sa.Text(), nullable=True),
        sa.Column("ended_by", sa.Text(), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id", name="pk_unlocks"),
    )
    op.create_index("ix_unlocks_subject", "unlocks", ["subject"])
    _audit()


def _audit() -> None:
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
