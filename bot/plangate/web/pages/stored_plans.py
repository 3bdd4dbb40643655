"""The plans of one page: which roots it has, which of their items are asked for, and reading just those."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import NamedTuple, Self

import msgspec
from aiohttp import web
from msgspec.structs import replace

from plangate.policy.plan import Masking, Plan
from plangate.policy.records import KnownRepository
from plangate.policy.snapshot import Surveyed
from plangate.review.checks.page_heading import HEADING, Heading, Named
from plangate.review.report import whole_plan
from plangate.review.report.model import RootReview
from plangate.review.report.page_lines import Links
from plangate.review.report.root_review import review_untraced
from plangate.review.report.whole_plan import Item, Key, RootIndex
from plangate.store import page_parts, plan_records, reports
from plangate.terraform.report import Report
from plangate.web.pages.visit import Paged, Visit

DESTRUCTIVE = ("delete", "replace", "forget")
# The kinds of items in each section, in the order of the page.
SECTIONS = {
    "Destruction": DESTRUCTIVE,
    "Errors and denials": ("error", "denial"),
    "Other changes": ("update", "create", "invoke", "import", "move", "read", "output"),
    "Warnings": ("warning",),
    "Scanners and cost": ("section",),
    "Changed outside of the configuration": ("drift",),
}
_SECTION_OF = {kind: section for section, kinds in SECTIONS.items() for kind in kinds}
_KINDS = tuple(_SECTION_OF)
_MESSAGES = ("error", "denial", "warning", "section")
_UNRANKED = (2, 1, 1, 99)


@dataclass
class ShownRoot:
    named: Named
    # None while its plan cannot be read. `basis` names the part that it is in.
    index: RootIndex | None = None
    basis: str = ""
    # Its plan has values that today's settings would hide.
    veiled: bool = False

    @cached_property
    def kinds(self) -> Counter[str]:
        """How many items it has of each kind."""
        return Counter(key.kind for key in self.index.keys) if self.index else Counter()


class Found(NamedTuple):
    root: ShownRoot
    key: Key
    place: int

    @property
    def section(self) -> str:
        return _SECTION_OF[self.key.kind]


@dataclass
class StoredPlans:
    visit: Visit
    repository: KnownRepository
    page: str
    heading: Heading
    # By plan, each with the basis of the part that it is in.
    indexed: dict[str, tuple[RootIndex, str]]
    # The plans were not stored with their causes, and are read from their reports.
    untraced: bool = False
    reported: dict[str, Plan] = field(default_factory=dict)
    links: Links = field(default_factory=Links)
    # Worst first.
    roots: list[ShownRoot] = field(default_factory=list)

    @classmethod
    async def load(cls, visit: Visit, repository: KnownRepository, page: str) -> Self:
        parts = await page_parts.first_pieces(visit.db, repository.id, page)
        own = parts.pop(HEADING, None)
        heading = msgspec.json.decode(own[1], type=Heading) if own else Heading()
        indexed = {
            index.plan: (index, basis)
            for basis, data in parts.values()
            for index in whole_plan.index_in(data)
        }
        return cls(visit, repository, page, heading, indexed)

    async def use_reports(self, plans: Sequence[Plan], commit: str) -> None:
        self.links = Links(head=f"{self.visit.github_url}/{self.repository.name}/blob/{commit}")
        self.reported, self.indexed = {plan.id: plan for plan in plans}, {}
        async for plan, review, items in self._from_reports(list(self.reported)):
            keys = [key for key, _ in items]
            self.indexed[plan.id] = whole_plan.index_of(plan.id, plan.root, review, keys), plan.id
        named = tuple(Named(plan.root.name, plan.root.environment.name, plan.id) for plan in plans)
        self.heading, self.untraced = replace(self.heading, roots=self.heading.roots or named), True

    async def arrange(self, *, is_open: bool) -> None:
        """A part may still have a superseded plan, so only those that the heading names count."""
        roots = [ShownRoot(each, *self.indexed.get(each.plan or "", ())) for each in self.heading.roots or ()]
        self.roots = sorted(roots, key=lambda root: root.index.rank if root.index else _UNRANKED)
        await self._veil(is_open)

    async def _veil(self, is_open: bool) -> None:
        """A pass still judges the plan of a root that an open pull request adds."""
        survey = await plan_records.survey(self.visit.db, self.repository.id)
        survey = survey or Surveyed((), usual_masking={"": Masking(self.repository.public)})
        today = {root.name: Masking.of(root) for root in survey.roots}
        for root in self.roots:
            name, environment = root.named.name, root.named.environment
            others = () if is_open and today else survey.masking_without(name, environment)
            wanted = [today[name]] if name in today else others
            root.veiled = any(root.index and not root.index.masking.covers(each) for each in wanted)

    @property
    def quotes_veiled(self) -> bool:
        """Whether the check's words may repeat a message that has values which are now to be hidden."""
        veiled = [root for root in self.roots if root.veiled and root.index]
        messages = (kind in _MESSAGES for root in veiled for kind in root.kinds)
        return bool(veiled) and (self.heading.stage == "failed" or any(messages))

    def counts(self) -> dict[str, int]:
        counted = Counter[str]()
        for root in self.roots:
            counted.update(root.kinds)
        return {kind: counted[kind] for kind in _KINDS if counted[kind]}

    def chosen_roots(self) -> list[ShownRoot]:
        """A root's whole name stands for that root alone."""
        name, environment = self.visit.asked("root"), self.visit.asked("environment")
        roots = [root for root in self.roots if environment in ("", root.named.environment)]
        exact = [root for root in roots if root.named.name == name]
        return exact or [root for root in roots if name.lower() in root.named.name.lower()]

    def chosen(self, unreviewed: Mapping[str, set[str]], size: int) -> Paged[Found]:
        """The items are gone through twice, to count them and to take one page, so that no more are held."""
        address, action = self.visit.asked("address").lower(), self.visit.asked("action")
        kinds = {"": _KINDS, "unreviewed": _KINDS, "destructive": DESTRUCTIVE}.get(action, (action,))
        roots = self.chosen_roots()

        def matching() -> Iterator[Found]:
            for each in self.items(roots, kinds):
                fits = action != "unreviewed" or each.key.digest in unreviewed.get(each.root.named.name, ())
                if fits and address in each.key.address.lower():
                    yield each

        is_searched = address or action == "unreviewed"
        total = sum(1 for _ in matching()) if is_searched else self.count(roots, kinds)
        paged = self.visit.paged(range(total), size)
        shown = islice(matching(), (paged.number - 1) * size, paged.number * size)
        return Paged(list(shown), total, paged.number, paged.pages)

    def count(self, roots: Sequence[ShownRoot], kinds: Collection[str]) -> int:
        return sum(count for root in roots for kind, count in root.kinds.items() if kind in kinds)

    def items(self, roots: Sequence[ShownRoot], kinds: Collection[str]) -> Iterator[Found]:
        for section in SECTIONS.values():
            wanted = {kind for kind in section if kind in kinds}
            for root in roots:
                if root.index and not wanted.isdisjoint(root.kinds):
                    keys = enumerate(root.index.keys, root.index.start)
                    yield from (Found(root, key, place) for place, key in keys if key.kind in wanted)

    async def read(self, found: Sequence[Found]) -> list[Item]:
        if self.untraced:
            return await self._read_untraced(found)
        places: dict[tuple[str, int], list[int]] = defaultdict(list)
        for each in found:
            places[each.root.basis, whole_plan.batch_of(each.place)].append(each.place)
        read: dict[tuple[str, int], Item] = {}
        async for basis, number, data in page_parts.pieces(
            self.visit.db, self.repository.id, self.page, list(places)
        ):
            read |= {(basis, at): item for at, item in whole_plan.items_in(data, places[basis, number])}
        if len(read) < len(found):
            # A pass has replaced the plans since their index was read.
            raise web.HTTPFound(self.visit.here())
        return [read[each.root.basis, each.place] for each in found]

    async def _read_untraced(self, found: Sequence[Found]) -> list[Item]:
        wanted, read = [(each.root.basis, each.place) for each in found], dict[tuple[str, int], Item]()
        async for plan, _, items in self._from_reports(list({plan for plan, _ in wanted})):
            read |= {(id, place): items[place][1] for id, place in wanted if id == plan.id}
        return [read[each] for each in wanted]

    async def _from_reports(
        self, ids: Sequence[str]
    ) -> AsyncIterator[tuple[Plan, RootReview, list[tuple[Key, Item]]]]:
        def unpack(plan: Plan, data: bytes) -> tuple[Plan, RootReview, list[tuple[Key, Item]]]:
            review = review_untraced(msgspec.json.decode(data, type=Report), plan.root, plan.upcoming)
            return plan, review, list(whole_plan.items(review, self.links))

        async for id, data in reports.each(self.visit.db, ids):
            yield await asyncio.to_thread(unpack, self.reported[id], data)
