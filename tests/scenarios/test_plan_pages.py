"""The pages of pull requests and releases, and the links to them."""

import html
import re

import pytest
from sqlalchemy import delete, update
from yarl import URL

from plangate.store import retention, tables
from plangate.store.page_parts import page_parts
from plangate.terraform.report import Action, Diagnostic, Outcome, Report, Violation
from tests.scenarios.test_story import leads_to
from tests.server.helpers import database
from tests.support import estate, large_plans
from tests.support.browsing import expect, fetch, new_page, signed_in
from tests.support.impostor import call
from tests.support.infra import gate
from tests.support.large_plans import change, report
from tests.support.world import SETTINGS

DEV, UAT = "infra/dev/root0", "infra/uat/root1"
HOSTILE = "<script>alert(1)</script>"


class Story:
    """A pull request that edits the module of some roots."""

    async def begin(self, make_world, roots):
        self.world = await make_world(validate=False)
        self.world.github.runners.pause()
        self.repo = estate.install(self.world, roots)
        await self.world.settle()
        self.http = await signed_in(self.world, "reader")
        self.pull = self.repo.open_pull(estate.module(2))
        await self.world.settle()
        return self

    async def plan(self, report_of):
        await large_plans.work_all(self.world, report_of)

    async def merge(self):
        gate(self.pull).press("Acknowledge")
        await self.world.settle()
        self.pull.merge()
        await self.world.settle()

    async def source(self, check, query=""):
        status, text = await fetch(self.http, URL(check.details_url).path + query)
        assert status == 200
        return text

    async def read(self, check, query=""):
        """The page's words."""
        return " ".join(html.unescape(re.sub("<[^>]+>", "", await self.source(check, query))).split())

    async def execute(self, statement):
        async with database(self.world.bot_env) as db, db.session() as session:
            await session.execute(statement)

    @property
    def apply(self):
        return self.repo.check("plangate / apply dev")


@pytest.mark.postgresql
async def test_a_plan_that_no_check_can_hold_is_whole_on_its_page(make_world):
    story = await Story().begin(make_world, 2)
    pull = story.pull
    assert f"{DEV} History of {DEV} dev …Planning" in await story.read(gate(pull))

    warning = Diagnostic(severity="warning", stage="plan", summary=HOSTILE, detail="x" * 5000 + " the end")
    large = report(1000, change("terraform_data.odd", value=HOSTILE), diagnostics=(warning,))
    await story.plan(lambda root: large if root == DEV else report(0, drift=(change("aws_vpc.edited"),)))
    check = pull.check("plangate / plan dev")
    assert check.details_url == gate(pull).details_url == f"{story.world.url}/repos/{story.repo.id}/pulls/1"
    assert f"The whole plan is on [its page]({check.details_url})" in check.text
    assert "[Open the run](" in check.summary
    assert check.details_url in pull.comments[0].body

    first, source = await story.read(check), await story.source(check)
    assert gate(pull).title in first
    assert f"/runs/{gate(pull).id}" in source
    assert f"/blob/{pull.head}/infra/_modules/db/main.tf#L2" in source
    assert first.count("The edit at infra/_modules/db/main.tf:2 replaces:") == 2
    assert first.rindex("The edit at") < first.index("Other changes") < first.index("terraform_data.web[0]")
    assert '~ size = "small" -> "large"' in first
    last = await story.read(check, "?page=21")
    assert "terraform_data.web[999]" in last and "the end" in last and "aws_vpc.edited has changed" in last
    assert HOSTILE in first and HOSTILE in last
    assert HOSTILE not in source + await story.source(check, "?page=21")

    for query, addresses in {
        "address=WEB[77": ["web[77]", *(f"web[{770 + n}]" for n in range(10))],
        "action=destructive": ["db", "db"],
        "root=uat&action=replace": ["db"],
        "environment=uat&address=web": [],
    }.items():
        assert re.findall(r"Diff of \S*data\.(\S+)", await story.read(check, f"?{query}")) == addresses

    # A new commit's page has nothing of the plans that it supersedes.
    pull.push(estate.module(3))
    await story.world.settle()
    assert "terraform_data.web" not in await story.read(gate(pull))
    pull.push(estate.module(1) | {"README.md": "Hello\n"})
    await story.world.settle()
    assert "No root is planned for this commit" in await story.read(gate(pull))
    pull.close()
    await story.world.settle()
    closed = await story.read(gate(pull))
    assert "It has no verdict" in closed and "Passed" not in closed


