"""CSV whose cells stay text when a spreadsheet opens it (P7)."""

import csv
import io
import re
from collections.abc import Iterable

from plangate.review.markdown import visible

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# What begins with a word or a bracket is left alone by a spreadsheet, unless it is a truth value or a date.
_STAYS_TEXT = re.compile(rf"\Z|(?!(?:true|false)\s*\Z|{_MONTH}\W*\d)[a-z{{\[]", re.IGNORECASE | re.ASCII)
# Where the comma is the decimal mark, a spreadsheet begins a new cell after each semicolon.
_FORMULA_AFTER_SEMICOLON = re.compile(r';(?=[ "]*[-+=@])')


def csv_line(cells: Iterable[str]) -> str:
    """One row with its line ending. An apostrophe goes before what could pass for anything but text."""
    line = io.StringIO()
    csv.writer(line, quoting=csv.QUOTE_ALL).writerow(map(_as_text, cells))
    return line.getvalue()


def _as_text(cell: str) -> str:
    cell = _FORMULA_AFTER_SEMICOLON.sub(";'", visible(cell))
    return cell if _STAYS_TEXT.match(cell) else f"'{cell}"
