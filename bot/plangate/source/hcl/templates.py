"""Strings and heredocs to expressions."""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise

from plangate.source.hcl.expressions import Call, Expression, For, Literal, Operation, Template
from plangate.source.hcl.scanner import HEREDOC, NAME, ScanError, Span, template_spans
from plangate.terraform.strings import whole_characters

_DIRECTIVE = re.compile(
    rf"\s*(?P<word>if|else|endif|endfor|for(?=\s))\b(?:(?<=for)\s+(?:(?P<key>{NAME})\s*,\s*)?(?P<value>{NAME})\s+in\b)?"
)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|U00[01][0-9a-fA-F]{5}|.)")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}

Lines = Callable[[int, int], Span]
Parse = Callable[[int, int], Expression]
_Directive = tuple[re.Match[str], int]


def read(text: str, start: int | None, lines: Lines, parse: Parse) -> Expression:
    spans = list(template_spans(text, start))
    pieces = _pieces(text, spans, _literals(text, start, spans), lines, parse)
    whole = lines(spans[0][0], spans[-1][1])
    parts, stray = _sequence(pieces, whole, parse)
    if stray:
        raise ScanError(spans[0][0], f"`{stray}` closes nothing")
    if all(isinstance(part, Literal) and isinstance(part.value, str) for part in parts):
        return Literal(*whole, "".join(str(part.value) for part in parts if isinstance(part, Literal)))
    return parts[0] if len(parts) == 1 and len(spans) == 3 else Template(*whole, tuple(parts))


def _literals(text: str, start: int | None, spans: list[Span]) -> list[str]:
    """The text between the spans."""
    literals = [text[before[1] : after[0]] for before, after in pairwise(spans)]
    heredoc = None if start is None else HEREDOC.match(text, start)
    if heredoc and heredoc["indented"]:
        joined = "\0".join(literals)
        margin = min(map(len, re.findall(r"(?m)^[ \t]*(?=\S)", joined)), default=0)
        literals = re.sub(rf"(?m)^[ \t]{{{margin}}}", "", joined).split("\0")
    elif start is not None and not heredoc:
        literals = [whole_characters(_ESCAPE.sub(_unescape, literal)) for literal in literals]
    return [literal.replace("$${", "${").replace("%%{", "%{") for literal in literals]


def _unescape(escape: re.Match[str]) -> str:
    return chr(int(escape[1][1:], 16)) if len(escape[1]) > 1 else _ESCAPES.get(escape[1], escape[1])


def _pieces(
    text: str, spans: list[Span], literals: list[str], lines: Lines, parse: Parse
) -> Iterator[Expression | _Directive]:
    for (before, after), literal in zip(pairwise(spans), literals, strict=True):
        line, end_line = lines(before[1], after[0])
        if text.endswith("~}", *before):
            line = min(end_line, line + literal[: len(literal) - len(literal.lstrip())].count("\n"))
            literal = literal.lstrip()
        if text.startswith(("${~", "%{~"), *after):
            literal = literal.rstrip()
        if literal:
            yield Literal(line, end_line, literal)
        if after == spans[-1]:
            return
        start = after[0] + 2 + (text[after[0] + 2] == "~")
        end = after[1] - 1 - (text[after[1] - 2] == "~")
        if text[after[0]] == "$":
            yield parse(start, end)
        elif directive := _DIRECTIVE.match(text, start, end):
            yield directive, end
        else:
            raise ScanError(start, "a template directive is not valid")


def _sequence(
    pieces: Iterator[Expression | _Directive], lines: Span, parse: Parse
) -> tuple[list[Expression], str | None]:
    """The parts up to the next closing directive, and its word."""
    parts: list[Expression] = []
    for piece in pieces:
        if isinstance(piece, Expression):
            parts.append(piece)
            continue
        directive, end = piece
        if directive["word"] not in ("if", "for"):
            return parts, directive["word"]
        subject = parse(directive.end(), end)
        here = subject.line, subject.end_line
        body, closing = _sequence(pieces, lines, parse)
        otherwise, closing = _sequence(pieces, lines, parse) if closing == "else" else ([], closing)
        if closing != f"end{directive['word']}":
            raise ScanError(end, "a template directive is not closed")
        inner = Template(*lines, tuple(body))
        if directive["word"] == "if":
            parts.append(Operation(*here, "?", (subject, inner, Template(*lines, tuple(otherwise)))))
        else:
            loop = For(*here, directive["key"], directive["value"], subject, inner)
            parts.append(Call(*here, "join", (Literal(*here, ""), loop)))
    return parts, None
