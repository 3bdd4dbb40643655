"""Home, Repository, Root and Order."""

import re
from xml.etree import ElementTree

import pytest
from sqlalchemy import delete, func, select

from plangate.config.rules import Schedule
from plangate.policy.access import Protection
from plangate.policy.commands import Verb
from plangate.policy.drift import Finding, Verdict
from plangate.policy.offer import Offer
from plangate.policy.plan import Masking
from plangate.policy.records import CheckWrite, DriftWatch
from plangate.policy.snapshot import Surveyed
from plangate.policy.subject import Kind, Subject
from plangate.store.database import Database, sqlite_url
from plangate.store.surveys import save_survey, surveys
from plangate.store.tables import Work, metadata
from plangate.web.pages import order_picture
from tests.pages.looking import Looking, words
from tests.policy.memory import subject_of
from tests.policy.operators import Operators
from tests.policy.team import DAY, EARLY, UNATTENDED, Team
from tests.policy.test_unlocks import Locked
from tests.policy.test_unsaved import lose_state
from tests.server.helpers import database
from tests.support import estate, large_estate
from tests.support.browsing import fetch, signed_in
from tests.support.quick_sqlite import quick_sqlite

WATCHED = {"drift": Schedule(cron="0 * * * *")} | UNATTENDED


@pytest.fixture
async def look(tmp_path):
    with quick_sqlite():
        db = Database(sqlite_url(tmp_path / "db"), lambda: 2000)
    async with db.engine.begin() as connection:
        await connection.run_sync(metadata.create_all)
    yield lambda team, *more: Looking(db, team).keep(*more)
    await db.close()


def unattended(**more):
    return Operators(**{"dev": UNATTENDED, "app": "a"} | more)


def reviewed(**more):
    return Operators(["dev"], app="a", **more)


def failing(team):
    team.failing.add("app")
    return team


def early(team):
    return team.ask(team.open(app="a b"), Verb.APPLY).settle()


def claimed(team):
    assert team.claim()
    return team


STORIES = {
    "adopted": lambda: unattended().push().settle(),
    "up-to-date": lambda: unattended().merge(app="a b").settle().push().settle(),
    "untracked": lambda: unattended(dev={"apply": "never"}).merge(app="a b").settle(),
    "destroyed": lambda: unattended().merge(app={"destroy": True}).settle(),
    "waiting behind": lambda: reviewed(net="a").merge(net="a b", app="a ^net").settle(),
    "planning behind": lambda: unattended().merge(app="a b").settle("none"),
    "planning": lambda: unattended().say("release -d app").settle("none"),
    "starting behind": lambda: unattended().merge(app="a b").settle("plan"),
    "applying behind": lambda: claimed(unattended().merge(app="a b").settle("plan")),
    "needs-approval behind": lambda: reviewed().merge(app="a b").settle(),
    "set-aside behind": lambda: reviewed().merge(app="a b").settle().review("rejected").settle(),
    "failed behind": lambda: failing(unattended()).merge(app="a b").settle(),
    "unsaved behind": lambda: lose_state(unattended().merge(app="a b").settle("plan")),
    "held": lambda: unattended().say("hold -d app Freeze").settle(),
    "held behind": lambda: unattended().say("hold -d app Freeze").merge(app="a b").settle(),
    "locked": lambda: early(unattended(dev=EARLY)),
    "unfinished locked": lambda: early(failing(unattended(dev=EARLY))),
}


@pytest.mark.parametrize("states", STORIES)
async def test_a_root_has_the_states_that_its_story_left(look, states):
    pages = await look(STORIES[states]())
    assert (await pages.states())["app"] == states
    for state in states.split():
        assert "name=app" in (await pages.open(f"?state={state}")).text
    assert bool(re.search("roots? behind", await pages.read(""))) == ("behind" in states)
    is_failure = states.startswith(("failed", "unsaved", "unfinished"))
    assert ("No root has a failed release" not in await pages.read("/")) == is_failure
    assert [(await pages.open(path)).status for path in ("/root?name=app", "/order")] == [200, 200]


