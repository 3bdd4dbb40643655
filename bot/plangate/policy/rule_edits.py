"""Which rules a pull request edits, and whose approvers must acknowledge that (P3)."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from plangate.config.rules import Environment
from plangate.source.rule_values import Rules, Value
from plangate.source.rulebook import RootRules, Rulebook, Sides


class Edited(StrEnum):
    # `key` goes from `before` to `after`. Each is one value or a list in order, and empty where not set.
    VALUE = "value"
    # The list `key`, whose order means nothing, loses `before` and gains `after`.
    LIST = "list"
    # The entry `key` of `env_vars`. Each side has the name where it is set, and never the value.
    VARIABLE = "variable"
    # The roots `names` move from the environment in `before` to the one in `after`.
    MOVE = "move"
    # `after` is empty where the file is deleted.
    WORKFLOW = "workflow"
    # In the directory `key`, the files that differ: those that are there `before`, and those `after`.
    POLICIES = "policies"


class Scope(StrEnum):
    # The edit holds everywhere, except in the environments in `names`.
    REPOSITORY = "repository"
    ENVIRONMENTS = "environments"
    ROOTS = "roots"


@dataclass(frozen=True, kw_only=True)
class RuleEdit:
    edited: Edited
    key: str = ""
    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    scope: Scope = Scope.REPOSITORY
    names: tuple[str, ...] = ()
    # The approvers of these environments of the default branch must acknowledge it. There is at least one.
    environments: tuple[Environment, ...]
    # It stays the same for as long as the edit does, so that an acknowledgement outlives a push.
    digest: str


class _Step(NamedTuple):
    """What happens to one key. It is equal wherever the same happens."""

    key: str
    edited: Edited
    before: tuple[str, ...]
    after: tuple[str, ...]


def rule_edits(book: Rulebook) -> tuple[RuleEdit, ...]:
    return (*_of_files(book), *_moves(book), *_of_environments(book), *_of_roots(book))


def _of_files(book: Rulebook) -> Iterator[RuleEdit]:
    if book.workflow:
        yield RuleEdit(
            edited=Edited.WORKFLOW,
            before=("workflow",) if book.workflow.before else (),
            after=("workflow",) if book.workflow.after else (),
            environments=book.in_use,
            digest=_digest(Edited.WORKFLOW, book.workflow),
        )
    for directory, environments, files in book.policies:
        yield RuleEdit(
            edited=Edited.POLICIES,
            key=directory,
            before=tuple(path for path, contents in files.items() if contents.before),
            after=tuple(path for path, contents in files.items() if contents.after),
            environments=environments,
            digest=_digest(Edited.POLICIES, directory, files),
        )


def _moves(book: Rulebook) -> Iterator[RuleEdit]:
    """Only the environment that a root leaves must agree, since any writer could add a root to the other."""
    moves: dict[tuple[str, str], dict[str, Sides]] = defaultdict(dict)
    for root in book.roots:
        if root.was_in != root.will_be_in:
            moves[root.was_in, root.will_be_in][root.name] = root.rules
    for (source, target), roots in sorted(moves.items()):
        # The digest covers what the move does to their rules, or a later push could loosen those unseen.
        effects = {
            name: [_values(rules, step.key) for step in _steps(rules)] for name, rules in roots.items()
        }
        yield RuleEdit(
            edited=Edited.MOVE,
            before=(source,),
            after=(target,),
            scope=Scope.ROOTS,
            names=tuple(sorted(roots)),
            environments=(book.environments[source].today,),
            digest=_digest(Edited.MOVE, source, target, effects),
        )


def _of_environments(book: Rulebook) -> Iterator[RuleEdit]:
    members: dict[str, list[Sides]] = defaultdict(list)
    for root in book.roots:
        if root.was_in == root.will_be_in:
            members[root.was_in].append(root.rules)
    everyone = [rules for name, each in book.environments.items() for rules in members[name] or [each.rules]]
    # A GitHub environment at the top always counts, because it gives any new environment its credentials.
    inherited = None if "github_environment" in book.top.after else book.built_in
    at_top = [step for step in _steps(book.top) if not _is_relocated(step.key, book.top, everyone, inherited)]

    places: dict[_Step, dict[str, Sides]] = {step: {} for step in at_top}
    for name, each in book.environments.items():
        for step in _steps(each.rules):
            if step in at_top or not _is_relocated(step.key, each.rules, members[name], book.top.after):
                places.setdefault(step, {})[name] = each.rules

    for step, affected in sorted(places.items()):
        owners = [owner for name in affected for owner in _owners(book, name, step.key)]
        if step in at_top:
            spared = [name for name in book.environments if name not in affected]
            # The digest omits the affected names, so that a new environment on the default branch keeps it.
            values = sorted({_digest(_values(rules, step.key)) for rules in (book.top, *affected.values())})
            yield _edit(step, Scope.REPOSITORY, spared, [*book.in_use, *owners], values, sorted(spared))
        else:
            by_name = {name: _values(rules, step.key) for name, rules in affected.items()}
            yield _edit(step, Scope.ENVIRONMENTS, affected, owners, by_name)


def _of_roots(book: Rulebook) -> Iterator[RuleEdit]:
    """Gives the edits of single roots, but for what their environments' edits or their moves say already."""
    places: dict[_Step, list[RootRules]] = defaultdict(list)
    for root in book.roots:
        source, target = (book.environments[name].rules for name in (root.was_in, root.will_be_in))
        if root.rules != (defaults := Sides(source.before, target.after)):
            for step in set(_steps(root.rules)).difference(_steps(defaults)):
                places[step].append(root)
    for step, roots in sorted(places.items()):
        by_name = {root.name: _values(root.rules, step.key) for root in roots}
        yield _edit(step, Scope.ROOTS, by_name, [book.environments[r.was_in].today for r in roots], by_name)


