"""Plan JSON to a masked report."""

import hmac
import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from plangate.terraform import emptiness, encoded_text, marks, output_types, raw_changes
from plangate.terraform.diagnostics import UNEXPLAINED, failed_checks
from plangate.terraform.masking import Masker, canonical
from plangate.terraform.plan_json import Delta, Plan, PlanError, ResourceChange, decode, load
from plangate.terraform.redaction import Redactor
from plangate.terraform.report import ACTION_RANK, Action, AttributePath, Change, Diagnostic, Outcome, Report
from plangate.terraform.values import Value

# Reports are stored for ever, so past this size the least dangerous changes lose their values.
MAX_VALUE_BYTES = 4_000_000
_MAX_CHANGE_BYTES = 500_000

_MAY_HOLD_BASE64 = re.compile(rb'"[A-Za-z0-9+/]{16}')
_NO_OP = ("no-op",)
_ACTIONS = {
    ("delete",): Action.DELETE,
    ("delete", "create"): Action.REPLACE,
    ("create", "delete"): Action.REPLACE,
    ("forget",): Action.FORGET,
    ("create", "forget"): Action.FORGET,
    ("forget", "create"): Action.FORGET,
    ("update",): Action.UPDATE,
    ("create",): Action.CREATE,
    ("read",): Action.READ,
}


def read_plan(data: bytes, *, key: bytes, masker: Masker) -> Report:
    """Reads the output of `show -json`, and teaches `masker` the plan's secrets."""
    try:
        plan = decode(data)
        marks.learn(plan, masker)
        _learn_encoded(plan, masker)
        return _Reader(plan, key, masker).report()
    except RecursionError:
        raise PlanError("The JSON is nested too deeply to be a plan.") from None
    except (UnicodeDecodeError, msgspec.DecodeError, ArithmeticError):
        raise PlanError("The plan has a value that is not valid JSON or UTF-8. Save it again.") from None


def learn_state(data: bytes, masker: Masker) -> None:
    """Teaches `masker` the secrets of a state, as `show -json` gives it."""
    knew_plan = masker.knows_plan
    read_plan(as_plan(data), key=b"", masker=masker)
    masker.knows_plan = knew_plan


def as_plan(state: bytes) -> bytes:
    """A plan that changes nothing in this state."""
    return b'{"format_version": "1.0", "planned_values": {}, "prior_state": %s}' % state


