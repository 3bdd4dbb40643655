"""The operators and functions that decide keys, counts and conditions.

Any other has an unknown result, and a difference in any of its arguments counts as a difference in it.
"""

import operator
import posixpath
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from math import prod
from typing import Any

from plangate.source.blame.trace import (
    Choice,
    KeyPath,
    Mark,
    Row,
    StringSet,
    Trace,
    Value,
    Via,
    derive_list,
    derive_map,
    items,
    literal,
    text,
    view,
)
from plangate.source.location import Location

# Sizes are capped, because a few lines of locals can double a value again and again.
MAX_SIZE = 20_000


def _replace(string: str, old: str, new: str) -> str | Mark:
    is_pattern = len(old) > 1 and old[0] == old[-1] == "/"
    return Mark.UNKNOWN if is_pattern or len(string) * len(new) > MAX_SIZE else string.replace(old, new)


def _format(layout: str, *values: Any) -> str:
    if not re.fullmatch(r"(?:[^%]|%[sv%]|%0?\d?d)*+", layout):
        raise ValueError(layout)
    return layout.replace("%v", "%s") % tuple(text(literal(v)) if isinstance(v, bool) else v for v in values)


def _arithmetic(function: Callable[[float, float], float | bool]) -> Callable[[Any, Any], float | bool]:
    def apply(left: Any, right: Any) -> float | bool:
        result = function(float(left), float(right))
        return int(result) if isinstance(result, float) and result.is_integer() else result

    return apply


_ARITHMETIC = {"+": "add", "-": "sub", "*": "mul", "/": "truediv", "%": "mod"}
_ORDER = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
_ON_VALUES: dict[str, Callable[..., Any]] = {
    **{sign: _arithmetic(getattr(operator, name)) for sign, name in (_ARITHMETIC | _ORDER).items()},
    "==": operator.eq,
    "!=": operator.ne,
    "!": operator.not_,
    "&&": operator.and_,
    "||": operator.or_,
    "alltrue": all,
    "anytrue": any,
    "basename": posixpath.basename,
    "contains": operator.contains,
    "endswith": str.endswith,
    "format": _format,
    "join": lambda glue, parts: glue.join(parts) if len(glue) * len(parts) < MAX_SIZE else Mark.UNKNOWN,
    "lower": str.lower,
    "max": max,
    "min": min,
    "range": lambda *bounds: list(range(*bounds)[:1024]),
    "replace": _replace,
    "split": lambda glue, string: string.split(glue),
    "startswith": str.startswith,
    "strcontains": operator.contains,
    "substr": lambda string, start, size: string[start:][: size if size >= 0 else None],
    "tobool": {True: True, False: False, "true": True, "false": False}.__getitem__,
    "tonumber": lambda number: _arithmetic(operator.add)(number, 0),
    "tostring": lambda value: text(literal(value)),
    "trimprefix": str.removeprefix,
    "trimspace": str.strip,
    "trimsuffix": str.removesuffix,
    "upper": str.upper,
}


def call(name: str, where: Location | None, arguments: Sequence[Trace]) -> Trace:
    inputs = tuple(arguments)
    if name not in ("try", "can") and any(argument.value is Mark.ABSENT for argument in inputs):
        return Trace(name, where, Mark.ABSENT, inputs)
    return (
        _select(name, where, inputs)
        or _rearrange(name, where, inputs)
        or Trace(name, where, _compute(name, inputs), inputs)
    )


