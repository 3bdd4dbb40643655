"""Starting again from an empty database, or from an old one."""

from pathlib import Path

from plangate.policy.records import KnownRepository
from plangate.server.config import read_config
from plangate.store import backups
from tests.support.infra import resource


def database_file(world):
    return Path(read_config(world.bot_env).database_url.database)


async def test_p9_an_empty_database_does_not_take_a_merged_change_for_applied(infra):
    world = infra.world
    await infra.merge(resource("db", 2))
    await world.stop_bot()
    await world._engine.dispose()
    for file in database_file(world).parent.glob("plangate.db*"):
        file.unlink()
    await world.start_bot()
    await world.settle()

    check = infra.apply_check()
    assert ("has lost its records" in check.summary, "Apply" in check.buttons) == (True, True)
    assert ("records lost", None) in await world.audit()


async def test_p8_a_restore_repeats_no_command_but_those_that_put_the_holds_back(infra):
    world, backup = infra.world, infra.world.directory / "backup"
    merged, pull = await infra.merge({"a.md": "a"}), await infra.open(resource("db", 2))
    backups.copy(database_file(world), backup)
    await infra.say(pull, "plangate override An outage", by="admin")
    await infra.say(merged, "plangate release -e dev -- -replace=terraform_data.db")
    await infra.say(pull, "plangate hold -e dev A sale")
    await world.stop_bot()
    await world._engine.dispose()
    pull.comment("plangate unlock", by="writer")
    backups.put_back(backup, database_file(world), world.directory / "aside")
    await world.start_bot()
    await world.settle()

    [repository] = await world.rows(KnownRepository)
    assert ([hold.reason for hold in repository.holds], ("override", "admin") in await world.audit()) == (
        ["A sale"],
        False,
    )
    assert ("release", "writer") not in await world.audit()
    assert "holds no locks" in pull.comments[-1].body
