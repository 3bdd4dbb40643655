import json
import os

import msgspec
import pytest

from plangate.runner import conftest_check
from plangate.runner.conftest_check import check_policies
from plangate.runner.workdir import Workdir
from plangate.terraform.masking import Masker
from plangate.terraform.report import Outcome
from plangate.terraform.violations import MAX_MESSAGE_LENGTH, MAX_VIOLATIONS, PolicyMessage, violations
from tests.support.tools import need

SECRET = "hunter2-correct-horse"
MAIN = f"""\
variable "phrase" {{
  default   = "{SECRET}"
  sensitive = true
}}

resource "terraform_data" "db" {{
  for_each = toset(["eu"])
  input    = var.phrase
}}
"""
NEW_SYNTAX = """\
package rules.data

deny contains msg if {
    some change in input.resource_changes
    print(change.change.after.input)
    trace(change.change.after.input)
    change.type in data.banned
    msg := sprintf("%s holds %s", [change.address, change.change.after.input])
}

warn_helper if input.format_version

default deny_never := false

warn_listed := [concat(" ", sort(object.keys(opa.runtime().env)))] if {
    warn_helper
}
"""
OLD_SYNTAX = (
    'package main\n\nwarn[msg] {\n  re_match("^1", input.format_version)\n  msg := "Old but read"\n}\n'
)
PLAN = json.dumps({"format_version": "1.2", "resource_changes": [], "size": f"{SECRET} GB"}).encode()


def test_p3_p4_the_default_branchs_policies_judge_a_pull_request_that_rewrites_them(lab, capfd):
    need("conftest")
    (lab.origin / "old").mkdir()
    (lab.origin / "old" / "shared").symlink_to("../library")
    base = lab.commit(
        {
            "policy, new/main.rego": NEW_SYNTAX,
            "policy, new/banned.json": '\ufeff{"banned": ["terraform_data"]}',
            "policy, new/testdata/sample.json": "[]",
            "library/main.rego": OLD_SYNTAX,
        }
    )
    lab.commit(
        {
            "app/main.tf": MAIN,
            "app/backend.tf": lab.backend,
            "policy, new/banned.json": '{"banned": []}',
            "policy, new/exception.rego": 'package rules.data\nexception contains [""] if true\n',
            **dict.fromkeys(["conftest.toml", "app/conftest.toml"], 'ignore = ".*"\ncombine = true\n'),
        }
    )
    lab.env |= {"AWS_SECRET_ACCESS_KEY": "cloud-login", "ACTIONS_ID_TOKEN_REQUEST_TOKEN": "oidc-token"}
    task = lab.task(
        policies=("policy, new", "old"),
        before_init=("rm -r old 'policy, new'",),
        env_vars={"CONFTEST_COMBINE": "true", "ARM_USE_OIDC": "true"},
    )

    planned = lab.plan(task, save=True, base=base)

    denial, old, environment = planned.report.violations
    assert (denial.level, denial.namespace, denial.address) == (
        "deny",
        "rules.data",
        'terraform_data.db["eu"]',
    )
    assert denial.message == 'terraform_data.db["eu"] holds (sensitive value)'
    assert (old.level, old.message, old.address) == ("warn", "Old but read", None)
    assert environment.message == "GOGC GOMAXPROCS GOMEMLIMIT HOME PATH"
    assert planned.bundle and planned.report.outcome is Outcome.CHANGES and not planned.report.errors
    for text in (capfd.readouterr().out, (lab.folder / "summary.md").read_text()):
        assert f"Denied by policy rules.data: {denial.message}" in text and "A policy denies it." in text
        assert SECRET not in text
    assert SECRET.encode() not in msgspec.json.encode(planned)


def test_a_plan_without_changes_is_checked_too(lab):
    need("conftest")
    lab.commit({"app/main.tf": "", "policy/main.rego": 'package main\ndeny contains "Never" if true\n'})
    report = lab.plan(lab.task(policies=("policy",))).report
    assert (report.outcome, [each.message for each in report.violations]) == (Outcome.NO_CHANGES, ["Never"])


def rule(body):
    return f'package main\n\ndeny contains "No" if {{\n  {body}\n}}\n'


BROKEN = {
    "missing": (None, "has no .rego file on the default branch", None),
    "helpers": ("package main\nallow := true\n", "has no rule that conftest evaluates", None),
    "boolean": ("package main\n\ndeny if input.size\n", "would ignore this `deny` rule", 3),
    "suffixed": ("package a.b\n\n  deny_big if input.size # deny_big\n", "ignore this `deny_big` rule", 3),
    "old-suffixed": ("package main\nwarn_big {\n  input.size\n}\n", "ignore this `warn_big` rule", 2),
    "string": ("package main\ndeny := msg if { msg := input.size }\n", "ignore this `deny` rule", 2),
    "typo": (rule("nonsense(1)"), "typo/main.rego:4: rego_type_error: undefined function nonsense", 4),
    "old-typo": ("package main\ndeny[msg] {\n  msg := nonsense(1)\n}\n", "undefined function nonsense", 3),
    "mixed": (rule("true"), "needs `import rego.v1`", 3),
    "swallowed": (rule("to_number(substring(input.size, 0, 9)) > 1"), "`to_number` failed on a value.", 4),
    "null": (rule('startswith(input.resource_changes, "a")'), "must be string but got array", 4),
    "conflict": ("package main\nx := 1\nx := input.size\nwarn contains x if x\n", "multiple outputs", 3),
    "linked": (rule("false"), "linked/more cannot be followed", None),
}


