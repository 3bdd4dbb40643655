"""Keeping a plan's harmless changes out of memory. A gate only counts them, and a release compares them."""

import hashlib
import zlib
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import asdict, replace

from plangate.terraform.report import Action, Change, Report, Tally


@dataclass
class Listing:
    """All of a plan's changes, as its outline had them. Records have only the key, a digest of the rest."""

    key: str
    # A snapshot has it only if its subject's rules can need it.
    packed: bytes | None = field(default=None, compare=False, repr=False)

    def __str__(self) -> str:
        return self.key

    def unpack(self) -> tuple[Change, ...]:
        if self.packed is None:
            raise LookupError(f"The listing {self.key} was not loaded.")
        return msgspec.json.decode(zlib.decompress(self.packed), type=tuple[Change, ...])


class Abridged(Report, frozen=True, kw_only=True):
    """Its `changes` may lack the harmless ones, but its tally and its fingerprint are those of all."""

    of_all: tuple[Tally, str] | None = None

    @property
    def tally(self) -> Tally:
        return self.of_all[0] if self.of_all else super().tally

    @property
    def fingerprint(self) -> str:
        return self.of_all[1] if self.of_all else super().fingerprint


def abridge(report: Report) -> tuple[Report, Listing | None]:
    kept = tuple(filter(is_notable, report.changes))
    if len(kept) == len(report.changes):
        return report, None
    packed = zlib.compress(msgspec.json.encode(report.changes), 1)
    rest = asdict(replace(report, changes=kept))
    abridged = Abridged(**rest, of_all=(report.tally, report.fingerprint))
    return abridged, Listing(hashlib.sha256(packed).hexdigest(), packed)


def is_notable(change: Change) -> bool:
    """A gate is held by what destroys, and previews are made on outputs."""
    return change.destructive or change.action is Action.OUTPUT
