"""A second repository, with a past. People act on the simulated GitHub, and the bot does the rest."""

import asyncio
import traceback
from contextlib import asynccontextmanager
from pathlib import PurePosixPath

from tests.demo.deployed import deploy
from tests.demo.platform_code import ENVIRONMENTS, FILES, MIGRATION, SETTINGS
from tests.demo.scripts import GATE


class Estate:
    name = "acme/platform"

    def __init__(self, world, program):
        self.world = world
        self.program = program
        self.repo = None
        self.doing = "starting"
        self.is_ready = self.has_failed = False

    @asynccontextmanager
    async def growing(self):
        """Builds it in the background. The story goes on if that fails."""
        building = asyncio.create_task(self._build_or_tell())
        try:
            yield self
        finally:
            building.cancel()
            await asyncio.wait([building])

    async def _build_or_tell(self):
        try:
            await self.build()
        except Exception:
            self.has_failed = True
            traceback.print_exc()

    async def build(self):
        # The story's first plan has the machine to itself.
        await self.world.settle()
        self.doing = "deploying twelve roots"
        roots = [str(PurePosixPath(path).parent) for path in FILES]
        self.repo, _ = await deploy(
            self.world, self.name, FILES, roots, SETTINGS, program=self.program, environments=ENVIRONMENTS
        )

        self.doing = "planning three pull requests"
        rotation = self._propose("Rotate the signing key in dev", "dev/api", {'"first"': '"second"'})
        upgrade = self._propose(
            "Upgrade the orders database to PostgreSQL 17",
            "prod/database",
            {"postgres-16": "postgres-17", "keep_days = 7": "keep_days = 30"},
        )
        migration = self._propose(
            "Ship api 1.5 to staging", "staging/api", {"api:1.4": "api:1.5"}, more=MIGRATION
        )
        await self.world.settle()
        rotation.check(GATE).press("Acknowledge", by="reader")
        for pull in (rotation, upgrade):
            pull.check(GATE).press("Acknowledge", by="writer")
        upgrade.comment("plangate hold -d infra/prod/cdn The sale runs until Monday", by="writer")
        await self.world.settle()

        # Prod goes first, since it would otherwise wait for staging, which is about to fail.
        self.doing = "planning a release to prod"
        upgrade.merge(by="writer")
        await self.world.settle()
        self.doing = "applying to dev and staging"
        for pull, environment in ((rotation, "dev"), (migration, "staging")):
            pull.merge(by="writer")
            await self.world.settle()
            self._waiting_run(environment).approve(by="reviewer")
            await self.world.settle()

        self.doing = "checking for drift"
        (self.world.directory / "outside/cdn/dev.json").write_text('{"cache_seconds":0}')
        self.repo.check("plangate / drift dev").press("Check now", by="writer")
        self._propose("Move dev to a larger subnet", "dev/network", {"10.0.1.0/24": "10.0.16.0/20"})
        await self.world.settle()
        self.is_ready = True

    def _propose(self, title, root, edits, more=""):
        path = f"infra/{root}/main.tf"
        text = FILES[path]
        for old, new in edits.items():
            text = text.replace(old, new)
        return self.repo.open_pull({path: text + more}, title=title)

    def _waiting_run(self, environment):
        gated = self.repo.environment(f"{environment}-cd")
        return next(run for run in self.repo.runs if run.asking("reviewers", gated))
