"""Tokens, limits, trouble on demand, webhooks and git."""

import asyncio
import base64
import hmac
import os

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from tests.fake_github import FakeGitHub
from tests.fake_github.git import ENV


async def test_the_apps_jwt_and_a_token_are_not_interchangeable(api):
    assert (await api("GET", "/app", token=api.jwt())).json["slug"] == "test-app"
    assert len((await api("GET", "/app/installations", token=api.jwt())).json) == 1
    assert (await api("GET", "/app")).status == 401
    assert (await api("GET", "/app", token=api.jwt(lifetime=700))).status == 401
    assert (await api("GET", "", token=api.jwt())).status == 401
    assert (await api("GET", "", headers={"User-Agent": ""})).status == 403


async def test_a_token_can_be_narrowed_and_expires(fake, repo, api):
    fake.install(fake.create_repo("acme/other", {"a": "a"}))
    assert (await api.get("/installation/repositories"))["total_count"] == 2
    assert (await api.new_token(permissions={"administration": "read"})).status == 422
    api.token = (await api.new_token(repository_ids=[repo.id], permissions={"checks": "read"})).json["token"]

    refused = await api.check(repo.tip)
    assert (refused.status, refused.headers["X-Accepted-GitHub-Permissions"]) == (403, "checks=write")
    assert (await api("GET", "/repos/acme/other")).status == 404
    assert (await api.get(""))["default_branch"] == "main"
    fake.expire_tokens()
    assert (await api("GET", "")).status == 401


def test_an_event_needs_its_permission(tmp_path):
    with pytest.raises(ValueError, match="issue_comment"):
        FakeGitHub(tmp_path, {"default_events": ["issue_comment"]})


async def test_roles_and_teams(fake, repo, api):
    repo.add_person("keeper", "maintain")
    fake.create_team("acme/platform", ["writer"], invited=["stranger"])
    keeper = await api.get("collaborators/keeper/permission")
    assert (keeper["permission"], keeper["role_name"]) == ("write", "maintain")
    assert (await api.get("collaborators/stranger/permission"))["permission"] == "none"
    repo.private = False
    assert (await api.get("collaborators/stranger/permission"))["permission"] == "read"
    assert (await api.get("/orgs/acme/teams/platform/memberships/writer"))["state"] == "active"
    assert (await api.get("/orgs/acme/teams/platform/memberships/stranger"))["state"] == "pending"
    assert (await api("GET", "/orgs/acme/teams/platform/memberships/reader")).status == 404


async def test_pages_and_conditional_reads(repo, api):
    pull = repo.open_pull({"b": "b"})
    for number in range(31):
        pull.comment(str(number))
    first = await api("GET", "issues/1/comments")
    assert len(first.json) == 30
    assert 'page=2>; rel="next"' in first.headers["Link"]
    again = await api("GET", "issues/1/comments", headers={"If-None-Match": first.headers["ETag"]})
    assert again.status == 304
    assert again.headers["X-RateLimit-Remaining"] == first.headers["X-RateLimit-Remaining"]


async def test_each_endpoint_has_its_points_and_a_304_costs_one(fake, api):
    fake.traffic.points_per_minute = 2
    cached = {"If-None-Match": (await api("GET", "pulls")).headers["ETag"]}
    assert [(await api("GET", "pulls", headers=cached)).status for _ in range(2)] == [304, 403]
    assert (await api("GET", "")).status == 200


async def test_the_81st_write_in_a_minute_is_refused(repo, api):
    replies = [await api.check(repo.tip) for _ in range(81)]
    assert [reply.status for reply in replies] == [201] * 80 + [403]
    assert int(replies[-1].headers["Retry-After"]) > 0
    assert (await api("GET", "")).status == 200


async def test_trouble_on_demand(fake, repo, api):
    fake.traffic.fail("POST", "check-runs", 429, headers={"Retry-After": "1"})
    fake.traffic.lose_response("POST", "check-runs")
    assert (await api.check(repo.tip)).status == 429
    assert not repo.check_runs
    with pytest.raises(aiohttp.ClientError):
        await api.check(repo.tip)
    assert len(repo.check_runs) == 1
    assert fake.traffic.permissions_used == {"checks:write"}


async def test_what_breaks_the_description_is_a_fault(fake, repo, api):
    await api("GET", "nothing/here")
    await api("GET", "pulls?stat=open")
    repo.emit("push", "author", {})
    repo.default_branch = 7
    await api("GET", "")
    faults = "\n".join(fake.faults)
    for expected in ("No such route", "no parameter 'stat'", '"ref" is a required', "200: /default_branch"):
        assert expected in faults
    fake.faults.clear()


async def test_deliveries_are_signed_and_never_retried(fake, repo, until):
    received = []

    async def receive(request):
        digest = hmac.digest(fake.app.webhook_secret.encode(), await request.read(), "sha256").hex()
        assert request.headers["X-Hub-Signature-256"] == f"sha256={digest}"
        received.append((request.headers["X-GitHub-Event"], request.headers["X-GitHub-Delivery"]))
        return web.Response(status=503)

    async with RawTestServer(receive) as server:
        fake.app.webhook_url = str(server.make_url("/"))
        fake.app.events.remove("push")
        fake.webhooks.drop("check_suite")
        fake.webhooks.hold("pull_request.opened", "issue_comment")
        repo.open_pull({"b": "b"}).comment("Hello")
        await until(lambda: not fake.busy)
        assert not received

        fake.webhooks.release(reverse=True)
        await until(lambda: not fake.busy)
        [opened] = fake.webhooks.named("pull_request")
        fake.webhooks.repeat(opened)
        await until(lambda: not fake.busy)
    assert [event for event, _ in received] == ["issue_comment", "pull_request", "pull_request"]
    assert received[1] == received[2]
    assert opened.status == 503


async def test_uninstalling_ends_tokens_and_webhooks(fake, repo, api):
    other = fake.create_repo("acme/other", {"a": "a"})
    fake.install(other)
    fake.uninstall(other)
    fake.uninstall(repo)
    repo.push({"b": "b"})
    assert [delivery.action for delivery in fake.webhooks.deliveries] == [
        "created",
        "added",
        "removed",
        "deleted",
    ]
    assert (await api("GET", "")).status == 401


async def test_a_partial_clone_fetches_blobs_by_id_and_needs_a_token(repo, api, tmp_path):
    async def git(*args, token=api.token):
        basic = base64.b64encode(f"x-access-token:{token}".encode()).decode()
        process = await asyncio.create_subprocess_exec(
            *("git", "-c", f"http.extraHeader=Authorization: Basic {basic}", *args),
            cwd=tmp_path,
            env=ENV | {"GIT_TERMINAL_PROMPT": "0"},
            stdout=asyncio.subprocess.PIPE,
        )
        output, _ = await process.communicate()
        return None if process.returncode else os.fsdecode(output)

    repo.open_pull({"dir/ü b.txt": "from a fork\n"}, by="stranger", fork=True)
    assert await git("ls-remote", repo.clone_url, token="wrong") is None
    await git("clone", "--bare", "--filter=blob:none", repo.clone_url, "clone")
    await git("-C", "clone", "fetch", "origin", "refs/pull/1/head")
    assert repo.fetched_blobs == []
    assert await git("-C", "clone", "show", "FETCH_HEAD:dir/ü b.txt") == "from a fork\n"
    assert len(repo.fetched_blobs) == 1
