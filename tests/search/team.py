"""All that people and runners can do to one repository. After each act the bot rests and P2 is checked."""

import asyncio
import math
from dataclasses import dataclass

from tests.fake_github import Refused
from tests.search.model import AFTER_MERGE, BEFORE_MERGE, Model
from tests.search.runner import Runner
from tests.support.infra import Infra, gate, resource
from tests.support.world import WORKFLOW

MOST_CHORES = 60
MOST_UNHEARD_ACTS = 4
MOST_REQUESTS_PER_ACT = 400


@dataclass(frozen=True)
class Setup:
    roots: tuple
    # `reviewers`, `button` or `none`.
    before_merge: str
    after_merge: str
    app_rule: bool
    automerge: bool


class Team:
    def __init__(self, world, setup, reached):
        self.world, self.reached = world, reached
        self.journal = []
        self.runners = []
        # For how many more acts webhooks are held back. Until then the bot cannot know that a gate is stale.
        self.late = 0
        self._pressed = set()
        world.github.runners.pause()
        # A day's work happens here in seconds.
        world.github.traffic.writes_per_minute = world.github.traffic.writes_per_hour = math.inf

        approval = {BEFORE_MERGE: setup.before_merge, AFTER_MERGE: setup.after_merge}
        more = {
            BEFORE_MERGE: f"apply: before_merge, automerge: {str(setup.automerge).lower()}",
            AFTER_MERGE: "approval: none" if setup.after_merge == "none" else "",
        }
        infra = Infra(world)
        files = infra.settings("environments:\n" + "".join(f"  {k}: {{{v}}}\n" for k, v in more.items()))
        for root in setup.roots:
            files |= infra.backend(root) | resource("db", 1, root=root)
        self.repo = world.github.create_repo("acme/infra", files | {WORKFLOW: world.workflow})
        self.repo.protect(checks=["plangate"])
        for name, kind in approval.items():
            reviewers = ["reviewer"] if kind == "reviewers" else []
            self.repo.create_environment(f"{name}-ci")
            self.repo.create_environment(f"{name}-cd", reviewers=reviewers, app_rule=setup.app_rule)
        world.github.install(self.repo)
        self.model = Model(self.repo, setup.roots, approval)

    # What there is to act on, in an order that does not depend on which of the bot's passes was first.

    def pulls(self, state="open"):
        return [pull for pull in self.repo.pulls.values() if pull.state == state and not pull.merged]

    def jobs(self, kind=""):
        jobs = (job for run in self.runs(kind) for job in run.jobs)
        return [job for job in jobs if job.status in ("queued", "in_progress")]

    def runs(self, kind=""):
        runs = (run for run in self.repo.runs if run.title.startswith(kind))
        return sorted(runs, key=lambda run: (run.title.split()[:2], run.id))

    def to_review(self):
        return [run for run in self.runs() if run.asking("reviewers")]

    def buttons(self, label=None):
        """Old ones too, newest first."""
        checks = sorted(self.repo.check_runs, key=lambda check: (check.name, -check.id))
        return [(check, each) for check in checks for each in check.buttons if label in (None, each)]

    # Acts

    async def did(self, what):
        self.journal.append(what)
        await self.rest()

    async def rest(self):
        requests = self.world.github.traffic.requests
        requests.clear()
        settling = asyncio.create_task(self.world.settle())
        while not (await asyncio.wait([settling], timeout=0.5))[0]:
            if len(requests) > MOST_REQUESTS_PER_ACT:
                settling.cancel()
                raise AssertionError(f"The bot never rests: {[each.path for each in requests[-12:]]}")
        settling.result()
        self.model.observe()
        assert not self.world.github.faults
        if self.late > 1:
            self.late -= 1
        elif self.late:
            await self.deliver_webhooks()
        else:
            self.reached["passing gates checked"] += sum(map(self.model.check_gate, self.pulls()))

    async def push(self, edits, pull=None, *, opening=False):
        """Each edit is a root's index, a resource and its value. None deletes it."""
        files = {"notes.md": "The same everywhere.\n"}
        for index, name, value in edits:
            [(path, text)] = resource(name, value, root=self.model.roots[index]).items()
            files[path] = text if value else None
        message = f"Step {len(self.journal)}"
        if opening:
            pull = self.repo.open_pull(files, title=message)
        else:
            (pull or self.repo).push(files, message=message)
        if pull:
            self.model.heads[pull.head] = pull.number
        target = f"#{pull.number}" if pull else f"main, now {self.repo.tip[:7]}"
        await self.did(f"{'open' if opening else 'push to'} {target}: {edits}")
        return pull

    async def press(self, check, label, by="writer"):
        check.press(label, by=by)
        if by == "writer":
            self.model.writer_pressed(check, label, heard=not self.late)
            self._pressed.add((check, label))
        old = "" if self.repo.check(check.name, check.sha) is check else "old "
        if (by, label) == ("writer", "Discard") and not (old or self.late):
            self.model.turn_down(check)
        self.reached[f"{old}buttons pressed by a {by}"] += 1
        place = self.model.heads.get(check.sha, check.sha[:7])
        await self.did(f"{by} presses {label} on the {old}{check.name!r} of {place} ({check.title})")

    async def review(self, run, how="approve"):
        getattr(run, how)()
        if how == "approve":
            self.model.approved.add(run)
        if how == "reject" and run.title.startswith("Apply"):
            for check in [each for each in self.model.shown if f"/runs/{run.id})" in each.summary][-1:]:
                self.model.turn_down(check)
        self.reached[f"reviews: {how}"] += 1
        await self.did(f"{how} {run}")

    async def merge(self, pull, method="merge", *, bypass=False):
        try:
            pull.merge(method, by="admin", bypass=bypass)
        except Refused:
            self.reached["merges refused"] += 1
            return
        self.reached["merges"] += 1
        await self.did(f"{method} #{pull.number}, {bypass=}: main is {self.repo.tip[:7]}")

    async def close(self, pull):
        pull.close()
        await self.did(f"close #{pull.number}")

    async def reopen(self, pull):
        pull.reopen()
        await self.did(f"reopen #{pull.number}")

    async def unlock(self, pull, by="writer"):
        pull.comment("plangate unlock", by=by)
        if by == "writer":
            self.model.unlock(pull.number)
        await self.did(f"{by} unlocks #{pull.number}")

    async def delay_webhooks(self):
        self.world.github.webhooks.hold()
        self.late = MOST_UNHEARD_ACTS
        self.journal.append("webhooks are held back")

    async def deliver_webhooks(self, reverse=False):
        self.world.github.webhooks.release(reverse=reverse)
        self.late = 0
        # A click that came late may have been refused, and its button would be pressed again.
        self._pressed.clear()
        await self.did(f"webhooks arrive, {reverse=}")

    def runner(self, job):
        if job.status == "queued":
            self.runners.append(Runner(self.world, self.model, job, self.reached))
        return next(runner for runner in self.runners if runner.job is job)

    async def work(self, job, steps=None, *, failing=False):
        """Takes a job some steps on, or to its end."""
        runner, taken = self.runner(job), 0
        runner.failing |= failing
        self.journal.append(f"{job.run} goes on for {steps or 'all'} steps, {failing=}")
        while runner.alive and taken != steps:
            await runner.step()
            taken += 1
        await self.rest()

    async def race(self):
        """Every apply job makes its next call at the same moment."""
        self.journal.append("all apply jobs take a step at once")
        await asyncio.gather(*(self.runner(job).step() for job in self.jobs("Apply")))
        await self.rest()

    async def kill(self, job):
        self.reached[f"runners lost {self.runner(job).stage}"] += 1
        job.kill()
        await self.did(f"the runner of {job.run} is lost")

    async def repeat(self, runner):
        self.journal.append(f"the runner of {runner.job.run} claims and starts out of turn")
        earlier = next(each for each in self.runners if each.job.run is runner.job.run)
        await runner.repeat(earlier.tasks)
        await self.rest()

    async def rerun(self, run):
        run.rerun()
        self.reached["re-runs"] += 1
        await self.did(f"re-run {run}")
        if run.asking("reviewers"):
            await self.review(run)
        for job in [job for job in self.jobs() if job.run is run]:
            await self.repeat(self.runner(job))
            await self.work(job)

    # Doing what the checks ask for

    def chores(self):
        """Each is a method and its arguments. Those that bring an apply nearer come first."""
        yield from ((self.close, pull) for pull in self.pulls() if self.model.merge_result(pull) is None)
        yield from ((self.work, job) for job in self.jobs("Plan"))
        yield from ((self.review, run) for run in self.to_review())
        releases = {(c.name, c.sha): c for c in self.repo.check_runs if c.sha not in self.model.heads}
        for check in [
            *sorted(releases.values(), key=lambda c: c.name),
            *filter(None, map(gate, self.pulls())),
        ]:
            if (label := self._asked_by(check)) and (check, label) not in self._pressed:
                yield self.press, check, label
        yield from ((self.merge, pull) for pull in self.pulls() if not pull.blockers())

    def _asked_by(self, check):
        # A root that was set aside stays so on later commits, unless they change it (R4).
        if check.conclusion in ("failure", "cancelled"):
            return "Re-plan" if "Re-plan" in check.buttons else None
        return next((label for label in ("Acknowledge", "Apply") if label in check.buttons), None)

    async def carry_on(self, until, most=MOST_CHORES, *, merging=True):
        for _ in range(most):
            chores = [chore for chore in self.chores() if merging or chore[0] != self.merge]
            chores += [(self.work, job) for job in self.jobs("Apply")]
            if until() or not chores:
                return
            act, *arguments = chores[0]
            await act(*arguments)

    async def settle(self):
        self.journal.append("from here on, everyone does what the checks ask for")
        await self.deliver_webhooks()
        await self.carry_on(lambda: False)
        # Pull requests that grew after their first apply can each hold a root that the other needs.
        while len(waiting := self.pulls()) > 1 and all("Waiting for #" in gate(p).title for p in waiting):
            self.reached["deadlocks"] += 1
            await self.close(waiting[-1])
            await self.carry_on(lambda: False)

        assert not list(self.chores()), "It never ends."
        assert not [gate(pull) for pull in self.pulls()], "A gate stays shut."
        assert not [check for check in self.repo.check_runs if check.status != "completed"], "P6"
        assert not [run for run in self.repo.runs if run.status != "completed"], "A run never ends."
        assert self.model.deployed == self.model.at(self.repo.tip), "The default branch is not deployed."
        self.reached["histories settled"] += 1
