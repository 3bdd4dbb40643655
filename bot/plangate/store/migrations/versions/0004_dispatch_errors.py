"""What went wrong with a job's last dispatch."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("dispatch_error", sa.Text(), nullable=True))
