"""Plans and reviews name a listing of their changes. Those that name none have them all themselves."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.create_table(
        "listings",
        sa.Column("repository", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("packed", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("repository", "key", name="pk_listings"),
    )
    op.add_column("plans", sa.Column("listing", sa.Text(), nullable=True))
    op.add_column("reviews", sa.Column("listing", sa.Text(), nullable=True))
