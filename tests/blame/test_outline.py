import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plangate.source.hcl import outline as hcl
from plangate.source.hcl import parser
from plangate.source.hcl.expressions import Call, Reference, Tuple, Unreadable
from tests.blame.expressions import walk
from tests.support import corpus


def expression(text):
    body = hcl.outline(f"a = {text}\nb = 1\n".encode(), "main.tf")
    assert body.problem is None
    assert list(body.attributes) == ["a", "b"]
    return body.expression("a")


def references(node):
    return [(".".join(map(str, n.path)), n.line) for n in walk(node) if isinstance(n, Reference)]


def everything(body):
    yield from (node for attribute in body.attributes.values() for node in walk(attribute.expression))
    for block in body.blocks:
        yield from everything(block.body)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (r'"a\"b\\\n\u00e9"', 'a"b\\\né'),
        ('"$${a} %%{b} $ % #"', "${a} %{b} $ % #"),
        ('""', ""),
        ("-2.5", -2.5),
        ("(12)", 12),
        ("null", None),
        ("<<EOT\n  a\\n }\n EOT is not the end\n  EOT", "  a\\n }\n EOT is not the end\n"),
        ("<<-EOT\n    a\n\n      b\n  EOT", "a\n\n  b\n"),
        ("<<E\nE", ""),
    ],
)
def test_literals(text, value):
    assert expression(text).value == value


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('var.a["b"][0].c', [("var.a.b.0.c", 1)]),
        ("var.größe", [("var.größe", 1)]),
        ('"${f("${var.a}}")} $${var.b}"', [("var.a", 1)]),
        (
            "<<EOT\none\n${~ var.a ~}\n%{ if var.b }x%{ else }${var.c}%{ endif }\nEOT",
            [("var.a", 3), ("var.b", 4), ("var.c", 4)],
        ),
        ("(\n  var.a # var.x\n  - /* var.y */ var.b\n)", [("var.a", 2), ("var.b", 3)]),
        ("{\n  key = var.a\n  (var.b) = 1\n  for = 2\n}", [("var.a", 2), ("var.b", 3)]),
        ("{\n  for k, v in var.a :\n  k\n  => v...\n}", [("var.a", 2), ("k", 3), ("v", 4)]),
        ("provider::p::f(var.a...)", [("var.a", 1)]),
    ],
)
def test_references_and_their_lines(text, expected):
    assert references(expression(text)) == expected


def test_a_long_collection_is_read_as_a_short_one_is():
    items = "".join(f"  key{n} = f(var.in{n},\n 1e3), other{n} = [\n]\n" for n in range(30))
    long, whole = (
        expression(f"[{{\n{items}}}, a\n ? 1 : 2,\n]"),
        expression(f"f([{{\n{items}}}, a\n ? 1 : 2,\n])"),
    )
    assert long == whole.arguments[0]
    assert references(long)[-2:] == [("var.in29", 89), ("a", 92)]


def test_a_call_in_a_heredoc_has_its_path_as_a_template():
    heredoc = expression('<<EOT\nkey: ${file("${path.module}/keys/${var.name}.pub")}\nEOT')
    (call,) = (node for node in walk(heredoc) if isinstance(node, Call))
    parts = [getattr(part, "value", None) or part.path for part in call.arguments[0].parts]
    assert (call.name, call.line) == ("file", 2)
    assert parts == [("path", "module"), "/keys/", ("var", "name"), ".pub"]


def test_a_bom_crlf_and_fake_blocks():
    body = hcl.outline((corpus.PLANS / "crlf_bom_heredoc/head/main.tf").read_bytes(), "main.tf")
    (block,) = (block for block in body.blocks if block.labels == ("terraform_data", "target"))
    lines = {name: (a.line, a.end_line) for name, a in block.body.attributes.items()}
    assert (block.line, block.end_line) == (19, 29)
    assert lines == {"input": (20, 26), "triggers_replace": (28, 28)}


