"""Which roots wait for which."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import pairwise

from plangate.config.errors import Problem, quote, suggest
from plangate.config.settings import find_cycle
from plangate.source.discovery.layout import Layout, Place


class Order:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout

    def dependencies(self, place: Place) -> tuple[str, ...]:
        declared = [name for name in self._declared(place) if (place.name, name) not in self.cyclic]
        return tuple(dict.fromkeys([*self._listed(place), *declared]))

    def problems(self) -> Iterator[Problem]:
        places, lines = self._layout.places, {}
        for place in places.values():
            if place.entry and "depends_on" in place.entry.values:
                line = lines[place.name] = place.entry.lines["depends_on"]
                for name in place.entry.values["depends_on"]:
                    if not self._named(name, place):
                        yield Problem(line, f"No root is named {quote(name)}.{suggest(name, places, 0.4)}")
        cycle = find_cycle(self._waits()) if lines else []
        if involved := [lines[name] for name in cycle if name in lines]:
            yield Problem(min(involved), f"These wait for each other: {' -> '.join(cycle)}.")

    @cached_property
    def cyclic(self) -> Mapping[tuple[str, str], tuple[str, ...]]:
        """The units' own dependencies that would make a release wait for ever, each with its cycle."""
        waits, found = self._waits(), {}
        places = self._layout.places
        declared = {name: set(self._declared(place)) - {*waits[name]} for name, place in places.items()}
        while cycle := find_cycle({name: sorted({*waits[name], *declared.get(name, ())}) for name in waits}):
            edges = [(one, other) for one, other in pairwise(cycle) if other in declared.get(one, ())]
            if not edges:
                break
            guessed = [
                (one, other)
                for one, other in edges
                if other not in self._declared(places[one], guesses=False)
            ]
            for one, other in guessed or edges:
                declared[one].remove(other)
                found[one, other] = tuple(cycle)
        return found

    def _waits(self) -> dict[str, list[str]]:
        """What waits for what in the settings. With `after`, a root waits for all of an environment."""
        waits: dict[str, list[str]] = defaultdict(list)
        for name, place in self._layout.places.items():
            waits[name] += self._listed(place)
            waits[name] += [
                f"environment {each}" for each in self._layout.environment(place.environment).after
            ]
            waits[f"environment {place.environment}"].append(name)
        return waits

    def _listed(self, place: Place) -> list[str]:
        wanted = place.entry.values.get("depends_on", ()) if place.entry else ()
        return [name for each in wanted for name in self._named(each, place)]

    def _declared(self, place: Place, *, guesses: bool = True) -> list[str]:
        """The roots that a unit's own files name."""
        directories = self._layout.units.dependencies(place.unit, guesses=guesses) if place.unit else ()
        return [name for each in directories if each != place.dir for name in self._nearest(each, place)]

    def _named(self, name: str, dependant: Place) -> list[str]:
        directory, places = posixpath.normpath(name), self._layout.places
        if name in places and places[name] not in self._layout.siblings(directory):
            return [name]
        return self._nearest(directory, dependant)

    def _nearest(self, directory: str, dependant: Place) -> list[str]:
        """A directory with several roots stands for those in the same environment, or else for all."""
        there = self._layout.siblings(directory)
        near = [place for place in there if place.environment == dependant.environment and place != dependant]
        return [place.name for place in near or there]
