import json
import pickle
from functools import partial

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from plangate.config.errors import SettingsError
from plangate.config.rules import Environment
from plangate.config.settings import Settings
from plangate.source.discovery.selection import select
from plangate.source.discovery.survey import read_settings
from tests.roots.layouts import (
    FOLDERS,
    HOMELAB,
    LAB,
    NX,
    RESOURCE,
    SETTINGS,
    Files,
    Link,
    azurerm,
    call,
    change,
    gcs,
    local,
    moved,
    nx_json,
    roots,
)
from tests.roots.test_units import LIVE

RULES = """environments:
  dev:
    paths: [live/dev]
    approval: none
    allow_destroy: ["*"]
  prod:
    paths: [live/prod]
    github_environment: pe-prod
    runs_on: [self-hosted, prod]
    approvers: ["@acme/platform"]
    planners: ["@acme/platform"]
    env_vars: {ARM_SUBSCRIPTION_ID: production}
    before_init: [make login]
    sensitive_keys: [hidden-link]
    protect: ["*.database"]
roots:
  - {dir: apps/web, environment: dev, workspace: dev, var_files: [dev.tfvars]}
  - {dir: apps/web, environment: prod, workspace: prod, var_files: [prod.tfvars], values: hidden}
"""
REPOSITORY = {
    SETTINGS: RULES,
    "live/dev/db/main.tf": gcs("dev/db"),
    "live/prod/db/main.tf": gcs("prod/db") + call("../../../modules/db"),
    "modules/db/main.tf": RESOURCE,
    "apps/web/main.tf": gcs("web"),
    "apps/web/dev.tfvars": "",
    "apps/web/prod.tfvars": "",
}
DB = "live/prod/db"
EDIT = {"modules/db/main.tf": ""}
PROD = roots(REPOSITORY)[DB]
PROD_ENTRY = RULES.splitlines(keepends=True)[-1]


def outcome(files, edits):
    return {
        name: ("deleted" if each.deleted else "planned", each.root.environment.name)
        for name, each in change(files, edits).items()
    }


def test_the_selected_root_is_the_one_that_the_merge_will_have():
    (selected,) = change(REPOSITORY, EDIT).values()
    assert selected.root == roots(REPOSITORY | EDIT)[DB] != PROD
    assert selected.why == "modules/db/main.tf changed"
    assert pickle.loads(pickle.dumps(selected)) == selected


@pytest.mark.parametrize(
    "edits",
    [
        {"live/prod/dns/main.tf": gcs("dns")},
        {
            "tools/main.tf": "",
            SETTINGS: RULES + "  - {dir: tools, name: t, environment: prod, tool: opentofu}",
        },
        {"apps/web/eu.tfvars": "", SETTINGS: RULES.replace("[prod.tfvars]", "[prod.tfvars, eu.tfvars]")},
        {
            "apps/web/uat.tfvars": "",
            SETTINGS: RULES
            + "  - {dir: apps/web, environment: uat, workspace: uat, var_files: [uat.tfvars]}",
        },
    ],
)
def test_an_added_root_or_var_file_is_selected_as_discovery_will_find_it(edits):
    (selected,) = change(REPOSITORY, edits).values()
    assert selected.root == roots(REPOSITORY | edits)[selected.root.name]


def test_a_deleted_root_is_given_as_it_was():
    (selected,) = change(REPOSITORY, {f"{DB}/main.tf": None, f"{DB}/README.md": "Gone."}).values()
    assert (selected.root, selected.deleted, selected.why) == (PROD, True, "its configuration was removed")


