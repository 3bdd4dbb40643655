"""The native syntax to blocks and attributes."""

import re
from functools import partial

from plangate.source.hcl import scanner
from plangate.source.hcl.body import Attribute, Block, Body
from plangate.source.hcl.expressions import Literal
from plangate.source.hcl.parser import Source

MAX_BLOCK_DEPTH = 100

_LABEL = re.compile(r'"_*"|[\w-]+')
_ITEM = re.compile(
    r"\s*+(?:(?P<name>[A-Za-z_][\w-]*+)[ \t]*+"
    r'(?:=(?!=)|(?P<labels>(?:(?:"_*"|[\w-]++)[ \t]*+)*+)\{)|(?P<end>\Z))?'
)


def read(text: str) -> Body:
    source = Source(text)
    try:
        code = scanner.skeleton(text, 0, len(text))
    except scanner.ScanError as error:
        return Body(problem=_problem(source, error))
    return _body(source, code, 0, len(code), 0)


def _problem(source: Source, error: scanner.ScanError) -> str:
    return f"line {source.lines(error.offset, error.offset)[0]}: {error}"


def _body(source: Source, code: str, position: int, limit: int, depth: int) -> Body:
    attributes, blocks, problem = {}, [], None
    try:
        while (item := _ITEM.match(code, position, limit)) and item["end"] is None:
            if item["name"] is None:
                raise scanner.ScanError(item.end(), "this is neither an attribute nor a block")
            start, name = item.start("name"), source.text[slice(*item.span("name"))]
            if item["labels"] is None:
                position = scanner.expression_end(code, item.end(), limit)
                value = partial(source.expression, item.end(), position)
                text = source.text[start:position]
                attributes[name] = Attribute(name, *source.lines(start, position), text, value)
            elif depth == MAX_BLOCK_DEPTH:
                raise scanner.ScanError(start, "it is nested too deeply")
            else:
                position = scanner.block_end(code, item.end() - 1, limit)
                labels = tuple(_label(source, label) for label in _LABEL.finditer(code, *item.span("labels")))
                body = partial(_body, source, code, item.end(), position - 1, depth + 1)
                lines = source.lines(start, position)
                blocks.append(Block(name, labels, *lines, source.text, slice(start, position), body))
    except scanner.ScanError as error:
        problem = _problem(source, error)
    return Body(attributes, tuple(blocks), problem)


def _label(source: Source, label: re.Match[str]) -> str:
    text = source.text[slice(*label.span())]
    if "\\" in text and isinstance(string := source.expression(*label.span()), Literal):
        return str(string.value)
    return text.strip('"')
