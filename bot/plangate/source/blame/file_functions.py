"""The functions that read files, so that an edit to a template or a data file can be blamed."""

import posixpath
import re
from collections.abc import Sequence
from functools import lru_cache

import yaml

from plangate.source.blame.evaluate import Evaluator, Scope
from plangate.source.blame.files import Files
from plangate.source.blame.trace import Mark, StringSet, Trace, Via, items, literal
from plangate.source.hcl.outline import template
from plangate.source.location import Location

_DIGESTS = {
    "filebase64",
    "filebase64sha256",
    "filebase64sha512",
    "filemd5",
    "filesha1",
    "filesha256",
    "filesha512",
}
_GLOB = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]", "{": "(?:", "}": ")", ",": "|"}
_MAX_DOCUMENT_BYTES = 1 << 20


def read(
    scope: Scope, files: Files, root: str, function: str, where: Location, arguments: Sequence[Trace]
) -> Trace | None:
    if not arguments or not isinstance(first := arguments[0].value, str):
        return None
    if function in ("jsondecode", "yamldecode"):
        return _decode(function, where, arguments[0], first)
    if function not in ("file", "templatefile", "fileset", *_DIGESTS):
        return None
    path = files.resolve(root, first)
    if function == "fileset":
        return _fileset(files, path, where, arguments)
    if (data := files.read(path)) is None:
        return None
    if function == "templatefile":
        if not arguments[-1].is_collection:
            return Trace(function, where, inputs=(*arguments, content(path, data)))
        names = {str(place): value for place, _, value in items(arguments[-1])}
        rendered = Evaluator(scope, path, names).evaluate(template(data))
        return Via(function, where, rendered, inputs=(arguments[0],), name=path)
    text = Via("file", where, content(path, data), inputs=(arguments[0],), name=path)
    return text if function == "file" else Trace(function, where, inputs=(text,))


def content(path: str, data: bytes) -> Trace:
    return literal(data.decode(errors="surrogateescape"), Location(path, 1, data.count(b"\n") + 1))


def _fileset(files: Files, directory: str, where: Location, arguments: Sequence[Trace]) -> Trace | None:
    glob = arguments[-1].value
    if not isinstance(glob, str) or glob.count("*") > 6 or re.search(r"[\[\\]|\.\.", glob):
        return None
    try:
        pattern = re.compile(
            re.sub(r"\*\*/?|.", lambda found: _GLOB.get(found[0]) or re.escape(found[0]), glob)
        )
    except re.error:
        return None
    prefix = "" if directory == "." else f"{directory}/"
    names = [path.removeprefix(prefix) for path in files.tree.files if path.startswith(prefix)]
    paths = {name: posixpath.join(prefix, name) for name in names if pattern.fullmatch(name)}
    files.load(paths.values())
    found = StringSet((name, literal(name, Location(path, 1, 1))) for name, path in paths.items())
    return Via("fileset", where, Trace("tuple", None, found), inputs=tuple(arguments))


def _decode(function: str, where: Location, argument: Trace, text: str) -> Trace | None:
    """Decodes a whole file, with the lines of its values. JSON is read as YAML, without its tabs."""
    origin, name = argument, None
    while part := origin.source(()):
        name = origin.name if isinstance(origin, Via) and origin.label == "file" else name
        origin = part.trace.at(part.path)
    if name is None or len(text) > _MAX_DOCUMENT_BYTES:
        return None
    if (document := _load(name, text.replace("\t", " ") if function == "jsondecode" else text)) is None:
        return None
    # The deciding input is only the file's name, so that an edit elsewhere in the file is not blamed.
    chosen = Trace("path", None, name, (argument,))
    return Via(function, where, document, inputs=(chosen,), name=name)


# This is cached, because every unit of a repository may read the same few documents.
@lru_cache(maxsize=4)
def _load(path: str, text: str) -> Trace | None:
    try:
        loader = yaml.SafeLoader(text)
        node = loader.get_single_node()
        return _Document(loader, path).convert(node) if node else literal(None)
    except (yaml.YAMLError, RecursionError, ValueError):
        return None


class _Document:
    def __init__(self, loader: yaml.SafeLoader, path: str) -> None:
        self._loader, self._path = loader, path
        # An alias repeats a node, which must not repeat the work.
        self._done: dict[yaml.Node, Trace] = {}

    def _where(self, first: yaml.Node, last: yaml.Node) -> Location:
        line = first.start_mark.line + 1
        return Location(self._path, line, max(line, last.end_mark.line + bool(last.end_mark.column)))

    def convert(self, node: yaml.Node) -> Trace:
        if node not in self._done:
            self._done[node] = self._convert(node, self._where(node, node))
        return self._done[node]

    def _convert(self, node: yaml.Node, where: Location) -> Trace:
        if isinstance(node, yaml.SequenceNode):
            return Trace("tuple", where, [self.convert(item) for item in node.value])
        if isinstance(node, yaml.MappingNode):
            self._loader.flatten_mapping(node)
            entries = {str(k.value): Via("entry", self._where(k, v), self.convert(v)) for k, v in node.value}
            return Trace("object", where, entries)
        value = self._loader.construct_object(node)
        return literal(value if isinstance(value, str | int | float | None) else Mark.UNKNOWN, where)
