"""A place in a repository."""

from msgspec import Struct


class Location(Struct, frozen=True, order=True):
    # Relative to the repository.
    path: str
    # Lines count from 1, and `end_line` is included.
    line: int
    end_line: int

    @property
    def first_line(self) -> "Location":
        return Location(self.path, self.line, self.line)

    def __str__(self) -> str:
        return f"{self.path}:{self.line}"
