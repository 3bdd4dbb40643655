"""Which var files a plan was made with, when nobody says."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from plangate.source.blame.configuration import Configuration
from plangate.source.blame.evaluate import Budget, BudgetExceeded
from plangate.source.blame.files import Files
from plangate.source.blame.sides import MAX_SECONDS, MAX_STEPS
from plangate.source.blame.trace import Mark
from plangate.source.blame.variables import agrees
from plangate.source.git.tree import Tree
from plangate.source.root import Root


def evident_var_files(
    root: Root, head: Tree, planned: Mapping[str, Any], candidates: Sequence[str]
) -> tuple[str, ...]:
    """The candidates that contradict no planned variable, and explain values that no other one does."""
    files, budget = Files(head), Budget(MAX_SECONDS, MAX_STEPS)

    def read(*var_files: str) -> tuple[set[str], set[str]]:
        """The variables that are written as planned, and those that the last file sets otherwise."""
        using = replace(root, run=replace(root.run, var_files=var_files))
        side = Configuration(files, using, budget, None, lambda name: None)
        written = {name: side.top.written(name) for name in planned}
        right = {n for n, t in written.items() if not isinstance(t.value, Mark) and agrees(t, planned[n])}
        paths = {files.resolve(root.dir, name) for name in var_files}
        here = {name for name, (path, _) in (side.var_files or {}).items() if path in paths}
        return right, (here & written.keys()) - right

    try:
        without, _ = read()
        found = {name: read(name) for name in candidates}
    except (BudgetExceeded, RecursionError, ValueError):
        return ()
    gains = {name: right - without for name, (right, wrong) in found.items() if not wrong}
    return tuple(
        name
        for name, gain in gains.items()
        if gain and not any(gain <= other for rival, other in gains.items() if rival != name)
    )
