"""Batching roots into the matrix legs of one run."""

from collections import defaultdict
from collections.abc import Sequence
from math import ceil

from msgspec import Struct

from plangate.config.rules import Terragrunt
from plangate.policy.plan import Plan
from plangate.terraform.report import Tool

# A leg costs a runner's start and a provider download, so it takes several roots.
ROOTS_PER_LEG = 8
# Terragrunt units are planned one after another, where other roots go four at a time.
UNITS_PER_LEG = 4
# GitHub's smallest plan runs this many jobs at once, so more legs would only queue.
MOST_LEGS = 20


_Programs = tuple[Tool, str | None, Terragrunt | None]


class Leg(Struct, frozen=True):
    tool: Tool
    version: str | None
    plans: tuple[str, ...]
    terragrunt: Terragrunt | None = None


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
    """Gives a leg for each version that made a plan, since no other version can read that plan."""
    groups: dict[_Programs, list[str]] = defaultdict(list)
    # A leg stops at a failure, so what destroys goes last, after whatever may be taking its place.
    for plan in sorted(plans, key=lambda plan: any(change.destructive for change in plan.changes)):
        if plan.report and plan.has_changes:
            terragrunt = plan.root.terragrunt and Terragrunt(version=plan.report.terragrunt)
            groups[plan.root.tool, plan.report.version, terragrunt].append(plan.id)
    return [Leg(tool, version, tuple(ids), terragrunt) for (tool, version, terragrunt), ids in groups.items()]
