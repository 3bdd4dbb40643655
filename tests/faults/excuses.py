"""When a check may be untrue. Nobody can withdraw a pass while GitHub is down, or before hearing of a push.

An excuse has to be for that very check: news that went astray after it was last true, or a pass of its own
that a fault has held up. It does not last, either.
"""

import math

from plangate.passes.events import HANDLERS
from plangate.passes.sweep import SWEEP_SECONDS
from plangate.policy.subject import Kind
from plangate.store.lease import PARKED
from plangate.store.tables import Work
from tests.fake_github.stamps import clock

# By the simulated clock, from the end of the last fault: a rate limit, a sweep and the backoffs after it.
LONGEST_EXCUSE_SECONDS = 30 * 60


class Excuses:
    def __init__(self, world, people):
        self._world, self._people = world, people
        self._webhooks, self._reached = world.github.webhooks, people.model.reached
        self._troubled_at = self._away_at = -math.inf
        # By delivery, when it was first seen to have failed.
        self._lost_at = {}
        # How many webhooks had been sent by the last step.
        self._sent = 0
        # By what is untrue, that number at the last step at which it was true, and the time of the next.
        self._since = {}

    def note(self, troubles):
        """Takes the kinds of trouble that are open."""
        self._troubled_at = clock() if troubles else self._troubled_at
        self._away_at = clock() if "access" in troubles else self._away_at

    async def require(self, untrue, troubles):
        """`untrue` says what is wrong, by the number of a pull request or None for the default branch."""
        self.note(troubles)
        for each in self._webhooks.log:
            if each.status != 202:
                self._lost_at.setdefault(each, clock())
        self._since = {key: self._since.get(key, (self._sent, clock())) for key in untrue}
        self._sent = len(self._webhooks.deliveries)
        for key, what in untrue.items():
            sent, since = self._since[key]
            excuse = await self._find(key, self._webhooks.deliveries[sent:], troubles)
            assert excuse, f"{what}. No fault explains it."
            ends = max(since, self._troubled_at) + LONGEST_EXCUSE_SECONDS
            assert clock() < ends, f"{what}. That {excuse} no longer explains it."
            self._world.note(f"untrue, but {excuse}: {what}")
            self._reached[f"checks untrue while {excuse}"] += 1

    async def _find(self, pull, deliveries, troubles):
        bots = self._world.bots
        if "database" in troubles:
            return "the database is down"
        # One that is frozen may hold the repository's lock.
        if not any(bot.alive for bot in bots) or any(bot.frozen for bot in bots):
            return "the bot is down"
        news = list(filter(is_news, deliveries))
        if any(each.status in ("held", "sending") for each in news):
            return "a webhook is late"
        work = await self._world.rows(Work)
        [sweep] = (row for row in work if row.subject.kind is Kind.SWEEP)
        swept_at = -math.inf if _is_held_up(sweep) else sweep.due_at - SWEEP_SECONDS
        if self._away_at > -math.inf and self._away_at >= swept_at:
            return "the App is away"
        if any(self._lost_at[each] >= swept_at for each in news if each in self._lost_at):
            return "a webhook is lost"
        # A hold is lifted by the pass of the pull request that has the command.
        pulls = {pull} if pull else {number for number, replied in self._people.releasing if not replied()}
        kinds = [Kind.REPOSITORY] if pull else [Kind.REPOSITORY, Kind.RELEASE]
        own = (row for row in work if row.subject.kind in kinds or pulls.intersection(row.subject.pulls))
        return any(map(_is_held_up, own)) and "a pass is held up"


def _is_held_up(row):
    return row.error or row.lease or not clock() < row.due_at < PARKED


def is_news(delivery):
    """The bot need not store the echoes of its own checks and comments."""
    if delivery.event in ("check_run", "check_suite"):
        return delivery.action in ("requested_action", "rerequested")
    return delivery.event in HANDLERS and (
        delivery.event != "issue_comment" or delivery.payload["comment"]["user"]["type"] != "Bot"
    )
