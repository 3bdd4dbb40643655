"""Errors that the tool gives only as text, in the form of those that it gives as JSON."""

import contextlib
import json
import re
from collections.abc import Iterator

from plangate.runner.process import ProcessResult

_DECORATION = re.compile(r"\x1b\[[0-9;]*m|\[(?:reset|bold|red)\]|^(?:[╷╵]|│ ?)", re.MULTILINE)
_HEADING = re.compile(r"^(Error|Warning): ", re.MULTILINE)
_PLACE = re.compile(r"^  on (.+?) line (\d+)", re.MULTILINE)
# This matches the quoted source and the values under it, which can be secret.
_SNIPPET = re.compile(r"^(?:  (?:with|on) .*| *\d+:.*| +[├│].*)\n?", re.MULTILINE)


def as_json_stream(done: ProcessResult) -> bytes:
    text = _DECORATION.sub(
        "", "\n".join([*_logged_errors(done.stdout), done.stderr.decode(errors="replace")])
    )
    unheaded, *rest = _HEADING.split(text)
    errors = [body for kind, body in zip(rest[::2], rest[1::2], strict=True) if kind == "Error"]
    unexplained = f"The tool stopped with exit code {done.code}\n\n{unheaded}"
    return "\n".join(json.dumps({"diagnostic": _diagnostic(e)}) for e in errors or [unexplained]).encode()


def _logged_errors(stream: bytes) -> Iterator[str]:
    for line in stream.splitlines():
        if b'"@level":"error"' in line:
            with contextlib.suppress(ValueError):
                yield str(json.loads(line).get("@message", ""))


def _diagnostic(text: str) -> dict[str, object]:
    summary, _, body = text.partition("\n")
    # The tool wraps its lines, also in the middle of a secret that has a space in it.
    detail = re.sub(r"(?<=\S) ?\n(?=\S)", " ", _SNIPPET.sub("", body))
    diagnostic: dict[str, object] = {"summary": summary, "detail": re.sub(r"\n{3,}", "\n\n", detail).strip()}
    if place := _PLACE.search(body):
        position = {"line": int(place[2])}
        diagnostic["range"] = {"filename": place[1], "start": position, "end": position}
    return diagnostic
