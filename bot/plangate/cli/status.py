"""`plangate status` and `plangate audit`. They read the bot's database, and need none of its keys."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from plangate.cli.upkeep import with_database

if TYPE_CHECKING:
    from plangate.store.database import Database

_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


class StatusFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


class AuditFormat(StrEnum):
    TEXT = "text"
    JSONL = "jsonl"


def status(
    format: Annotated[StatusFormat, typer.Option(help="Tables, or one JSON object.")] = StatusFormat.TEXT,
) -> None:
    """Show active and held releases, locks, drift, and work that is stuck."""
    from plangate.store import overview

    found = with_database(overview.status)
    if format is StatusFormat.JSON:
        _print_json(found)
        return
    releases = [
        (
            each.repository,
            each.environment,
            f"{each.stage} (held)" if each.held else each.stage,
            each.commit[:7],
            " ".join(f"#{number}" for number in each.pulls),
            each.run,
            each.since,
        )
        for each in found.releases
    ]
    locks = [(each.repository, each.root, f"#{each.pull}") for each in found.locks]
    stuck = [
        (each.repository, each.subject, each.failures, each.due, each.error or "Overdue. Is the bot running?")
        for each in found.stuck
    ]
    drift = [
        (
            each.repository,
            each.environment,
            "running" if each.running else each.checked,
            each.clean,
            each.changed,
            each.failed,
            each.unknown,
            each.issue_fault or (each.issue and f"#{each.issue}"),
        )
        for each in found.drift
    ]
    notices = [
        (each.repository, each.environment, each.topic, each.since, each.failures, each.error)
        for each in found.notices
    ]
    optional = (
        ("Drift", "repository environment checked clean changed failed unknown issue", drift),
        ("Unsent notices", "repository environment topic since failures error", notices),
    )
    sections = (
        ("Releases", "repository environment stage commit pulls run since", releases),
        ("Locks", "repository root pull", locks),
        ("Stuck work", "repository subject failures due error", stuck),
        *(section for section in optional if section[2]),
    )
    print(
        "\n\n".join(
            f"{name}\n{_table(head, rows)}" if rows else f"{name}: none" for name, head, rows in sections
        )
    )


def _moment(text: str) -> datetime:
    try:
        if ago := re.fullmatch(r"(\d+)([mhdw])", text):
            return datetime.now(UTC) - timedelta(**{_UNITS[ago[2]]: int(ago[1])})
        moment = datetime.fromisoformat(text)
    except (ValueError, OverflowError):
        raise typer.BadParameter(
            "Write it as 2026-03-01, 2026-03-01T14:00, or an age such as 12h or 7d."
        ) from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def audit(
    repository: Annotated[
        str | None, typer.Option(metavar="OWNER/REPO", help="Only this repository.")
    ] = None,
    actor: Annotated[str | None, typer.Option(metavar="LOGIN", help="Only what this person did.")] = None,
    event: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this event, such as approve.")
    ] = None,
    since: Annotated[
        datetime | None,
        typer.Option(
            parser=_moment, metavar="TIME", help="From this date or time (UTC), or an age such as 7d."
        ),
    ] = None,
    until: Annotated[
        datetime | None, typer.Option(parser=_moment, metavar="TIME", help="Before this date, time or age.")
    ] = None,
    format: Annotated[AuditFormat, typer.Option(help="A table, or JSON Lines.")] = AuditFormat.TEXT,
) -> None:
    """Print the record of acknowledgements, approvals, overrides, claims and applies, oldest first."""
    from plangate.store import overview

    rows = []

    async def read(db: "Database") -> None:
        entries = overview.audit(
            db, repository=repository, actor=actor, event=event, since=since, until=until
        )
        async for entry in entries:
            if format is AuditFormat.JSONL:
                _print_json(entry)
            else:
                details = " ".join(f"{name}={value}" for name, value in entry.details.items() if value)
                rows.append((entry.at, entry.repository, entry.subject, entry.event, entry.actor, details))

    with_database(read)
    if format is AuditFormat.TEXT:
        print(
            _table("time repository subject event actor details", rows) if rows else "Nothing is on record."
        )


def _print_json(value: object) -> None:
    import json

    import msgspec

    # The standard encoder escapes all that is not ASCII, so no terminal control gets through.
    print(json.dumps(msgspec.to_builtins(value)))


def _table(head: str, rows: Sequence[Sequence[object]]) -> str:
    """Nothing is wrapped or cut, so that grep finds whole rows."""
    from plangate.review.printing import printable

    def cell(value: object) -> str:
        if isinstance(value, datetime):
            return f"{value:%Y-%m-%dT%H:%M:%SZ}"
        return "-" if value in (None, "") else printable(str(value))

    lines = [head.upper().split(), *([cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
