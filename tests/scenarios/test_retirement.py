"""A network and the database that reads it are retired together, and then deleted."""

from tests.scenarios.test_layers import DATABASE, NETWORK, UNATTENDED, layered, layers, marked
from tests.support.infra import gate
from tests.support.world import SETTINGS


async def test_r8_two_roots_are_retired_dependant_first_and_then_deleted_without_acknowledging(world):
    infra = await layered(world, NETWORK, DATABASE, settings=f'{UNATTENDED}allow_destroy: ["*"]\n')
    files = [path for root in (NETWORK, DATABASE) for path in infra.backend(root) | layers(infra)[root]]
    deletion = await infra.open(dict.fromkeys(files))
    assert gate(deletion).conclusion == "action_required"
    items = gate(deletion).summary.partition("```yaml\n")[2].partition("```")[0]
    deletion.close()

    today = f'{UNATTENDED}allow_destroy: ["*"]\n'
    pull = await infra.open(infra.settings(today + items))
    assert gate(pull).title == "Needs acknowledging: 1 to delete"
    plan = pull.check("plangate / plan dev")
    assert marked(plan) == {(SETTINGS, 8)}
    assert "`destroy: true` retires the root, so `terraform_data.db` is" in plan.annotations[0]["message"]

    await infra.press(gate(pull), "Acknowledge")
    pull.merge()
    await world.settle()
    assert infra.deployed(DATABASE) == {} and "subnet" not in infra.state_file(NETWORK).read_text()
    assert infra.state_file(DATABASE).stat().st_mtime < infra.state_file(NETWORK).stat().st_mtime

    runs = len(infra.runs())
    assert gate(await infra.open({f"{DATABASE}/more.tf": "# more\n"})).conclusion == "success"
    deletion = await infra.open(dict.fromkeys(files) | infra.settings(today))
    assert (gate(deletion).conclusion, len(infra.runs())) == ("success", runs)
