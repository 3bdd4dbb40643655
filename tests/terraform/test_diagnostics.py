import json
import subprocess

import msgspec
import pytest

from plangate.terraform.diagnostics import distinct, read_diagnostics
from plangate.terraform.masking import Masker
from plangate.terraform.plan_report import read_plan
from tests.support.tools import need, terraform_env

FAILING = """\
variable "phrase" {
  sensitive = true
  validation {
    condition     = var.phrase == "right"
    error_message = "Use the \\"right\\" one."
  }
}
"""


def diagnostic(masker=None, stage="plan", filename="main.tf", **fields):
    place = {"filename": filename, "start": {"line": 2, "column": 3}, "end": {"line": 4, "column": 1}}
    line = json.dumps({"type": "diagnostic", "diagnostic": {"summary": "Bad", "range": place, **fields}})
    output = f'noise\n{{"type":"version"}}\n{line}\n'.encode()
    (found,) = read_diagnostics(output, stage=stage, root_dir="envs/dev", masker=masker or Masker())
    return found


@pytest.mark.parametrize("tool", ["terraform", "tofu"])
def test_p4_a_failed_validation_is_told_once_on_its_line_without_the_value(tool, tmp_path):
    def run(*arguments):
        command = [need(tool), *arguments]
        return subprocess.run(
            command, cwd=tmp_path, env=terraform_env(tmp_path / "home"), capture_output=True
        ).stdout

    (tmp_path / "main.tf").write_text(FAILING)
    (tmp_path / "terraform.tfvars").write_text('phrase = "c4nary"\n')
    stream = run("plan", "-json", "-out=tfplan")
    assert b"c4nary" in stream
    masker = Masker()
    report = read_plan(run("show", "-json", "tfplan"), key=b"key", masker=masker)
    told = read_diagnostics(stream, stage="plan", root_dir="infra", masker=masker)
    (error,) = distinct(told + report.diagnostics)
    assert error.path in ("infra/main.tf", "infra/terraform.tfvars")
    assert error.line == 1
    assert error.detail.startswith('Use the "right" one.')
    assert b"c4nary" not in msgspec.json.encode(error)

    # Terraform 1.15 would warn of its undeclared variable.
    (tmp_path / "terraform.tfvars").unlink()
    (tmp_path / "main.tf").write_text("locals {\n  a = var.missing\n}\n")
    (error,) = read_diagnostics(run("validate", "-json"), stage="validate", root_dir=".", masker=Masker())
    assert (error.path, error.line) == ("main.tf", 2)
    assert '"missing"' in error.detail


@pytest.mark.parametrize(
    ("filename", "path"),
    [
        ("main.tf", "envs/dev/main.tf"),
        ("../../modules/m/main.tf", "modules/m/main.tf"),
        ("../../../outside.tf", None),
        ("/tmp/x.tf", None),
        (".terraform/modules/m/main.tf", None),
        ("<value for var.x>", None),
    ],
)
def test_paths_are_relative_to_the_repository(filename, path):
    found = diagnostic(filename=filename)
    assert (found.path, found.line, found.end_line) == ((path, 2, 3) if path else (None, None, None))


def test_p4_without_a_plan_no_quoted_value_is_trusted():
    snippet = {"code": 'a = f(var.size, "c4nary")'}
    detail = diagnostic(detail='"size" cannot be "c4nary" or "c4nary2".', snippet=snippet).detail
    assert detail == '"size" cannot be "(sensitive value)" or "(sensitive value)".'
    assert "c4nary" not in diagnostic(detail="got c4nary", address="a_thing.x").detail


def test_p4_a_literal_on_the_line_is_hidden_in_the_message():
    found = diagnostic(
        stage="validate", detail="c4nary is too short", snippet={"code": 'password = "c4nary"'}
    )
    assert found.detail == "(sensitive value) is too short"


def test_p4_hidden_values_leave_the_gist_and_the_line():
    found = diagnostic(Masker(hide_values=True), summary="creating Bucket (c4nary): denied", detail="c4nary")
    assert (found.summary, found.line) == ("creating Bucket", 2)
    assert "c4nary" not in found.detail
