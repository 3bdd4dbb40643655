"""What blame finds. A runner sends it with its report."""

from enum import StrEnum, auto
from typing import Annotated

from msgspec import Meta, Struct

from plangate.source.location import Location
from plangate.terraform.report import AttributePath


class Crossing(Struct, frozen=True, omit_defaults=True):
    """An output of another root, which is about to change."""

    root: str
    # The output's name, and the keys of the part of it that is read.
    path: Annotated[AttributePath, Meta(min_length=1)]
    # The plan was made on a stand-in for it, or on a value that may follow from one.
    stand_in: bool = False


class Cause(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """An edit. Without a location, the trail ended at `upstream`, `outputs` or `unreadable` source."""

    # This is a line of the head. For a deletion it is the nearest survivor, if the file survives.
    at: Location | None = None
    # These are lines of the base that were deleted and not rewritten.
    removed: Location | None = None
    # These names, such as `var.size`, carry the value from the edit to the attribute.
    via: tuple[str, ...] = ()
    # The nearest resource on the way that is itself replaced or created.
    upstream: str | None = None
    unreadable: bool = False
    # False for an edit that only reaches the value, and may not be what changes it.
    certain: bool = True
    # The edit gives a module other code: it is to a `source` or a `version`, which `via` names.
    recodes: bool = False
    # The data source whose read the edit puts off until the apply.
    defers: str | None = None
    # The new literal only serves to rank causes. It can be a secret, so it is never shown.
    value: str | None = None
    # The outputs on the way, the farthest first. An edit and its `via` are then in the root of that one.
    outputs: tuple[Crossing, ...] = ()

    @property
    def is_edit(self) -> bool:
        return bool(self.at or self.removed)

    @property
    def explains(self) -> bool:
        return self.is_edit or bool(self.outputs)

    @property
    def stood_in(self) -> bool:
        return any(each.stand_in for each in self.outputs)


Causes = tuple[Cause, ...]


class Kind(StrEnum):
    FORCED = auto()
    TRIGGERED = auto()
    # `count`, `for_each` or `enabled` no longer makes the instance.
    UNMADE = auto()
    BLOCK_GONE = auto()
    REMOVED_BLOCK = auto()
    BAD_MOVE = auto()
    # The settings say `destroy: true` of its root.
    RETIRED = auto()
    # It is tainted, deposed, replaced on request, or has a reason that plangate does not know.
    OTHER = auto()


class Lead(Struct, frozen=True, omit_defaults=True):
    """An attribute that forces the change, and the edits that reach it."""

    subject: AttributePath = ()
    at: Location | None = None
    causes: Causes = ()
    # Where it is written if that is in a downloaded module, as in "main.tf:32 in acme/vpc/aws 5.8.1".
    inside: str | None = None


class Explanation(Struct, frozen=True, kw_only=True, omit_defaults=True):
    kind: Kind
    # The best comes first.
    leads: tuple[Lead, ...] = (Lead(),)
    # The module call that it is about, when it is not about the resource's own block.
    call: str | None = None
    # That call's source is not in the repository.
    remote: bool = False
    # The deleted block in the base, and the line of the head that is nearest to where it stood.
    removed: Location | None = None
    nearest: Location | None = None
    # False when the source could not be followed, so that an edit may have been missed.
    complete: bool = True