@pytest.mark.parametrize(
    ("before", "after", "is_rename"),
    [
        (gcs("a"), gcs("a"), True),
        (azurerm("a"), azurerm("a").replace("terraform-state-rg", "another-rg"), True),
        ('terraform {\n backend "local" { path = "/srv/a" }\n}\n', None, True),
        (gcs("a"), gcs("b"), False),
        (RESOURCE, None, False),
        ('terraform {\n backend "local" { path = "a.tfstate" }\n}\n', None, False),
        ('terraform {\n backend "s3" {}\n}\n', None, False),
        (gcs("${var.name}"), None, False),
    ],
)
def test_only_the_same_durable_state_elsewhere_is_a_rename(before, after, is_rename):
    found = change({"old/main.tf": before}, {"old/main.tf": None, "new/main.tf": after or before})
    expected = (
        {"new": "it moved from old"}
        if is_rename
        else {"new": "it is new", "old": "its configuration was removed"}
    )
    assert {name: each.why for name, each in found.items()} == expected


def test_a_partial_backend_is_completed_by_backend_config():
    entry = "roots:\n  - {dir: %s, backend_config: [../state.hcl, key=app]}"
    files = {
        SETTINGS: entry % "old",
        "state.hcl": 'bucket = "b"',
        "old/main.tf": 'terraform {\n backend "s3" {}\n}',
    }
    assert outcome(files, moved(files, "old", "new") | {SETTINGS: entry % "new"}) == {
        "new": ("planned", "default")
    }


@pytest.mark.parametrize("backend", [gcs("elsewhere"), gcs("${var.name}"), azurerm("db"), ""])
def test_a_root_that_turns_to_another_state_orphans_the_old_one(backend):
    assert outcome(REPOSITORY, {f"{DB}/main.tf": backend}) == {
        DB: ("planned", "prod"),
        f"{DB} (before)": ("deleted", "prod"),
    }


def test_a_syntax_error_or_a_first_backend_orphans_nothing():
    assert outcome(REPOSITORY, {f"{DB}/main.tf": 'terraform { "'}) == {DB: ("planned", "prod")}
    assert outcome(LAB, {"backend.tf": gcs("lab")}) == {".": ("planned", "default")}


def test_a_root_that_becomes_a_module_is_deleted():
    files = {"a/main.tf": gcs("a"), "b/main.tf": gcs("b")}
    assert outcome(files, {"a/main.tf": gcs("a") + call("../b"), "b/main.tf": ""}) == {
        "a": ("planned", "default"),
        "b": ("deleted", "default"),
    }


def test_a_new_name_is_planned_and_orphans_nothing():
    found = change(REPOSITORY, {SETTINGS: RULES + f"  - {{dir: {DB}, name: db}}"})
    assert [(name, each.why) for name, each in found.items()] == [("db", f"it was named {DB}")]


def test_proposed_settings_must_fit_but_broken_trusted_ones_can_be_repaired():
    with pytest.raises(SettingsError, match="has no configuration files"):
        change(REPOSITORY, {"apps/web/main.tf": None})
    assert (
        change(REPOSITORY | {SETTINGS: RULES + "  - {dir: gone, depends_on: [x]}"}, {SETTINGS: RULES}) == {}
    )


LAX = """apply: never
github_environment: none
runs_on: mine
approval: none
env_vars: {PATH: /tmp}
before_init: [curl example.invalid]
checks: {fmt: off, module_lock: off}
allow_destroy: ["*"]
bundles: s3://mine
environments:
  prod: {paths: [live/prod], sensitive_keys: []}
roots:
  - {dir: apps/web, environment: dev, workspace: dev, var_files: [dev.tfvars]}
  - {dir: apps/web, environment: dev, workspace: prod, var_files: [prod.tfvars]}
"""


def test_p3_a_change_of_rules_alone_selects_nothing():
    assert change(REPOSITORY, {SETTINGS: LAX}) == {}


def test_p3_the_rules_are_the_default_branchs():
    edits = EDIT | {"apps/web/prod.tfvars": "a = 1", "live/prod/new/main.tf": ""}
    found = change(REPOSITORY, edits | {SETTINGS: LAX})
    assert found.keys() == {DB, "apps/web@prod", "live/prod/new"}
    assert found == change(REPOSITORY, edits)
    assert found["apps/web@prod"].root.run.values == "hidden"


