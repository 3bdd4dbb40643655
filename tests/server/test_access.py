"""Who sees which repository. Home asks about a few by REST and about many by GraphQL, so both are played."""

import asyncio
import copy
import math
import re

import pytest
from aiohttp import web
from sqlalchemy import delete

from plangate.github import collaborators
from plangate.policy.records import KnownRepository
from plangate.store.tables import Work
from plangate.web.pages import estate_pages
from plangate.web.signing_in.viewers import ACCESS_SECONDS, REFUSAL_SECONDS
from tests.fake_github.stamps import clock, new_id
from tests.server.helpers import database
from tests.support.browsing import fetch, signed_in


@pytest.fixture
async def world(world):
    """Its bot does no sweep, so that it learns of a change only by asking about access."""
    await world.settle()
    world.github.webhooks.drop()
    async with database(world.bot_env) as db, db.session() as session:
        await session.execute(delete(Work))
    return world


async def installed(world, name, *, more=0, **options):
    """The `more` repositories beside it are the same to everyone who was in it at first."""
    repo = world.github.create_repo(name, None, **options)
    installation = world.github.install(repo)
    for number in range(more):
        twin = copy.copy(repo)
        twin.id, twin.name, twin.roles = new_id(), f"more-{number}", dict(repo.roles)
        twin.full_name = f"{repo.owner.login}/{twin.name}"
        installation.repos.append(twin)
    async with database(world.bot_env) as db, db.session() as session:
        session.add_all(
            KnownRepository(id=one.id, name=one.full_name, installation=installation.id)
            for one in installation.repos
        )
    return repo


async def audit(http, repo):
    return await fetch(http, f"/repos/{repo.id}/audit")


async def sees(http, repo):
    """Home and the repository's own page are each asked afresh, and must agree."""
    clock.ahead += ACCESS_SECONDS
    status, home = await fetch(http, "/")
    clock.ahead += ACCESS_SECONDS
    page, listed = await audit(http, repo), bool(re.search(rf"/repos/{repo.id}\b", home))
    assert status == 200 and (page[0] == 200 if listed else page == await fetch(http, "/repos/7/audit"))
    return listed


@pytest.mark.parametrize("more", [0, 6])
async def test_only_access_that_was_given_counts_and_only_while_it_lasts(world, more):
    github, repo = world.github, await installed(world, "acme/a", more=more, private=False)
    reader, writer, stranger = [await signed_in(world, login) for login in ("reader", "writer", "stranger")]
    assert [await sees(http, repo) for http in (reader, writer, stranger)] == [True, True, False]

    repo.add_person("stranger", "triage")
    clock.ahead += REFUSAL_SECONDS
    assert (await audit(stranger, repo))[0] == 200
    repo.add_person("reader", None)
    assert [await sees(http, repo) for http in (reader, stranger)] == [False, True]

    github.rename_user("reader", "former")
    assert not await sees(reader, repo)
    github.rename_user("writer", "reader")
    assert not await sees(reader, repo)
    writer = await signed_in(world, "reader")
    assert await sees(writer, repo)
    repo.lists_collaborators = False
    assert (await sees(writer, repo), await sees(reader, repo)) == (True, False)
    repo.lists_collaborators = True

    # Another repository takes the name that is on record.
    github.rename(repo, "acme/b")
    github.install(usurper := github.create_repo("acme/c", None, people={"former": "admin"}))
    github.rename(usurper, "acme/a")
    assert not await sees(await signed_in(world, "former"), repo)
    github.rename(usurper, "acme/c")
    github.rename(repo, "acme/a")

    github.suspend(repo)
    assert not await sees(writer, repo)
    github.suspend(repo, False)
    assert await sees(writer, repo)
    github.uninstall(repo)
    assert not await sees(writer, repo)


@pytest.mark.parametrize("more", [0, 6])
async def test_without_an_answer_from_github_nothing_is_shown(world, more, quick_timers, monkeypatch):
    repo = await installed(world, "acme/a", more=more)
    other = await installed(world, "other/b", people={"stranger": "read"})
    reader, stranger = await signed_in(world, "reader"), await signed_in(world, "stranger")
    assert await sees(reader, repo)
    outage = world.github.traffic.fail("*", f"/graphql|/repositories/{repo.id}/", times=math.inf)
    clock.ahead += ACCESS_SECONDS
    for status, page in (await fetch(reader, "/"), await audit(reader, repo)):
        assert status == 503 and "could not confirm your access" in page and "acme/a" not in page
    assert (await sees(stranger, repo), await sees(stranger, other)) == (False, True)

    outage.end()
    monkeypatch.setattr(collaborators, "PATIENCE_SECONDS", 0.1)
    world.github.traffic.lose_response("GET", "/permission", meanwhile=(never := asyncio.Event()).wait)
    assert (await audit(reader, repo))[0] == 503
    never.set()


async def test_pages_leave_the_rate_limit_to_the_checks(world, monkeypatch):
    repo, traffic = await installed(world, "acme/a", more=499), world.github.traffic
    http = await signed_in(world, "reader")
    traffic.clear()
    for _ in range(3):
        assert "acme/a" in (await fetch(http, "/"))[1]
    assert [each.route for each in traffic.reads] == ["/graphql"] * 10

    twins = repo.installation.repos
    with monkeypatch.context() as patch:
        patch.setattr("plangate.web.signing_in.viewers.MOST_QUESTIONS", 2)
        clock.ahead += ACCESS_SECONDS
        assert [(await audit(http, twin))[0] for twin in twins[:3]] == [200, 200, 503]

    traffic.clear()
    traffic.requests_per_hour = 12
    clock.ahead += ACCESS_SECONDS
    assert [(await audit(http, twin))[0] for twin in twins[3:10]] == [200] * 5 + [503] * 2
    assert len(traffic.reads) == 10
    for _ in range(2):
        clock.ahead += ACCESS_SECONDS
        status, page = await fetch(http, "/")
    assert status == 503 and re.search(r"Try again in \d+ minutes", page)
    clock.ahead += 3600
    assert (await audit(http, repo))[0] == 200


@pytest.mark.parametrize("more", [0, 6])
async def test_a_page_learns_a_persons_permission_and_teams(world, more, monkeypatch):
    async def home(visit):
        repository = (await visit.viewer.repositories())[0]
        person = await visit.viewer.person(repository, ["Acme/Platform", "acme/other", "admin"])
        return web.Response(text=" ".join([person.permission, *person.teams]))

    monkeypatch.setattr(estate_pages, "home", home)
    await installed(world, "acme/a", more=more, people={"ada": "maintain"})
    team, http = world.github.create_team("acme/platform", ["ada"]), await signed_in(world, "ada")
    assert await fetch(http, "/") == (200, "write acme/platform")
    team.members.clear()
    assert await fetch(http, "/") == (200, "write acme/platform")
    clock.ahead += ACCESS_SECONDS
    assert await fetch(http, "/") == (200, "write")
