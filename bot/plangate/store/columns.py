"""Column types."""

import hashlib
from collections.abc import Sequence
from enum import EnumType
from functools import cache
from types import NoneType, UnionType
from typing import Any, ClassVar, Literal, get_args, get_origin
from weakref import WeakValueDictionary

import msgspec
from sqlalchemy import BigInteger, Boolean, Column, Dialect, Double, Integer, LargeBinary, Text, TypeDecorator

from plangate.policy.listing import Abridged, Listing
from plangate.policy.subject import Subject
from plangate.terraform.report import Report


class Plain(TypeDecorator[str]):
    """Text from anywhere. PostgreSQL refuses NUL, and both databases refuse half of a surrogate pair."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\0", "\\0").encode(errors="backslashreplace").decode()


@cache
def _decoder(shape: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(shape)


class Json(TypeDecorator[Any]):
    """A typed value. Assign a new one to change it: edits in place go unnoticed."""

    impl = Text
    cache_ok = True

    def __init__(self, shape: Any) -> None:
        super().__init__()
        self.shape = shape

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else msgspec.json.encode(value).decode()

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else _decoder(self.shape).decode(value)


class _List(list[Any]):
    """A plain list cannot be referred to weakly."""


class Shared(Json):
    """A large value that is never edited. Every decision of every pass loads it, and all get one copy."""

    cache_ok = True
    _decoded: ClassVar[WeakValueDictionary[bytes, Any]] = WeakValueDictionary()

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        if value is None:
            return None
        key = hashlib.sha256(data := value.encode()).digest()
        if (found := self._decoded.get(key)) is None:
            found = _decoder(self.shape).decode(data)
            found = self._decoded[key] = _List(found) if isinstance(found, list) else found
        return found


class Word(TypeDecorator[Any]):
    """A value that is stored as `str(value)`. Unlike a database's enum, it takes new members unmigrated."""

    impl = Text
    cache_ok = True

    def __init__(self, parse: Any) -> None:
        super().__init__()
        self.parse = parse

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else str(value)

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else self.parse(value)


_listings: WeakValueDictionary[str, Listing] = WeakValueDictionary()


def _listing(key: str) -> Listing:
    """All the records that name a listing get the same one, so it is loaded once."""
    return _listings.setdefault(key, Listing(key))


_TYPES: dict[object, Any] = {
    int: BigInteger,
    str: Plain,
    float: Double,
    bool: Boolean,
    bytes: LargeBinary,
    Report: Shared(Abridged),
    Listing: Word(_listing),
    Sequence[str]: Shared(list[str]),
    Subject: Word(Subject.parse),
}


def column_for(name: str, annotation: Any, *, is_key: bool, is_serial: bool) -> Column[Any]:
    """Makes the column for a record's field. Whatever is no plain value or word is stored as JSON."""
    optional = get_origin(annotation) is UnionType and NoneType in get_args(annotation)
    shape = get_args(annotation)[0] if optional else annotation
    if is_serial:
        # SQLite counts up only a column that is declared INTEGER.
        kind: Any = BigInteger().with_variant(Integer, "sqlite")
    elif get_origin(shape) is Literal:
        kind = Word(str)
    elif isinstance(shape, EnumType):
        kind = Word(shape)
    else:
        kind = _TYPES.get(shape) or Json(shape)
    return Column(name, kind, primary_key=is_key, nullable=optional, autoincrement=is_serial)
