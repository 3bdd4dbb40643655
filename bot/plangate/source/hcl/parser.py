"""The text of one expression to its tree. python-hcl2 has the grammar.

It is given a skeleton of the same length as the text, and names and strings are then read from the text by
offset. That keeps from it what it gets wrong: heredocs, strip markers, non-ASCII names, some line breaks.
"""

import re
import time
from bisect import bisect_right
from collections.abc import Callable
from functools import cached_property, lru_cache, partial
from itertools import islice
from typing import Any

from plangate.source.hcl import scanner, templates
from plangate.source.hcl.expressions import (
    Call,
    Expression,
    For,
    Literal,
    Object,
    Operation,
    Reference,
    Tuple,
    Unreadable,
)

# The parser's time is linear in a skeleton, so the first limit bounds one expression and the second a file.
MAX_TOKENS = 60_000
MAX_SECONDS = 30
MAX_DEPTH = 40

_SHORT = 300
_PREFIX = "x=("
_KEYWORDS = {"true": True, "false": False, "null": None}
_PLAIN = re.compile(
    rf'\s*(?:(?P<string>"_*")|(?P<number>\d+)|(?P<name>{scanner.NAME}(?:\.{scanner.NAME})*+))\s*'
)
_WORD = re.compile(r"(?<!\w)(?!(?:for|in|if|true|false|null)(?![\w-]))[A-Za-z][\w-]*")
# Long strings are passed as names, because the grammar takes 200 bytes for each character of a string.
_LONG_STRING = re.compile(r'"_{1000,}+"')
_TOKEN = re.compile(r"\w+|\S")

# A lark tree. lark comes with python-hcl2, and is not imported until that is.
Node = Any


class Source:
    """A file's text, or a JSON string from it."""

    def __init__(self, text: str, *, line: int | None = None, within: "Source | None" = None) -> None:
        self.text = text
        self._line = line
        self._file: Source = within or self
        self._seconds = self._counted_until = 0.0

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(newline.end() for newline in re.finditer("\n", self.text))]

    def lines(self, start: int, end: int) -> tuple[int, int]:
        if self._line:
            return self._line, self._line
        return bisect_right(self._line_starts, start), bisect_right(self._line_starts, max(start, end - 1))

    def expression(self, start: int, end: int) -> Expression:
        return self._guarded(start, end, lambda: self._parse(start, end, 0))

    def template(self) -> Expression:
        return self._guarded(0, len(self.text), lambda: self.string(None, 0))

    def string(self, start: int | None, depth: int) -> Expression:
        return templates.read(self.text, start, self.lines, partial(self._parse, depth=depth + 1))

    def _guarded(self, start: int, end: int, read: Callable[[], Expression]) -> Expression:
        self._file._counted_until = time.thread_time()
        try:
            return read()
        except (scanner.ScanError, ValueError) as error:
            return Unreadable(*self.lines(start, end), str(error))
        except RecursionError:
            return Unreadable(*self.lines(start, end), "it is nested too deeply")
        finally:
            self._file._count_time()

    def _count_time(self) -> None:
        since, self._counted_until = self._counted_until, time.thread_time()
        self._seconds += self._counted_until - since

    def _check_time(self, start: int) -> None:
        if self._file._seconds > MAX_SECONDS:
            raise scanner.ScanError(start, "the file takes too long to read")
        self._file._count_time()

    def _parse(self, start: int, end: int, depth: int) -> Expression:
        if depth > MAX_DEPTH:
            raise RecursionError
        if end - start > _SHORT:
            self._check_time(start)
        code = scanner.skeleton(self.text, start, end)
        if plain := _PLAIN.fullmatch(code):
            first, last = (start + offset for offset in plain.span(plain.lastgroup or 0))
            return self.string(first, depth) if plain["string"] else self.word(first, last)
        if len(code) > _SHORT and (spans := scanner.item_spans(code)):
            return self._collection(code, start, spans, depth)
        return self._convert(code, start, depth)

    def _collection(self, code: str, start: int, spans: list[scanner.Span], depth: int) -> Expression:
        """Parses a long collection item by item, which takes less memory and hits the cache more often."""
        lines = self.lines(start + len(code) - len(code.lstrip()), start + len(code.rstrip()))
        if code.lstrip()[0] == "[":
            items = (self._parse(start + first, start + last, depth + 1) for first, last in spans)
            return Tuple(*lines, tuple(items))
        objects = (
            self._convert(f"{{{code[first:last]}}}", start + first - 1, depth) for first, last in spans
        )
        return Object(*lines, tuple(item for one in objects if isinstance(one, Object) for item in one.items))

    def _convert(self, code: str, start: int, depth: int) -> Expression:
        if len(code) > MAX_TOKENS and any(islice(_TOKEN.finditer(code), MAX_TOKENS, None)):
            raise scanner.ScanError(start, "it is too large")
        self._check_time(start)
        code = _WORD.sub(lambda word: "x" * len(word[0]), scanner.join_lines(code))
        code = _LONG_STRING.sub(lambda string: "x" * len(string[0]), code)
        tree = (_cached_tree if len(code) <= _SHORT else _tree)(code)
        if tree is None:
            raise scanner.ScanError(start, "it is not a valid expression")
        return _Converter(self, start - len(_PREFIX), depth).convert(tree)

    def word(self, start: int, end: int) -> Expression:
        """A number, a keyword or a dotted name."""
        word, lines = self.text[start:end], self.lines(start, end)
        if word in _KEYWORDS:
            return Literal(*lines, _KEYWORDS[word])
        if word[0] in "-0123456789":
            return Literal(*lines, int(word) if word.lstrip("-").isdigit() else float(word))
        return Reference(*lines, tuple(word.split(".")))