def _is_relocated(key: str, default: Sides, members: Sequence[Sides], inherited: Rules | None) -> bool:
    """Whether a value only goes up from all the members to their default, or down from it to them all."""
    before, after = default.before.get(key), default.after.get(key)
    held = {rules.get(key) for member in members for rules in member}
    return held == {after} or (held == {before} and inherited is not None and after == inherited.get(key))


def _owners(book: Rulebook, name: str, key: str) -> Iterator[Environment]:
    """To take another's GitHub environment is to take its credentials, so that one has a say too."""
    yield book.environments[name].today
    if key == "github_environment" and (stem := book.environments[name].merged.github_environment):
        for other in book.environments.values():
            if other.exists and (other.today.github_environment or "").lower() == stem.lower():
                yield other.today


def _steps(rules: Sides) -> Iterator[_Step]:
    for key in sorted({key for key, _ in rules.before.items() ^ rules.after.items()}):
        before, after = rules.before.get(key), rules.after.get(key)
        old, new = _items(before), _items(after)
        if key.startswith("env_vars."):
            yield _Step(key, Edited.VARIABLE, old, new)
        elif isinstance(before or after, frozenset):
            yield _Step(key, Edited.LIST, tuple(sorted({*old} - {*new})), tuple(sorted({*new} - {*old})))
        else:
            yield _Step(key, Edited.VALUE, old, new)


def _edit(
    step: _Step, scope: Scope, names: Iterable[str], owners: Iterable[Environment], *content: object
) -> RuleEdit:
    key, edited, before, after = step
    if edited is Edited.VARIABLE:
        key = key.removeprefix("env_vars.")
        before, after = (key,) * len(before), (key,) * len(after)
    return RuleEdit(
        edited=edited,
        key=key,
        before=before,
        after=after,
        scope=scope,
        names=tuple(sorted(names)),
        environments=tuple(sorted(set(owners), key=lambda environment: environment.name)),
        digest=_digest(scope, *content),
    )


def _values(rules: Sides, key: str) -> tuple[str, tuple[str, ...], tuple[str, ...]]:
    return key, _items(rules.before.get(key)), _items(rules.after.get(key))


def _items(value: Value | None) -> tuple[str, ...]:
    if isinstance(value, frozenset):
        return tuple(sorted(value))
    return (value,) if isinstance(value, str) else value or ()


def _digest(*content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
