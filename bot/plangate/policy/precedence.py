"""Which roots come before which, by `depends_on`, `after` and the outputs that they read."""

from collections.abc import Iterable, Mapping, Sequence, Set

from plangate.policy.plan import Plan
from plangate.source.discovery.indexed_tree import reachable
from plangate.source.root import Root


def goes_first(root: Root, roots: Mapping[str, Root], pending: Set[str], environments: Set[str]) -> set[str]:
    """Of the roots and environments that have something to apply, those that this root waits for."""
    return {*(environments & set(root.environment.after)), *(pending & ancestors(root, roots))}


def applied_before(root: Root, roots: Mapping[str, Root], changing: Set[str]) -> set[str]:
    """The directories of the roots that an earlier wave applies, given those that have something to apply."""
    above = ancestors(root, roots)
    return {
        other.dir
        for name, other in roots.items()
        if name in above or other.environment.name in root.environment.after
        if other.environment.apply != "never" and not changing.isdisjoint({name, *ancestors(other, roots)})
    }


def dependants(plans: Sequence[Plan], roots: Mapping[str, Root]) -> dict[str, list[str]]:
    """By root, those that depend on it directly, or read an output that its plan changes.

    A retired root has none, since all of them have gone before it (R8).
    """
    outputs = {plan.root.name: plan.outputs.changes for plan in plans if not plan.root.retired}
    found: dict[str, list[str]] = {}
    for name, root in roots.items():
        read = (each.root for each in root.reads if each.used(outputs.get(each.root, ())))
        for dependency in dict.fromkeys([*root.depends_on, *read]):
            if dependency in outputs:
                found.setdefault(dependency, []).append(name)
    return found


def ancestors(root: Root, roots: Mapping[str, Root]) -> set[str]:
    """Nothing waits for a retired root because it depends on it (R8)."""

    def above(name: str) -> Iterable[str]:
        return _staying(roots[name].depends_on, roots) if name in roots else ()

    return reachable(_staying(root.depends_on, roots), above)


def giving_way(held_back: Mapping[str, Iterable[str]], roots: Mapping[str, Root]) -> set[str]:
    """The retired roots that `after` passes over, because they wait for a root that it would hold (R8).

    `held_back` has, by retired root, the dependants that it waits for.
    """

    def awaited(name: str) -> list[str]:
        if (root := roots.get(name)) is None:
            return members.get(name, [])
        earlier = map(_whole, root.environment.after)
        return [*held_back.get(name, ()), *_staying(root.uses, roots), *earlier]

    members: dict[str, list[str]] = {}
    for name, root in roots.items() if held_back else ():
        members.setdefault(_whole(root.environment.name), []).append(name)
    return {name for name in held_back if _whole(roots[name].environment.name) in reachable([name], awaited)}


def _whole(environment: str) -> str:
    """A name for all roots of the environment, which no root can have."""
    return f"\0{environment}"


def _staying(names: Iterable[str], roots: Mapping[str, Root]) -> list[str]:
    return [name for name in names if not (name in roots and roots[name].retired)]
