"""What discovery needs to know from one configuration file or var file."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice, product

from msgspec import Struct

from plangate.source.discovery.cache import Reader
from plangate.source.discovery.patterns import ANY, escape, join
from plangate.source.hcl.body import Block, Body
from plangate.source.hcl.expressions import (
    Call,
    Expression,
    Literal,
    Object,
    Operation,
    Reference,
    Template,
    Tuple,
    Unreadable,
)
from plangate.source.hcl.outline import decode, outline

# This stands for `path.module`. A pattern without it is relative to the root, where the tool runs.
MODULE = "\1"

_READERS = r"file(?:exists|set|md5|sha1|sha256|sha512|base64(?:sha256|sha512)?)?|templatefile"
_READER = re.compile(rf"(?:core::)?(?:{_READERS})")
_WORTH_PARSING = re.compile(
    rf'\b(?:{_READERS})\s*\(|\bpath\.(?:module|root|cwd)|\./|\.\."|"%s/|\$\{{(?:local|var|module)\.[\w.-]+\}}/'
)
_PATH = re.compile(rf"(?:{MODULE}|\.\.?)(?:/[^\n]*)?|{ANY}/[^\n]*")
WORD = re.compile(r"""[^\s"'=;]+""")
_BACKEND = re.compile(
    r'(?m)(?:^[ \t]*+(?:backend\s+"?(\w+)"?|(cloud))|"backend"\s*:[\s[]*+\{\s*"(\w+)"\s*:[\s[]*+)\s*\{'
)
# These arguments take a whole directory, even one that contains the root.
_DIRECTORIES = {"source_dir", "source_path", "base_dir", "context", "build_context", "chart"}
_SAME_PATH = {"abspath", "pathexpand", "trimspace", "chomp", "tostring", "sensitive", "nonsensitive"}
_MAX_ALTERNATIVES = 16


class Backend(Struct, frozen=True):
    type: str
    # None for a value that is not a literal.
    settings: dict[str, str | None] = {}


class Facts(Struct, frozen=True, omit_defaults=True):
    # The sources of local modules.
    calls: tuple[str, ...] = ()
    # Patterns of directories that may be called. They add inputs, but never make a root a module.
    possible_calls: tuple[str, ...] = ()
    # Patterns of what `file` and its kin read.
    reads: tuple[str, ...] = ()
    # Patterns of other paths that it spells out, which a provider may read, or `file` through a variable.
    mentions: tuple[str, ...] = ()
    backend: Backend | None = None
    required_version: tuple[str, ...] = ()
    # It uses something that Terraform does not have.
    opentofu: bool = False
    unreadable: bool = False


_Found = defaultdict[str, list[str]]


def _facts(name: str, data: bytes) -> Facts:
    body = outline(data, name)
    found: _Found = defaultdict(list)
    backend, opentofu = None, False
    for block in body.blocks_of("terraform"):
        backend = backend_in(block.body) or backend
        found["required_version"] += filter(None, [_literal(block.body.expression("required_version"))])
        opentofu |= bool(block.body.blocks_of("encryption")) or any(
            re.search(r'"(?:registry\.opentofu\.org|opentofu)/', providers.text)
            for providers in block.body.blocks_of("required_providers")
        )
    _search(body, "", found)
    if unreadable := bool(found.pop("problems", None)):
        text = decode(data)
        _guess(text, found)
        if not backend and (guess := _BACKEND.search(text)):
            backend = Backend(guess[guess.lastindex or 0])
    lists = {key: tuple(dict.fromkeys(values)) for key, values in found.items()}
    return Facts(backend=backend, opentofu=opentofu, unreadable=unreadable, **lists)


# A reader is named by a file ending, which only selects the syntax.
_BY_SYNTAX = {
    name: Reader[Facts](name, Facts, partial(_facts, name)) for name in (".tf", ".tf.json", ".json")
}


def readers(paths: Iterable[str]) -> dict[Reader[Facts], Iterable[str]]:
    native, json, values = [], [], []
    for path in paths:
        if not path.endswith(".json"):
            native.append(path)
        elif path.endswith((".tf.json", ".tofu.json")):
            json.append(path)
        else:
            values.append(path)
    return dict(zip(_BY_SYNTAX.values(), (native, json, values), strict=True))


def is_open(pattern: str) -> bool:
    """Whether it starts with something that is not a literal, and so may lead anywhere."""
    return pattern.startswith(ANY)


def is_half_open(pattern: str) -> bool:
    """Whether all that is known of its start is the directory that it is relative to."""
    return pattern.startswith((f"{MODULE}/{ANY}", f"./{ANY}"))


def anchor(root: str, module: str, pattern: str) -> str | None:
    """A pattern from a module's facts, made relative to the repository."""
    if pattern.startswith(MODULE):
        return join(escape(module), f"./{pattern[1:]}")
    return join(escape(root), pattern)


def literals(body: Body, prefix: str = "") -> dict[str, str | None]:
    """A body's values by dotted name."""
    values: dict[str, str | None] = {}
    for name, attribute in body.attributes.items():
        if isinstance(value := attribute.expression, Object):
            values |= {f"{prefix}{name}.{_literal(key)}": _literal(item) for key, item in value.items}
        else:
            values[prefix + name] = _literal(value)
    for block in body.blocks if not prefix else ():
        values |= literals(block.body, f"{block.type}.")
    return values


def _literal(expression: Expression | None) -> str | None:
    return str(expression.value) if isinstance(expression, Literal) and expression.value is not None else None


def backend_in(terraform: Body) -> Backend | None:
    for block in terraform.blocks:
        if block.type == "cloud" or (block.type == "backend" and block.labels):
            return Backend((*block.labels, block.type)[0], literals(block.body))
    return None


