"""A change as plain text: in full as the tool would print it, or in a few words."""

import contextlib
import re
from collections.abc import Iterable, Iterator

import msgspec
from msgspec.structs import replace

from plangate.review.markdown import clip, visible
from plangate.review.report import value_diff
from plangate.review.report.value_diff import Line, brief, same
from plangate.terraform import addresses
from plangate.terraform.diagnostics import distinct
from plangate.terraform.report import Action, AttributePath, Change, Counts, Diagnostic, Outcome, Report
from plangate.terraform.values import Fields, Items, Json, Unknown, Value, children

_SYMBOLS = {
    Action.DELETE: "-",
    Action.REPLACE: "-/+",
    Action.FORGET: ".",
    Action.UPDATE: "~",
    Action.CREATE: "+",
    Action.READ: "<=",
}
_FATES = {
    Action.DELETE: "will be destroyed",
    Action.REPLACE: "must be replaced",
    Action.FORGET: "will no longer be managed, but will not be destroyed",
    Action.UPDATE: "will be updated in-place",
    Action.CREATE: "will be created",
    Action.INVOKE: "will be invoked",
    Action.IMPORT: "will be imported",
    Action.READ: "will be read during apply",
}
_REPLACED = {
    "replace_because_tainted": "is tainted, so must be replaced",
    "replace_by_request": "will be replaced, as requested",
    "replace_by_triggers": "will be replaced due to changes in replace_triggered_by",
}
_REASONS = {
    "delete_because_no_resource_config": "because it is not in configuration",
    "delete_because_no_module": "because its module instance is not in configuration",
    "delete_because_wrong_repetition": "because its key does not fit the block's count or for_each",
    "delete_because_count_index": "because its index is out of range for count",
    "delete_because_each_key": "because its key is not in the for_each map",
    "delete_because_no_move_target": "because it was moved to an address that is not in configuration",
    "delete_because_enabled_false": "because enabled is false",
    "read_because_config_unknown": "config refers to values not yet known",
    "read_because_dependency_pending": "depends on a resource or a module with changes pending",
    "read_because_check_nested": "config will be reloaded to verify a check block",
}
FORCES = "# forces replacement"
_BRIEF_BYTES = 60
_MAX_DEPTH = 80


class Row(msgspec.Struct, frozen=True):
    """A piece of output, with what a terminal needs to colour it."""

    text: str
    # A diff's sign, `#` for a heading, or the `Error:` or `Warning:` that the text starts with.
    sign: str = ""
    # The text ends in `FORCES`.
    forces: bool = False


def render(change: Change, *, drift: bool = False, gutter: bool = False) -> str:
    """With `gutter`, `+` and `-` are in the first column, where a highlighter looks for them."""
    return "\n".join(row.text for row in _rows(change, drift=drift, gutter=gutter))


def render_report(report: Report) -> str:
    """All of a report, safe to print in a job's log."""
    return log_safe("\n".join(row.text for row in report_rows(report)))


def report_rows(report: Report) -> list[Row]:
    parts = [[_diagnostic(diagnostic)] for diagnostic in distinct(report.diagnostics)]
    outputs = [row for change in report.changes if change.action is Action.OUTPUT for row in _rows(change)]
    if report.drift:
        parts.append([Row("Changes made outside of the configuration:")])
        parts += (_rows(change, drift=True) for change in report.drift)
    if resources := [change for change in report.changes if change.action is not Action.OUTPUT]:
        parts += [[Row("Planned changes:")], *map(_rows, resources)]
    if outputs:
        parts.append([Row("Changes to Outputs:"), *outputs])
    parts += ([Row(text)] for text in _conclusions(report))
    return [row for part in parts for row in (Row(""), *part)][1:]


def _conclusions(report: Report) -> Iterator[str]:
    if report.changes or report.outcome is Outcome.CHANGES:
        yield plan_line(report.counts)
    if report.outcome is Outcome.FAILED:
        yield "The plan failed." + " The changes above are only a part of it." * bool(report.changes)
    if report.outcome is Outcome.NO_CHANGES:
        yield "No changes."
    if report.mocked:
        mocked = visible(", ".join(report.mocked))
        yield f"This plan is made on mock outputs of {mocked}. It is never applied."


