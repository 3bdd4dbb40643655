"""The roots that a change reaches, under rules that the change itself cannot alter (P3)."""

from collections.abc import Callable, Hashable, Iterator
from functools import cached_property
from itertools import count
from typing import NamedTuple

from msgspec.structs import replace

from plangate.config.errors import Problem, SettingsError
from plangate.config.settings import Settings
from plangate.source.discovery.inputs import Group, named_files
from plangate.source.discovery.layout import Layout, Place
from plangate.source.discovery.patterns import within
from plangate.source.discovery.reach import Reach
from plangate.source.discovery.snapshot import Snapshot
from plangate.source.discovery.state import are_apart
from plangate.source.discovery.survey import Found, Survey
from plangate.source.git.tree import Tree
from plangate.source.root import Root, Selected

MAX_CHANGED_ROOTS = 10_000


class Reached(NamedTuple):
    selected: Selected
    files: Group


class _Pair(NamedTuple):
    """One root on both sides of the change. `new` already has the trusted rules."""

    old: Place | None
    new: Place


def select(
    base: Tree, merge: Tree, trusted: Settings, proposed: Settings, *, strict: bool = True
) -> list[Selected]:
    """Names are unique, deleted roots' too. With `strict`, raises where `proposed` does not fit `merge`."""
    return [each.selected for each in compare(base, merge, trusted, proposed, strict=strict)]


def compare(
    base: Tree, merge: Tree, trusted: Settings, proposed: Settings, *, strict: bool = True
) -> list[Reached]:
    change = _Change(Snapshot(base), merge, trusted, proposed)
    if strict:
        change.after.check()
    return change.reached()


def everything(tree: Tree, settings: Settings, warn: Callable[[str], None] | None = None) -> list[Reached]:
    """All roots, each with the reason that it is one."""
    survey = Survey(Layout.of(Snapshot(tree), settings))
    survey.check()
    if warn:
        for file, text in survey.warnings():
            warn(f"{file}: Warning: {text}")
    places = survey.layout.places.values()
    return [
        Reached(Selected(root=found.root, why=survey.layout.reason(place)), found.files)
        for place, found in zip(places, survey.describe(places), strict=True)
    ]


