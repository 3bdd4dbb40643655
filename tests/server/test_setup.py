"""Registering the App, from no credentials at all."""

import asyncio
import html
import json
import logging
import os
import re
from pathlib import Path

import aiohttp
import pytest
from playwright.async_api import expect
from sqlalchemy import update
from yarl import URL

from plangate.server.app import serving
from plangate.server.config import read_config
from plangate.store.sealing import Sealer
from plangate.store.tables import SealedRegistration, registration
from plangate.web.site import ConfigError
from tests.fake_github.stamps import clock
from tests.server.helpers import database, deliver, get, new_infra, plain_repo, restart, without_credentials
from tests.support.browsing import fetch, new_page, signed_in
from tests.support.infra import resource
from tests.support.world import MANIFEST


async def unregister(world):
    await world.stop_bot()
    world.bot_env = without_credentials(world.bot_env)
    await world.start_bot()
    return world


@pytest.fixture
async def fresh(world):
    return await unregister(world)


async def submit(http, world, **fields):
    form = {"code": URL(world.setup_link).fragment, "name": "plangate-acme"} | fields
    async with http.post(f"{world.url}/setup", data=form) as reply:
        return reply.status, await reply.text()


async def create_on_github(http, world, **fields):
    """Does what a browser does, and gives the address to which GitHub sends it back."""
    status, page = await submit(http, world, **fields)
    assert status == 200, page
    action, manifest = (html.unescape(re.search(f'{a}="(.*?)"', page)[1]) for a in ("action", "value"))
    async with http.post(action, data={"manifest": manifest}) as reply:
        action = re.search('action="(.*?)"', await reply.text())[1]
    async with http.post(world.github.url + action, allow_redirects=False) as reply:
        return URL(reply.headers["Location"])


async def visit(http, url):
    async with http.get(url) as reply:
        return reply.status, await reply.text()


async def gates(world):
    pull = (await plain_repo(world)).open_pull({"a.md": "a"})
    await world.settle()
    return {each.status for each in world.github.webhooks.deliveries} == {202} and (
        pull.check("plangate").conclusion == "success"
    )


async def test_a_visitor_goes_from_nothing_to_a_gated_pull_request(world, browser, caplog):
    """With SCREENSHOTS set to a folder, this saves one of each page."""

    async def screenshot(name):
        if folder := os.environ.get("SCREENSHOTS"):
            await page.screenshot(path=Path(folder, f"setup-{name}.png"), full_page=True)

    caplog.set_level(logging.DEBUG, "plangate")
    world.bot_env = {"PLANGATE_DATA_DIR": world.bot_env["PLANGATE_DATA_DIR"]}
    await restart(world)
    infra, code, requests = new_infra(world), URL(world.setup_link).fragment, []
    page = await new_page(browser, world, viewport={"width": 800, "height": 600})
    page.context.on("request", lambda request: requests.append(request))
    await page.goto(world.setup_link)
    assert await page.evaluate("location.href") == f"{world.url}/setup"
    await screenshot("ask")
    await page.reload()
    await page.get_by_label("Public address").fill(f"{world.url}/")
    await page.get_by_label("Organisation").first.fill("acme")
    await page.get_by_label("App name").fill('gate "<b>acme</b>" x')
    await page.get_by_label("GitHub's address").fill(world.github.url)
    await page.get_by_role("button", name="Continue").click()
    await expect(page.get_by_text("Confirm it on GitHub")).to_be_visible()
    await page.go_back()
    await expect(page.get_by_label("Setup code")).to_have_value(code)
    await expect(page.get_by_label("Organisation").first).to_have_value("acme")
    await page.get_by_label("Public address").fill("https://plan gate.acme.com")
    await page.get_by_role("button", name="Continue").click()
    await expect(page.get_by_role("alert")).to_contain_text("has a space")
    await page.get_by_label("Public address").fill(f"{world.url}/")
    await page.get_by_role("button", name="Continue").click()
    await expect(page.locator("dd").first).to_have_text('gate "<b>acme</b>" x')
    await screenshot("confirm")
    await page.get_by_role("button", name="Continue to GitHub").click()
    await page.get_by_role("button", name="Create GitHub App").click()
    await expect(page.get_by_text(f"plangate init --url {world.url}")).to_be_visible()
    await screenshot("done")
    async with page.expect_popup() as opening:
        await page.get_by_role("link", name="Install on GitHub").click()
    await (await opening.value).get_by_role("button", name="Install").click()
    await world.until(lambda: world.github.installations)
    assert (await page.goto(world.setup_link)).status == 410
    assert await page.page_errors() == []
    origins = {world.url, world.github.url}
    assert {str(URL(each.url).origin()) for each in requests} == origins
    referrers = {each.headers.get("referer", "") for each in requests}
    assert {each for each in referrers if each.startswith(world.url)} == {f"{world.url}/"}

    (draft,) = world.github.registering.drafts
    assert (draft.organization, draft.manifest["public"]) == ("acme", False)
    assert all(draft.manifest[key] == MANIFEST[key] for key in ("default_permissions", "default_events"))
    await world.settle()
    pull = await infra.open(resource("db", 1))
    assert pull.check("plangate").conclusion == "success"
    assert "1 to add" in pull.check("plangate / plan dev").title

    await page.goto(world.url)
    await page.get_by_role("link", name="Sign in with GitHub").click()
    await page.get_by_role("button", name="reader").click()
    await expect(page.get_by_role("link", name="acme/infra").first).to_be_visible()
    await page.get_by_role("button", name="Sign out").click()
    await expect(page.get_by_role("link", name="Sign in with GitHub")).to_be_visible()

    app = world.github.app
    stored = b"".join(path.read_bytes() for path in (world.directory / "data").glob("plangate.db*"))
    logged = "\n".join(each.getMessage() for each in caplog.records)
    assert "GET /setup/created" in logged
    secrets = app.webhook_secret, app.client_secret, app.private_key.splitlines()[1]
    for secret in (code, draft.code, draft.state, *secrets, *world.github.oauth.issued):
        assert secret not in logged and secret.encode() not in stored


