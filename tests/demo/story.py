"""A pull request: what a visitor can do with it, and how it stands."""

import math
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from plangate.review.checks.pull_comment import MARKER
from tests.demo import place
from tests.demo.detour import Detour
from tests.demo.scripts import STORIES
from tests.support import tools
from tests.support.azurite import azurite
from tests.support.world import World

PEOPLE = {"reader": "can only read", "writer": "can write and merge", "reviewer": "approves applies"}


@asynccontextmanager
async def begin(program, name="replicas", process=True, **options):
    """Starts GitHub, the bot and a store, deploys a repository, and opens the story's pull request."""
    async with AsyncExitStack() as stack:
        directory = Path(stack.enter_context(TemporaryDirectory(prefix="plangate-demo-")))
        storage = stack.enter_context(azurite()) if tools.find("azurite-blob") else None
        world = World(directory, process=process, validate=bool(tools.find("openapi")), **options)
        world.github.traffic = Detour(world.github)
        # The estate's past takes seconds, and would use up the writes that the story needs.
        world.github.traffic.writes_per_minute = math.inf
        await stack.enter_async_context(world)
        if storage:
            world.runner_env["AZURE_STORAGE_CONNECTION_STRING"] = storage.connection_string
        script = STORIES[name]
        lab = await script.create(world, program=program, bundles=storage and storage.url("plans"))
        yield Story(
            script, world, lab, program, "Azure Blob Storage (Azurite)" if storage else "a local folder"
        )


class Story:
    def __init__(self, script, world, lab, program, store):
        self.script = script
        self.world = world
        self.lab = lab
        self.repo = lab.repo
        self.program = program
        self.store = store
        self.gated = f"{script.environment}-cd"
        self.pull = script.open_pull(lab)
        self._files = sorted(lab.file.parent.iterdir())

    @property
    def on_disk(self):
        return {path.name: _read(path) for path in self._files}

    @property
    def is_applied(self):
        return self.script.ending in _read(self.lab.file)

    @property
    def is_running(self):
        return any(run.status in ("queued", "in_progress") for run in self.repo.runs)

    @property
    def place(self):
        return place.of_pull(self.pull, self.repo.runs)

    @property
    def waiting_runs(self):
        return self.place.waiting_runs

    @property
    def release_checks(self):
        return self.repo.checks(self.pull.merge_commit) if self.pull.merged else {}

    @property
    def summary(self):
        """The comment that the bot edits in place."""
        by_bot = (comment for comment in self.pull.comments if comment.author not in PEOPLE)
        return next((comment for comment in by_bot if MARKER in comment.body), None)

    @property
    def conversation(self):
        return [comment for comment in self.pull.comments if comment is not self.summary]


def _read(path):
    """Empty in the midst of an apply, which deletes the file before it writes the new one."""
    try:
        return path.read_text()
    except FileNotFoundError:
        return ""
