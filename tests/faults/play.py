"""One story, played turn by turn while faults come and go. The seed fixes the choices, but not the races."""

import asyncio
import re
from collections import Counter
from contextlib import AsyncExitStack
from random import Random

from plangate.passes.sweep import SWEEP_SECONDS
from plangate.policy.subject import Kind
from plangate.review.checks.pull_comment import MARKER
from plangate.store.tables import Delivery, Work
from tests.fake_github.stamps import clock
from tests.faults.cluster import Cluster
from tests.faults.excuses import Excuses, is_news
from tests.faults.people import People
from tests.faults.runners import Runners
from tests.faults.stories import STORIES
from tests.faults.troubles import TROUBLES
from tests.support.infra import gate

TROUBLES_PER_SEED = 8
# By the simulated clock, from the end of the last fault.
LONGEST_RECOVERY_SECONDS = 3 * 3600
# By the real one. A turn takes under a second, but this has to outlast a starved CPU.
LONGEST_TURN_SECONDS = 600
MOST_TURNS = 600


class Stage:
    """What many seeds share. Even ones are played on SQLite, and odd ones by two replicas on PostgreSQL."""

    def __init__(self, spawn_bot, postgres, **github):
        self.spawn_bot, self.postgres, self.github = spawn_bot, postgres, github
        self.reached = Counter()
        self.journal = []
        self._clean = {}

    async def check(self, seed, directory, troubles=None):
        number = seed // 2 % len(STORIES)
        if number not in self._clean:
            self._clean[number] = await self._play(STORIES[number], directory / "clean", 0, [])
        clean, acts = self._clean[number]
        if troubles is None:
            possible = [name for name, (_, postgresql, _) in TROUBLES.items() if seed % 2 or not postgresql]
            troubles = Random(seed).choices(possible, k=TROUBLES_PER_SEED)
        verdicts, _ = await self._play(STORIES[number], directory / "faults", seed, troubles, acts)
        differences = {k: (v, verdicts.get(k)) for k, v in clean.items() if verdicts.get(k) != v}
        assert verdicts == clean, f"Clean, and after the faults: {differences}"

    async def _play(self, story, directory, seed, troubles, acts=0):
        """Gives the verdicts, and in how many turns someone acted. `acts` is that of the clean play."""
        directory.mkdir(parents=True)
        postgres = self.postgres() if seed % 2 else None
        database = {"database_url": postgres.create_database(), "replicas": 2} if postgres else {}
        world = Cluster(directory, self.spawn_bot, **database, **story.github, **self.github)
        self.journal = world.journal
        world.github.runners.pause()
        try:
            async with world:
                play = Play(world, People(world, story), postgres, Random(seed))
                try:
                    await play.run(troubles, acts)
                finally:
                    for check in play.repo.check_runs:
                        world.note(check)
                self.reached += play.reached if troubles else Counter()
                await play.check_promises()
                return play.verdicts(), play.acts
        finally:
            if postgres:
                postgres.drop_database(database["database_url"])


