"""What a review's page holds, where, and what goes first when room is short."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum, auto
from functools import partial
from itertools import islice

from plangate.review.markdown import clip, fence, plural
from plangate.review.report import causes, diff, page_lines, scans
from plangate.review.report.causes import danger
from plangate.review.report.fitting import Part
from plangate.review.report.model import Advice, Finding, RootReview
from plangate.review.report.page_lines import Links
from plangate.review.report.spooling import whole
from plangate.terraform.diagnostics import distinct
from plangate.terraform.report import ACTION_RANK, SCAN_LEVELS, Change, Outcome

# This many errors, denials and explanations are kept ahead of the list of what is destroyed.
_HEADLINES = 5
# This many of a root's harmless changes are listed. The diff has them all.
_MAX_LISTED = 15
# No diff is shorter, so that of a great many only the first can fit.
_LEAST_DIFF_BYTES = 12
_ADDRESSES = "<details><summary>Addresses</summary>\n\n", "\n</details>\n"


class _Need(IntEnum):
    """When room is short, parts are kept in this order."""

    DESTRUCTION = auto()
    ERROR = auto()
    DENIAL = auto()
    EXPLANATION = auto()
    CAVEAT = auto()
    DESTRUCTIVE_DIFF = auto()
    CHANGED_ROOT = auto()
    WARNING = auto()
    CHANGE = auto()
    DIFF = auto()
    UNCHANGED_ROOT = auto()
    SECTION = auto()
    SCAN = auto()
    DRIFT = auto()


class _Place(IntEnum):
    """The order of a root's sections on the page."""

    ERROR = auto()
    CAVEAT = auto()
    DENIAL = auto()
    DESTRUCTION = auto()
    CHANGE = auto()
    WARNING = auto()
    SCAN = auto()
    DIFF = auto()
    DRIFT = auto()


def rank(review: RootReview) -> tuple[int, bool, bool, int, bool]:
    """The lower, the worse."""
    report = review.report
    return (
        min((danger(finding)[0] for finding in review.findings), default=2),
        not report.errors and report.outcome is not Outcome.FAILED,
        not any(violation.level == "deny" for violation in report.violations or ()),
        min((ACTION_RANK[action] for action in review.tally.actions), default=len(ACTION_RANK)),
        not report.diagnostics,
    )


def worst_first(reviews: Sequence[RootReview]) -> list[RootReview]:
    return sorted(reviews, key=rank)


def caveats(review: RootReview) -> list[str]:
    report = review.report
    planned = bool(report.errors) and all(error.stage in ("bundle", "after_plan") for error in report.errors)
    found = (
        review.upcoming and page_lines.preview(review),
        report.outcome is Outcome.FAILED and review.tally.total and not planned and page_lines.PARTIAL,
        report.ephemeral_state and page_lines.EPHEMERAL_STATE,
        report.incomplete and page_lines.INCOMPLETE,
        report.mocked and page_lines.mocked(report.mocked),
    )
    return [each for each in found if isinstance(each, str)]


def parts(
    reviews: Sequence[RootReview], links: Links, max_bytes: int, *, summary: bool, diffs: bool
) -> list[Part]:
    page = _Page(links, max_bytes)
    for place, review in enumerate(worst_first(reviews)):
        root = Part(partial(page_lines.heading, review, len(reviews) == 1), place=place, noun="root")
        if summary:
            page.add_summary(review, root)
        if diffs:
            page.add_diffs(review, root, collapsed=summary)
    return list(page.in_order())


def _news(finding: Finding, said: set[object]) -> Iterator[Advice]:
    """A list needs a warning only once, since each item is labelled, and other advice once for each block."""
    block = finding.at or finding.removed, causes.resource_type(finding.change.address)
    for advice in finding.advice:
        key = advice if advice.kind in page_lines.WARNINGS else (block, advice)
        if key not in said and not (finding.cascades and advice.kind == "order"):
            said.add(key)
            yield advice


def _indented(write: Callable[[], str], depth: int) -> Callable[[], str]:
    return lambda: page_lines.nested(write(), depth)


