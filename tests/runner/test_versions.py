import pytest
from msgspec.structs import replace

from plangate.protocol.messages import Assignment, Checkout
from plangate.runner.failures import Abort
from plangate.runner.run_job import _check_out_and_find_tool
from plangate.runner.tool import find_program
from plangate.runner.versions import as_npm_range, satisfies
from tests.support.tools import need


@pytest.mark.parametrize(
    ("constraint", "npm", "admitted", "refused"),
    [
        (None, "latest", "1.2.3", None),
        ("1.10.5", "1.10.5", "1.10.5", "1.10.50"),
        ("= v1.10", "1.10.0", "1.10.0", "1.10.1"),
        (">= 1.5, 1.9.0", "1.9.0", "1.9.0", "1.9.1"),
        ("1.12.0-rc1", "1.12.0-rc1", "1.12.0-rc1", "1.12.0"),
        ("~> 1.9", ">=1.9.0 <2.0.0", "1.11.0", "2.0.0"),
        ("~>1.9.2", ">=1.9.2 <1.10.0", "1.9.8", "1.10.0"),
        ("~> 1", ">=1.0.0", "2.0.0", "0.15.5"),
        ("> 1.5, <= 1.9", ">1.5.0 <=1.9.0", "1.5.1", "1.9.1"),
        (">= 1.5, != 1.7.1", ">=1.5.0 <1.7.1 || >=1.5.0 >1.7.1", "1.7.2", "1.7.1"),
    ],
)
def test_constraints(constraint, npm, admitted, refused):
    assert as_npm_range(constraint) == npm
    assert satisfies(admitted, constraint)
    assert not (refused and satisfies(refused, constraint))


def test_p7_a_version_cannot_add_a_step_output():
    with pytest.raises(Abort, match="not a version"):
        as_npm_range("1.9.0\ntool=other")


def test_the_tool_on_path_must_be_the_version_asked_for(lab):
    need("tofu")
    assert find_program("opentofu", ">= 1.6", lab.env).version.startswith("1.")
    with pytest.raises(Abort, match=r"needs tofu 1\.5\.0, but"):
        find_program("opentofu", "1.5.0", lab.env)
    with pytest.raises(Abort, match="not on PATH"):
        find_program("opentofu", None, {"PATH": str(lab.folder)})


def test_a_shim_sees_an_earlier_steps_files_and_never_half_a_checkout(lab, monkeypatch):
    commit = lab.commit({".opentofu-version": "1.9.9"})
    checkout = Checkout(commit=commit, tree=lab.git("rev-parse", "HEAD^{tree}"))
    wanted = Assignment(
        kind="plan", checkout=checkout, tool="opentofu", version=None, tasks=(), digest_key=b""
    )
    workspace, shim = lab.folder / "work", lab.folder / "tofu"
    version = "$(cat .opentofu-version || echo 1.6.0)"
    shim.write_text(f'#!/bin/sh\nsleep 0.2\necho "\\"terraform_version\\": \\"{version}\\""\n')
    shim.chmod(0o755)
    workspace.mkdir()
    monkeypatch.chdir(workspace)
    monkeypatch.setenv("PATH", str(lab.folder), prepend=":")

    def found(assignment):
        return _check_out_and_find_tool(assignment, workspace, lab.origin.as_uri(), "", lab.folder)[1].version

    assert found(wanted) == "1.6.0"
    (workspace / ".opentofu-version").write_text("1.8.0")
    assert found(wanted) == "1.8.0"
    with pytest.raises(Abort, match=r"needs tofu 2\.0\.0"):
        found(replace(wanted, version="2.0.0"))