class Play:
    def __init__(self, world, people, postgres, random):
        self.world, self.people, self.postgres, self.random = world, people, postgres, random
        self.github, self.repo = world.github, people.repo
        self.runners = Runners(world, people.model, random)
        self.reached = people.model.reached
        self.kept_down = None
        self.acts = 0
        # Faults that lie in wait for a request.
        self.lasting = []
        self._open = {}
        self._excuses = Excuses(world, people)

    def some_bot(self):
        return self.random.choice(self.world.bots)

    async def run(self, troubles, acts):
        self.github.install(self.repo)
        await self._rest()
        async with AsyncExitStack() as stack:
            stack.push_async_callback(self.runners.stop)
            stack.push_async_callback(self._end_troubles, MOST_TURNS * 2)
            await self._take_turns(list(troubles), self.random.randrange(acts * 3 // 4 + 1))

    async def _take_turns(self, troubles, first):
        """The faults come thick and fast from the `first` act on, so that any part of a story meets them."""
        calm_since = swept_since = clock()
        share = len(troubles) / 16
        for turn in range(MOST_TURNS):
            async with asyncio.timeout(LONGEST_TURN_SECONDS):
                await self._end_troubles(turn)
                acted = await self._act()
                self.acts += acted
                chance = 0 if self.acts < first else min(share, 0.6) if acted else 0.15
                # Often in the middle of what the act has set off.
                while troubles and self.random.random() < chance:
                    await asyncio.sleep(self.random.choice([0, 0.01, 0.03, 0.1]))
                    await self._begin_trouble(troubles, turn)
                if acted and (troubles or self._open) and self.random.random() < 0.3:
                    continue
                await self._rest()
                if (troubles and self.acts >= first) or self._open:
                    calm_since = clock()
                if acted or self._open or await self._act():
                    swept_since = clock()
                    if acted or not self._open:
                        continue
                if self.people.finished and not self._open and not self.runners.working:
                    if troubles:
                        await self._begin_trouble(troubles, turn)
                    elif await self._is_idle() and clock() > swept_since + SWEEP_SECONDS:
                        return
                assert clock() < calm_since + LONGEST_RECOVERY_SECONDS, "P6: it never comes to an end."
                self.world.skip(await self._until_next_timer())
        raise AssertionError("It never comes to rest.")

    async def _act(self):
        for bot in self.world.bots:
            if not bot.alive and bot is not self.kept_down:
                self.world.note("a bot is started")
                self.reached["restarts"] += 1
                await bot.start()
        self.github.app.webhook_url = f"{self.some_bot().url}/webhook"
        before = len(self.world.journal), self.runners.working
        self.runners.wake()
        taken = self.runners.take_jobs()
        acted = self.people.act()
        await asyncio.sleep(0)
        await self.runners.rest()
        calls = any("bot " not in line for line in self.world.journal[before[0] :])
        return taken or acted or calls or self.runners.working != before[1]

    async def _rest(self):
        await self.runners.rest()
        await self.world.rest()
        assert not self.github.faults, self.github.faults
        self.people.model.observe()
        self.reached["steps"] += 1
        await self._excuses.require(self.people.model.untruths(), self._open.keys())

    async def _begin_trouble(self, troubles, turn):
        name = troubles[0]
        begin, _, kind = TROUBLES[name]
        if kind in self._open:
            troubles.append(troubles.pop(0))
            return
        self.world.note(f"FAULT {troubles.pop(0)}")
        self.reached[name] += 1
        self.people.model.observe()
        trouble = begin(self)
        await trouble.__aenter__()
        self._open[kind] = name, trouble, turn + self.random.randrange(1, 7)

    async def _end_troubles(self, turn):
        for kind, (name, trouble, last_turn) in list(self._open.items()):
            if turn >= last_turn:
                self._excuses.note(self._open.keys())
                del self._open[kind]
                self.world.note(f"END {name}")
                await trouble.__aexit__(None, None, None)

    async def _is_idle(self):
        """An open pull request keeps a daily timer, in case GitHub deletes its checks."""
        far = clock() + LONGEST_RECOVERY_SECONDS
        open_pulls = {(number,) for number, pull in self.repo.pulls.items() if pull.state == "open"}
        return all(
            not row.error
            and (
                row.subject.kind is Kind.SWEEP
                or (tuple(row.subject.pulls) in open_pulls and row.due_at > far)
            )
            for row in await self.world.rows(Work)
        )

    async def _until_next_timer(self):
        if self._open or self.runners.working:
            return self.random.choice([2, 20, 70, 160])
        timers = [max(row.due_at, row.leased_until) - clock() for row in await self.world.rows(Work)]
        # A little more each time, so that the seconds of a comment and of its check differ.
        return max(0, min(timers, default=0)) + 2

    # Afterwards

    async def check_promises(self):
        repo = self.repo
        assert not self.people.model.untruths()
        assert not [line for line in self.world.journal if "Traceback" in line]
        stored = {row.id for row in await self.world.rows(Delivery)}
        accepted = [each for each in self.github.webhooks.log if each.status == 202 and is_news(each)]
        assert not [each for each in accepted if each.guid not in stored], "P5: an accepted webhook is lost"
        self.reached["webhooks refused"] += sum(each.status == 503 for each in self.github.webhooks.log)

        assert not [check for check in repo.check_runs if check.status != "completed"], "P6: a check hangs"
        assert not [run for run in repo.runs if run.status != "completed"], "P6: a run hangs"
        assert self.people.is_deployed(), "The default branch is not deployed."
        for pull in repo.pulls.values():
            said = Counter(
                MARKER if each.body.startswith(MARKER) else each.body
                for each in pull.comments
                if each.author != "writer"
            )
            assert set(said.values()) <= {1}, f"A comment is doubled: {said}"
        for check in repo.check_runs:
            assert len(set(map(str, check.annotations))) == len(check.annotations), f"Doubled in {check}"
        written = Counter(check.external_id for check in repo.check_runs)
        assert set(written.values()) <= {1}, "A check is doubled."

    def verdicts(self):
        found = {"deployed": self.people.model.deployed}
        for number, pull in self.repo.pulls.items():
            found[number] = pull.state, pull.merged
            if pull.state == "open":
                for name, check in pull.checks.items():
                    found[number, name] = check.conclusion, check.title, check.buttons, len(check.annotations)
            if pull.state == "open" or pull.merged:
                comments = [each.body for each in pull.comments if each.body.startswith(MARKER)]
                found[number, "comment"] = [re.search("## .*", body)[0] for body in comments]
            elif gate(pull):
                assert gate(pull).conclusion != "success"
        # A release that had its turn on an earlier commit leaves no check on the tip.
        failed = [
            check for check in self.repo.checks().values() if check.conclusion not in ("success", "cancelled")
        ]
        return found | {"the tip's failures": [(check.name, check.title) for check in failed]}
