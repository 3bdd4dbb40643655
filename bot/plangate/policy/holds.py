"""A freeze: nothing applies the roots that a hold covers, until someone lifts it."""

from msgspec import Struct

from plangate.policy.commands import Command
from plangate.source.root import Root


class Hold(Struct, frozen=True, kw_only=True):
    # The `release` that lifts it. That has at most one selector of each kind, and they say what is held.
    lifted_by: Command
    # Its approvers may lift it.
    environment: str
    login: str
    reason: str
    since: float
    # The names and the states of the roots that it was put on, so that no rename or move gets out of it.
    roots: frozenset[str]
    states: frozenset[str]

    def covers(self, root: Root) -> bool:
        """A root that is added later is covered too, if the hold would have selected it."""
        known = root.name in self.roots or root.state in self.states
        return known or (root.environment.name == self.environment and self.lifted_by.selects(root))