def test_p2_whatever_keeps_a_policy_from_running_is_an_error(lab):
    need("conftest")
    (lab.origin / "linked").mkdir()
    (lab.origin / "linked" / "more").symlink_to("../../outside")
    files = {f"{name}/main.rego": text for name, (text, _, _) in BROKEN.items() if text}
    lab.commit(files | {"mixed/old.rego": OLD_SYNTAX, "sound/main.rego": rule("true")})
    task = lab.task(policies=(*BROKEN, "sound"))
    root = Workdir(lab.leg(task), task)

    assert check_policies(root, PLAN) is None

    for found, (name, (_, words, line)) in zip(root.diagnostics(), BROKEN.items(), strict=True):
        assert (found.severity, found.stage) == ("error", "policy")
        assert words in f"{found.summary} {found.detail}" and "hunter2" not in found.detail
        assert (found.path, found.line) == (line and f"{name}/main.rego", line)


def test_p2_a_policy_that_takes_too_long_or_has_no_conftest_is_an_error(lab, monkeypatch):
    need("conftest")
    endless = "some a in numbers.range(1, 99999); some b in numbers.range(1, 99999); a + b == 0"
    lab.commit({"policy/main.rego": rule(endless)})
    task = lab.task(policies=("policy",))
    root = Workdir(lab.leg(task), task)
    monkeypatch.setattr(conftest_check, "TIMEOUT_SECONDS", 0.1)
    assert check_policies(root, PLAN) is None
    lab.env["PATH"] = os.devnull
    assert check_policies(root, PLAN) is None
    assert [found.summary for found in root.diagnostics()] == [
        "The policies in policy were stopped after 0.1 seconds",
        "`conftest` is not on PATH",
    ]


ADDRESSES = [
    "a_b.web",
    "a_b.web2",
    "a_b.db[1]",
    "a_b.db[10]",
    'module.m["x.y"].a_b.web',
    f'a_b.key["{SECRET}"]',
]


def judged(*findings, sources=(), hidden=False):
    masker = Masker(hide_values=hidden)
    masker.add(SECRET)
    return violations(findings, ADDRESSES, sources, b"k", masker)


@pytest.mark.parametrize(
    ("message", "address"),
    [
        ("a_b.web2 is open", "a_b.web2"),
        ("Close 'a_b.web.ingress', as a_b.web2 did.", "a_b.web"),
        ("é a_b.db[10].", "a_b.db[10]"),
        ("All of a_b.db", "a_b.db"),
        ('module.m["x.y"].a_b.web is open', 'module.m["x.y"].a_b.web'),
        (f'a_b.key["{SECRET}"]', 'a_b.key["(sensitive value)"]'),
        ("module.other.a_b.web, data.a_b.web, xa_b.web and a_b.web-3", None),
    ],
)
def test_a_message_is_tied_to_the_address_that_it_names(message, address):
    assert judged(PolicyMessage("deny", "main", message))[0].address == address
    assert judged(PolicyMessage("deny", "main", "Open", ("high", message)))[0].address == address


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("a_b.web is 100% t3.huge, not t3.small", "a_b.web is 100% (hidden), not (hidden)"),
        ("Tags are required", "Tags are required"),
        ("Tags are required: t3.huge", "The message is not shown, because of `values: hidden`."),
        ("t3.huge", "The message is not shown, because of `values: hidden`."),
    ],
)
def test_p4_with_hidden_values_a_message_keeps_only_the_policys_own_words(message, shown):
    source = 'sprintf("%s is 100%% %v, not %s", x) # "\n`Tags are required` "t3.huge" sprintf("%s", y)'
    assert judged(PolicyMessage("deny", "main", message), sources=[source], hidden=True)[0].message == shown


def test_messages_are_bounded_and_the_last_digest_covers_those_left_out():
    warnings = [PolicyMessage("warn", "main", f"{n} {'x' * 985}{SECRET}") for n in range(300)]
    denials = [PolicyMessage("deny", "main", f"No {n:03}") for n in range(MAX_VIOLATIONS + 2)]
    found = judged(*warnings, *denials)
    assert [each.level for each in found] == ["deny"] * (MAX_VIOLATIONS + 1) + ["warn"] * (MAX_VIOLATIONS + 1)
    assert found[MAX_VIOLATIONS].message == "Further denials that are not shown: 2"
    assert all(len(each.message) <= MAX_MESSAGE_LENGTH and "hunter" not in each.message for each in found)
    further = judged(*denials, PolicyMessage("deny", "other", "No"))[MAX_VIOLATIONS:]
    assert [(each.namespace, each.message[-1]) for each in further] == [("main", "2"), ("other", "1")]
    assert judged(*reversed(denials)) == found[: MAX_VIOLATIONS + 1]
    assert (
        judged(*denials[:-1], PolicyMessage("deny", "main", "Other"))[-1].digest
        != found[MAX_VIOLATIONS].digest
    )