class _Reader:
    def __init__(self, plan: Plan, key: bytes, masker: Masker) -> None:
        self._plan = plan
        self._key = key
        self._masker = masker
        self._redactor = Redactor(masker)
        self._room = MAX_VALUE_BYTES
        self._unknown: list[Diagnostic] = []

    def report(self) -> Report:
        plan = self._plan
        changes = [*self._resources(), *self._invocations(), *self._outputs()]
        drift = tuple(self._drift())
        diagnostics = [*self._unknown, *failed_checks(plan, self._masker)]
        if plan.errored and not any(diagnostic.severity == "error" for diagnostic in diagnostics):
            diagnostics.append(UNEXPLAINED)
        if plan.errored or self._unknown:
            outcome = Outcome.FAILED
        else:
            outcome = Outcome.CHANGES if changes or _changes_the_state(plan) else Outcome.NO_CHANGES
        empty = outcome is not Outcome.FAILED and emptiness.is_empty_before(plan)
        return Report(
            outcome=outcome,
            changes=tuple(sorted(changes, key=lambda change: ACTION_RANK[change.action])),
            drift=drift,
            diagnostics=tuple(diagnostics),
            version=plan.terraform_version,
            incomplete=not plan.errored and (not plan.complete or bool(plan.deferred_changes)),
            empty_before=empty,
            empty_after=emptiness.is_empty_after(plan) if outcome is Outcome.CHANGES else empty,
        )

    def _drift(self) -> list[Change]:
        drift = [r for r in self._plan.resource_drift or [] if r.change.actions != _NO_OP]
        planned = {r.address: r.change for r in self._plan.resource_changes or []} if drift else {}
        changes = []
        for action, resource in self._worst_first(drift):
            if action is Action.UPDATE and raw_changes.is_noise(
                load(resource.change.before), load(resource.change.after)
            ):
                continue
            # The state can lack marks that the configuration has.
            deltas = (resource.change, planned.get(resource.address, resource.change))
            trees = (tree for delta in deltas for tree in (delta.before_sensitive, delta.after_sensitive))
            changes.append(
                replace(self._resource(action, resource, marks.read_marks(*trees)), sensitivity=())
            )
        return changes

    def _resources(self) -> list[Change]:
        found = self._worst_first(self._plan.resource_changes or [])
        return [self._resource(action, r, marks.sensitive(r.change)) for action, r in found]

    def _worst_first(self, resources: list[ResourceChange]) -> list[tuple[Action, ResourceChange]]:
        found = [(action, resource) for resource in resources if (action := self._action(resource))]
        return sorted(found, key=lambda pair: ACTION_RANK[pair[0]])

    def _action(self, resource: ResourceChange) -> Action | None:
        actions = resource.change.actions
        if actions == _NO_OP:
            return Action.IMPORT if resource.change.importing else Action.MOVE if _moved(resource) else None
        # Whatever is done with an ephemeral resource, or dropping a data source, touches no object.
        if resource.mode == "ephemeral" or (resource.mode == "data" and actions == ("delete",)):
            return None
        if actions not in _ACTIONS:
            self._refuse(resource.address, actions)
        return _ACTIONS.get(actions)

    def _resource(self, action: Action, resource: ResourceChange, sensitive: marks.Marks) -> Change:
        delta, masker = resource.change, self._masker
        before, after = load(delta.before), load(delta.after)
        paths = sorted(delta.replace_paths or (), key=canonical)
        previous = _moved(resource)
        identity = [
            resource.address,
            resource.deposed,
            previous,
            resource.provider_name,
            delta.importing,
            paths,
        ]
        shown, unknown = before, marks.read_marks(delta.after_unknown)
        # The bot cannot tell that a hidden value is empty. Without paths, a swap may force the replacement.
        if masker.hide_values and unknown is not True and (action is Action.UPDATE or paths):
            shown = raw_changes.without_empty_swaps(
                before, after, {*(unknown or ()), *(p[0] for p in paths if p)}
            )
        values = self._values(shown, after, unknown, sensitive)
        import_id = delta.importing.id if delta.importing and not masker.hide_values else None
        return Change(
            address=masker.address(resource.address),
            action=action,
            digest=self._digest(identity, *_content(delta, before, after)),
            deposed=resource.deposed,
            reason=resource.action_reason,
            replace_paths=tuple(dict.fromkeys(self._redactor.path(path, sensitive) for path in paths)),
            create_first=len(delta.actions) > 1 and delta.actions[0] == "create",
            previous_address=previous and masker.address(previous),
            importing=delta.importing is not None,
            import_id=import_id and masker.key(import_id),
            recreated=action is Action.FORGET and "create" in delta.actions,
            before=values[0] if values else None,
            after=values[1] if values else None,
            values_omitted=values is None,
            sensitivity=self._sensitivity(delta, before, after, sensitive) if values else (),
        )

    def _sensitivity(
        self, delta: Delta, before: Any, after: Any, sensitive: marks.Marks
    ) -> tuple[tuple[AttributePath, bool], ...]:
        if not sensitive:
            return ()
        old, new = marks.read_marks(delta.before_sensitive), marks.read_marks(delta.after_sensitive)
        found = raw_changes.sensitivity(before, after, old, new)
        return tuple(dict.fromkeys((self._redactor.path(path, sensitive), gains) for path, gains in found))

    def _values(
        self, before: Any, after: Any, unknown: marks.Marks, sensitive: marks.Marks
    ) -> tuple[Value, Value] | None:
        if self._room <= 0:
            return None
        values = self._redactor.resource(before, after, unknown, sensitive)
        size = len(msgspec.json.encode(values))
        if size > _MAX_CHANGE_BYTES:
            return None
        self._room -= size
        return values

    def _invocations(self) -> Iterator[Change]:
        for invocation in self._plan.action_invocations or []:
            address = self._masker.address(str(invocation.get("address")))
            yield Change(address=address, action=Action.INVOKE, digest=self._digest(invocation))

    def _outputs(self) -> Iterator[Change]:
        types = {} if self._masker.hide_values else output_types.collection_types(self._plan)
        for name, delta in sorted((self._plan.output_changes or {}).items()):
            address = f"output.{name}"
            if delta.actions in (("create",), ("update",), ("delete",)):
                before, after = load(delta.before), load(delta.after)
                digest = self._digest(address, *_content(delta, before, after))
                unknown = marks.read_marks(delta.after_unknown)
                sensitive = marks.sensitive(delta)
                sensitivity = self._sensitivity(delta, before, after, sensitive)
                before, after = self._redactor.output(name, before, after, unknown, sensitive)
                yield Change(
                    address=address,
                    action=Action.OUTPUT,
                    reason=delta.actions[0],
                    digest=digest,
                    before=before,
                    after=after,
                    sensitivity=sensitivity,
                    type=None if output_types.gives_away(types.get(name), after) else types.get(name),
                )
            elif delta.actions != _NO_OP:
                self._refuse(address, delta.actions)

    def _refuse(self, address: str, actions: tuple[str, ...]) -> None:
        address = self._masker.address(address)
        self._unknown.append(
            Diagnostic(
                severity="error",
                stage="plan",
                summary=f"Unknown action {canonical(actions).decode()} for {address}",
                detail="plangate cannot tell whether this destroys anything. Upgrade plangate.",
                address=address,
            )
        )

    def _digest(self, *parts: object) -> str:
        return hmac.digest(self._key, canonical(parts), "sha256").hex()


def _learn_encoded(plan: Plan, masker: Masker) -> None:
    """Texts in base64 are shown decoded, so their secrets are learnt as those of any text are."""
    resources = [*(plan.resource_changes or []), *(plan.resource_drift or [])]
    changed = []
    for delta in [*(resource.change for resource in resources), *(plan.output_changes or {}).values()]:
        if delta.actions != _NO_OP and any(
            _MAY_HOLD_BASE64.search(bytes(side)) for side in (delta.before, delta.after)
        ):
            sides = [load(delta.before), load(delta.after)]
            if (plain := encoded_text.decoded(sides)) != sides:
                masker.add_named(plain)
                changed.append(tuple(plain))
    masker.add_rotated(changed)


def _changes_the_state(plan: Plan) -> bool:
    if plan.applyable is not None:
        return plan.applyable
    # Only a `-refresh-only` plan has no entry, not even a no-op, for any of the resources that it declares.
    module = plan.configuration and plan.configuration.root_module
    declares = module and (module.resources or module.module_calls)
    return bool(plan.resource_drift and declares and not plan.resource_changes)


def _moved(resource: ResourceChange) -> str | None:
    return resource.previous_address if resource.previous_address != resource.address else None


def _content(delta: Delta, before: Any, after: Any) -> list[Any]:
    trees = (delta.after_unknown, delta.before_sensitive, delta.after_sensitive)
    return [delta.actions, before, after, *map(load, trees)]