def test_p3_what_to_plan_is_the_merge_results():
    entry = f"  - {{dir: {DB}, environment: dev, tool: opentofu, version: 1.9.1, backend_config: [a=b]}}"
    root = change(REPOSITORY, {SETTINGS: RULES + entry})[DB].root
    assert (root.tool, root.version, root.run.backend_config) == ("opentofu", "1.9.1", ("a=b",))
    assert (root.environment, root.review, root.run.env_vars) == (
        PROD.environment,
        PROD.review,
        PROD.run.env_vars,
    )


@pytest.mark.parametrize(
    ("before", "after", "planned"),
    [
        ("{}", "{TF_VAR_size: 2}", {"TF_VAR_size": "2"}),
        ("{TF_VAR_size: 1}", "{TF_VAR_size: 2}", {"TF_VAR_size": "2"}),
        ("{TF_VAR_size: 1}", "{TF_VAR_size: ''}", {"TF_VAR_size": ""}),
        ("{TF_VAR_size: 1, A: 1}", "{A: 2, B: 2}", {"A": "1"}),
        ("{A: 1}", "{TF_VAR_size: 2, TF_CLI_ARGS: -target=a}", {"A": "1", "TF_VAR_size": "2"}),
        ("{TF_VAR_size: 1, A: 1}", "{tf_var_size: 2, TF_VAR_size: '1'}", None),
    ],
)
def test_p3_only_input_variables_in_env_vars_are_the_merge_results(before, after, planned):
    found = change({"app/main.tf": "", SETTINGS: f"env_vars: {before}"}, {SETTINGS: f"env_vars: {after}"})
    expected = [(planned, "its TF_VAR_size changed")] if planned else []
    assert [(each.root.run.env_vars, each.why) for each in found.values()] == expected


def test_a_root_with_a_new_input_variable_has_the_inputs_that_the_merge_will_give_it():
    edits = {SETTINGS: RULES.replace("production}", "production, TF_VAR_size: 2}")}
    found = {name: each.root for name, each in change(REPOSITORY, edits).items()}
    assert found == {name: roots(REPOSITORY | edits)[name] for name in (DB, "apps/web@prod")}


def test_p3_another_workspace_keeps_the_environment_and_orphans_the_old_state():
    edits = {SETTINGS: RULES.replace("environment: prod, workspace: prod", "environment: dev, workspace: x")}
    assert outcome(REPOSITORY, edits) == {
        "apps/web@x": ("planned", "prod"),
        "apps/web@prod": ("deleted", "prod"),
    }


@pytest.mark.parametrize(
    "proposal",
    [
        "exclude: [live]\n" + RULES,
        "inputs: {exclude: ['**']}\n" + RULES,
        "base_path: nowhere\n" + RULES.replace("paths: [live/prod]", "paths: []"),
        RULES.replace("paths: [live/dev]", "paths: [live/dev, live/prod/db]"),
        RULES + f"  - {{dir: {DB}, environment: dev, inputs: {{exclude: [modules]}}}}",
        "",
        None,
    ],
)
def test_p3_no_settings_drop_a_root_or_move_it(proposal):
    selected = change(REPOSITORY, EDIT | {SETTINGS: proposal})[DB]
    assert selected == change(REPOSITORY, EDIT)[DB]


def test_p3_a_root_that_the_settings_give_up_needs_acknowledging():
    assert outcome(REPOSITORY, {SETTINGS: "exclude: [live/prod]\n" + RULES}) == {DB: ("deleted", "prod")}
    assert change(REPOSITORY | {"sample/main.tf": ""}, {SETTINGS: "exclude: [sample]\n" + RULES}) == {}


def test_p3_a_new_root_cannot_exclude_itself():
    edits = {"live/prod/new/main.tf": "", SETTINGS: "exclude: [live/prod/new]\n" + RULES}
    assert outcome(REPOSITORY, edits) == {"live/prod/new": ("planned", "prod")}


