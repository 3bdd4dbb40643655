"""The part of Actions' expression language that dispatched workflows commonly use."""

import functools
import json
import math
import re

TEMPLATE = re.compile(r"\$\{\{((?:'[^']*'|[^'])*?)\}\}", re.DOTALL)
TOKEN = re.compile(r"'(?:[^']|'')*'|-?\d+(?:\.\d+)?|[A-Za-z_][\w-]*|\|\||&&|==|!=|\S")
LITERALS = ("true", "false", "null")
OPERATORS = ["||"], ["&&"], ["==", "!="]


class ExpressionError(Exception):
    pass


def render(value, contexts):
    """Fills in `${{ }}` all through a YAML value. A string that is one expression keeps its type."""
    if isinstance(value, dict):
        return {key: render(item, contexts) for key, item in value.items()}
    if isinstance(value, list):
        return [render(item, contexts) for item in value]
    if not isinstance(value, str):
        return value
    if (first := TEMPLATE.match(value)) and first.end() == len(value):
        return evaluate(first[1], contexts)
    return TEMPLATE.sub(lambda match: text(evaluate(match[1], contexts)), value)


def holds(condition, contexts):
    """An `if`, where the braces are optional."""
    bare = isinstance(condition, str) and "${{" not in condition
    return _truthy(evaluate(condition, contexts) if bare else render(condition, contexts))


def text(value):
    return "" if value is None else value if isinstance(value, str) else json.dumps(value)


def evaluate(source, contexts):
    parser = _Parser(source, contexts)
    value = parser.binary()
    parser.expect("")
    return value()


def _truthy(value):
    return isinstance(value, list | dict) or bool(value)


def _number(value):
    try:
        return float(value or 0)
    except (TypeError, ValueError):
        return math.nan


def _equal(left, right):
    if isinstance(left, str) and isinstance(right, str):
        return left.lower() == right.lower()
    return _number(left) == _number(right)


def _from_json(value):
    try:
        return json.loads(text(value))
    except ValueError as error:
        raise ExpressionError(f"Error parsing fromJson: {value!r}") from error


def _format(pattern, *values):
    def fill(match):
        return text(values[int(match[1])]) if match[1] else match[0][0]

    return re.sub(r"\{\{|\}\}|\{(\d+)\}", fill, pattern)


def _member(value, key):
    if isinstance(value, list):
        return value[key] if isinstance(key, int) and 0 <= key < len(value) else None
    members = value if isinstance(value, dict) else {}
    return next((item for name, item in members.items() if name.lower() == text(key).lower()), None)


def _ends_with(value, end):
    return text(value).lower().endswith(text(end).lower())


FUNCTIONS = {"endswith": _ends_with, "fromjson": _from_json, "format": _format, "tojson": json.dumps}
COMBINE = {
    "||": lambda left, right: left if _truthy(left) else right(),
    "&&": lambda left, right: right() if _truthy(left) else left,
    "==": lambda left, right: _equal(left, right()),
    "!=": lambda left, right: not _equal(left, right()),
}


class _Parser:
    """Each rule returns a function for its value, so that `||` and `&&` can leave their right side alone."""

    def __init__(self, source, contexts):
        self.source = source
        self.contexts = contexts
        self.tokens = ["", *reversed(TOKEN.findall(source))]

    def accept(self, *tokens):
        return self.tokens.pop() if self.tokens[-1] in tokens else None

    def expect(self, token):
        if self.accept(token) is None:
            raise ExpressionError(f"Unexpected symbol {self.tokens[-1]!r} in: {self.source.strip()}")

    def binary(self, level=0):
        if level == len(OPERATORS):
            return self.unary()
        left = self.binary(level + 1)
        while operator := self.accept(*OPERATORS[level]):
            left = self.combine(COMBINE[operator], left, self.binary(level + 1))
        return left

    @staticmethod
    def combine(operation, left, right):
        return lambda: operation(left(), right)

    def unary(self):
        if self.accept("!"):
            operand = self.unary()
            return lambda: not _truthy(operand())
        value = self.primary()
        while opener := self.accept(".", "["):
            if opener == ".":
                key = functools.partial(str, self.tokens.pop())
            else:
                key = self.binary()
                self.expect("]")
            value = self.combine(lambda left, right: _member(left, right()), value, key)
        return value

    def primary(self):
        if self.accept("("):
            inner = self.binary()
            self.expect(")")
            return inner
        token = self.tokens.pop()
        if token.lower() in FUNCTIONS and self.accept("("):
            arguments = [self.binary()]
            while self.accept(","):
                arguments.append(self.binary())
            self.expect(")")
            return lambda: FUNCTIONS[token.lower()](*(argument() for argument in arguments))
        if len(token) > 1 and token[0] == "'":
            return lambda: token[1:-1].replace("''", "'")
        if token in LITERALS or re.match(r"-?\d", token):
            return lambda: json.loads(token)
        if token.lower() in self.contexts:
            return lambda: self.contexts[token.lower()]
        raise ExpressionError(f"Unrecognized named-value: {token!r} in: {self.source.strip()}")
