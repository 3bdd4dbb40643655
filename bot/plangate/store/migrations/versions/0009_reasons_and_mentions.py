"""A release knows why its changes are unreviewed, and whether it owes people a comment."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = ("0008", "0010")


def upgrade() -> None:
    op.add_column("releases", sa.Column("reasons", sa.Text(), nullable=False, server_default="{}"))
    op.add_column("releases", sa.Column("reminded", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("releases", sa.Column("to_mention", sa.Text(), nullable=True))