def test_json_has_blocks_templates_and_literal_defaults():
    text = """{
      "//": "a comment",
      "terraform": {"backend": {"s3": {"key": "${not.a.template}"}}},
      "variable": {"a": {"default": "${nor.this}"}},
      "module": [{"db": {
        "source": "./db",
        "key": "${file(var.path)}"}}]
    }"""
    terraform, variable, module = hcl.outline(text.encode(), "main.tf.json").blocks
    assert terraform.body.blocks[0].labels == ("s3",)
    assert variable.body.expression("default").value == "${nor.this}"
    assert (module.labels, module.line, module.body.expression("source").value) == (("db",), 5, "./db")
    assert references(module.body.expression("key")) == [("var.path", 7)]
    assert hcl.outline(b'{"module": "${x}"}', "a.tfvars.json").expression("module").value == "${x}"


@pytest.mark.parametrize(
    ("name", "data", "problem"),
    [
        ("a.tf", b'a {}\nb = "open\n', "line 2: a string or heredoc is not closed"),
        ("a.tf", b"a {}\n\nb {\n", "line 3: a block is not closed"),
        ("a.tf", b"a = [\n", "line 1: a bracket is not closed"),
        ("a.tf", b"/* open", "line 1: a comment is not closed"),
        ("a.tf", b"<<<<<<< HEAD\n", "line 1: this is neither an attribute nor a block"),
        ("a.tf", b"a = " + b'"${' * 5_000, "it is nested too deeply"),
        ("a.tf", b" " * (hcl.MAX_BYTES + 1), "it is larger than 8 MB"),
        ("a.tf.json", b'{\n"a": }', "line 2: this is not valid JSON"),
        ("a.tf.json", b"[" * 100 + b"]" * 100, "it is nested too deeply, or a number is too long"),
    ],
    ids=range(9),
)
def test_a_file_that_cannot_be_read_says_why(name, data, problem):
    assert hcl.outline(data, name).problem == problem


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("1 +", "it is not a valid expression"),
        ('"%{ if a }"', "a template directive is not closed"),
        ("[" * 400 + "]" * 400, "it is nested too deeply"),
        ("f(" + "1," * 40_000 + ")", "it is too large"),
    ],
    ids=range(4),
)
def test_an_unreadable_expression_spoils_only_itself(text, problem):
    assert expression(text) == Unreadable(1, 1, problem)


def test_a_file_stops_being_parsed_when_its_time_is_up(monkeypatch):
    monkeypatch.setattr(parser, "MAX_SECONDS", 0)
    body = hcl.outline(b"first = [1, 2, 3, 4, 5, 6, 7]\nsecond = [2]\nplain = var.a\n", "slow.tf")
    assert [type(body.expression(name)) for name in body.attributes] == [
        Tuple,
        Unreadable,
        Reference,
    ]


_PIECES = [
    '"',
    "${",
    "%{",
    "}",
    "{",
    "[",
    "]",
    "(",
    ")",
    "<<E\n",
    "<<-E\n",
    "\nE\n",
    "\n",
    "a",
    "é",
    " = ",
    "~",
    "\\",
]
_PIECES += [
    "\\U99999999",
    "\0",
    "#",
    "/*",
    "*/",
    ".",
    "[*]",
    ",",
    "1",
    "-",
    "for ",
    " in ",
    ":",
    "if ",
    "endif",
    "?",
]


@settings(max_examples=1_000, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(_PIECES), max_size=14).map("".join))
def test_no_text_raises_or_has_a_line_outside_the_file(text):
    for wrapped in (
        text,
        f"a = {text}",
        f'a = "{text}"',
        f"a = <<-E\n{text}\nE\n",
        f"b {{\n a = [{text}]\n}}",
    ):
        for node in everything(hcl.outline(wrapped.encode(), "a.tf")):
            assert 1 <= node.line <= node.end_line <= wrapped.count("\n") + 1
    assert len(hcl.significant_lines(text.encode())) == text.removesuffix("\n").count("\n") + 1


def test_which_files_a_tool_loads():
    names = ["a_override.tf", "b.tf", "b.tofu", "c.tf.json", "c.tofu.json", ".hidden.tf", "d.tfvars", "z.tf"]
    assert hcl.configuration_files(names, "terraform") == ["b.tf", "c.tf.json", "z.tf", "a_override.tf"]
    assert hcl.configuration_files(names, "opentofu") == ["b.tofu", "c.tofu.json", "z.tf", "a_override.tf"]
