"""Commands as a person would type them, for a check to offer."""

import re
from collections.abc import Mapping

from plangate.policy.commands import Command, Verb
from plangate.policy.holds import Hold
from plangate.review.checks.check import people
from plangate.review.markdown import clip, code, names, text
from plangate.source.root import Root


def typed(command: Command) -> str:
    """Gives the verb and the selectors."""
    return f"plangate {command.verb} {flags(command)}"


def flags(command: Command) -> str:
    given = {"-d": command.dirs, "-w": command.workspaces, "-p": command.projects, "-e": command.environments}
    return " ".join(f"{flag} {_quoted(value)}" for flag, values in given.items() for value in values)


def force_unlock(root: Root, lock: str) -> str:
    command = Command(Verb.FORCE_UNLOCK, dirs=(root.dir,), projects=(root.name,) * (root.name != root.dir))
    return f"{typed(command)} {_quoted(clip(lock, 200))}"


def held(hold: Hold) -> str:
    """The predicate of a sentence about some roots, and how to lift the hold."""
    why = text(hold.reason).rstrip(".")
    return f"held by {people([hold.login])}: {why}. To lift the hold: {code(typed(hold.lifted_by))}."


def hold_lines(holds: Mapping[str, Hold]) -> list[str]:
    """Takes the holds by root. Roots under the same hold share a line."""
    alike: dict[Hold, list[str]] = {}
    for root, hold in holds.items():
        alike.setdefault(hold, []).append(root)
    return [f"{names(roots)} {'are' if roots[1:] else 'is'} {held(hold)}" for hold, roots in alike.items()]


def _quoted(word: str) -> str:
    return word if re.fullmatch(r"[\w./:@+-]+", word) else '"{}"'.format(word.replace('"', '\\"'))
