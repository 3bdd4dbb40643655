"""A configuration file's blocks, attributes and expressions, with their lines.

Only what is asked for is parsed. Nothing here raises on bad input: see `Body.problem` and `Unreadable`.
"""

import hashlib
import posixpath
import threading
from collections.abc import Iterable

from cachetools import LRUCache

from plangate.source.hcl import json_syntax, native, scanner
from plangate.source.hcl.body import Body
from plangate.source.hcl.expressions import Expression, Unreadable
from plangate.source.hcl.parser import Source
from plangate.terraform.conventions import CONFIGURATION_ENDINGS, OPENTOFU_ENDINGS, TERRAFORM_ENDINGS
from plangate.terraform.report import Tool

MAX_BYTES = 8 << 20
# Marks are brackets, commas, `=`, `:` and line ends. Memory use follows their number, not the size.
MAX_MARKS = 1_500_000

_NOT_MARKS = bytes(set(range(256)) - set(b"()[]{},=:\n"))

# The cache counts bytes of source. An outline takes about ten times as much memory.
_cache: LRUCache[tuple[bytes, bool, bool], tuple[Body, int]] = LRUCache(2 * MAX_BYTES, lambda entry: entry[1])
_lock = threading.Lock()


def decode(data: bytes) -> str:
    """Line ends become `\\n`, as git would make them."""
    return data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")


def decode_any(data: bytes) -> str:
    """As `decode`, but also for UTF-16, which Windows PowerShell's `>` writes."""
    is_utf16 = data.startswith((b"\xff\xfe", b"\xfe\xff"))
    return data.decode("utf-16", errors="replace") if is_utf16 else decode(data)


def outline(data: bytes, name: str) -> Body:
    """`name` is the file's name or path, whose ending gives the syntax."""
    if problem := _too_large(data):
        return Body(problem=problem)
    is_json, is_values = name.endswith(".json"), not name.endswith((".tf.json", ".tofu.json"))
    key = hashlib.sha256(data).digest(), is_json, is_values
    with _lock:
        if cached := _cache.get(key):
            return cached[0]
    try:
        body = json_syntax.read(decode(data), values=is_values) if is_json else native.read(decode(data))
    except RecursionError:
        body = Body(problem="it is nested too deeply")
    with _lock:
        _cache[key] = body, len(data) + 200
    return body


def template(data: bytes) -> Expression:
    """Parses a file as `templatefile` reads it."""
    return Unreadable(1, 1, "it is too large") if _too_large(data) else Source(decode(data)).template()


def significant_lines(data: bytes) -> list[str]:
    """A native file's lines, in a form that is equal where only comments and spaces differ."""
    text = decode(data).removesuffix("\n")
    try:
        return (text if _too_large(data) else scanner.without_layout(text)).split("\n")
    except (scanner.ScanError, RecursionError):
        return text.split("\n")


def is_override(path: str) -> bool:
    stem = posixpath.basename(path).removesuffix(".json").rpartition(".")[0]
    return stem == "override" or stem.endswith("_override")


def configuration_files(paths: Iterable[str], tool: Tool) -> list[str]:
    """Of one directory's names or paths, those that the tool loads, in its order: overrides last."""
    endings = CONFIGURATION_ENDINGS if tool == "opentofu" else TERRAFORM_ENDINGS
    found = {
        path for path in paths if path.endswith(endings) and not posixpath.basename(path).startswith(".")
    }
    hidden = {".tf".join(path.rsplit(".tofu", 1)) for path in found if path.endswith(OPENTOFU_ENDINGS)}
    return sorted(found - hidden, key=lambda path: (is_override(path), path))


def _too_large(data: bytes) -> str | None:
    if len(data) > MAX_BYTES:
        return f"it is larger than {MAX_BYTES >> 20} MB"
    if len(data) > MAX_MARKS and len(data.translate(None, _NOT_MARKS)) > MAX_MARKS:
        return f"it has more than {MAX_MARKS:,} brackets, separators and lines"
    return None
