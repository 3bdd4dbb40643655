"""The JSON syntax to blocks and attributes. No JSON library gives lines, so the tokens are walked here."""

import json
import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from plangate.source.hcl.body import Attribute, Block, Body
from plangate.source.hcl.expressions import Expression, Literal, Object, Scalar, Tuple
from plangate.source.hcl.parser import MAX_DEPTH, Source
from plangate.terraform.strings import whole_characters

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[][{}]|[^][{}\s,:"]+')

# The language's own blocks, by the type of the block around them, with the number of their labels.
_IN_OBJECT = {"lifecycle": 0, "dynamic": 1, "provisioner": 1, "connection": 0}
_BLOCKS = {
    "": dict.fromkeys(("terraform", "locals", "moved", "removed", "import"), 0)
    | dict.fromkeys(("module", "variable", "output", "provider", "check"), 1)
    | dict.fromkeys(("resource", "data", "ephemeral"), 2),
    "terraform": {"backend": 1, "cloud": 0, "required_providers": 0, "encryption": 0},
    "cloud": {"workspaces": 0},
    "variable": {"validation": 0},
    "check": {"data": 2, "assert": 0},
    "dynamic": {"content": 0},
    "content": {"dynamic": 1},
    **dict.fromkeys(("resource", "data", "ephemeral", "removed"), _IN_OBJECT),
}
# Strings are templates, except in these places.
_LITERAL = {("variable", "default"), ("variable", "description"), ("output", "description")}
_CODE = {
    *(("lifecycle", "replace_triggered_by"), ("variable", "type"), ("dynamic", "iterator")),
    *(("moved", "from"), ("moved", "to"), ("removed", "from"), ("import", "to")),
}


class _Node(NamedTuple):
    start: int
    end: int
    value: Scalar = None
    items: "list[_Node] | None" = None
    pairs: "list[tuple[_Node, _Node]] | None" = None


def read(text: str, *, values: bool) -> Body:
    """`values` is for a var file, which has only literal attributes."""
    try:
        json.loads(text)
        tokens = _TOKEN.finditer(text)
        top = _node(next(tokens), tokens, 0)
    except json.JSONDecodeError as error:
        return Body(problem=f"line {error.lineno}: this is not valid JSON")
    except (RecursionError, ValueError):
        return Body(problem="it is nested too deeply, or a number is too long")
    if top.pairs is None and top.items is None:
        return Body(problem="line 1: this is not a JSON object")
    return _body(Source(text), top, "values" if values else "")


def _node(token: re.Match[str], tokens: Iterator[re.Match[str]], depth: int) -> _Node:
    if token[0] not in "[{":
        value = json.loads(token[0])
        return _Node(*token.span(), whole_characters(value) if isinstance(value, str) else value)
    if depth > MAX_DEPTH:
        raise RecursionError
    items = []
    while (following := next(tokens))[0] not in "]}":
        items.append(_node(following, tokens, depth + 1))
    if token[0] == "[":
        return _Node(token.start(), following.end(), items=items)
    return _Node(token.start(), following.end(), pairs=list(zip(items[::2], items[1::2], strict=True)))


def _pairs(node: _Node) -> list[tuple[_Node, _Node]]:
    return [pair for part in node.items or [node] for pair in part.pairs or () if pair[0].value != "//"]


def _body(source: Source, node: _Node, within: str) -> Body:
    attributes: dict[str, Attribute] = {}
    blocks: list[Block] = []
    for key, value in _pairs(node):
        name = str(key.value)
        if (labels := _BLOCKS.get(within, {}).get(name)) is not None:
            blocks += _blocks(source, name, (), labels, key, value)
            continue
        strings = "code" if (within, name) in _CODE or name == "depends_on" else "template"
        if within in ("values", "backend") or (within, name) in _LITERAL:
            strings = "literal"
        text = source.text[key.start : value.end]
        expression = partial(_expression, source, value, strings)
        attributes[name] = Attribute(name, *source.lines(key.start, value.end), text, expression)
    return Body(attributes, tuple(blocks))


def _blocks(
    source: Source, type: str, labels: tuple[str, ...], wanted: int, key: _Node, node: _Node
) -> Iterator[Block]:
    if len(labels) < wanted:
        for label, value in _pairs(node):
            yield from _blocks(source, type, (*labels, str(label.value)), wanted, label, value)
        return
    for part in [node] if node.items is None else node.items:
        start = key.start if part is node else part.start
        body = partial(_body, source, part, type)
        yield Block(type, labels, *source.lines(start, part.end), source.text, slice(start, part.end), body)


def _expression(source: Source, node: _Node, strings: str) -> Expression:
    lines = source.lines(node.start, node.end)
    read = partial(_expression, source, strings=strings)
    if node.items is not None:
        return Tuple(*lines, tuple(map(read, node.items)))
    if node.pairs is not None:
        return Object(*lines, tuple((read(key), read(value)) for key, value in node.pairs))
    if not isinstance(node.value, str) or strings == "literal":
        return Literal(*lines, node.value)
    string = Source(node.value, line=lines[0], within=source)
    return string.expression(0, len(node.value)) if strings == "code" else string.template()