def _compute(name: str, inputs: tuple[Trace, ...]) -> Value:
    match name, inputs:
        case "length", [Trace(value=str() | list() | Mapping() as sized)]:
            return len(sized)
        case "can", [argument] if argument.value is not Mark.UNKNOWN:
            return argument.value is not Mark.ABSENT
        case "template", _ if None not in (parts := [text(part) for part in inputs]):
            return "".join(map(str, parts)) if sum(len(str(p)) for p in parts) < MAX_SIZE else Mark.UNKNOWN
        case "&&" | "||", _ if any(argument.value is (name == "||") for argument in inputs):
            return name == "||"
    if name not in _ON_VALUES or not all(argument.known for argument in inputs):
        return Mark.UNKNOWN
    try:
        budget = iter(range(MAX_SIZE))
        result = _ON_VALUES[name](*(_unwrap(argument, budget) for argument in inputs))
    except (TypeError, ValueError, LookupError, ArithmeticError, AttributeError):
        return Mark.UNKNOWN
    return Mark.UNKNOWN if isinstance(result, str) and len(result) > MAX_SIZE else wrap(result).value


def _unwrap(trace: Trace, budget: Iterator[int]) -> Any:
    if next(budget, None) is None:
        raise ValueError("too large")
    if isinstance(trace.value, list | StringSet):
        return [_unwrap(trace.member(key), budget) for key in trace.places()]
    if isinstance(trace.value, Mapping):
        return {key: _unwrap(member, budget) for key, member in trace.value.items()}
    return trace.value


def wrap(value: Any) -> Trace:
    """A value that was written nowhere in the repository."""
    if isinstance(value, list):
        return literal([wrap(item) for item in value])
    if isinstance(value, dict):
        return literal({key: wrap(item) for key, item in value.items()})
    return literal(value if isinstance(value, str | int | float | Mark | None) else float(value))


def index(target: Trace, key: Trace, where: Location | None) -> Trace:
    name = text(key)
    if key.value is Mark.ABSENT or name is None:
        return Via("[]", where, target, (Mark.GONE if key.value is Mark.ABSENT else Mark.ANY,), (key,))
    by_number = name.isdecimal() and (isinstance(target.value, list) or not isinstance(key.value, str))
    return Via("[]", where, target, (int(name) if by_number else name,), (key,))


def _select(name: str, where: Location | None, inputs: tuple[Trace, ...]) -> Trace | None:
    """Evaluates the functions that return one of their arguments, or a part of one."""
    match name, inputs:
        case "?", [Trace(value=bool(flag)) as condition, then, otherwise]:
            return Via(name, where, then if flag else otherwise, inputs=(condition,))
        case "[]" | "lookup", [target, key]:
            return index(target, key, where)
        case "lookup", [target, key, default]:
            found = index(target, key, where)
            return _first(name, where, (found, default), lambda option: option.value is not Mark.ABSENT)
        case "element", [Trace(value=list(members)) as target, Trace(value=int(n)) as key] if members:
            return Via(name, where, target, (n % len(members),), (key,))
        case "element", [target, key]:
            return index(target, key, where)
        case "one", [Trace(value=[_]) as target]:
            return Via(name, where, target, (0,))
        case "try", _:
            return _first(name, where, inputs, lambda option: option.value is not Mark.ABSENT)
        case "coalesce" | "coalescelist", _:
            return _first(name, where, inputs, lambda option: option.value not in (None, "", []))
        case "sensitive" | "nonsensitive" | "tomap" | "abspath", [argument]:
            return Via(name, where, argument)
        case "tolist" | "[*]", [Trace(value=list() | Mark.UNKNOWN) as argument]:
            return Via(name, where, argument)
        case "[*]", [argument] if not isinstance(argument.value, StringSet):
            present = Trace("!=", None, argument.value is not None, inputs)
            return derive_list(name, where, inputs, [Row(argument, condition=present)])
    return None


def _first(
    name: str, where: Location | None, options: tuple[Trace, ...], will_do: Callable[[Trace], bool]
) -> Trace | None:
    for position, option in enumerate(options):
        if option.value is Mark.UNKNOWN and position + 1 < len(options):
            return Trace(name, where, inputs=options)
        if will_do(option):
            return Choice(name, where, option.value, options, position)
    return None