class _Change:
    def __init__(self, base: Snapshot, merged: Tree, trusted: Settings, proposed: Settings) -> None:
        merge, self.changed = base.changed_to(merged)
        self.before = Survey(Layout.of(base, trusted))
        self.after = Survey(Layout.of(merge, proposed))
        self.rules = self.before.layout
        if (
            trusted == proposed
            and not (self.rules.nx or self.after.layout.nx or base.terragrunt)
            and merge.is_laid_out_like(base)
        ):
            self.after.layout.places = self.rules.places
        # The merge result as the trusted rules see it.
        self.kept = self.after.layout
        self._relisted = trusted != proposed
        if self._relisted or _nx_rules(self.rules) != _nx_rules(self.kept):
            self.kept = Layout(merge, trusted, self.rules.nx and self.rules.nx.applied_to(merge))

    def reached(self) -> list[Reached]:
        pairs, gone = self._pairs()
        olds = self.before.describe([pair.old for pair in pairs if pair.old] + gone)
        before = {each.root.name: each for each in olds}
        news = self.after.describe([pair.new for pair in pairs], self.rules)

        live: list[Reached] = []
        orphans = {place.name: self._why_gone(place) for place in gone}
        for pair, new in zip(pairs, news, strict=True):
            old = before[pair.old.name] if pair.old else None
            if old and (
                _leaves_state_behind(old.root, new.root, self._is_unreadable(pair.new)) or _is_rekeyed(pair)
            ):
                orphans[old.root.name] = "it now uses another state, which leaves this one behind"
            if owner := self._owner(new.root, old):
                old, new = owner, self._adopted(pair.new, owner.root)
            if why := self._why(old, new):
                live.append(Reached(Selected(root=new.root, why=why), new.files))
        if len(live) > MAX_CHANGED_ROOTS:
            found = f"This change reaches {len(live):,} roots, and the limit is {MAX_CHANGED_ROOTS:,}."
            fix = "Split it, such as by moving roots to a new copy of a module in steps."
            raise SettingsError(self.after.layout.settings.path, [Problem(1, f"{found} {fix}")])

        # A root that only the trusted rules still find does not keep its state in use.
        states = self._states_after() if any(before[name].root.state for name in orphans) else set()
        deleted = [
            Reached(Selected(root=before[name].root, why=why, deleted=True), before[name].files)
            for name, why in orphans.items()
            if before[name].root.state not in states
        ]
        return _uniquely_named(live + deleted)

    def _pairs(self) -> tuple[list[_Pair], list[Place]]:
        """The roots to plan if their inputs differ, and those that nobody will plan after the merge."""
        matched, left, added = _match(self.rules, self.after.layout)
        reach = Reach(self.before.snapshot, self.after.snapshot, self.changed, self.rules.places.values())
        pairs = [
            _Pair(old, self._governed(new, old))
            for old, new in matched
            if old != new or reach.may_alter(old) or (self._relisted and new.entry)
        ]
        pairs += [_Pair(None, self._governed(new, self._rules_for_new(new))) for new in added]
        gone = []
        for old in left:
            kept = next((place for place in self.kept.siblings(old.dir) if place.entry == old.entry), None)
            # It cannot be planned without its var files. One that never was in git is written by a hook.
            needed = filter(self.before.snapshot.file, named_files(old))
            if kept and all(map(self.after.snapshot.file, needed)):
                pairs.append(_Pair(old, self._governed(kept, old)))
                if old.dir not in self.before.snapshot.with_backend and not old.unit:
                    continue
            gone.append(old)
        for place in self.kept.places.values() if self.kept is not self.after.layout else ():
            if not self.rules.siblings(place.dir) and not self.after.layout.siblings(place.dir):
                pairs.append(_Pair(None, self._governed(place, self._rules_for_new(place))))
        return pairs, gone

    def _governed(self, new: Place, old: Place) -> Place:
        """What to plan comes from `new`, and the rules from `old`. Inputs can only grow."""
        plan, rules = new.options, old.options
        run = replace(
            rules.run,
            workspace=plan.run.workspace,
            var_files=plan.run.var_files,
            backend_config=plan.run.backend_config,
        )
        include = _both(plan.include, rules.include)
        exclude = tuple(pattern for pattern in rules.exclude if pattern in plan.exclude)
        return replace(
            new,
            environment=old.environment,
            options=replace(
                rules,
                tool=plan.tool,
                version=plan.version,
                terragrunt=plan.terragrunt,
                terragrunt_version=plan.terragrunt_version,
                run=run,
                include=include,
                exclude=exclude,
            ),
            shared=_both(new.shared, old.shared),
            projects=_both(new.projects, old.projects),
        )

    def _rules_for_new(self, new: Place) -> Place:
        """A new root may name its environment where no trusted rule does, but not say what that means."""
        listed = next((place for place in self.kept.siblings(new.dir) if place.entry), None)
        if self.rules.siblings(new.dir):
            name, entry = new.environment, None
        elif listed:
            name, entry = listed.environment, listed.entry
        else:
            name, entry = self.kept.environment_of(new.dir) or new.environment, None
        name = self._known_as(name)
        options = self.rules.options(name, entry)
        # It has no earlier inputs for an exclusion to hide.
        return replace(new, environment=name, options=replace(options, exclude=new.options.exclude))

    def _known_as(self, name: str) -> str:
        """A new name for a GitHub environment that is in use would get its credentials without its rules."""
        known = self.rules.environment_names()
        if name in known:
            return name
        # GitHub ignores case in these names.
        stem = (self.rules.environment(name).github_environment or "").lower()
        shared_by_all = (self.rules.environment("").github_environment or "").lower()
        for other in known:
            same_stem = stem == (self.rules.environment(other).github_environment or "").lower()
            if other.lower() == name.lower() or (same_stem and stem != shared_by_all):
                return other
        return name

    def _owner(self, new: Root, old: Found | None) -> Found | None:
        """The other root whose state this one takes over. Its rules stay with the state."""
        if new.state is None or (old and old.root.state == new.state):
            return None
        return self._owners.get(new.state)

    @cached_property
    def _owners(self) -> dict[str | None, Found]:
        return {found.root.state: found for found in self.before.describe(self.rules.places.values())}

    def _adopted(self, place: Place, owner: Root) -> Found:
        return self.after.describe([self._governed(place, self.rules.places[owner.name])], self.rules)[0]

    def _states_after(self) -> set[str]:
        everything = self.after.describe(self.after.layout.places.values())
        return {found.root.state for found in everything if found.root.state}

    def _why(self, old: Found | None, new: Found) -> str | None:
        if old is None:
            return "it is new"
        was, now = old.root, new.root
        if was.dir != now.dir:
            stays = self.after.layout.siblings(was.dir)
            return f"it uses the state of {was.name}" if stays else f"it moved from {was.dir}"
        if was.inputs == now.inputs:
            return None if was.name == now.name else f"it was named {was.name}"
        old_files, new_files = old.files, new.files
        if changed := self.changed & (old_files | new_files):
            first = min(changed, key=lambda path: (not within(path, now.dir), path))
            verb = "changed" if first in self.before.snapshot.files else "was added"
            verb = verb if first in self.after.snapshot.files else "was removed"
            return f"{first} {verb}" + (f", and {len(changed) - 1} more" if len(changed) > 1 else "")
        differences = {
            "tool": was.tool != now.tool,
            "version": was.version != now.version,
            "Terragrunt": was.terragrunt != now.terragrunt,
            "workspace": was.run.workspace != now.run.workspace,
            "var_files": was.run.var_files != now.run.var_files,
            "backend_config": was.run.backend_config != now.run.backend_config,
        }
        return f"its {next((name for name, differs in differences.items() if differs), 'inputs')} changed"

    def _why_gone(self, place: Place) -> str:
        merge, units = self.after.snapshot, self.after.layout.units
        if place.dir in units.facts and (why := units.why_no_unit(place.dir)):
            return why
        if (real := merge.resolve(place.dir)[0]) in merge.folders or real in merge.terragrunt:
            return "it is no longer a root"
        return "its configuration was removed"

    def _is_unreadable(self, place: Place) -> bool:
        merge = self.after.snapshot
        if place.unit and place.unit.unreadable:
            return True
        return any(merge.facts[path].unreadable for path in merge.folders.get(place.dir, ()))


