"""What stays the same during one pass over a commit that waits to be merged."""

from dataclasses import dataclass
from functools import cached_property

from plangate.github.models import PullRequest
from plangate.passes.analysis import Proposal, Survey
from plangate.passes.context import Visit
from plangate.policy.gate import Block, Obstacle
from plangate.protocol.messages import Checkout
from plangate.source.root import Root


@dataclass(frozen=True)
class Scene:
    visit: Visit
    tip: str
    head: str
    survey: Survey
    proposal: Proposal
    # The pull requests that the head carries: one, or several in a merge queue.
    pulls: tuple[int, ...]

    @property
    def checkout(self) -> Checkout:
        return Checkout(commit=self.tip, merge=self.head, tree=self.proposal.tree)

    @cached_property
    def roots(self) -> dict[str, Root]:
        """Those that it reaches."""
        return {each.root.name: each.root for each in self.proposal.selected}

    @cached_property
    def to_plan(self) -> dict[str, Root]:
        return {each.root.name: each.root for each in self.proposal.selected if not each.deleted}

    @cached_property
    def everything(self) -> dict[str, Root]:
        return self.survey.roots | self.roots

    @property
    def obstacles(self) -> list[Obstacle]:
        if self.proposal.conflicts:
            return [Obstacle(Block.CONFLICT, details=self.proposal.conflicts)]
        if self.proposal.error:
            return [Obstacle(Block.BAD_SETTINGS, details=tuple(str(self.proposal.error).splitlines()))]
        return []


@dataclass(frozen=True)
class PullScene(Scene):
    pull: PullRequest

    @classmethod
    async def of(cls, visit: Visit, tip: str, pull: PullRequest) -> "PullScene":
        survey, proposal = await visit.survey(tip), await visit.propose(tip, pull.head.sha)
        return cls(visit, tip, pull.head.sha, survey, proposal, (pull.number,), pull)
