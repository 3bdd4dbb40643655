"""The lab's pull request: what a visitor can do with it, and what comes next."""

from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.fake_github import Refused
from tests.support import tools
from tests.support.azurite import azurite
from tests.support.lab import create_lab
from tests.support.world import World

PEOPLE = {"reader": "can only read", "writer": "can write and merge", "reviewer": "approves dev-cd"}
STEPS = ("Plan", "Acknowledge", "Merge", "Approve", "Apply")
GATE, APPLY = "plangate", "plangate / apply dev"


@dataclass(frozen=True)
class Hint:
    step: int  # how many of STEPS are done
    text: str  # Markdown
    working: bool = False


@asynccontextmanager
async def begin(program, process=True, **options):
    """Starts GitHub, the bot and a store, deploys the lab, and opens the pull request."""
    async with AsyncExitStack() as stack:
        directory = Path(stack.enter_context(TemporaryDirectory(prefix="plangate-demo-")))
        storage = stack.enter_context(azurite()) if tools.find("azurite-blob") else None
        world = World(directory, process=process, validate=bool(tools.find("openapi")), **options)
        await stack.enter_async_context(world)
        if storage:
            world.runner_env["AZURE_STORAGE_CONNECTION_STRING"] = storage.connection_string
        lab = await create_lab(world, program=program, bundles=storage and storage.url("plans"))
        yield Story(world, lab, program, "Azure Blob Storage (Azurite)" if storage else "a local folder")


class Story:
    def __init__(self, world, lab, program, store):
        self.world = world
        self.lab = lab
        self.repo = lab.repo
        self.program = program
        self.store = store
        self.pull = lab.scale(3)

    @property
    def waiting_run(self):
        return next((run for run in self.repo.runs if run.asking("reviewers")), None)

    @property
    def release_checks(self):
        return self.repo.checks(self.pull.merge_commit) if self.pull.merged else {}

    def act(self, person, action, check=None):
        """Merge, Approve, Reject, or the label of a button on the check of that name. Raises `Refused`."""
        if check:
            (self.pull.checks | self.release_checks)[check].press(action, by=person)
        elif action == "Merge":
            self.pull.merge(by=person)
        elif (run := self.waiting_run) is None:
            raise Refused("No deployment waits for a review.")
        else:
            {"Approve": run.approve, "Reject": run.reject}[action](by=person)

    def hint(self, person):
        return self._after_merge(person) if self.pull.merged else self._before_merge(person)

    def _before_merge(self, person):
        gate = self.pull.check(GATE)
        if gate is None or gate.conclusion is None:
            return Hint(0, f"The bot has asked for a plan, and a real `{self.program}` is making it.", True)
        if gate.conclusion == "success":
            return Hint(2, f"The gate has passed. {_switch(person, 'writer')}Press **Merge**.")
        if "Acknowledge" not in gate.buttons:
            return Hint(0, "The gate has failed, and says why. Press **Re-plan** to try again.")
        if person == "writer":
            return Hint(1, "Read what will be replaced, and why. To accept it, press **Acknowledge**.")
        if f"@{person}" in gate.summary:
            return Hint(1, "The bot refused that click, and the gate says why. Switch to **writer**.")
        return Hint(
            1,
            "This one-line change replaces a resource, so the gate holds the merge. "
            f"Try **Acknowledge** as {person}, then switch to **writer**.",
        )

    def _after_merge(self, person):
        apply = self.release_checks.get(APPLY)
        if self.waiting_run:
            advice = f"{_switch(person, 'reviewer')}Press **Approve**."
            return Hint(3, f"The plan is saved, encrypted, in {self.store}. {advice}")
        if apply and apply.conclusion == "success":
            return Hint(5, "Done. The approved plan was applied, and the comment has the receipt.")
        if apply and "Apply" in apply.buttons:
            advice = f"{_switch(person, 'writer')}Press **Apply**."
            return Hint(3, f"This change was turned down before, so its review no longer counts. {advice}")
        run = self.repo.runs[-1]
        if apply and apply.conclusion in ("failure", "cancelled") and run.status == "completed":
            return Hint(3, "The release has ended, and its check says why. Press **Re-plan** for a new one.")
        if any(answer.by in PEOPLE and answer.state == "approved" for answer in run.approvals):
            return Hint(4, "The job claims the saved plan from the bot, verifies it and applies it.", True)
        return Hint(3, "The merged commit is being planned and compared with what was reviewed.", True)


def _switch(person, needed):
    return "" if person == needed else f"Switch to **{needed}**. "
