"""All that the gate needs to know of one root."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from plangate.policy.blocks import Block
from plangate.policy.listing import Listing
from plangate.policy.offer import Shown
from plangate.policy.plan import Plan, needing_acknowledgement, protected
from plangate.policy.pull_records import review_key
from plangate.source.root import Root, Selected
from plangate.terraform.report import Action, Change, Tally


@dataclass(frozen=True, kw_only=True)
class RootFacts:
    selected: Selected
    # The other pull request whose lock is in the way.
    locked_by: int | None = None
    being_applied: bool = False
    # The commit whose apply could not write the root's state.
    unsaved: str | None = None
    # A plan that is not current is left out.
    plan: Plan | None = None
    # It needs no plan: it is applied, or in a merge queue, its pull request passed with these inputs.
    settled: bool = False
    # Its plan is too old to pass the gate.
    too_old: bool = False
    # Someone has asked for its plan to be applied.
    releasing: bool = False
    # The commit does not change it, but outputs that it reads.
    only_reads: bool = False
    # It is planned, or about to be, on outputs that are still to come.
    previewed: bool = False
    # It reads a root whose plan is missing or has failed, so its own may be on other outputs than those.
    undecided: bool = False
    # It is left to a release, whatever `apply` says.
    after_merge: bool = False
    stacked: bool = False
    # It is retired, and these have to be applied first (R8).
    dependants: tuple[str, ...] = ()
    # It is deleted, and its state is known to be empty.
    empty: bool = False
    # Why no plan could be asked for.
    hindrance: Block | None = None
    # If the plan is on mock outputs, the release applies these directories before it plans this root.
    applied_before: Collection[str] = ()
    # What the plan's refresh did not find, because the pull request points its provider elsewhere.
    orphaned: tuple[Change, ...] = ()
    # By digest, who acknowledged the change.
    acknowledged: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @property
    def root(self) -> Root:
        return self.selected.root

    @property
    def before_merge(self) -> bool:
        return self.root.environment.apply == "before_merge" and not self.after_merge

    @property
    def preview(self) -> Plan | None:
        return self.plan if self.plan and self.plan.upcoming else None

    @property
    def notable(self) -> tuple[Change, ...]:
        """Its changes, but for the harmless ones that are only in the listing."""
        if self.selected.deleted:
            return () if self.empty else (_orphaning(self.root),)
        # Its failure does not hold the gate, so what it had planned by then must, as with `prevent_destroy`.
        if self.plan and self.plan.report and self.plan.only_warns:
            return tuple(change for change in self.plan.report.changes if change.destructive)
        return (*self.orphaned, *self.plan.notable) if self.plan else ()

    @property
    def listing(self) -> Listing | None:
        return (
            self.plan.listing if self.plan and self.plan.has_changes and not self.selected.deleted else None
        )

    @property
    def changes(self) -> tuple[Change, ...]:
        return (*self.orphaned, *self.listing.unpack()) if self.listing else self.notable

    @property
    def tally(self) -> Tally:
        return (
            Tally.of(self.orphaned) + self.plan.tally
            if self.plan and self.listing
            else Tally.of(self.notable)
        )

    @property
    def to_acknowledge(self) -> tuple[Change, ...]:
        return (
            self.notable if self.selected.deleted else tuple(needing_acknowledgement(self.root, self.notable))
        )

    @property
    def unacknowledged(self) -> tuple[Change, ...]:
        return tuple(change for change in self.to_acknowledge if change.digest not in self.acknowledged)

    @property
    def acknowledged_by(self) -> list[str]:
        return sorted({login for c in self.to_acknowledge for login in self.acknowledged.get(c.digest, ())})

    @property
    def reviewed(self) -> list[str]:
        """A release takes these as reviewed, so destruction that still holds the gate is left out."""
        held = {change.digest for change in (*self.unacknowledged, *protected(self.root, self.notable))}
        return [self.review_key(change) for change in self.notable if change.digest not in held]

    def review_key(self, change: Change) -> str:
        return review_key(change, tentative=bool(self.plan and self.plan.is_tentative))

    @property
    def shown(self) -> Shown:
        return Shown(
            root=self.root.name,
            plan=self.plan.id if self.plan and self.plan.report else None,
            destructive=tuple(change.digest for change in self.to_acknowledge),
            has_denials=bool(self.plan and self.plan.denials),
        )


def _orphaning(root: Root) -> Change:
    """Deleting a root forgets all of its resources at once."""
    digest = hashlib.sha256(f"deleted root {root.name} {root.inputs}".encode()).hexdigest()
    return Change(address=root.name, action=Action.FORGET, digest=digest)
