"""A change as plain text: in full as the tool would print it, or in a few words."""

import contextlib
import re
from collections.abc import Iterable, Iterator

import msgspec
from msgspec.structs import replace

from plangate.review.markdown import visible
from plangate.review.report import value_diff, value_summary
from plangate.review.report.value_diff import Line, Remarked
from plangate.terraform import addresses
from plangate.terraform.comparison import Difference, differences
from plangate.terraform.diagnostics import distinct
from plangate.terraform.pairing import Order
from plangate.terraform.report import Action, AttributePath, Change, Counts, Diagnostic, Outcome, Report
from plangate.terraform.values import Fields, Hidden, Items, Json, Unknown, Value, children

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
_REMARKS = {True: "will be marked as sensitive", False: "will no longer be marked as sensitive"}
_ORDERS = {
    Order.CHANGES: "# (the order of {} changes)",
    Order.MAY_CHANGE: "# (if {} is a list and not a set, its order changes too)",
}
FORCES = "# forces replacement"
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
    return "\n".join(row.text for row in rows(change, drift=drift, gutter=gutter))


def render_report(report: Report) -> str:
    """All of a report, safe to print in a job's log."""
    return log_safe("\n".join(row.text for row in report_rows(report)))


def report_rows(report: Report) -> list[Row]:
    parts = [[_diagnostic(diagnostic)] for diagnostic in distinct(report.diagnostics)]
    outputs = [row for change in report.changes if change.action is Action.OUTPUT for row in rows(change)]
    if report.drift:
        parts.append([Row("Changes made outside of the configuration:")])
        parts += (rows(change, drift=True) for change in report.drift)
    if resources := [change for change in report.changes if change.action is not Action.OUTPUT]:
        parts += [[Row("Planned changes:")], *map(rows, resources)]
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


def rows(change: Change, *, drift: bool = False, gutter: bool = False) -> list[Row]:
    change = _prepared(change)
    if change.action is not Action.OUTPUT:
        return [*_notes(change, drift), *(_layout(line, gutter) for line in _resource(change))]
    name = change.address.removeprefix("output.")
    head, tail = f"{name} = ", " -> null" * (change.after is None)
    lines = value_diff.entry(head, change.before, change.after, (), 0, tail)
    lines += _orders(differences(change.before, change.after, (), (name,)), 0)
    return [_layout(line, gutter) for line in lines]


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
    return [] if change.before is None or change.after is None else value_summary.of(_prepared(change))


def highlights_at(change: Change, wanted: AttributePath) -> list[str]:
    return value_summary.at(_prepared(change), wanted)


def _prepared(change: Change) -> Change:
    change = _shallow(change)
    for path, gains in change.sensitivity:
        change = replace(change, after=_remarked(change.after, path, _REMARKS[gains]))
    return change


def _remarked(value: Value, path: AttributePath, remark: str) -> Value:
    if isinstance(value, Hidden):
        # Where all of an attribute is hidden, so is which of its parts gain or lose the mark.
        if isinstance(value, Remarked):
            remark = "has parts that become sensitive, and parts that stop being so"
        elif value.why == "setting":
            remark += ", in part or as a whole"
        return Remarked(value.id, value.why, remark)
    if not path or path[0] not in children(value):
        return value
    step, inner = path[0], _remarked(children(value)[path[0]], path[1:], remark)
    if isinstance(value, Items):
        return Items(tuple(inner if index == step else item for index, item in enumerate(value.items)))
    return Fields(value.fields | {str(step): inner}) if isinstance(value, Fields) else value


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
    paths = change.replace_paths
    found = list(differences(before, after, paths, resource=True)) if before and after else []
    # Empty values that trade places are shown if they may be why there is a change at all.
    known = any(each.is_real and not isinstance(each.after, Unknown) for each in found)
    exact = not (known or paths or change.reason in _REPLACED)
    if change.values_omitted:
        inner = [Line(1, " ", "# (the plan is too large to keep these values)")]
    elif not isinstance(before, Fields | None) or not isinstance(after, Fields | None):
        inner = value_diff.entry("", before, after, paths, 1)
    else:
        inner = value_diff.body(before, after, paths, 1, blocks=address.type != "terraform_data", exact=exact)
    inner += _orders(found, 1)
    if change.action is Action.UPDATE and not (found or change.values_omitted):
        inner.append(
            Line(1, " ", "# (no value changes, except perhaps in how it is empty or whether it is sensitive)")
        )
    opening = f'{"data" if address.data else "resource"} "{address.type}" "{address.name}" {{'
    return [Line(0, symbol(change), opening), *inner, Line(0, " ", "}")]


def _orders(found: Iterable[Difference], depth: int) -> list[Line]:
    return [
        Line(depth, " ", _ORDERS[each.kind].format(value_summary.path_text(each.path)))
        for each in found
        if isinstance(each.kind, Order)
    ]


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
