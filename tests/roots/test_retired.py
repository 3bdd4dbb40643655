"""What `destroy: true` selects, and what the gate makes of that."""

import pytest

from plangate.config.settings import SettingsError, parse_settings
from plangate.review.checks.retirement_lines import offer_to_retire
from tests.roots.layouts import gcs
from tests.roots.proposals import APP, DB, INSTALLED, WEB, Origin

SETTINGS = ".github/plangate.yml"
TOP = "base_path: infra\nenvironments: {prod: {after: [dev]}}\nprotect: [terraform_data.db]\n"
RETIRED, DEPENDS = f"{{dir: {DB}, destroy: true}}", f"{{dir: {DB}, depends_on: [{APP}]}}"
NO_APP = f"{{dir: {APP}, destroy: true}}"


def settings(*items):
    return {SETTINGS: f"{TOP}roots:\n" + "".join(f"  - {item}\n" for item in items)}


def reads(root, source):
    config = gcs(source).partition('"gcs" {')[2].partition("}")[0]
    block = f'data "terraform_remote_state" "x" {{\n  backend = "gcs"\n  config = {{{config}}}\n}}\n'
    return {f"{root}/read.tf": block}


@pytest.fixture
def origin(tmp_path):
    return Origin(tmp_path)


def test_p3_the_flag_comes_from_the_merge_result_is_no_rule_and_leaves_the_rules_as_they_are(origin):
    proposal = origin.propose(INSTALLED | settings(), settings(RETIRED))
    [selected] = proposal.selected
    assert (selected.root.name, selected.why, proposal.rule_edits) == (DB, "it is retired", ())
    assert origin.propose(INSTALLED | settings(), settings(f"{{dir: {DB}, destroy: false}}")).selected == ()
    [selected] = origin.propose(INSTALLED | settings(), settings(RETIRED[:-1] + ", protect: []}")).selected
    assert (selected.root.retired, selected.root.review.protect) == (True, ("terraform_data.db",))


@pytest.mark.parametrize("text", ["destroy: true", "environments: {dev: {destroy: true}}"])
def test_nothing_but_one_item_can_be_retired(text):
    with pytest.raises(SettingsError, match='Set it in an item of "roots"'):
        parse_settings(text.encode(), SETTINGS)


NEEDS = {
    "depends_on": (settings(DEPENDS), settings(DEPENDS, NO_APP), {APP: (DB,)}),
    "dropped together": (settings(DEPENDS), settings(NO_APP), {APP: ()}),
    "a read": (settings() | reads(WEB, APP), settings(NO_APP), {APP: (WEB,)}),
    "retired together": (settings() | reads(DB, APP), settings(NO_APP, RETIRED), {APP: (), DB: ()}),
    "a read that gives no order": (settings() | reads(APP, DB), settings(RETIRED), {DB: (APP,)}),
    "a new depends_on": (settings(NO_APP), settings(NO_APP, DEPENDS), {APP: (DB,)}),
    "a new read": (settings(NO_APP), reads(WEB, APP), {APP: (WEB,), WEB: ()}),
    "only the dependant is back": (
        settings(NO_APP, RETIRED) | reads(DB, APP),
        settings(NO_APP),
        {APP: (DB,), DB: ()},
    ),
    "a fix of a root that depends on it already": (
        settings(NO_APP, DEPENDS),
        {f"{DB}/more.tf": "# more\n"},
        {DB: ()},
    ),
}


@pytest.mark.parametrize(("files", "edits", "needed"), NEEDS.values(), ids=NEEDS)
def test_r8_who_still_needs_a_retired_root(origin, files, edits, needed):
    proposal = origin.propose(INSTALLED | files, edits)
    assert {each.root.name: each.needed_by for each in proposal.selected} == needed


@pytest.mark.parametrize("directory", ["infra/dev/old", "infra/dev/a, b: #c", "infra/dev/größe"])
def test_the_item_that_the_gate_offers_retires_the_root(origin, directory):
    files = INSTALLED | {SETTINGS: TOP, f"{directory}/main.tf": gcs("old")}
    advice = offer_to_retire(origin.propose(files, {f"{directory}/main.tf": None}).selected)
    pasted = advice.partition("```yaml\n")[2].removesuffix("```")
    [selected] = origin.propose(files, {SETTINGS: TOP + pasted}).selected
    assert (selected.root.dir, selected.root.retired) == (directory, True)


def test_a_root_that_has_an_item_is_pointed_to_it(origin):
    deleted = origin.propose(INSTALLED | settings(DEPENDS), settings() | {f"{DB}/main.tf": None}).selected
    assert f"to the item of `{DB}` at `{SETTINGS}:5`." in offer_to_retire(deleted)
