import asyncio
import json
import re
import shlex

from tests.support.http_state import http_state
from tests.support.infra import create_infra, gate, resource

NEW = "infra/dev/new"


async def test_p9_an_unsaved_state_is_got_back_with_one_command_and_holds_its_root_until_then(world):
    infra = await create_infra(world, 'approvers: ["@writer"]\n')
    (laptop := world.directory / "recovery").mkdir()

    async def recover(login):
        env = world.runner_env | {"GH_TOKEN": world.github.personal_token(login)}
        process = await asyncio.create_subprocess_exec(*command, cwd=laptop, env=env, stderr=-1)
        return (await process.communicate())[1].decode()

    with http_state() as backend:
        files = {f"{NEW}/backend.tf": backend.block} | resource("db", 1, root=NEW)
        merged = (await infra.merge(files)).merge_commit
        await infra.approve()
        check = infra.apply_check()
        assert (check.title, list(check.buttons)) == ("The state could not be saved", ["State is back"])
        assert f"plangate force-unlock -d {NEW} LOCK_ID" in check.summary
        command = shlex.split(re.search(r"plangate recover-state .*", check.summary)[0])

        pull = await infra.open(resource("cache", 1, root=NEW))
        assert gate(pull).title == "Waiting for a state to be put back"
        runs = len(infra.runs())
        await infra.push(resource("queue", 1, root=NEW))
        assert f"put back, as the apply check of {merged} says" in infra.apply_check().summary
        await infra.press(infra.apply_check(commit=merged), "State is back", by="admin")
        assert len(infra.runs()) == runs

        assert "may not recover a state of `dev`" in await recover("admin")
        assert await recover("writer") == ""
        for path, text in files.items():
            (laptop / path.rpartition("/")[2]).write_text(text)
        backend.expired = False
        await world.tool("tofu", laptop, "init")
        await world.tool("tofu", laptop, "state", "push", "errored.tfstate")
        [kept] = json.loads(backend.state)["resources"]

        await infra.press(infra.apply_check(commit=merged), "State is back")
        assert gate(pull).conclusion == "success"
        await infra.press(infra.apply_check(), "Apply")
        await infra.approve()
        db, queue = json.loads(backend.state)["resources"]
        assert (db["instances"], queue["name"]) == (kept["instances"], "queue")
        assert "State is back" not in infra.apply_check(commit=merged).buttons
