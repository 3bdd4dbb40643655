"""Sensitivity marks, and all the places where a plan has secrets.

Marks are a tree in the shape of a value, where `true` covers all that is below it.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from msgspec import Raw

from plangate.terraform.masking import Masker
from plangate.terraform.plan_json import Delta, Module, Plan, StateModule, load

Marks = bool | dict[str | int, "Marks"]


def read_marks(*trees: Raw) -> Marks:
    """The union of the trees, without the branches that mark nothing."""
    return _read_marks(*map(bytes, trees))


def sensitive(delta: Delta) -> Marks:
    return read_marks(delta.before_sensitive, delta.after_sensitive)


def below(marks: Marks, key: str | int) -> Marks:
    return marks if isinstance(marks, bool) else marks.get(key, False)


def covers(marks: Marks, value: object) -> bool:
    """Whether all of the value is sensitive. It is if the marks have another shape, and so fit no part."""
    if isinstance(marks, bool):
        return marks
    key_type = str if isinstance(value, dict) else int if isinstance(value, list) else None
    return set(map(type, marks)) != {key_type}


def marked(value: Any, marks: Marks) -> Iterator[Any]:
    if value is None or not marks:
        return
    if covers(marks, value):
        yield value
    elif isinstance(marks, dict):
        for key, inner in marks.items():
            if key in value if isinstance(value, dict) else int(key) < len(value):
                yield from marked(value[key], inner)


def learn(plan: Plan, masker: Masker) -> None:
    """Learns all secrets of a plan, also of unchanged objects, because a change can hold a copy of one."""

    def learn_value(value: Any, marks: Marks) -> None:
        for secret in marked(value, marks):
            masker.add(secret)
        masker.add_named(value)

    changes = plan.resource_changes or []
    rewritten: list[tuple[Any, Any]] = []
    for resource in [*changes, *(plan.resource_drift or [])]:
        delta = resource.change
        marks = sensitive(delta)
        learn_value(before := load(delta.before), marks)
        if delta.after != delta.before:
            learn_value(after := load(delta.after), marks)
            rewritten.append((before, after))
    for name, delta in (plan.output_changes or {}).items():
        rewritten.append(sides := (load(delta.before), load(delta.after)))
        for side in sides:
            learn_value({name: side}, {name: sensitive(delta)})

    if plan.prior_state:
        for name, output in plan.prior_state.values.outputs.items():
            learn_value({name: output.value}, {name: output.sensitive})
        # Only the state has data sources that were read, and what a targeted or failed plan skipped.
        seen = {resource.address for resource in changes}
        for module in _state_modules(plan.prior_state.values.root_module):
            for stored in module.resources:
                if stored.address not in seen:
                    learn_value(load(stored.values), read_marks(stored.sensitive_values))

    given = {name: variable.value for name, variable in (plan.variables or {}).items()}
    _learn_variables(plan.configuration.root_module if plan.configuration else Module(), given, masker)
    for provider in plan.configuration.provider_config.values() if plan.configuration else ():
        masker.add_named(_constants(provider.expressions))
    masker.add_rotated(rewritten)
    masker.knows_plan = True


def _learn_variables(module: Module, given: dict[str, Any], masker: Masker) -> None:
    masker.add_named(given)
    for name, variable in module.variables.items():
        masker.add_named({name: variable.default})
        if variable.sensitive:
            value = given.get(name)
            masker.add(value)
            masker.add(variable.default)
            # From `-var` or the environment, a collection is still HCL text.
            if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
                for string in re.finditer(r'(?<!\\)"((?:[^"\\]|\\.)*+)"(\s*[=:])?', value):
                    masker.add(None if string[2] else string[1])
    for call in module.module_calls.values():
        _learn_variables(call.module or Module(), _constants(call.expressions), masker)


def _constants(expression: Any) -> Any:
    if isinstance(expression, list):
        return [_constants(item) for item in expression]
    if not isinstance(expression, dict):
        return None
    if "constant_value" in expression or isinstance(expression.get("references"), list):
        return expression.get("constant_value")
    return {name: _constants(item) for name, item in expression.items()}


def _state_modules(module: StateModule) -> Iterator[StateModule]:
    yield module
    for child in module.child_modules:
        yield from _state_modules(child)


# This is cached, because resources of one type mostly have the same trees.
@lru_cache(maxsize=256)
def _read_marks(*trees: bytes) -> Marks:
    marks: Marks = False
    for tree in trees:
        marks = _union(marks, load(tree))
    return marks


def _union(marks: Marks, tree: object) -> Marks:
    if marks is True or tree is True:
        return True
    merged = dict(marks or {})
    items = tree.items() if isinstance(tree, dict) else enumerate(tree) if isinstance(tree, list) else ()
    for key, branch in items:
        if branch and (inner := _union(merged.get(key, False), branch)):
            merged[key] = inner
    return merged or False