async def test_before_it_has_an_app_it_is_healthy_and_accepts_nothing(fresh, http):
    assert await get(f"{fresh.url}/healthz") == await get(f"{fresh.url}/readyz") == (200, "ok\n")
    assert (await get(f"{fresh.url}/api/app"))[0] == 503
    assert [await deliver(fresh.url, secret) for secret in (None, "", "None")] == [503] * 3
    status, page = await visit(http, f"{fresh.url}/setup")
    assert status == 200 and URL(fresh.setup_link).fragment not in page
    assert "not set up yet" in (await visit(http, fresh.url))[1]
    assert "Public address" not in page and "Enterprise Server" not in page
    for code in ("", "wrong", "é"):
        assert (await submit(http, fresh, code=code))[0] == 403
    for fields, message in (({"organization": "acme/infra"}, "login alone"), ({"name": "x" * 35}, "1 to 34")):
        status, page = await submit(http, fresh, **fields)
        assert status == 400 and message in page and next(iter(fields.values())) in page
    assert (await submit(http, fresh, code=fresh.setup_link))[0] == 200
    # Nothing is sent to GitHub at this step.
    await restart(fresh, PLANGATE_GITHUB_URL="")
    status, page = await submit(http, fresh)
    assert status == 400 and "PLANGATE_PUBLIC_URL must be one that github.com can reach" in page


async def test_state_is_good_for_one_browser_and_one_hour(fresh, http):
    back = await create_on_github(http, fresh)
    state = back.query["state"]
    for forged in ("", "é", state[:-8], state[:50] + state[50:].swapcase()):
        assert (await visit(http, back.update_query(state=forged)))[0] == 403
    async with aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True)) as other:
        assert (await visit(other, back))[0] == 403
        await submit(other, fresh)
        assert (await visit(other, back))[0] == 403
    clock.ahead += 3601
    assert (await visit(http, back))[0] == 403
    assert not fresh.github.registering.drafts[0].converted


async def test_a_failed_conversion_can_be_tried_again_and_a_repeat_changes_nothing(fresh, http):
    back = await create_on_github(http, fresh)
    fresh.github.traffic.lose_response("POST", "/conversions")
    assert "Try again" in (await visit(http, back))[1]
    assert "Delete the App" in (await visit(http, back))[1]

    back = await create_on_github(http, fresh, public="on")
    assert fresh.github.registering.drafts[-1].manifest["public"] is True
    assert fresh.github.registering.drafts[-1].organization is None
    fresh.github.traffic.fail("POST", "/conversions")
    assert "Try again" in (await visit(http, back))[1]
    await restart(fresh)
    answers = await asyncio.gather(visit(http, back), visit(http, back))
    assert sorted(status for status, _ in answers) == [200, 410]

    link = fresh.setup_link
    await restart(fresh)
    assert fresh.setup_link is None
    assert (await visit(http, link))[0] == 410
    async with http.post(f"{fresh.url}/setup", data={"code": URL(link).fragment, "name": "x"}) as reply:
        assert reply.status == 410
    assert [row.code for row in await fresh.rows(SealedRegistration)] == [None]
    assert await gates(fresh)


