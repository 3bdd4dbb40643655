"""Which member of a collection in the base became which in the head."""

from collections.abc import Mapping, Sequence

from plangate.source.blame.align import equal_pairs, rewritten_pairs
from plangate.source.blame.trace import Derived, Key, KeyPath, Mark, Trace, made_by


class Pairing:
    def __init__(self) -> None:
        self._pairs: dict[tuple[Trace, Trace], dict[Key, Key]] = {}
        self._lone: dict[tuple[Trace, Trace], list[Key]] = {}

    def keys(self, one: Trace, other: Trace) -> Mapping[Key, Key]:
        """For each key of one collection, that of the same member in the other."""
        if (one, other) not in self._pairs:
            pairs = self._pairs[one, other] = self._pair(made_by(one), made_by(other))
            self._pairs[other, one] = {theirs: ours for ours, theirs in pairs.items()}
        return self._pairs[one, other]

    def lone(self, one: Trace, other: Trace) -> list[Key]:
        """The keys, in order, of the members that the other collection lacks."""
        if (one, other) not in self._lone:
            paired = self.keys(one, other)
            self._lone[one, other] = [key for key in one.places() if key not in paired]
        return self._lone[one, other]

    def path(self, one: Trace, path: KeyPath, other: Trace) -> KeyPath:
        found: list[Key] = []
        for key in path:
            found.append(self.keys(one, other).get(key, Mark.GONE))
            one, other = one.member(key), other.member(found[-1])
        return tuple(found)

    def argument(self, one: Trace, position: int, other: Trace) -> int | None:
        """An argument keeps its position unless others were added or removed."""
        if len(one.inputs) == len(other.inputs):
            return position
        return _by_value(one.inputs, other.inputs).get(position)

    def _pair(self, one: Trace, other: Trace) -> dict[Key, Key]:
        if isinstance(one.value, Mapping) and isinstance(other.value, Mapping):
            return {key: key for key in one.value if key in other.value}
        if not isinstance(one.value, list) or not isinstance(other.value, list):
            return {}
        if isinstance(one, Derived) and isinstance(other, Derived) and _made_alike(one, other):
            made = {(row.input, row.path): key for key, row in other.rows.items()}
            origins = {
                key: (row.input, self.path(one.inputs[row.input], row.path, other.inputs[row.input]))
                for key, row in one.rows.items()
            }
            return {key: made[origin] for key, origin in origins.items() if origin in made}
        return dict(_by_value(one.value, other.value).items())


def _made_alike(one: Derived, other: Derived) -> bool:
    """If so, two members are the same when they come from the same input member, whatever their values."""
    same = one.label == other.label and len(one.inputs) == len(other.inputs)
    return same and all(side.inputs[0].is_collection for side in (one, other))


def _by_value(one: Sequence[Trace], other: Sequence[Trace]) -> dict[int, int]:
    equal = equal_pairs([trace.digest for trace in one], [trace.digest for trace in other])
    sizes = len(one), len(other)
    pairs = equal | rewritten_pairs(equal, sizes, lambda n: one[n].sketch, lambda n: other[n].sketch)
    # What stands where another stood is taken for its successor, however unlike it is.
    taken = set(pairs.values())
    for i in range(len(one)):
        j = pairs.get(i - 1, -2) + 1 if i else 0
        if i not in pairs and 0 <= j < len(other) and j not in taken:
            pairs[i] = j
            taken.add(j)
    return dict(sorted(pairs.items()))
