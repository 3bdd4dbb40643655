"""Reviews as a page needs them: nothing cut, and stored so that a few items can be read without the rest.

A small index has what is searched and counted. The items follow in compressed batches.
"""

import zlib
from collections.abc import Callable, Iterable, Iterator
from textwrap import dedent
from typing import Generic, Literal, TypeVar

import msgspec
from msgspec import Struct

from plangate.policy.plan import Masking
from plangate.review.report import causes, page, page_lines, scans, sections
from plangate.review.report.model import Finding, RootReview
from plangate.review.report.page_lines import Links
from plangate.source.root import Root
from plangate.terraform.diagnostics import distinct
from plangate.terraform.report import Change, Diagnostic, Outcome, Violation

P = TypeVar("P")

BATCH = 32
DIGEST_LENGTH = 16
Tone = Literal["bad", "warn", "busy", "good", "plain"]


class Item(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """It has a change, a diagnostic, a violation, or only the text of a section. Its texts are Markdown."""

    change: Change | None = None
    diagnostic: Diagnostic | None = None
    violation: Violation | None = None
    # The line above all that have the same cause, and the one above those that only follow from it.
    cause: str = ""
    following: str = ""
    # A destruction's explanation and advice, or else the place that the item is about.
    text: str = ""
    supposed: bool = False


class Key(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    # It is an action, or `error`, `denial`, `warning`, `section` or `drift`.
    kind: str
    address: str
    digest: str = ""
    stakes: str = ""


class RootIndex(Struct, frozen=True, kw_only=True, omit_defaults=True):
    plan: str
    outcome: Outcome
    title: str
    tone: Tone
    # The lower, the worse.
    rank: tuple[int, ...]
    # These two are Markdown.
    why: str
    caveats: str
    masking: Masking
    # The place of its first item among those of all the roots.
    start: int
    encoded_keys: msgspec.Raw = msgspec.field(name="keys")

    @property
    def keys(self) -> list[Key]:
        """They are decoded at each use, so that a page never holds those of all its roots."""
        return msgspec.json.decode(self.encoded_keys, type=list[Key])


class Packer(Generic[P]):
    """Packs root after root, and hands each piece to `keep` as soon as it is full."""

    def __init__(self, links: Links, keep: Callable[[bytes], P]) -> None:
        self._links, self._keep = links, keep
        self._deflater = zlib.compressobj(1)
        self._index = bytearray(self._deflater.compress(b"["))
        self._comma = b""
        self._batches: list[P] = []
        self._items: list[Item] = []

    def add(self, plan: str, root: Root, review: RootReview) -> None:
        found = list(items(review, self._links))
        start = len(self._batches) * BATCH + len(self._items)
        index = index_of(plan, root, review, [key for key, _ in found], start)
        self._index += self._deflater.compress(self._comma + msgspec.json.encode(index))
        self._comma = b","
        for _, item in found:
            self._items.append(item)
            if len(self._items) == BATCH:
                self._close_batch()

    def finish(self) -> list[P]:
        """Gives the index, and then the batches."""
        if self._items:
            self._close_batch()
        index = self._index + self._deflater.compress(b"]") + self._deflater.flush()
        return [self._keep(bytes(index)), *self._batches]

    def _close_batch(self) -> None:
        self._batches.append(self._keep(zlib.compress(msgspec.json.encode(self._items), 1)))
        self._items = []


def index_of(plan: str, root: Root, review: RootReview, keys: list[Key], start: int = 0) -> RootIndex:
    return RootIndex(
        plan=plan,
        outcome=review.report.outcome,
        title=page_lines.title([review]),
        tone=_tone({key.kind for key in keys}, review),
        rank=tuple(map(int, page.rank(review))),
        why=page_lines.why(review).strip(),
        caveats="".join(page.caveats(review)),
        masking=Masking.of(root),
        start=start,
        encoded_keys=msgspec.Raw(msgspec.json.encode(keys)),
    )


def index_in(data: bytes) -> list[RootIndex]:
    return msgspec.json.decode(zlib.decompress(data), type=list[RootIndex])


def batch_of(place: int) -> int:
    """Which of the pieces has this item."""
    return 1 + place // BATCH


def items_in(data: bytes, places: Iterable[int]) -> list[tuple[int, Item]]:
    batch = msgspec.json.decode(zlib.decompress(data), type=list[msgspec.Raw])
    return [(place, msgspec.json.decode(batch[place % BATCH], type=Item)) for place in places]


def _tone(kinds: set[str], review: RootReview) -> Tone:
    if review.findings or kinds & {"error", "denial"}:
        return "bad"
    return "warn" if review.report.changes else "plain"


def items(review: RootReview, links: Links) -> Iterator[tuple[Key, Item]]:
    report = review.report
    for group in causes.by_cause(review.findings):
        findings = group.findings
        at = group.edit
        cause = page_lines.cause_line(findings, at, links) if at else ""
        following = page_lines.following_line(group) if group.following.findings else ""
        yield from (_destruction(each, cause, "", links) for each in group.first.findings)
        yield from (_destruction(each, cause, following, links) for each in group.following.findings)
    for diagnostic in (*distinct(report.diagnostics), *map(scans.as_diagnostic, report.scan.findings)):
        place = page_lines.place(diagnostic, links.head) if diagnostic.path else ""
        yield Key(diagnostic.severity, diagnostic.address or ""), Item(diagnostic=diagnostic, text=place)
    for violation in report.violations or ():
        at = review.declared.get(violation.address or "")
        key = Key("denial" if violation.level == "deny" else "warning", violation.address or "")
        yield key, Item(violation=violation, text=page_lines.place(at, links.head) if at else "")
    yield from ((Key("section", ""), Item(text=sections.quoted(each))) for each in report.scan.sections)
    for change in report.changes:
        if not change.destructive:
            yield Key(change.action, change.address, change.digest[:DIGEST_LENGTH]), Item(change=change)
    yield from ((Key("drift", change.address), Item(change=change)) for change in report.drift)


def _destruction(finding: Finding, cause: str, following: str, links: Links) -> tuple[Key, Item]:
    change = finding.change
    key = Key(change.action, change.address, change.digest[:DIGEST_LENGTH], causes.stakes(finding))
    text = dedent(page_lines.explanation(finding, finding.advice, links, finding.notes)).strip()
    return key, Item(change=change, cause=cause, following=following, text=text, supposed=finding.supposed)
