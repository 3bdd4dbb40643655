"""A team that also holds, releases and unlocks."""

from contextlib import contextmanager

from plangate.passes.intervening import carry_out
from plangate.policy.command_syntax import read_form
from plangate.policy.interventions import Order
from tests.policy.team import REPOSITORY, Team


class Operators(Team):
    unlocks = ()

    def say(self, text, login="bob", **place):
        """Gives a command in the form, or with `pull` in a comment. The reply is kept as `answer`."""
        command = read_form(text)
        assert command.mistake is None
        with self.deciding(REPOSITORY) as snapshot:
            order = Order(command=command, login=login, **{"at": self.now} | place)
            self.accepted, self.answer = carry_out(snapshot, order, self.read_tip(), "url", self.github)
        return self

    @contextmanager
    def deciding(self, subject, plan=None):
        with super().deciding(subject, plan) as snapshot:
            yield snapshot
            self.unlocks = [each for each in self.unlocks if each.subject != subject] + snapshot.unlocks

    def load(self, subject, plan=None):
        snapshot = super().load(subject, plan)
        snapshot.unlocks = [each for each in self.unlocks if each.subject == subject]
        snapshot.jobs |= {each.job: self.jobs[each.job] for each in snapshot.unlocks if each.job}
        return snapshot

    def tip_check(self, environment="dev"):
        return self.checks[self.tip.id, environment, 1][0].output