class _Page:
    def __init__(self, links: Links, max_bytes: int) -> None:
        self._links = links
        self._max_bytes = max_bytes
        # Each part comes with its rank among those of the same need.
        self._parts: defaultdict[_Need, list[tuple[tuple[int, ...], Part]]] = defaultdict(list)
        self._diffs: Counter[tuple[_Need, int]] = Counter()
        self._last_diffs: dict[tuple[_Need, int], Part] = {}

    def in_order(self) -> Iterator[Part]:
        ranked = {need: [part for _, part in sorted(self._parts[need], key=lambda p: p[0])] for need in _Need}
        yield from ranked[_Need.DESTRUCTION][:1]
        for need in (_Need.ERROR, _Need.DENIAL, _Need.CAVEAT, _Need.EXPLANATION):
            yield from ranked[need][:_HEADLINES]
        for need in _Need:
            yield from ranked[need]

    def add_summary(self, review: RootReview, root: Part) -> None:
        report = review.report
        unchanged = report.outcome is Outcome.NO_CHANGES
        heading = root.write
        root.write = lambda: heading() + page_lines.why(review)
        self._add(_Need.UNCHANGED_ROOT if unchanged else _Need.CHANGED_ROOT, root)
        for turn, diagnostic in enumerate(distinct(report.diagnostics)):
            error = diagnostic.severity == "error"
            write = partial(
                page_lines.diagnostic_item, diagnostic, self._links, min(4_000, self._max_bytes // 10)
            )
            part = Part(write, root, _Place.ERROR if error else _Place.WARNING, noun=diagnostic.severity)
            # Roots take turns, so that one cannot crowd out the rest.
            self._add(_Need.ERROR if error else _Need.WARNING, part, (turn,))
        for caveat in caveats(review):
            self._add(_Need.CAVEAT, Part(partial(str, caveat), root, _Place.CAVEAT, noun="warning"))
        self._add_violations(review, root)
        listed = Part(str, root, _Place.DESTRUCTION)
        for place, group in enumerate(causes.by_cause(review.findings)):
            self._add_group(group, Part(str, listed, place))
        self._add_harmless(review, root)
        self._add_scan(review, root)

    def add_diffs(self, review: RootReview, root: Part, *, collapsed: bool) -> None:
        def box(label: str, place: _Place, closed: bool) -> Part:
            if not closed:
                return Part(str, root, place)
            return Part(
                partial(str, f"\n<details><summary>{label}</summary>\n"), root, place, "\n</details>\n"
            )

        planned = box("Diff", _Place.DIFF, collapsed)
        for finding in review.findings:
            self._add(_Need.DESTRUCTIVE_DIFF, self._diff(finding.change, planned), danger(finding))
        for change in review.harmless():
            self._add_diff(_Need.DIFF, ACTION_RANK[change.action], change, planned)
        drifted = box("Changed outside of the configuration", _Place.DRIFT, True)
        for change in review.drift():
            self._add_diff(_Need.DRIFT, 0, change, drifted)

    def _add_diff(self, need: _Need, rank: int, change: Change, parent: Part) -> None:
        """Once those of one rank are more than could fit, the last of them counts for all that follow."""
        self._diffs[need, rank] += 1
        if self._diffs[need, rank] > self._max_bytes // _LEAST_DIFF_BYTES + 1:
            self._last_diffs[need, rank].count += 1
        else:
            self._last_diffs[need, rank] = part = self._diff(change, parent, drift=need is _Need.DRIFT)
            self._add(need, part, (rank,))

    def _add_violations(self, review: RootReview, root: Part) -> None:
        for turn, violation in enumerate(review.report.violations or ()):
            denies = violation.level == "deny"
            at = review.declared.get(violation.address or "")
            part = Part(
                partial(page_lines.violation_item, violation, at, self._links),
                root,
                _Place.DENIAL if denies else _Place.WARNING,
                noun=page_lines.VIOLATIONS[violation.level],
            )
            self._add(_Need.DENIAL if denies else _Need.WARNING, part, (turn,))

    def _add_scan(self, review: RootReview, root: Part) -> None:
        scan = review.report.scan
        for turn, section in enumerate(review.sections):
            self._add(_Need.SECTION, Part(partial(str, section), root, _Place.SCAN, noun="section"), (turn,))
        fold = Part(partial(scans.findings_fold, scan), root, _Place.SCAN, "\n</details>\n")
        for turn, finding in enumerate(scan.findings):
            part = Part(partial(scans.finding_item, finding, self._links), fold, noun="finding")
            self._add(_Need.SCAN, part, (SCAN_LEVELS.index(finding.level), turn))

    def _add_group(self, group: causes.Group, parent: Part) -> None:
        findings, depth = group.findings, 0
        if at := group.edit:
            parent = Part(lambda: f"- **{page_lines.cause_line(findings, at, self._links)}**\n", parent)
            depth = 1
        # What the edit hits first is as urgent as the worst that follows from it.
        self._add_listing(group.first, parent, depth, min(map(danger, findings)))
        if group.following.findings:
            line = _indented(lambda: f"- {page_lines.following_line(group)}\n", depth)
            self._add_listing(group.following, Part(line, parent, len(findings)), depth + 1)

    def _add_listing(
        self, listing: causes.Listing, parent: Part, depth: int, lead: tuple[int, int] | None = None
    ) -> None:
        said: set[object] = set()

        def add(finding: Finding, into: Part, place: int, depth: int, rank: tuple[int, ...]) -> Part:
            write = partial(page_lines.change_item, finding.change, causes.stakes(finding), finding.supposed)
            item = Part(_indented(write, depth), into, place, noun="destructive change")
            self._add(_Need.DESTRUCTION, item, rank)
            return item

        def explain(finding: Finding, item: Part, depth: int, rank: tuple[int, ...]) -> None:
            advice = list(_news(finding, said))
            write = partial(page_lines.explanation, finding, advice, self._links)
            self._add(_Need.EXPLANATION, Part(_indented(write, depth), item, noun="explanation"), rank)

        for place, finding in enumerate(listing.named):
            rank = lead if lead and not place else danger(finding)
            explain(finding, add(finding, parent, place, depth, rank), depth, rank)
        if not listing.counted:
            return
        types = Part(_indented(partial(page_lines.types_item, listing), depth), parent, len(listing.named))
        self._add(_Need.DESTRUCTION, types, min(map(danger, listing.counted)))
        opening, closing = (page_lines.nested(tag, depth + 1) for tag in _ADDRESSES)
        fold = Part(partial(str, opening), types, closing=closing)
        for place, finding in enumerate(listing.counted):
            # These are counted by type already, so what is named and just as bad goes ahead of them.
            later = (*danger(finding), 1)
            item = add(finding, fold, place, depth + 1, later)
            if not finding.cascades:
                explain(finding, item, depth + 1, later)

    def _add_harmless(self, review: RootReview, root: Part) -> None:
        for turn, change in enumerate(islice(review.harmless(), _MAX_LISTED)):
            self._add(
                _Need.CHANGE, Part(partial(page_lines.change_item, change), root, _Place.CHANGE), (turn,)
            )
        notes = []
        if (unlisted := review.tally.harmless - _MAX_LISTED) > 0:
            notes.append(f"{plural(unlisted, 'more change')}, none of them destructive.")
        if review.drifted:
            names = ", ".join(page_lines.name(change.address) for change in islice(review.drift(), 3))
            more = f" and {review.drifted - 3:,} more" if review.drifted > 3 else ""
            notes.append(f"Drift: {names}{more} changed outside of the configuration.")
        for note in notes:
            self._add(_Need.CHANGE, Part(partial(str, f"- {note}\n"), root, _Place.CHANGE), (_MAX_LISTED,))

    def _diff(self, change: Change, parent: Part, drift: bool = False) -> Part:
        def write() -> str:
            text = diff.render(whole(change), drift=drift, gutter=True)
            short = clip(text, self._max_bytes // 4)
            if short != text:
                short = (
                    short[: max(short.rfind("\n"), 0)] + "\n    # (the rest is left out, for lack of room)"
                )
            return f"\n{fence(short, 'diff')}\n"

        return Part(write, parent, noun="diff")

    def _add(self, need: _Need, part: Part, rank: tuple[int, ...] = ()) -> None:
        self._parts[need].append((rank, part))
