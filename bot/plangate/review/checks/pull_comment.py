"""The one comment on a pull request."""

import shlex
from collections.abc import Mapping, Sequence

from plangate.policy.gate import Verdict
from plangate.review.checks import advice_check
from plangate.review.checks.check import bullets, name, notes, paragraphs
from plangate.review.checks.comment_table import table
from plangate.review.checks.gate_check import sections
from plangate.review.checks.phrases import arguments_warning, change_line
from plangate.review.markdown import clip, code, link, text
from plangate.review.output import MAX_TEXT_BYTES
from plangate.review.report.plan_summary import without_counts

MARKER = "<!-- plangate -->"
PLANS_BYTES = 35_000


def plans_text(by_environment: Mapping[str, str], verdict: Verdict) -> str:
    """It starts with the counts, because it is all that is left once the pull request is closed."""
    deleted = [change_line(f.root.name, f.notable[0]) for f in verdict.roots if f.selected.deleted]
    plans = (
        paragraphs(f"### Plan for {name(environment)}", details)
        for environment, plan in by_environment.items()
        if (details := without_counts(plan))
    )
    warning = arguments_warning(facts.plan for facts in verdict.roots if facts.plan)
    return paragraphs(table(verdict, states=False), warning, bullets(deleted, 2000), *plans)


def while_open(
    verdict: Verdict,
    commit: str,
    plans: str,
    receipts: Sequence[str],
    notices: Sequence[str],
    page: str | None = None,
) -> str:
    parts = sections(verdict)
    heading = f"## plangate · {'Advice · ' if verdict.advice else ''}{text(clip(parts[0].heading, 200))}"
    top = [heading, advice_check.warning(verdict), table(verdict, states=True), notes(notices)]
    top += [part.advice for part in parts]
    top += [advice_check.about(verdict), _plan_of_everything(verdict.uncompared)]
    details = plans.removeprefix(table(verdict, states=False)).lstrip()
    return _fit([*top, details, *receipts, _footer(commit)], page)


def once_closed(
    merged: bool,
    applied: bool,
    commit: str,
    plans: str,
    receipts: Sequence[str],
    page: str | None = None,
    base: str | None = None,
) -> str:
    """`base` is given where it is not the default branch."""
    heading = "## plangate · Merged" if merged else "## plangate · Not merged"
    heading += f" into {name(base)}, which applies nothing" if merged and base else ""
    ahead = (
        "> [!WARNING]\n> An apply was begun from this pull request, "
        "so the infrastructure is ahead of the default "
        "branch. A release there offers the way back. "
        "A root that exists only here has to be destroyed by hand."
    )
    is_ahead = applied and (base or not merged)
    return _fit([heading, ahead if is_ahead else "", *receipts, plans, _footer(commit)], page)


def merge_failed(error: str) -> str:
    return f"plangate could not merge this pull request, so someone has to. {text(clip(error, 400))}"


def _plan_of_everything(environments: Sequence[str]) -> str:
    command = " ".join(["release", *(f"-e {shlex.quote(each)}" for each in environments)])
    return (
        "> [!TIP]\n> plangate assumes that the default branch was applied when it was installed. Whatever "
        "was not turns up in somebody's pull request. To plan everything now, open **Actions**, "
        f"**plangate**, **Run workflow**, and give it the command {code(command)}. What that finds is not "
        "applied until someone presses **Apply**."
    ) * bool(environments)


def _footer(commit: str) -> str:
    return f"<sub>For commit {commit}. This comment is edited in place.</sub>"


def _fit(parts: Sequence[str], page: str | None) -> str:
    """Leaves out whole parts, since a cut through Markdown could leave a block open."""
    more = link("See the whole plan", page) if page else ""
    kept, room = [MARKER], MAX_TEXT_BYTES - 200 - len(more)
    for part in parts:
        if (size := len(part.encode()) + 2) <= room:
            kept.append(part)
            room -= size
    if len(kept) <= len(parts):
        kept.append("Some of it does not fit here. The checks have the rest.")
    return paragraphs(*kept, more)
