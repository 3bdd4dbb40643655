"""The roots that stay, and still depend on one that is retired (R8)."""

from collections import defaultdict
from collections.abc import Collection

from plangate.source.discovery.order import Order
from plangate.source.discovery.survey import Survey


def still_needed(survey: Survey) -> dict[str, set[str]]:
    """By retired root. A dependency that would close a cycle gives no order, but counts here."""
    retired = _retired(survey)
    if not retired:
        return {}
    links = {*survey.graph.links(), *Order(survey.layout).cyclic}
    found = defaultdict(set)
    for dependant, dependency in links:
        if dependency in retired and dependant not in retired:
            found[dependency].add(dependant)
    return dict(found)


def _retired(survey: Survey) -> Collection[str]:
    if not any(entry.values.get("destroy") for entry in survey.layout.settings.roots):
        return ()
    return {name for name, place in survey.layout.places.items() if place.options.run.destroy}
