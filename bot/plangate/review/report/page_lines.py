"""The single sentences and list items of a plan's review."""

from collections import Counter
from collections.abc import Sequence
from textwrap import indent
from urllib.parse import quote

from msgspec import Struct

from plangate.review.markdown import clip, code, fence, link, names, plural, text
from plangate.review.report import causes, diff
from plangate.review.report.model import Advice, Finding, Note, Phrase, RootReview
from plangate.review.report.sentences import FATE
from plangate.review.report.spooling import whole
from plangate.source.location import Location
from plangate.source.root import Reason
from plangate.terraform.outputs import name_of
from plangate.terraform.report import Action, Change, Diagnostic, Outcome, Tally, Violation

EPHEMERAL_STATE = (
    "- **Warning:** this root keeps its state in a local file, which is lost when the job ends. "
    "Give it a remote backend.\n"
)
INCOMPLETE = "- **Warning:** this plan is incomplete. The tool left some changes for a later one.\n"
PARTIAL = "- The plan stopped early, so the changes here are only a part of it.\n"
VIOLATIONS = {"deny": "policy denial", "warn": "policy warning"}
WARNINGS = ("protected", "holds_data")

_MAX_NAME_BYTES = 300
_MAX_HIGHLIGHTS = 3
_VERBS = {Action.DELETE: "destroy", Action.UPDATE: "change", Action.CREATE: "add"}
_REMARKS = {
    Action.FORGET: "forgotten",
    Action.INVOKE: "invoked",
    Action.READ: "read during apply",
}


class Links(Struct, frozen=True, kw_only=True):
    # `head` and `base` have the form https://github.com/OWNER/NAME/blob/SHA.
    head: str | None = None
    base: str | None = None
    run: str | None = None
    # The bot's page that has the whole plan.
    page: str | None = None


def title(reviews: Sequence[RootReview]) -> str:
    """A title such as `1 to replace, 2 to add`. It holds no text from a report, so needs no escaping."""
    reports = [review.report for review in reviews]
    failed = sum(report.outcome is Outcome.FAILED for report in reports)
    errors = sum(len(report.errors) for report in reports if report.outcome is not Outcome.FAILED)
    tally = sum((review.tally for review in reviews), Tally())
    actions = Counter(tally.actions | {Action.IMPORT: tally.importing, Action.MOVE: tally.moved})
    outputs = actions.pop(Action.OUTPUT, 0)
    supposed = Counter(each.change.action for review in reviews for each in review.findings if each.supposed)
    actions -= supposed
    parts = []
    for action in Action:
        verb = _VERBS.get(action, action)
        parts += [f"{actions[action]:,} to {verb}"] if actions[action] else []
        parts += (
            [f"{'may' if parts or failed else 'May'} {verb} {supposed[action]:,}"] if supposed[action] else []
        )
    if outputs and not parts:
        parts.append(f"{plural(outputs, 'output')} to change")
    if not parts and not failed:
        changed = any(report.outcome is Outcome.CHANGES for report in reports)
        parts.append("Only the state changes" if changed else "No changes")
    if errors:
        parts.append(plural(errors, "error"))
    levels = Counter[str](each.level for report in reports for each in report.violations or ())
    parts += [plural(levels[level], noun) for level, noun in VIOLATIONS.items() if levels[level]]
    if found := sum(report.scan.count for report in reports):
        parts.append(plural(found, "finding"))
    if mocks := sum(bool(report.mocked) for report in reports):
        parts.append("on mock outputs" if len(reports) == 1 else f"{plural(mocks, 'plan')} on mock outputs")
    if failed:
        parts.insert(0, "Plan failed" if len(reports) == 1 else f"{plural(failed, 'plan')} failed")
    return ", ".join(parts)


def verdict(reviews: Sequence[RootReview]) -> str:
    reports = [review.report for review in reviews]
    lines = [f"**{title(reviews)}**"]
    outcomes = Counter(report.outcome for report in reports)
    changes = sum((review.tally for review in reviews), Tally())
    if outcomes[Outcome.CHANGES] or changes.total:
        lines.append(diff.plan_line(changes.counts))
    if len(reports) > 1:
        words = {
            Outcome.FAILED: "failed",
            Outcome.CHANGES: "with changes",
            Outcome.NO_CHANGES: "without changes",
        }
        tally = ", ".join(
            f"{outcomes[outcome]:,} {word}" for outcome, word in words.items() if outcomes[outcome]
        )
        lines.append(f"{plural(len(reports), 'root')}: {tally}.")
    return "\\\n".join(lines) + "\n"


def heading(review: RootReview, alone: bool) -> str:
    return f"\n#### Root {name(review.name)}{'' if alone else ': ' + title([review])}\n\n"


def why(review: RootReview) -> str:
    return f"Selected because {reason(review.why)}.\n\n" if review.why else ""


def reason(why: Reason) -> str:
    return str(why._replace(name=name(why.name))) if why.name else text(clip(why.words, 1_000))


def name(value: str) -> str:
    return code(clip(value, _MAX_NAME_BYTES))


def cause_line(findings: Sequence[Finding], at: Location, links: Links) -> str:
    """The line above all that one edit or deletion causes."""
    lead = findings[0]
    subject = f"The edit at {place(at, links.head)}" if lead.cause else f"Deleting {place(at, links.base)}"
    return f"{subject} {causes.verbs(findings, certain=lead.certain)}:"


