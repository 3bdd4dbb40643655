"""Follows the stream of `apply -json`."""

import re
from collections.abc import Iterable

import msgspec
from msgspec import Struct

from plangate.runner import log
from plangate.terraform.masking import Masker
from plangate.terraform.report import Action, Change

_LOCK_ID = re.compile(rb"Lock Info:(?:\\n|\s)+ID: +([\w./-]+)")
_SUPPRESSED = "(output suppressed due to"
_VERBS = {"create": "Creating", "update": "Modifying", "delete": "Destroying", "read": "Reading"}
_PHASES = {
    "apply_start": "",
    "apply_progress": " still",
    "apply_complete": " done",
    "apply_errored": " failed",
}


class _Resource(Struct):
    addr: str = ""


# The tool's own message is not shown: it ends in the object's id, which can be a secret's hash.
class _Hook(Struct):
    resource: _Resource
    action: str = ""
    elapsed_seconds: float | None = None
    output: str = ""


class _Event(Struct):
    type: str = ""
    hook: _Hook | None = None


class Progress:
    def __init__(self, changes: Iterable[Change], masker: Masker) -> None:
        self._masker = masker
        self._printed: list[tuple[str, str]] = []
        # Whether any resource has been touched, which is how new secrets come about.
        self.begun = False
        self._replaced = {change.address for change in changes if change.action is Action.REPLACE}
        self._steps: dict[str, set[str]] = {}

    def follow(self, line: bytes) -> None:
        try:
            event = msgspec.json.decode(line, type=_Event)
        except ValueError:
            return
        if not (hook := event.hook):
            return
        address = self._masker.address(hook.resource.addr)
        if event.type == "apply_complete":
            self._steps.setdefault(address, set()).add(hook.action)
        self.begun = True
        if event.type == "provision_progress":
            self._printed.append((address, hook.output))
        elif event.type == "provision_start":
            log.say(f"{address}: Provisioning. What that prints is shown when the apply has ended.")
        elif event.type in _PHASES:
            elapsed = "" if hook.elapsed_seconds is None else f" after {hook.elapsed_seconds:.0f}s"
            log.say(f"{address}: {_VERBS.get(hook.action, hook.action)}{_PHASES[event.type]}{elapsed}")

    @property
    def has_printed(self) -> bool:
        return bool(self._printed)

    def printed(self) -> str:
        """What provisioners printed. Ask only once the masker has learnt the secrets that the apply made."""
        masks = {address: self._masker.stream() for address, _ in self._printed}
        lines = (f"{address}: {masks[address](output)}" for address, output in self._printed)
        return "" if self._masker.hide_values else "\n".join(lines)

    def given(self, kind: str) -> set[str]:
        """The resources whose provisioners were given a value that is "sensitive", or "ephemeral"."""
        return {address for address, said in self._printed if said.startswith(_SUPPRESSED) and kind in said}

    @property
    def completed(self) -> tuple[str, ...]:
        return tuple(address for address in self._steps if address not in self.half_replaced)

    @property
    def half_replaced(self) -> dict[str, str]:
        """For each replacement that got no further, the step that was carried out."""
        steps = self._steps.items()
        return {address: min(done) for address, done in steps if address in self._replaced and len(done) == 1}


def lock_id(output: bytes) -> str | None:
    found = _LOCK_ID.search(output)
    return found[1].decode() if found else None
