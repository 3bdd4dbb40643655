"""The changes that the audit keeps of an apply, and the names under which an entry is found."""

from collections.abc import Iterator, Mapping
from enum import StrEnum

from msgspec import Struct

from plangate.policy.offer import Shown
from plangate.terraform.report import Action

_ROOTS = ("root", "roots")
_PEOPLE = ("authors", "acknowledged_by", "waived_by", "pressed_by", "approved_by", "seconded_by")


class Fate(StrEnum):
    DONE = "done"
    # The tool began it and failed, so a part may be done: a replacement can have destroyed the old object.
    FAILED = "failed"
    NOT_DONE = "not done"
    # The runner has not reported, or its report does not tell.
    UNKNOWN = "unknown"


class AuditedChange(Struct, frozen=True, kw_only=True):
    """It has no value of any attribute, and its addresses are masked as they were in the plan's check."""

    address: str
    previous_address: str | None = None
    action: Action
    # It is about an object that an earlier replacement left behind, not about the live one.
    deposed: bool = False
    outcome: Fate
    # The pull requests whose final plans showed exactly this change, and the people behind them.
    pulls: tuple[int, ...] = ()
    authors: tuple[str, ...] = ()
    acknowledged_by: tuple[str, ...] = ()


def roots_named(details: Mapping[str, object]) -> list[str]:
    return list(dict.fromkeys(name for key in _ROOTS for name in _names(details.get(key))))


def people_named(actor: str | None, details: Mapping[str, object]) -> set[str]:
    """GitHub's logins ignore case, so these are in lower case."""
    return {login.lower() for login in _names([actor, *map(details.get, _PEOPLE)])}


def _names(value: object) -> Iterator[str]:
    """Takes a name, what a check showed of a root, or a list of either."""
    if isinstance(value, list | tuple):
        for each in value:
            yield from _names(each)
    elif isinstance(value, Shown | dict):
        yield from _names(value.root if isinstance(value, Shown) else value.get("root"))
    elif isinstance(value, str) and value:
        yield value