def following_line(group: causes.Group) -> str:
    findings = group.following.findings
    real = not findings[0].supposed
    if not group.first.named:
        return f"{causes.follow(len(findings), certain=real)} from other changes:"
    return f"{causes.follow(len(findings), certain=findings[0].certain and real)}:"


def types_item(listing: causes.Listing) -> str:
    return f"- {'And ' * bool(listing.named)}{_phrase(causes.by_type(listing.counted))}\n"


def change_item(change: Change, stakes: str = "", supposed: bool = False) -> str:
    change = whole(change)
    remarks = [f"**{stakes}**"] if stakes else []
    remarks += [f"may be {FATE[change.action]}"] if supposed else []
    remarks += [_REMARKS[change.action]] if change.action in _REMARKS else []
    if change.deposed:
        remarks.append(f"deposed object {name(change.deposed)}")
    if change.importing:
        remarks.append("imported")
    if change.previous_address:
        remarks.append(f"moved from {name(change.previous_address)}")
    highlights = diff.highlights(change)
    remarks += map(name, highlights[:_MAX_HIGHLIGHTS])
    more = f" and {len(highlights) - _MAX_HIGHLIGHTS:,} more" if len(highlights) > _MAX_HIGHLIGHTS else ""
    subject = name(f"{diff.symbol(change)} {change.address}".lstrip())
    subject = f"**{subject}**" if change.destructive else subject
    return f"- {subject}{': ' if remarks else ''}{', '.join(remarks)}{more}\n"


def explanation(finding: Finding, advice: Sequence[Advice], links: Links, notes: Sequence[Note] = ()) -> str:
    """The list under a destructive change."""
    places = []
    if finding.at and finding.at != finding.cause:
        verb = "called" if finding.in_module else "forced" if finding.change.replace_paths else "declared"
        places.append(f"{verb} at {place(finding.at, links.head)}")
    if finding.removed:
        places.append(f"was at {place(finding.removed, links.base)}")
    where = f" ({', '.join(places)})" if places else ""
    lines = [f"- {_phrase(finding.sentence)}{where}."] if finding.sentence else []
    lines += (f"- {_phrase(note.text)} ({place(note.at, links.head)})." for note in notes)
    for each in advice:
        lines.append(f"- {'**Warning:** ' if each.kind in WARNINGS else ''}{_phrase(each.text)}")
        if each.snippet:
            lines.append(nested(fence(clip(each.snippet, 2_000), "hcl")))
    return nested("\n".join(lines)) + "\n"


def diagnostic_item(diagnostic: Diagnostic, links: Links, max_detail_bytes: int) -> str:
    places = [place(diagnostic, links.head)] if diagnostic.path else []
    places += [name(diagnostic.address)] if diagnostic.address else []
    item = f"- **{diagnostic.severity.capitalize()}:** {text(clip(diagnostic.summary, _MAX_NAME_BYTES))}"
    item += f" ({', '.join(places)})\n" if places else "\n"
    if diagnostic.detail.strip():
        item += nested(fence(clip(diagnostic.detail, max_detail_bytes))) + "\n"
    return item


def violation_item(violation: Violation, at: Location | None, links: Links) -> str:
    label = "Denied by policy" if violation.level == "deny" else "Policy warning"
    places = [f"package {name(violation.namespace)}"]
    places += [place(at, links.head)] if at else []
    return f"- **{label}:** {text(clip(violation.message, 1_000))} ({', '.join(places)})\n"


def preview(review: RootReview) -> str:
    outputs = [(source, name_of(change)) for source in review.upcoming for change in source.changes]
    listed, roots = names(output for _, output in outputs), names(each.read.root for each in review.upcoming)
    line = f"- **Preview:** made on the planned output{'s' * (len(outputs) > 1)} {listed} of {roots}."
    if stand_ins := names(
        output
        for source, output in outputs
        if source.guessed or f"{source.read.root}:{output}" in review.report.stand_ins
    ):
        line += f" What cannot be known of {stand_ins} yet has a stand-in, so the real plan may differ."
    return line + "\n"


def mocked(dependencies: Sequence[str]) -> str:
    return (
        f"- **Warning:** this plan is made on mock outputs of {names(dependencies)}. "
        "It is never applied, and the real one may differ.\n"
    )


def left_out(counts: Counter[str], links: Links) -> str:
    what = ", ".join(plural(count, noun) for noun, count in counts.items() if noun) or "some detail"
    where = f" The whole plan is in {link('the log of the run', links.run)}." if links.run else ""
    where = f" The whole plan is on {link('its page', links.page)}." if links.page else where
    return f"\nNot shown, for lack of room: {what}.{where}\n"


def _phrase(phrase: Phrase) -> str:
    return "".join(text(part) if isinstance(part, str) else name(part.text) for part in phrase)


def place(at: Location | Diagnostic, prefix: str | None) -> str:
    path, line, end_line = at.path or "", at.line, at.end_line
    label = name(f"{path}:{line}" if line else path)
    # A browser resolves `..`, which would lead out of the repository.
    if not prefix or len(path) > _MAX_NAME_BYTES or {"", ".", ".."} & set(path.split("/")):
        return label
    anchor = f"#L{line}" + (f"-L{end_line}" if end_line and end_line > line else "") if line else ""
    return link(label, f"{prefix.rstrip('/')}/{quote(path, errors='replace')}{anchor}")


def nested(markdown: str, depth: int = 1) -> str:
    return indent(markdown, "  " * depth, lambda line: True)
