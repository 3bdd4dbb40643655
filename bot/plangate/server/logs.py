"""The log: one line for each record, with what the process was working on, and no tokens."""

import json
import logging
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime

from plangate.review.credentials import redact
from plangate.review.printing import printable
from plangate.web.site import ConfigError

_context: ContextVar[Mapping[str, object]] = ContextVar("context")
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
    # Libraries stay at warnings: below that, the database's driver logs the values in its statements.
    logging.getLogger("plangate").setLevel(level.upper())


class Lines(logging.Formatter):
    def __init__(self, *, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        level, message = record.levelname.lower(), redact(record.getMessage())
        context = {k: redact(v) if isinstance(v, str) else v for k, v in _context.get({}).items()}
        trace = redact(self.formatException(record.exc_info)) if record.exc_info else ""
        if self._as_json:
            line = {"time": time, "level": level, "logger": record.name, "message": message, **context}
            return json.dumps(line | ({"traceback": trace} if trace else {}))
        first = " ".join([time, f"{level:7}", message, *(f"{k}={v}" for k, v in context.items())])
        return "\n    ".join(map(printable, [first, *trace.splitlines()]))
