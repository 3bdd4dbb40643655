"""The record of who moved which branch of a repository."""

from dataclasses import dataclass, field

from .stamps import new_id, stamp


@dataclass(eq=False)
class Entry:
    branch: str
    kind: str  # GitHub's `activity_type`
    before: str | None
    after: str | None
    by: str | None  # None once the account is deleted
    id: int = field(default_factory=new_id)
    time: str = field(default_factory=stamp)


class Activity:
    def __init__(self, git):
        self._git = git
        self._shown = None
        self.entries = []  # oldest first

    @property
    def listed(self):
        return self.entries[: self._shown]

    def hold(self):
        """Makes the list lag: what happens from now on is left out of it until `release`."""
        self._shown = len(self.listed)

    def release(self):
        self._shown = None

    def record(self, branch, before, after, by, kind=None):
        if before != after:
            self.entries.append(Entry(branch, kind or self._kind(before, after), before, after, by))

    def _kind(self, before, after):
        if not (before and after):
            return "branch_creation" if after else "branch_deletion"
        return "push" if before in self._git.ancestors(after) else "force_push"
