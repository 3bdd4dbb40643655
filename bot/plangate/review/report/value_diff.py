"""Two masked values to the lines of a diff, laid out as the tool lays them out."""

import re
from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import zip_longest
from typing import Any, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from plangate.review.markdown import plural
from plangate.terraform.addresses import MASK, quote
from plangate.terraform.report import AttributePath
from plangate.terraform.values import Fields, Hidden, Items, Json, Number, Redacted, Unknown, Value, fields_of

Paths = Sequence[AttributePath]
T = TypeVar("T")

_HIDDEN = {"sensitive": MASK, "setting": "(hidden)", "size": "(too large to show)"}
_NAME = re.compile(r"[^\W\d][\w-]*")
# A table is used because `match` on classes is several times slower, and this runs for every line.
_BRIEF: dict[type, Callable[[Any], str]] = {
    str: quote,
    int: str,
    Redacted: lambda value: quote(value.text),
    Number: lambda value: value.text,
    Hidden: lambda value: _HIDDEN[value.why],
    Unknown: lambda _: "(known after apply)",
    Json: lambda _: "jsonencode(...)",
    Fields: lambda value: "{...}" if value.fields else "{}",
    Items: lambda value: "[...]" if value.items else "[]",
}
_SHAPES: dict[type, str] = {Fields: "fields", Items: "items", Json: "json"}
_ALWAYS_SHOWN = ("id", "name")
_CONTEXT_LINES = 3
# Beyond this, looking for what two sequences share takes too long.
_MAX_COMPARISONS = 250_000


class Line(Struct, frozen=True):
    depth: int
    sign: str
    text: str
    # This line's value forces a replacement.
    forces: bool = False


def body(before: Value, after: Value, paths: Paths, depth: int, *, blocks: bool) -> list[Line]:
    """An object's attributes. With `blocks`, a list of objects is taken for nested blocks."""
    old, new = fields_of(before), fields_of(after)
    one_sided = before is None or after is None
    nested, shown, unchanged = [], [], 0
    for name in sorted(old | new):
        was, now = old.get(name), new.get(name)
        if blocks and (type(was) is Items or type(now) is Items):
            # Providers list each block that is not there as an empty list.
            if one_sided and not (_items(was) or _items(now)):
                continue
            if _are_blocks(was, now):
                nested.append(name)
                continue
        inner = _below(paths, name) if paths else paths
        if inner or not same(was, now):
            # The tool does not repeat `-> null` inside a value that is removed as a whole.
            goes = now is None and (blocks or depth == 1 or after is not None)
            shown.append((label(name), was, now, inner, " -> null" if goes else ""))
        elif name in _ALWAYS_SHOWN:
            shown.append((name, was, now, inner, ""))
        else:
            unchanged += 1
    width = min(60, max([len(each[0]) for each in shown], default=0))
    lines = []
    for name, was, now, inner, tail in shown:
        lines += entry(name.ljust(width) + " = ", was, now, inner, depth, tail)
    lines += _unchanged(unchanged, "attribute", depth)
    same_blocks = 0
    for name in nested:
        for index, was, now in pairs(_items(old.get(name)), _items(new.get(name))):
            if same(was, now):
                same_blocks += 1
                continue
            inner = _below(paths, name)
            lines += [Line(0, " ", ""), Line(depth, sign(was, now), f"{label(name)} {{", () in inner)]
            lines += body(was, now, _below(inner, index), depth + 1, blocks=True)
            lines.append(Line(depth, " ", "}"))
    return lines + _unchanged(same_blocks, "block", depth)


def entry(head: str, before: Value, after: Value, paths: Paths, depth: int, tail: str = "") -> list[Line]:
    """One attribute or element, between `head` and `tail`."""
    mark, either = sign(before, after), before if after is None else after
    forces = bool(paths)
    if mark == " " or (mark != "~" and _shape(either) == "scalar"):
        return [Line(depth, mark, head + brief(either) + tail, forces)]
    if mark == "~" and _shape(before) != _shape(after):
        if isinstance(before, str | Redacted) and isinstance(after, str | Redacted):
            return _heredoc(head, before, after, forces, depth, tail)
        old, new = entry(head, before, None, (), depth), entry("", None, after, (), depth, tail)
        lines = [*old[:-1], replace(old[-1], text=f"{old[-1].text} -> {new[0].text}"), *new[1:]]
        return _forcing([replace(lines[0], sign="~"), *lines[1:]], forces)

    # If a path leads deeper, the inner part that it names is marked instead.
    forces_here = () in paths
    match either:
        case Json():
            was, now = (value.value if isinstance(value, Json) else None for value in (before, after))
            if same(was, now):
                return [Line(depth, mark, f"{head}jsonencode(...){tail} # whitespace changes", forces)]
            inner = _forcing(entry("", was, now, (), depth + 1), forces)
            return [Line(depth, mark, head + "jsonencode("), *inner, Line(depth, " ", ")" + tail)]
        case Fields() if fields_of(before) or fields_of(after):
            inner = body(before, after, paths, depth + 1, blocks=False)
            return _enclosed(Line(depth, mark, head + "{", forces_here), inner, "}" + tail, forces)
        case Items() if _items(before) or _items(after):
            inner = _elements(_items(before), _items(after), paths, depth + 1)
            return _enclosed(Line(depth, mark, head + "[", forces_here), inner, "]" + tail, forces)
        case str() | Redacted() if _shape(either) == "lines":
            return _heredoc(head, before, after, forces, depth, tail)
    old_text, text = brief(before), brief(either)
    if mark == "~" and old_text != text:
        text = f"{old_text} -> {text}"
    return [Line(depth, mark, head + text + tail, forces)]


def brief(value: Value) -> str:
    """A value on one line, with collections left closed."""
    return _BRIEF.get(type(value), _as_json)(value)


