import json
import subprocess

import pytest
from typer.testing import CliRunner

from plangate.cli.main import app
from plangate.config.rules import Terragrunt
from plangate.review.report.model import plain
from plangate.source.blame.explain import Blame
from plangate.source.git.tree import DirectoryTree
from tests.blame.reviewing import commit, report_of, review, root_of, write
from tests.support import tools

UNIT, FILE = "live/prod/db", "live/prod/db/terragrunt.hcl"
MODULE = """variable "name" {
  default = "plain"
}
variable "zones" {
  type    = list(string)
  default = ["a"]
}
resource "terraform_data" "db" {
  triggers_replace = var.name
}
resource "terraform_data" "zone" {
  for_each = toset(var.zones)
}
"""
ROOT = """locals {
  env = read_terragrunt_config(find_in_parent_folders("env.hcl"))
}
inputs = {
  name  = "shared"
  other = 1
}
"""
SOURCE = 'terraform {\n  source = "../../../modules//db"\n}\n'
REMOTE = 'terraform {\n  source = "git::https://example.test/db.git?ref=v1"\n}\n'
INCLUDE = 'include "root" {\n  path   = find_in_parent_folders("root.hcl")\n  expose = true\n}\n'
BASE = {
    "modules/db/main.tf": MODULE,
    "modules/other/main.tf": MODULE.replace("= var.name", '= "${var.name}-2"'),
    "live/root.hcl": ROOT,
    "live/prod/env.hcl": 'locals {\n  size = 1\n  name = "one"\n}\n',
    "live/prod/env.yaml": "size: 1\nname: one\n",
    "live/prod/env.tfvars": 'size = 1\nname = "one"\n',
}
CHANGE = {
    "address": "terraform_data.db",
    "mode": "managed",
    "type": "terraform_data",
    "name": "db",
    "provider_name": "terraform.io/builtin/terraform",
    "action_reason": "replace_because_cannot_update",
    "change": {
        "actions": ["delete", "create"],
        "before": {"triggers_replace": "one"},
        "after": {"triggers_replace": "two"},
        "replace_paths": [["triggers_replace"]],
    },
}
REPORT = report_of(
    json.dumps({"format_version": "1.2", "planned_values": {}, "resource_changes": [CHANGE]}).encode()
)


def finding(folder, files, path, old, new):
    files = BASE | files
    assert old in files[path]
    write(folder / "base", files)
    write(folder / "head", files | {path: files[path].replace(old, new)})
    return review(REPORT, folder, dir=UNIT, terragrunt=Terragrunt()).findings[0]


def line(folder, at):
    return at and (at.path, (folder / "head" / at.path).read_text().split("\n")[at.line - 1].strip())


def named(expression):
    return f"inputs = {{\n  size = 1\n  name = {expression}\n}}\n"


VAR_FILE = """terraform {
  source = "../../../modules//db"
  extra_arguments "vars" {
    commands           = get_terraform_commands_that_need_vars()
    required_var_files = [find_in_parent_folders("env.tfvars")]
  }
}
"""
DEEP = INCLUDE.replace("expose = true", 'merge_strategy = "deep"')


@pytest.mark.parametrize(
    ("unit", "path"),
    [
        (named('"one"'), FILE),
        (named("local.name") + 'locals {\n  name = "one"\n}\n', FILE),
        (named('"${get_env("A", "")}${local.name}"') + 'locals {\n  name = "one"\n}\n', FILE),
        (named("include.root.locals.env.locals.name"), "live/prod/env.hcl"),
        ('inputs = merge(include.root.locals.env.locals, { size = "big" })\n', "live/prod/env.hcl"),
        ('inputs = merge(dependency.a.outputs, {\n  name = "one"\n})\n', FILE),
        ('inputs = yamldecode(file("../env.yaml"))\n', "live/prod/env.yaml"),
        ('inputs = jsondecode(read_tfvars_file("../env.tfvars"))\n', "live/prod/env.tfvars"),
    ],
)
@pytest.mark.parametrize("source", [SOURCE, REMOTE], ids=["local", "remote"])
def test_the_edit_is_found_wherever_an_input_comes_from(tmp_path, source, unit, path):
    found = finding(tmp_path, {FILE: INCLUDE + source + unit}, path, "one", "two")
    assert line(tmp_path, found.cause) in [(path, 'name = "two"'), (path, "name: two")]
    attribute = ("modules/db/main.tf", "triggers_replace = var.name")
    assert line(tmp_path, found.at) == (
        attribute if source is SOURCE else (FILE, REMOTE.split("\n")[1].strip())
    )


