"""Roots that read roots: `network` gives `database` a subnet, and that gives `app` a host."""

from tests.support.by_hand import play
from tests.support.infra import Infra, create_infra, gate, lead

NETWORK, DATABASE, APP, SHOP = "infra/dev/network", "infra/dev/database", "infra/dev/app", "infra/prod/shop"
UNATTENDED = "github_environment: none\napproval: none\n"


def outputs(root, **values):
    text = "".join(f'output "{name}" {{\n  value = {value}\n}}\n' for name, value in values.items())
    return {f"{root}/outputs.tf": text}


def reader(infra, root, source, output):
    text = f"""\
data "terraform_remote_state" "source" {{
  backend = "local"
  config  = {{ path = "{infra.state_file(source)}" }}
}}

resource "terraform_data" "db" {{
  triggers_replace = data.terraform_remote_state.source.outputs.{output}
}}
"""
    return {f"{root}/db.tf": text}


def layers(infra):
    host = '"db.${terraform_data.db.triggers_replace}"'
    return {
        NETWORK: outputs(NETWORK, subnet='"a"', spare=1),
        DATABASE: reader(infra, DATABASE, NETWORK, "subnet") | outputs(DATABASE, host=host),
        APP: reader(infra, APP, DATABASE, "host"),
        SHOP: reader(infra, SHOP, NETWORK, "subnet"),
    }


async def layered(world, *roots, settings=UNATTENDED):
    """The roots are deployed one after another, since each reads the one before it."""
    infra, files = Infra(world), {}
    for root in roots:
        files |= infra.backend(root) | layers(infra)[root]
        await infra.apply_by_hand(files, root)
    return await create_infra(world, settings, roots=(), files=files, environments=("dev", "prod"))


def marked(check):
    return {(each["path"], each["start_line"]) for each in check.annotations}


async def test_p2_a_changed_output_replaces_something_two_roots_down_and_the_previews_review_it(world):
    infra = await layered(world, NETWORK, DATABASE, APP)
    pull = await infra.open(outputs(NETWORK, subnet='"b"', spare=1))
    assert gate(pull).conclusion == "action_required"
    for source, output, root in (NETWORK, "subnet", DATABASE), (DATABASE, "host", APP):
        said = f"`{source}` changes the output `{output}`. That replaces `terraform_data.db` in `{root}`."
        assert said in gate(pull).summary
    assert marked(pull.check("plangate / plan dev")) >= {(f"{NETWORK}/outputs.tf", 2), (f"{APP}/db.tf", 7)}
    assert (infra.deployed(APP), infra.bundles) == ({"db": "db.a"}, [])

    await infra.press(gate(pull), "Acknowledge")
    pull.merge()
    await world.settle()
    assert (infra.deployed(DATABASE), infra.deployed(APP)) == ({"db": "b"}, {"db": "db.b"})
    assert "standin" not in infra.state_file(APP).read_text() and infra.apply_check().title == "Applied"


async def test_an_unused_output_costs_nothing_a_removed_one_breaks_and_an_unknown_one_may_replace(world):
    infra = await layered(world, NETWORK, DATABASE)
    await infra.merge(outputs(NETWORK, subnet='"a"', spare=2))
    assert [run.title.split()[0] for run in infra.runs()] == ["Plan", "Plan", "Apply"]

    pull = await infra.open(outputs(NETWORK, spare=2))
    assert gate(pull).conclusion == "failure"
    assert f"removes the output `subnet`. With that, the plan of `{DATABASE}` fails." in gate(pull).summary

    made = {f"{NETWORK}/main.tf": 'resource "terraform_data" "subnet" {}\n'}
    await infra.push(made | outputs(NETWORK, subnet="terraform_data.subnet.id", spare=2), pull)
    assert f"That may replace `terraform_data.db` in `{DATABASE}`." in gate(pull).summary
    await infra.press(gate(pull), "Acknowledge")
    pull.merge()
    await world.settle()
    assert lead(infra.apply_check()) == "Unreviewed changes wait for Apply"
    assert infra.deployed(DATABASE) == {"db": "a"}


