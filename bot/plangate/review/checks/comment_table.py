"""The table that opens a pull request's comment, with a row for each environment."""

from collections import defaultdict
from collections.abc import Sequence

from plangate.policy.gate import Verdict
from plangate.policy.root_facts import RootFacts
from plangate.review.checks.check import name, paragraphs
from plangate.review.checks.gate_check import passed
from plangate.review.checks.obstacles.describe import describe
from plangate.review.markdown import clip, plural, text
from plangate.terraform.report import Action, Tally

_MAX_ROWS = 40
_ALWAYS = ("Add", "Change", "Replace", "Destroy")
_IF_ANY = ("Forget", "Import", "Move")


def table(verdict: Verdict, *, states: bool) -> str:
    environments: dict[str, list[RootFacts]] = defaultdict(list)
    for facts in verdict.roots:
        environments[facts.root.environment.name].append(facts)
    counts = {environment: _counts(roots) for environment, roots in environments.items()}
    columns = [*_ALWAYS, *(column for column in _IF_ANY if any(c.get(column) for c in counts.values()))]
    rows = [
        ["Environment", "Roots", *columns, *["State"] * states],
        ["---", *["--:"] * (len(columns) + 1), *["---"] * states],
    ]
    for environment, roots in sorted(environments.items())[:_MAX_ROWS]:
        cells = [_cell(column, counts[environment].get(column)) for column in columns]
        state = [_state(verdict, roots)] if states else []
        rows.append([name(environment), f"{len(roots):,}", *cells, *state])
    more = len(environments) - _MAX_ROWS
    return paragraphs(
        "\n".join(f"| {' | '.join(row)} |" for row in rows) if environments else "",
        f"The checks have {plural(more, 'more environment')}." if more > 0 else "",
    )


def _counts(roots: Sequence[RootFacts]) -> dict[str, int]:
    """Empty where a zero would mislead: while a plan is missing, or if none got as far as a result."""
    planned = [facts for facts in roots if facts.plan and facts.plan.report and not facts.selected.deleted]
    tally = sum((facts.tally for facts in planned), Tally())
    if not all((f.plan and f.plan.report) or f.selected.deleted or f.settled for f in roots):
        return {}
    if not tally.total and all(facts.plan and facts.plan.failed for facts in planned):
        return {}
    # The tool counts a replacement as one to add and one to destroy, and here it counts once.
    counts, replaced = tally.counts, tally.actions.get(Action.REPLACE, 0)
    numbers = counts.add - replaced, counts.change, replaced, counts.destroy - replaced
    return dict(zip(_ALWAYS + _IF_ANY, (*numbers, counts.forget, counts.import_, counts.move), strict=True))


def _cell(column: str, count: int | None) -> str:
    if count is None:
        return "\N{EN DASH}"
    return f"**{count:,}**" if count and column in ("Replace", "Destroy", "Forget") else f"{count:,}"


def _state(verdict: Verdict, roots: Sequence[RootFacts]) -> str:
    own = {facts.root.name for facts in roots}
    held = describe([each for each in verdict.obstacles if each.root and each.root.name in own])
    return text(clip((held[0] if held else passed(roots)).heading, 100))
