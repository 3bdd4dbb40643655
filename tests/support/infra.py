"""A repository of small roots under `infra/<environment>/`. They need no provider, so they plan quickly."""

import asyncio
import json
from dataclasses import dataclass
from pathlib import Path

from tests.support.world import SETTINGS, WORKFLOW, World

APP = "infra/dev/app"
# It holds what the tool left behind when it first deployed a root that has only `db`.
_first_deployments = {}


def gate(pull):
    return pull.check("plangate")


def lead(check):
    """An apply check's title without the counts or the error that follow."""
    return check.title.partition(": ")[0]


def resource(name, value, *, root=APP):
    """A file with one resource, which a new value replaces."""
    text = f'resource "terraform_data" "{name}" {{\n  triggers_replace = {json.dumps(value)}\n}}\n'
    return {f"{root}/{name}.tf": text}


@dataclass
class Infra:
    world: World
    repo: object = None

    @property
    def bundle_folder(self):
        return self.world.directory / "bundles"

    @property
    def bundles(self):
        return [path for path in self.bundle_folder.rglob("*") if path.is_file()]

    def state_file(self, root=APP):
        return self.world.directory / "state" / f"{root.replace('/', '-')}.tfstate"

    def backend(self, root=APP):
        text = f'terraform {{\n  backend "local" {{\n    path = "{self.state_file(root)}"\n  }}\n}}\n'
        return {f"{root}/backend.tf": text}

    def settings(self, more=""):
        return {SETTINGS: f"tool: opentofu\nbase_path: infra\nbundles: {self.bundle_folder.as_uri()}\n{more}"}

    def deployed(self, root=APP):
        """The values in the root's real state, by resource."""
        path = self.state_file(root)
        resources = json.loads(path.read_text())["resources"] if path.exists() else []
        managed = [each for each in resources if each["mode"] == "managed"]
        values = {each["name"]: each["instances"][0]["attributes"]["triggers_replace"] for each in managed}
        return {name: value and value["value"] for name, value in values.items()}

    async def apply_by_hand(self, files, root=APP):
        laptop = self.world.directory / "laptop"
        for path, text in (files | self.backend(root)).items():
            if path.startswith(f"{root}/"):
                (laptop / path).parent.mkdir(parents=True, exist_ok=True)
                (laptop / path).write_text(text)
        await self.world.tool("tofu", laptop / root, "init")
        await self.world.tool("tofu", laptop / root, "apply", "-auto-approve")

    async def _deploy(self, files, root):
        """Most stories begin with the same roots, so the tool deploys each once and the rest get a copy."""
        own = {path: text for path, text in files.items() if path.startswith(f"{root}/")}
        if own != self.backend(root) | resource("db", 1, root=root):
            await self.apply_by_hand(files, root)
            return
        here = self.world.directory
        if root not in _first_deployments:
            await self.apply_by_hand(files, root)
            left = [self.state_file(root), *filter(Path.is_file, (here / "laptop" / root).rglob("*"))]
            _first_deployments[root] = here, {path.relative_to(here): path.read_text() for path in left}
            return
        there, texts = _first_deployments[root]
        for path, text in texts.items():
            (here / path).parent.mkdir(parents=True, exist_ok=True)
            (here / path).write_text(text.replace(str(there), str(here)))

    def apply_check(self, environment="dev", commit=None):
        return self.repo.check(f"plangate / apply {environment}", commit)

    def runs(self, kind=""):
        return [run for run in self.repo.runs if run.title.startswith(kind)]

    async def open(self, files, **options):
        pull = self.repo.open_pull(files, **options)
        await self.world.settle()
        return pull

    async def push(self, files, pull=None):
        commit = (pull or self.repo).push(files)
        await self.world.settle()
        return commit

    async def press(self, check, label, by="writer"):
        check.press(label, by=by)
        await self.world.settle()

    async def say(self, pull, text, by="writer"):
        """Comments, once the checks have been there long enough to be read. Gives the bot's reply, if any."""
        shown = max((check.completed_at or "" for check in pull.checks.values()), default="")
        await self.world.outlast(shown)
        comment = pull.comment(text, by=by)
        await self.world.settle()
        return next((each.body for each in pull.comments if f"about {comment.id}" in each.body), None)

    async def merge(self, files, method="merge", **options):
        """Opens a pull request, acknowledges it where needed, and merges it."""
        pull = await self.open(files, **options)
        if "Acknowledge" in pull.check("plangate").buttons:
            await self.press(pull.check("plangate"), "Acknowledge")
        pull.merge(method)
        await self.world.settle()
        return pull

    async def approve(self, by="reviewer"):
        run = next(run for run in self.repo.runs if run.waiting)
        run.approve(by=by)
        await self.world.settle()
        return run


async def create_infra(
    world, settings="", *, roots=(APP,), files=None, name="acme/infra", environments=(), **apply_environment
):
    """Each root has a resource `db` deployed with the value 1. The options are those of every `-cd`."""
    infra = Infra(world)
    files = files or {}
    for root in roots:
        files = infra.backend(root) | resource("db", 1, root=root) | files
    await asyncio.gather(*(infra._deploy(files, root) for root in roots))
    infra.repo = world.github.create_repo(name, infra.settings(settings) | {WORKFLOW: world.workflow} | files)
    infra.repo.protect(checks=["plangate"])
    for environment in {*environments, *(root.split("/")[1] for root in roots)}:
        infra.repo.create_environment(f"{environment}-ci")
        options = {"reviewers": ["reviewer"], "app_rule": True} | apply_environment
        infra.repo.create_environment(f"{environment}-cd", **options)
    world.github.install(infra.repo)
    await world.settle()
    return infra
