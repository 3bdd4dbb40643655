"""The command line."""

import gc
import os
import sys

import typer

from plangate.cli import (
    audit,
    doctor,
    init,
    job,
    modules,
    recover_state,
    review,
    roots,
    serve,
    status,
    upkeep,
)

app = typer.Typer(
    help="Gate merges on Terraform and OpenTofu plans, and apply only the plan that was approved.",
    no_args_is_help=True,
    add_completion=False,
    # A traceback with local variables would print plan values and keys.
    pretty_exceptions_enable=False,
)
app.command()(serve.serve)
app.command()(init.init)
app.command()(doctor.doctor)
app.command()(job.job)
app.command(cls=review.Command)(review.review)
app.command()(roots.roots)
app.command()(recover_state.recover_state)
app.command()(status.status)
app.command()(audit.audit)
app.command()(upkeep.backup)
app.command()(upkeep.restore)
app.command()(upkeep.reseal)
app.add_typer(modules.app, name="modules")


def main() -> None:
    if sys.argv[1:2] == ["job"]:
        _run_job()
    app()


def _run_job() -> None:
    """Saves time by skipping the other commands, and the freeing of a large plan's objects at exit."""
    gc.set_threshold(100_000)
    alone = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    alone.command()(job.job)
    try:
        alone(sys.argv[2:], prog_name="plangate job")
    except SystemExit as end:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(int(end.code or 0))
