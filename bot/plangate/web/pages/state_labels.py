"""A root's state as a badge's tone and words."""

from collections import Counter
from collections.abc import Iterable

from plangate.policy.estate import Position, State
from plangate.policy.stages import Stage

LABELS = {
    State.UNSAVED: ("bad", "State not saved"),
    State.FAILED: ("bad", "Failed"),
    State.UNFINISHED: ("bad", "Apply unfinished"),
    State.SET_ASIDE: ("warn", "Set aside"),
    State.NEEDS_APPROVAL: ("warn", "Waits for approval"),
    State.DRIFTED: ("warn", "Drifted"),
    State.DRIFT_UNCHECKED: ("warn", "Drift check failed"),
    State.APPLYING: ("busy", "Applying"),
    State.HELD: ("warn", "Held"),
    State.LOCKED: ("warn", "Locked"),
    State.STARTING: ("busy", "Waits for a runner"),
    State.PLANNING: ("busy", "Planning"),
    State.WAITING: ("busy", "Waiting"),
    State.BEHIND: ("plain", "Behind"),
    State.UNTRACKED: ("plain", "Applied elsewhere"),
    State.DESTROYED: ("plain", "Destroyed"),
    State.ADOPTED: ("plain", "Adopted"),
    State.UP_TO_DATE: ("good", "Up to date"),
}
# Why a root is set aside. The page of its release has the details, and what to do.
ENDINGS = {
    Stage.PLAN_FAILED: "Its plan failed",
    Stage.MOCKED: "It was planned on mock outputs",
    Stage.UNSAFE: "Its plan would fail the gate",
    Stage.REFUSED: "Its apply was refused",
    Stage.FAILED: "The apply did not finish",
    Stage.REJECTED: "It was rejected",
    Stage.DISCARDED: "It was discarded",
    Stage.EXPIRED: "Nobody approved it in time",
}


def counted(states: Iterable[State]) -> dict[State, int]:
    """Worst first."""
    counts = Counter(states)
    return {state: counts[state] for state in State if state in counts}


def all_states(positions: Iterable[Position]) -> dict[State, int]:
    """A root counts for each state that it has, as it does for a filter."""
    return counted(state for each in positions for state in each.states)
