"""Finds where strings, heredocs, comments and brackets end, far faster than a parser could."""

import re
from collections.abc import Iterator

NAME = r"[A-Za-z_\x80-\U0010ffff][\w\x80-\U0010ffff-]*"
HEREDOC = re.compile(rf"<<(?P<indented>-?)(?P<marker>{NAME})\r?\n")

_OPAQUE = rf'"[^"\\$%\n]*"|"|#[^\n]*|//[^\n]*|/\*|<<-?{NAME}\r?\n'
_CODE = re.compile(_OPAQUE)
_INTERPOLATED_CODE = re.compile(_OPAQUE + "|[{}]")
_OPENING = r"\$\$\{|%%\{|(?P<open>[$%]\{)"
_QUOTED = re.compile(rf'\\.|{_OPENING}|(?P<end>")|(?P<broken>\n)')
_IN_HEREDOC = re.compile(rf"{_OPENING}|(?P<end>^[^\S\n]*+[^\s$%]++(?=[^\S\n]*+$))", re.MULTILINE)
_BARE = re.compile(rf"{_OPENING}|(?P<end>\Z)")
_BRACES = re.compile("[{}]")
_BRACKETS = re.compile(r"[][(){}\n]")
_SEPARATORS = re.compile(r"[][(){},\n]")
_COLLECTION = re.compile(r"\s*([\[{])(?!\s*for\s)")
_NO_SPACES = str.maketrans("", "", " \t\r")
_MAX_OPEN_BRACKETS = 200

Span = tuple[int, int]


class ScanError(Exception):
    def __init__(self, offset: int, problem: str) -> None:
        super().__init__(problem)
        self.offset = offset


def skeleton(text: str, start: int, end: int) -> str:
    """That part of the text at the same length and in ASCII, with blank comments and empty strings."""
    parts = []
    while token := _CODE.search(text, start, end):
        parts.append(text[start : token.start()])
        start = _token_end(text, token)
        size = start - token.start()
        parts.append(" " * size if token[0][0] in "#/" else f'"{"_" * (size - 2)}"')
    code = "".join([*parts, text[start:end]])
    return code if code.isascii() else re.sub(r"[^\x00-\x7f]", "x", code)


def without_layout(text: str) -> str:
    """The same lines, without comments, and without spaces outside strings."""
    parts, start = [], 0
    while token := _CODE.search(text, start):
        parts.append(text[start : token.start()].translate(_NO_SPACES))
        start = _token_end(text, token)
        whole = text[token.start() : start]
        # A heredoc's empty line is text, and must not pass for layout.
        parts.append("\n" * whole.count("\n") if whole[0] in "#/" else whole.replace("\n", "\n|"))
    return "".join([*parts, text[start:].translate(_NO_SPACES)])


def _token_end(text: str, token: re.Match[str]) -> int:
    if token[0] == "/*":
        if (close := text.find("*/", token.end())) < 0:
            raise ScanError(token.start(), "a comment is not closed")
        return close + 2
    if token[0] == '"' or token[0].startswith("<<"):
        *_, (_, end) = template_spans(text, token.start())
        return end
    return token.end()


def template_spans(text: str, start: int | None) -> Iterator[Span]:
    """The opening delimiter, each `${...}` or `%{...}`, and the closing delimiter.

    `start` is where a string or heredoc opens, or None if the whole text is a template.
    """
    heredoc = None
    if start is None:
        start, position, pattern = 0, 0, _BARE
    elif heredoc := HEREDOC.match(text, start):
        position, pattern = heredoc.end(), _IN_HEREDOC
    else:
        position, pattern = start + 1, _QUOTED
    yield start, position
    while (token := pattern.search(text, position)) and token.lastgroup != "broken":
        position = _interpolation_end(text, token.end()) if token.lastgroup == "open" else token.end()
        if heredoc and token.lastgroup == "end" and token[0].lstrip() != heredoc["marker"]:
            continue
        if token.lastgroup:
            yield token.start(), position
        if token.lastgroup == "end":
            return
    raise ScanError(start, "a string or heredoc is not closed")


def _interpolation_end(text: str, start: int) -> int:
    depth, position = 1, start
    while token := _INTERPOLATED_CODE.search(text, position):
        position = _token_end(text, token)
        depth += (token[0] == "{") - (token[0] == "}")
        if not depth:
            return position
    raise ScanError(start, "an interpolation is not closed")


def block_end(code: str, brace: int, limit: int) -> int:
    """Just past the brace that closes the one given, in a skeleton."""
    depth = 0
    for token in _BRACES.finditer(code, brace, limit):
        depth += 1 if token[0] == "{" else -1
        if not depth:
            return token.end()
    raise ScanError(brace, "a block is not closed")


def expression_end(code: str, start: int, limit: int) -> int:
    """The first line end outside brackets, in a skeleton."""
    depth = 0
    for token in _BRACKETS.finditer(code, start, limit):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if depth < 0:
            raise ScanError(token.start(), "a bracket was never opened")
        if token[0] == "\n" and not depth:
            return token.start()
    if depth:
        raise ScanError(start, "a bracket is not closed")
    return limit


def item_spans(code: str) -> list[Span] | None:
    """The items of a skeleton that is one tuple or object written out, and otherwise None."""
    if not (opening := _COLLECTION.match(code)):
        return None
    spans, start, depth = [], opening.end(), 1
    for token in _SEPARATORS.finditer(code, start):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if depth > _MAX_OPEN_BRACKETS:
            raise RecursionError
        if depth == 0 or (depth == 1 and token[0] in (",\n" if opening[1] == "{" else ",")):
            if code[start : token.start()].strip():
                spans.append((start, token.start()))
            start = token.end()
        if depth == 0:
            return None if code[start:].strip() else spans
    return None


def join_lines(code: str) -> str:
    """Blanks the line ends that mean nothing: all but those between an object's items."""
    in_object = [False]

    def replace(token: re.Match[str]) -> str:
        if token[0][0] == "\n":
            return ("\n" if in_object[-1] else "").ljust(len(token[0]))
        if token[0][0] in "([{":
            in_object.append(token[0] == "{")
        elif len(in_object) > 1:
            in_object.pop()
        return token[0].replace("\n", " ")

    return re.sub(r"\{\s*for\s(?!\s*[=:])|[][(){}]|\n[ \n]*", replace, code)
