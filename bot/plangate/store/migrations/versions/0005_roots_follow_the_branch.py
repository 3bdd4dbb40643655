"""Roots are scheduled one by one, and remember what was set aside or turned down."""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

_OPEN = ("planning", "needs_waiver", "needs_button", "dispatched", "applying")
_COLUMNS: dict[str, dict[str, tuple[Any, Any]]] = {
    # Each column has its type and its default. Without a default it may be null.
    "roots": {
        **dict.fromkeys(["tip_inputs", "tip_settings", "release", "set_aside"], (sa.Text, None)),
        "due_at": (sa.Text, "[]"),
        "turned_down": (sa.Text, "{}"),
        "claimed": (sa.Boolean, sa.false()),
    },
    "releases": {
        "slot": (sa.BigInteger, "1"),
        "tip": (sa.Text, None),
        "turned_down": (sa.Text, "{}"),
        "missing": (sa.Text, "[]"),
        "authors_barred": (sa.Boolean, sa.false()),
    },
    "plans": {"left": (sa.Text, None), "half_a_move": (sa.Boolean, sa.false())},
    "reviews": dict.fromkeys(["changed", "left"], (sa.Boolean, sa.false())),
    "pulls": {"pushers": (sa.Text, "[]"), "pushes_listed": (sa.Text, None)},
    "requests": dict.fromkeys(["halves", "seconded_by"], (sa.Text, "[]")),
    "work": {"news": (sa.Text, None)},
}


def upgrade() -> None:
    for table, columns in _COLUMNS.items():
        for name, (kind, default) in columns.items():
            op.add_column(table, sa.Column(name, kind(), nullable=default is None, server_default=default))
    op.create_table(
        "pushes",
        sa.Column("repository", sa.BigInteger(), nullable=False),
        sa.Column("pull", sa.BigInteger(), nullable=False),
        sa.Column("after", sa.Text(), nullable=False),
        sa.Column("before", sa.Text(), nullable=False),
        sa.Column("login", sa.Text(), nullable=False),
        sa.Column("bot", sa.Boolean(), nullable=False),
        sa.Column("only_base", sa.Boolean(), nullable=True),
        sa.PrimaryKeyConstraint("repository", "pull", "after", name=op.f("pk_pushes")),
    )
    stored = sa.MetaData()
    stored.reflect(op.get_bind())
    for repository in op.get_bind().execute(sa.select(stored.tables["repositories"])).all():
        _convert_roots(stored.tables, repository)
    _convert_receipts(stored.tables["pulls"])
    op.execute("UPDATE reviews SET changed = (digests <> '[]')")
    op.execute("""UPDATE requests SET command = replace(command, '"slip":', '"kind":')""")
    # The Terragrunt units that these notes stood for have no standing, so each is planned once.
    op.execute("DELETE FROM notes WHERE name LIKE 'units_unseen %'")
    op.execute("ALTER TABLE roots DROP COLUMN wanted_at")
    op.execute("ALTER TABLE releases DROP COLUMN holds")


def _convert_roots(tables: Any, repository: Any) -> None:
    """Replays the releases of the default branch, oldest first."""
    roots, releases, plans, run = tables["roots"], tables["releases"], tables["plans"], op.get_bind().execute
    rows = {row.name: row for row in run(sa.select(roots).filter_by(repository=repository.id))}
    new: dict[str, dict[str, Any]] = {
        name: {
            "tip_inputs": row.inputs or "unknown",
            "due_at": [row.wanted_at] if row.wanted_at else [],
            "turned_down": {},
        }
        for name, row in rows.items()
    }
    history = run(
        sa.select(releases).filter_by(repository=repository.id).order_by("created_at", "number")
    ).all()
    last = {release.subject: release.id for release in history}
    for release in history:
        is_open, after_merge = release.stage in _OPEN, "/release/" in release.subject
        held = release.holds and last[release.subject] == release.id and release.commit == repository.tip
        turned_down = after_merge and release.stage in ("rejected", "discarded")
        if not (is_open or held or turned_down):
            continue
        for plan in run(sa.select(plans).filter_by(release=release.id)).all():
            root = json.loads(plan.root)
            if root["name"] not in rows:
                continue
            standing = new[root["name"]]
            if is_open and plan.state not in ("pending", "reported"):
                standing["claimed"] = plan.result is None
                for name in set(json.loads(release.dependants).get(root["name"], ())) & new.keys():
                    new[name]["due_at"].append(plan.created_at)
            report = json.loads(plan.report or "{}")
            unchanged = report.get("outcome") == "no_changes" and release.stage not in ("planning", "mocked")
            settled = (rows[root["name"]].settled_at or 0) >= plan.created_at or plan.state == "applied"
            if not after_merge or settled or (unchanged and rows[root["name"]].inputs == root["inputs"]):
                continue
            if turned_down:
                who = {"login": release.ended_by or "ghost", "stage": release.stage}
                standing["turned_down"] |= {change["digest"]: who for change in report.get("changes", ())}
            if is_open or held:
                standing |= {"tip_inputs": root["inputs"], "release" if is_open else "set_aside": release.id}
                standing["due_at"].append(plan.created_at)
        if held:
            run(sa.update(releases).filter_by(id=release.id).values(settled=False))
    for name, standing in new.items():
        standing |= {
            "due_at": json.dumps(sorted(standing["due_at"])),
            "turned_down": json.dumps(standing["turned_down"]),
        }
        run(sa.update(roots).filter_by(repository=repository.id, name=name).values(standing))


def _convert_receipts(pulls: Any) -> None:
    """They were kept by a release's id where it had applied something, and otherwise by its environment."""
    run = op.get_bind().execute
    for pull in run(sa.select(pulls.c.repository, pulls.c.number, pulls.c.receipts)).all():
        receipts = [
            {"release": key, "environment": key, "roots": [], "text": text, "provisional": True}
            for key, text in json.loads(pull.receipts).items()
        ]
        run(
            sa.update(pulls)
            .filter_by(repository=pull.repository, number=pull.number)
            .values(receipts=json.dumps(receipts))
        )
