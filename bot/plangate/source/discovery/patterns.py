"""Patterns of paths, in the syntax of `fileset`: `*`, `**`, `?`, `[a-z]` and `{one,two}`."""

import posixpath
import re
from collections.abc import Iterator
from functools import lru_cache

# This stands for a part of a path that is not a literal. Unlike `*` it may hold slashes.
ANY = "\0"

_SPECIAL = re.compile(r"[*?[{\0]")
_TOKEN = re.compile(r"\*\*+/|\*\*+|\[[^]/]+\]|[*?\0]|[^*?[\0]+|.", re.DOTALL)
_CHOICE = re.compile(r"(?<!\[)\{([^{}]*)\}")
_MAX_CHOICES = 64


def inside(path: str) -> str | None:
    """The normalised path, or None if it leaves the repository."""
    path = posixpath.normpath(path)
    return None if path == ".." or path.startswith("../") else path


def join(directory: str, path: str) -> str | None:
    return None if path.startswith(("/", "~")) else inside(f"{directory}/{path}")


def parent(path: str) -> str:
    return path.rpartition("/")[0] or "."


def child(directory: str, name: str) -> str:
    return name if directory == "." else f"{directory}/{name}"


def upwards(path: str) -> Iterator[str]:
    """The path and the directories above it, nearest first."""
    while path != ".":
        yield path
        path = parent(path)
    yield "."


def within(path: str, directory: str) -> bool:
    return directory in (".", path) or path.startswith(f"{directory}/")


def escape(text: str) -> str:
    return _SPECIAL.sub(r"[\g<0>]", text) if _SPECIAL.search(text) else text


@lru_cache(maxsize=4096)
def split(pattern: str) -> tuple[str, str]:
    """The whole segments before the first wildcard, and the rest."""
    if not (special := _SPECIAL.search(pattern)):
        return pattern, ""
    start = pattern.rfind("/", 0, special.start())
    return pattern[:start] if start > 0 else ".", pattern[start + 1 :]


def matches(pattern: str, path: str) -> bool:
    return any(_fits(steps, path) for steps in _compile(pattern))


def covers(pattern: str, path: str) -> bool:
    """Whether the pattern matches the path or a directory above it."""
    start, rest = split(pattern)
    if not within(path, start):
        return False
    return not rest or matches(pattern, path) or matches(f"{pattern}/**", path) or pattern == f"{path}/**"


def _choices(pattern: str) -> list[str]:
    done, pending = list[str](), [pattern]
    while pending:
        if len(done) + len(pending) > _MAX_CHOICES:
            return [child(split(pattern)[0], ANY)]
        if choice := _CHOICE.search(current := pending.pop()):
            pending += [
                current[: choice.start()] + word + current[choice.end() :] for word in choice[1].split(",")
            ]
        else:
            done.append(current)
    return done


# A gap of any length, and the text of fixed length that must follow it.
_Step = tuple[str, re.Pattern[str]]


@lru_cache(maxsize=4096)
def _compile(pattern: str) -> list[list[_Step]]:
    compiled = []
    for choice in _choices(pattern):
        steps = [["", ""]]
        for token in _TOKEN.findall(choice):
            if token[0] in ("*", ANY):
                steps.append([token if token in ("*", "**/") else ANY, ""])
            else:
                steps[-1][1] += _fixed(token)
        compiled.append([(gap, re.compile(text, re.DOTALL)) for gap, text in steps])
    return compiled


def _fixed(token: str) -> str:
    if token == "?":
        return "[^/]"
    if token[0] != "[" or len(token) == 1:
        return re.escape(token)
    negated = token[1] in "!^" and len(token) > 3
    ranges = re.findall(r"(.)(?:-(.))?", token[1 + negated : -1], re.DOTALL)
    members = "".join("-".join(map(re.escape, sorted([low, high or low]))) for low, high in ranges)
    return f"[^/{members}]" if negated else f"[{members}]"


def _fits(steps: list[_Step], path: str) -> bool:
    """Tracks all positions at once, because a regular expression takes exponential time on `*a*a*a*b`."""
    positions, end = {0}, len(path)
    for gap, text in steps:
        if gap == "*":
            positions = {to for at in positions for to in range(at, f"{path}/".index("/", at) + 1)}
        elif gap == "**/":
            positions |= {at + 1 for at in range(min(positions), end) if path[at] == "/"}
        elif gap:
            positions = set(range(min(positions), end + 1))
        positions = {found.end() for at in positions if (found := text.match(path, at))}
        if not positions:
            return False
    return end in positions
