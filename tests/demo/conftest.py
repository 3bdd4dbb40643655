from contextlib import AsyncExitStack

import pytest

from tests.demo import story
from tests.demo.__main__ import listen
from tests.demo.estate import Estate
from tests.demo.page import serving
from tests.support import tools
from tests.support.browsing import new_page


@pytest.fixture
def without_optional_tools(monkeypatch):
    find = tools.find
    monkeypatch.setattr(
        tools, "find", lambda name: None if name in ("azurite-blob", "openapi") else find(name)
    )


@pytest.fixture
async def visit(browser, workers, spawn):
    """A function that begins a story. It gives the story, its open page, and the estate, not yet built."""
    tools.need("tofu")
    tools.need("providers")
    async with AsyncExitStack() as stack:

        async def visit(name):
            beginning = story.begin("tofu", name, process=False, workers=workers, spawn=spawn)
            started = await stack.enter_async_context(beginning)
            estate = Estate(started.world, "tofu")
            url = await stack.enter_async_context(serving(started, estate, listen(0)))
            page = await new_page(browser, started.world, viewport={"width": 1280, "height": 860})
            stack.push_async_callback(_leave, page)
            await page.goto(url)
            return started, page, estate

        yield visit


async def _leave(page):
    assert await page.page_errors() == []
    await page.close()
