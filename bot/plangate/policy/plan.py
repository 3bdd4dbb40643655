"""One root's plan, from the request for it to its apply."""

import hashlib
import secrets
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum

from msgspec import Struct

from plangate.config.settings import RootSettings
from plangate.policy.listing import Listing
from plangate.policy.standing import Standing
from plangate.policy.subject import Subject
from plangate.protocol.messages import Bundle, Finished
from plangate.source.root import Root
from plangate.terraform.addresses import matches, may_match
from plangate.terraform.outputs import PlannedOutputs, Upcoming
from plangate.terraform.report import Action, Change, Diagnostic, Outcome, Report, Tally, Violation

# A pass that is older than this is withdrawn, whatever `plan_max_age` says.
PASS_SECONDS = 7 * 24 * 3600


class PlanState(StrEnum):
    PENDING = "pending"
    REPORTED = "reported"
    CLAIMED = "claimed"
    STARTED = "started"
    APPLIED = "applied"
    APPLY_FAILED = "apply_failed"

    @property
    def claimed(self) -> bool:
        return self not in (PlanState.PENDING, PlanState.REPORTED)

    @property
    def unfinished(self) -> bool:
        return self.claimed and self is not PlanState.APPLIED


class Departure(StrEnum):
    """Why a root has left its release. It is still due, unless that also sets it aside."""

    REMOVED = "removed"
    MOVED = "moved"
    INPUTS = "inputs"
    RULES = "rules"
    POLICIES = "policies"
    MASKING = "masking"
    LOCKED = "locked"
    HELD = "held"
    ASKED_AGAIN = "asked_again"
    OVERTAKEN = "overtaken"
    OUTPUTS = "outputs"
    # It is retired, and a root depends on it after all (R8).
    NEEDED = "needed"
    # It waits for a waiver in a release of its own.
    DENIED = "denied"
    HALF_A_MOVE = "half_a_move"
    # Its leg could not wait for the roots that go before it, and no other leg has its version of the tool.
    TOO_EARLY = "too_early"
    # These three have the values of the stages in which a release ends if no root is left after them.
    PLAN_FAILED = "plan_failed"
    MOCKED = "mocked"
    UNSAFE = "unsafe"

    @property
    def sets_aside(self) -> bool:
        return self in (Departure.PLAN_FAILED, Departure.MOCKED, Departure.UNSAFE)


