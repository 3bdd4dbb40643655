"""pyproject.toml's dependency groups, as they are installed for the tests.

As a script, `needs.py GROUP FOLDER` stands in for installing a group: it links the packages into the folder.
"""

import sys
import tomllib
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

PYPROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())
GROUPS = PYPROJECT["dependency-groups"]


def packages(requirements, extras=()):
    """The names of all that installing these brings."""
    found = set()
    for each in map(Requirement, requirements):
        if not each.marker or any(each.marker.evaluate({"extra": extra}) for extra in ("", *extras)):
            found |= {canonicalize_name(each.name)} | packages(
                metadata.requires(each.name) or (), each.extras
            )
    return found


def link(group, folder):
    for package in map(metadata.distribution, packages(GROUPS[group])):
        tops = {line.partition(",")[0].partition("/")[0] for line in package.read_text("RECORD").splitlines()}
        for top in tops - {"..", "__pycache__"}:
            if not (folder / top).exists():
                (folder / top).symlink_to(package.locate_file(top))


if __name__ == "__main__":
    link(sys.argv[1], Path(sys.argv[2]))
