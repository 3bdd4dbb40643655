"""Reads Terragrunt's JSON log, between whose lines hooks print their own."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Struct

_MOCKED = re.compile(
    r"Config (.+?) is a dependency of .+ but mock outputs provided"
    r"|Failed to read outputs from (.+?) referenced in"
)
_SOURCE = re.compile(r"Downloading Terraform configurations from (?:file://)?(.+) into (.+)")
_IN_FILE = re.compile(
    r"(/[^\n:]+):(\d+),[\d,-]+: ([^\n;]+); (.*?)(?:, and \d+ other diagnostic\(s\))?$", re.MULTILINE
)
_HOOK = re.compile(r'Hook "(.+?)" \(command: .*\) exited with non-zero exit code (\d+):?(.*)', re.DOTALL)
_PREAMBLE = re.compile(r"^(?:\d+ )?errors? occurred:\s*(?:\* )?")
_LAST_WORDS = "Unable to determine underlying exit code"
_CACHE = re.compile(r"/\.terragrunt-cache/[\w/.-]*")


class _Entry(Struct):
    # The level is empty for a line that a hook printed.
    level: str = ""
    msg: str = ""
    # This is set where Terragrunt passes on what the tool printed for a dependency.
    tool: str = msgspec.field(default="", name="tf-path")


class Log:
    def __init__(self, output: bytes, workspace: Path) -> None:
        self._entries = [
            entry for line in output.decode(errors="replace").splitlines() for entry in _read(line)
        ]
        self._workspace = workspace

    @property
    def text(self) -> str:
        """The log without its errors, which quote source and values and are published as diagnostics."""
        shown = (entry for entry in self._entries if entry.level in ("", "info", "warn") and not entry.tool)
        return "\n".join(self._short(entry.msg) for entry in shown)

    @property
    def mocked(self) -> set[Path]:
        """The folders of the dependencies for which Terragrunt says that it used `mock_outputs`."""
        warnings = (_MOCKED.match(entry.msg) for entry in self._entries if entry.level == "warn")
        return {Path(found[1] or found[2]).parent for found in warnings if found}

    def source_of(self, copy: Path) -> Path | None:
        """The local folder that was copied there."""
        for found in filter(None, (_SOURCE.match(entry.msg) for entry in self._entries if entry.level)):
            if Path(found[2]) == copy and Path(found[1]).is_absolute():
                return Path(found[1])
        return None

    def errors(self, code: int, *, with_output: bool = True) -> bytes:
        """The errors in the form of the tool's JSON stream, with paths relative to the repository."""
        errors = [e.msg for e in self._entries if e.level == "error" and not e.msg.startswith(_LAST_WORDS)]
        found = [
            {
                "summary": f"Terragrunt's hook {hook[1]} failed with exit code {hook[2]}",
                "detail": hook[3].strip() if with_output else "",
            }
            for hook in filter(None, map(_HOOK.match, errors))
        ]
        # Terragrunt's last error sums up those before it.
        last = errors[-1] if errors and with_output else ""
        placed = [self._placed(*parts) for parts in _IN_FILE.findall(last)]
        detail = re.sub(r'dependency "([\w-]+)"', r"dependency \1", self._short(_PREAMBLE.sub("", last)))
        plain = {"summary": f"Terragrunt stopped with exit code {code}", "detail": detail.strip()}
        return "\n".join(json.dumps({"diagnostic": each}) for each in found or placed or [plain]).encode()

    def _placed(self, name: str, line: str, summary: str, detail: str) -> dict[str, object]:
        position = {"line": int(line)}
        lines = Path(name).read_text(errors="replace").split("\n") if Path(name).is_file() else []
        return {
            "summary": summary,
            "detail": self._short(detail),
            "range": {
                "filename": name.removeprefix(f"{self._workspace}/"),
                "start": position,
                "end": position,
            },
            # Masking uses the source line to tell the names in the message from values.
            "snippet": {"code": "".join(lines[int(line) - 1 : int(line)])},
        }

    def _short(self, text: str) -> str:
        return _CACHE.sub("", text).replace(f"{self._workspace}/", "")


def _read(line: str) -> Iterator[_Entry]:
    """A hook's last line need not end before Terragrunt's next begins."""
    before, start, rest = line.partition('{"time":')
    try:
        entry = msgspec.json.decode(start + rest, type=_Entry)
    except msgspec.DecodeError:
        yield _Entry(msg=line)
        return
    yield from [_Entry(msg=before), entry] if before else [entry]
