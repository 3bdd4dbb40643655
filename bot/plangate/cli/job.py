"""`plangate job`."""

from typing import Annotated

import typer


def job(
    url: Annotated[str, typer.Option(envvar="PLANGATE_URL", help="The bot's public address.")],
    job: Annotated[str, typer.Option(envvar="PLANGATE_JOB", help="The job that the bot dispatched.")] = "",
    leg: Annotated[int, typer.Option(envvar="PLANGATE_LEG", help="This runner's part of the job.")] = 0,
    release: Annotated[
        str, typer.Option(envvar="PLANGATE_RELEASE", help="Without a job: an environment to release in full.")
    ] = "",
    command: Annotated[
        str, typer.Option(envvar="PLANGATE_COMMAND", help="Without a job: a hold, release or force-unlock.")
    ] = "",
    name_tool: Annotated[
        bool, typer.Option("--name-tool", help="Only write the step outputs `tool` and `version`.")
    ] = False,
    install: Annotated[
        bool,
        typer.Option("--install", help="Only install conftest and Terragrunt, where the leg needs them."),
    ] = False,
    abort: Annotated[
        str | None, typer.Option(metavar="REASON", help="Only tell the bot why this leg cannot run.")
    ] = None,
) -> None:
    """Plan or apply what the bot assigns. Runs inside GitHub Actions, and empties its workspace."""
    from functools import partial

    from plangate.runner.run_job import ask_for_release, attend, give_up, install_programs, work, write_tool

    action = write_tool if name_tool else install_programs if install else work
    if abort:
        action = partial(give_up, reason=abort)
    if not job:
        action = partial(ask_for_release, environment=release, command=command)
    raise typer.Exit(0 if attend(url, job, leg, action) else 1)
