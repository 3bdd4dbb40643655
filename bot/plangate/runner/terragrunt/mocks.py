"""Which dependencies stood in with `mock_outputs`, by the unit's rendered configuration.

Terragrunt warns when it takes all of a dependency's outputs from its mocks. It says nothing when it merges
them into real outputs, or when the dependency is not enabled.
"""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

Outputs = Mapping[Path, Mapping[str, Any]]


def mocked(rendered: Mapping[str, Any], unit: Path, outputs: Outputs) -> Iterator[tuple[Path, bool]]:
    """Each mocked dependency's folder, and whether it stays mocked even after it is applied.

    `outputs` are the real ones that the plan got, by the dependency's folder.
    """
    for name, part in rendered.items():
        for block in _dependencies(part):
            own = _folder(unit / str(block["config_path"]))
            for folder in [own] if name == "dependency" else _likeliest(block, outputs) or [own]:
                if _stands_in(block, outputs.get(folder) or outputs.get(folder.resolve())):
                    yield folder, _is_never_read(block)


def _folder(config_path: Path) -> Path:
    target = Path(os.path.normpath(config_path))
    return target.parent if target.name.endswith((".hcl", ".hcl.json")) else target


def _likeliest(block: Mapping[str, Any], outputs: Outputs) -> list[Path]:
    """A path in a file that was read starts at that file, and the rendering does not say which that is.

    So it is looked for among the folders whose outputs were fetched, by its end and by what it gave.
    """
    end = tuple(part for part in _folder(Path(str(block["config_path"]))).parts if part != "..")
    given = block.get("outputs") or {}
    fits = {
        folder: sum(given.get(name) == value for name, value in real.items())
        for folder, real in outputs.items()
        if folder.parts[len(folder.parts) - len(end) :] == end
    }
    return [folder for folder, fit in fits.items() if fit == max(fits.values())]


def _is_never_read(block: Mapping[str, Any]) -> bool:
    return block.get("enabled") is False or bool(block.get("skip"))


def _dependencies(value: object) -> Iterator[dict[str, Any]]:
    """Searches at any depth, because `read_terragrunt_config` brings other files' blocks into `locals`."""
    if isinstance(value, dict) and value.keys() >= {"config_path", "mock_outputs"}:
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _dependencies(item)


def _stands_in(block: Mapping[str, Any], real: Mapping[str, Any] | None) -> bool:
    if not (mocks := block["mock_outputs"]):
        return False
    if block.get("enabled") is False:
        return True
    if "plan" not in (block.get("mock_outputs_allowed_terraform_commands") or ["plan"]):
        return False
    if block.get("skip") or not real:
        return True
    strategy = block.get("mock_outputs_merge_strategy_with_state")
    strategy = strategy or ("shallow" if block.get("mock_outputs_merge_with_state") else "no_merge")
    return strategy != "no_merge" and _adds(mocks, real, deep=strategy != "shallow")


def _adds(mock: object, real: object, deep: bool) -> bool:
    if not (isinstance(mock, dict) and isinstance(real, dict)):
        return deep and real is None and mock is not None
    return any(name not in real or (deep and _adds(value, real[name], deep)) for name, value in mock.items())
