"""Makes text fit to be stored and sent."""

import re

_SURROGATE = re.compile("[\ud800-\udfff]")


def whole_characters(text: str) -> str:
    """Replaces halves of surrogate pairs, which an escape can name and UTF-8 cannot encode."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def shorten(text: str, length: int) -> str:
    return text.strip() if len(text) <= length else text[: length - 1] + "…"
