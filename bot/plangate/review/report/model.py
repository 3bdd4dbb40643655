"""What a review says about a root."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from plangate.policy.fail_on import Gravity, gravity
from plangate.review.output import Annotation
from plangate.source.location import Location
from plangate.source.root import Reason
from plangate.terraform.outputs import Upcoming
from plangate.terraform.report import AttributePath, Change, Report, Tally


class Code(Struct, frozen=True):
    """A name from a repository or a plan. It can hold any character, so a renderer must escape it."""

    text: str


# The plain strings of a phrase are plangate's own words.
Phrase = tuple[str | Code, ...]


def plain(phrase: Phrase) -> str:
    return "".join(part if isinstance(part, str) else f"`{part.text}`" for part in phrase)


class Advice(Struct, frozen=True, kw_only=True):
    kind: Literal["protected", "allowed", "holds_data", "order", "rename", "shifted_index"]
    # Whole sentences, with their full stops.
    text: Phrase
    # Configuration to paste, such as a `moved` block.
    snippet: str | None = None


class Note(Struct, frozen=True):
    """A sentence, without its full stop, about another line."""

    at: Location
    text: Phrase
    # The forcing attribute that it is about.
    forcing: AttributePath = ()
    is_edit: bool = True
    # False when its edit is only a guess.
    certain: bool = True


class Finding(Struct, frozen=True, kw_only=True):
    """One destructive change, explained."""

    change: Change
    # One sentence, without its full stop.
    sentence: Phrase
    # The forcing attribute, or else the block's header. None when the block is gone.
    at: Location | None = None
    # The resource is in a module that is not in the repository, so `at` is only that module's call.
    in_module: bool = False
    # This is the path of the forcing attribute.
    forcing: AttributePath = ()
    # The edited line. None when no edit explains the change.
    cause: Location | None = None
    # False when that edit is only a guess, which the sentence words with "may".
    certain: bool = True
    # It follows from a stand-in, so it may not happen at all.
    supposed: bool = False
    # Its own root, if a cause of it lies in another.
    reader: str | None = None
    # Where the deleted block or line stood in the base.
    removed: Location | None = None
    # Without an `at`, the annotation goes on this surviving line nearest to the deleted block.
    nearest: Location | None = None
    # It follows from the replacement of another resource.
    cascades: bool = False
    # Other forcing attributes and other edits.
    notes: tuple[Note, ...] = ()
    # The most important comes first. It also puts the three flags below into words.
    advice: tuple[Advice, ...] = ()
    holds_data: bool = False
    protected: bool = False
    allowed: bool = False


class RootReview(Struct, frozen=True, kw_only=True):
    name: str
    dir: str
    why: Reason | None = None
    report: Report
    # One for each destructive change, worst first.
    findings: tuple[Finding, ...] = ()
    # Worst first, and not yet cut to what a check can hold.
    annotations: tuple[Annotation, ...] = ()
    # False when there was no base to compare with, so that no cause is known.
    compared: bool = True
    # By address, the lines of the resources that policies name.
    declared: dict[str, Location] = {}
    # What `after_plan` wrote, as Markdown that is safe to show.
    sections: tuple[str, ...] = ()
    # What it was previewed on.
    upcoming: tuple[Upcoming, ...] = ()

    @property
    def tally(self) -> Tally:
        return self.report.tally

    @property
    def drifted(self) -> int:
        return len(self.report.drift)

    def harmless(self) -> Iterator[Change]:
        return (change for change in self.report.changes if not change.destructive)

    def drift(self) -> Iterator[Change]:
        return iter(self.report.drift)

    @property
    def protected(self) -> bool:
        return any(each.protected for each in self.findings)

    @property
    def gravity(self) -> Gravity:
        not_allowed = (each.change for each in self.findings if not each.allowed)
        return gravity(self.report.outcome, not_allowed, protected=self.protected)
