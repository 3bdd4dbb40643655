"""`plangate audit`. It reads the bot's database, and needs none of its keys."""

import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from plangate.cli.listing import print_json, table
from plangate.cli.upkeep import with_database

if TYPE_CHECKING:
    from plangate.store.audit_search import Entry
    from plangate.store.database import Database

_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_NO_CHANGE = (
    "No change at that address is on record. Write it with the modules that it is in. "
    "Applies from before plangate recorded addresses are not found."
)


class AuditFormat(StrEnum):
    TEXT = "text"
    JSONL = "jsonl"
    CSV = "csv"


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


def _address(text: str) -> str:
    from plangate.store.audit_search import checked_address

    try:
        return checked_address(text)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


def audit(
    repository: Annotated[
        str | None, typer.Option(metavar="OWNER/REPO", help="Only this repository.")
    ] = None,
    address: Annotated[
        str | None,
        typer.Option(
            "--address",
            parser=_address,
            metavar="ADDRESS",
            help="What applies did to this resource or module, and who agreed.",
        ),
    ] = None,
    root: Annotated[str | None, typer.Option(metavar="NAME", help="Only this root.")] = None,
    actor: Annotated[str | None, typer.Option(metavar="LOGIN", help="Only what this person did.")] = None,
    person: Annotated[
        str | None,
        typer.Option(metavar="LOGIN", help="What this person did, and the applies they wrote or agreed to."),
    ] = None,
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
    format: Annotated[AuditFormat, typer.Option(help="Text, JSON Lines, or CSV.")] = AuditFormat.TEXT,
) -> None:
    """Print the record of acknowledgements, approvals, overrides, claims and applies, oldest first."""
    from plangate.review.spreadsheet import csv_line
    from plangate.store import audit_rows, audit_search

    if address and actor:
        raise typer.BadParameter("An apply has no actor. With --address, use --person.")
    for_text: list[Entry] = []

    def print_csv(rows: Iterable[Sequence[str]]) -> None:
        sys.stdout.buffer.writelines(csv_line(row).encode() for row in rows)

    async def read(db: "Database") -> None:
        search = audit_search.Search(
            repositories=await audit_search.repositories_named(db, repository) if repository else None,
            actor=actor,
            person=person,
            event=event,
            root=root,
            address=address,
            since=since,
            until=until,
        )
        if format is AuditFormat.CSV:
            print_csv([audit_rows.COLUMNS])
        async for entry in audit_search.entries(db, search):
            if format is AuditFormat.JSONL:
                print_json(entry)
            elif format is AuditFormat.CSV:
                print_csv(audit_rows.rows(entry))
            else:
                for_text.append(entry)

    with_database(read)
    if format is AuditFormat.TEXT and address:
        print("\n\n".join(story for entry in for_text for story in _stories(entry)) or _NO_CHANGE)
    elif format is AuditFormat.TEXT:
        head = "time repository subject event actor details"
        print(table(head, [*map(_row, for_text)]) if for_text else "Nothing is on record.")


def _row(entry: "Entry") -> tuple[object, ...]:
    details = [f"{name}={value}" for name, value in entry.details.items() if value]
    counts = Counter(f"{each.action} {each.outcome}" for each in entry.changes)
    details += (
        [f"changes=({', '.join(f'{count} {what}' for what, count in counts.items())})"] if counts else []
    )
    return entry.at, entry.repository, entry.subject, entry.event, entry.actor, " ".join(details)


def _stories(entry: "Entry") -> Iterator[str]:
    """Each change with everything that is known of it. A line that has nothing to say is left out."""
    from plangate.review.printing import printable

    apply = entry.details
    for change in entry.changes:
        carried = _listed(apply["pulls"], "#")
        facts = {
            "Moved from": change.previous_address,
            "Outcome": f"{change.outcome}: the runner has not reported"
            if entry.event == "start"
            else change.outcome,
            "When": f"{entry.at:%Y-%m-%dT%H:%M:%SZ}",
            "Where": f"{entry.repository}, root {apply['root']}",
            "Shown in": _listed(change.pulls, "#")
            or (f"no pull request's review; released with {carried}" if carried else "no pull request"),
            "Authors": _listed(change.authors),
            "Acknowledged by": _listed(change.acknowledged_by),
            "Policy waived by": apply["waived_by"],
            "Apply pressed by": apply["pressed_by"],
            "Approved by": _listed(apply["approved_by"]),
            "Commit": f"{apply['commit']}, run {apply['run']}",
        }
        title = f"{change.action} {change.address}{' (a deposed object)' * change.deposed}"
        yield "\n".join(
            map(printable, [title, *(f"  {name:18}{fact}" for name, fact in facts.items() if fact)])
        )


def _listed(items: Any, prefix: str = "") -> str:
    return ", ".join(f"{prefix}{each}" for each in items)
