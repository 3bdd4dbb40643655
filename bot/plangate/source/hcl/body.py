"""Blocks and attributes. What is inside them is read on first use."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from plangate.source.hcl.expressions import Expression


@dataclass(eq=False)
class Attribute:
    name: str
    line: int
    end_line: int
    # The source of the whole attribute: search it to learn whether parsing is worth while.
    text: str = field(repr=False)
    _read: Callable[[], Expression] = field(repr=False)

    @cached_property
    def expression(self) -> Expression:
        return self._read()


@dataclass(eq=False)
class Block:
    type: str
    labels: tuple[str, ...]
    line: int
    end_line: int
    _file: str = field(repr=False)
    _span: slice = field(repr=False)
    _read: Callable[[], "Body"] = field(repr=False)

    @property
    def text(self) -> str:
        """The source of the whole block. It is not kept, or each level of blocks would copy the file."""
        return self._file[self._span]

    @cached_property
    def body(self) -> "Body":
        return self._read()


@dataclass(frozen=True, eq=False)
class Body:
    """A file, or the inside of a block.

    JSON does not tell a provider's nested blocks from attributes, so there they are attributes.
    """

    attributes: Mapping[str, Attribute] = field(default_factory=dict)
    blocks: tuple[Block, ...] = ()
    # This says why reading stopped early. What came before that point is still here.
    problem: str | None = None

    def blocks_of(self, type: str) -> list[Block]:
        return [block for block in self.blocks if block.type == type]

    def expression(self, name: str) -> Expression | None:
        return attribute.expression if (attribute := self.attributes.get(name)) else None