async def test_a_root_whose_plan_failed_is_not_taken_for_turned_down_with_the_rest(look):
    team = reviewed(db="a").push(app="broken", db="a b").settle()
    pages = await look(team.press(Verb.DISCARD, "db").settle())
    assert await pages.states() == {"app": "failed behind", "db": "set-aside behind"}
    assert "It was discarded by bob in the release of c1" in await pages.read("/root?name=db")


async def test_the_repository_says_which_merges_prod_lacks_and_what_it_waits_for(look):
    team = reviewed(prod={"after": ("dev",)}, prod_app="a", prod_db="a")
    pages = await look(team.merge(app="a b", prod_app="a b").settle().merge(prod_app="a b c").settle())
    text = await pages.read("")
    assert "prod 2 roots, after dev 1 root behind, by #1, #2. The oldest change came 16 minutes ago." in text
    assert "prod_app …Waiting dev must be applied first." in text
    assert re.findall(r"prod_\w+", text) == ["prod_app", "prod_db"]
    assert re.findall(r"prod_\w+", await pages.read("?q=PROD+db")) == ["prod_db"]
    assert "No root matches" in await pages.read("?environment=dev&state=adopted")


@pytest.mark.parametrize(
    ("finding", "states"),
    [
        (Finding(verdict=Verdict.CHANGED, at=1999, epoch=1, drifted=frozenset("a")), "drifted"),
        (Finding(verdict=Verdict.FAILED, at=1999, epoch=1), "drift-unchecked"),
        (Finding(verdict=Verdict.CHANGED, at=1999, epoch=1), "up-to-date"),
        (Finding(verdict=Verdict.CHANGED, at=5, drifted=frozenset("a")), "up-to-date"),
    ],
)
async def test_drift_is_shown_until_an_apply_may_have_mended_it(look, finding, states):
    team = unattended(dev=WATCHED).merge(app="a b").settle()
    watch = DriftWatch(
        subject=Subject(1, Kind.DRIFT, "dev"), repository=1, scheduled_at=0, findings={"app": finding}
    )
    assert await (await look(team, watch)).states() == {"app": states}


def by_a_team():
    team = Operators(app="a")
    team.github.protections["dev-cd"] = Protection(reviewers=("acme/sre", "alice"), prevent_self_review=True)
    team.github.teams["rita"] = ["acme/sre"]
    return team.merge(app="a b").settle()


def to_unlock(*reviewed, **settings):
    return Locked(*reviewed, **settings).press(Verb.DISCARD).settle().unlock()


def two_authors():
    team = Operators(app="a", dev={"self_approval": False}).merge("alice", ["bob"], app="a b").settle()
    return team.press(Verb.APPLY, login="alice").settle()


@pytest.mark.parametrize(
    ("story", "task", "people"),
    [
        (by_a_team, "Approve", "rita"),
        (lambda: Operators(app="a").merge(app="a b").settle(), "Press Apply", "alice bob owner rita"),
        (
            lambda: Operators(app="a", dev={"approvers": ("rita", "reader")}).push(app="b").settle(),
            "Press Apply",
            "rita",
        ),
        (two_authors, "Press Apply", "bob owner rita"),
        (lambda: unattended().push(app="a denied").settle(), "Waive", "owner"),
        (lambda: to_unlock(["dev"]), "Approve", "bob rita"),
        (lambda: to_unlock(self_approval=False), "Approve", "alice owner rita"),
        (lambda: unattended().merge(app="a b").settle("plan"), "", ""),
    ],
)
async def test_home_asks_only_those_whom_the_rules_allow(look, story, task, people):
    pages = await look(story())
    found = {login: await pages.waits_for(login) for login in ("alice", "bob", "owner", "reader", "rita")}
    assert {login: tasks for login, tasks in found.items() if tasks} == {
        each: [task] for each in people.split()
    }


