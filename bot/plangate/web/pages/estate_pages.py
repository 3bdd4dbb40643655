"""The pages about roots: Home, Repository, Root and Order."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from aiohttp import web

from plangate.policy.estate import FAILURES, Estate, Position
from plangate.policy.records import KnownRepository
from plangate.policy.releases.scheduling import Wait
from plangate.policy.subject import Kind
from plangate.policy.tasks import Task
from plangate.review.checks.command_lines import held
from plangate.review.checks.release_details import wait_reason
from plangate.review.markdown import code, link
from plangate.store.estates import estate_of, estates_and_tasks
from plangate.store.root_history import history
from plangate.web.pages import order_picture
from plangate.web.pages.state_labels import ENDINGS, LABELS, all_states, counted
from plangate.web.pages.viewer import Viewer
from plangate.web.pages.visit import RepositoryPage, Visit

ROOTS = 60
ROWS = 20
_SOURCES = {"pull": Kind.PULL, "release": Kind.RELEASE, "drift": Kind.DRIFT}


@dataclass(frozen=True)
class Lag:
    """How far some roots are behind the default branch."""

    roots: int
    since: float | None
    pulls: list[int]

    @classmethod
    def of(cls, positions: Iterable[Position]) -> "Lag":
        behind = [each for each in positions if each.is_behind]
        since = min(filter(None, (each.due_since for each in behind)), default=None)
        return cls(len(behind), since, sorted({number for each in behind for number in each.pulls}))


async def home(visit: Visit) -> web.Response:
    if (viewer := visit.viewer) is None:
        return visit.render("welcome")
    repositories = await viewer.repositories()
    found = await estates_and_tasks(visit.db, [each.id for each in repositories])
    mine = await asyncio.gather(*(_mine(viewer, each, found[each.id][1]) for each in repositories))
    tasks = [(each, task) for each, own in zip(repositories, mine, strict=True) for task in own]
    estates = [(each, found[each.id][0]) for each in repositories]
    failures = [(each, alike) for each, estate in estates for alike in _failures(estate)]
    return _render(
        visit,
        "home",
        tasks=visit.paged(sorted(tasks, key=lambda pair: pair[1].since), ROWS, "waiting"),
        failures=visit.paged(failures, ROWS, "failed"),
        estates=visit.paged(estates, ROWS),
    )


async def show_roots(visit: Visit, repository: KnownRepository) -> web.Response:
    estate = await estate_of(visit.db, repository.id)
    words, state, environment = (
        visit.asked("q").casefold().split(),
        visit.asked("state"),
        visit.asked("environment"),
    )
    matching = [
        each
        for each in estate.positions.values()
        if (not state or state in each.states) and environment in ("", each.root.environment.name)
        if all(
            word in f"{each.root.name} {each.root.dir} {each.root.environment.name}".casefold()
            for word in words
        )
    ]
    # The page is cut before it is grouped, so that the trouble of every environment is on the first.
    paged = visit.paged(matching, ROOTS)
    everything = _by_environment(estate.positions.values())
    return _render(
        visit,
        "roots",
        repository=repository,
        estate=estate,
        environments=dict(
            sorted(everything.items(), key=lambda e: (len(e[1][0].root.environment.after), e[0]))
        ),
        shown=_by_environment(paged.items),
        paged=paged,
        waits=_waits(visit, estate, [each.root.name for each in paged.items], most=1),
        environment_options=[(name, name) for name in sorted(everything)],
        state_options=[(each, label) for each, (_, label) in LABELS.items()],
    )


async def show_root(visit: Visit, repository: KnownRepository) -> web.Response:
    # A name can begin or end with a space, which `asked` would take off.
    name = visit.request.query.get("name", "")
    estate = await estate_of(visit.db, repository.id)
    pages = {each: _page_number(visit, each) for each in ("plans", "applies")}
    kind = _SOURCES.get(visit.asked("for"))
    past = await history(
        visit.db,
        repository.id,
        name,
        size=ROWS,
        kind=kind,
        skip_plans=(pages["plans"] - 1) * ROWS,
        skip_applies=(pages["applies"] - 1) * ROWS,
    )
    position, standing = estate.positions.get(name), estate.snapshot.standings.get(name)
    if not (position or standing or past.plans or past.applies):
        return visit.missing()
    return _render(
        visit,
        "root",
        repository=repository,
        estate=estate,
        name=name,
        position=position,
        standing=standing,
        waits=_waits(visit, estate, [name]),
        users=visit.paged(
            [each for each in estate.positions.values() if name in each.root.uses], ROWS, "users"
        ),
        past=past,
        pages=pages,
        rows=ROWS,
    )


async def show_order(visit: Visit, repository: KnownRepository) -> web.Response:
    estate = await estate_of(visit.db, repository.id)
    positions, focus, environment = estate.positions, visit.asked("root"), visit.asked("environment")
    if focus:
        wanted = order_picture.around(focus, positions) if focus in positions else []
    else:
        wanted = order_picture.worst_first(positions)
    wanted = [name for name in wanted if environment in ("", positions[name].root.environment.name)]
    return _render(
        visit,
        "order",
        repository=repository,
        estate=estate,
        picture=order_picture.draw(wanted, positions),
        wanted=len(wanted),
        sizes=order_picture,
        environment_options=[(name, name) for name in sorted(_by_environment(positions.values()))],
    )


async def _mine(viewer: Viewer, repository: KnownRepository, tasks: Sequence[Task]) -> list[Task]:
    """GitHub is asked about the viewer only where something waits."""
    if not tasks:
        return []
    person = await viewer.person(repository, {name for task in tasks for name in task.listed})
    return [task for task in tasks if task.is_for(person)]


def _waits(visit: Visit, estate: Estate, names: Iterable[str], most: int | None = None) -> dict[str, str]:
    """By root, what it waits for, as the apply check says it. It names at `most` so many stopped roots."""
    commits = f"{visit.github_url}/{estate.snapshot.repository.name}/commit"

    def worded(wait: Wait) -> str:
        shorter = replace(wait, set_aside=wait.set_aside[:most], held=wait.held[:most])
        reason = wait_reason(shorter, lambda commit: link(code(commit[:7]), f"{commits}/{commit}/checks"))
        return f"It is {reason}" if wait.hold else reason or "Nothing is in the way of its release."

    return {name: worded(wait) for name, wait in estate.waits(names).items()}


def _failures(estate: Estate) -> Iterable[list[Position]]:
    """Roots that failed alike in one release are one item."""
    alike = defaultdict(list)
    for each in estate.positions.values():
        if each.states[0] in FAILURES:
            alike[each.states[0], each.root.environment.name, each.release, each.ending].append(each)
    return alike.values()


def _by_environment(positions: Iterable[Position]) -> dict[str, list[Position]]:
    found: dict[str, list[Position]] = {}
    for each in positions:
        found.setdefault(each.root.environment.name, []).append(each)
    return found


def _page_number(visit: Visit, parameter: str) -> int:
    asked = visit.asked(parameter)
    return min(max(int(asked), 1), 10**9) if asked.isdecimal() else 1


def _render(visit: Visit, template: str, **values: object) -> web.Response:
    words = {"labels": LABELS, "endings": ENDINGS, "held": held}
    counts = {"lag_of": Lag.of, "all_states": all_states, "counted": counted}
    return visit.render(template, 200, **words, **counts, **values)


PAGES: dict[str, RepositoryPage] = {"": show_roots, "/root": show_root, "/order": show_order}