def _rearrange(name: str, where: Location | None, inputs: tuple[Trace, ...]) -> Trace | None:
    if name == "merge" and all(trace.is_collection or trace.value is None for trace in inputs):
        rows = [Row(value, n, (at,), key) for n, each in enumerate(inputs) for at, key, value in items(each)]
        return derive_map(name, where, inputs, rows)
    if not inputs or not inputs[0].is_collection or name not in _REARRANGING:
        return None
    if name != "slice" and not all(trace.is_collection for trace in inputs):
        return None
    rows = [Row(value, n, (at,), value) for n, each in enumerate(inputs) for at, _, value in items(each)]
    first = [row for row in rows if row.input == 0]
    if len(rows) > MAX_SIZE:
        return None
    match name, [trace.value for trace in inputs]:
        case "concat" | "values" | "tolist" | "[*]", _:
            return derive_list(name, where, inputs, rows)
        case "toset" | "setunion", _:
            if all(text(row.key) is not None for row in rows):
                return derive_map(name, where, inputs, rows, as_set=True)
            return derive_list(name, where, inputs, rows)
        case "setsubtract", _ if all(trace.known for trace in inputs):
            unwanted = {row.value.digest for row in rows if row.input}
            rows = [_only_if(row, row.value.digest not in unwanted) for row in first]
            return derive_map(name, where, inputs, rows, as_set=True)
        case "keys", _:
            return derive_list(name, where, inputs, [Row(key, 0, (at,)) for at, key, _ in items(inputs[0])])
        case "zipmap", [list(), list()]:
            rows = [row._replace(value=view(inputs[1], *row.path)) for row in first]
            return derive_map(name, where, inputs, rows)
        case "reverse", _:
            return derive_list(name, where, inputs, rows[::-1])
        case "slice", [_, int(start), int(end)]:
            return derive_list(name, where, inputs, first[start:end])
        case "sort", _ if inputs[0].known:
            return derive_list(name, where, inputs, sorted(rows, key=lambda row: text(row.value) or ""))
        case "compact", _:
            rows = [_only_if(row, row.value.value not in (None, "")) for row in rows]
            return derive_list(name, where, inputs, rows)
        case "distinct", _:
            firsts = {row.value.digest: row for row in reversed(rows)}
            return derive_list(name, where, inputs, [row for row in rows if firsts[row.value.digest] is row])
        case "flatten", _:
            paths = [path for path, _ in zip(_leaves(inputs[0], ()), range(MAX_SIZE), strict=False)]
            if len(paths) < MAX_SIZE and all(inputs[0].at(path).value is not Mark.UNKNOWN for path in paths):
                return derive_list(name, where, inputs, [Row(view(inputs[0], *p), 0, p) for p in paths])
        case "setproduct", _ if prod(len(trace.places()) for trace in inputs) <= MAX_SIZE:
            nested = _product(where, inputs, ())
            paths = list(product(*(trace.places() for trace in inputs)))
            return derive_list(name, where, [nested], [Row(view(nested, *path), 0, path) for path in paths])
    return None


_REARRANGING = {
    *("[*]", "compact", "concat", "distinct", "flatten", "keys", "reverse", "setproduct", "setsubtract"),
    *("setunion", "slice", "sort", "tolist", "toset", "values", "zipmap"),
}


def _product(where: Location | None, inputs: tuple[Trace, ...], chosen: tuple[Trace, ...]) -> Trace:
    """Evaluates `setproduct` as nested loops, so that a lost combination traces to the lost member."""
    if not inputs:
        return Trace("tuple", where, list(chosen))
    rows = [Row(_product(where, inputs[1:], (*chosen, value)), 0, (at,)) for at, _, value in items(inputs[0])]
    return derive_list("for", where, inputs[:1], rows)


def _only_if(row: Row, wanted: bool) -> Row:
    return row._replace(condition=Trace("filter", None, wanted, (row.value,)))


def _leaves(trace: Trace, path: KeyPath) -> Iterator[KeyPath]:
    if isinstance(trace.value, list | StringSet):
        for key in trace.places():
            yield from _leaves(trace.member(key), (*path, key))
    else:
        yield path