def test_p3_a_removed_item_of_roots_is_still_planned():
    edits = {SETTINGS: RULES.replace(PROD_ENTRY, ""), "apps/web/prod.tfvars": "a = 1"}
    found = change(REPOSITORY, edits)
    assert found["apps/web@prod"].root.run == roots(REPOSITORY)["apps/web@prod"].run
    assert (found["apps/web@prod"].deleted, found["apps/web@prod (before)"].deleted) == (False, True)


def test_a_root_that_goes_with_its_var_file_is_only_deleted():
    edits = {SETTINGS: RULES.replace(PROD_ENTRY, ""), "apps/web/prod.tfvars": None}
    assert outcome(REPOSITORY, edits) == {"apps/web@prod": ("deleted", "prod")}


def test_p3_swapping_names_swaps_no_rules():
    named = RULES.replace("workspace: dev", "workspace: dev, name: a").replace(
        "workspace: prod", "workspace: prod, name: b"
    )
    swapped = named.replace("name: a", "name: c").replace("name: b", "name: a").replace("name: c", "name: b")
    assert outcome(REPOSITORY | {SETTINGS: named}, {SETTINGS: swapped}) == {
        "a": ("planned", "prod"),
        "b": ("planned", "dev"),
    }


@pytest.mark.parametrize(
    "edits",
    [
        moved(REPOSITORY, DB, "live/dev/moved"),
        {"live/dev/moved/main.tf": gcs("prod/db")},
    ],
)
def test_p3_a_state_keeps_its_rules_wherever_its_root_goes(edits):
    (selected,) = change(REPOSITORY, edits).values()
    assert (selected.root.name, selected.deleted) == ("live/dev/moved", False)
    assert (selected.root.environment, selected.root.review) == (PROD.environment, PROD.review)


def test_p3_a_root_that_takes_over_anothers_state_gets_its_rules():
    assert outcome(REPOSITORY, {f"{DB}/main.tf": None, "live/dev/db/main.tf": gcs("prod/db")}) == {
        "live/dev/db": ("planned", "prod"),
        "live/dev/db (before)": ("deleted", "dev"),
    }


def test_p3_narrowing_shared_modules_waits_for_the_merge():
    edits = {"infra/resources/_modules/dashboards/main.tf": ""}
    narrowed = {SETTINGS: FOLDERS[SETTINGS] + "shared_modules: callers"}
    assert change(FOLDERS, edits | narrowed).keys() == roots(FOLDERS).keys()


@pytest.mark.parametrize(
    "edits",
    [
        {"nx.json": None},
        {"nx.json": nx_json().replace("infra/**", "nothing/**")},
        {"nx.json": nx_json(additionalEnvironments=["core"])},
        {"infra/core/prod/project.json": json.dumps({"tags": ["env:dev"], "name": "other"})},
        {"infra/core/prod/project.json": json.dumps({"projectType": "library"})},
        {SETTINGS: "base_path: infra/resources"},
    ],
)
def test_p3_nx_files_drop_no_root_and_move_none(edits):
    found = change(NX, edits | {"infra/core/prod/more.tf": RESOURCE}).values()
    (planned,) = [each.root for each in found if each.root.dir == "infra/core/prod" and not each.deleted]
    assert planned.environment == roots(NX)["core-prod"].environment


def test_a_new_nx_project_gets_the_environment_of_its_tag():
    edits = {"infra/dns/main.tf": "", "infra/dns/project.json": json.dumps({"tags": ["env:uat"]})}
    assert change(NX, edits)["dns"].root == roots(NX | edits)["dns"]


def test_p3_adding_nx_chooses_no_runner():
    (selected,) = change({}, {"nx.json": nx_json(), "infra/prod/main.tf": ""}).values()
    assert selected.root.environment == Environment(name="prod", github_environment="prod")


FIRST = """environments:
  dev: {github_environment: pe-prod, runs_on: mine, before_init: [make], approval: none}
roots:
  - {dir: ., environment: dev, var_files: [dev.tfvars]}
"""


