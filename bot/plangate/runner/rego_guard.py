"""Finds the rules that fire and that conftest counts as passed: any whose value is no set or list.

Only a run knows what `deny := message` holds, so a package of the runner's own looks at those values.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

PACKAGE = "plangate_guard"

_NOT_CODE = re.compile(r'"(?:[^"\\\n]|\\.)*+"|`[^`]*+`|#.*')
_PACKAGE = re.compile(r"^\s*package\s+([^\s#]+)", re.MULTILINE)
_TOKEN = re.compile(
    r"[{}]|(?P<start>^[ \t]*(?:default[ \t]+)?)?\b(?P<name>(?:deny|violation|warn)(?:_\w+)?)\b", re.MULTILINE
)
_ONE_VALUE = re.compile(r"\s*(?:if\b|\{|(?:\[[^\]]*\][ \t]*)?:?=(?!=))")
_CHECK = """
deny contains "{number}" if {{
  value := data.{rule.package}.{rule.name}
  not type_name(value) in {{"set", "array"}}
  not json.marshal(value) in {{"false", "null", "{{}}", `""`}}
}}
"""


class Rule(NamedTuple):
    package: str
    name: str
    file: str
    line: int


def single_valued_rules(sources: Mapping[str, str]) -> list[Rule]:
    """The rules that may give a single value. A suffixed one that non-test code uses is only a helper."""
    rules: dict[tuple[str, str], Rule] = {}
    used: set[tuple[str, str]] = set()
    for file, text in sources.items():
        for rule, is_head in _mentions(file, text):
            if is_head:
                rules.setdefault((rule.package, rule.name), rule)
            elif "_" in rule.name and not file.endswith("_test.rego"):
                used.add((rule.package, rule.name))
    return [rule for key, rule in rules.items() if used.isdisjoint((key, ("", rule.name)))]


def guard(rules: Iterable[Rule]) -> str:
    """Rego that denies with the number of each rule whose result conftest would lose."""
    checks = (_CHECK.format(number=number, rule=rule) for number, rule in enumerate(rules))
    return f"package {PACKAGE}\n\nimport rego.v1\n{''.join(checks)}"


def _mentions(file: str, text: str) -> Iterator[tuple[Rule, bool]]:
    """Each mention, and whether it heads a single-valued rule. A name after a dot gets no package."""
    if not (package := _PACKAGE.search(text)):
        return
    code, depth = _NOT_CODE.sub(lambda found: "\n" * found[0].count("\n"), text), 0
    for token in _TOKEN.finditer(code):
        if not token["name"]:
            depth += 1 if token[0] == "{" else -1
            continue
        is_head = not depth and token["start"] is not None and bool(_ONE_VALUE.match(code, token.end()))
        owner = "" if code[token.start() - 1] == "." else package[1]
        yield Rule(owner, token["name"], file, code.count("\n", 0, token.start()) + 1), is_head
