"""The verdict on a pull request."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from plangate.config.rules import Environment
from plangate.policy.blocks import PASSES_BY_ITSELF, WAITS_FOR_A_PERSON, Block
from plangate.policy.offer import Base, Shown
from plangate.policy.plan import Plan, Waiver, protected
from plangate.policy.pull_records import Review, shown_by
from plangate.policy.root_facts import RootFacts
from plangate.policy.rule_edits import RuleEdit
from plangate.source.root import Root, Selected
from plangate.terraform.report import Change, Diagnostic, Report

# It is never `neutral` or `skipped`, because GitHub counts both as a pass. None means still running.
Conclusion = Literal["success", "failure", "action_required"] | None


@dataclass(frozen=True)
class EditFacts:
    edit: RuleEdit
    # By environment, who has acknowledged it there.
    acknowledged: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @property
    def awaited(self) -> list[Environment]:
        return [each for each in self.edit.environments if each.name not in self.acknowledged]


@dataclass(frozen=True)
class Obstacle:
    block: Block
    root: Root | None = None
    changes: tuple[Change, ...] = ()
    # These are paths, messages, names of roots, or the number of the pull request that holds a lock.
    details: tuple[str, ...] = ()
    edits: tuple[EditFacts, ...] = ()
    # The root's plan, if that is a preview.
    preview: Plan | None = None
    # The root as it was, if the commit deletes it.
    deleted: Selected | None = None


@dataclass(frozen=True)
class Override:
    login: str
    reason: str


@dataclass(frozen=True)
class Verdict:
    obstacles: tuple[Obstacle, ...]
    roots: tuple[RootFacts, ...]
    # It opens the gate and removes no obstacle, so it lets nothing be applied.
    override: Override | None = None
    edits: tuple[EditFacts, ...] = ()
    # The changed files that no root reads. They hold nothing up, but the gate names them.
    unread: Sequence[str] = ()
    # The deleted roots whose states are empty. They have nothing to review, so they are not among `roots`.
    empty: tuple[str, ...] = ()
    # The pull request is in the merge queue, and keeps the pass that it has.
    left_to_queue: bool = False
    advice: Base | None = None
    # To press Plan is to vouch for this commit of that branch too. Left out, a push there rewrites no check.
    to_vouch_for: str | None = None
    set_up: bool = True
    # Nobody is waiting for it, so it gets no comment that it does not have already.
    quiet: bool = False
    # Where it is no gate, it is worth a check of its own.
    noteworthy: bool = True
    # The environments for which it offers a plan of everything.
    uncompared: tuple[str, ...] = ()

    @property
    def is_withheld(self) -> bool:
        """What was written last stands. A conflict holds the merge by itself, and may be in no root."""
        return self.left_to_queue or (Block.CONFLICT in self.blocks and not self.set_up)

    @property
    def is_gate(self) -> bool:
        """Until the repository is set up only a pass is written, which lets the workflow be merged."""
        return self.advice is None and (self.set_up or self.conclusion == "success")

    @property
    def shown(self) -> tuple[Shown, ...]:
        digests: dict[str, list[str]] = {}
        for facts in self.edits:
            for environment in facts.edit.environments:
                digests.setdefault(environment.name, []).append(facts.edit.digest)
        rules = (Shown(root="", rules_of=name, destructive=tuple(each)) for name, each in digests.items())
        return *(facts.shown for facts in self.roots), *rules

    @property
    def blocks(self) -> set[Block]:
        return {obstacle.block for obstacle in self.obstacles}

    @property
    def conclusion(self) -> Conclusion:
        if self.override or not self.obstacles:
            return "success"
        if self.blocks & PASSES_BY_ITSELF:
            return None
        return "action_required" if self.blocks <= WAITS_FOR_A_PERSON else "failure"


def decide(
    roots: Sequence[RootFacts],
    general: Sequence[Obstacle] = (),
    override: Override | None = None,
    edits: Sequence[EditFacts] = (),
) -> Verdict:
    """`general` is what stands in the way of the whole pull request."""
    obstacles = [*general, *(each for facts in roots for each in _obstacles(facts))]
    if awaited := tuple(facts for facts in edits if facts.awaited):
        obstacles.append(Obstacle(Block.RULES_EDITED, edits=awaited))
    return replace(_verdict(obstacles, roots), override=override, edits=tuple(edits))


def decide_group(
    roots: Sequence[RootFacts],
    general: Sequence[Obstacle],
    reviewed: Mapping[str, Sequence[Review]],
    waivers: Mapping[str, Collection[Waiver]],
) -> Verdict:
    """In a merge queue nobody can acknowledge, waive or apply: only what pull requests passed with passes."""
    obstacles = list(general)
    roots = [_inheriting(facts, waivers.get(facts.root.name, ())) for facts in roots]
    for facts in roots:
        obstacles += (
            replace(each, block=Block.DENIED_IN_QUEUE) if each.block is Block.UNWAIVED else each
            for each in _obstacles(facts)
            if each.block not in (Block.UNACKNOWLEDGED, Block.NOT_APPLIED)
        )
        must_be_applied = facts.before_merge and not facts.selected.deleted
        known = shown_by(() if must_be_applied else reviewed.get(facts.root.name, ()))
        if not facts.settled and (
            new := tuple(change for change in facts.changes if facts.review_key(change) not in known)
        ):
            obstacles.append(Obstacle(Block.NOT_REVIEWED, facts.root, new))
    return _verdict(obstacles, roots)


def _inheriting(facts: RootFacts, waivers: Collection[Waiver]) -> RootFacts:
    return replace(facts, plan=facts.plan and replace(facts.plan, waiver=facts.plan.inherits(waivers)))


def _verdict(obstacles: Sequence[Obstacle], roots: Sequence[RootFacts]) -> Verdict:
    return Verdict(
        tuple(sorted(obstacles, key=lambda obstacle: obstacle.block.value)),
        tuple(facts for facts in roots if not facts.empty),
        empty=tuple(facts.root.name for facts in roots if facts.empty),
    )


def _obstacles(facts: RootFacts) -> Iterator[Obstacle]:
    root, plan = facts.root, facts.plan
    if facts.selected.needed_by:
        yield Obstacle(Block.STILL_NEEDED, root, details=facts.selected.needed_by)
    # It stays the same while the root is locked and applied, so that the gate is written once.
    if facts.hindrance:
        yield Obstacle(facts.hindrance, root)
    elif facts.locked_by is not None:
        yield Obstacle(Block.LOCKED, root, details=(str(facts.locked_by),))
    elif facts.unsaved:
        yield Obstacle(Block.UNSAVED_STATE, root, details=(facts.unsaved,))
    elif facts.selected.deleted or facts.settled:
        pass
    elif facts.being_applied:
        yield Obstacle(Block.BEING_APPLIED, root)
    elif plan is None or plan.report is None:
        yield Obstacle(Block.PLANNING, root)
    else:
        yield from () if plan.only_warns else _faults(root, plan, plan.report)
        if plan.denied:
            block = Block.UNWAIVED if root.environment.policy_owners else Block.DENIED
            yield Obstacle(block, root, details=tuple(denial.message for denial in plan.denials))
        if plan.report.ephemeral_state and root.environment.apply != "never":
            yield Obstacle(Block.EPHEMERAL_STATE, root)
        if guarded := tuple(protected(root, facts.notable)):
            yield Obstacle(Block.PROTECTED, root, guarded, preview=facts.preview)
        if facts.too_old and not plan.failed:
            yield Obstacle(Block.TOO_OLD, root)
        if plan.partial and not plan.failed:
            yield Obstacle(Block.PARTIAL, root, details=plan.arguments)
        if plan.mocked:
            yield from _mocks(facts, plan)
        elif plan.upcoming and facts.before_merge:
            yield Obstacle(Block.PREVIEWED, root, preview=plan)
        elif plan.has_changes and facts.before_merge and facts.stacked:
            yield Obstacle(Block.STACKED, root)
        elif plan.has_changes and facts.before_merge and facts.dependants:
            yield Obstacle(Block.DEPENDANTS_FIRST, root, details=facts.dependants)
        elif plan.has_changes and facts.before_merge:
            yield Obstacle(Block.AWAITING_APPLY if facts.releasing else Block.NOT_APPLIED, root)
    if unacknowledged := facts.unacknowledged:
        deleted = facts.selected if facts.selected.deleted else None
        yield Obstacle(Block.UNACKNOWLEDGED, root, unacknowledged, preview=facts.preview, deleted=deleted)


def _mocks(facts: RootFacts, plan: Plan) -> Iterator[Obstacle]:
    """Mock outputs pass only if the release will replace them, or it could never apply the root."""
    root = facts.root
    if root.environment.apply == "never":
        return
    if plan.always_mocked:
        yield Obstacle(Block.ALWAYS_MOCKED, root, details=plan.always_mocked)
    elif facts.before_merge:
        yield Obstacle(Block.MOCKED, root, details=plan.mocked)
    elif staying := tuple(each for each in plan.mocked if each not in facts.applied_before):
        yield Obstacle(Block.STAYS_MOCKED, root, details=staying)


def _faults(root: Root, plan: Plan, report: Report) -> Iterator[Obstacle]:
    def summaries(errors: Iterable[Diagnostic]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(error.summary for error in errors))

    if plan.failed:
        yield Obstacle(
            Block.PLAN_FAILED, root, details=summaries(report.errors), preview=plan if plan.upcoming else None
        )
        return
    of_policies = summaries(error for error in report.errors if error.stage == "policy")
    if of_policies or plan.unchecked:
        yield Obstacle(Block.POLICY_FAILED, root, details=of_policies)
    if others := summaries(error for error in report.errors if error.stage != "policy"):
        yield Obstacle(Block.CHECK_FAILED, root, details=others)
