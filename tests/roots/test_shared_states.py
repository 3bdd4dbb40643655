import pytest

from tests.roots.layouts import SETTINGS, gcs, moved
from tests.roots.proposals import APP, DB, INSTALLED, ROOTS, WEB

TWINS = {"a/main.tf": gcs("one"), "b/main.tf": gcs("one")}
LISTED = f"roots:\n  - {{dir: {APP}}}\n  - {{dir: {APP}, name: twin, workspace: %s}}"


@pytest.mark.parametrize(
    ("before", "edits", "groups"),
    [
        ({}, {"copy/main.tf": gcs(DB)}, [("copy", DB)]),
        ({}, {f"{APP}/main.tf": gcs(DB), f"{WEB}/main.tf": gcs(DB)}, [(APP, WEB, DB)]),
        ({}, TWINS | {"copy/main.tf": gcs(DB)}, [("a", "b"), ("copy", DB)]),
        ({}, {SETTINGS: LISTED % "default"}, [(APP, "twin")]),
        ({}, {SETTINGS: f"roots: {{dir: {APP}, backend_config: prefix={DB}}}"}, [(APP, DB)]),
        (TWINS | {SETTINGS: "exclude: b"}, {SETTINGS: None}, [("a", "b")]),
        (TWINS, {"a/more.tf": ""}, [("a", "b")]),
        ({}, {SETTINGS: LISTED % "other"}, []),
        ({}, {"a/main.tf": "", "b/main.tf": ""}, []),
        ({}, moved(ROOTS, DB, "elsewhere"), []),
        ({}, {SETTINGS: f"roots: {{dir: {DB}, name: db}}"}, []),
        ({}, {f"{APP}/main.tf": gcs(WEB), f"{WEB}/main.tf": gcs(APP)}, []),
        (TWINS, {f"{APP}/more.tf": ""}, []),
        (TWINS, moved(ROOTS, DB, "elsewhere"), []),
        (TWINS, {"b/main.tf": gcs("two"), "a/more.tf": ""}, []),
        (TWINS, {"b/main.tf": None}, []),
        (TWINS, {SETTINGS: "exclude: b", "b/more.tf": ""}, []),
        (TWINS | {"c/main.tf": gcs("one")}, {"c/main.tf": gcs("two")}, []),
    ],
)
def test_p3_a_change_answers_for_the_shared_states_that_it_reaches(origin, before, edits, groups):
    assert origin.propose(INSTALLED | before, edits).shared_states == tuple(groups)
