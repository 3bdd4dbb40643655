"""Text for a terminal or a log."""

import sys
import textwrap
from collections.abc import Callable, Sequence

from plangate.review.markdown import visible


def printable(text: str) -> str:
    """Escapes what would let text from elsewhere start a line or steer a terminal."""
    return encodable(visible(text))


def encodable(text: str) -> str:
    """Escapes the characters that standard output cannot encode."""
    encoding = sys.stdout.encoding or "utf-8"
    return text.encode(encoding, errors="backslashreplace").decode(encoding)


def wrap(text: str, indent: int, columns: int | None) -> str:
    """Breaks only between words, so that addresses stay whole. Without `columns` it breaks no line."""
    width = sys.maxsize if columns is None else max(columns - indent, 20)
    wrapper = textwrap.TextWrapper(width, break_long_words=False, break_on_hyphens=False)
    return f"\n{' ' * indent}".join(line for part in text.split("\n") for line in wrapper.wrap(part))


def table(rows: Sequence[Sequence[str]], width_of: Callable[[str], int] = len) -> list[str]:
    """The columns never wrap, so that each row can be searched for as one line."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(width_of, column)) for column in zip(*cells, strict=True)]
    padded = (map(lambda cell, width: cell + " " * (width - width_of(cell)), row, widths) for row in cells)
    return ["  ".join(row).rstrip() for row in padded]
