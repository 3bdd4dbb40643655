import json
from textwrap import dedent

import pytest

from plangate.review.report.diff import highlights, plan_line, render, render_report
from plangate.terraform.report import Action, Change
from plangate.terraform.values import Fields
from tests.support.corpus import CASES, Case
from tests.support.plans import plan, read, resource


def change(before, after, *arguments, **more):
    return read(plan(resource(before, after, *arguments, **more))).changes[0]


def inside(change):
    """The lines between the resource's braces."""
    return dedent(render(change).split("{\n", 1)[1].rsplit("\n", 1)[0]).split("\n")


def test_the_lab_reads_like_the_tools_own_text():
    assert render(read(Case("lab").plan.read_bytes()).changes[0]).split("\n")[:8] == [
        "  # local_file.config must be replaced",
        '-/+ resource "local_file" "config" {',
        "      ~ content              = jsonencode(",
        "          ~ {",
        "              ~ replicas = 2 -> 3",
        "                # (1 unchanged attribute hidden)",
        "            } # forces replacement",
        "        )",
    ]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_each_forcing_path_is_marked_once_and_the_counts_are_the_tools(case):
    report = read(case.plan.read_bytes())
    for each in report.changes:
        assert render(each).count("# forces replacement") == len(each.replace_paths)
    if case.notes["plan_line"] and case.name != "forget":
        assert plan_line(report.counts) == case.notes["plan_line"]


@pytest.mark.parametrize(
    ("case", "line"),
    [
        ("aws_nested_block", '~ encryption_type = "AES256" -> "KMS" # forces replacement'),
        ("create_before_destroy", '+/- resource "terraform_data" "key" {'),
        ("deposed", "# terraform_data.gateway (deposed object 0c5c00a4) will be destroyed"),
        ("drift", "# local_file.banner has been deleted"),
        ("errored", "The plan failed. The changes above are only a part of it."),
        ("check_failed", "A quorum needs 3 nodes, not 1."),
        ("forget", "# terraform_data.ledger will no longer be managed, but will not be destroyed"),
        ("forget", '- input  = "temporary" -> null'),
        ("import", "# Warning: this will destroy the imported resource"),
        ("moved", "# terraform_data.db has moved to terraform_data.database"),
        ("no_changes", "No changes."),
        ("output_only", '- owner = "storefront" -> null'),
        ("provider_sensitive", "~ content              = (sensitive value) # forces replacement"),
        ("tainted", "# terraform_data.worker is tainted, so must be replaced"),
    ],
)
def test_each_kind_of_change_is_worded(case, line):
    assert line in map(str.strip, render_report(read(Case(case).plan.read_bytes())).split("\n"))


def test_a_deferred_read():
    text = render(change(None, {}, ["read"], "data.a_thing.x", after_unknown={"id": True}))
    assert ' <= data "a_thing" "x" {\n      + id = (known after apply)' in text


def test_text_is_diffed_by_line_and_a_hidden_change_is_told():
    lines = [f"line {n}" for n in range(10)]
    edit = change(*({"a": "\n".join([*lines, f"v={n}", f"password=hunter{n}"])} for n in (1, 2)))
    assert inside(edit)[4:] == [
        "      # (4 unchanged lines hidden)",
        *(f"      {line}" for line in lines[7:]),
        "    - v=1",
        "    + v=2",
        "      password=(sensitive value)",
        "      # (a line with a hidden part changes)",
        "  EOT",
    ]
    assert highlights(edit) == ['a "v=1" -> "v=2"']


def test_a_list_shows_what_came_and_went():
    assert inside(change({"a": list("abcd")}, {"a": [*"abd", None]})) == [
        "~ a = [",
        "      # (1 unchanged element hidden)",
        '      "b",',
        '    - "c",',
        '      "d",',
        "    + null,",
        "  ]",
    ]


@pytest.mark.parametrize(
    ("before", "after", "line"),
    [
        (1, True, "~ a = 1 -> true"),
        ("1", 1, '~ a = "1" -> 1'),
        ("x", None, '- a = "x" -> null'),
        ([], None, "- a = [] -> null"),
        ('{"b":1}', '{ "b": 1 }', "~ a = jsonencode(...) # whitespace changes"),
        ("x\ny", "x\ny\n", "~ a = (text) # only the last line break changes"),
        ("x\x1b", "x\u202e", '~ a = "x\\u001b" -> "x\\u202e"'),
    ],
)
def test_a_small_difference_is_visible(before, after, line):
    assert inside(change({"a": before}, {"a": after})) == [line]


def test_a_highlight_shows_where_long_values_differ():
    (text,) = highlights(change(*({"a": json.dumps({"image": "r" * 200 + f":v{n}"})} for n in (1, 2))))
    assert text.startswith("a.image …") and ':v1" -> …' in text and text.endswith(':v2"')


def test_values_nested_beyond_reason_are_left_out():
    value = 1
    for _ in range(450):
        value = Fields({"a": value})
    deep = Change(address="a_thing.x", action=Action.UPDATE, digest="", before=value, after=Fields({}))
    assert "too large" in render(deep)
    assert highlights(deep) == []