def _as_json(value: Value) -> str:
    return msgspec.json.encode(value).decode()


@lru_cache(maxsize=4096)
def label(name: str) -> str:
    return name if _NAME.fullmatch(name) else quote(name)


def same(before: Value, after: Value) -> bool:
    # Python takes 1 and True for equal, so the encodings are compared too.
    return before == after and msgspec.json.encode(before) == msgspec.json.encode(after)


def sign(before: Value, after: Value) -> str:
    if (before is None) != (after is None):
        return "+" if before is None else "-"
    return " " if same(before, after) else "~"


def pairs(before: Sequence[Value], after: Sequence[Value]) -> Iterator[tuple[int, Value, Value]]:
    """Which element became which, with its index. One that came or went is paired with None."""
    encode = msgspec.json.encode
    for equal, old, new in _runs([encode(item) for item in before], [encode(item) for item in after]):
        values = [before[i] for i in old] + [after[j] for j in new]
        if (
            equal
            or all(isinstance(value, Fields) for value in values)
            or len(before) == len(after) == len(old)
        ):
            for i, j in zip_longest(old, new):
                yield i if j is None else j, None if i is None else before[i], None if j is None else after[j]
        else:
            yield from ((i, before[i], None) for i in old)
            yield from ((j, None, after[j]) for j in new)


def _runs(before: Sequence[T], after: Sequence[T]) -> Iterator[tuple[bool, range, range]]:
    shortest = min(len(before), len(after))
    start = next((i for i in range(shortest) if before[i] != after[i]), shortest)
    tail = next((i for i in range(shortest - start) if before[~i] != after[~i]), shortest - start)
    old, new = range(start, len(before) - tail), range(start, len(after) - tail)
    yield True, range(start), range(start)
    if len(old) * len(new) > _MAX_COMPARISONS:
        yield False, old, new
    else:
        matcher = SequenceMatcher(None, before[start : old.stop], after[start : new.stop])
        for tag, i1, i2, j1, j2 in matcher.get_opcodes():
            yield tag == "equal", old[i1:i2], new[j1:j2]
    yield True, range(old.stop, len(before)), range(new.stop, len(after))


def _elements(before: Sequence[Value], after: Sequence[Value], paths: Paths, depth: int) -> list[Line]:
    # None means absent to `pairs`, so a list's null elements need a stand-in.
    null = Number("null")
    rows = list(pairs(*([null if item is None else item for item in side] for side in (before, after))))
    changed = {row for row, (_, was, now) in enumerate(rows) if not same(was, now)}
    lines: list[Line] = []
    skipped = 0
    for row, (index, was, now) in enumerate(rows):
        if row in changed or (_shape(now) == "scalar" and not changed.isdisjoint((row - 1, row + 1))):
            lines += _unchanged(skipped, "element", depth)
            lines += entry("", was, now, _below(paths, index) if row in changed else (), depth, ",")
            skipped = 0
        else:
            skipped += 1
    return lines + _unchanged(skipped, "element", depth)


def _heredoc(head: str, before: Value, after: Value, forces: bool, depth: int, tail: str) -> list[Line]:
    old, new = text_lines(before), text_lines(after)
    if old == new:
        what = "a hidden part" if isinstance(after, Redacted) else "only the last line break"
        return [Line(depth, "~", f"{head}(text){tail} # {what} changes", forces)]
    lines = [Line(depth, sign(before, after), f"{head}<<-EOT", forces)]
    for equal, gone, come in _runs(old, new):
        if not equal:
            marks = "-+" if old and new else "  "
            lines += [Line(depth + 1, marks[0], old[i]) for i in gone]
            lines += [Line(depth + 1, marks[1], new[j]) for j in come]
            continue
        kept = [Line(depth + 1, " ", old[i]) for i in gone]
        if (skipped := len(kept) - 2 * _CONTEXT_LINES) > 1:
            kept[_CONTEXT_LINES:-_CONTEXT_LINES] = _unchanged(skipped, "line", depth + 1)
        lines += kept
    if isinstance(before, Redacted) and isinstance(after, Redacted) and before.id != after.id:
        lines.append(Line(depth + 1, " ", "# (a line with a hidden part changes)"))
    return [*lines, Line(depth, " ", "EOT" + tail)]


def _enclosed(opening: Line, inner: list[Line], closing: str, forces: bool) -> list[Line]:
    if forces and not any(line.forces for line in [opening, *inner]):
        opening = replace(opening, forces=True)
    return [opening, *inner, Line(opening.depth, " ", closing)]


def _forcing(lines: list[Line], forces: bool) -> list[Line]:
    return [*lines[:-1], replace(lines[-1], forces=forces)]


def _shape(value: Value) -> str:
    text = value.text if type(value) is Redacted else value
    if type(text) is str:
        return "lines" if "\n" in text[:-1] else "scalar"
    return _SHAPES.get(type(value), "scalar")


def text_lines(value: Value) -> list[str]:
    text = value.text if isinstance(value, Redacted) else value
    return text.removesuffix("\n").split("\n") if isinstance(text, str) else []


def _items(value: Value) -> tuple[Value, ...]:
    return value.items if isinstance(value, Items) else ()


def _are_blocks(before: Value, after: Value) -> bool:
    lists = all(isinstance(value, Items | None) for value in (before, after))
    return lists and {type(item) for item in _items(before) + _items(after)} == {Fields}


def _below(paths: Paths, key: str | int) -> Paths:
    return [path[1:] for path in paths if path and path[0] == key]


def _unchanged(count: int, noun: str, depth: int) -> list[Line]:
    return [Line(depth, " ", f"# ({plural(count, f'unchanged {noun}')} hidden)")] if count else []
