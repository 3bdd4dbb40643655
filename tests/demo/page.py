"""The page of the story's pull request."""

import asyncio
import functools
import re
from contextlib import asynccontextmanager
from pathlib import Path

import jinja2
from aiohttp import web

from tests.demo import diff, hints, markdown
from tests.demo.scripts import GATE
from tests.demo.story import PEOPLE
from tests.fake_github import Refused

HERE = Path(__file__).parent
HEADERS = {"Content-Security-Policy": "default-src 'self'; img-src data:", "Cache-Control": "no-store"}


def readable_log(log):
    """Without colours and workflow commands, as Actions shows it."""
    log = re.sub(r"\x1b\[[0-9;]*m|^::(?:add-mask|endgroup)::.*\n", "", log, flags=re.MULTILINE)
    return re.sub(r"^::group::", "▸ ", log, flags=re.MULTILINE)


TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(HERE / "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters |= {"markdown": functools.lru_cache(markdown.render), "log": readable_log}
TEMPLATES.globals |= {"GATE": GATE, "PEOPLE": PEOPLE}


@asynccontextmanager
async def serving(story, listener):
    page = Page(story)
    app = web.Application()
    app.add_routes([web.get("/", page.show), web.post("/", page.act), web.static("/static", HERE / "static")])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
    finally:
        await runner.cleanup()


class Page:
    def __init__(self, story):
        self.story = story
        self._last_move = None
        self._read = functools.cache(story.repo.read)
        self._git = functools.cache(story.repo.git.text)

    async def show(self, request):
        story, person = self.story, _person(request)
        annotations = [
            note | {"check": name} for name, check in story.pull.checks.items() for note in check.annotations
        ]
        html = TEMPLATES.get_template("page.html").render(
            files=await asyncio.to_thread(self._files, annotations),
            story=story,
            pull=story.pull,
            person=person,
            hint=hints.hint(story, person),
        )
        return web.Response(text=html, content_type="text/html", headers=HEADERS)

    async def act(self, request):
        # Another site's page cannot send this type without asking first.
        if request.content_type != "application/json":
            raise web.HTTPUnsupportedMediaType
        try:
            click = await request.json()
            move = (_person(request), click["action"], click.get("subject"))
            self.story.act(*move)
            self._last_move = move
        except Refused as refusal:
            # A button stays on show for a moment after it has worked.
            if move != self._last_move:
                return web.Response(status=409, text=str(refusal))
        except (KeyError, TypeError, ValueError):
            return web.Response(status=400, text="The page has no such button.")
        return web.Response(status=204)

    def _files(self, annotations):
        pull = self.story.pull
        changed = self._git("diff", "--name-only", "-z", pull.base_sha, pull.head).split("\0")[:-1]
        return {
            path: diff.rows(
                self._read(path, pull.base_sha) or "",
                self._read(path, pull.head) or "",
                [note for note in annotations if note["path"] == path],
            )
            for path in [*changed, *(note["path"] for note in annotations)]
        }


def _person(request):
    return request.query["as"] if request.query.get("as") in PEOPLE else next(iter(PEOPLE))
