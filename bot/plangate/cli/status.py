"""`plangate status`. It reads the bot's database, and needs none of its keys."""

from enum import StrEnum
from typing import Annotated

import typer

from plangate.cli.listing import print_json, table
from plangate.cli.upkeep import with_database


class StatusFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


def status(
    format: Annotated[StatusFormat, typer.Option(help="Tables, or one JSON object.")] = StatusFormat.TEXT,
) -> None:
    """Show active and held releases, holds, locks, drift, and work that is stuck."""
    from plangate.store import overview

    found = with_database(overview.status)
    if format is StatusFormat.JSON:
        print_json(found)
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
    holds = [
        (
            each.repository,
            each.environment,
            _few(each.roots),
            each.by,
            each.since,
            each.lifted_by,
            each.reason,
        )
        for each in found.holds
    ]
    optional = (
        ("Holds", "repository environment roots by since lift reason", holds),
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
            f"{name}\n{table(head, rows)}" if rows else f"{name}: none" for name, head, rows in sections
        )
    )


def _few(roots: list[str]) -> str:
    return " ".join(roots) if len(roots) <= 3 else f"{len(roots)} roots"
