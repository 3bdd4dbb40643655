"""Learns secrets, and takes them out of text."""

import base64
import contextlib
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from decimal import Decimal
from functools import cache
from typing import Any

import msgspec

from plangate.terraform import addresses, secret_patterns
from plangate.terraform.addresses import MASK
from plangate.terraform.secret_copies import MIN_IN_WORD, Copies
from plangate.terraform.secret_patterns import Scanner, Span
from plangate.terraform.strings import whole_characters

# These values are too common to hide: masking them in text and addresses would leave nothing to review.
_COMMONPLACE = re.compile(
    r"\s*(?:-?\d\d?|true|false|null|none|default|enabled|disabled|required|optional|\{\}|\[\])?\s*",
    re.IGNORECASE,
)
_TOKEN_LIKE = re.compile(r"(?![a-z0-9]*_[a-z0-9_]*$)(?=\D*\d)\S{12,}")
_BASE64 = re.compile(r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{16,}+={0,2}")
_FLAG = re.compile(r"--?[\w.-]+")
_MAX_UNPACKED_BYTES = 1 << 20
# Looking for each former secret costs a pass over the text that it is in.
_MAX_ROTATED = 50
# A quoted string that is neither an address's key nor a block's label, an object's id, or an assigned value.
_ANY_VALUE = re.compile(
    r'\["(?:[^"\\\n]|\\.)*+"\]|\b(?:resource|data|variable|output|module|provider)(?: "[\w-]+")+'
    r'|"((?:[^"\\\n]|\\.)++)"?|\[id=(.*?)\]?$|(?<= = )(?![\[{(]\s*$)(.+)',
    re.MULTILINE,
)
_json = msgspec.json.Decoder(float_hook=Decimal)
canonical = msgspec.json.Encoder(decimal_format="number", order="sorted").encode


class Masker:
    """Use one for each root, so that what it learns from the plan also covers the apply."""

    def __init__(self, sensitive_keys: Iterable[str] = (), hide_values: bool = False) -> None:
        keys = [key.strip().lower() for key in sensitive_keys if key.strip()]
        self.hide_values = hide_values
        # Until it has read a plan, it cannot know which values are sensitive.
        self.knows_plan = False
        self.secret_name: Callable[[str], bool] = cache(
            lambda name: secret_patterns.secret_name(name) or any(key in name.lower() for key in keys)
        )
        self._copies = Copies()
        self._whole_values: set[bytes] = set()

    def add(self, value: object) -> None:
        """Learns a secret: a string, a number, or a collection with all that is in it."""
        if isinstance(value, str):
            value = whole_characters(value)
        if not isinstance(value, bool) and value not in (None, "", [], {}):
            self._whole_values.add(canonical(value))
            self._add_parts(value)

    def add_named(self, value: object) -> None:
        """Learns what is under secret-looking names, at any depth of plain data such as an environment."""
        if isinstance(value, str):
            value = parse_json(value)
        if isinstance(value, list):
            for item in value:
                self.add_named(item)
        elif isinstance(value, dict):
            for name, item in value.items():
                # `PWD` is the working directory.
                if not item or name == "PWD":
                    continue
                if self.secret_name(name) or (name in VALUE_KEYS and self.secret_pair(value)):
                    self._add_guess(item)
                elif type(item) is not str or item[0] in "{[":
                    self.add_named(item)

    def add_found(self, text: str) -> None:
        """Learns whatever in `text` looks like a secret, such as the password in a URL."""
        text = whole_characters(text)
        for start, end in self._suspect_spans(text):
            if not _COMMONPLACE.fullmatch(text, start, end):
                self._copies.add(text[start:end])

    def add_rotated(self, changes: Iterable[tuple[Any, Any]]) -> None:
        """Learns what stood where a secret now does. A plan has only the new value of a rotated variable."""
        for secret in [secret for before, after in changes for secret in self._rotated(before, after)]:
            self._add_string(secret)

    def text(self, text: str) -> str:
        """Masks secrets, and all values with `hide_values`. The result has as many lines as the text."""
        return self._without_values(self.mask_secrets(text))

    def stream(self) -> Callable[[str], str]:
        """A function that masks the lines of one stream, given in order, with or without their endings."""
        scanner = Scanner(self.secret_name)

        def mask(line: str) -> str:
            line = whole_characters(line)
            return self._without_values(_cut(line, self._spans(line, scanner)))

        return mask

    def address(self, address: str) -> str:
        """Masks an address, in which only the keys can hold a value."""
        return addresses.map_keys(address, self.key)

    def key(self, key: str) -> str:
        return MASK if key in self._copies else self.mask_secrets(key)

    def mask_secrets(self, text: str) -> str:
        """Masks only secrets, even with `hide_values`."""
        text = whole_characters(text)
        return _cut(text, self._spans(text))

    def is_secret(self, value: object) -> bool:
        """Whether the value is a whole copy of a secret."""
        if not isinstance(value, dict | list) and str(value) in self._copies:
            return True
        return bool(self._whole_values) and canonical(value) in self._whole_values

    def has_copy(self, text: str) -> bool:
        return bool(self._copies.spans(text))

    def secret_pair(self, fields: Mapping[str, object]) -> bool:
        """Whether this is like `{name = "DB_PASSWORD", value = "..."}`."""
        return any(isinstance(name := fields.get(key), str) and self.secret_name(name) for key in _NAME_KEYS)

    def secret_flag(self, word: object) -> bool:
        """Whether this is like `--password`, which the secret follows in a list of arguments."""
        return isinstance(word, str) and bool(_FLAG.fullmatch(word)) and self.secret_name(word)

    def _rotated(self, before: Any, after: Any) -> Iterator[str]:
        if type(before) is not type(after) or before == after:
            return
        if isinstance(after, dict):
            for key in before.keys() & after.keys():
                yield from self._rotated(before[key], after[key])
        elif isinstance(after, list):
            # In a list that grew or shrank, an index can name another item.
            for pair in zip(before, after, strict=True) if len(before) == len(after) else ():
                yield from self._rotated(*pair)
        elif isinstance(after, str) and (spans := self._copies.spans(after)):
            if parsed := parse_json(after):
                yield from self._rotated(parse_json(before), parsed)
            for start, end in spans[:_MAX_ROTATED]:
                old = _between(before, after[:start], after[end:])
                if min(len(old), end - start) >= MIN_IN_WORD:
                    yield old

    def _add_parts(self, value: object) -> None:
        if isinstance(value, dict):
            value = [*value.values(), *filter(_TOKEN_LIKE.fullmatch, value)]
        if isinstance(value, list | tuple):
            for item in value:
                self._add_parts(item)
        elif isinstance(value, str | int | float | Decimal):
            self._add_string(whole_characters(str(value)))

    def _add_guess(self, value: object) -> None:
        """Learns what is under a secret-looking name, except descriptions as in `secret { name = "db" }`."""
        if isinstance(value, dict):
            for name, item in value.items():
                if not secret_patterns.describes(name):
                    self._add_guess(item)
        elif isinstance(value, list):
            for item in value:
                self._add_guess(item)
        else:
            self._add_parts(value)

    def _add_string(self, secret: str) -> None:
        if _COMMONPLACE.fullmatch(secret):
            return
        self._copies.add(secret)
        # A secret's parts can turn up alone: a line in a log, a field after `jsondecode`, a URL's password.
        if "\n" in secret:
            for line in map(str.strip, secret.splitlines()):
                if len(line) > 3 and not line.startswith("-----") and not _COMMONPLACE.fullmatch(line):
                    self._copies.add_line(line)
        if parsed := parse_json(secret):
            self._whole_values.add(canonical(parsed))
            self.add_named(parsed)
            for word in filter(_TOKEN_LIKE.fullmatch, re.findall(r'"([^"\\]*)"', secret)):
                self._copies.add(word)
        elif len(decoded := _decode(secret)) >= MIN_IN_WORD:
            self._add_string(decoded)
        else:
            self.add_found(secret)

    def _spans(self, text: str, scanner: Scanner | None = None) -> list[Span]:
        spans = self._copies.spans(text) + self._suspect_spans(text, scanner)
        for found in _BASE64.finditer(text):
            if (decoded := _decode(found[0])) and self._holds_secret(decoded):
                spans.append(found.span())
        return spans

    def _holds_secret(self, text: str) -> bool:
        return self.has_copy(text) or bool(self._suspect_spans(text))

    def _suspect_spans(self, text: str, scanner: Scanner | None = None) -> list[Span]:
        if scanner is None and not secret_patterns.suspicious(text):
            return []
        scanner = scanner or Scanner(self.secret_name)
        spans: list[Span] = []
        offset = 0
        for line in text.removesuffix("\n").split("\n"):
            spans += ((offset + start, offset + end) for start, end in scanner.spans(line.removesuffix("\r")))
            offset += len(line) + 1
        return [(start, end) for start, end in spans if start < end]

    def _without_values(self, text: str) -> str:
        if not self.hide_values:
            return text
        return _cut(
            text, [found.span(found.lastindex) for found in _ANY_VALUE.finditer(text) if found.lastindex]
        )


_NAME_KEYS = ("name", "Name", "key", "Key")
VALUE_KEYS = frozenset(("value", "Value"))


def parse_json(text: str) -> dict[str, Any] | list[Any] | None:
    if text.lstrip()[:1] in ("{", "["):
        with contextlib.suppress(msgspec.DecodeError, RecursionError):
            parsed: dict[str, Any] | list[Any] = _json.decode(text)
            return parsed
    return None


def _between(text: str, left: str, right: str) -> str:
    """What the text has between the last line of `left` and the first of `right`, on a line of its own."""
    left, right = left.rpartition("\n")[2], right.partition("\n")[0]
    fitting = [line for line in text.split("\n") if line.startswith(left) and line.endswith(right)]
    return fitting[0][len(left) : len(fitting[0]) - len(right)] if len(fitting) == 1 else ""


def _decode(word: str) -> str:
    """The text that `base64encode`, `base64gzip` or `textencodebase64` made this of, or nothing."""
    try:
        data = base64.b64decode(word + "=" * (-len(word) % 4), validate=True)
        if data.startswith(b"\x1f\x8b"):
            return zlib.decompressobj(wbits=31).decompress(data, _MAX_UNPACKED_BYTES).decode(errors="replace")
        return data.decode("utf-16-le" if data[1:2] == b"\0" else "utf-8")
    except (ValueError, zlib.error):
        return ""


def _cut(text: str, spans: list[Span]) -> str:
    if not spans:
        return text
    merged: list[list[int]] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1][1] = max(merged[-1][1], end)
        else:
            merged.append([start, end])
    parts: list[str] = []
    position = 0
    for start, end in merged:
        parts += text[position:start], re.sub(r"[^\r\n]+", MASK, text[start:end])
        position = end
    return "".join(parts) + text[position:]
