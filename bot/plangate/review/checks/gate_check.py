"""The gate's check run."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from plangate.config.errors import SettingsError
from plangate.policy.blocks import APPLIABLE, Block
from plangate.policy.gate import Verdict
from plangate.policy.holds import Hold
from plangate.policy.offer import Offer
from plangate.policy.root_facts import RootFacts
from plangate.review.checks.check import (
    ACKNOWLEDGE,
    APPLY,
    PLAN,
    REPLAN,
    WAIVE,
    Check,
    bullets,
    notes,
    paragraphs,
    people,
    stalled,
)
from plangate.review.checks.command_lines import hold_lines
from plangate.review.checks.obstacles.describe import describe
from plangate.review.checks.obstacles.section import CHANGES_BYTES, Section
from plangate.review.checks.phrases import change_lines, tally
from plangate.review.checks.remarks import remarks
from plangate.review.checks.rule_edit_lines import rule_edit_line
from plangate.review.markdown import clip, names, plural, text
from plangate.review.output import MAX_ANNOTATIONS, MAX_TITLE_BYTES, Annotation, Output

# For all of the lists together.
_LISTS_BYTES = 40_000


def gate_check(
    verdict: Verdict, commit: str, notices: Sequence[str] = (), annotations: Sequence[Annotation] = ()
) -> Check:
    parts = sections(verdict)
    summary = paragraphs(notes(notices), _summary(parts))
    # GitHub allows three. Apply comes only once the first two are done with.
    buttons = [WAIVE] if Block.UNWAIVED in verdict.blocks else []
    if verdict.blocks & {Block.UNACKNOWLEDGED, Block.RULES_EDITED}:
        buttons.append(ACKNOWLEDGE)
    if Block.NOT_APPLIED in verdict.blocks and verdict.blocks <= APPLIABLE:
        buttons.append(APPLY)
    if verdict.roots or verdict.obstacles:
        buttons.append(PLAN if verdict.blocks & {Block.NOT_ASKED, Block.OLD} else REPLAN)
    return Check(
        conclusion=verdict.conclusion,
        output=Output(
            title=clip(parts[0].title, MAX_TITLE_BYTES), summary=summary, annotations=tuple(annotations)
        ),
        offer=Offer(commit=commit, roots=verdict.shown, appliable=APPLY in buttons),
        buttons=tuple(buttons),
    )


def group_check(verdict: Verdict, commit: str) -> Check:
    """Without buttons: the queue drops an entry as soon as its gate does not pass."""
    check = gate_check(verdict, commit)
    if verdict.conclusion == "success":
        advice = "This entry of the merge queue makes only changes with which its pull requests passed."
        parts = _with_remarks([Section("As reviewed", advice)], verdict)
        check = replace(check, output=Output(title=parts[0].title, summary=_summary(parts)))
    return replace(check, buttons=())


def broken_gate(commit: str, error: str) -> Check:
    return stalled("plangate could not judge this commit", commit, error, REPLAN)


def settings_annotations(error: SettingsError | None) -> list[Annotation]:
    if error is None:
        return []
    return [
        Annotation(
            path=error.path,
            start_line=line,
            end_line=line,
            annotation_level="failure",
            title="Invalid setting",
            message=clip(message, 2000),
        )
        for line, message in error.problems[:MAX_ANNOTATIONS]
    ]


def settings_notice(error: SettingsError) -> str:
    first = text(clip(str(error).splitlines()[0], 400))
    return f"The default branch's settings need repair. Until then, the last that could be read hold. {first}"


def still_applied(roots: Sequence[str]) -> str:
    return (
        f"This pull request has applied {names(roots)} and no longer changes it. "
        "A release offers the way back once it is merged, closed or told `plangate unlock`."
    )


def on_hold(holds: Mapping[str, Hold]) -> list[str]:
    """Takes the holds by root, and gives at most one notice."""
    lines = hold_lines(holds)
    more = f" There are {len(lines) - 1} more holds on its roots." if lines[2:] else ""
    return [f"Nothing applies a root while it is held. {' '.join(lines[: 1 if more else 2])}{more}"] * bool(
        lines
    )


def sections(verdict: Verdict) -> list[Section]:
    """Worst first, and never empty."""
    found = describe(verdict.obstacles)
    if verdict.override:
        by, reason = people([verdict.override.login]), text(verdict.override.reason)
        advice = f"{by} opened the gate for this commit, which applies nothing. The reason given: {reason}"
        if any(facts.plan and facts.plan.denied for facts in verdict.roots):
            advice = paragraphs(advice, "It waives no denial: an apply still waits for a policy owner.")
        title = f"Overridden by {verdict.override.login}"
        found = [Section(title, advice, [text(each.title) for each in found])]
    if not found:
        edits = _edits_accepted(verdict)
        says_more = edits or verdict.unread or verdict.empty
        found = [passed(verdict.roots), *edits] if verdict.roots or not says_more else edits
    return _with_remarks(found, verdict)


def _with_remarks(parts: Sequence[Section], verdict: Verdict) -> list[Section]:
    """The title of an open gate names them, since nobody may look any further."""
    more = list(remarks(verdict))
    parts, more = (parts, more) if parts else (more[:1], more[1:])
    title = "; ".join([parts[0].title, *(each.title for each in more if verdict.conclusion == "success")])
    return [replace(parts[0], title=title), *parts[1:], *more]


def _summary(parts: Sequence[Section]) -> str:
    share = _LISTS_BYTES // len(parts)
    return paragraphs(*(paragraphs(s.advice, bullets(s.items, min(s.budget, share))) for s in parts))


def _edits_accepted(verdict: Verdict) -> list[Section]:
    by = [login for facts in verdict.edits for logins in facts.acknowledged.values() for login in logins]
    title = f"Acknowledged: {plural(len(verdict.edits), 'edit')} of the rules"
    lines = [rule_edit_line(facts.edit) for facts in verdict.edits]
    return [Section(title, f"{people(by)} acknowledged these edits.", lines, CHANGES_BYTES)] if by else []


def passed(roots: Sequence[RootFacts]) -> Section:
    if not roots:
        return Section("No infrastructure changes", "This pull request changes the inputs of no root.")
    if applied := [facts.root.name for facts in roots if facts.settled]:
        return Section("Applied", f"Applied from this pull request: {names(applied)}.")
    destructive = [change for facts in roots for change in facts.notable if change.destructive]
    if not destructive:
        title = "Nothing is destroyed" if any(facts.tally.total for facts in roots) else "No changes"
        return Section(
            title, f"{plural(len(roots), 'root')} planned, and nothing is replaced, deleted or forgotten."
        )
    by = [login for facts in roots for login in facts.acknowledged_by]
    guessed = {facts.root.name for facts in roots if facts.plan and facts.plan.guessed}
    state = "Acknowledged" if by else "Allowed"
    return Section(
        f"{state}: {tally(destructive)}",
        f"Acknowledged by {people(by)}."
        if by
        else "The `allow_destroy` setting covers every destructive change.",
        change_lines(((facts.root, c) for facts in roots for c in facts.notable if c.destructive), guessed),
        CHANGES_BYTES,
        short=state,
    )