async def test_a_release_from_its_approval_to_its_failure_and_the_days_after(make_world, browser):
    story = await Story().begin(make_world, 4)
    world, repo = story.world, story.repo
    await story.plan(lambda _: report(1))
    await story.merge()
    assert "Planning 2 roots" in await story.read(story.apply)

    failed = Report(
        outcome=Outcome.FAILED, diagnostics=(Diagnostic(severity="error", stage="plan", summary="Oh"),)
    )
    extra = report(1, change("aws_db_instance.main", Action.DELETE))
    await story.plan(lambda root: extra if root == DEV else failed)
    page = await story.read(story.apply)
    assert "2 destructive changes in this plan \N{MINUS SIGN}Destroy aws_db_instance.main" in page
    for words in (
        "#1 by author",
        "1 change that no pull request showed",
        "Go to Apply on the check",
        "✕Set aside",
    ):
        assert words in page
    unreviewed = await story.read(story.apply, "?action=unreviewed")
    assert re.findall(r"Diff of (\S+)", unreviewed) == ["aws_db_instance.main"]
    merged = await story.source(gate(story.pull))
    assert URL(story.apply.details_url).path in merged and "terraform_data.web[0]" in merged

    story.apply.press("Apply")
    await world.settle()
    [run] = [run for run in repo.runs if run.waiting]
    assert await leads_to(world, run.inputs["job"]) == story.apply.details_url
    assert f'/actions/runs/{run.id}">Approve or reject in the run' in await story.source(story.apply)
    watcher = await new_page(browser, world, "reader", viewport={"width": 375, "height": 400})
    await watcher.clock.install()
    await watcher.goto(URL(story.apply.details_url).path)
    first = watcher.locator(".item").first
    await first.evaluate("item => item.scrollIntoView()")
    await first.locator("summary").click()
    place = await first.bounding_box()
    run.approve()
    await world.settle()
    [job] = world.github.runners.queued
    job.start()
    plan = {"plan": (await call(world, job, "assignment")).body["tasks"][0]["plan"]}
    await call(world, job, "claim", plan)
    await call(world, job, "start", plan | {"nonce": "once"})
    assert f"{DEV} …Applying" in await story.read(story.apply)
    error = {"severity": "error", "stage": "apply", "summary": "It is too large"}
    await call(world, job, "finish", plan | {"applied": False, "diagnostics": [error]})
    job.complete()
    await world.settle()
    ended = story.apply
    page = await story.read(ended)
    assert f"{DEV} ✕Failed" in page and "It is too large" in page and "Approved by: @reviewer" in page

    await watcher.clock.run_for(11_000)
    await expect(watcher.locator("#live")).to_have_text("The apply failed: It is too large")
    assert await first.bounding_box() == pytest.approx(place, abs=1)
    await watcher.close()

    # Neither page has its causes, as after an upgrade.
    await story.execute(update(page_parts).values(repository=0))
    for check in (ended, gate(story.pull)):
        page = await story.read(check)
        assert "without their causes" in page and '"small" -> "large"' in page
    await story.execute(update(page_parts).values(repository=repo.id))

    repo.push({SETTINGS: "base_path: infra\nvalues: hidden\n"})
    await world.settle()
    for check in (ended, gate(story.pull)):
        page = await story.read(check)
        assert "terraform_data.web[0]" in page and "large" not in page

    other = estate.install(world, 1, "acme/other")
    await world.settle()
    assert (await fetch(story.http, f"/repos/{other.id}/audit"))[0] == 200
    for check in (ended, gate(story.pull)):
        path = URL(check.details_url).path.replace(f"/repos/{repo.id}/", f"/repos/{other.id}/")
        assert (await fetch(story.http, path))[0] == 404


