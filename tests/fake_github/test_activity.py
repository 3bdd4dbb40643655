"""Who pushed, and bots as authors."""

import pytest

NO_COMMIT = "0" * 40


async def listed(api, branch):
    found = await api.get(f"activity?ref={branch}")
    return [(each["activity_type"], each["actor"]["login"]) for each in found]


async def test_every_move_of_a_branch_is_listed_newest_first(fake, repo, api):
    pull = repo.open_pull({"b": "b"})
    heads = [pull.head, pull.push({"b": "c"}, by="writer", parent=repo.tip)]
    repo.push({"c": "c"})
    heads.append(pull.update_branch(by="admin"))
    pull.merge("squash", by="writer")
    repo.move_branch(pull.branch, None)

    assert await listed(api, pull.branch) == [
        ("branch_deletion", "author"),
        ("push", "admin"),
        ("force_push", "writer"),
        ("branch_creation", "author"),
    ]
    found = await api.get(f"activity?ref=refs/heads/{pull.branch}&direction=asc")
    assert [each["before"] for each in found] == [NO_COMMIT, *heads]
    assert [each["after"] for each in found] == [*heads, NO_COMMIT]
    assert (await listed(api, "main"))[0] == ("pr_merge", "writer")
    moves = [each.payload for each in fake.webhooks.named("pull_request.synchronize")]
    assert [(each["sender"]["login"], each["before"], each["after"]) for each in moves] == [
        ("writer", heads[0], heads[1]),
        ("admin", heads[1], heads[2]),
    ]


async def test_a_merge_by_the_queue_has_a_type_of_its_own(repo, api):
    repo.protect(queue=True)
    repo.open_pull({"b": "b"}).enqueue()
    assert (await listed(api, "main"))[0] == ("merge_queue_merge", "github-merge-queue[bot]")


async def test_a_forks_pushes_are_recorded_in_the_fork_only(fake, repo, api):
    pull = repo.open_pull({"b": "b"}, by="stranger", fork=True)
    pull.push({"b": "c"}, by="writer")
    assert await listed(api, pull.branch) == []
    assert [each.by for each in pull.head_repo.activity.entries[-2:]] == ["stranger", "writer"]
    assert fake.webhooks.named("pull_request.synchronize")[0].payload["sender"]["login"] == "writer"


async def test_the_list_can_lag(repo, api):
    repo.activity.hold()
    repo.push({"b": "b"}, by="writer")
    assert await listed(api, "main") == [("branch_creation", "author")]
    repo.activity.release()
    assert (await listed(api, "main"))[0] == ("push", "writer")


@pytest.mark.parametrize(("bot", "answer"), [("dependabot[bot]", (200, "none")), ("Copilot", (404, None))])
async def test_a_bot_opens_and_pushes_but_is_no_collaborator(fake, repo, api, bot, answer):
    repo.private = False
    pull = repo.open_pull({"b": "b"}, by=bot)
    pull.push({"b": "c"})
    shown = await api.get("pulls/1")
    accounts = [shown["user"], (await api.get("activity"))[0]["actor"]]
    accounts += [each.payload["sender"] for each in fake.webhooks.named("pull_request", "push")]
    assert {(each["login"], each["type"]) for each in accounts} == {(bot, "Bot")}
    assert (shown["head"]["repo"]["id"], shown["author_association"]) == (repo.id, "NONE")
    access = await api("GET", f"collaborators/{bot}/permission")
    assert (access.status, access.json.get("permission")) == answer
