"""The command line."""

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


@app.command(
    "job", help=job.HELP, context_settings={"ignore_unknown_options": True, "allow_extra_args": True}
)
def _job(context: typer.Context) -> None:
    job.main(context.args)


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
    # A job has a parser of its own, and saves the time that building the other commands takes.
    if sys.argv[1:2] == ["job"]:
        job.main(sys.argv[2:])
    app()