def _rows(change: Change, *, drift: bool = False, gutter: bool = False) -> list[Row]:
    change = _shallow(change)
    if change.action is not Action.OUTPUT:
        return [*_notes(change, drift), *(_layout(line, gutter) for line in _resource(change))]
    head, tail = change.address.removeprefix("output.") + " = ", " -> null" * (change.after is None)
    return [
        _layout(line, gutter) for line in value_diff.entry(head, change.before, change.after, (), 0, tail)
    ]


def log_safe(text: str) -> str:
    """Defuses workflow commands: Actions obeys a line that starts with `::`, and `##[` anywhere."""
    text = visible(text.replace("\r\n", "\n"), keep="\n\t").replace("##[", "##\\[")
    return re.sub(r"^([ \t]*)::", r"\1\\::", text, flags=re.MULTILINE) if "::" in text else text


def plan_line(counts: Counts) -> str:
    imports = f"{counts.import_} to import, " if counts.import_ else ""
    forgets = f", {counts.forget} to forget" if counts.forget else ""
    usual = f"{counts.add} to add, {counts.change} to change, {counts.destroy} to destroy"
    return f"Plan: {imports}{usual}{forgets}."


def symbol(change: Change) -> str:
    """The tool's sign for the change, which is empty if the object stays as it is."""
    if change.action is Action.OUTPUT:
        return value_diff.sign(change.before, change.after).strip() or "~"
    if change.recreated:
        return "+/." if change.create_first else "./+"
    return "+/-" if change.create_first else _SYMBOLS.get(change.action, "")


def highlights(change: Change) -> list[str]:
    """What changes, such as `replicas 2 -> 3`. What forces a replacement is first."""
    change = _shallow(change)
    if change.before is None or change.after is None:
        return []
    forcing, others = [], []
    for path, before, after in _differences(change.before, change.after, ()):
        text = _highlight(path, before, after)
        if any(_overlap(path, forced) for forced in change.replace_paths):
            forcing.append(text)
        # A replacement makes every computed attribute unknown.
        elif not (isinstance(after, Unknown) and change.destructive):
            others.append((isinstance(after, Unknown), text))
    known = [text for unknown, text in others if not unknown]
    return forcing + (known or [text for _, text in others])


def highlights_at(change: Change, wanted: AttributePath) -> list[str]:
    change = _shallow(change)
    before, after = (children(side).get(wanted[0]) for side in (change.before, change.after))
    return [
        _highlight(*each) for each in _differences(before, after, wanted[:1]) if _overlap(each[0], wanted)
    ]


def _highlight(path: AttributePath, before: Value, after: Value) -> str:
    return f"{_path(path)} {_transition(before, after)}".strip()


def _overlap(one: AttributePath, other: AttributePath) -> bool:
    return one[: len(other)] == other[: len(one)]


def _shallow(change: Change) -> Change:
    """Drops values nested deeper than an honest runner sends, which would exhaust the stack."""
    level = [change.before, change.after]
    # Each level opens a list in the encoding, and counting those is far quicker than the walk.
    with contextlib.suppress(RecursionError, UnicodeError):
        if msgspec.json.encode(level).count(b"[") < _MAX_DEPTH:
            return change
    for _ in range(_MAX_DEPTH):
        level = [
            inner
            for value in level
            for inner in ([value.value] if isinstance(value, Json) else children(value).values())
        ]
        if not level:
            return change
    return replace(change, before=None, after=None, values_omitted=True)


def _differences(
    before: Value, after: Value, path: AttributePath
) -> Iterator[tuple[AttributePath, Value, Value]]:
    if same(before, after):
        return
    inner: Iterable[tuple[str | int, Value, Value]]
    if type(before) is not type(after):
        yield path, before, after
        return
    if isinstance(before, Json) and isinstance(after, Json) and not same(before.value, after.value):
        before, after = before.value, after.value
    if isinstance(before, Items) and isinstance(after, Items):
        inner = value_diff.pairs(before.items, after.items)
    elif isinstance(before, Fields) and isinstance(after, Fields):
        old, new = children(before), children(after)
        inner = ((key, old.get(key), new.get(key)) for key in old | new)
    else:
        yield path, before, after
        return
    for key, was, now in inner:
        yield from _differences(was, now, (*path, key))


