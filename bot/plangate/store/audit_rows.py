"""The audit as a flat table of text, with a row for each change and for each entry that has none."""

import json
from collections.abc import Iterator

import msgspec

from plangate.policy.audited import AuditedChange, roots_named
from plangate.store.audit_search import Entry

_OF_APPLY = ("pressed_by", "approved_by", "commit")
COLUMNS = (
    *("id", "at", "repository", "subject", "event", "actor", "root"),
    *AuditedChange.__struct_fields__,
    *_OF_APPLY,
    "details",
)


def rows(entry: Entry) -> Iterator[list[str]]:
    """Each has the cells that `COLUMNS` names."""
    shared = msgspec.structs.asdict(entry) | {name: entry.details.get(name) for name in _OF_APPLY}
    shared |= {
        "at": f"{entry.at:%Y-%m-%dT%H:%M:%SZ}",
        "root": roots_named(entry.details),
        "details": json.dumps(entry.details),
    }
    for change in [*map(msgspec.structs.asdict, entry.changes)] or [{}]:
        row = shared | change
        yield [_cell(row.get(name)) for name in COLUMNS]


def _cell(value: object) -> str:
    if isinstance(value, list | tuple):
        return " ".join(map(str, value))
    return "yes" if value is True else str(value or "")
