"""A job's dispatches and cancels that GitHub has failed."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("failed_dispatches", sa.BigInteger(), nullable=False, server_default="0"))
    op.add_column("jobs", sa.Column("dispatch_error", sa.Text(), nullable=True))
    op.add_column("jobs", sa.Column("failed_cancels", sa.BigInteger(), nullable=False, server_default="0"))
    op.add_column("jobs", sa.Column("cancel_at", sa.Double(), nullable=True))
