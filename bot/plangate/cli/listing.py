"""How `plangate status` and `plangate audit` print."""

from collections.abc import Sequence
from datetime import datetime


def print_json(value: object) -> None:
    import json

    import msgspec

    # The standard encoder escapes all that is not ASCII, so no terminal control gets through.
    print(json.dumps(msgspec.to_builtins(value)))


def table(head: str, rows: Sequence[Sequence[object]]) -> str:
    """Nothing is wrapped or cut, so that grep finds whole rows."""
    from plangate.review.printing import printable

    def cell(value: object) -> str:
        if isinstance(value, datetime):
            return f"{value:%Y-%m-%dT%H:%M:%SZ}"
        return "-" if value in (None, "") else printable(str(value))

    lines = [head.upper().split(), *([cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
