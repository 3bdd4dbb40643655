"""Batching roots into the matrix legs of one run."""

from collections import defaultdict
from collections.abc import Sequence
from enum import IntEnum
from math import ceil

from msgspec import Struct

from plangate.config.rules import Terragrunt
from plangate.policy.plan import Plan
from plangate.terraform.report import Action, Tool

# A leg costs a runner's start and a provider download, so it takes several roots.
ROOTS_PER_LEG = 8
# Terragrunt units are planned one after another, where other roots go four at a time.
UNITS_PER_LEG = 4
# GitHub's smallest plan runs this many jobs at once, so more legs would only queue.
MOST_LEGS = 20


_Programs = tuple[Tool, str | None, Terragrunt | None]


class Turn(IntEnum):
    """What destroys goes after whatever may be taking its place (R7)."""

    KEEPS = 0
    REPLACES = 1
    # It deletes or forgets one thing and gains another, which a root of the last turn may be giving up.
    EXCHANGES = 2
    REMOVES = 3

    @classmethod
    def of(cls, plan: Plan) -> "Turn":
        actions = set(plan.tally.actions)
        if actions.isdisjoint({Action.DELETE, Action.FORGET}):
            return cls.REPLACES if Action.REPLACE in actions else cls.KEEPS
        gains = actions & {Action.CREATE, Action.IMPORT, Action.REPLACE}
        return cls.EXCHANGES if gains else cls.REMOVES


class Leg(Struct, frozen=True, omit_defaults=True):
    tool: Tool
    version: str | None
    plans: tuple[str, ...]
    terragrunt: Terragrunt | None = None
    # The rest is for applies. By plan, the turns of those that destroy.
    turns: dict[str, Turn] = {}
    # When it first claimed, or in a trial first called, and since when it has been waiting for another leg.
    began_at: float | None = None
    waits_since: float | None = None
    # It has been sent away. Those of its plans that were handed on are in another leg too.
    dismissed: bool = False

    @property
    def programs(self) -> _Programs:
        return self.tool, self.version, self.terragrunt

    def turn(self, plan: str) -> Turn:
        return self.turns.get(plan, Turn.KEEPS)


def plan_legs(plans: Sequence[Plan]) -> list[Leg]:
    groups: dict[_Programs, list[str]] = defaultdict(list)
    for plan in plans:
        groups[plan.root.tool, plan.root.version, plan.root.terragrunt].append(plan.id)
    legs = []
    for (tool, version, terragrunt), ids in groups.items():
        size = max(UNITS_PER_LEG if terragrunt else ROOTS_PER_LEG, ceil(len(plans) / MOST_LEGS))
        legs += [
            Leg(tool, version, tuple(ids[at : at + size]), terragrunt) for at in range(0, len(ids), size)
        ]
    return legs


def apply_legs(plans: Sequence[Plan]) -> list[Leg]:
    """A leg has the plans of one version, since no other can read them, and its share of each turn."""
    turns = {plan.id: turn for plan in plans if (turn := Turn.of(plan))}
    groups: dict[_Programs, list[str]] = defaultdict(list)
    for plan in sorted(plans, key=lambda plan: turns.get(plan.id, Turn.KEEPS)):
        if plan.report and plan.has_changes:
            terragrunt = plan.root.terragrunt and Terragrunt(version=plan.report.terragrunt)
            groups[plan.root.tool, plan.report.version, terragrunt].append(plan.id)
    size, legs = max(ROOTS_PER_LEG, ceil(len(plans) / MOST_LEGS)), []
    for (tool, version, terragrunt), ids in groups.items():
        count = ceil(len(ids) / size)
        for share in (tuple(ids[first::count]) for first in range(count)):
            legs.append(Leg(tool, version, share, terragrunt, {id: turns[id] for id in share if id in turns}))
    # Where runners are few, GitHub tends to start the legs in this order.
    return sorted(legs, key=lambda leg: leg.turn(leg.plans[-1]))