@pytest.mark.parametrize(("verb", "tasks"), [(Verb.PLAN, ["Waive"]), (Verb.WAIVE, []), (Verb.OVERRIDE, [])])
async def test_a_denied_pull_request_waits_for_a_policy_owner(look, verb, tasks):
    team = unattended()
    team.github.permissions["owner"] = "admin"
    team.ask(team.open(app="a denied"), verb, "owner").settle()
    offer = Offer(commit="h1", roots=team.verdicts[1].shown)
    gate = {"commit": "h1", "name": "plangate", "basis": "", "completed": True, "created_at": 0}
    pages = await look(team, CheckWrite(repository=1, subject=subject_of(1), offer=offer, **gate))
    assert [await pages.waits_for(login) for login in ("owner", "bob")] == [tasks, []]


async def test_a_survey_is_written_only_when_it_has_changed(look):
    pages = await look(unattended())
    async with pages.db.records(1) as records:
        changes = []
        for team in (pages.team, unattended(app="b")):
            changes.append(await records.session.scalar(select(func.total_changes())))
            await save_survey(records, Surveyed(tuple(team.tip.roots.values())))
        assert changes[0] == changes[1] < await records.session.scalar(select(func.total_changes()))


async def test_a_root_has_its_history_and_neighbours_also_once_it_is_deleted(look):
    team = unattended(net="id=1", app="<net.id", web="^app", old="a")
    for number in range(11):
        team.merge(app=f"<net.id v{number}", old=f"a v{number}").settle()
    pages = await look(team.push(old=None).wait(DAY).settle())
    text = await pages.read("/root?name=app")
    assert re.search(r"It reads or depends on net \S+ Reads id\. It is used by web .*? Declared", text)
    assert re.findall(r"Pull request #(\d+)", text) == [str(number) for number in range(11, 1, -1)]
    assert re.findall(r"Pull request #(\d+)", await pages.read("/root?name=app&plans=2")) == ["1"]
    assert "Pull request #" not in await pages.read("/root?name=app&for=release")
    assert text.partition("Applies")[2].partition("Plans")[0].count("✓Applied") == 11
    assert re.search("has no root of this name.*Pull request #11", await pages.read("/root?name=old"))
    for query in ("", "name=none", "name=none&for=drift", "name=%00"):
        assert (await pages.open(f"/root?{query}")).status == 404
    assert (await pages.open(f"/root?name=app&plans={'9' * 30}&applies=-1")).status == 200


async def test_p7_names_and_reasons_stay_text(look):
    name = '"><script>x</script>[a](b)\u202e'
    team = reviewed(**{name: "a", "web": {"depends_on": (name,)}}).push(web="a", **{name: "b"}).settle()
    pages = await look(team.say("hold -d app <script>y</script>").settle())
    for path in ("", "/root?name=web", "/root?name=app", "/order", "/order?root=%22%3E%3Cscript%3E"):
        text = (await pages.open(path)).text
        assert "<script" not in text and "\u202e" not in text and 'href="b"' not in text
        assert "script&gt;" in text


async def test_a_page_says_when_the_default_branch_cannot_be_followed(look):
    pages = await look(
        unattended(), Work(subject=Subject(1, Kind.REPOSITORY), wanted=1, due_at=0, failures=1)
    )
    for path in ("/", "", "/root?name=app", "/order"):
        assert "out of date" in await pages.read(path)


def picture(page):
    """By root, where it is drawn. And the kinds of the arrows."""
    svg = ElementTree.fromstring(re.findall(r"<svg.*?</svg>", page, re.DOTALL)[-1])
    nodes = {a.findtext("title").partition(":")[0]: a.find("rect") for a in svg.findall("a[title]")}
    places = {name: (int(rect.get("x")), int(rect.get("y"))) for name, rect in nodes.items()}
    assert len(set(places.values())) == len(places)
    return places, sorted(path.get("class").split()[1] for path in svg.findall("path"))


