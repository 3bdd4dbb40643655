import json

import pytest

from plangate.source.discovery import cache, patterns
from plangate.source.discovery.selection import select
from plangate.source.discovery.survey import discover, read_settings
from tests.roots.layouts import (
    FOLDERS,
    HOMELAB,
    LAB,
    NX,
    RESOURCE,
    SETTINGS,
    Files,
    Link,
    Submodule,
    call,
    change,
    gcs,
    local,
    moved,
    roots,
    touch,
)

DEV, DATA, NETWORKING = (f"infra/resources/{name}" for name in ("dev", "prod/data_store", "prod/networking"))
BOOTSTRAP, UNIFI = "clusters/folly/bootstrap", "terraform/network/unifi/folly"


@pytest.mark.parametrize(
    ("files", "path", "selected"),
    [
        (LAB, "main.tf", {"."}),
        (LAB, "dev.tfvars", {"."}),
        (LAB, "README.md", set()),
        (LAB, "docs/diagram.svg", set()),
        (LAB, ".github/workflows/plangate.yml", set()),
        (FOLDERS, f"{DEV}/tfmodules.lock.json", {DEV}),
        (FOLDERS, f"{DEV}/westeurope/main.tf", {DEV}),
        (FOLDERS, f"{DATA}/main.tf", {DATA}),
        (FOLDERS, "infra/resources/_modules/dashboards/main.tf", {DEV, DATA, NETWORKING}),
        (FOLDERS, "infra/resources/prod/_modules/dns/main.tf", {NETWORKING}),
        (FOLDERS, "infra/modules/storage/main.tf", {DEV, DATA}),
        (FOLDERS, "infra/modules/storage/README.md", set()),
        (FOLDERS, "infra/modules/storage/examples/complete/main.tf", set()),
        (FOLDERS, "infra/resources/prod/runbooks/restore.txt", set()),
        (FOLDERS, "infra/core/prod/main.tf", set()),
        (NX, "infra/policy/_policy_rules/tags.json", {"policy-dev"}),
        (NX, "infra/resources/_modules/mcp_server/main.tf", {"resources-dev", "resources-prod-data-store"}),
        (NX, "infra/bootstrapper/_modules/azure/main.tf", {"bootstrapper-prod"}),
        (NX, "apps/cli/templates/main.tf", set()),
        (HOMELAB, "clusters/folly/config/lab-topology.json", {BOOTSTRAP, UNIFI}),
        (HOMELAB, "clusters/folly/apps/kustomization.yaml", set()),
        (HOMELAB, f"{BOOTSTRAP}/flux-values.yaml", {BOOTSTRAP}),
        (HOMELAB, f"{UNIFI}/clients.yaml", {UNIFI}),
        (HOMELAB, f"{UNIFI}/.terraform.lock.hcl", {UNIFI}),
        (HOMELAB, "terraform/gcp/projects/lolcorp/sql/a.sql", {"terraform/gcp/projects/lolcorp"}),
        (HOMELAB, "terraform/network/tailscale/policy.hujson", {"terraform/network/tailscale"}),
        (HOMELAB, "terraform/pki/README.md", set()),
    ],
)
def test_one_edit_in_each_layout(files, path, selected):
    assert touch(files, path) == selected


def test_shared_modules_can_be_narrowed_to_their_callers():
    files = FOLDERS | {
        SETTINGS: "base_path: infra/resources\nenvironments:\n  prod: {shared_modules: callers}"
    }
    assert touch(files, "infra/resources/_modules/mcp_server/main.tf") == {DEV, DATA}
    assert touch(files, "infra/resources/_modules/dashboards/main.tf") == {DEV}


def test_only_the_tools_own_version_in_a_mise_file_matters():
    def bump(old, new):
        return change(HOMELAB, {"mise.toml": HOMELAB["mise.toml"].replace(old, new)})

    assert bump('"22"', '"24"') == bump("1.15.0", "1.15.1") == {}
    assert [each.why for each in bump("1.12.6", "1.12.7").values()] == ["its version changed"] * 6
    assert change(FOLDERS, {".terraform-version": "1.13.0"})[DEV].why == ".terraform-version changed"


