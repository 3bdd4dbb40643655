"""The log: one line for each record, with what the process was working on, and no tokens."""

import json
import logging
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime

from plangate.review.printing import printable
from plangate.server.config import ConfigError

_context: ContextVar[Mapping[str, object]] = ContextVar("context")
# Nothing logs a secret on purpose. This is for the errors of git and of libraries, which quote what they got.
_SECRET = re.compile(
    r"\b(?:gh[pousr]|github_pat)_[\w.-]{20,}"
    r"|\beyJ[\w-]+\.[\w-]+\.[\w-]*"
    r"|(?<=\bBearer )[\w.+/=-]{16,}|(?<=\bBasic )[\w+/=]{16,}"
    r"|(?<=[?&]code=)[^&\s]+|(?<=[?&]state=)[^&\s]+"
    r"|(?<=://)[^/\s:@]*:[^/\s@]+(?=@)"
    r"|(?s:-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*-----|\Z))"
)
# Each of those has one of these, and looking for them is ten times quicker.
_HINT = re.compile(r"gh[pousr]_|github_pat_|eyJ|Bearer |Basic |code=|state=|://|-----BEGIN ")
_LEVELS = ("debug", "info", "warning", "error")


@contextmanager
def about(**fields: object) -> Iterator[None]:
    """Adds these to every line that is logged inside, also by the tasks and threads started there."""
    known = {name: value for name, value in fields.items() if value is not None}
    token = _context.set({**_context.get({}), **known})
    try:
        yield
    finally:
        _context.reset(token)


def configure(environ: Mapping[str, str]) -> None:
    style = environ.get("PLANGATE_LOG_FORMAT", "").strip().lower() or (
        "text" if sys.stderr.isatty() else "json"
    )
    if style not in ("json", "text"):
        raise ConfigError(f"PLANGATE_LOG_FORMAT must be json or text, not {style!r}.")
    level = environ.get("PLANGATE_LOG_LEVEL", "").strip().lower() or "info"
    if level not in _LEVELS:
        raise ConfigError(f"PLANGATE_LOG_LEVEL must be one of {', '.join(_LEVELS)}, not {level!r}.")
    handler = logging.StreamHandler()
    handler.setFormatter(Lines(as_json=style == "json"))
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    # No line shows these, and they are half the cost of a record.
    logging._srcfile = None
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False
    # Libraries stay at warnings: below that, the database's driver logs the values in its statements.
    logging.getLogger("plangate").setLevel(level.upper())


class Lines(logging.Formatter):
    def __init__(self, *, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        level, message = record.levelname.lower(), redact(record.getMessage())
        # Those of one line alone come as `extra={"fields": ...}`.
        fields = {**_context.get({}), **getattr(record, "fields", {})}
        context = {k: redact(v) if isinstance(v, str) else v for k, v in fields.items() if v is not None}
        trace = redact(self.formatException(record.exc_info)) if record.exc_info else ""
        if self._as_json:
            line = {"time": time, "level": level, "logger": record.name, "message": message, **context}
            return json.dumps(line | ({"traceback": trace} if trace else {}))
        first = " ".join([time, f"{level:7}", message, *(f"{k}={v}" for k, v in context.items())])
        return "\n    ".join(map(printable, [first, *trace.splitlines()]))


def redact(text: str) -> str:
    return _SECRET.sub("***", text) if _HINT.search(text) else text
