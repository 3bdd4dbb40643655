"""The ways in which a job's work stops."""

from plangate.terraform.report import Diagnostic, Stage


class Abort(Exception):
    """The whole leg cannot go on. The message is published."""


class Failure(Exception):
    """One root cannot go on. The text is masked before it is published."""

    def __init__(
        self, stage: Stage, summary: str, detail: str = "", path: str | None = None, line: int | None = None
    ) -> None:
        super().__init__(f"{summary}. {detail}" if detail else summary)
        self.diagnostic = Diagnostic(
            severity="error", stage=stage, summary=summary, detail=detail, path=path, line=line, end_line=line
        )


class AlreadyReported(Exception):
    """One root cannot go on, and its diagnostics already say why."""