@pytest.mark.parametrize(
    ("expression", "read", "not_read"),
    [
        ('file("../data/a.json")', "data/a.json", "data/b.json"),
        ('file("${path.root}/../data/a.md")', "data/a.md", "data/b.md"),
        ('filesha256("${path.cwd}/${path.module}/../data/a")', "data/a", "data/b"),
        ('filebase64sha512(abspath("${path.module}/../data/[é] {1}"))', "data/[é] {1}", "data/é 1"),
        ('templatefile("${path.module}/README.md", { a = file("../x") })', "app/README.md", "app/USAGE.md"),
        ('templatefile("${path.module}/t", {\n a = file("../x")\n})', "x", "y"),
        ('fileexists("../.github/CODEOWNERS")', ".github/CODEOWNERS", ".github/other"),
        ('file("../data/${var.name}.json")', "data/eu/a.json", "data/a.yaml"),
        ('file("${var.name}.md")', "app/a.md", "other/a.md"),
        ('file(var.on ? "../a" : "../b")', "b", "c"),
        ('file(format("%s/../data/%03d.txt", path.module, 1))', "data/001.txt", "data/a.json"),
        ('file(join("/", [path.module, "..", "data", "a"]))', "data/a", "data/b"),
        ('file("${dirname(abspath(path.root))}/data/a")', "data/a", "data/b"),
        ('fileset("${path.module}/../data", "*.{json,yaml}")', "data/a.yaml", "data/deep/a.yaml"),
        ('fileset(path.module, "../data/**/[a-c].md")', "data/x/y/b.md", "data/x/d.md"),
        ('[for f in fileset("../data", "**") : f]', "data/x/y", "database/x"),
        ('<<-EOT\n    ${indent(2, file("${path.module}/../data/a"))}\n  EOT', "data/a", "data/b"),
        ('<<EOT\n%{ if true }${file("../data/a")}%{ endif }\nEOT', "data/a", "data/b"),
        ('file("${local.top}/data/a.md")\n  top = "${path.module}/.."', "data/a.md", "data/b"),
        ('file(local.policy)\n  policy = "../docs/a.md"', "docs/a.md", "other/b.json"),
        ('{ source_dir = "${path.module}/../lambda" }', "lambda/prompt.md", "other/prompt.md"),
        ('{ from = "${path.module}/../lambdas/${each.key}/src" }', "lambdas/a/src/x.js", "lambdas/a/x.js"),
        ('{ source = "${path.module}/docs/index.html" }', "app/docs/index.html", "app/docs/other.html"),
        ('{ chart = "./site" }', "app/site/index.md", "app/README.md"),
        ('"python3 ${path.module}/../a.py --in=${path.module}/../b.txt"', "a.py", "c.py"),
        ('"${local.top}/lambda"\n  top = dirname(abspath(path.root))', "lambda/a.js", "other/a.js"),
        ('"${local.here}/../lambda"\n  here = path.module', "lambda/a.js", "other/a.js"),
        ('file(local.a)\n  a = format("%s/data/a", local.top)\n  top = ".."', "data/a", "data/b"),
        ('file("${path.module}/${local.up}/data/a")\n  up = ".."', "data/a", "data/b"),
        ('file(replace("${path.module}/../data/NAME.json", "NAME", "a"))', "data/a.json", "data/a.yaml"),
        ('file("${trimsuffix(abspath(path.module), "/app")}/data/a")', "data/a", "data/b"),
        ('formatlist("../data/%s.json", var.names)', "data/a.json", "data/a.yaml"),
        ('1\n  description = "${file("../a.md")} See ../b.md"', "a.md", "b.md"),
        ('file("../a") # file("../b")', "a", "b"),
    ],
)
def test_what_a_root_reads_is_an_input(expression, read, not_read):
    files = {"app/main.tf": local(expression)}
    assert touch(files, read) == touch(files | {read: "x"}, read) == {"app"}
    assert set(change(files | {read: "x"}, {read: None})) == {"app"}
    assert touch(files, not_read) == set()


def test_in_a_module_a_bare_path_is_relative_to_the_root():
    module = local('[file("../a.txt"), file("${path.module}/../b.txt")]')
    files = {"live/app/main.tf": call("../../modules/m"), "modules/m/main.tf": module}
    assert touch(files, "live/a.txt") == touch(files, "modules/b.txt") == {"live/app"}
    assert touch(files, "modules/a.txt", "live/b.txt") == set()


def test_a_path_can_reach_a_module_from_its_caller_or_a_var_file():
    files = {
        "app/main.tf": call("../modules/m", policy='"${path.module}/../policies/a.json"'),
        "app/terraform.tfvars": 'keys = ["../keys/a.pub"]\n',
        "modules/m/main.tf": local("file(var.policy)"),
    }
    assert touch(files, "policies/a.json") == touch(files, "keys/a.pub") == {"app"}
    assert touch(files, "policies/b.json", "keys/b.pub") == set()


