"""P1, P2 and P9 while the bot may be dead, deaf or cut off. Nothing here comes from its code or tables.

The search's model judges a bot that has heard everything. This one also knows what a bot under faults can be
held to: a claim is judged by what was true since it was first sent, and a pass by what was true since the
gate before it was written.
"""

import re
from collections import Counter, defaultdict
from functools import partial

from tests.search.model import AFTER_MERGE, BEFORE_MERGE, OUTPUT, Model

APP = f"infra/{BEFORE_MERGE}/app"
DB, NET, WEB = (f"infra/{AFTER_MERGE}/{name}" for name in ("db", "net", "web"))
# Where there is a NET, this resource of WEB is replaced with its output.
LINK = "link"


class Promises(Model):
    def __init__(self, repo, roots, approval):
        super().__init__(repo, roots, dict.fromkeys((BEFORE_MERGE, AFTER_MERGE), approval))
        self.reached = Counter()
        self.holds = {}  # root: a function that tells whether the bot has replied
        self._discards = {}  # the id of a click's webhook: plans
        self._asked = {}  # plan: the tip, and what forbade a claim, when its claim was first sent
        self._step = 0
        self._right_at = {}  # head: the last step at which it had a right to pass
        self._gates = defaultdict(dict)  # head: {(check run, conclusion): the step at which it was seen}

    @property
    def is_installed(self):
        return self.repo.installation and not self.repo.installation.suspended_at

    def undeployed(self):
        return {root for root, values in self.at(self.repo.tip).items() if values != self.deployed[root]}

    def release_checks(self):
        return list({(c.name, c.sha): c for c in self.repo.check_runs if c.sha not in self.heads}.values())

    def reject(self, root):
        self.turned_down[root].update(self._newest(None, root).changes)
        self.reached["releases rejected"] += 1

    def discard(self, check, webhook):
        self.turn_down(check)
        self._discards[webhook.guid] = self.shown[check]
        self.reached["releases discarded"] += 1

    # A root that reads a root

    def _resources(self, tree):
        found = super()._resources(tree)
        if NET in found:
            found[WEB][LINK] = found[NET][OUTPUT]
        return found

    def wanted(self, tree, task):
        """A tool reads the source's state, unless the bot says what to preview it on."""
        wanted = super().wanted(tree, task)
        told = [change["after"] for each in task.get("upcoming", ()) for change in each["changes"]]
        self.reached["previews"] += bool(told)
        return wanted | {LINK: told[0] if told else self.deployed[NET][OUTPUT]} if LINK in wanted else wanted

    def is_of(self, plan, wanted):
        """Only a pull request that changes the output itself has to be planned on the new value."""
        if LINK in wanted and wanted[LINK] == self.at(self.repo.tip)[WEB][LINK]:
            return plan.wanted in (wanted, wanted | {LINK: self.deployed[NET][OUTPUT]})
        return plan.wanted == wanted

    # At each claim

    def asking(self, plan):
        self._asked[plan] = self.repo.tip, self._forbidden(plan)

    def is_of_the_tip(self, plan):
        return super().is_of_the_tip(plan) or self.is_of(plan, self.at(self._asked[plan][0])[plan.root])

    def granted(self, plan, run):
        self.observe()
        assert not (self._asked[plan][1] and self._forbidden(plan)), f"P9: {plan} is {self._forbidden(plan)}"
        if LINK in plan.wanted:
            assert plan.wanted[LINK] == self.deployed[NET][OUTPUT], f"P1: {plan} is made on another output"
        first = plan.granted_to is None
        super().granted(plan, run)
        if first:
            self._count_claim(plan, run)

    def _count_claim(self, plan, run):
        """Faults can take a story off its course, so what it is about is counted where it shows."""
        beside = any(other is not run and other.asking("reviewers") for other in self.repo.runs)
        together = [each for each in self.plans.values() if each.run == plan.run and each.changes]
        met = {
            "claims beside a release that waits": beside,
            "claims beside a held root": any(self._forbidden(each) == "held" for each in together),
            "claims beside a reverted root": any(
                each.pull is None and not each.granted_to and each.found == self.at(self.repo.tip)[each.root]
                for each in together
            ),
            "claims of a change that was turned down": self.turned_down[plan.root].intersection(plan.changes),
            "claims of a previewed reader": LINK in plan.wanted,
        }
        self.reached.update(what for what, true in met.items() if true)

    def carry_out(self, plan, changes):
        self.observe()
        super().carry_out(plan, changes)

    def _forbidden(self, plan):
        if plan.root in self.holds and self.holds[plan.root]():
            return "held"
        accepted = {each.guid for each in self.repo.github.webhooks.log if each.status == 202}
        return any(plan in self._discards[guid] for guid in self._discards.keys() & accepted) and "discarded"

    # After every step

    def observe(self):
        """It is called before all that can end a right to pass, so none goes unseen."""
        super().observe()
        self._step += 1
        for pull in self.repo.pulls.values():
            if pull.state == "open":
                self._check_new_passes(pull)

    def _check_new_passes(self, pull):
        try:
            self.require_a_right_to_pass(pull)
            self._right_at[pull.head], why = self._step, None
        except AssertionError as error:
            why = error
        seen = self._gates[pull.head]
        for check in self.repo.check_runs:
            if (check.name, check.sha) == ("plangate", pull.head) and (check, check.conclusion) not in seen:
                assert check.conclusion not in ("neutral", "skipped"), f"P2: {check}"
                if check.conclusion == "success":
                    since = max(seen.values(), default=1) - 1
                    assert self._right_at.get(pull.head, -1) >= since, f"A pass was never true. {why}"
                    self.reached["passes checked as they were written"] += 1
                seen[check, check.conclusion] = self._step

    def untruths(self):
        """What the checks show that is not so, by the number of a pull request or None for the branch."""
        checks = {None: self._check_releases}
        checks |= {n: partial(self._check_pull, p) for n, p in self.repo.pulls.items() if p.state == "open"}
        found = {}
        for key, check in checks.items():
            try:
                check()
                self.reached["checks found true"] += 1
            except AssertionError as error:
                found[key] = str(error)
        return found

    def _check_pull(self, pull):
        self.reached["standing passes found true"] += self.check_gate(pull)

    def _check_releases(self):
        # A reader is not due before its source is applied, and a lock is for a pull request's own apply.
        due = self.undeployed() - self.locks.keys() - ({WEB} if NET in self.undeployed() else set())
        live = [c for c in self.release_checks() if c.buttons or c.conclusion in (None, "action_required")]
        said = " ".join(check.summary for check in self.release_checks())
        held = {root for root in self.holds if re.search(f"`{root}`(:| is) held", said)}
        unnamed = {root for root in due - held if not any(f"`{root}`" in check.summary for check in live)}
        # A check that waits for plans only counts its roots.
        planning = sum(int(found[1]) for check in live if (found := re.match(r"Planning (\d+)", check.title)))
        assert len(unnamed) <= planning, f"P9: no check says why {unnamed} is not applied"
        self.reached["unapplied roots found explained"] += len(due)