async def test_a_root_and_its_reader_are_added_together_and_another_reads_what_is_not_applied_yet(world):
    infra = await create_infra(world, roots=(), environments=("dev",))
    files = {root: infra.backend(root) | own for root, own in layers(infra).items()}
    assert gate(await infra.merge(files[NETWORK] | files[DATABASE])).conclusion == "success"
    later = await infra.open(infra.backend(APP) | reader(infra, APP, NETWORK, "spare"))
    assert (gate(later).conclusion, infra.state_file(NETWORK).exists()) == ("success", False)

    for _ in NETWORK, DATABASE:
        assert lead(infra.apply_check()) == "Waiting for approval"
        await infra.approve()
    assert infra.deployed(DATABASE) == {"db": "a"}
    assert (
        gate(later).conclusion == "success" and "review of" not in later.check("plangate / plan dev").summary
    )


async def test_p3_a_reader_is_previewed_under_its_own_environment_and_a_fork_s_only_when_asked(world):
    infra = await layered(world, NETWORK, SHOP, settings="environments: {prod: {approvers: [admin]}}\n")
    pull = await infra.open(outputs(NETWORK, subnet='"b"', spare=1), by="stranger", fork=True)
    assert infra.runs() == []
    for expected in {"dev-ci"}, {"dev-ci", "prod-ci"}:
        await infra.press(gate(pull), "Plan")
        assert {run.inputs["github_environment"] for run in infra.runs()} == expected
    assert "-/+ terraform_data.db" in pull.check("plangate / plan prod").summary
    await infra.press(gate(pull), "Acknowledge")
    assert gate(pull).conclusion == "action_required"
    await infra.press(gate(pull), "Acknowledge", by="admin")
    assert gate(pull).conclusion == "success"


async def test_p1_before_merge_a_preview_is_not_saved_and_a_real_plan_follows_its_source(world):
    infra = await layered(world, NETWORK, DATABASE, settings=f"{UNATTENDED}apply: before_merge\n")
    change = outputs(NETWORK, subnet='"b"', spare=1, zone='"z"') | reader(infra, DATABASE, NETWORK, "zone")
    pull = await infra.open(change)
    assert len(infra.bundles) == 1
    await infra.press(gate(pull), "Acknowledge")
    await infra.press(gate(pull), "Apply")
    assert infra.deployed(DATABASE) == {"db": "a"}
    await infra.press(gate(pull), "Apply")
    assert (infra.deployed(DATABASE), gate(pull).title) == ({"db": "z"}, "Applied")


async def test_p2_the_merge_queue_previews_a_reader_that_came_after_the_review(world):
    infra = await layered(world, NETWORK)
    infra.repo.protect(checks=["plangate"], queue=True)
    infra.repo.hold_queue = True
    first = await infra.open(infra.backend(DATABASE) | layers(infra)[DATABASE])
    second = await infra.open(outputs(NETWORK, spare=1))
    for pull in first, second:
        pull.enqueue()
    await world.settle()
    [group] = second.groups
    assert (gate(group).conclusion, group.ending) == ("failure", "dequeued")
    assert f"With that, the plan of `{DATABASE}` fails." in gate(group).summary


async def test_a_hub_s_200_readers_are_previewed_in_parallel_legs_with_few_writes(make_world):
    world = await make_world(validate=False)
    infra, traffic = Infra(world), world.github.traffic
    files = infra.backend(NETWORK) | layers(infra)[NETWORK]
    for number in range(200):
        root = f"infra/{('dev', 'prod')[number % 2]}/spoke{number}"
        files |= infra.backend(root) | reader(infra, root, NETWORK, "subnet")
    infra = await create_infra(world, roots=(), files=files, environments=("dev", "prod"))
    world.github.runners.pause()
    traffic.requests.clear()
    pull = infra.repo.open_pull(outputs(NETWORK, subnet='"b"', spare=1))
    subnet = {"address": "output.subnet", "action": "output", "reason": "update", "after": '"b"'}
    db = {"address": "terraform_data.db", "action": "replace"}

    def report(task):
        change = db if task.get("upcoming") else subnet
        return {"outcome": "changes", "changes": [change | {"digest": task["root"]}]}

    await play(world, report)
    assert gate(pull).title == "Needs acknowledging: 200 to replace"
    assert [len(run.jobs) for run in infra.runs()] == [1, 13, 13]
    assert len(traffic.writes) <= 25
