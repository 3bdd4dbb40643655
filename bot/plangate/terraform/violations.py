"""What policies said of a plan, masked, bounded and tied to its resources."""

import contextlib
import hmac
import json
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import groupby
from typing import Literal, NamedTuple

from ahocorasick_rs import AhoCorasick

from plangate.terraform.masking import Masker, canonical
from plangate.terraform.report import Violation
from plangate.terraform.strings import shorten

# This limit is per level. The rest are summed up by package, because a waiver can name packages.
MAX_VIOLATIONS = 100
MAX_MESSAGE_LENGTH = 1_000

_HIDDEN = "(hidden)"
_LAST_KEY = re.compile(r'\[(?:\d+|"(?:[^"\\]|\\.)*+")\]$')
_NAME_CHARACTER = re.compile(r"[\w-]")
_LITERAL = re.compile(r'"((?:[^"\\\n]|\\.)*+)"|`([^`]*+)`|#.*')
_VERB = re.compile(r"%[-+#\d.\[\]]*[a-zA-Z]")


class PolicyMessage(NamedTuple):
    """A message as conftest gave it."""

    level: Literal["deny", "warn"]
    namespace: str
    message: str
    # The other strings of a result such as `{"msg": ..., "address": ...}`.
    details: tuple[str, ...] = ()


def violations(
    findings: Iterable[PolicyMessage],
    addresses: Collection[str],
    sources: Iterable[str],
    key: bytes,
    masker: Masker,
) -> tuple[Violation, ...]:
    """`addresses` are the plan's, unmasked, and `sources` the texts of the Rego files."""
    places = _AddressFinder(addresses)
    templates = sorted(set(_templates(sources) if masker.hide_values else ()), key=_most_telling_first)

    def digest(covered: list[PolicyMessage]) -> str:
        return hmac.digest(key, canonical(["policy", covered]), "sha256").hex()

    def masked(finding: PolicyMessage) -> Violation:
        address = next(filter(None, map(places.named_in, (finding.message, *finding.details))), None)
        message = (
            _without_values(finding.message, templates, places) if masker.hide_values else finding.message
        )
        message = masker.mask_secrets(masker.address(message)).strip()
        return Violation(
            level=finding.level,
            message=shorten(message, MAX_MESSAGE_LENGTH),
            namespace=finding.namespace,
            address=address and masker.address(address),
            digest=digest([finding]),
        )

    ordered = sorted(set(findings))
    result: list[Violation] = []
    for level, noun in (("deny", "denials"), ("warn", "warnings")):
        found = [finding for finding in ordered if finding.level == level]
        result += map(masked, found[:MAX_VIOLATIONS])
        for namespace, alike in groupby(found[MAX_VIOLATIONS:], key=lambda finding: finding.namespace):
            rest = list(alike)
            message = f"Further {noun} that are not shown: {len(rest):,}"
            result.append(
                Violation(level=rest[0].level, message=message, namespace=namespace, digest=digest(rest))
            )
    return tuple(result)


class _AddressFinder:
    def __init__(self, addresses: Collection[str]) -> None:
        self._names = {
            name for address in addresses for name in (address, _LAST_KEY.sub("", address)) if name
        }
        self._finder = AhoCorasick(list(self._names))

    def __contains__(self, text: str) -> bool:
        return text in self._names

    def named_in(self, text: str) -> str | None:
        """The first address in the text. Of several that start at one place, the longest wins."""
        spans = [
            (start, -end)
            for _, start, end in self._finder.find_matches_as_indexes(text, overlapping=True)
            if text[start - 1 : start] != "." and not _NAME_CHARACTER.match(text[start - 1 : start])
            if not _NAME_CHARACTER.match(text, end)
        ]
        start, end = min(spans, default=(0, 0))
        return text[start:-end] or None


def _templates(sources: Iterable[str]) -> Iterator[tuple[str, ...]]:
    """The sentences that the Rego spells out, each cut where `sprintf` puts a value."""
    for quoted, raw in (found for source in sources for found in _LITERAL.findall(source)):
        with contextlib.suppress(ValueError):
            text = raw or json.loads(f'"{quoted}"')
            # A single word is more likely a value that the policy compares with.
            if " " in text.strip():
                yield tuple(part.replace("\0", "%") for part in _VERB.split(text.replace("%%", "\0")))


def _most_telling_first(template: tuple[str, ...]) -> tuple[int, tuple[str, ...]]:
    return -sum(map(len, template)), template


def _without_values(message: str, templates: list[tuple[str, ...]], places: _AddressFinder) -> str:
    """A value can be anywhere in a message, so only the policy's own words and addresses are kept."""
    for parts in templates:
        if (values := _values(message, parts)) is not None:
            shown = [value if value.strip('"') in places else _HIDDEN for value in values]
            return "".join(part + value for part, value in zip(parts, [*shown, ""], strict=True))
    return "The message is not shown, because of `values: hidden`."


def _values(message: str, parts: tuple[str, ...]) -> list[str] | None:
    """What stands between the parts, if the message is made of them."""
    if len(parts) == 1:
        return [] if message == parts[0] else None
    first, *middle, last = parts
    if not (message.startswith(first) and message[len(first) :].endswith(last)):
        return None
    values, rest = [], message[len(first) :].removesuffix(last)
    for part in middle:
        if (end := rest.find(part)) < 0:
            return None
        values.append(rest[:end])
        rest = rest[end + len(part) :]
    return [*values, rest]
