"""Chooses how a leg's roots are worked on."""

from plangate.protocol.messages import Task
from plangate.runner.leg import Leg
from plangate.runner.workdir import Command, Workdir


def open_workdir(leg: Leg, task: Task, command: Command) -> Workdir:
    if not leg.terragrunt:
        return Workdir(leg, task, command)
    # Most jobs have no unit, and start sooner without this.
    from plangate.runner.terragrunt.unit import UnitWorkdir

    return UnitWorkdir(leg, task, command)
