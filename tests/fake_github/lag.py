"""Reads that lag behind their webhook, as those from one of GitHub's replicas can."""

import re
from dataclasses import dataclass, field

from . import payloads
from .errors import found

_CAN_LAG = re.compile(r"/repos/[^/]+/[^/]+/(git/ref/heads/.+|pulls/\d+|actions/runs/\d+)")


@dataclass(eq=False)
class Lag:
    pattern: str
    times: float
    bodies: dict = field(repr=False)  # by path

    @classmethod
    def from_now(cls, github, pattern, times):
        bodies = {}
        for repo in github.repos.values():
            now = {f"git/ref/heads/{name}": payloads.ref(repo, f"heads/{name}") for name in repo.branches}
            now |= {f"pulls/{number}": payloads.pull(pull) for number, pull in repo.pulls.items()}
            now |= {f"actions/runs/{run.id}": payloads.run(run) for run in repo.runs}
            bodies |= {f"/repos/{repo.full_name}/{path}": body for path, body in now.items()}
        return cls(pattern, times, bodies)

    def covers(self, record):
        wanted = record.method == "GET" and re.search(self.pattern, record.path)
        return bool(self.times > 0 and wanted and _CAN_LAG.fullmatch(record.path))

    def answer(self, record):
        self.times -= 1
        return found(self.bodies.get(record.path))

    def end(self):
        self.times = 0
