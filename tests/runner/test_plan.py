import shutil
import zipfile

import msgspec
import pytest

from plangate.config.rules import Checks
from plangate.runner import log, process
from plangate.runner.run_plan import plan_all, plan_root
from plangate.terraform.report import Action, Outcome
from tests.support.tools import need

DATA = 'resource "terraform_data" "a" {\n  input = "one"\n}\n'
SECRET = "hunter2-correct-horse"


def places(planned):
    return [(d.severity, d.stage, d.path, d.line) for d in planned.report.diagnostics]


def published(lab, planned, capsys):
    summary = (lab.folder / "summary.md").read_text()
    return capsys.readouterr().out + summary + msgspec.json.encode(planned.report).decode()


def plan_leg(leg):
    delivered = []
    succeeded = plan_all(leg, lambda planned: not delivered.append(planned))
    by_plan = {planned.plan: planned for planned in delivered}
    return succeeded, [by_plan[task.plan] for task in leg.assignment.tasks], delivered


def test_a_plan_is_reported_and_shown(either, capsys):
    either.commit({"app/main.tf": either.backend + DATA})
    planned = either.plan()
    report = planned.report
    assert (report.outcome, report.tool, report.diagnostics) == (Outcome.CHANGES, either.tool, ())
    assert [(c.address, c.action) for c in report.changes] == [("terraform_data.a", Action.CREATE)]
    assert not report.ephemeral_state
    assert planned.bundle is None and not either.bundles.exists()
    for text in (capsys.readouterr().out, (either.folder / "summary.md").read_text()):
        assert "Plan: 1 to add, 0 to change, 0 to destroy." in text and '"one"' in text


def test_nothing_is_saved_without_changes_or_for_a_state_that_goes_with_the_job(lab):
    lab.commit({"same/main.tf": lab.backend, "passing/main.tf": DATA})
    same, passing = (lab.plan(lab.task(name), save=True) for name in ("same", "passing"))
    assert (same.report.outcome, same.bundle) == (Outcome.NO_CHANGES, None)
    assert (passing.report.outcome, passing.bundle) == (Outcome.CHANGES, None)
    assert passing.report.ephemeral_state


@pytest.mark.parametrize(("level", "severity"), [("error", "error"), ("warn", "warning"), ("off", None)])
def test_misformatted_files_are_marked_and_still_planned(lab, level, severity):
    ugly = DATA.replace("input =", "input    =")
    lab.commit(
        {
            "app/main.tf": 'module "m" {\n  source = "../shared é"\n}\n' + ugly,
            "app/windows.tf": "locals {\r\n  a = 1\r\n}\r\n",
            "app/nested/main.tf": ugly,
            "shared é/main.tf": ugly,
        }
    )
    planned = lab.plan(lab.task(checks=Checks(fmt=level), before_init=("echo 'a=1' > app/made.tfvars",)))
    assert planned.report.outcome is Outcome.CHANGES
    expected = [(severity, "fmt", "app/main.tf", 5), (severity, "fmt", "shared é/main.tf", 2)]
    assert sorted(places(planned)) == (expected if severity else [])


def test_a_failed_validation_is_on_its_line(either):
    variable = """variable "environment" {
  default = "production"
  validation {
    condition     = contains(["dev", "prod"], var.environment)
    error_message = "Use dev or prod."
  }
}
"""
    either.commit({"app/main.tf": DATA + variable})
    planned = either.plan(save=True)
    assert (planned.report.outcome, planned.bundle) == (Outcome.FAILED, None)
    [error] = planned.report.errors
    assert (error.path, error.line) == ("app/main.tf", 4)
    assert "Use dev or prod." in error.detail


@pytest.mark.parametrize(
    ("broken", "stage"), [('locals {\n  a = "\n}\n', "init"), ("locals {\n  a = var.nope\n}\n", "validate")]
)
def test_errors_are_on_their_lines(either, broken, stage):
    either.commit({"app/main.tf": DATA, "app/broken.tf": broken})
    planned = either.plan()
    assert planned.report.outcome is Outcome.FAILED
    assert ("error", stage, "app/broken.tf", 2) in places(planned)


def test_test_files_are_validated_though_a_plan_does_not_read_them(lab):
    lab.tool = "terraform"
    run = 'run "a" {\n  module {\n    source = "./tests/setup"\n  }\n}\n'
    setup = "locals {\n  a = var.nope\n}\n"
    lab.commit({"app/main.tf": DATA, "app/tests/a.tftest.hcl": run, "app/tests/setup/main.tf": setup})
    assert places(lab.plan()) == [("error", "validate", "app/tests/setup/main.tf", 2)]


