"""Whether a state holds any resource, before a plan is applied and after."""

from plangate.terraform.plan_json import Plan

_ENDINGS = (("delete",), ("forget",))


def is_empty_before(plan: Plan) -> bool:
    """What the refresh did not find is still in the state, and may exist where the provider did not look."""
    changes = [*(plan.resource_changes or ()), *(plan.resource_drift or ())]
    return not _held(plan) and all(c.change.actions == ("create",) for c in changes if c.mode == "managed")


def is_empty_after(plan: Plan) -> bool:
    """A targeted plan lists no change for what it leaves out, so the changes alone do not tell."""
    changes = [each for each in plan.resource_changes or () if each.mode == "managed"]
    ended = {(each.address, each.deposed) for each in changes}
    return all(each.change.actions in _ENDINGS for each in changes) and _held(plan) <= ended


def _held(plan: Plan) -> set[tuple[str, str | None]]:
    resources = plan.prior_state.values.root_module.everything() if plan.prior_state else ()
    return {(each.address, each.deposed_key) for each in resources if each.mode == "managed"}
