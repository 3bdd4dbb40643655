"""Who pushed to a branch."""

import math

import pytest

from plangate.github.client import GitHubError
from plangate.github.models import Activity, User

NO_COMMIT = "0" * 40


async def test_pushes_are_listed_oldest_first_since_the_branch_was_last_created(repo, api):
    repo.push({"a": "old"}, branch="work/a+b", by="admin")
    repo.move_branch("work/a+b", None)
    first = repo.push({"a": "1"}, branch="work/a+b")
    repo.push({"b": "elsewhere"}, by="admin")
    second = repo.push({"a": "2"}, branch="work/a+b", by="Copilot", parent=repo.tip)
    third = repo.push({"a": "3"}, branch="work/a+b", by="writer")
    repo.activity.entries[-1].by = None
    assert await api.pushes("work/a+b") == [
        Activity(NO_COMMIT, first, User("author")),
        Activity(first, second, User("Copilot", "Bot")),
        Activity(second, third, None),
    ]


async def test_pages_are_read_as_far_as_the_creation_and_no_further(fake, repo, api):
    one, other = repo.tip, repo.push({"a": "a"})
    for _ in range(2):
        repo.activity.record("work", None, one, "author")
        for _ in range(75):
            repo.activity.record("work", one, other, "author")
            repo.activity.record("work", other, one, "author")
    assert len(await api.pushes("work")) == 151
    assert len([each for each in fake.traffic.reads if each.path.endswith("/activity")]) == 2


@pytest.mark.parametrize("status", [403, 404, 422])
async def test_there_are_no_pushes_where_github_refuses_the_endpoint(fake, api, status):
    fake.traffic.fail("GET", "/activity", status)
    assert await api.pushes("main") == []


async def test_a_rate_limit_is_not_taken_for_an_empty_list(fake, api):
    fake.traffic.fail("GET", "/activity", 403, times=math.inf, headers={"Retry-After": "60"})
    with pytest.raises(GitHubError):
        await api.pushes("main")