@pytest.mark.parametrize("settable", [True, False])
async def test_an_app_without_a_webhook_secret_is_given_one(fresh, http, settable):
    fresh.github.registering.gives_secret = False
    if not settable:
        fresh.github.traffic.fail("PATCH", "/app/hook/config")
    _, page = await visit(http, await create_on_github(http, fresh))
    assert [await deliver(fresh.url, secret) for secret in (None, "")] == [401, 401]
    shown = re.search("<code>([0-9a-f]{64})</code>", page)
    assert bool(shown) is not settable
    if shown:
        fresh.github.app.webhook_secret = shown[1]
    assert await gates(fresh)


async def test_variables_replace_the_stored_private_key_and_webhook_secret(fresh, http):
    await visit(http, await create_on_github(http, fresh))
    app, key = fresh.github.app, fresh.directory / "new.pem"
    former, app.key_name = app.webhook_secret, "second"
    assert (await get(f"{fresh.url}/api/app"))[0] == 503

    key.write_text(app.private_key)
    await restart(
        fresh,
        PLANGATE_PRIVATE_KEY_FILE=str(key),
        PLANGATE_WEBHOOK_SECRET="new",
        PLANGATE_OTHER_WEBHOOK_SECRET="stored",
    )
    accepted = [await deliver(fresh.url, secret) for secret in (former, "new", "stored", "", None)]
    assert accepted == [202, 202, 401, 401, 401]
    app.webhook_secret = "new"
    await restart(fresh, PLANGATE_OTHER_WEBHOOK_SECRET="")
    assert await deliver(fresh.url, former) == 401
    assert await gates(fresh)

    # Another App's id must not be paired with this one's keys.
    with pytest.raises(ConfigError, match=r"(?s)only in part.*PLANGATE_WEBHOOK_SECRET"):
        await restart(fresh, PLANGATE_APP_ID=str(app.id + 1), PLANGATE_WEBHOOK_SECRET="")


async def test_an_app_that_was_stored_without_its_login_works_and_can_be_given_one(fresh):
    app = fresh.github.app
    keys = {"app_id": app.id, "private_key": app.private_key, "webhook_secret": app.webhook_secret}
    stored = json.dumps(keys | {"public_url": fresh.url, "github_url": fresh.github.url})
    sealed = Sealer(*read_config(fresh.bot_env).secret_keys).seal(stored.encode())
    async with database(fresh.bot_env) as db, db.session() as session:
        await session.execute(update(registration).values(code=None, credentials=sealed))
    await restart(fresh)
    assert await gates(fresh)
    assert (await get(f"{fresh.url}/api/app"))[1]["sign_in"] is False
    visitor = await signed_in(fresh, None)
    for path, expected in {"/": 200, "/sign-in": 503, "/repos/1/audit": 503}.items():
        status, page = await fetch(visitor, path)
        assert (
            status == expected
            and f"{fresh.url}/sign-in/callback" in page
            and "PLANGATE_CLIENT_SECRET" in page
        )

    await restart(fresh, PLANGATE_CLIENT_ID=app.client_id, PLANGATE_CLIENT_SECRET=app.client_secret)
    assert "acme/docs" in (await fetch(await signed_in(fresh, "reader"), "/"))[1]


async def test_replicas_share_one_setup(make_world, postgres_url, workers, http, quick_timers):
    world, links = await unregister(await make_world(database_url=postgres_url)), []
    replica = serving(read_config(world.bot_env), workers, "127.0.0.1", 0, invite=links.append)
    async with replica as address:
        assert links == [world.setup_link]
        back = await create_on_github(http, world)
        assert (await visit(http, back.with_port(URL(address).port)))[0] == 200
    # No request has told the first replica, and it is the only one left to do the work.
    world.github.webhooks.drop()
    repo = world.github.create_repo("acme/docs", {"README.md": "Hello\n"})
    pull = repo.open_pull({"a.md": "a"})
    world.github.install(repo)
    clock.ahead += 301
    await world.until(lambda: pull.check("plangate"))
    assert (await visit(http, world.setup_link))[0] == 410
