"""Roots can be held, asked for and unlocked."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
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
