"""Looking at the bot's pages as a person: over plain HTTP, or in the one browser of a test process.

http = await signed_in(world, "reader")  # it closes with the world; `None` is signed out
status, text = await fetch(http, f"/repos/{repo.id}/audit")

page = await new_page(browser, world, "reader", color_scheme="dark")  # `browser` is a fixture
await page.goto(f"/repos/{repo.id}/audit")
"""

import os
import signal
import subprocess
import time
from contextlib import asynccontextmanager, contextmanager

import aiohttp
from playwright.async_api import async_playwright, expect
from yarl import URL

from tests.fake_github.oauth import PERSON
from tests.support import tools

QUIET_BROWSER = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--hide-scrollbars",
    "--no-first-run",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
PATIENCE_MS = 90_000


async def client(world, login=None):
    """Signed in to GitHub as `login`, but not yet to the bot. It takes paths, and keeps cookies."""
    jar = aiohttp.CookieJar(unsafe=True, quote_cookie=False)
    if login:
        jar.update_cookies({PERSON: login}, URL(world.github.url))
    session = aiohttp.ClientSession(world.url, cookie_jar=jar, headers={"Accept": "text/html"})
    return await world.closing(session)


async def signed_in(world, login):
    http = await client(world, login)
    if login:
        # It ends on a file, so that no page has been asked for yet.
        async with http.get("/sign-in?next=/static/icon.svg") as reply:
            assert reply.url.path == "/static/icon.svg", await reply.text()
    return http


async def fetch(http, path, **options):
    async with http.get(path, **options) as reply:
        return reply.status, await reply.text()


async def new_page(browser, world, login=None, **options):
    """A page in a context of its own, which takes paths. The options are those of `new_context`."""
    context = await browser.new_context(base_url=world.url, **options)
    context.set_default_timeout(PATIENCE_MS)
    page = await context.new_page()
    if login:
        await context.add_cookies([{"name": PERSON, "value": login, "url": world.github.url}])
        await page.goto("/sign-in")
    return page


@contextmanager
def chromium(profile):
    """Gives its address. Playwright cannot launch it, since each test has an event loop of its own."""
    options = ["--headless", "--no-sandbox", "--disable-dev-shm-usage", "--remote-debugging-port=0"]
    command = [tools.need("chromium"), *options, *QUIET_BROWSER, f"--user-data-dir={profile}", "about:blank"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, start_new_session=True, **quiet) as process:
        try:
            ready = profile / "DevToolsActivePort"
            while not (ready.exists() and "\n" in ready.read_text()):
                assert process.poll() is None, "Chromium did not start."
                time.sleep(0.05)
            yield f"http://127.0.0.1:{ready.read_text().split()[0]}"
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


@asynccontextmanager
async def connected(address):
    expect.set_options(timeout=PATIENCE_MS)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.connect_over_cdp(address)
        try:
            yield browser
        finally:
            # This closes the test's contexts, and leaves the browser running.
            await browser.close()