def test_p4_the_errors_of_an_init_without_json_are_placed_and_quote_no_source(lab):
    lab.commit({"app/main.tf": f'locals {{\n  a = "{SECRET}" oops\n}}\n'})
    task = lab.task()
    leg = lab.leg(task)
    older = type(leg.program)(leg.program.tool, leg.program.path, "1.6.0")
    planned = plan_root(type(leg)(**{**vars(leg), "program": older}), task)
    assert ("error", "init", "app/main.tf", 2) in places(planned)
    assert SECRET not in str(planned)


def test_an_init_that_fails_without_a_diagnostic_is_explained(either):
    either.commit({"app/main.tf": 'resource "nosuch_thing" "a" {}\n'})
    assert "nosuch" in " ".join(error.summary + error.detail for error in either.plan().report.errors)


def test_a_missing_variable_names_the_var_files_and_the_setting(lab):
    files = {"app/env/dev.tfvars": "size = 1\n", "app/terraform.tfvars": "", "other/x.tfvars": ""}
    lab.commit({"app/main.tf": 'variable "size" {}\n', **files})
    [error] = lab.plan().report.errors
    assert (error.path, error.line) == ("app/main.tf", 1)
    assert '"size"' in error.detail and "not in use: env/dev.tfvars." in error.detail
    assert "{dir: app, var_files: [env/dev.tfvars]}" in error.detail


def test_a_var_file_that_is_not_there_is_named(either):
    either.commit({"app/main.tf": DATA})
    [error] = either.plan(either.task(var_files=("nope.tfvars",))).report.errors
    assert "nope.tfvars" in error.detail


def test_p4_secrets_stay_hidden_when_there_is_no_plan_to_learn_them_from(lab, capsys):
    lab.commit(
        {
            "app/main.tf": 'variable "a" {\n  sensitive = true\n}\nvariable "b" {\n  sensitive = true\n}\n',
            "app/terraform.tfvars": f'a = "{SECRET}"\n',
        }
    )
    lab.env |= {"TF_VAR_b": "second-hidden-value", "API_TOKEN": "third-hidden-value"}
    hook = "cut -d= -f2 app/terraform.tfvars; echo got $TF_VAR_b and $API_TOKEN >&2; exit 3"
    planned = lab.plan(lab.task(before_init=(hook,)))
    [error] = planned.report.errors
    assert (error.stage, "exit code 3" in error.summary) == ("before_init", True)
    text = published(lab, planned, capsys)
    assert "\ngot " in error.detail and SECRET not in text and "hidden-value" not in text


def test_p4_a_hook_cannot_show_what_only_the_plan_marks_secret(lab, capsys):
    lab.commit({"app/main.tf": DATA.replace('"one"', 'sensitive(file("value"))'), "app/value": SECRET})
    planned = lab.plan(lab.task(before_init=("echo hook ran; cat app/value",)))
    text = published(lab, planned, capsys)
    assert planned.report.outcome is Outcome.CHANGES
    assert "hook ran" in text and SECRET not in text


def test_p7_nothing_from_a_repository_is_a_workflow_command(lab, capsys):
    lab.commit({"::stop-commands::x/main.tf": DATA.replace("one", r"a\n::error::b\n##[error]c")})
    hook = r"printf '::add-mask::x\n  ::error::y\rz\r::error::w ##[group]v\n'"
    lab.plan(lab.task("::stop-commands::x", before_init=(hook,)))
    lines = capsys.readouterr().out.splitlines()
    commands = {line.split("::")[1] for line in lines if line.lstrip().startswith("::")}
    assert commands == {"group", "endgroup"}
    assert not any("##[" in line for line in lines)


@pytest.mark.parametrize("azure", [False, True])
def test_hooks_get_the_settings_and_not_the_jobs_tokens(lab, azure):
    lab.commit({"app/main.tf": DATA})
    lab.env |= {"PLANGATE_CHECKOUT_TOKEN": "a", "ACTIONS_ID_TOKEN_REQUEST_TOKEN": "b", "GITHUB_ENV": "c"}
    lab.env |= {"ARM_CLIENT_ID": "d"} if azure else {}
    lab.plan(lab.task(before_init=(f"env > {lab.folder}/env; false",), env_vars={"REGION": "a b=$c"}))
    env = dict(line.split("=", 1) for line in (lab.folder / "env").read_text().splitlines())
    assert (env["REGION"], env["PLANGATE_ROOT_DIR"]) == ("a b=$c", "app")
    assert not env.keys() & {"PLANGATE_CHECKOUT_TOKEN", "GITHUB_ENV"}
    assert ("ACTIONS_ID_TOKEN_REQUEST_TOKEN" in env) == azure