def _tree(code: str) -> Node:
    import hcl2
    from lark.exceptions import LarkError

    # The skeleton has no heredocs, and the grammar would use much memory to look for the end of one.
    if "<<" in code:
        return None
    try:
        tree = hcl2.parses_to_tree(f"{_PREFIX}{code})")
    except LarkError:
        return None
    return _subtrees(_subtrees(tree.children[0])[0])[-1]


# Skeletons have no names or strings, so they repeat often enough to cache.
_cached_tree = lru_cache(maxsize=256)(_tree)


def _subtrees(node: Node) -> list[Node]:
    return [c for c in node.children if not isinstance(c, str) and c.data != "new_line_or_comment"]


class _Converter:
    def __init__(self, source: Source, offset: int, depth: int) -> None:
        self._source = source
        self._offset = offset
        self._depth = depth

    def _span(self, node: Node) -> tuple[int, int]:
        return node.meta.start_pos + self._offset, node.meta.end_pos + self._offset

    def _text(self, node: Node) -> str:
        return self._source.text[slice(*self._span(node))]

    def convert(self, node: Node) -> Expression:
        while node.data in ("expr_term", "object_elem_key"):
            node = _subtrees(node)[0]
        nests = node.data in ("tuple", "object", "function_call")
        self._depth += nests
        if self._depth > MAX_DEPTH:
            raise RecursionError
        expression = self._convert(node, _subtrees(node), self._source.lines(*self._span(node)))
        self._depth -= nests
        return expression

    def _convert(self, node: Node, parts: list[Node], lines: tuple[int, int]) -> Expression:
        match node.data:
            case "string" | "identifier" | "keyword" | "literal_value" | "int_lit" | "float_lit":
                start, end = self._span(node)
                is_string = self._source.text[start] in '"<'
                return self._source.string(start, self._depth) if is_string else self._source.word(start, end)
            case "tuple":
                return Tuple(*lines, tuple(map(self.convert, parts)))
            case "object":
                return Object(*lines, tuple(self._item(*_subtrees(item)) for item in parts))
            case "conditional":
                return Operation(*lines, "?", tuple(map(self.convert, parts)))
            case "unary_op":
                return Operation(*lines, str(node.children[0]), (self.convert(parts[0]),))
            case "binary_op":
                operator, right = _subtrees(parts[1])
                operands = self.convert(parts[0]), self.convert(right)
                return Operation(*lines, operator.children[0].strip(), operands)
            case "function_call":
                name = "::".join(self._text(part) for part in parts if part.data == "identifier")
                if parts[-1].data != "arguments":
                    return Call(*lines, name, ())
                arguments = tuple(map(self.convert, _subtrees(parts[-1])))
                return Call(*lines, name, arguments, "..." in parts[-1].children)
            case "get_attr_expr_term" | "index_expr_term":
                return self._step(self.convert(parts[0]), parts[1], lines)
            case "attr_splat_expr_term" | "full_splat_expr_term":
                each: Expression = Reference(*lines, ("*",))
                for step in _subtrees(parts[1]):
                    each = self._step(each, step, lines)
                return For(*lines, None, "*", Operation(*lines, "[*]", (self.convert(parts[0]),)), each)
            case "for_tuple_expr" | "for_object_expr":
                return self._loop(node, parts, lines)
        raise scanner.ScanError(self._span(node)[0], "it is not a valid expression")

    def _item(self, key: Node, value: Node) -> tuple[Expression, Expression]:
        name = self._text(key)
        if re.fullmatch(scanner.NAME, name):
            return Literal(*self._source.lines(*self._span(key)), name), self.convert(value)
        return self.convert(key), self.convert(value)

    def _step(self, target: Expression, step: Node, lines: tuple[int, int]) -> Expression:
        key: Expression
        if step.data == "braces_index":
            key = self.convert(_subtrees(step)[0])
        elif step.data == "short_index":
            key = Literal(*lines, int(step.children[-1]))
        else:
            key = Literal(*lines, self._text(_subtrees(step)[0]))
        if isinstance(target, Reference) and isinstance(key, Literal) and isinstance(key.value, str | int):
            return Reference(*lines, (*target.path, key.value))
        return Operation(*lines, "[]", (target, key))

    def _loop(self, node: Node, parts: list[Node], lines: tuple[int, int]) -> For:
        *names, collection = _subtrees(parts[0])
        condition = self.convert(_subtrees(parts.pop())[0]) if parts[-1].data == "for_cond" else None
        return For(
            *lines,
            key_name=self._text(names[0]) if len(names) > 1 else None,
            value_name=self._text(names[-1]),
            collection=self.convert(collection),
            value=self.convert(parts[-1]),
            key=self.convert(parts[1]) if node.data == "for_object_expr" else None,
            condition=condition,
            grouped="..." in node.children,
        )
