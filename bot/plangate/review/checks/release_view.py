"""What there is to say about one release."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from plangate.policy.gist import Gist
from plangate.policy.holds import Hold
from plangate.policy.plan import Plan
from plangate.policy.release_records import Release
from plangate.policy.releases.scheduling import Wait


@dataclass(frozen=True, kw_only=True)
class ReleaseView:
    release: Release
    # The plans that are still in the release, and those that have left it.
    plans: Sequence[Plan]
    left: Sequence[Plan] = ()
    # By root, what holds those that have left.
    holds: Mapping[str, Hold] = field(default_factory=dict)
    # The roots that it still has set aside.
    set_aside: Sequence[str] = ()
    # The environment's other roots that are not applied, with the commit of the release that says why.
    set_aside_earlier: Mapping[str, str] = field(default_factory=dict)
    # By root, the command that gets back the state which its apply could not write.
    recovery: Mapping[str, str] = field(default_factory=dict)
    # Nobody has said yet that those states are back.
    unsaved: bool = False
    waiting: Mapping[str, Wait] = field(default_factory=dict)
    run_url: str | None = None
    run_failure: str | None = None
    lacks_runner: bool = False
    legs: int = 1
    notices: Sequence[str] = ()

    @property
    def changing(self) -> list[Plan]:
        return [plan for plan in self.plans if plan.has_changes]

    @property
    def gist(self) -> Gist:
        return Gist.of(self.plans)

    @property
    def headline(self) -> str:
        pulls = self.release.carrying([plan.root.name for plan in self.changing])
        return self.gist.headline([pull.number for pull in pulls], self.release.commit)

    @property
    def shown_plans(self) -> list[Plan]:
        """A plan that was set aside is shown too, because it has the errors."""
        return [*self.plans, *(plan for plan in self.left if plan.left and plan.left.sets_aside)]
