"""An apply in a few words, for the places where its plan does not fit."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from plangate.policy.plan import Plan
from plangate.terraform.report import ACTION_RANK, Action, Change, Tally

_MOST_ADDRESSES = 5
_ADDRESS_CHARACTERS = 70
_MOST_ACTIONS = 3
_MOST_PULLS = 3
_VERBS = {Action.DELETE: "destroy", Action.UPDATE: "change", Action.CREATE: "add"}


class Gist(Struct, frozen=True, kw_only=True, omit_defaults=True):
    # Worst first.
    counts: tuple[tuple[Action, int], ...] = ()
    # The first few of the addresses that are deleted or replaced, and how many more there are.
    destroyed: tuple[str, ...] = ()
    more_destroyed: int = 0

    @classmethod
    def of(cls, plans: Sequence[Plan]) -> "Gist":
        notable = (change for plan in plans for change in plan.notable)
        return cls.counting(sum((plan.tally for plan in plans), Tally()), notable)

    @classmethod
    def counting(cls, tally: Tally, notable: Iterable[Change] = ()) -> "Gist":
        ranked = sorted(notable, key=lambda change: ACTION_RANK[change.action])
        ending = [each.address for each in ranked if each.action in (Action.DELETE, Action.REPLACE)]
        return cls(
            counts=tuple((action, tally.actions[action]) for action in Action if action in tally.actions),
            destroyed=tuple(map(_tail, ending[:_MOST_ADDRESSES])),
            more_destroyed=len(ending[_MOST_ADDRESSES:]),
        )

    @property
    def tally(self) -> str:
        """Such as `replace 1, change 3`. It holds no text from a plan, so it needs no escaping."""
        counts = dict(self.counts)
        outputs = counts.pop(Action.OUTPUT, 0)
        if not counts:
            return f"change {outputs:,} output{'s' * (outputs > 1)}" if outputs else "update the state"
        parts = [f"{_VERBS.get(action, action)} {count:,}" for action, count in counts.items()]
        rest = sum(list(counts.values())[_MOST_ACTIONS:])
        return ", ".join(parts[:_MOST_ACTIONS] + [f"{rest:,} more"] * bool(rest))

    def headline(self, pulls: Sequence[int], commit: str) -> str:
        """Such as `replace 1, change 3 (#41, #43)`. Without pull requests it names the commit."""
        more = f" and {len(pulls) - _MOST_PULLS:,} more" if pulls[_MOST_PULLS:] else ""
        source = ", ".join(f"#{number}" for number in pulls[:_MOST_PULLS]) or commit[:7]
        return f"{self.tally} ({source}{more})"


def _tail(address: str) -> str:
    """The end of an address says the most, because its modules come first."""
    return address if len(address) <= _ADDRESS_CHARACTERS else f"…{address[1 - _ADDRESS_CHARACTERS :]}"
