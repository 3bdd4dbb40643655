"""The plans of a retired root, with the real tools."""

import pytest

from plangate.terraform.report import Action, Outcome
from tests.runner.test_units import MODULE, lab, unit  # noqa: F401


@pytest.mark.parametrize("protected", [False, True])
def test_a_retired_unit_is_destroyed_unless_terragrunt_protects_it(lab, protected):  # noqa: F811
    body = f"inputs = {{ value = 1 }}\nprevent_destroy = {str(protected).lower()}"
    lab.commit({"modules/m/main.tf": MODULE, "app/terragrunt.hcl": unit(body)})
    if protected:
        report = lab.plan(lab.task(destroy=True)).report
        assert report.outcome is Outcome.FAILED and "prevent_destroy" in str(report.errors)
        return
    task = lab.task()
    assert lab.apply(task, lab.save(task)).applied
    report = lab.plan(lab.task(destroy=True)).report
    assert [change.action for change in report.changes] == [Action.DELETE]
    assert (report.incomplete, report.empty_before, report.empty_after) == (False, False, True)
