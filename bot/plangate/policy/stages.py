"""The stages of a release, and which can follow which."""

from enum import StrEnum


class Stage(StrEnum):
    PLANNING = "planning"
    NEEDS_WAIVER = "needs_waiver"
    NEEDS_BUTTON = "needs_button"
    # The apply job is wanted, or waits for its reviewers or a runner.
    DISPATCHED = "dispatched"
    APPLYING = "applying"

    APPLIED = "applied"
    NO_CHANGES = "no_changes"
    # Someone has asked for another plan, or the pull request that it would apply has moved.
    REPLACED = "replaced"
    # Its roots have left it.
    CANCELLED = "cancelled"
    PLAN_FAILED = "plan_failed"
    UNSAFE = "unsafe"
    MOCKED = "mocked"
    REFUSED = "refused"
    REJECTED = "rejected"
    FAILED = "failed"
    DISCARDED = "discarded"
    EXPIRED = "expired"

    @property
    def active(self) -> bool:
        return self in TRANSITIONS

    @property
    def sets_aside(self) -> bool:
        """Whether this is an ending after which nothing retries the release's roots by itself (R4)."""
        return not self.active and self not in (
            Stage.APPLIED,
            Stage.NO_CHANGES,
            Stage.REPLACED,
            Stage.CANCELLED,
        )


_BARRED = {Stage.PLAN_FAILED, Stage.MOCKED, Stage.UNSAFE, Stage.NEEDS_WAIVER}
_BEFORE_A_CLAIM = {*_BARRED, Stage.REPLACED, Stage.CANCELLED, Stage.DISCARDED, Stage.EXPIRED, Stage.REFUSED}

# A stage that has no row here is an ending.
TRANSITIONS: dict[Stage, set[Stage]] = {
    Stage.PLANNING: {*_BEFORE_A_CLAIM, Stage.NO_CHANGES, Stage.NEEDS_BUTTON, Stage.DISPATCHED},
    Stage.NEEDS_WAIVER: {*_BEFORE_A_CLAIM, Stage.NEEDS_BUTTON, Stage.DISPATCHED},
    Stage.NEEDS_BUTTON: {*_BEFORE_A_CLAIM, Stage.DISPATCHED},
    Stage.DISPATCHED: {*_BEFORE_A_CLAIM, Stage.APPLYING, Stage.REJECTED, Stage.FAILED},
    Stage.APPLYING: {Stage.APPLIED, Stage.FAILED},
}
