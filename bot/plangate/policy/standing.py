"""What is known of a root's real state."""

from collections.abc import Collection
from dataclasses import dataclass, fields

from plangate.source.root import Root


@dataclass(kw_only=True, eq=False)
class Standing:
    repository: int
    name: str
    # What was last applied. A claim clears the inputs, and None differs from everything.
    commit: str | None = None
    inputs: str | None = None
    # It counts up with each claim, which makes every earlier plan stale.
    epoch: int = 0
    # The release that has begun to apply. A plan made before that ends could see half an apply.
    applying: str | None = None
    # Since this time it is to be released even with unchanged inputs.
    wanted_at: float | None = None
    # The pull request that has begun to apply before merge.
    locked_by: int | None = None
    # When a release last found or made it equal to a commit.
    settled_at: float | None = None

    def holder(self, own_pulls: Collection[int] = ()) -> int | None:
        """The pull request whose lock is in the way. A pull request's own lock never is."""
        return None if self.locked_by in own_pulls else self.locked_by

    def is_busy(self, own_pulls: Collection[int] = ()) -> bool:
        return bool(self.applying or self.holder(own_pulls))

    def is_applied_by(self, pulls: Collection[int], root: Root) -> bool:
        """Whether one of these pull requests has applied the root as it is now."""
        return self.locked_by in pulls and not self.applying and not self._differs(root)

    def is_due(self, root: Root) -> bool:
        return root.environment.apply != "never" and self._differs(root)

    def _differs(self, root: Root) -> bool:
        return self.wanted_at is not None or self.inputs != root.inputs

    @property
    def is_blank(self) -> bool:
        return all(getattr(self, each.name) == each.default for each in fields(self)[2:])