class Waiver(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A policy owner's permission to apply one plan despite all of its denials."""

    login: str
    reason: str = ""
    # The `waivable` digest of that plan.
    covers: str
    # The pull request on which it was given.
    pull: int | None = None
    # The other authors who asked for it too, where an author gave it.
    seconded_by: tuple[str, ...] = ()


class Masking(Struct, frozen=True, array_like=True):
    """What a root's settings hide."""

    all_values: bool
    keys: tuple[str, ...] = ()

    @classmethod
    def of(cls, root: Root | RootSettings) -> "Masking":
        return cls(root.run.values == "hidden", root.run.sensitive_keys)

    def covers(self, other: "Masking") -> bool:
        return self.all_values or (not other.all_values and set(other.keys) <= set(self.keys))


class Origins(Struct, frozen=True, omit_defaults=True):
    """What only a report's values tell about its changes. Each is given by its place among them."""

    # These undo something that was done outside the tool.
    outside: tuple[int, ...] = ()
    # These do no more than that, or nothing at all.
    explained: tuple[int, ...] = ()


def new_id() -> str:
    return secrets.token_hex(10)


@dataclass(kw_only=True, eq=False)
class Plan:
    id: str = field(default_factory=new_id)
    repository: int
    subject: Subject
    job: str
    release: str | None = None
    root: Root
    # What a comment added to the plan command.
    arguments: tuple[str, ...] = ()
    # With any, it is a preview.
    upcoming: tuple[Upcoming, ...] = ()
    # The root's epoch when the plan was asked for.
    epoch: int
    # The last commit that it was found to be current for.
    head: str
    created_at: float
    # False once it is superseded, or its pull request or release has ended.
    live: bool = True
    state: PlanState = PlanState.PENDING
    # Only its outline, which has no values but those of outputs. The whole is read when it is shown.
    report: Report | None = None
    # With one, the outline is abridged.
    listing: Listing | None = None
    # It is worked out for a drift check, and wherever the refresh found something.
    origins: Origins | None = None
    # A bundle without its key is a leftover, for the next apply job to delete. The key is sealed.
    bundle: Bundle | None = None
    bundle_key: bytes | None = None
    # From its start on, and for good if the state could not be written. It is sealed too.
    state_key: bytes | None = None
    nonce: str | None = None
    result: Finished | None = None
    waiver: Waiver | None = None
    left: Departure | None = None
    # It destroys something, and nobody has pressed Apply since another root of its pull request dropped out.
    half_a_move: bool = False

    def retire(self) -> None:
        self.live, self.bundle_key = False, None

    def fail(self, reason: str) -> None:
        """Makes up a failed report, because no runner gave a usable one."""
        error = Diagnostic(severity="error", stage="setup", summary=reason)
        self.report, self.state = Report(outcome=Outcome.FAILED, diagnostics=(error,)), PlanState.REPORTED

    @property
    def failed(self) -> bool:
        return self.report is not None and self.report.outcome is Outcome.FAILED

    @property
    def faulty(self) -> bool:
        """It failed, or one of the checks around it did."""
        return self.failed or bool(self.report and self.report.errors)

    @property
    def partial(self) -> bool:
        """Applying it would not leave the root as its files describe it."""
        narrowed = any(not argument.startswith("-replace=") for argument in self.arguments)
        return narrowed or bool(self.report and self.report.incomplete)

    @property
    def expires_at(self) -> float:
        return self.created_at + min(self.root.environment.plan_max_age, PASS_SECONDS)

    @property
    def has_changes(self) -> bool:
        return self.report is not None and self.report.outcome is Outcome.CHANGES

    @property
    def changes(self) -> tuple[Change, ...]:
        """An errored plan lists changes too, but nobody can review or apply those.

        They are unpacked at each use, so take `notable` or `tally` where those will do.
        """
        return self._listed() if self.has_changes else ()

    @property
    def notable(self) -> tuple[Change, ...]:
        """The changes that are at hand: at least those that destroy, and those of outputs."""
        return self.report.changes if self.report and self.has_changes else ()

    @property
    def tally(self) -> Tally:
        return self.report.tally if self.report and self.has_changes else Tally()

    @property
    def undoing(self) -> list[Change]:
        """The changes that undo something done outside the tool."""
        outside = self.origins.outside if self.origins else ()
        listed = self._listed() if outside else ()
        return [listed[at] for at in outside]

    @property
    def unexplained(self) -> list[Change]:
        """The changes that do something else, or more."""
        explained = set(self.origins.explained if self.origins else ())
        return [each for at, each in enumerate(self._listed()) if at not in explained]

    @property
    def guessed(self) -> bool:
        """It is a preview in which an output that is not known yet had a stand-in."""
        return any(each.guessed for each in self.upcoming) or bool(self.report and self.report.stand_ins)

    @property
    def is_tentative(self) -> bool:
        """Some values that it was made on are not real, so the real plan may differ."""
        return self.guessed or bool(self.mocked)

    @property
    def only_warns(self) -> bool:
        """It failed where a stand-in may be to blame. No value reaches an earlier stage.

        Where an output that it uses is removed as well, that is the likelier cause.
        """
        errors = self.report.errors if self.report else []
        misses = any(change.after is None for each in self.upcoming for change in each.changes)
        return self.failed and self.guessed and not misses and all(error.stage == "plan" for error in errors)

    @property
    def outputs(self) -> PlannedOutputs:
        changes = tuple(change for change in self.notable if change.action is Action.OUTPUT)
        return PlannedOutputs(changes, guessed=self.is_tentative)

    @property
    def mocked(self) -> tuple[str, ...]:
        return self.report.mocked if self.report and not self.failed else ()

    @property
    def always_mocked(self) -> tuple[str, ...]:
        return self.report.always_mocked if self.report else ()

    @property
    def unchecked(self) -> bool:
        """The plan was made, and its policies did not run to their end."""
        if self.report is None or self.failed:
            return False
        return bool(self.root.review.policies) and self.report.violations is None

    @property
    def denials(self) -> tuple[Violation, ...]:
        return self._violations("deny")

    @property
    def warnings(self) -> tuple[Violation, ...]:
        return self._violations("warn")

    @property
    def denied(self) -> bool:
        return bool(self.denials) and self.waiver is None

    @property
    def needs_waiver(self) -> bool:
        """A denial of a plan without changes has no apply to hold."""
        return self.denied and self.has_changes

    @property
    def waivable(self) -> str:
        """A waiver passes on to another plan only if this digest of the changes and denials is the same."""
        denials = sorted(f"{denial.namespace} {denial.digest}" for denial in self.denials)
        parts = [self.report.fingerprint if self.report else "", "mocked" * self.is_tentative, *denials]
        return hashlib.sha256("\n".join(parts).encode()).hexdigest()

    def inherits(self, waivers: Iterable[Waiver]) -> Waiver | None:
        """Finds a waiver that was given for the same changes and the same denials."""
        wanted = self.waivable
        return next((waiver for waiver in waivers if waiver.covers == wanted), None)

    def _listed(self) -> tuple[Change, ...]:
        return self.listing.unpack() if self.listing else self.report.changes if self.report else ()

    def _violations(self, level: str) -> tuple[Violation, ...]:
        found = self.report and self.report.violations
        return tuple(each for each in found or () if each.level == level)


def is_current(plan: Plan, root: Root, standing: Standing, own_pulls: Collection[int] = ()) -> bool:
    return (
        passed_with(plan.root) == passed_with(root)
        and plan.root.environment.name == root.environment.name
        and not shows_too_much(plan.root, root)
        # Only a plan that was made for `before_merge` is saved.
        and (
            plan.root.environment.apply == root.environment.apply or root.environment.apply != "before_merge"
        )
        and not is_overtaken(plan, standing, own_pulls)
    )


def shows_too_much(then: Root, now: Root) -> bool:
    """Whether a plan made then has values that may not be published now, as in a repository made public."""
    return not Masking.of(then).covers(Masking.of(now))


def passed_with(root: Root) -> str:
    """What must stay the same for a pass to hold: the inputs, and what judges their plan."""
    commands = "\0".join(root.run.after_plan).encode()
    digest = hashlib.sha256(commands).hexdigest() if commands else None
    return " ".join(filter(None, [root.inputs, root.policy_digest, digest]))


def is_overtaken(plan: Plan, standing: Standing, own_pulls: Collection[int] = ()) -> bool:
    return plan.epoch != standing.epoch or standing.is_busy(own_pulls)


def protected(root: Root, changes: tuple[Change, ...]) -> Iterator[Change]:
    return (change for change in changes if change.destructive and _is_protected(root, change))


def needing_acknowledgement(root: Root, changes: tuple[Change, ...]) -> Iterator[Change]:
    for change in changes:
        if change.destructive and not _is_protected(root, change) and not _is_allowed(root, change):
            yield change


def _is_protected(root: Root, change: Change) -> bool:
    return any(may_match(pattern, name) for pattern in root.review.protect for name in _addresses(change))


def _is_allowed(root: Root, change: Change) -> bool:
    patterns = () if root.retired else root.review.allow_destroy
    return all(any(matches(pattern, name) for pattern in patterns) for name in _addresses(change))


def _addresses(change: Change) -> set[str]:
    """The old address counts too, so that a `moved` block cannot take a resource out of a rule."""
    return {change.address, change.previous_address or change.address}