def _search(top: Body, within: str, found: _Found) -> None:
    pending = [(top, within)]
    while pending:
        body, within = pending.pop()
        if body.problem:
            found["problems"].append(body.problem)
        for name, attribute in body.attributes.items():
            if (within, name) == ("module", "source"):
                _call(attribute.expression, found)
            elif _WORTH_PARSING.search(attribute.text):
                _paths(attribute.expression, found, is_prose=name == "description")
                if name in _DIRECTORIES and within not in ("locals", ""):
                    found["reads"] += [
                        f"{path}/**" for path in _patterns(attribute.expression) if path != ANY
                    ]
        pending += [(block.body, block.type) for block in body.blocks if _worth_opening(block)]


def _worth_opening(block: Block) -> bool:
    return block.type == "module" or bool(_WORTH_PARSING.search(block.text))


def _call(source: Expression, found: _Found) -> None:
    if isinstance(source, Unreadable):
        found["problems"].append(source.problem)
    literal = _literal(source)
    for path in _patterns(source) if literal is None else [literal]:
        if (path := path.replace("\\", "/").replace(MODULE, ".")).startswith(("./", "../")):
            found["possible_calls" if literal is None else "calls"].append(path)


def _paths(top: Expression, found: _Found, *, is_prose: bool) -> None:
    pending = [(top, not is_prose)]
    while pending:
        node, is_whole = pending.pop()
        if isinstance(node, Unreadable):
            found["problems"].append(node.problem)
        elif isinstance(node, Call) and _READER.fullmatch(node.name) and node.arguments:
            first, *others = node.arguments
            paths = _patterns(first)
            if node.name.endswith("fileset") and others:
                paths = joined([paths, ["/"], _patterns(others[0], is_pattern=True)])
            found["reads"] += paths
            pending += [(first, False), *((other, not node.name.endswith("fileset")) for other in others)]
        else:
            spelled = _patterns(node) if is_whole else []
            # A shell command has its paths among other words, so each word is tried too.
            words = [word for text in spelled for word in WORD.findall(text)]
            found["mentions"] += filter(_PATH.fullmatch, spelled + words)
            # The pieces of a path are no paths themselves, but the items of a list in it may be.
            is_piece = isinstance(node, Template) or (spelled or _patterns(node)) != [ANY]
            pending += [(part, not is_piece) for part in node.children]


def _patterns(node: Expression, *, is_pattern: bool = False) -> list[str]:
    """The patterns of the paths that an expression can give."""
    spell = partial(_patterns, is_pattern=is_pattern)
    match node:
        case Literal(value=str() | int() as value):
            return [str(value) if is_pattern else escape(str(value))]
        case Reference(path=("path", "module")):
            return [MODULE]
        case Reference(path=("path", "root" | "cwd")):
            return ["."]
        case Template(parts=parts):
            return joined(map(spell, parts))
        case (
            Operation(operator="?", operands=(_, *options))
            | Call(name="try" | "coalesce", arguments=[*options])
        ):
            return [path for option in options for path in spell(option)]
        case Call(name=name, arguments=(path,)) if name in _SAME_PATH:
            return spell(path)
        case Call(name="dirname", arguments=(path,)):
            return [f"{each}/.." for each in spell(path)]
        case Call(name="trimsuffix", arguments=(path, Literal(value=str(end)))) if end.startswith("/"):
            return [each + "/.." * end.rstrip("/").count("/") for each in spell(path)]
        case Call(name="replace", arguments=(path, Literal(value=str(old)), _)) if old and old[0] != "/":
            return [each.replace(escape(old), ANY) for each in spell(path)]
        case Call(name="join", arguments=(separator, Tuple(items=items))):
            return joined([spell(part) for item in items for part in (separator, item)][1:])
        case Call(name="format" | "formatlist", arguments=(Literal(value=str(text)), *arguments)):
            return joined(formatted(text, map(spell, arguments)))
    return [ANY]


def formatted(text: str, arguments: Iterator[list[str]]) -> Iterator[list[str]]:
    for index, piece in enumerate(re.split(r"(%[^A-Za-z%]*[A-Za-z])", text)):
        argument = next(arguments, [ANY]) if index % 2 else [escape(piece)]
        yield argument if index % 2 == 0 or piece in ("%s", "%v") else [ANY]


def joined(parts: Iterable[list[str]]) -> list[str]:
    parts = list(parts)
    paths = ["".join(choice) for choice in islice(product(*parts), _MAX_ALTERNATIVES + 1)]
    if len(paths) > _MAX_ALTERNATIVES:
        paths = ["".join(part[0] if len(part) == 1 else ANY for part in parts)]
    # Anything before `path.module` is dropped: it is `path.cwd`, which only makes the path absolute.
    return [WORD.sub(lambda word: word[0][max(word[0].rfind(MODULE), 0) :], path) for path in paths]


def _guess(text: str, found: _Found) -> None:
    """Takes everything that looks like a path in a file that cannot be read."""
    found["reads"] += [ANY, f"{MODULE}/{ANY}"]
    strings = re.finditer(r'"((?:\$\{path\.\w+\}|\.\.?)/[^"\n]*)', text)
    for string in dict.fromkeys(each[1] for each in strings):
        string = re.sub(r"^\$\{path\.(\w+)\}", lambda name: MODULE if name[1] == "module" else ".", string)
        path = ANY.join(map(escape, re.split(r"\$\{[^}]*\}?", string)))
        found["mentions"].append(path)
        found["possible_calls"].append(path.replace(MODULE, "."))
