"""Turns a plan's values into masked ones."""

import re
from decimal import Decimal
from typing import Any, Literal

from plangate.terraform.addresses import MASK
from plangate.terraform.marks import Marks, below, covers, marked
from plangate.terraform.masking import VALUE_KEYS, Masker, canonical, parse_json
from plangate.terraform.plan_json import leaves
from plangate.terraform.report import AttributePath
from plangate.terraform.secret_copies import hashes
from plangate.terraform.values import Fields, Hidden, Items, Json, Number, Redacted, Unknown, Value, withholds

MAX_STRING_LENGTH = 65_536
MAX_ITEMS = 2_000
MAX_DEPTH = 30
_MAX_EXACT = 2**53
_UNKNOWN = Unknown()
# A union in `isinstance` would be built anew for each value.
_COLLECTIONS = (dict, list)
_TEXTS = (Redacted, Json)
_REPEATED_MASK = re.compile(rf"({re.escape(MASK)})(?:\s*{re.escape(MASK)})+")


class Redactor:
    """Masks the values of one plan, with a masker that has learnt its secrets."""

    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        self._ids: dict[bytes, int] = {}
        self._strings: dict[str, Value] = {}
        self._keys: dict[str, str] = {}
        # These are the current object's secrets, including those too common to hide across the plan.
        self._local: set[str] = set()

    def resource(self, before: Any, after: Any, unknown: Marks, marks: Marks) -> tuple[Value, Value]:
        secrets = [*marked(before, marks), *marked(after, marks)] if marks else []
        self._local = {str(leaf) for leaf in leaves(secrets) if leaf not in (None, "")}
        return self._attributes(before, False, marks), self._attributes(after, unknown, marks)

    def output(self, name: str, before: Any, after: Any, unknown: Marks, marks: Marks) -> tuple[Value, Value]:
        self._local = set()
        return self._attribute(name, before, False, marks), self._attribute(name, after, unknown, marks)

    def path(self, path: tuple[Any, ...], marks: Marks) -> AttributePath:
        """Masks a path, and cuts it where the value is hidden, since keys are part of a value."""
        steps: list[str | int] = []
        for step in path:
            is_key = isinstance(step, str) and bool(steps) and isinstance(steps[-1], str)
            if not isinstance(step, str | int) or (is_key and self._masker.hide_values):
                break
            steps.append(self._key(step) if isinstance(step, str) and steps else step)
            marks = below(marks, step)
            if marks is True or (isinstance(step, str) and self._masker.secret_name(step)):
                break
        return tuple(steps)

    def _attributes(self, value: Any, unknown: Marks, marks: Marks) -> Value:
        if not isinstance(value, dict):
            return self._attribute("", value, unknown, marks)
        marks = covers(marks, value) or marks
        paired = "value" in value and self._masker.secret_pair(value)
        fields: dict[str, Value] = {}
        for name in _names(value, unknown):
            item, item_unknown = value.get(name), unknown and below(unknown, name)
            if item is not None or item_unknown:
                item_marks = (paired and name == "value") or (marks and below(marks, name))
                fields[name] = self._attribute(name, item, item_unknown, item_marks)
        # Providers publish the hash of a text, which lets a secret inside that text be guessed.
        for name, field in list(fields.items()):
            if isinstance(field, _TEXTS) and withholds(field):
                derived = hashes(value[name])
                fields |= {n: self._hide(f) for n, f in fields.items() if isinstance(f, str) and f in derived}
        return Fields(fields)

    def _attribute(self, name: str, value: Any, unknown: Marks, marks: Marks) -> Value:
        if self._masker.hide_values and value is not None and unknown is not True:
            return self._hide([value, repr(unknown)] if unknown else value, "setting")
        return self._value(value, unknown, marks or self._by_name(name, value), 0)

    def _by_name(self, name: str, value: Any) -> bool:
        return self._masker.secret_name(name) and not isinstance(value, bool) and value not in ("", [], {})

    def _value(self, value: Any, unknown: Marks, marks: Marks, depth: int) -> Value:
        if unknown is True:
            return _UNKNOWN
        if value is None:
            return None
        if marks and covers(marks, value):
            return self._hide([value, repr(unknown)] if unknown else value)
        if isinstance(value, _COLLECTIONS):
            return self._collection(value, unknown, marks, depth + 1)
        if self._local and str(value) in self._local:
            return self._hide(value)
        if isinstance(value, str):
            if value not in self._strings:
                self._strings[value] = self._string(value, depth)
            return self._strings[value]
        if isinstance(value, bool):
            return value
        if self._masker.is_secret(value) or self._masker.has_copy(str(value)):
            return self._hide(value)
        return Number(str(value)) if isinstance(value, Decimal) or abs(value) > _MAX_EXACT else int(value)

    def _collection(
        self, value: dict[str, Any] | list[Any], unknown: Marks, marks: Marks, depth: int
    ) -> Value:
        if value and self._masker.is_secret(value):
            return self._hide(value)
        if depth > MAX_DEPTH or len(value) > MAX_ITEMS:
            return self._hide(value, "size")
        if isinstance(value, list):
            items = []
            for i, item in enumerate(value):
                flagged = i > 0 and self._masker.secret_flag(value[i - 1]) and not str(item).startswith("--")
                items.append(self._value(item, below(unknown, i), flagged or below(marks, i), depth))
            return Items(tuple(items))
        paired = not VALUE_KEYS.isdisjoint(value) and self._masker.secret_pair(value)
        fields = {}
        for name in _names(value, unknown):
            item = value.get(name)
            item_marks = (
                self._by_name(name, item) or (paired and name in VALUE_KEYS) or (marks and below(marks, name))
            )
            fields[self._key(name)] = self._value(item, unknown and below(unknown, name), item_marks, depth)
        return Fields(fields)

    def _string(self, text: str, depth: int) -> Value:
        if self._masker.is_secret(text):
            return self._hide(text)
        if len(text) > MAX_STRING_LENGTH:
            return self._hide(text, "size")
        if parsed := parse_json(text):
            # Results are shared between objects, so one object's secrets must not shape them.
            local, self._local = self._local, set()
            value = self._value(parsed, False, False, depth)
            self._local = local
            # A template can put a secret with quotes in it where parsing takes it apart.
            if withholds(value) or not self._masker.has_copy(text):
                return Json(value, self._id(text))
        masked = self._masker.mask_secrets(text)
        if masked == text:
            return text
        short = _REPEATED_MASK.sub(r"\1", masked)
        if short.strip() == MASK:
            return self._hide(text)
        lines = zip(text.split("\n"), masked.split("\n"), strict=True)
        return Redacted(short, self._id([line for line, shown in lines if line != shown]))

    def _key(self, key: str) -> str:
        if key not in self._keys:
            masked = self._masker.key(key)
            # The number keeps two masked keys apart.
            self._keys[key] = key if masked == key else f"{masked} {self._id(key)}"
        return self._keys[key]

    def _hide(self, value: Any, why: Literal["sensitive", "setting", "size"] = "sensitive") -> Hidden:
        return Hidden(self._id(value), why)

    def _id(self, value: Any) -> int:
        return self._ids.setdefault(canonical(value), len(self._ids) + 1)


def _names(value: dict[str, Any], unknown: Marks) -> list[str]:
    """Unknown attributes are missing from the value, so their names come from `unknown`."""
    if isinstance(unknown, dict):
        return sorted(value.keys() | map(str, unknown))
    return sorted(value)