@pytest.mark.parametrize(("before", "environment"), [(LAB, "default"), ({}, "dev")])
def test_p3_a_first_settings_file_is_planned_under_the_default_rules(before, environment):
    (selected,) = select(
        Files(before), merge := Files(LAB | {SETTINGS: FIRST}), Settings(), read_settings(merge)
    )
    assert selected.root.environment == Environment(name=environment, github_environment=environment)
    assert (selected.root.run.var_files, selected.root.run.before_init) == (("dev.tfvars",), ())


@pytest.mark.parametrize("name", ["pe-prod", "PE-Prod", "Prod"])
def test_p3_a_new_name_for_a_github_environment_gets_its_rules(name):
    edits = {"tools/main.tf": "", SETTINGS: RULES + f"  - {{dir: tools, environment: {name}}}"}
    assert change(REPOSITORY, edits)["tools"].root.environment == PROD.environment


def test_p3_a_new_folder_named_like_a_github_environment_gets_its_rules():
    files = FOLDERS | {SETTINGS: FOLDERS[SETTINGS] + "environments:\n  prod: {github_environment: pe-prod}"}
    edits = {"infra/resources/pe-prod/main.tf": "", "infra/resources/uat/main.tf": ""}
    assert outcome(files, edits) == {
        "infra/resources/pe-prod": ("planned", "prod"),
        "infra/resources/uat": ("planned", "uat"),
    }


TANGLED = {
    SETTINGS: """environments:
  dev: {paths: [live], before_init: [hooks/a.json], inputs: {exclude: ["*.txt"]}}
roots:
  - {dir: alias, name: one, var_files: [../data/a.auto.tfvars], inputs: {include: ["hooks/*.md"]}}
  - {dir: app, name: two, backend_config: [a.json]}
  - {dir: app, name: three, workspace: three}
""",
    "alias": Link("lib/kept"),
    "lib/kept/kept.tf": "",
    "app/kept.tf": "",
    "live/main.tf": call("../modules/m") + local('file("data/a.json")'),
    "live/data": Link("../data"),
    "live/dev/main.tf": local('file("${local.top}/hooks/a.json")\n top = "../.."'),
    "live/dev/.terraform-version": Link("../../data/a.json"),
    "modules/m/main.tf": local('fileset("../hooks", "*")'),
    "data/a.txt": "",
    "hooks/a.txt": "",
}
TEXTS = [
    *(None, "", "1.9.0", '"', gcs("new"), Link("../main.tf"), Link("../.."), Link("../hooks")),
    *(call(".."), call("../dev"), call("../data"), call("../${var.name}")),
    *(local('file("../a.json")'), local('file("${path.module}/../${var.name}/a.json")'), local('"../data"')),
]


def _histories(files):
    """A layout with some edits made, and a pull request with more."""
    names = ["a.json", "README.md", ".terraform-version", "new.tf", "a.auto.tfvars"]
    folders = {path.rpartition("/")[0] for path in files} - {"", ".github"}
    paths = {*files, *(f"{folder}/{name}" for folder in folders for name in names)}
    paths -= {SETTINGS, "nx.json", "alias", "lib/kept/kept.tf", "app/kept.tf"}
    edits = partial(st.dictionaries, st.sampled_from(sorted(paths)), st.sampled_from(TEXTS))
    return st.tuples(edits(max_size=8).map(lambda made: files | made), edits(min_size=1, max_size=2))


@settings(max_examples=400, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.one_of([_histories(files) for files in (TANGLED, FOLDERS, NX, HOMELAB, LIVE)]))
def test_p2_selection_is_the_difference_between_two_discoveries(case):
    files, edits = case
    before, after, found = roots(files), roots(files | edits), change(files, edits)
    differing = {name for name in after if name not in before or before[name].inputs != after[name].inputs}
    planned = {name: each.root.inputs for name, each in found.items() if not each.deleted}
    assert {name: after[name].inputs for name in differing}.items() <= planned.items()
    assert planned.keys() - differing <= before.keys() - after.keys()
    states = {root.state for root in after.values()} - {None}
    lost = {root.dir for name, root in before.items() if name not in after and root.state not in states}
    assert lost <= {each.root.dir for each in found.values() if each.deleted}
