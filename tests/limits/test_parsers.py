"""What fuzzing found, and the inputs that once took too much time or memory."""

import json
import subprocess
from functools import partial

import pytest

from plangate.policy.command_syntax import read_command
from plangate.source.hcl import outline as hcl
from plangate.source.hcl import parser
from plangate.terraform.addresses import matches, parse
from tests.blame.expressions import walk
from tests.limits.capped import MIB, linux_only, within
from tests.support import tools


def problems(text):
    pending, found = [hcl.outline(text.encode(), "main.tf")], []
    while pending:
        body = pending.pop()
        nodes = (node for attribute in body.attributes.values() for node in walk(attribute.expression))
        found += filter(None, [body.problem, *(getattr(node, "problem", None) for node in nodes)])
        pending += [block.body for block in body.blocks]
    return found


@linux_only
def test_costly_shapes_are_read_or_refused_in_little_memory():
    assert problems("a = f(1)") == []
    long, deep = "x" * (MIB // 2), "it is nested too deeply"
    for text, expected in (
        (f"a = f(<<E\n{long}\nE\n)", []),
        ("a = b" + ".c" * 200_000, []),
        ("a = ({" + "\n" * 100_000 + "})", []),
        ("a {\n" * 100 + f"#{long}\n" + "}\n" * 100, []),
        ("a {\n" * 101 + "}\n" * 101, [f"line 101: {deep}"]),
        ("a = " + "[" * 50_000 + "]" * 50_000, [deep]),
        ("a = " + '"${' * 41 + "b" + '}"' * 41, [deep]),
        (f"a = <<{long}", ["it is not a valid expression"]),
        ("a = 1" + "+1" * parser.MAX_TOKENS, ["it is too large"]),
        ("a{}\n" * MIB, ["it has more than 1,500,000 brackets, separators and lines"]),
        ("#" * (hcl.MAX_BYTES + 1), ["it is larger than 8 MB"]),
    ):
        assert within(40 * MIB, partial(problems, text)) == expected, text[:20]


def test_a_long_string_keeps_its_value_and_lines():
    long = "x" * 2000
    found = hcl.outline(f'a = {{ "{long}" = b ? "" : <<E\n{long}\nE\n}}'.encode(), "a.tf").expression("a")
    ((key, choice),) = found.items
    assert (key.value, choice.operands[2].value, choice.end_line) == (long, f"{long}\n", 3)


def test_the_time_for_a_file_also_ends_inside_one_expression(monkeypatch):
    monkeypatch.setattr(parser, "MAX_SECONDS", 0)
    assert problems(f"late = [[{'1,' * 200}]]") == ["the file takes too long to read"]


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.tf", r'a = "\ud800"'), ("a.tf", r'a = "\U0000dfff"'), ("a.json", r'{"a": "\udc00"}')],
)
def test_half_a_surrogate_pair_becomes_a_character_that_can_be_stored(name, text):
    assert hcl.outline(text.encode(), name).expression("a").value == "\ufffd"


@pytest.mark.parametrize("body", ["plangate plan -d a\0", "plangate override \0", "plangate plan \0"])
def test_a_command_never_holds_a_nul_which_postgresql_refuses(body):
    assert (command := read_command(body)) and "\\x00" not in repr(command)


@pytest.mark.parametrize(
    ("pattern", "address"),
    [
        ("module.a.module.a[*].t.a", 'module.a["x"].module.a["y"].t.a[0]'),
        ("module.*[0].module.b.t.a", 'module.a[0].module.b["x"].t.a'),
        ("*prod*.module.b.t.a", 'module.a["prod"].module.b[0].t.a'),
        ("module.a." * 99 + "t.a", "module.a[0]." * 99 + "t.a"),
        ("*a" * 1000, "t." + "a" * 1000),
    ],
    ids=lambda text: text[:30],
)
def test_each_key_may_be_given_or_left_out(pattern, address):
    assert matches(pattern, address) and not matches(pattern + "b", address)


def test_addresses_and_patterns_mean_what_they_mean_to_the_tool(tmp_path):
    # The heart is newer than some Pythons' Unicode tables, and the tool prints it as it is.
    keys = ["", "é", "\U0001fa77", "a.b", '"]', "\\u00e9", "${a}", "$${a}", "%{", "\n\x01\xa0\U000e0001"]
    (tmp_path / "keys.json").write_text(json.dumps(keys))
    (tmp_path / "main.tf").write_text(
        'module "m" {\n  source = "./m"\n  for_each = toset(jsondecode(file("keys.json")))\n}\n'
    )
    (tmp_path / "m").mkdir()
    (tmp_path / "m" / "main.tf").write_text('resource "terraform_data" "a" {\n  count = 1\n}\n')
    env = tools.terraform_env(tmp_path / "home")

    def tofu(*arguments):
        command = [tools.need("tofu"), *arguments]
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, check=True).stdout

    def planned(*targets):
        lines = map(json.loads, tofu("plan", "-json", *(f"-target={each}" for each in targets)).splitlines())
        return {line["change"]["resource"]["addr"] for line in lines if line["type"] == "planned_change"}

    tofu("get")
    everything = planned()
    assert sorted(parse(address).modules[0].key for address in everything) == sorted(keys)
    patterns = ['module.m["\\u00e9"]', 'module.m["\U0001fa77"].terraform_data.a', 'module.m["a.b"]']
    matched = {address for address in everything if any(matches(each, address) for each in patterns)}
    assert matched == planned(*patterns) and len(matched) == 3
