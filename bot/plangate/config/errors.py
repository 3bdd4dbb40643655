"""What is wrong with a settings file."""

import difflib
from collections.abc import Iterable
from typing import NamedTuple

MAX_PROBLEMS = 50


class Problem(NamedTuple):
    line: int
    # This is plain text, which may quote the file.
    message: str


class SettingsError(Exception):
    def __init__(self, path: str, problems: Iterable[Problem]) -> None:
        self.path = path
        self.problems = tuple(sorted(set(problems))[:MAX_PROBLEMS])
        # Unpickling rebuilds an exception from these arguments, so they must match the signature.
        super().__init__(path, self.problems)

    def __str__(self) -> str:
        return "\n".join(f"{self.path}:{line}: {message}" for line, message in self.problems)


def quote(text: str) -> str:
    """Quotes text from the file, shortened and on one line."""
    shown = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text[:80])
    return f'"{shown}..."' if len(text) > 80 else f'"{shown}"'


def suggest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """A sentence that names the nearest known word, with a space before it, or nothing."""
    nearest = difflib.get_close_matches(word[:80].lower(), list(known), n=1, cutoff=cutoff)
    return f" Did you mean {quote(nearest[0])}?" if nearest else ""