async def test_an_upgrade_fills_pages_in_and_rewrites_no_check_and_old_pages_go(make_world):
    story = await Story().begin(make_world, 1)
    world, pull = story.world, story.pull
    await story.plan(lambda _: report(1))
    await world.stop_bot()
    await story.execute(delete(page_parts))
    await story.execute(update(tables.work).values(due_at=0))
    del world.bot_env["PLANGATE_CLIENT_ID"], world.bot_env["PLANGATE_CLIENT_SECRET"]
    before = {name: check.id for name, check in pull.checks.items()}
    await world.start_bot()
    await world.settle()
    assert {name: check.id for name, check in pull.checks.items()} == before
    assert set(await world.rows(page_parts.c.part)) == {"", "dev"}

    # Nobody can sign in, so the links lead where they did before there were pages.
    await story.merge()
    await story.plan(lambda _: report(1))
    [run] = [run for run in story.repo.runs if run.waiting]
    assert story.apply.details_url.endswith(f"/actions/runs/{run.id}")
    assert (await leads_to(world, run.inputs["job"])).endswith(f"/runs/{story.apply.id}")
    assert world.url not in story.apply.summary + pull.comments[0].body

    other = story.repo.open_pull({"README.md": "Hello\n"})
    await world.settle()
    other.close()
    await world.settle()
    await world.stop_bot()
    await story.execute(delete(tables.work))
    assert len(set(await world.rows(page_parts.c.page))) == 3
    async with database(world.bot_env) as db, db.records(story.repo.id) as records:
        await retention.prune(records, world.now() + 60)
    release = f"releases/{(await world.rows(tables.releases.c.id))[0]}"
    assert set(await world.rows(page_parts.c.page)) == {"pulls/1", release}


async def test_an_entry_of_the_merge_queue_has_a_page_of_its_own(make_world):
    story = await Story().begin(make_world, 1)
    await story.plan(lambda _: report(0))
    story.repo.protect(checks=["plangate"], queue=True)
    story.repo.hold_queue = True
    gate(story.pull).press("Acknowledge")
    await story.world.settle()
    story.pull.enqueue()
    await story.world.settle()
    page = await story.read(gate(story.pull.groups[0]))
    assert "Merge queue entry of #1" in page and "As reviewed" in page and "As in its pull request" in page


async def test_p4_a_new_root_waits_for_its_people_and_stays_hidden_once_it_is_deleted(make_world):
    story, new = await Story().begin(make_world, 1), "infra/dev/new/main.tf"
    world, at = story.world, f"/repos/{story.repo.id}"
    settings = f"base_path: infra\napply: before_merge\nroots:\n  - {{dir: {DEV}, sensitive_keys: [link]}}\n"
    story.pull.close()
    story.repo.push({SETTINGS: settings + "policy_owners: ['@writer']\n"})
    pull = story.repo.open_pull({new: 'terraform {\n  backend "azurerm" {\n    key = "new"\n  }\n}\n'})
    await world.settle()
    denial = Violation(level="deny", message="large is too much", namespace="main", digest="d")
    made = change("terraform_data.a", Action.CREATE)
    await story.plan(lambda _: Report(outcome=Outcome.CHANGES, changes=(made,), violations=(denial,)))
    writer = await signed_in(world, "writer")
    for button, task in (("Waive", "Waive a policy"), ("Apply", "Press Apply in")):
        assert task in (await fetch(writer, "/"))[1]
        gate(pull).press(button)
        await world.settle()
    check = pull.check("plangate / apply dev")
    assert "large" in await story.source(check)

    story.repo.push({SETTINGS: "base_path: infra\nvalues: hidden\n", f"{DEV}/main.tf": None})
    await world.settle()
    assert "large" not in await story.source(check) + (await fetch(story.http, f"{at}/audit.csv"))[1]
