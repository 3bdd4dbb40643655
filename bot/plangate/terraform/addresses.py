"""Resource addresses, such as `module.app["eu"].aws_instance.web[0]`, and patterns for them."""

import re
from collections.abc import Callable
from functools import lru_cache

from msgspec import Struct

MASK = "(sensitive value)"
Key = str | int | None

_STRING = r'"(?:[^"\\]|\\.)*+"'
_STEP = re.compile(rf'([^.\[\]"\s]+)(?:\[([0-9]{{1,18}}|{_STRING})\])?(?:\.(?!\Z)|\Z)', re.DOTALL)
_STRING_KEY = re.compile(rf"\[({_STRING})\]", re.DOTALL)
_ESCAPE = re.compile(r"\\u[0-9a-fA-F]{4}|\\U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|\\.|\$\$\{|%%\{", re.DOTALL)
_ESCAPES = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t", "${": "$${", "%{": "%%{"}
_UNESCAPES = {escaped: plain for plain, escaped in _ESCAPES.items()}
_UNUSUAL = re.compile(r'[\\"]|[$%]\{|[^ -~]')
_MAX_STEPS = 200


class Step(Struct, frozen=True):
    """One module call."""

    name: str
    key: Key = None

    def __str__(self) -> str:
        return f"module.{self.name}{_index(self.key)}"


class Address(Struct, frozen=True, kw_only=True):
    modules: tuple[Step, ...] = ()
    data: bool = False
    type: str
    name: str
    key: Key = None

    @property
    def module(self) -> str:
        """The module instance; empty in the root module."""
        return ".".join(map(str, self.modules))

    @property
    def local(self) -> str:
        """The block, as its own module refers to it."""
        return f"{'data.' if self.data else ''}{self.type}.{self.name}"

    @property
    def resource(self) -> str:
        """The address without its last key."""
        return f"{self.module}.{self.local}" if self.modules else self.local

    def __str__(self) -> str:
        return self.resource + _index(self.key)


def parse(address: str) -> Address:
    """Raises ValueError for anything but a resource's address. `output.x` passes as one of type `output`."""
    steps = _steps(address)
    modules = []
    while len(steps) > 2 and steps[0] == ("module", None):
        modules.append(Step(*steps[1]))
        del steps[:2]
    match steps:
        case [("data", None), (str(kind), None), (name, key)]:
            return Address(modules=tuple(modules), data=True, type=kind, name=name, key=key)
        case [(str(kind), None), (name, key)] if kind != "module":
            return Address(modules=tuple(modules), type=kind, name=name, key=key)
    raise ValueError(f"{address!r} is not the address of a resource")


def matches(pattern: str, address: str) -> bool:
    """Whether the pattern names the address, or a resource or module that it is in.

    `*` stands for any text and all else for itself. A step without a key covers every key.
    """
    glob = _glob(pattern)
    reached = glob.start
    for name, index in _written_steps(address):
        reached = glob.after(reached, name)
        reached |= glob.after(reached, index)
        if reached & glob.end:
            return True
        reached = glob.after(reached, ".")
    return False


def may_match(pattern: str, address: str) -> bool:
    """As `matches`, but a masked key could be any key. It is for rules that must not miss."""
    if MASK in address:
        return matches(_STRING_KEY.sub("[*]", pattern), address)
    return matches(pattern, address)


def map_keys(address: str, change: Callable[[str], str]) -> str:
    """The address with `change` applied to each of its string keys."""

    def replace(found: re.Match[str]) -> str:
        key = unquote(found[1])
        changed = change(key)
        return found[0] if changed == key else _index(changed)

    return _STRING_KEY.sub(replace, address) if '"' in address else address


def quote(text: str) -> str:
    """An HCL string literal, on one line and with nothing invisible in it."""
    if not _UNUSUAL.search(text):
        return f'"{text}"'
    return f'"{_UNUSUAL.sub(lambda found: _escape(found[0]), text)}"'


def unquote(literal: str) -> str:
    return _ESCAPE.sub(lambda found: _unescape(found[0]), literal[1:-1])


class _Glob:
    """A pattern that reads text piece by piece. Each bit of a state is a place in the pattern.

    Every key may be read or left out, and trying each choice in turn would take exponential time.
    """

    def __init__(self, pattern: str) -> None:
        pattern = re.sub(r"\*+", "*", _sealed(pattern.strip()))
        self._places: dict[str, int] = {}
        for place, character in enumerate(pattern):
            self._places[character] = self._places.get(character, 0) | 1 << place
        self._stars = self._places.pop("*", 0)
        self.start = 1 | (self._stars & 1) << 1
        self.end = 1 << len(pattern)

    def after(self, state: int, text: str) -> int:
        for character in text:
            if not state:
                break
            state = (state & self._places.get(character, 0)) << 1 | state & self._stars
            state |= (state & self._stars) << 1
        return state


_glob = lru_cache(maxsize=1024)(_Glob)


def _sealed(text: str) -> str:
    """Spells each key one way and hides its dots, so that `"x.null_resource.y"` cannot pass for steps."""
    return _STRING_KEY.sub(lambda found: _index(unquote(found[1])).replace(".", "\0"), text)


def _escape(text: str) -> str:
    if text in _ESCAPES or text.isprintable():
        return _ESCAPES.get(text, text)
    return f"\\u{ord(text):04x}" if ord(text) <= 0xFFFF else f"\\U{ord(text):08x}"


def _unescape(text: str) -> str:
    return chr(int(text[2:], 16)) if len(text) > 3 else _UNESCAPES.get(text, text)


def _index(key: Key) -> str:
    return "" if key is None else f"[{quote(key) if isinstance(key, str) else key}]"


def _steps(address: str) -> list[tuple[str, Key]]:
    """The names and keys of an address, or nothing if the text is no address."""
    steps: list[tuple[str, Key]] = []
    position = 0
    while position < len(address):
        found = _STEP.match(address, position)
        if not found or len(steps) > _MAX_STEPS:
            return []
        name, key = found.groups()
        steps.append((name, key and (unquote(key) if key[0] == '"' else int(key))))
        position = found.end()
    return steps


def _written_steps(address: str) -> list[tuple[str, str]]:
    """Each module call and the resource, with its index. What is no address is one step."""
    try:
        parsed = parse(address)
    except ValueError:
        return [(_sealed(address), "")]
    steps = [(f"module.{step.name}", step.key) for step in parsed.modules] + [(parsed.local, parsed.key)]
    return [(name, _index(key).replace(".", "\0")) for name, key in steps]
