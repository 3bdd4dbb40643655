"""What the runner sends for a root. Nothing in here holds a secret."""

import hashlib
from collections import Counter
from collections.abc import Collection
from enum import StrEnum
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from plangate.terraform.values import Value

Tool = Literal["terraform", "opentofu"]
Stage = Literal[
    "setup",
    "before_init",
    "init",
    "module_lock",
    "fmt",
    "validate",
    "plan",
    "policy",
    "bundle",
    "after_plan",
    "apply",
]
ScanLevel = Literal["error", "warning", "note"]
SCAN_LEVELS: tuple[ScanLevel, ...] = ("error", "warning", "note")
AttributePath = tuple[str | int, ...]
# This reason for a change is plangate's own. All others are the tool's.
PROVIDER_EDITED = "provider_edited"


class Action(StrEnum):
    """What happens to one object, worst first."""

    DELETE = "delete"
    REPLACE = "replace"
    FORGET = "forget"
    UPDATE = "update"
    CREATE = "create"
    # A provider's `action` block is run. This is not a change to an object.
    INVOKE = "invoke"
    IMPORT = "import"
    MOVE = "move"
    READ = "read"
    OUTPUT = "output"


ACTION_RANK = {action: rank for rank, action in enumerate(Action)}
_DESTRUCTIVE = (Action.DELETE, Action.REPLACE, Action.FORGET)


class Outcome(StrEnum):
    NO_CHANGES = "no_changes"
    CHANGES = "changes"
    FAILED = "failed"


class Change(Struct, frozen=True, kw_only=True, omit_defaults=True):
    # An output's address is `output.NAME`.
    address: str
    action: Action
    # This is an HMAC, because it covers the hidden values too and must not let them be guessed.
    digest: str
    # A deposed object repeats the address of the live one.
    deposed: str | None = None
    reason: str | None = None
    replace_paths: tuple[AttributePath, ...] = ()
    create_first: bool = False
    previous_address: str | None = None
    importing: bool = False
    import_id: str | None = None
    # The object is forgotten, and a new one takes its address.
    recreated: bool = False
    # For a resource these are `Fields`, without null attributes, or None where there is no object.
    before: Value = None
    after: Value = None
    # The report had no room left for `before` and `after`.
    values_omitted: bool = False
    # The places in `after` that gain (True) or lose their sensitive mark.
    sensitivity: tuple[tuple[AttributePath, bool], ...] = ()
    # An output's new type as a state writes it, if it is a collection's and tells nothing that is withheld.
    type: Any = None

    @property
    def destructive(self) -> bool:
        return self.action in _DESTRUCTIVE


class Counts(Struct, frozen=True, kw_only=True, rename={"import_": "import"}):
    """As the tool counts: a replacement is one to add and one to destroy."""

    add: int = 0
    change: int = 0
    destroy: int = 0
    import_: int = 0
    forget: int = 0
    move: int = 0


class Tally(Struct, frozen=True, omit_defaults=True):
    """How many changes there are of each kind. Those of several plans can be added up."""

    actions: dict[Action, int] = {}
    importing: int = 0
    moved: int = 0
    recreated: int = 0

    @classmethod
    def of(cls, changes: Collection[Change]) -> "Tally":
        return cls(
            dict(Counter(change.action for change in changes)),
            sum(change.importing for change in changes),
            sum(change.previous_address is not None for change in changes),
            sum(change.recreated for change in changes),
        )

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            dict(Counter(self.actions) + Counter(other.actions)),
            self.importing + other.importing,
            self.moved + other.moved,
            self.recreated + other.recreated,
        )

    @property
    def total(self) -> int:
        return sum(self.actions.values())

    @property
    def harmless(self) -> int:
        return sum(count for action, count in self.actions.items() if action not in _DESTRUCTIVE)

    @property
    def counts(self) -> Counts:
        actions = Counter(self.actions)
        return Counts(
            add=actions[Action.CREATE] + actions[Action.REPLACE] + self.recreated,
            change=actions[Action.UPDATE],
            destroy=actions[Action.DELETE] + actions[Action.REPLACE],
            import_=self.importing,
            forget=actions[Action.FORGET],
            move=self.moved,
        )


