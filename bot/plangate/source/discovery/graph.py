"""Which roots read the outputs of which."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache, cached_property
from typing import NamedTuple

from msgspec.structs import replace

from plangate.config.settings import find_cycle
from plangate.source.discovery.found import Found
from plangate.source.discovery.indexed_tree import IndexedTree, reachable
from plangate.source.discovery.layout import Layout
from plangate.source.discovery.locations import StateLocation, locate
from plangate.source.discovery.patterns import ANY
from plangate.source.discovery.state_cache import state_facts
from plangate.source.discovery.state_facts import StateFacts, StateRead
from plangate.source.root import Root
from plangate.terraform.outputs import Read, ReadSite


class Gap(NamedTuple):
    """A read that gives no order."""

    where: str
    why: str


class _Edge(NamedTuple):
    source: str
    site: ReadSite
    outputs: tuple[str, ...] | None
    line: int = 1


def reads_states(indexed: IndexedTree, root: Root) -> bool:
    folders = indexed.reading_states
    return bool(folders) and not folders.isdisjoint([indexed.real_directory(root.dir), *root.modules])


def may_read(indexed: IndexedTree, found: Found) -> bool:
    return bool(found.place.unit and found.place.unit.takes) or reads_states(indexed, found.root)


class Graph:
    """It looks only at the roots that it is asked about, and at those that they wait for."""

    def __init__(self, layout: Layout, everything: Iterable[Found]) -> None:
        self._layout, self._indexed = layout, layout.indexed
        self._found = {each.root.name: each for each in everything}
        self._edges: dict[str, list[_Edge]] = {}
        self._gaps: list[Gap] = []
        self._cyclic: set[tuple[str, str]] = set()
        self._candidates = cache(self._find_candidates)

    def roots(self, names: Collection[str] | None = None) -> dict[str, Root]:
        """Those roots, or all, with their `reads`."""
        roots = {name: self._found[name].root for name in (self._found if names is None else names)}
        readers = [name for name in roots if may_read(self._indexed, self._found[name])]
        self._explore(readers)
        return roots | {name: replace(roots[name], reads=self._reads(name)) for name in readers}

    def gaps(self) -> list[Gap]:
        self.roots()
        return sorted(set(self._gaps))

    def links(self) -> set[tuple[str, str]]:
        """Each root with each that it depends on or reads, also where the read gives no order."""
        return {(name, used) for name, root in self.roots().items() for used in root.uses} | self._cyclic

    def _reads(self, reader: str) -> tuple[Read, ...]:
        by_source = defaultdict(list)
        for edge in self._edges[reader]:
            by_source[edge.source].append(edge)
        return tuple(
            Read(
                root=source,
                dir=self._found[source].root.dir,
                outputs=_union([edge.outputs for edge in edges]),
                sites=tuple({repr(edge.site): edge.site for edge in edges}.values()),
            )
            for source, edges in sorted(by_source.items())
        )

    def _explore(self, names: Iterable[str]) -> None:
        """A cycle through a root has only roots that it waits for, so the rest cannot alter its reads."""
        fresh: list[str] = []
        while pending := sorted(reachable(names, self._waits) & (self._found.keys() - self._edges.keys())):
            roots = [self._found[name].root for name in pending]
            facts = state_facts(self._indexed, [root for root in roots if reads_states(self._indexed, root)])
            for name in pending:
                found = self._found[name]
                self._edges[name] = [*self._taken(found), *self._matched(found, facts.get(name))]
            fresh += pending
            names = {edge.source for name in pending for edge in self._edges[name]}
        if find_cycle({name: self._waits(name) for name in reachable(fresh, self._waits)}):
            self._break_cycles(sorted(fresh))

    def _waits(self, name: str) -> list[str]:
        """With `after`, a root waits for all of an environment."""
        if name not in self._found:
            return self._environments.get(name, [])
        root = self._found[name].root
        read = (edge.source for edge in self._edges.get(name, ()))
        return [*root.depends_on, *(ANY + each for each in root.environment.after), *read]

    @cached_property
    def _environments(self) -> Mapping[str, list[str]]:
        """The roots of each, under a name that no root can have. `after` holds through an empty one too."""
        members: dict[str, list[str]] = defaultdict(list)
        for name, section in self._layout.settings.environments.items():
            members[ANY + name] += [ANY + each for each in section.values.get("after", ())]
        for name, found in self._found.items():
            members[ANY + found.root.environment.name].append(name)
        return members

    def _break_cycles(self, names: list[str]) -> None:
        """Adds the reads one by one, in the order of names, but for those that would close a cycle."""
        wanted = {name: self._edges.pop(name) for name in names}
        for name, edges in wanted.items():
            kept = self._edges[name] = []
            for edge in edges:
                if name not in reachable([edge.source], self._waits):
                    kept.append(edge)
                else:
                    self._cyclic.add((name, edge.source))
                    why = f"{name} reads {edge.source}, which waits for it, so this read gives no order."
                    self._gaps.append(Gap(f"{edge.site.path}:{edge.line}", why))

    def _taken(self, found: Found) -> Iterator[_Edge]:
        """A unit's `dependency` blocks."""
        for block in found.place.unit.takes if found.place.unit else ():
            directories = set(self._layout.units.directories(block.targets))
            for name in found.root.depends_on:
                if name in self._found and self._found[name].root.dir in directories:
                    yield _Edge(name, ReadSite(path=block.path, name=block.name), block.outputs)

    def _matched(self, found: Found, facts: StateFacts | None) -> Iterator[_Edge]:
        root, entry = found.root, found.place.entry
        gaps = []
        if facts and not facts.is_complete:
            gaps.append(Gap(root.dir, f"{root.name} is too large to tell whose states it reads."))
        for read in facts.reads if facts else ():
            location = locate(read.backend, dict(read.settings), read.workspace, root.dir)
            fitting = self._candidates(location)
            sources = [name for name in fitting if name in root.depends_on] if fitting[1:] else fitting
            if len(sources) != 1:
                gaps.append(Gap(f"{read.path}:{read.line}", _why(root, read, location, fitting)))
            elif sources != [root.name]:
                yield _Edge(sources[0], _site(read), read.outputs, read.line)
        if not (entry and "depends_on" in entry.values):
            self._gaps += gaps

    def _find_candidates(self, wanted: StateLocation) -> list[str]:
        """The roots that have this state, or else those that may have it."""
        if ANY in wanted.name:
            return []
        named = self._by_state_name.get((wanted.backend, wanted.name), [])
        if wanted.is_known and (exact := [name for name in named if self._locations[name] == wanted]):
            return exact
        return [name for name in named if wanted.may_share_store(self._locations[name])]

    @cached_property
    def _by_state_name(self) -> Mapping[tuple[str, str], list[str]]:
        names = defaultdict(list)
        for name, location in sorted(self._locations.items()):
            names[location.backend, location.name].append(name)
        return names

    @cached_property
    def _locations(self) -> Mapping[str, StateLocation]:
        facts = state_facts(
            self._indexed, [each.root for each in self._found.values() if each.computes_backend]
        )
        locations = {}
        for name, found in self._found.items():
            root, evaluated = found.root, facts.get(name, StateFacts()).backend
            settings = {
                key: evaluated.get(key, ANY) if value is None else value
                for key, value in found.settings.items()
            }
            locations[name] = locate(root.backend or "local", settings, root.run.workspace, root.dir)
        return locations


def _site(read: StateRead) -> ReadSite:
    return ReadSite(
        path=read.path,
        name=read.name,
        backend=read.backend,
        config={name: value for name, value in read.settings if ANY not in value},
        workspace=read.workspace,
    )


def _union(used: list[tuple[str, ...] | None]) -> tuple[str, ...] | None:
    return None if None in used else tuple(sorted({name for each in used for name in each or ()}))


def _why(root: Root, read: StateRead, location: StateLocation, fitting: list[str]) -> str:
    start = f'{root.name} reads the state "{read.name}", '
    if fitting:
        names = " or ".join(fitting[:3]) + " or others" * (len(fitting) > 3)
        return f"{start}which may be that of {names}. Name the right one in `depends_on`."
    if ANY in location.name:
        return f"{start}whose address cannot be worked out. Name its root in `depends_on`."
    return f"{start}which no root is known to have. Name its root in `depends_on`, or set that to []."
