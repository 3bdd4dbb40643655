"""A root remembers whom it used, and that its state is empty."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("roots", sa.Column("uses", sa.Text(), nullable=False, server_default="[]"))
    op.add_column("roots", sa.Column("empty", sa.Text(), nullable=True))
