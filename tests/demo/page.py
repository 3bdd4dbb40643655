"""The pages that stand in for GitHub's: the story's pull request, and whatever a link leads to."""

import asyncio
import functools
import re
from contextlib import asynccontextmanager
from pathlib import Path

import jinja2
from aiohttp import web
from yarl import URL

from tests.demo import diff, hints, markdown, place
from tests.demo.scripts import GATE
from tests.demo.story import PEOPLE
from tests.fake_github import Refused
from tests.fake_github.oauth import PERSON

HERE = Path(__file__).parent
ELSEWHERE = "/github/{path:.*}"
HEADERS = {"Content-Security-Policy": "default-src 'self'; img-src data:", "Cache-Control": "no-store"}


def readable_log(log):
    """Without colours and workflow commands, as Actions shows it."""
    log = re.sub(r"\x1b\[[0-9;]*m|^::(?:add-mask|endgroup)::.*\n", "", log, flags=re.MULTILINE)
    return re.sub(r"^::group::", "▸ ", log, flags=re.MULTILINE)


def signed_in(address):
    """One of the bot's pages, by way of its sign-in, so that it follows the role switch."""
    page = URL(address)
    return str(page.with_path("/sign-in").with_query(next=str(page.relative()) or "/"))


TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(HERE / "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters |= {"markdown": functools.lru_cache(markdown.render), "log": readable_log}
TEMPLATES.filters["signed_in"] = signed_in
TEMPLATES.globals |= {"GATE": GATE, "PEOPLE": PEOPLE, "PERSON": PERSON}


@asynccontextmanager
async def serving(story, estate, listener):
    page = Page(story, estate)
    app = web.Application()
    app.add_routes([web.get("/", page.show), web.post("/", page.act), web.static("/static", HERE / "static")])
    app.add_routes([web.get(ELSEWHERE, page.show_elsewhere), web.post(ELSEWHERE, page.act)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        url = story.world.github.traffic.demo_url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        yield url
    finally:
        await runner.cleanup()


class Page:
    def __init__(self, story, estate):
        self.story = story
        self.estate = estate
        self._last_move = None
        self._read = functools.cache(story.repo.read)
        self._git = functools.cache(story.repo.git.text)

    async def show(self, request):
        pull = self.story.pull
        annotations = [
            note | {"check": name} for name, check in pull.checks.items() for note in check.annotations
        ]
        files = await asyncio.to_thread(self._files, annotations)
        hint = hints.hint(self.story, _person(request))
        return self._render("page.html", request, self.story.place, files=files, hint=hint)

    async def show_elsewhere(self, request):
        here = self._place(request)
        if here.pull is self.story.pull:
            raise web.HTTPFound("/")
        return self._render("elsewhere.html", request, here)

    async def act(self, request):
        # Another site's page cannot send this type without asking first.
        if request.content_type != "application/json":
            raise web.HTTPUnsupportedMediaType
        here = self._place(request)
        if here.repo is not self.story.repo and not self.estate.is_ready:
            return web.Response(status=409, text=f"{self.estate.name} is still being built.")
        try:
            click = await request.json()
            move = (_person(request), click["action"], click.get("subject"))
            here.act(*move)
            self._last_move = (request.path, move)
        except Refused as refusal:
            # A button stays on show for a moment after it has worked.
            if (request.path, move) != self._last_move:
                return web.Response(status=409, text=str(refusal))
        except (AttributeError, KeyError, TypeError, ValueError):
            return web.Response(status=400, text="The page has no such button.")
        return web.Response(status=204)

    def _place(self, request):
        parts = request.match_info.get("path", "").split("/")
        repo = self.story.world.github.repository("/".join(parts[:2]))
        return place.at(repo, "/".join(parts[2:])) if repo else self.story.place

    def _render(self, template, request, here, **values):
        person = _person(request)
        html = TEMPLATES.get_template(template).render(
            values, story=self.story, estate=self.estate, place=here, pull=here.pull, person=person
        )
        response = web.Response(text=html, content_type="text/html", headers=HEADERS)
        # Cookies ignore ports, so this signs the visitor in to the simulated GitHub too.
        if request.cookies.get(PERSON) not in PEOPLE:
            response.set_cookie(PERSON, person)
        return response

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
    return request.cookies[PERSON] if request.cookies.get(PERSON) in PEOPLE else next(iter(PEOPLE))
