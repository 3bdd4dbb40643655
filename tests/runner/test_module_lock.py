import io
import json
import shutil
import zipfile
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest
from typer.testing import CliRunner

from plangate.cli.main import app
from plangate.config.rules import Checks
from plangate.runner.module_lock import FILE, LockError, content_hash, differences, updated
from tests.init.checkouts import Checkout
from tests.runner.servers import serving

VECTOR = "4d432551c57302ed65ab1ae00d74ecef6290515e63f798cd0a70642211d0023e"
SOURCE = "https://registry.terraform.io/modules/acme/net/aws/1.2.3"
DESCRIBED = f"""{{
  "net": {{
    "hash": "{VECTOR}",
    "version": "1.2.3",
    "name": "unknown",
    "source": "{SOURCE}"
  }}
}}
"""
VERSIONED = f"""{{
  "lockFileVersion": 2,
  "modules": {{
    "net": {{
      "hash": "{VECTOR}",
      "source": "{SOURCE}"
    }}
  }}
}}
"""


@pytest.fixture
def root(tmp_path):
    modules = tmp_path / ".terraform" / "modules"
    content = {"README.md": "b", "main.tf": "a", "module.json": '{"version":"1.2.3"}', "sub-x/x.tf": "d"}
    for name, text in {**content, "sub/.keep": "c", ".gitignore": "x", ".git/HEAD": "y"}.items():
        (modules / "net" / name).parent.mkdir(parents=True, exist_ok=True)
        (modules / "net" / name).write_text(f"{text}\n")
    (modules / "net" / "link.tf").symlink_to("main.tf")
    net = {"Key": "net", "Source": "registry.terraform.io/acme/net/aws", "Version": "1.2.3", "Dir": "x"}
    others = [{"Key": "", "Source": "", "Dir": "."}, {"Key": "git", "Source": "git::https://a.example/b"}]
    (modules / "modules.json").write_text(json.dumps({"Modules": [*others, net]}))
    return tmp_path


def test_the_hash_is_that_of_the_formats_first_writer(root):
    assert content_hash(root / ".terraform" / "modules" / "net") == VECTOR
    assert content_hash(root / "empty") == "38acb15d02d5ac0f2a2789602e9df950c380d2799b4bdb59394e4eeabdd3a662"


@pytest.mark.parametrize(
    ("text", "rewritten"),
    [
        (json.dumps({"net": VECTOR}), DESCRIBED),
        (DESCRIBED, DESCRIBED),
        (VERSIONED, VERSIONED),
        ("\ufeff" + VERSIONED.replace("\n", "\r\n"), VERSIONED),
    ],
)
def test_each_format_is_read_and_written(root, text, rewritten):
    (root / FILE).write_bytes(text.encode())
    assert (differences(root), updated(root)) == ([], rewritten)
    (root / ".terraform" / "modules" / "net" / "main.tf").write_text("other")
    assert [(d.key, d.kind) for d in differences(root)] == [("net", "changed")]


def test_new_and_removed_modules_differ(root):
    (root / FILE).write_text('{\n"old": "0"\n}')
    assert [(d.key, d.kind, d.line) for d in differences(root)] == [
        ("old", "removed", 2),
        ("net", "new", None),
    ]
    assert updated(root) == DESCRIBED


@pytest.mark.parametrize(
    "text", ["{", "[]", '{"net": {}}', '{"lockFileVersion": 3}', '{"lockFileVersion": 2}']
)
def test_a_damaged_lock_file_does_not_pass(root, text):
    (root / FILE).write_text(text)
    with pytest.raises(LockError, match=FILE):
        differences(root)


@pytest.fixture
def published(lab):
    """The files of the one module in a registry that stands in for both public ones."""
    files = {"main.tf": 'resource "terraform_data" "a" {}\n'}

    class Registry(BaseHTTPRequestHandler):
        def do_GET(self):
            body = io.BytesIO()
            if self.path.endswith("/versions"):
                body.write(b'{"modules": [{"versions": [{"version": "1.2.3"}]}]}')
            elif self.path.endswith(".zip"):
                with zipfile.ZipFile(body, "w") as package:
                    for name, text in files.items():
                        package.writestr(name, text)
            self.send_response(200 if body.tell() else 204)
            self.send_header("X-Terraform-Get", "/module.zip")
            self.end_headers()
            self.wfile.write(body.getvalue())

    with serving(Registry) as host:
        with Path(lab.env["TF_CLI_CONFIG_FILE"]).open("a") as config:
            for name in ("registry.terraform.io", "registry.opentofu.org"):
                config.write(f'host "{name}" {{\n  services = {{ "modules.v1" = "http://{host}/" }}\n}}\n')
        yield files


def test_a_republished_module_fails_the_command_and_stops_the_plan(either, published):
    either.commit({"app/main.tf": 'module "net" {\n  source  = "acme/net/aws"\n  version = "1.2.3"\n}\n'})
    assert either.plan().report.outcome == "changes"

    def modules(verb):
        arguments = ["modules", verb, "--tool", either.tool, str(either.origin / "app" / "main.tf")]
        result = CliRunner().invoke(app, arguments, env=either.env)
        return result.exit_code, result.stdout.partition(": ")[2].strip()

    assert modules("check") == (1, f"Module net is not in {FILE}")
    assert modules("lock") == (0, "net is new")
    assert modules("check") == (0, "the modules are as pinned")
    either.commit({".gitignore": ".terraform\n"})
    assert either.plan().report.diagnostics == ()

    published["main.tf"] += 'resource "terraform_data" "b" {}\n'
    assert modules("check") == (1, f"Module net has other content than {FILE} pins")
    for level, outcome, severity in (("error", "failed", "error"), ("warn", "changes", "warning")):
        report = either.plan(either.task(checks=Checks(module_lock=level))).report
        assert report.outcome == outcome
        assert [(d.severity, d.path, d.line) for d in report.diagnostics] == [(severity, f"app/{FILE}", 2)]


def test_modules_are_downloaded_by_the_tool_that_plans_them(tmp_path):
    Checkout(tmp_path).add({".github/plangate.yml": "tool: opentofu", "app/main.tf": ""})
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "git").symlink_to(shutil.which("git"))
    arguments = ["modules", "check", str(tmp_path / "app")]
    result = CliRunner().invoke(app, arguments, env={"PATH": str(tmp_path / "bin")})
    assert result.exit_code == 2 and "`tofu` is not on PATH" in result.output


def test_a_folder_that_is_no_root_is_an_error(tmp_path):
    result = CliRunner().invoke(app, ["modules", "check", str(tmp_path)])
    assert result.exit_code == 2 and "no Terraform or OpenTofu files" in result.output
