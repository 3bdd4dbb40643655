"""Laying out roots on a grid: a band for each environment, and a column for each step of the order."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from itertools import chain, pairwise, zip_longest
from posixpath import commonprefix
from statistics import fmean

from plangate.config.rules import Environment
from plangate.policy.estate import Position

MOST_NODES = 120
WIDTH, HEIGHT = 184, 44
_ACROSS, _DOWN = WIDTH + 44, HEIGHT + 14
_MARGIN, _PADDING, _HEADING, _BETWEEN = 36, 14, 44, 14
_LEAST_COLUMNS = 4
_CHARACTERS = 22


@dataclass(frozen=True)
class Node:
    position: Position
    label: str
    x: int
    y: int


@dataclass
class Band:
    environment: Environment
    # Those that it follows directly.
    after: list[str]
    left_out: list[Position]
    x: int
    y: int
    height: int = 0
    nodes: list[Node] = field(default_factory=list)


@dataclass(frozen=True)
class Picture:
    bands: list[Band]
    # Each is its kind, which is `depends`, `reads` or `after`, and an SVG path.
    arrows: list[tuple[str, str]]
    width: int
    height: int


def around(name: str, positions: Mapping[str, Position]) -> list[str]:
    """A root, all that it comes after and all that come after it, nearest first."""
    users = defaultdict(list)
    for user, each in positions.items():
        for used in each.root.uses:
            users[used].append(user)
    sources = {user: sorted(each.root.uses & positions.keys()) for user, each in positions.items()}
    return list(dict.fromkeys([name, *_in_turns([_outwards(name, sources), _outwards(name, users)])]))


def worst_first(positions: Mapping[str, Position]) -> list[str]:
    """Environments take turns, so that each is drawn, and a root brings along those that it uses."""
    environments = defaultdict(list)
    for name, each in positions.items():
        environments[each.root.environment.name].append(name)
    ranked = _in_turns(list(environments.values()))
    with_sources = (each for name in ranked for each in (name, *sorted(positions[name].root.uses)))
    return [name for name in dict.fromkeys(with_sources) if name in positions]


def draw(wanted: Sequence[str], positions: Mapping[str, Position]) -> Picture:
    """It has the first of the wanted roots, as many as can be read."""
    drawn = {name: positions[name] for name in sorted(wanted[:MOST_NODES])}
    uses = {name: each.root.uses & drawn.keys() for name, each in drawn.items()}
    steps, linked = _steps(uses), {each for name in uses if uses[name] for each in (name, *uses[name])}
    columns = max(_LEAST_COLUMNS, 1 + max(steps.values(), default=0))
    environments = {each.root.environment.name: each.root.environment for each in drawn.values()}
    bands: dict[str, Band] = {}
    nodes: dict[str, Node] = {}
    top = 1
    # `after` is transitive, so an environment has more of those than any that it follows.
    for home in sorted(environments.values(), key=lambda each: (len(each.after), each.name)):
        names = [name for name, each in drawn.items() if each.root.environment.name == home.name]
        rest = [positions[n] for n in wanted[MOST_NODES:] if positions[n].root.environment.name == home.name]
        implied = {
            each for earlier in home.after if earlier in bands for each in bands[earlier].environment.after
        }
        band = bands[home.name] = Band(home, [e for e in home.after if e not in implied], rest, _MARGIN, top)
        folder = commonprefix(names).rpartition("/")[0]
        for name, (column, row) in _cells(names, linked, uses, steps, columns).items():
            label = name.removeprefix(f"{folder}/")
            label = label if len(label) <= _CHARACTERS else f"…{label[1 - _CHARACTERS :]}"
            x, y = _MARGIN + _PADDING + column * _ACROSS, top + _HEADING + row * _DOWN
            nodes[name] = Node(drawn[name], label, x, y)
            band.nodes.append(nodes[name])
        band.height = max(node.y for node in band.nodes) + _DOWN + 24 * bool(rest) - top
        top += band.height + _BETWEEN
    arrows = [
        ("depends" if used in drawn[name].root.depends_on else "reads", _link(nodes[used], nodes[name]))
        for name in drawn
        for used in sorted(uses[name])
    ]
    arrows += [
        ("after", _follow(bands[e], band)) for band in bands.values() for e in band.after if e in bands
    ]
    return Picture(
        list(bands.values()), arrows, _MARGIN + 2 * _PADDING + (columns - 1) * _ACROSS + WIDTH, top
    )


def _outwards(start: str, neighbours: Mapping[str, Sequence[str]]) -> list[str]:
    found, seen = [start], {start}
    for name in found:
        found += [each for each in neighbours[name] if each not in seen]
        seen.update(neighbours[name])
    return found


def _in_turns(lists: Sequence[Sequence[str]]) -> Iterator[str]:
    return filter(None, chain.from_iterable(zip_longest(*lists)))


def _steps(uses: Mapping[str, Collection[str]]) -> dict[str, int]:
    """Invalid settings can have a cycle, whose roots are then left in the first column."""
    sorter, steps = TopologicalSorter(uses), dict.fromkeys(uses, 0)
    with suppress(CycleError):
        sorter.prepare()
    for step, ready in enumerate(iter(sorter.get_ready, ())):
        steps |= dict.fromkeys(ready, step)
        sorter.done(*ready)
    return steps


def _cells(
    names: Sequence[str],
    linked: Collection[str],
    uses: Mapping[str, Collection[str]],
    steps: Mapping[str, int],
    columns: int,
) -> dict[str, tuple[int, int]]:
    """Gives columns and rows. A root stays level with those that it uses. Lone roots come last."""
    cells: dict[str, tuple[int, int]] = {}
    for column in range(columns):
        here = (name for name in names if name in linked and steps[name] == column)
        levels = [(fmean([cells[e][1] for e in uses[name] if e in cells] or [0]), name) for name in here]
        row = -1
        for level, name in sorted(levels):
            row = max(row + 1, int(level))
            cells[name] = column, row
    first = 1 + max((row for _, row in cells.values()), default=-1)
    alone = enumerate(name for name in names if name not in linked)
    return cells | {name: (n % _LEAST_COLUMNS, first + n // _LEAST_COLUMNS) for n, name in alone}


def _link(source: Node, target: Node) -> str:
    """An arrow that skips a column runs in the gap above its target's row, and so behind no other root."""
    stops = [(source.x + WIDTH, source.y + HEIGHT // 2)]
    if target.x - source.x > _ACROSS:
        gap = target.y - (_DOWN - HEIGHT) // 2
        stops += [(source.x + _ACROSS, gap), (target.x - _ACROSS + WIDTH, gap)]
    stops.append((target.x - 8, target.y + HEIGHT // 2))
    curves = (f"C{(a + x) // 2} {b} {(a + x) // 2} {y} {x} {y}" for (a, b), (x, y) in pairwise(stops))
    return f"M{stops[0][0]} {stops[0][1]}{''.join(curves)}h7"


def _follow(earlier: Band, later: Band) -> str:
    is_next = earlier.y + earlier.height + _BETWEEN == later.y
    lane = _MARGIN - (18 if is_next else 30)
    return f"M{_MARGIN} {earlier.y + earlier.height - 22}H{lane}V{later.y + 22}H{_MARGIN - 1}"
