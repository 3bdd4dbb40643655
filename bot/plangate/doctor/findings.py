"""The result of one check."""

from dataclasses import dataclass
from enum import StrEnum

from plangate.doctor.fixes import Change


class Result(StrEnum):
    PASS = "pass"
    FAIL = "FAIL"
    UNKNOWN = "cannot tell"
    # Something to know, which needs no fix.
    NOTE = "note"


@dataclass(frozen=True)
class Finding:
    result: Result
    text: str
    # What a person has to do, where no change does it.
    fix: str = ""
    change: Change | None = None
