"""Why a retired root loses everything: one line of the settings says so."""

from contextlib import suppress
from functools import lru_cache

from plangate.config.settings import SETTINGS_PATHS, Settings, SettingsError, parse_settings
from plangate.source.blame.explanation import Cause, Explanation, Kind, Lead
from plangate.source.git.tree import Tree
from plangate.source.location import Location
from plangate.source.root import Root

# Many roots can be retired at once.
_parsed = lru_cache(maxsize=1)(parse_settings)


def explain_retirement(root: Root, head: Tree) -> Explanation:
    at = None
    for path, data in head.read(path for path in SETTINGS_PATHS if path in head.files).items():
        with suppress(SettingsError):
            at = _line(_parsed(data, path), root)
    return Explanation(kind=Kind.RETIRED, leads=(Lead((), at, (Cause(at=at),) if at else ()),))


def _line(settings: Settings, root: Root) -> Location | None:
    """Of a directory's items, the root's is the one that has most in common with it."""
    own = {
        "name": root.name,
        "environment": root.environment.name,
        "workspace": root.run.workspace,
        "var_files": root.run.var_files,
        "backend_config": root.run.backend_config,
    }
    items = (each for each in settings.roots if each.values["dir"] == root.dir and each.values.get("destroy"))
    item = max(
        items,
        key=lambda each: sum(1 if each.values[key] == own[key] else -1 for key in own.keys() & each.values),
        default=None,
    )
    return Location(settings.path, item.lines["destroy"], item.lines["destroy"]) if item else None