@pytest.mark.parametrize(
    "files",
    [
        {"app/main.tf": local("var.a"), "app/terraform.tfvars": 'a = "../data"'},
        {"app/main.tf": local("var.a"), "a.vars": 'a = "../data"', SETTINGS: "var_files: ../a.vars"},
        {"app/main.tf": local('"${var.top}/data"'), "app/a.auto.tfvars.json": '{"top": ".."}'},
        {"app/main.tf": local("file(var.a)"), SETTINGS: "env_vars: {TF_VAR_a: ../data/a}"},
        {"app/main.tf": "", SETTINGS: "env_vars: {TF_CLI_ARGS_plan: -var-file=../data/a}"},
        {"app/main.tofu": 'terraform {\n  backend "s3" {\n    bucket = file("../data/a")\n  }\n}\n'},
        {
            "app/main.tf": call("../modules/m", name='"../../data/a"'),
            "modules/m/main.tf": local('file("${path.module}/${var.name}")'),
        },
    ],
)
def test_a_path_counts_wherever_it_is_written(files):
    assert touch(files, "data/a") == {"app"}
    assert touch(files, "other/a") == set()


def test_a_directory_that_is_taken_whole_may_hold_the_root():
    files = {"web/infra/main.tf": 'data "archive_file" "a" {\n  source_dir = "${path.module}/.."\n}\n'}
    assert touch(files, "web/src/index.js") == {"web/infra"}
    assert touch(files, "api/src/index.js") == set()


def test_json_syntax_calls_modules_and_reads_files():
    config = {"module": {"m": {"source": "../lib"}}, "locals": {"a": '${file("../data/a")}'}}
    files = {"app/main.tf.json": json.dumps(config), "lib/main.tf": ""}
    assert touch(files, "lib/main.tf") == touch(files, "data/a") == {"app"}


def test_a_source_that_opentofu_works_out_may_be_any_module_that_fits():
    files = {"app/main.tofu": call("../modules/db-${var.kind}"), "modules/db-a/main.tf": call("../base")}
    assert touch(files, "modules/base/main.tf") == {"app"}
    assert touch(files, "modules/other/main.tf") == set()


def test_nested_roots_are_not_inputs_unless_read():
    files = {"main.tf": RESOURCE, "child/main.tf": RESOURCE, "child/data/a": "", "modules/idle/main.tf": ""}
    assert touch(files, "child/data/a") == {"child"}
    assert touch(files, "modules/idle/main.tf") == set()
    assert touch(files | {"main.tf": local('file("child/data/a")')}, "child/data/a") == {".", "child"}


def test_each_root_of_a_directory_has_its_own_var_and_backend_files():
    settings = """roots:
  - {dir: app, name: dev, var_files: [dev.tfvars, ../all.tfvars], backend_config: [dev.hcl]}
  - {dir: app, name: prod, var_files: [prod.tfvars, ../all.tfvars, a.auto.tfvars], backend_config: [prod.hcl]}
"""
    files = {SETTINGS: settings, "app/main.tf": ""}
    assert touch(files, "app/dev.tfvars") == {"dev"}
    assert touch(files, "app/prod.hcl") == {"prod"}
    assert touch(files, "all.tfvars") == touch(files, "app/a.auto.tfvars") == {"dev", "prod"}


def test_settings_add_and_remove_inputs():
    settings = """inputs: {exclude: [scripts, "**/*.tf"]}
before_init: [./hooks/login.sh --quiet]
roots:
  - {dir: app, inputs: {include: [../notes, "charts/**/*.yaml"]}}
"""
    files = {SETTINGS: settings, "app/main.tf": ""}
    for path in ("charts/web/values.yaml", "notes/a.md", "hooks/login.sh", "app/main.tf"):
        assert touch(files, path) == {"app"}
    assert touch(files, "app/scripts/a.sh", "charts/web/a.txt", "hooks/other.sh") == set()


def test_links_are_followed():
    files = {
        "app/main.tf": call("../alias") + local('file("../current/a.md")'),
        "app/shared.tf": Link("../modules/shared/link.tf"),
        "app/assets": Link("../static"),
        "alias": Link("modules/real"),
        "current": Link("releases/1"),
        "modules/shared/link.tf": Link("file.tf"),
        "modules/shared/file.tf": call("../modules/beside"),
        "modules/real/main.tf": call("../deep"),
    }
    assert roots(files)["app"].modules == ("modules/beside", "modules/deep", "modules/real")
    for path in ("modules/shared/file.tf", "modules/deep/main.tf", "static/a/b", "releases/1/a.md"):
        assert touch(files, path) == {"app"}
    for link in ("alias", "current", "modules/shared/link.tf"):
        assert set(change(files, {link: Link("elsewhere")})) == {"app"}
    assert touch(files, "releases/2/a.md", "modules/shared/other.txt") == set()


def test_paths_and_links_that_lead_nowhere_are_passed_over():
    files = {
        "app/main.tf": call("../../outside") + call("./loop") + local('file("../../../etc/passwd")'),
        "app/absolute.tf": Link("/etc/passwd"),
        "app/up.tf": Link("../../x.tf"),
        "app/dangling.tf": Link("nothing"),
        "app/loop": Link("loop"),
        "app/itself": Link("."),
    }
    assert roots(files)["app"].modules == ()
    assert touch(files, "etc/passwd", "outside/data") == set()
    assert set(change(files, {"app/up.tf": Link("../../y.tf")})) == {"app"}