@pytest.mark.parametrize("include", [INCLUDE, DEEP], ids=["shallow", "deep"])
def test_an_includes_input_is_blamed_unless_the_unit_overrides_it(tmp_path, include):
    edit = "live/root.hcl", "shared", "two"
    found = finding(tmp_path, {FILE: include + SOURCE}, *edit)
    assert line(tmp_path, found.cause) == ("live/root.hcl", 'name  = "two"')
    assert finding(tmp_path, {FILE: include + SOURCE + named('"own"')}, *edit).cause is None


@pytest.mark.parametrize("include", ["", INCLUDE], ids=["to the default", "to the include"])
def test_an_input_that_comes_or_goes(tmp_path, include):
    files = {FILE: include + SOURCE + named('"one"')}
    found = finding(tmp_path, files, FILE, '  name = "one"\n', "")
    assert (found.removed.path, found.removed.line) == (FILE, include.count("\n") + 6)
    files = {FILE: include + SOURCE + "inputs = {\n  size = 1\n}\n"}
    found = finding(tmp_path, files, FILE, "size = 1\n", 'size = 1\n  name = "two"\n')
    assert line(tmp_path, found.cause) == (FILE, 'name = "two"')


def test_a_var_file_wins_over_inputs(tmp_path):
    files = {FILE: VAR_FILE + named('"own"')}
    found = finding(tmp_path, files, "live/prod/env.tfvars", "one", "two")
    assert line(tmp_path, found.cause) == ("live/prod/env.tfvars", 'name = "two"')
    assert finding(tmp_path, files, FILE, "own", "two").cause is None


def test_a_new_source_is_blamed(tmp_path):
    found = finding(tmp_path, {FILE: REMOTE + named('"one"')}, FILE, "ref=v1", "ref=v2")
    assert (found.at, found.cause.path, found.cause.line) == (found.cause, FILE, 2)
    assert plain(found.sentence) == (
        "An edit changes the remote `terraform.source`, in which `triggers_replace` forces "
        "`terraform_data.db` to be replaced"
    )
    blame = Blame(REPORT, root_of(UNIT, terragrunt=Terragrunt()), DirectoryTree(tmp_path / "head"), None)
    assert blame.header("terraform_data.db") == found.at

    pinned = REMOTE.replace("v1", "${include.root.locals.env.locals.name}")
    found = finding(tmp_path, {FILE: INCLUDE + pinned}, "live/prod/env.hcl", "one", "v2")
    assert line(tmp_path, found.cause) == ("live/prod/env.hcl", 'name = "v2"')

    found = finding(tmp_path, {FILE: SOURCE}, FILE, "//db", "//other")
    assert (found.at.path, found.cause.path, found.cause.line) == ("modules/other/main.tf", FILE, 2)


def test_the_command_reviews_a_plan_that_terragrunt_saved(tmp_path, monkeypatch):
    repo, env = tmp_path / "repo", tools.terraform_env(tmp_path)
    tools.need("tofu")
    state = f'remote_state {{\n  backend = "local"\n  config = {{ path = "{tmp_path}/state" }}\n'
    state += '  generate = { path = "backend.tf", if_exists = "overwrite" }\n}\n'
    unit = INCLUDE + SOURCE + 'inputs = {\n  zones = [\n    "a",\n    "b",\n  ]\n}\n'
    root = ROOT.replace('"shared"', "local.env.locals.name") + state
    write(repo, BASE | {FILE: unit, "live/root.hcl": root})
    commit(repo)

    def terragrunt(*arguments):
        command = [tools.need("terragrunt"), *arguments]
        subprocess.run(command, cwd=repo / UNIT, env=env, capture_output=True, check=True)

    terragrunt("apply", "-auto-approve")
    edited = BASE["live/prod/env.hcl"].replace("one", "two")
    write(repo, {FILE: unit.replace('"b"', '"c"'), "live/prod/env.hcl": edited})
    terragrunt("plan", f"-out={tmp_path}/plan")

    for name, value in env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(repo / UNIT)
    result = CliRunner().invoke(app, ["review", f"{tmp_path}/plan", "--base", "main", "--format", "json"])
    assert (result.exit_code, result.stderr) == (2, "")
    review = json.loads(result.stdout)
    assert {
        each["address"]: [*each["at"].values(), *each["cause"].values()] for each in review["destructive"]
    } == {
        "terraform_data.db": ["modules/db/main.tf", 9, "live/prod/env.hcl", 3],
        'terraform_data.zone["b"]': ["modules/db/main.tf", 12, FILE, 11],
    }
    assert {each["path"] for each in review["annotations"]} == {
        "modules/db/main.tf",
        "live/prod/env.hcl",
        FILE,
    }
