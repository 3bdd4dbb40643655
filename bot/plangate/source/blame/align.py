"""Which items of one sequence became which of another. It serves both lines and list elements."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from difflib import SequenceMatcher

# Where a gap has more pairs than this, comparing them all would take too long.
_MAX_EQUAL_PAIRS = 250_000
_MAX_SIMILAR_PAIRS = 2_500


def equal_pairs(old: Sequence[Hashable], new: Sequence[Hashable]) -> dict[int, int]:
    """A patience diff. difflib alone is quadratic in the `}` lines of a large file."""
    pairs = {}
    gaps = [(0, len(old), 0, len(new))]
    while gaps:
        i, old_end, j, new_end = gaps.pop()
        while i < old_end and j < new_end and old[i] == new[j]:
            pairs[i] = j
            i, j = i + 1, j + 1
        while i < old_end and j < new_end and old[old_end - 1] == new[new_end - 1]:
            old_end, new_end = old_end - 1, new_end - 1
            pairs[old_end] = new_end
        left, right = old[i:old_end], new[j:new_end]
        if anchors := [(i + a, j + b) for a, b in _anchors(left, right)]:
            pairs.update(anchors)
            for a, b in [*anchors, (old_end, new_end)]:
                if i < a and j < b:
                    gaps.append((i, a, j, b))
                i, j = a + 1, b + 1
        elif 1 < len(left) * len(right) <= _MAX_EQUAL_PAIRS:
            for a, b, size in SequenceMatcher(None, left, right, autojunk=False).get_matching_blocks():
                pairs.update((i + a + n, j + b + n) for n in range(size))
    return dict(sorted(pairs.items()))


def _anchors(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[tuple[int, int]]:
    """The longest sequence of items that occur once on each side, and in the same order on both."""
    in_old, in_new = Counter(old), Counter(new)
    places = {item: j for j, item in enumerate(new) if in_new[item] == 1 == in_old[item]}
    ends: list[int] = []
    before: dict[int, tuple[int, int | None]] = {}
    for i, item in enumerate(old):
        if (j := places.get(item)) is not None:
            length = bisect_left(ends, j)
            before[j] = i, ends[length - 1] if length else None
            ends[length : length + 1] = [j]
    run, last = [], ends[-1] if ends else None
    while last is not None:
        run.append((before[last][0], last))
        last = before[last][1]
    return run[::-1]


def rewritten_pairs(
    equal: dict[int, int], sizes: tuple[int, int], old: Callable[[int], str], new: Callable[[int], str]
) -> dict[int, int]:
    """Between the equal items, those that were edited in place. `old` and `new` give an item's text."""
    pairs: dict[int, int] = {}
    i = j = 0
    for a, b in [*equal.items(), sizes]:
        if a - i == b - j:
            pairs.update(zip(range(i, a), range(j, b), strict=True))
        elif 0 < (a - i) * (b - j) <= _MAX_SIMILAR_PAIRS:
            pairs |= _most_alike({n: old(n) for n in range(i, a)}, {n: new(n) for n in range(j, b)})
        i, j = a + 1, b + 1
    return pairs


def _most_alike(old: dict[int, str], new: dict[int, str]) -> dict[int, int]:
    def shingles(text: str) -> set[str]:
        return {text[n : n + 2] for n in range(len(text) - 1)}

    left, right = ({n: shingles(text) for n, text in side.items()} for side in (old, new))
    scores = [(len(a & b) / (len(a | b) or 1), i, j) for i, a in left.items() for j, b in right.items()]
    pairs: dict[int, int] = {}
    for score, i, j in sorted(scores, key=lambda scored: -scored[0]):
        if score >= 0.4 and i not in pairs and j not in pairs.values():
            pairs[i] = j
    return pairs
