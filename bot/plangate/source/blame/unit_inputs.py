"""What a Terragrunt unit gives to the tool: a module, and values for its variables."""

from collections.abc import Mapping
from functools import cached_property

from plangate.source.blame.trace import ABSENT, Mark, Part, Trace, Via, literal, made_by, members
from plangate.source.blame.unit_files import UnitFiles


class Unit(UnitFiles):
    @cached_property
    def source(self) -> Trace:
        sources = (layer.own("terraform").member("source") for layer in reversed(self.top.layers))
        return next((source for source in sources if source is not ABSENT), ABSENT)

    @cached_property
    def module(self) -> str | None:
        """The directory of the root module. None where that is not in the repository, or is not known."""
        if self.source is ABSENT:
            return self.directory
        path = local_path(self.source.value) if isinstance(self.source.value, str) else None
        directory = path and self.files.resolve(self.directory, path)
        return directory if directory and directory.partition("/")[0] not in ("", "..") else None

    def input(self, name: str) -> Trace:
        """An input, located on the line that sets it so that it can be compared with a default."""
        inputs = self.top.merged("inputs")
        inputs = _having(inputs, name) or inputs
        if inputs.member(name) is ABSENT:
            return ABSENT
        part: Part | None = Part(inputs, (name,))
        while part and (part.path or not part.trace.where):
            part = part.trace.source(part.path)
        return Via("input", part.trace.where if part else None, inputs, (name,))

    def var_files(self) -> list[str] | None:
        """The var files that `extra_arguments` gives to a plan, in order. None unless all are known."""
        found: dict[str, list[Trace]] = {}
        for layer in self.top.layers:
            for block in layer.body.blocks_of("terraform"):
                for each in block.body.blocks_of("extra_arguments"):
                    found["".join(each.labels)] = _planning_arguments(layer.block(each))
        words = [word for arguments in found.values() for word in arguments]
        if any(word.value is Mark.UNKNOWN and word.label == "var_file" for word in words):
            return None
        return [word.value for word in words if isinstance(word.value, str)]


def _planning_arguments(block: Trace) -> list[Trace]:
    commands = block.member("commands")
    if commands.known and "plan" not in [command.value for command in members(commands)]:
        return []
    found = []
    words = [str(word.value) for word in members(block.member("arguments"))]
    for before, word in zip(["", *words], words, strict=False):
        if before == "-var-file" or word.startswith("-var-file="):
            found.append(literal(word.removeprefix("-var-file=")))
    for name in ("required_var_files", "optional_var_files"):
        listed = block.member(name)
        files = [listed] if listed.value is Mark.UNKNOWN else members(listed)
        found += [Trace("var_file", None, file.value) for file in files]
    return found


def local_path(source: str) -> str | None:
    """The path in a `source`, without the `//` that marks how much is copied. None for a remote one."""
    path = source.removeprefix("file://")
    first = path.partition("/")[0]
    if ":" in first or "::" in path or ("." in first and first not in (".", "..")):
        return None
    return path.replace("//", "/")


def written_keys(value: Trace) -> list[str]:
    """The keys of an object, or of the known parts of a merge."""
    if (made := made_by(value)).label == "merge" and not made.is_collection:
        return [key for part in made.inputs for key in written_keys(part)]
    return list(value.value) if isinstance(value.value, Mapping) else []


def _having(value: Trace, name: str) -> Trace | None:
    """The last part of a merge that is known to have the key. An unknown part is taken not to have it."""
    if (made := made_by(value)).label == "merge" and not made.is_collection:
        return next(filter(None, (_having(part, name) for part in reversed(made.inputs))), None)
    return value if value.is_collection and value.member(name) is not ABSENT else None
