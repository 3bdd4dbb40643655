"""`plangate modules`."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

import typer

app = typer.Typer(help="Pin the content of registry modules in tfmodules.lock.json.", no_args_is_help=True)


_Tool = Literal["terraform", "opentofu"]


_Roots = Annotated[
    list[Path] | None,
    typer.Argument(help="Roots, or files in them. The current folder when absent.", exists=True),
]
_ToolOption = Annotated[
    _Tool | None, typer.Option(help="What downloads the modules. Detected when absent.", show_default=False)
]


@app.command()
def lock(roots: _Roots = None, tool: _ToolOption = None) -> None:
    """Download each root's modules afresh and write their hashes."""
    from plangate.runner.module_lock import FILE, differences, updated

    def write(root: Path) -> bool:
        changes = [f"{difference.key} is {difference.kind}" for difference in differences(root)]
        if not (changes or (root / FILE).exists()):
            typer.echo(f"{root}: no registry modules")
            return True
        (root / FILE).write_bytes(updated(root).encode())
        typer.echo(f"{root / FILE}: {', '.join(changes) or 'up to date'}")
        return True

    _for_each(roots, tool, write)


@app.command()
def check(roots: _Roots = None, tool: _ToolOption = None) -> None:
    """Download each root's modules afresh and compare their hashes. Exits 1 if any differs."""
    from plangate.runner.module_lock import differences

    def compare(root: Path) -> bool:
        found = differences(root)
        for line in list(map(str, found)) or ["the modules are as pinned"]:
            typer.echo(f"{root}: {line}")
        return not found

    _for_each(roots, tool, compare)


def _for_each(paths: list[Path] | None, tool: _Tool | None, action: Callable[[Path], bool]) -> None:
    from plangate.runner.module_download import download_modules
    from plangate.runner.module_lock import LockError
    from plangate.source.git.command import checkout_top

    code, opentofu_roots = 0, cache(_opentofu_roots)
    for root in dict.fromkeys(path if path.is_dir() else path.parent for path in paths or [Path()]):
        try:
            folder = root.resolve()
            top = checkout_top(folder)
            is_opentofu = not tool and top and folder in opentofu_roots(top)
            download_modules(root, "opentofu" if is_opentofu else tool)
            code = max(code, int(not action(root)))
        except (LockError, OSError) as error:
            typer.echo(f"{root}: {error}", err=True)
            code = 2
    raise typer.Exit(code)


def _opentofu_roots(top: Path) -> set[Path]:
    """The directories that the bot would plan with OpenTofu, which has a registry of its own."""
    from plangate.config.errors import SettingsError
    from plangate.source.discovery.survey import discover, read_settings
    from plangate.source.git.command import Git, GitError
    from plangate.source.git.worktree import WorkingTree

    try:
        tree = WorkingTree(Git(top))
        roots = discover(tree, read_settings(tree), strict=False).values()
    except (GitError, SettingsError):
        return set()
    return {(top / root.dir).resolve() for root in roots if root.tool == "opentofu"}
