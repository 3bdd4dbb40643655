"""From a pull request to an approved apply, with `plangate serve`, Azurite and each tool."""

import aiohttp
import pytest

from tests.fake_github import Refused
from tests.support import tools
from tests.support.azurite import azurite
from tests.support.lab import create_lab, line_of


async def leads_to(world, job):
    async with aiohttp.request("GET", f"{world.url}/plan/{job}", allow_redirects=False) as answer:
        return answer.headers.get("Location", answer.status)


@pytest.mark.parametrize("program", ["tofu", pytest.param("terraform", marks=pytest.mark.postgresql)])
async def test_bumping_replicas_is_seen_acknowledged_approved_and_applied(make_world, program):
    tools.need("providers")
    with azurite() as storage:
        world = await make_world(process=True)
        world.runner_env["AZURE_STORAGE_CONNECTION_STRING"] = storage.connection_string
        lab = await create_lab(world, program=program, bundles=storage.url("plans"))

        pull = lab.scale(3)
        await world.settle()
        plan, [comment] = pull.check("plangate / plan dev"), pull.comments
        assert "Plan: 1 to add, 0 to change, 1 to destroy." in plan.summary
        assert "| `dev` | 1 | 0 | 0 | **1** | 0 | Needs acknowledging |" in comment.body
        for shown in ("-/+ local_file.config", "replicas 2 -> 3"):
            assert shown in plan.summary
            assert shown in comment.body
        lines = {(each["path"], each["start_line"]) for each in plan.annotations}
        assert lines == {("main.tf", line_of("content = jsonencode")), ("main.tf", line_of("default = 2"))}
        assert pull.check("plangate").conclusion == "action_required"
        with pytest.raises(Refused, match="action_required"):
            pull.merge()
        assert storage.names("plans") == []

        pull.check("plangate").press("Acknowledge", by="reader")
        await world.settle()
        gate = pull.check("plangate")
        assert gate.conclusion == "action_required"
        assert "`@reader` may not acknowledge changes to `dev`: that needs write permission" in gate.summary

        gate.press("Acknowledge", by="writer")
        await world.settle()
        assert pull.check("plangate").conclusion == "success"

        merged = pull.merge()
        await world.settle()
        apply = lab.repo.check("plangate / apply dev")
        assert (apply.conclusion, apply.title) == (
            "action_required",
            "Waiting for approval: replace 1 (#1). Destroys local_file.config",
        )
        [name] = storage.names("plans")
        bundle = storage.read("plans", name)
        assert b"tfplan" not in bundle and b"replicas" not in bundle
        run = lab.repo.runs[-1]
        assert [(each.by, each.state) for each in run.approvals] == [("plangate[bot]", "approved")]
        assert (run.status, lab.replicas) == ("waiting", 2)
        job = run.inputs["job"]
        assert run.title == f"Apply dev: replace 1 (#1) [{job}]"
        assert run.summary == f"### [Read what you are approving]({world.url}/plan/{job})\n"
        assert [len(each.side_jobs) for each in lab.repo.runs] == [0, 0, 1]
        assert await leads_to(world, job) == apply.details_url
        assert [await leads_to(world, other) for other in ("0" * 20, "%00")] == [404, 404]

        run.approve(by="reviewer")
        await world.settle()
        assert lab.replicas == 3
        assert storage.names("plans") == []
        apply, [comment] = lab.repo.check("plangate / apply dev"), pull.comments
        assert (apply.conclusion, run.conclusion) == ("success", "success")
        assert await leads_to(world, job) == apply.details_url
        receipt = [
            merged,
            "Fingerprint",
            "Acknowledged by: `@writer`",
            "Approved by: `@reviewer`",
            str(run.id),
        ]
        for fact in receipt:
            assert fact in apply.summary
            assert fact in comment.body

    assert await world.audit() == [
        ("adopt", None),
        ("refuse", "reader"),
        ("acknowledge", "writer"),
        ("rule approve", None),
        ("approve", "reviewer"),
        ("claim", None),
        ("start", None),
        ("applied", None),
        ("release applied", None),
    ]
    await world.stop_bot()
    assert world.bot_process.returncode == 0