@pytest.mark.parametrize(
    "text", [call("../vendor"), call("../vendor/modules/a"), local('file("../vendor/a")')]
)
def test_a_submodule_is_an_input_of_the_roots_that_reach_into_it(text):
    files = {"app/main.tf": text, "other/main.tf": "", "vendor": Submodule("1" * 40)}
    assert change(files, {"vendor": Submodule("2" * 40)}).keys() == {"app"}


@pytest.mark.parametrize("damage", ['"', "}", "resource {", "<<EOT\n", "\0\xff", "x = [[[" * 2000])
def test_a_file_that_cannot_be_read_hides_nothing(damage):
    text = (
        damage + "\n" + gcs("app") + call("../modules/m") + local('file("${path.module}/../data/${x}.json")')
    )
    files = {"app/main.tf": text, "modules/m/main.tf": call("../deep"), "top/main.tf": call("../app")}
    assert roots(files)["app"].backend == "gcs"
    assert touch(files, "modules/deep/main.tf") == touch(files, "data/a.json") == {"app", "top"}


def test_a_file_saved_on_windows_reads_the_same():
    text = gcs("app") + call("..\\\\lib") + local('<<EOT\n${file("../a")}\nEOT')
    files = {"app/main.tf": "\ufeff" + text.replace("\n", "\r\n"), "lib/main.tf": ""}
    assert roots(files)["app"].state == roots({"app/main.tf": gcs("app")})["app"].state
    assert touch(files, "a") == touch(files, "lib/main.tf") == {"app"}


def test_a_file_moved_between_roots_selects_both():
    files = {"a/main.tf": "", "a/parts/x.json": "{}", "b/main.tf": ""}
    found = change(files, moved(files, "a/parts", "b/parts"))
    assert [each.why for each in found.values()] == ["a/parts/x.json was removed", "b/parts/x.json was added"]


def test_thousands_of_changed_files():
    files = {f"équipe {number}/main.tf": "" for number in range(50)}
    found = change(files, {f"équipe {number % 49}/data/{number}.json": "{}" for number in range(4900)})
    assert found.keys() == {f"équipe {number}" for number in range(49)}
    assert found["équipe 0"].why == "équipe 0/data/0.json was added, and 99 more"


@pytest.mark.parametrize(
    ("setting", "matters"),
    [
        *(
            (text, True)
            for text in ("tool: opentofu", "version: 1.9.0", "workspace: a", "var_files: dev.tfvars")
        ),
        *((text, True) for text in ("backend_config: key=a", "env_vars: A=1", "before_init: make")),
        *(
            (text, False)
            for text in ("approvers: a", "runs_on: a", "protect: a", "apply: never", "# A comment")
        ),
    ],
)
def test_only_settings_that_can_change_a_plan_are_inputs(setting, matters):
    assert (roots(LAB | {SETTINGS: setting})["."].inputs != roots(LAB)["."].inputs) is matters


def test_files_are_read_in_few_batches_and_never_twice():
    cache.forget()
    base, merge = Files(HOMELAB), Files(HOMELAB | {"terraform/pki/main.tf": gcs("pki") + RESOURCE})
    discover(base, read_settings(base))
    assert len(base.reads) == 2
    assert not any(path.endswith((".sql", ".yaml", ".md")) for batch in base.reads for path in batch)
    select(base, merge, read_settings(base), read_settings(merge))
    assert (len(base.reads), merge.reads) == (2, [["terraform/pki/main.tf"]])


def test_no_pattern_takes_exponential_time():
    assert not patterns.matches("*a" * 40 + "b", "a" * 200)
    assert patterns.matches("x/" + "{a,b}" * 40, "x/" + "ab" * 20)


def test_p3_a_roots_policies_are_none_of_its_inputs_and_hide_none():
    hidden = ["policy/a.rego", "policy/data/a.json", "library/b.rego"]
    kept = ["policy/read.yaml", "policy/linked.json", "policy/run.sh", "policy/m/a.tf.json", "library/c.json"]
    files = dict.fromkeys(hidden + kept, "{}") | {
        SETTINGS: "policies: [policy]\n",
        "main.tf": 'locals {\n  a = file("policy/read.yaml")\n}\n' + call("./policy/m"),
        "more.tf.json": Link("policy/linked.json"),
        "policy/shared": Link("../library"),
    }
    assert [path for path in hidden + kept if touch(files, path)] == kept
    unjudged = files | {SETTINGS: ""}
    assert "." in change(unjudged, {SETTINGS: files[SETTINGS], "policy/data/a.json": "[]"})
    assert touch(files | {SETTINGS: "policies: [.]\n"}, "policy/data/a.json") == {"."}
