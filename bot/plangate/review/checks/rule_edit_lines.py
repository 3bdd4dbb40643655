"""An edit of the rules, in words."""

from collections.abc import Sequence

from plangate.policy.rule_edits import Edited, RuleEdit, Scope
from plangate.review.checks.check import WORKFLOW_PATH, name, people
from plangate.review.markdown import code, names

_PEOPLE = frozenset({"planners", "approvers", "policy_owners"})
_UNITS = (("d", 86400), ("h", 3600), ("m", 60))


def rule_edit_line(edit: RuleEdit) -> str:
    """One line of Markdown, without a full stop."""
    if edit.edited is Edited.WORKFLOW:
        verb = "is added again" if not edit.before else "changes" if edit.after else "is deleted"
        return f"The workflow {code(WORKFLOW_PATH)} {verb}"
    if edit.edited is Edited.POLICIES:
        return _policies(edit)
    if edit.edited is Edited.MOVE:
        verb = "moves" if len(edit.names) == 1 else "move"
        return f"{names(edit.names)} {verb} from {names(edit.before)} to {names(edit.after)}"
    if edit.scope is not Scope.REPOSITORY:
        return f"{names(edit.names)}: {_setting(edit)}"
    return _setting(edit) + (f", except in {names(edit.names)}" if edit.names else "")


def _setting(edit: RuleEdit) -> str:
    key = name(edit.key)
    if edit.edited is Edited.VARIABLE:
        verb = "gains" if not edit.before else "changes" if edit.after else "loses"
        return f"{code('env_vars')} {verb} {key}"
    if edit.edited is Edited.LIST:
        listed = people if edit.key in _PEOPLE else names
        parts = (("loses", edit.before), ("gains", edit.after))
        return f"{key} " + ", and ".join(f"{verb} {listed(items)}" for verb, items in parts if items)
    before, after = _value(edit.key, edit.before), _value(edit.key, edit.after)
    if before and after:
        return f"{key} goes from {before} to {after}"
    return f"{key} is set to {after}" if after else f"{key} is no longer {before}"


def _value(key: str, items: Sequence[str]) -> str:
    if key == "plan_max_age":
        seconds = int(items[0])
        return next(code(f"{seconds // size}{unit}") for unit, size in _UNITS if not seconds % size)
    return names(items)


def _policies(edit: RuleEdit) -> str:
    before, after = set(edit.before), set(edit.after)
    parts = (("changes", before & after), ("loses", before - after), ("gains", after - before))
    happenings = ", and ".join(f"{verb} {names(sorted(paths))}" for verb, paths in parts if paths)
    return f"The policy directory {name(edit.key)} {happenings}"