def _transition(before: Value, after: Value) -> str:
    old_lines, new_lines = value_diff.text_lines(before), value_diff.text_lines(after)
    if len(old_lines) == len(new_lines) > 1:
        edited = [(a.strip(), b.strip()) for a, b in zip(old_lines, new_lines, strict=True) if a != b]
        before, after = edited[0] if len(edited) == 1 else (None, None)
    elif max(len(old_lines), len(new_lines)) > 1:
        before = after = None
    old, new = brief(before), brief(after)
    if old == new:
        return "(changed)"
    # Long values often differ only at the end.
    shared = (
        next((i for i, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), 0) - _BRIEF_BYTES // 3
    )
    if shared > 0 and max(len(old), len(new)) > _BRIEF_BYTES:
        old, new = "…" + old[shared:], "…" + new[shared:]
    return f"{clip(old, _BRIEF_BYTES)} -> {clip(new, _BRIEF_BYTES)}"


def _path(path: AttributePath) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{value_diff.label(step)}" for step in path)
    return "".join(steps).removeprefix(".")


def _notes(change: Change, drift: bool) -> Iterator[Row]:
    def note(text: str, sign: str = "") -> Row:
        return Row(visible(f"  # {text}", keep="\t"), sign)

    name = change.address + (f" (deposed object {change.deposed})" if change.deposed else "")
    if drift:
        yield note(f"{name} has {'been deleted' if change.action is Action.DELETE else 'changed'}", "#")
        return
    if change.action is Action.MOVE:
        yield note(f"{change.previous_address} has moved to {name}", "#")
        return
    yield note(f"{name} {_REPLACED.get(change.reason or '', _FATES[change.action])}", "#")
    if change.deposed:
        yield note("(left over from a partially-failed replacement of this instance)")
    if change.action is not Action.FORGET and change.reason in _REASONS:
        yield note(f"({_REASONS[change.reason]})")
    if change.recreated:
        yield note("(a new object will be created in its place)")
    if change.previous_address:
        yield note(f"(moved from {change.previous_address})")
    if change.import_id:
        yield note(f"(imported from {addresses.quote(change.import_id)})")
    if change.importing and change.action is Action.REPLACE:
        yield note("Warning: this will destroy the imported resource", "#")


def _resource(change: Change) -> list[Line]:
    try:
        address = addresses.parse(change.address)
    except ValueError:
        return []
    before, after = change.before, change.after
    if change.action is Action.FORGET and not change.recreated:
        after = before
    inner = value_diff.body(before, after, change.replace_paths, 1, blocks=address.type != "terraform_data")
    if change.values_omitted:
        inner = [Line(1, " ", "# (the plan is too large to keep these values)")]
    elif not isinstance(before, Fields | None) or not isinstance(after, Fields | None):
        inner = value_diff.entry("", before, after, change.replace_paths, 1)
    elif change.action is Action.UPDATE and same(before, after):
        inner.append(Line(1, " ", "# (no value changes; one may become sensitive, or stop being so)"))
    opening = f'{"data" if address.data else "resource"} "{address.type}" "{address.name}" {{'
    return [Line(0, symbol(change), opening), *inner, Line(0, " ", "}")]


def _layout(line: Line, gutter: bool) -> Row:
    indent, text = "    " * line.depth, f"{line.text} {FORCES}" if line.forces else line.text
    if gutter and line.sign in ("+", "-"):
        text = f"{line.sign}{indent}   {text}"
    elif text or line.sign.strip():
        text = f"{indent}{line.sign.rjust(3)} {text}"
    return Row(visible(text, keep="\t"), line.sign, line.forces)


def _diagnostic(diagnostic: Diagnostic) -> Row:
    label = f"{diagnostic.severity.capitalize()}:"
    lines = [f"{label} {diagnostic.summary}"]
    if diagnostic.path:
        lines.append(f"  on {diagnostic.path}" + (f" line {diagnostic.line}" if diagnostic.line else ""))
    if diagnostic.address:
        lines.append(f"  with {diagnostic.address}")
    return Row("\n".join(lines + [f"  {line}".rstrip() for line in diagnostic.detail.splitlines()]), label)
