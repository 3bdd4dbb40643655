"""What the bot makes of plans on mock outputs. The reports are sent by hand, so no tool runs."""

from tests.support.by_hand import play
from tests.support.infra import APP, create_infra, gate, lead

NETWORK = "infra/dev/network"
UNITS = {
    f"{NETWORK}/terragrunt.hcl": "inputs = {}\n",
    f"{NETWORK}/main.tf": 'output "id" {\n  value = 1\n}\n',
    f"{APP}/terragrunt.hcl": (
        'dependency "network" {\n  config_path  = "../network"\n  mock_outputs = { id = 0 }\n}\n'
    ),
    f"{APP}/main.tf": 'resource "terraform_data" "a" {}\n',
}
CREATION = {"address": "terraform_data.a", "action": "create", "digest": "the same, on mocks or not"}
REAL = {"outcome": "changes", "changes": [CREATION], "terragrunt": "1.0.0"}
MOCKED = REAL | {"mocked": [NETWORK]}


async def with_units(world, settings):
    infra = await create_infra(world, f"{settings}github_environment: none\napproval: none\n", roots=())
    world.github.runners.pause()
    return infra, await infra.open(UNITS)


async def run(world, app):
    return await play(world, lambda task: app if task["root"] == APP else REAL)


async def test_p1_a_unit_and_its_dependant_merge_together_and_only_a_real_plan_is_applied(world):
    infra, pull = await with_units(world, "")
    await run(world, MOCKED)
    assert (gate(pull).conclusion, gate(pull).title) == ("success", "Nothing is destroyed; on mock outputs")
    for shown in (gate(pull).summary, pull.check("plangate / plan dev").summary, pull.comments[0].body):
        assert f"made on mock outputs of `{NETWORK}`" in shown

    # Not even a plan without changes settles the root.
    pull.merge()
    assert await run(world, MOCKED | {"outcome": "no_changes", "changes": []}) == [NETWORK]
    apply = infra.apply_check()
    assert (apply.conclusion, apply.title) == ("failure", "Planned on mock outputs")
    assert f"The plan of `{APP}` is made on mock outputs of `{NETWORK}`" in pull.comments[0].body

    apply.press("Re-plan")
    assert await run(world, REAL) == []
    assert lead(infra.apply_check()) == "Unreviewed changes wait for Apply"
    infra.apply_check().press("Apply")
    assert await run(world, REAL) == [APP]


async def test_p1_before_merge_the_dependency_goes_first_and_the_dependant_is_planned_again(world):
    _, pull = await with_units(world, "apply: before_merge\n")
    await run(world, MOCKED)
    assert (gate(pull).conclusion, gate(pull).buttons) == ("action_required", ["Apply", "Re-plan"])
    assert f"Apply `{NETWORK}` first" in gate(pull).summary
    gate(pull).press("Apply")
    assert await run(world, REAL) == [NETWORK]
    assert "mock" not in gate(pull).summary
    gate(pull).press("Apply")
    assert await run(world, REAL) == [APP]
    assert gate(pull).title == "Applied"
