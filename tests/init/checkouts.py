"""Runs `plangate init` in a checkout that it makes."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

import yaml
from typer.testing import CliRunner

from plangate.cli.main import app
from plangate.source.discovery.survey import discover, read_settings
from plangate.source.git.tree import DirectoryTree
from tests.init.act import SOURCE
from tests.support.world import SETTINGS, WORKFLOW

URL = "https://gate.example.org"


def git(folder, *arguments):
    settings = ("-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgSign=false")
    done = subprocess.run(["git", "-C", folder, *settings, *arguments], check=True, capture_output=True)
    return done.stdout.decode().strip()


@dataclass
class Checkout:
    folder: Path
    code: int = 0
    output: str = ""

    def add(self, files):
        for path, content in files.items():
            if content is not None:
                (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
                (self.folder / path).write_bytes(content.encode() if isinstance(content, str) else content)
        if not (self.folder / ".git").exists():
            git(self.folder, "init", "--quiet", "--template=")
        return self

    def init(self, *options, url=URL, action=SOURCE, code=0):
        given = ["--url", url, *(["--action", action] if action else []), "--repo", str(self.folder)]
        result = CliRunner().invoke(app, ["init", *given, *options], catch_exceptions=False)
        self.output = result.output
        assert result.exit_code == code, self.output
        return self

    def read(self, path):
        return (self.folder / path).read_text() if (self.folder / path).exists() else None

    @property
    def settings(self):
        return yaml.safe_load(self.read(SETTINGS) or "")

    @property
    def step(self):
        return yaml.safe_load(self.read(WORKFLOW))["jobs"]["plangate"]["steps"][0]

    @property
    def roots(self):
        """As the bot finds them in what is on disk."""
        tree = DirectoryTree(self.folder)
        return discover(tree, read_settings(tree))

    def section(self, title):
        return self.output.partition(f"\n{title}\n")[2].partition("\n\n")[0]
