"""Frees a state lock."""

from plangate.protocol.messages import Task, Unlocked
from plangate.runner import log
from plangate.runner.leg import Leg
from plangate.runner.workdir_factory import open_workdir


def unlock_root(leg: Leg, task: Task) -> Unlocked:
    # A Terragrunt unit is set up as for a plan, and stopped once it has been initialised.
    root = open_workdir(leg, task, "plan")
    try:
        with root.attempt():
            root.prepare()
            root.init()
            root.expect(
                root.tool("apply", "force-unlock", "-force", "-no-color", *root.early_variables, task.lock)
            )
    finally:
        root.tidy()
    if not root.failed:
        log.say(f"{task.root}: The lock is freed.")
        return Unlocked(plan=task.plan)
    errors = [
        f"{each.summary}\n{each.detail}".strip() for each in root.diagnostics() if each.severity == "error"
    ]
    log.error(f"{task.root}: " + "\n\n".join(errors))
    return Unlocked(plan=task.plan, error="\n\n".join(errors))
