"""`plangate roots`: the roots of a checkout, or those that its changes reach."""

import gc
import json
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NoReturn

import typer

from plangate.review.printing import printable, table

if TYPE_CHECKING:
    from plangate.source.discovery.selection import Reached


def roots(
    repo: Annotated[
        Path,
        typer.Option(metavar="DIR", exists=True, file_okay=False, help="The repository, or a folder in it."),
    ] = Path(),
    changed_since: Annotated[
        str | None,
        typer.Option(metavar="REF", help="Only the roots that a pull request into REF would plan."),
    ] = None,
    format: Annotated[
        Literal["text", "json", "mermaid"],
        typer.Option(help="A table, JSON with each root's inputs, or a drawing of their order."),
    ] = "text",
) -> None:
    """List the roots in the working tree, uncommitted changes included."""
    from plangate.source.git.command import GitError, checkout_top

    folder = repo.resolve()
    top = checkout_top(folder) or folder
    if not (top / ".git").exists():
        if (top / "HEAD").is_file() and (top / "objects").is_dir():
            _fail(f"{top} is a bare git repository, which has no files to list. Run this in a clone of it.")
        if changed_since is not None:
            _fail(f"{top} is not in a git checkout, which --changed-since needs.")
    # Nearly all that is allocated here lives to the end, so looking for garbage would only cost time.
    gc.disable()
    try:
        found = _find(top, changed_since)
    except (GitError, OSError) as error:
        _fail(error)
    finally:
        gc.enable()
    if format == "json":
        print(json.dumps({"roots": [_record(each) for each in found]}, indent=2))
    elif format == "mermaid":
        from plangate.cli.mermaid import flowchart

        print(flowchart([each.selected.root for each in found]))
    elif found:
        print(_table(found))
    elif changed_since is None:
        print("No roots were found. `roots:` in .github/plangate.yml names those that discovery passes over.")
    else:
        print(f"No root's inputs changed since {printable(changed_since)}.")


def _find(top: Path, ref: str | None) -> list["Reached"]:
    from concurrent.futures import ThreadPoolExecutor

    from plangate.source.git.command import Git
    from plangate.source.git.tree import DirectoryTree
    from plangate.source.git.worktree import WorkingTree, merge_base

    git = Git(top)
    base = None if ref is None else merge_base(git, ref)
    tree = WorkingTree(git, base) if (top / ".git").exists() else DirectoryTree(top)
    with ThreadPoolExecutor() as pool:
        # git lists the files while Python imports the remaining modules.
        listing = pool.submit(getattr, tree, "files")
        from plangate.config.errors import SettingsError
        from plangate.source.discovery import cache
        from plangate.source.discovery.selection import compare, everything
        from plangate.source.discovery.survey import idle_settings, read_settings

        listing.result()
    try:
        with cache.kept_in(_cache_file(top)):
            proposed = read_settings(tree)
            if base is None:
                found = everything(tree, proposed, _warn)
                for line, message in idle_settings(proposed, [each.selected.root for each in found]):
                    _warn(f"{proposed.path}:{line}: Warning: {message}")
                return found
            try:
                trusted = read_settings(base)
            except SettingsError:
                print("The merge base has invalid settings, so the current ones hold.", file=sys.stderr)
                trusted = proposed
            return compare(base, tree, trusted, proposed)
    except SettingsError as error:
        _fail(error)


def _warn(text: str) -> None:
    print(printable(text), file=sys.stderr)


def _fail(error: Exception | str) -> NoReturn:
    print("\n".join(map(printable, str(error).splitlines())), file=sys.stderr)
    raise typer.Exit(1)


def _cache_file(top: Path) -> Path:
    import hashlib

    from platformdirs import user_cache_path

    return user_cache_path("plangate") / "roots" / hashlib.sha256(os.fsencode(top)).hexdigest()[:32]


def _record(found: "Reached") -> dict[str, Any]:
    root = found.selected.root
    return {
        "name": root.name,
        "dir": root.dir,
        "environment": root.environment.name,
        "plans_under": root.environment.plans_under,
        "applies_under": root.environment.applies_under,
        "runs_on": root.environment.runs_on,
        "tool": root.tool,
        "version": root.version,
        "terragrunt": root.terragrunt and {"version": root.terragrunt.version},
        "backend": root.backend,
        "workspace": root.run.workspace,
        "var_files": root.run.var_files,
        "depends_on": root.depends_on,
        "reads": [
            {
                "root": read.root,
                "outputs": read.outputs,
                "files": sorted({site.path for site in read.sites}),
            }
            for read in root.reads
        ],
        "tags": root.tags,
        "modules": root.modules,
        "files": sorted(found.files),
        "destroy": root.retired,
        "deleted": found.selected.deleted,
        "why": found.selected.why,
    }


def _table(found: list["Reached"]) -> str:
    rows = [["ROOT", "DIRECTORY", "ENVIRONMENT", "TOOL", "BACKEND", "READS", "WHY"]]
    for selected, _ in found:
        root = selected.root
        tool = f"{root.tool} {root.version or ''}".strip()
        if root.terragrunt:
            tool += f" by terragrunt {root.terragrunt.version or ''}".rstrip()
        why = f"deleted: {selected.why}" if selected.deleted else selected.why
        if root.retired and not selected.deleted and "retired" not in selected.reason.words:
            why = f"retired: {why}"
        reads = ", ".join(read.root for read in root.reads)
        rows.append([root.name, root.dir, root.environment.name, tool, root.backend or "none", reads, why])
    if not any(row[-2] for row in rows[1:]):
        rows = [[*row[:-2], row[-1]] for row in rows]
    if all(row[0] == row[1] for row in rows[1:]):
        rows = [[row[0], *row[2:]] for row in rows]
    return "\n".join(table(rows))
