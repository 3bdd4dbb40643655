"""Pull requests and releases have pages."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.create_table(
        "page_parts",
        sa.Column("repository", sa.BigInteger(), nullable=False, autoincrement=False),
        sa.Column("page", sa.Text(), nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False, autoincrement=False),
        sa.Column("part", sa.Text(), nullable=False),
        sa.Column("basis", sa.Text(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("repository", "page", "number", "part", name="pk_page_parts"),
    )
    # What is open gets a pass, which stores its page.
    op.execute(
        """
        INSERT INTO work (subject, wanted, due_at, leased_until, failures)
        SELECT subject, 1, 0, 0, 0 FROM (
            SELECT repository || '/pull/' || number AS subject FROM pulls WHERE open
            UNION SELECT subject FROM releases WHERE NOT settled
        ) AS shown
        WHERE true ON CONFLICT (subject) DO UPDATE SET due_at = 0 WHERE work.failures = 0
        """
    )