async def test_the_order_runs_from_left_to_right_and_from_top_to_bottom(look):
    later = {"uat": {"after": ("dev",)}, "prod": {"after": ("dev", "uat")}, "uat_a": "a", "prod_a": "^net"}
    pages = await look(unattended(net="id=1", app="<net.id", web="^app ^net", alone="a", **later))
    places, arrows = picture((await pages.open("/order")).text)
    assert places["net"][0] < places["app"][0] < places["web"][0]
    assert places["alone"][1] < places["uat_a"][1] < places["prod_a"][1]
    assert arrows == ["after", "after", "depends", "depends", "depends", "reads"]
    assert picture((await pages.open("/order?root=app")).text)[0].keys() == {"net", "app", "web"}
    assert picture((await pages.open("/order?environment=prod")).text)[0].keys() == {"prod_a"}


async def test_a_cycle_in_invalid_settings_is_still_drawn(look):
    pages = await look(unattended(app="^web", web="^app", db="a"))
    assert len(picture((await pages.open("/order")).text)[0]) == 3


async def test_a_page_takes_as_many_queries_with_many_roots_and_repositories_as_with_few(world):
    counts, http = [], await signed_in(world, "reviewer")
    for roots in (30, 150):
        repo = world.github.create_repo(f"acme/has{roots}", {"README.md": "Hello\n"})
        world.github.install(repo)
        await world.settle()
        async with database(world.bot_env) as db:
            await large_estate.fill(db, repo.id, roots)
        pages = large_estate.pages(repo.id)
        counts.append({name: await large_estate.queries_of(http, path) for name, path in pages.items()})
    assert counts[0] == counts[1] and all(counts[0].values())

    order = (await fetch(http, pages["Order"]))[1]
    assert len(picture(order)[0]) == order_picture.MOST_NODES
    assert sum(map(int, re.findall(r"(\d+) more roots?:", order))) == 150 - order_picture.MOST_NODES
    first, second = [words((await fetch(http, f"{pages['Repository']}?page={n}"))[1]) for n in (1, 2)]
    assert (first.count("Its plan failed"), second.count("Its plan failed")) == (5, 0)


async def test_the_passes_keep_what_the_pages_need(world):
    world.github.runners.pause()
    repo, writer, reader = (
        estate.install(world, 2),
        *[await signed_in(world, each) for each in ("writer", "reader")],
    )
    pull = repo.open_pull(estate.module(2))
    await estate.work_all(world)

    async def read(http, path):
        return words((await fetch(http, path))[1])

    root = f"/repos/{repo.id}/root?name=infra/dev/root0"
    assert re.search(
        "A root because ?it has a backend.*Pull request #1 .* Replace 1", await read(reader, root)
    )
    assert (await read(writer, "/")).count("Acknowledge changes in #1") == 2
    assert "Nothing waits for you" in await read(reader, "/")
    pull.check("plangate").press("Acknowledge", by="writer")
    await world.settle()
    assert "Nothing waits for you" in await read(writer, "/")

    # An upgrade begins without the row, and the next sweep writes it.
    async with database(world.bot_env) as db, db.session() as session:
        await session.execute(delete(surveys))
    assert "has not read this repository yet" in await read(reader, f"/repos/{repo.id}")
    await world.travel(301)
    assert "No merged change waits" in await read(reader, f"/repos/{repo.id}")

    pull.merge("merge")
    await estate.work_all(world)
    assert "1 root behind, by #1" in await read(reader, f"/repos/{repo.id}")
    assert (await read(await signed_in(world, "reviewer"), "/")).count("Approve the release") == 2
    assert repo.full_name not in (await fetch(await signed_in(world, None), "/"))[1]


def test_p4_what_was_hidden_of_a_root_is_remembered_once_it_is_deleted():
    before = Surveyed(tuple(Team(app="a", db="a").push(app={"values": "hidden"}).tip.roots.values()))
    after = Surveyed(()).after(Surveyed(()).after(before))
    assert [after.masking_without(name, "dev") for name in ("app", "db")] == [[Masking(True)], []]
