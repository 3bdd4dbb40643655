import json
import shutil
import subprocess

import pytest
from typer.testing import CliRunner

from plangate.cli.main import app
from plangate.source.discovery import cache
from plangate.source.git.command import Git
from plangate.source.git.tree import GitTree
from plangate.source.git.worktree import WorkingTree
from tests.roots.layouts import FOLDERS, LAB, SETTINGS, Link, call, gcs, local
from tests.roots.readers import NET, STATE, reading, using
from tests.support.tools import need, terraform_env

DEV, DATA = "infra/resources/dev", "infra/resources/prod/data_store"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in ("HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def git(tmp_path):
    (tmp_path / "repo").mkdir()
    git = Git(tmp_path / "repo", {"user.name": "Test", "user.email": "test@example.com"})
    git.run("init", "--initial-branch=main")
    return git


def write(directory, files):
    for path, content in files.items():
        (file := directory / path).parent.mkdir(parents=True, exist_ok=True)
        file.unlink(missing_ok=True)
        if isinstance(content, Link):
            file.symlink_to(content.target)
        elif content is not None:
            file.write_bytes(content.encode())


def commit(git, files):
    write(git.directory, files)
    git.run("add", "--all")
    git.run("commit", "--message", "Change")


def run(directory, *arguments):
    return CliRunner().invoke(app, ["roots", "--repo", str(directory), *arguments], catch_exceptions=False)


def listed(directory, *arguments):
    result = run(directory, "--format", "json", *arguments)
    assert result.exit_code == 0, result.stderr
    return {root["dir"]: root for root in json.loads(result.stdout)["roots"]}


def test_json_describes_each_root(git):
    commit(git, FOLDERS)
    assert listed(git.directory / "apps")[DATA] == {
        "name": DATA,
        "dir": DATA,
        "environment": "prod",
        "plans_under": "prod-ci",
        "applies_under": "prod-cd",
        "runs_on": ["ubuntu-latest"],
        "tool": "terraform",
        "version": "1.12.2",
        "terragrunt": None,
        "backend": "azurerm",
        "workspace": "default",
        "var_files": [],
        "depends_on": [],
        "reads": [],
        "tags": [],
        "modules": ["infra/modules/storage", "infra/resources/_modules/mcp_server"],
        "files": [
            ".terraform-version",
            "infra/modules/storage/main.tf",
            "infra/resources/_modules/dashboards/main.tf",
            "infra/resources/_modules/mcp_server/main.tf",
            f"{DATA}/main.tf",
        ],
        "destroy": False,
        "deleted": False,
        "why": "it has a backend",
    }


def test_changes_are_those_since_the_merge_base_committed_or_not(git):
    commit(git, FOLDERS)
    git.run("switch", "--create", "topic")
    commit(git, {f"{DEV}/a.json": "{}"})
    git.run("switch", "main")
    commit(git, {"infra/resources/prod/networking/a.json": "{}"})
    git.run("switch", "topic")
    write(git.directory, {f"{DATA}/main.tf": None, "infra/resources/uat/main.tf": ""})
    assert run(git.directory, "--changed-since", "main").stdout.splitlines() == [
        "ROOT                             ENVIRONMENT  TOOL              BACKEND  WHY",
        f"{DEV}              dev          terraform 1.12.2  azurerm  {DEV}/a.json was added",
        f"{DATA}  prod         terraform 1.12.2  azurerm  deleted: its configuration was removed",
        "infra/resources/uat              uat          terraform 1.12.2  none     it is new",
    ]


def test_nothing_to_list_is_said(git):
    assert "No roots were found" in run(git.directory).stdout
    commit(git, LAB)
    write(git.directory, {"README.md": "", ".terraform/modules/a/main.tf": ""})
    assert run(git.directory, "--changed-since", "HEAD").stdout == "No root's inputs changed since HEAD.\n"
    assert listed(git.directory, "--changed-since", "HEAD") == {}


def test_a_folder_without_git_can_be_listed(tmp_path):
    write(tmp_path / "plain", FOLDERS)
    assert len(listed(tmp_path / "plain")) == 3
    assert run(tmp_path / "plain", "--changed-since", "main").exit_code == 1


@pytest.mark.parametrize("ref", ["nowhere", "", "--all", "unrelated"])
def test_a_ref_that_git_cannot_compare_with_is_an_error(git, ref):
    commit(git, LAB)
    git.run("branch", "unrelated", git.text("commit-tree", "HEAD^{tree}", "-m", "Another history"))
    result = run(git.directory, f"--changed-since={ref}")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "git" in result.stderr


def test_what_cannot_be_compared_or_listed_says_why(git, tmp_path):
    def refusal(directory, *arguments):
        result = run(directory, *arguments)
        assert (result.exit_code, result.stdout) == (1, "")
        return result.stderr

    assert "not in a git checkout" in refusal(tmp_path, "--changed-since", "main")
    assert "no commit yet" in refusal(git.directory, "--changed-since", "main")
    commit(git, LAB)
    assert "fetch-depth: 0" in refusal(git.directory, "--changed-since", "origin/main")
    git.run("clone", "--bare", ".", "../bare")
    assert "bare git repository" in refusal(tmp_path / "bare")


def test_a_damaged_repository_is_an_error(git):
    commit(git, {"app/main.tf": gcs("only in this test")})
    shutil.rmtree(git.directory / ".git/objects" / git.text("rev-parse", "HEAD:app/main.tf")[:2])
    assert run(git.directory).exit_code == run(git.directory, "--changed-since", "HEAD").exit_code == 1


def test_invalid_settings_are_reported_by_line_and_can_be_repaired(git):
    commit(git, LAB | {SETTINGS: "tool: terraform\nvar_file: dev.tfvars\n"})
    result = run(git.directory)
    assert result.exit_code == 1
    assert result.stderr == f'{SETTINGS}:2: Unknown key "var_file". Did you mean "var_files"?\n'
    write(git.directory, {SETTINGS: "", "main.tf": ""})
    assert list(listed(git.directory, "--changed-since", "HEAD")) == ["."]


def test_settings_that_hold_for_no_root_are_pointed_out(git):
    commit(git, FOLDERS)
    assert run(git.directory).stderr == ""
    more = "environments:\n  prd: {approvers: a}\n  dev: {paths: [infra/policy/dev, infra/cor]}\n"
    write(git.directory, {SETTINGS: FOLDERS[SETTINGS] + more})
    result = run(git.directory)
    assert result.exit_code == 0
    assert result.stderr.splitlines() == [
        f'{SETTINGS}:4: Warning: No root is in "infra/cor".',
        f'{SETTINGS}:3: Warning: No root is in the environment "prd". Did you mean "prod"?',
    ]
    write(git.directory, {SETTINGS: "base_path: infra/resourcs"})
    assert run(git.directory).stderr == f'{SETTINGS}:1: Warning: No root is in "infra/resourcs".\n'


def test_p7_odd_names_stay_text(git):
    names = ["équipe ü/a b", "[red]*", "two\nlines\x1b[2J", '"quoted\\']
    commit(git, {f"{name}/main.tf": call("./part") for name in names})
    write(git.directory, {f"{name}/part/main.tf": "" for name in names})
    found = listed(git.directory, "--changed-since", "HEAD")
    assert {name: root["modules"] for name, root in found.items()} == {
        name: [f"{name}/part"] for name in names
    }
    table = run(git.directory).stdout
    assert (len(table.splitlines()), "\x1b" in table, "[red]*" in table) == (5, False, True)


def test_the_working_tree_is_what_git_would_stage(git):
    git.run("config", "core.autocrlf", "true")
    commit(
        git, {"same": "a\r\n", "edited": "a\r\n", "gone": "", "run": "", "swap": "", ".gitignore": "ignored"}
    )
    edits = {"same": "a\r\n", "edited": "b\r\n", "gone": None, "swap": None, "swap/file": "", "ignored": ""}
    write(git.directory, edits | {"new": "c", "link": Link("/etc/passwd")})
    (git.directory / "run").chmod(0o755)
    tree, from_head = WorkingTree(git), WorkingTree(git, GitTree(git, "HEAD")).files
    assert tree.read(["link", "new", "gone", "ignored"]) == {"link": b"/etc/passwd", "new": b"c"}
    git.run("add", "--all")
    assert tree.files == from_head == GitTree(git, git.text("write-tree")).files


def test_a_submodule_that_moved_selects_the_root_that_uses_it(git):
    inner = Git(git.directory / "vendor", git.config)
    git.run("init", "vendor")
    commit(inner, {"main.tf": ""})
    commit(git, {"app/main.tf": call("../vendor")})
    write(inner.directory, {"main.tf": "# Edited"})
    assert listed(git.directory, "--changed-since", "HEAD") == {}
    commit(inner, {})
    assert listed(git.directory, "--changed-since", "HEAD")["app"]["why"] == "vendor changed"


def test_a_merge_conflict_is_read_as_it_is_on_disk(git):
    commit(git, {"app/main.tf": ""})
    git.run("switch", "--create", "topic")
    commit(git, {"app/main.tf": call("../modules/a")})
    git.run("switch", "main")
    commit(git, {"app/main.tf": call("../modules/b"), "modules/a/main.tf": "", "modules/b/main.tf": ""})
    git.run("merge", "topic", ok=(1,))
    assert listed(git.directory, "--changed-since", "HEAD")["app"]["modules"] == ["modules/a", "modules/b"]


@pytest.mark.parametrize("tool", ["tofu", "terraform"])
def test_the_inputs_are_all_that_the_real_tool_needs(git, tmp_path, tool):
    module = 'output "all" {\n  value = [file("${path.module}/../m.txt"), file("../r.txt")]\n}\n'
    needed = {
        "live/app/main.tf": call("../alias") + local('fileset("../../data", "*.json") == ["a.json"]'),
        "live/app/linked.tf": Link("../../modules/parts/part.tf"),
        "live/alias": Link("../modules/real"),
        "live/r.txt": "",
        "live/beside/main.tf": "",
        "data/a.json": "",
        "modules/parts/part.tf": call("../beside", "beside"),
        "modules/real/main.tf": call("../deep"),
        "modules/deep/main.tf": module,
        "modules/m.txt": "",
    }
    decoys = dict.fromkeys(["live/deep/a", "live/m.txt", "modules/r.txt", "modules/beside/a", "data/b"], "")
    commit(git, needed | decoys)
    assert listed(git.directory)["live/app"]["files"] == sorted(needed)
    write(tmp_path / "alone", needed)
    for command in ("init", "plan"):
        arguments = [need(tool), "-chdir=alone/live/app", command, "-input=false"]
        subprocess.run(arguments, cwd=tmp_path, env=terraform_env(tmp_path), check=True)


def test_a_sparse_checkout_loses_no_root(git):
    commit(git, FOLDERS)
    git.run("sparse-checkout", "set", "apps")
    assert len(listed(git.directory)) == 3
    assert listed(git.directory, "--changed-since", "HEAD") == {}


def test_the_cache_saves_reading_and_may_be_damaged(git, home):
    def afresh():
        cache.forget()
        return listed(git.directory)

    commit(git, FOLDERS)
    expected = afresh()
    (file,) = [path for path in home.rglob("*") if path.is_file()]
    good = file.read_bytes()
    for damaged in (b"", good[:100], good.replace(b"azurerm", b"azurerX")):
        file.write_bytes(damaged)
        assert afresh() == expected
    oid = git.text("rev-parse", f"HEAD:{DATA}/main.tf")
    (git.directory / ".git/objects" / oid[:2] / oid[2:]).rename(home / "object")
    assert afresh() == expected
    (home / "object").rename(git.directory / ".git/objects" / oid[:2] / oid[2:])
    shutil.rmtree(home)
    home.write_text("No folder can be made here.")
    assert afresh() == expected


def test_each_format_shows_who_reads_whom(git):
    app = reading('"net"') + using(f"{STATE}.outputs.subnet_id") + reading('"far"', name="far")
    commit(git, NET | {"app/main.tf": app})
    assert listed(git.directory)["app"]["reads"] == [
        {"root": "net", "outputs": ["subnet_id"], "files": ["app/main.tf"]}
    ]
    text = run(git.directory)
    assert text.stdout.splitlines()[1].split()[:5] == ["app", "default", "terraform", "none", "net"]
    assert 'app/main.tf:9: Warning: app reads the state "far", which no root' in text.stderr
    commit(git, {"app/more.tf": ""})
    for arguments in [], ["--changed-since", "HEAD~"]:
        drawn = run(git.directory, "--format", "mermaid", *arguments).stdout
        assert drawn == 'flowchart LR\n  r0["app"]\n  r1["net"]\n  r1 -->|"subnet_id"| r0\n'


def test_p7_names_stay_text_in_a_drawing(git):
    settings = "environments: {dev: {paths: [net]}, prod: {after: [dev]}}\n"
    settings += "roots: {dir: '_a_ \"]<b>`#', environment: prod, depends_on: net}"
    commit(git, NET | {'_a_ "]<b>`#/main.tf': gcs("a"), SETTINGS: settings})
    assert [line.strip() for line in run(git.directory, "--format", "mermaid").stdout.splitlines()[1:]] == [
        'r0["#95;a#95;#32;#34;#93;#60;b#62;#96;#35;"]',
        'r1["net"]',
        *('subgraph e0 ["prod"]', "r0", "end", 'subgraph e1 ["dev"]', "r1", "end"),
        "e1 -.->|after| e0",
        "r1 ==> r0",
    ]
