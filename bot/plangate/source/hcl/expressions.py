"""Expressions as trees whose every node knows its lines."""

from msgspec import Struct

Scalar = str | int | float | bool | None


class Expression(Struct, frozen=True):
    line: int
    end_line: int

    @property
    def children(self) -> tuple["Expression", ...]:
        match self:
            case Template(parts=each) | Call(arguments=each) | Operation(operands=each) | Tuple(items=each):
                return each
            case Object():
                return tuple(part for item in self.items for part in item)
            case For():
                return tuple(filter(None, (self.collection, self.key, self.value, self.condition)))
        return ()


class Unreadable(Expression, frozen=True):
    """An expression that could not be parsed, and so could hold anything."""

    problem: str


class Literal(Expression, frozen=True):
    """A scalar, including a string or heredoc with nothing interpolated."""

    value: Scalar


class Reference(Expression, frozen=True):
    """A name and the literal steps after it: `var.a["b"][0]` is `("var", "a", "b", 0)`."""

    path: tuple[str | int, ...]


class Template(Expression, frozen=True):
    """Text with interpolations. A lone `"${x}"` is read as `x`, and directives as expressions."""

    parts: tuple[Expression, ...]


class Call(Expression, frozen=True):
    name: str
    arguments: tuple[Expression, ...]
    # The last argument is followed by `...`.
    expands: bool = False


class Operation(Expression, frozen=True):
    """A unary or binary operator, `?` (condition, then, else), `[]` (target, key) or `[*]` (target)."""

    operator: str
    operands: tuple[Expression, ...]


class Tuple(Expression, frozen=True):
    items: tuple[Expression, ...]


class Object(Expression, frozen=True):
    # Keys and values. A bare key is a Literal.
    items: tuple[tuple[Expression, Expression], ...]


class For(Expression, frozen=True):
    """With a `key` it makes an object. A splat is read as a loop over the name `*`."""

    key_name: str | None
    value_name: str
    collection: Expression
    value: Expression
    key: Expression | None = None
    condition: Expression | None = None
    grouped: bool = False
