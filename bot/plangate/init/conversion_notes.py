"""The notes and errors that `plangate init` prints."""

from dataclasses import dataclass, field


class InitError(Exception):
    """Nothing can be written. The text names the cause and the fix."""


class FileError(InitError):
    def __init__(self, where: str, reason: str) -> None:
        super().__init__(f"{where}: {reason}")
        self.where, self.reason = where, reason


@dataclass
class Notes:
    """Each note starts with the file or root that it is about."""

    not_converted: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def skip(self, where: str, text: str) -> None:
        _add(self.not_converted, f"{where}: {text}")

    def warn(self, where: str, text: str) -> None:
        _add(self.warnings, f"{where}: {text}")


def first_few(names: list[str], most: int = 5) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def _add(notes: list[str], note: str) -> None:
    if note not in notes:
        notes.append(note)