class Diagnostic(Struct, frozen=True, kw_only=True, omit_defaults=True):
    severity: Literal["error", "warning"]
    stage: Stage
    summary: str
    detail: str = ""
    # Relative to the repository, not to the root.
    path: str | None = None
    line: int | None = None
    end_line: int | None = None
    # The resource, check, output or variable that it is about.
    address: str | None = None


class Violation(Struct, frozen=True, kw_only=True, omit_defaults=True):
    level: Literal["deny", "warn"]
    message: str
    # The Rego package.
    namespace: str
    # This is the address of the plan's resource that the message names, if it names one.
    address: str | None = None
    # This is an HMAC of the message before it was masked.
    digest: str


class ScanFinding(Struct, frozen=True, kw_only=True, omit_defaults=True):
    level: ScanLevel
    # The scanner's name, and the id of its rule.
    rule: str
    message: str
    # A file of the repository. Without a line, the finding is about all of it.
    path: str | None = None
    line: int = 0
    end_line: int = 0


class Section(Struct, frozen=True, kw_only=True):
    # That of its file.
    name: str
    markdown: str


class Scan(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What the commands of `after_plan` left. It is only shown, and no rule reads it."""

    # Worst first.
    findings: tuple[ScanFinding, ...] = ()
    left_out: int = 0
    sections: tuple[Section, ...] = ()

    @property
    def count(self) -> int:
        return len(self.findings) + self.left_out


NO_SCAN = Scan()


class Report(Struct, frozen=True, kw_only=True, omit_defaults=True, weakref=True):
    outcome: Outcome
    # Worst first.
    changes: tuple[Change, ...] = ()
    # What changed outside the tool. Applying does none of it, so it is in no count and no fingerprint.
    drift: tuple[Change, ...] = ()
    diagnostics: tuple[Diagnostic, ...] = ()
    tool: Tool | None = None
    version: str | None = None
    # The state is a file that goes away with the job.
    ephemeral_state: bool = False
    # The tool left changes for a later plan, as it does with `-target`.
    incomplete: bool = False
    # It was made with `-destroy`, because its root is retired.
    destroy: bool = False
    # The state has no resource, before the plan is applied and after. False can also mean that it is unknown.
    empty_before: bool = False
    empty_after: bool = False
    # Denials come first. This is None unless every policy that was asked for ran to its end.
    violations: tuple[Violation, ...] | None = None
    scan: Scan = NO_SCAN
    # This is Terragrunt's version, if the plan went through it.
    terragrunt: str | None = None
    # The dependencies whose `mock_outputs` stood in for real ones. Such a plan is never saved.
    mocked: tuple[str, ...] = ()
    # These mocked dependencies are never read at all, because of `skip_outputs` or `enabled = false`.
    always_mocked: tuple[str, ...] = ()
    # In a preview, the outputs that were unknown or hidden and got stand-ins, each as `ROOT:NAME`.
    stand_ins: tuple[str, ...] = ()
    # By digest, the explanations that needed the code of downloaded modules. They only annotate, so one that
    # cannot be read is passed over.
    traced: dict[str, Any] = {}

    @property
    def tally(self) -> Tally:
        return Tally.of(self.changes)

    @property
    def counts(self) -> Counts:
        return self.tally.counts

    @property
    def errors(self) -> list[Diagnostic]:
        """A plan can succeed and still have these: a misformatted file, a changed module."""
        return [diagnostic for diagnostic in self.diagnostics if diagnostic.severity == "error"]

    @property
    def vanished(self) -> tuple[str, ...]:
        """The addresses in the state whose objects the refresh did not find."""
        return tuple(each.address for each in self.drift if each.action is Action.DELETE)

    def orphans(self, addresses: Collection[str]) -> tuple[Change, ...]:
        """These vanished objects as what they are if the provider looked in the wrong place: forgotten."""
        wanted = set(addresses)
        return tuple(
            replace(each, action=Action.FORGET, reason=PROVIDER_EDITED, digest=f"orphaned {each.digest}")
            for each in self.drift
            if each.action is Action.DELETE and each.address in wanted
        )

    @property
    def fingerprint(self) -> str:
        parts = sorted(change.digest for change in self.changes)
        if self.outcome is Outcome.FAILED:
            parts.append("failed")
        if self.incomplete:
            parts.append("incomplete")
        return hashlib.sha256("\n".join(parts).encode()).hexdigest()
