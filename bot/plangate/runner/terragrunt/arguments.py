"""What is taken from the arguments and variables that Terragrunt gives the tool."""

import contextlib
import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

VARIABLES = ("-var", "-var-file")
# These flags change how a saved plan is applied, not what is applied.
FOR_APPLY = ("-lock-timeout", "-parallelism")
_NARROWING = re.compile(
    r"--?(?:(?:target|exclude)(?:-file)?(?:=.*)?|(?:destroy|refresh-only)(?:=(?:1|t|true))?)",
    re.IGNORECASE | re.DOTALL,
)


def values(arguments: Iterable[str], names: Collection[str]) -> Iterator[tuple[str, str]]:
    """The named flags with their values, which can follow an `=` or be the next argument."""
    words = iter(arguments)
    for word in words:
        name, equals, value = word.partition("=")
        if (name := name[1:] if name.startswith("--") else name) in names:
            yield name, value if equals else next(words, "")


def only(arguments: Iterable[str], names: Collection[str]) -> list[str]:
    return [f"{name}={value}" for name, value in values(arguments, names)]


def assignments(arguments: Iterable[str], name: str) -> dict[str, str]:
    """The names and values given to a flag such as `-var NAME=VALUE`."""
    return dict(value.split("=", 1) for _, value in values(arguments, [name]) if "=" in value)


def narrow(arguments: Iterable[str], env: Mapping[str, str]) -> bool:
    """Whether a plan with these leaves out some of what the files describe."""
    added = " ".join(env.get(name, "") for name in ("TF_CLI_ARGS", "TF_CLI_ARGS_plan"))
    # The tool splits these variables as a shell would, so quotes must not hide a flag.
    return any(map(_NARROWING.fullmatch, [*arguments, *re.sub(r"[\"'\\]", "", added).split()]))


def without_changed_inputs(env: Mapping[str, str], planned: Mapping[str, Any]) -> dict[str, str]:
    """Drops inputs that differ from the saved plan's, such as a `timestamp()`, which OpenTofu refuses.

    Those that are the same stay, because OpenTofu may need them to decrypt the plan.
    """
    changed = {
        f"TF_VAR_{name}" for name, value in planned.items() if not _same(env.get(f"TF_VAR_{name}", ""), value)
    }
    return {name: value for name, value in env.items() if name not in changed}


def _same(text: str, value: object) -> bool:
    if isinstance(value, str):
        return text == value
    with contextlib.suppress(ValueError):
        return bool(json.loads(text) == value)
    return False
