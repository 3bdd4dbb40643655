"""Findings grouped by their cause, and which of a group are named and which only counted."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from plangate.review.report.model import Code, Finding, Phrase
from plangate.review.report.sentences import VERBS
from plangate.source.location import Location
from plangate.terraform.addresses import parse
from plangate.terraform.report import ACTION_RANK

# So many of the resources that an edit hits directly are named, and fewer than that are never counted.
_NAMED = 3
_MAX_TYPES = 10
_REMEDIES = ("rename", "shifted_index")


class Listing(NamedTuple):
    named: list[Finding]
    counted: list[Finding]

    @property
    def findings(self) -> list[Finding]:
        return self.named + self.counted


class Group(NamedTuple):
    """What one cause hits first, and what follows from that."""

    first: Listing
    following: Listing

    @property
    def findings(self) -> list[Finding]:
        return self.first.findings + self.following.findings

    @property
    def edit(self) -> Location | None:
        """A deleted block that made one resource needs no line above that resource's own."""
        findings = self.findings
        return findings[0].cause or (findings[0].removed if len(findings) > 1 else None)


def by_cause(findings: Sequence[Finding]) -> list[Group]:
    """The findings come worst first, and so do the groups. Then a known cause leads, and then the larger.

    Those without an edit stand together, block by block. What cascades from them comes last and has no
    `first`, because nothing says which of them it follows.
    """
    traced: dict[tuple[Location | None, bool, bool], list[Finding]] = defaultdict(list)
    for finding in findings:
        edit = finding.cause or finding.removed
        traced[edit, finding.certain or not edit, finding.supposed].append(finding)
    keys = sorted(traced, key=lambda key: (min(map(danger, traced[key])), not key[0], -len(traced[key])))
    return [each for key in keys for each in ([group(traced[key])] if key[0] else _untraced(traced[key]))]


def group(findings: Sequence[Finding]) -> Group:
    """A cascade can start at something that is only created. Then what follows it comes first."""
    first = [finding for finding in findings if not finding.cascades]
    following = [finding for finding in findings if finding.cascades and first]
    return Group(_listing(first or findings, _NAMED), _listing(following, 0))


def _untraced(findings: Sequence[Finding]) -> list[Group]:
    whole = group(findings)
    blocks: dict[Location | str, list[Finding]] = defaultdict(list)
    for finding in findings:
        if not (finding.cascades and whole.following.findings):
            blocks[finding.at or finding.change.address].append(finding)
    last = [Group(Listing([], []), whole.following)] if whole.following.findings else []
    return [*map(group, blocks.values()), *last]


def _listing(findings: Sequence[Finding], leading: int) -> Listing:
    listing = Listing([], [])
    offered: set[str] = set()
    for place, finding in enumerate(findings):
        # One `moved` block can save many resources, and the first of them shows it.
        remedies = {each.snippet or each.kind for each in finding.advice if each.kind in _REMEDIES}
        named = place < leading or stakes(finding) or remedies - offered
        (listing.named if named else listing.counted).append(finding)
        offered |= remedies
    return listing if len(listing.counted) >= _NAMED else Listing(list(findings), [])


def danger(finding: Finding) -> tuple[int, int]:
    """The lower, the worse."""
    level = 0 if finding.protected else 3 if finding.allowed else 1 if finding.holds_data else 2
    return level, ACTION_RANK[finding.change.action]


def stakes(finding: Finding) -> str:
    """Why it must not be overlooked. This is empty for most."""
    return ", ".join(["protected"] * finding.protected + ["holds data"] * finding.holds_data)


def label(finding: Finding) -> Phrase:
    said = stakes(finding)
    return Code(finding.change.address), *whose(finding), f" ({said})" if said else ""


def whose(finding: Finding) -> Phrase:
    """On an edit in another root, an address alone does not say where the resource is."""
    return (" in ", Code(finding.reader)) if finding.reader else ()


def verbs(findings: Sequence[Finding], *, certain: bool = True) -> str:
    """Such as `destroys or replaces`, or `may replace`."""
    found = {(each.change.action, certain and not each.supposed) for each in findings}
    will = [f"{verb}s" for action, verb in VERBS.items() if (action, True) in found]
    may = " or ".join(verb for action, verb in VERBS.items() if (action, False) in found)
    return " or ".join([*will, f"may {may}"] if may else will)


def follow(count: int, *, certain: bool = True) -> str:
    return f"{count:,} more {'may follow' if not certain else 'follows' if count == 1 else 'follow'}"


def by_type(findings: Sequence[Finding]) -> Phrase:
    """Such as "12 `aws_subnet`, 3 `aws_route`", with the commonest first."""
    counts = Counter(resource_type(finding.change.address) for finding in findings).most_common()
    parts = [part for type, count in counts[:_MAX_TYPES] for part in (f", {count:,} ", Code(type))]
    if others := sum(count for _, count in counts[_MAX_TYPES:]):
        parts.append(f", {others:,} of other types")
    return (str(parts[0]).removeprefix(", "), *parts[1:])


def resource_type(address: str) -> str:
    try:
        return parse(address).type
    except ValueError:
        return address