_KEYS: list[Callable[[Place], Hashable]] = [
    lambda place: (
        place.options.run.workspace,
        place.options.run.backend_config,
        place.options.run.var_files,
        place.environment,
    ),
    lambda place: (
        place.options.run.workspace,
        place.options.run.backend_config,
        place.options.run.var_files,
    ),
    lambda place: (place.options.run.workspace, place.options.run.backend_config),
    lambda place: place.environment,
    lambda place: None,
]


def _match(olds: Layout, news: Layout) -> tuple[list[tuple[Place, Place]], list[Place], list[Place]]:
    """The pairs, and the rest of each side. Names are no guide, since a change can give any root any name."""
    if olds.places == news.places:
        return [(place, place) for place in olds.places.values()], [], []
    pairs: list[tuple[Place, Place]] = []
    left, added = [], []
    for directory in sorted({place.dir for side in (olds, news) for place in side.places.values()}):
        before, after = list(olds.siblings(directory)), list(news.siblings(directory))
        pairs += _take_alike(before, after)
        left += before
        added += after
    return pairs, left, added


def _take_alike(before: list[Place], after: list[Place]) -> Iterator[tuple[Place, Place]]:
    for rank, key in enumerate(_KEYS):
        for old in list(before):
            # What is found in a directory once its item is removed does not stand in for another workspace.
            alike = (
                new for new in after if key(new) == key(old) and (rank < 3 or new.entry or not old.entry)
            )
            if new := next(alike, None):
                before.remove(old)
                after.remove(new)
                yield old, new


def _leaves_state_behind(old: Root, new: Root, is_unreadable: bool) -> bool:
    """A state whose address is no longer known counts as another, unless a syntax error is why."""
    if not old.backend or (old.backend == "local" and not old.state):
        return False
    if old.run.workspace != new.run.workspace:
        return True
    if not new.state and is_unreadable:
        return False
    return old.backend != new.backend or old.state not in (None, new.state)


def _is_rekeyed(pair: _Pair) -> bool:
    """A unit's bucket is often named after the account, which leaves only a part of its address known."""
    old, new = (place.unit.backend if place and place.unit else None for place in pair)
    return bool(old and new and are_apart(old, new))


def _nx_rules(layout: Layout) -> object:
    return layout.nx and (layout.nx.plugins, layout.nx.projects)


def _both(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(first + second))


def _uniquely_named(reached: list[Reached]) -> list[Reached]:
    named: dict[str, Reached] = {}
    for each in reached:
        name = plain = each.selected.root.name
        for number in count(1):
            if name not in named:
                break
            name = f"{plain} (before)" if number == 1 else f"{plain} (before {number})"
        root = replace(each.selected.root, name=name)
        named[name] = each._replace(selected=replace(each.selected, root=root))
    return [named[name] for name in sorted(named)]