def test_roots_plan_side_by_side_and_a_failure_hides_no_other(lab):
    lab.commit({"slow/main.tf": DATA, "bad/main.tf": "{", "good/main.tf": DATA})
    summary = lab.folder / "summary.md"
    waits = (f"until grep -qs good {summary} && grep -q bad {summary}; do sleep 0.05; done",)
    tasks = [lab.task("slow", before_init=waits), lab.task("bad"), lab.task("gone"), lab.task("good")]
    succeeded, results, delivered = plan_leg(lab.leg(*tasks))
    assert not succeeded
    assert [r.report.outcome for r in results] == ["changes", "failed", "failed", "changes"]
    assert delivered[-1] is results[0]


def test_roots_in_one_folder_do_not_see_each_other(either):
    main = (
        'variable "size" {}\noutput "o" {\n  value = "${terraform.workspace} ${var.size} ${local.hook}"\n}\n'
    )
    either.commit(
        {"app/main.tf": either.backend + main, "app/a.tfvars": "size = 1\n", "app/b.tfvars": "size = 2\n"}
    )
    tasks = [
        either.task(
            workspace=workspace,
            var_files=(f"{name}.tfvars",),
            before_init=(f"""echo 'locals {{ hook = "{name}" }}' > app/{name}.tf""",),
        )
        for name, workspace in (("a", "dev"), ("b", "default"))
    ]
    succeeded, results, _ = plan_leg(either.leg(*tasks))
    assert succeeded
    assert ["dev 1 a" in str(results[0]), "default 2 b" in str(results[1])] == [True, True]


def test_a_root_is_stopped_at_its_time_limit_even_if_it_ignores_the_interrupt(lab, monkeypatch):
    monkeypatch.setattr(process, "GRACE_SECONDS", 0.2)
    lab.commit({"app/main.tf": DATA})
    planned = lab.plan(lab.task(before_init=("trap '' INT; sleep 600",), plan_timeout_minutes=0.005))
    [error] = planned.report.errors
    assert planned.report.outcome is Outcome.FAILED and "plan_timeout_minutes" in error.detail


def test_a_hook_may_leave_a_process_running(lab):
    lab.commit({"app/main.tf": DATA})
    done = lab.folder / "done"
    planned = lab.plan(lab.task(before_init=(f"until test -e {done}; do sleep 0.1; done &",)))
    done.touch()
    assert planned.report.outcome is Outcome.CHANGES


def test_a_provider_is_downloaded_once_for_the_roots_whose_lock_file_pins_it(either):
    [binary] = need("providers").glob("registry.terraform.io/hashicorp/null/*/*/terraform-provider-null*")
    host = "registry.terraform.io" if either.tool == "terraform" else "registry.opentofu.org"
    mirror = either.folder / "home" / "providers" / host
    shutil.rmtree(mirror)
    (mirror / "hashicorp" / "null").mkdir(parents=True)
    name = f"terraform-provider-null_{binary.parts[-3]}_{binary.parts[-2]}.zip"
    with zipfile.ZipFile(mirror / "hashicorp" / "null" / name, "w") as package:
        package.write(binary, binary.name)
    either.commit({f"{name}/main.tf": 'resource "null_resource" "a" {}\n' for name in "abc"})
    first, second, third = map(either.task, "abc")
    leg = either.leg(first, second, third)
    assert plan_root(leg, first).report.outcome is Outcome.CHANGES

    (mirror / "hashicorp" / "null" / name).write_text("A second download would get this.")
    lock = (leg.workspace / "a" / ".terraform.lock.hcl").read_text()
    (leg.workspace / "b" / ".terraform.lock.hcl").write_text(lock)
    (leg.workspace / "c" / ".terraform.lock.hcl").write_text(lock.replace('"h1:', '"h1:x'))
    assert plan_root(leg, second).report.outcome is Outcome.CHANGES
    assert plan_root(leg, third).report.outcome is Outcome.FAILED


def test_the_summary_stays_within_githubs_limit_and_has_every_root(lab, capsys, monkeypatch):
    monkeypatch.setattr(log, "MAX_SUMMARY_BYTES", 10_000)
    large = """resource "terraform_data" "a" {
  input = [for n in range(100) : format("%0100d", n)]
}
"""
    lab.commit({"first/main.tf": large, "second/main.tf": large})
    plan_leg(lab.leg(lab.task("first"), lab.task("second")))
    summary = (lab.folder / "summary.md").read_bytes()
    assert len(summary) <= 10_000 < len(capsys.readouterr().out)
    assert summary.count(b"The rest is in the job's log.") == 2


def test_p4_a_variable_from_the_workflow_is_secret_and_one_from_the_settings_is_not(lab, capsys):
    main = DATA.replace('"one"', "[var.a, var.b]")
    lab.commit({"app/main.tf": f'variable "a" {{}}\nvariable "b" {{}}\n{main}'})
    lab.env["TF_VAR_a"] = SECRET
    text = published(lab, lab.plan(lab.task(env_vars={"TF_VAR_b": "westeurope"})), capsys)
    assert "westeurope" in text and SECRET not in text
