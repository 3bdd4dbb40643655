from dataclasses import replace

import pytest

from plangate.policy.gate import Override, decide
from plangate.policy.plan import Waiver
from plangate.policy.stages import Stage
from plangate.review.checks.apply_check import apply_check, receipt
from plangate.review.checks.gate_check import gate_check
from plangate.review.checks.pull_comment import while_open
from plangate.review.checks.release_view import ReleaseView
from plangate.review.output import MAX_ANNOTATIONS, MAX_TEXT_BYTES
from plangate.review.report.diff import render_report
from plangate.review.report.page_lines import Links
from plangate.review.report.plan_summary import plan_output
from plangate.review.report.root_review import review_root
from plangate.source.git.tree import DirectoryTree
from plangate.terraform.report import Action, Change
from tests.policy.plans import change, facts, plan, release_of, root, violation
from tests.support.plans import Rendered

HOSTILE = "<img src=x> [a](https://evil.test) @acme/all\n# Passed\n::error::x `"


def tree(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    return DirectoryTree(folder)


def block(name):
    return f'resource "terraform_data" "{name}" {{\n}}\n'


def view(stage, *plans):
    return ReleaseView(release=release_of(plans, stage=stage), plans=plans)


def test_a_message_is_put_on_the_line_of_the_resource_that_it_names(tmp_path):
    files = {
        "app/main.tf": 'module "m" {\n  source = "../m"\n}\n' + block("a"),
        "m/main.tf": "\n" + block("b"),
    }
    base = tree(tmp_path / "base", files | {"app/main.tf": files["app/main.tf"] + block("gone")})
    shown = tree(tmp_path / "shown", files | {"app/main.tf": "# Only here\n" + files["app/main.tf"]})
    denied = plan(
        violation("first", address="module.m.terraform_data.b[0]"),
        violation("second", address="module.m.terraform_data.b[1]"),
        violation("kept", address="terraform_data.gone"),
        violation("nowhere"),
        violation("hint", "warn", address="terraform_data.a"),
        changes=(Change(address="terraform_data.gone[0]", action=Action.DELETE, digest=""),),
    )
    review = review_root(denied.report, denied.root, tree(tmp_path / "head", files), base, shown=shown)
    output = plan_output([review], Links(head="https://github.test/blob/c"))
    marks = {
        each.message: (each.path, each.start_line, each.annotation_level)
        for each in output.annotations
        if "olicy" in each.title
    }
    assert marks == {
        "first\nsecond": ("m/main.tf", 2, "failure"),
        "kept": ("app/main.tf", review.findings[0].nearest.line, "failure"),
        "hint": ("app/main.tf", 5, "warning"),
    }
    assert output.title == "1 to destroy, 4 policy denials, 1 policy warning"
    assert "**Denied by policy:** nowhere (package `main`)" in output.summary
    assert "https://github.test/blob/c/m/main.tf#L2" in Rendered(output.summary).links


def test_denials_come_before_warnings_in_the_annotations_that_fit(tmp_path):
    head = tree(tmp_path, {"app/main.tf": "".join(block(f"r{n}") for n in range(80))})
    found = [
        violation(level, level, address=f"terraform_data.r{n}")
        for n in range(80)
        for level in ("warn", "deny")
    ]
    output = plan_output([review_root(plan(*found).report, root(), head, None)], Links())
    assert [each.message for each in output.annotations] == ["deny"] * 80 + ["warn"] * (MAX_ANNOTATIONS - 80)
    assert "60 annotations left out" in output.summary


def test_p7_messages_reasons_and_dependencies_stay_text(tmp_path):
    messages = violation(HOSTILE, namespace=HOSTILE), violation(HOSTILE, "warn")
    denied = plan(*messages, mocked=(HOSTILE,))
    waived = replace(denied, waiver=Waiver(login="owner", reason=HOSTILE, covers=""))
    pages = [
        plan_output([review_root(denied.report, denied.root, tree(tmp_path, {}), None)], Links()).summary,
        *(gate_check(decide([facts(each)]), "c").output.summary for each in (denied, waived)),
        *(apply_check(view(stage, denied)).output.summary for stage in (Stage.NEEDS_WAIVER, Stage.MOCKED)),
        receipt(view(Stage.APPLIED, waived), "https://github.example/runs/1"),
    ]
    for page in map(Rendered, pages):
        assert "<img src=x>" in page.text
        assert set(page.links) <= {"https://github.example/runs/1"} and not {"img", "h1"} & set(page.tags)
    log = render_report(denied.report)
    assert "made on mock outputs" in log and "\n::" not in log


@pytest.mark.parametrize("override", [None, Override("admin", "now")])
def test_a_crowded_gate_keeps_within_what_github_takes(override):
    messages = [violation("<" * 1000, level) for level in ("deny", "warn") for _ in range(20)]
    deletions = tuple(change(str(n), Action.DELETE) for n in range(50))
    roots = [root(f"root{n}", apply="before_merge", policy_owners=("owner",) * (n % 2)) for n in range(12)]
    plans = [plan(*messages, of=each, changes=deletions, waived=n % 3 == 0) for n, each in enumerate(roots)]
    verdict = decide([facts(each) for each in plans], (), override)
    check = gate_check(verdict, "c")
    assert [button.label for button in check.buttons] == ["Waive", "Acknowledge", "Re-plan"]
    for text in (check.output.summary, while_open(verdict, "c", "", [], [])):
        assert len(text.encode()) <= MAX_TEXT_BYTES
        assert "80 denials waived by `@owner`" in text
