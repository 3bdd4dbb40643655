"""Terraform's version constraints."""

import operator
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

from plangate.runner.failures import Abort

# A version is its numbers, whether it is a release, and its pre-release name, so that tuples sort right.
_Version = tuple[tuple[int, ...], bool, str]

_CONDITION = re.compile(r"\s*(=|!=|>=|<=|>|<|~>)?\s*v?(\d+(?:\.\d+){0,2})(?:-([\w.-]+))?(?:\+[\w.-]+)?\s*")
_COMPARE: dict[str, Callable[[_Version, _Version], bool]] = {
    "=": operator.eq,
    "!=": operator.ne,
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
}


def satisfies(version: str, constraint: str | None) -> bool:
    [(_, have)] = _conditions(version)
    return not constraint or all(_COMPARE[sign](have, bound) for sign, bound in _conditions(constraint))


def exact(constraint: str) -> str | None:
    """The version that the constraint pins with `=`, if it pins one."""
    return next((_text(version) for sign, version in _conditions(constraint) if sign == "="), None)


def newest_first(versions: Iterable[str]) -> list[str]:
    return sorted(versions, key=lambda version: next(_conditions(version)), reverse=True)


def as_npm_range(constraint: str | None) -> str:
    """Converts to the form that the setup-terraform and setup-opentofu actions take."""
    if not constraint:
        return "latest"
    if only := exact(constraint):
        return only
    conditions = list(_conditions(constraint))
    bounds = [sign + _text(version) for sign, version in conditions if sign != "!="]
    # npm has no "not equal", so the range is cut at each such version.
    cuts = [None, *sorted(version for sign, version in conditions if sign == "!="), None]
    return " || ".join(
        " ".join([*bounds, *([f">{_text(low)}"] if low else []), *([f"<{_text(high)}"] if high else [])])
        for low, high in pairwise(cuts)
    )


def _conditions(constraint: str) -> Iterator[tuple[str, _Version]]:
    for part in constraint.split(","):
        if not (found := _CONDITION.fullmatch(part)):
            raise Abort(f'{constraint!r} is not a version such as 1.10.5 or a constraint such as "~> 1.10".')
        numbers = [int(number) for number in found[2].split(".")]
        yield ">=" if found[1] == "~>" else found[1] or "=", _version(numbers, found[3] or "")
        # To Terraform, `~> 1` has no upper bound.
        if found[1] == "~>" and len(numbers) > 1:
            yield "<", _version([*numbers[:-2], numbers[-2] + 1], "")


def _version(numbers: list[int], prerelease: str) -> _Version:
    return (*numbers, 0, 0)[:3], not prerelease, prerelease


def _text(version: _Version) -> str:
    numbers, released, prerelease = version
    return ".".join(map(str, numbers)) + ("" if released else f"-{prerelease}")
