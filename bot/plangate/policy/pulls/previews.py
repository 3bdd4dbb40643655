"""Which roots a commit reaches through the outputs that they read, and what each is previewed on."""

from collections.abc import Callable
from dataclasses import replace

from plangate.policy.plan import Plan, is_current
from plangate.policy.pulls.candidate import Candidate
from plangate.policy.snapshot import Snapshot
from plangate.source.root import Reason, Root, Selected
from plangate.terraform.outputs import PlannedOutputs, Upcoming, digest

# It gives the outputs of a root that needs no plan, since it has passed on the same inputs and previews.
Vouch = Callable[[Root, tuple[Upcoming, ...]], PlannedOutputs | None]


def with_readers(snapshot: Snapshot, candidate: Candidate, vouch: Vouch = lambda *_: None) -> Candidate:
    """Gives the candidate with the readers that its plans reach so far, and with what to preview each on."""
    changed = [
        each
        for each in candidate.selected
        if each.root.name not in candidate.only_reading
        if each.deleted or each.needed_by or not _stays_destroyed(snapshot, candidate, each.root)
    ]
    walk = _Walk(snapshot, replace(candidate, selected=changed), vouch)
    for name in walk.roots:
        walk.visit(name)
    return replace(
        candidate,
        selected=[*changed, *walk.reached.values()],
        upcoming=walk.upcoming,
        only_reading=walk.reached.keys(),
        undecided=walk.undecided,
    )


def _stays_destroyed(snapshot: Snapshot, candidate: Candidate, root: Root) -> bool:
    """One that a pull request has destroyed before its merge is still that pull request's change."""
    if not root.retired:
        return False
    standing = snapshot.standing(root.name)
    return standing.is_destroyed(root) and standing.locked_by is None


def fits(snapshot: Snapshot, candidate: Candidate, plan: Plan, root: Root) -> bool:
    """Whether the plan is current, but for what it was previewed on."""
    if not is_current(plan, root, snapshot.standing(root.name), candidate.pulls):
        return False
    today = candidate.existing.get(root.name)
    known = {(each.root, each.outputs) for each in today.reads} if today else set()
    added = [each.root for each in root.reads if (each.root, each.outputs) not in known]
    if snapshot.touched_since([*root.depends_on, *added], plan.created_at):
        return False
    # Any push replaces a failed, targeted or old plan, even if it leaves the inputs alone.
    return plan.head == candidate.head or not (
        plan.failed or plan.arguments or snapshot.now > plan.expires_at
    )


class _Walk:
    """It visits each root after those that it reads."""

    def __init__(self, snapshot: Snapshot, candidate: Candidate, vouch: Vouch) -> None:
        self._snapshot, self._candidate, self._vouch = snapshot, candidate, vouch
        self._plans = {plan.root.name: plan for plan in snapshot.live_plans}
        self.roots = candidate.remaining
        self._visited: set[str] = set()
        # By root that the commit reaches, what it does to its outputs. None while its plan does not tell yet.
        self._outputs: dict[str, PlannedOutputs | None] = {}
        self.upcoming: dict[str, tuple[Upcoming, ...]] = {}
        self.reached: dict[str, Selected] = {}
        self.undecided: set[str] = set()

    def visit(self, name: str) -> None:
        if name in self._visited or name not in self.roots:
            return
        self._visited.add(name)
        root, upcoming = self.roots[name], []
        if name not in self._candidate.to_plan and _stays_destroyed(self._snapshot, self._candidate, root):
            return
        for read in root.reads:
            # A retired root keeps its outputs until its readers are done with them (R8).
            if read.root in self.roots and self.roots[read.root].retired:
                continue
            self.visit(read.root)
            if (outputs := self._outputs.get(read.root, self._snapshot.standing(read.root).coming)) is None:
                self.undecided.add(name)
            elif used := read.used(outputs.changes):
                upcoming.append(Upcoming(read=read, changes=used, guessed=outputs.guessed))
        # What a release is about to change is no reason to plan a root that this commit does not reach.
        sources = [each.read.root for each in upcoming if each.read.root in self._outputs]
        if sources and name not in self._candidate.to_plan:
            self.reached[name] = Selected(root=root, reason=Reason("outputs of {} change", sources[0]))
        if name in self._candidate.to_plan or sources:
            self.upcoming[name] = tuple(upcoming)
            self._outputs[name] = self._planned(root, is_reached=bool(sources))
        if name in self.undecided:
            self._outputs[name] = None

    def _planned(self, root: Root, *, is_reached: bool) -> PlannedOutputs | None:
        plan, upcoming = self._plans.get(root.name), self.upcoming[root.name]
        if (vouched := self._vouch(root, upcoming)) is not None:
            return vouched
        if (
            plan
            and fits(self._snapshot, self._candidate, plan, root)
            and digest(plan.upcoming) == digest(upcoming)
        ):
            return plan.outputs if plan.report and (not plan.failed or plan.only_warns) else None
        applied = self._snapshot.standing(root.name).is_applied_by(self._candidate.pulls, root)
        return PlannedOutputs() if applied and not is_reached else None
