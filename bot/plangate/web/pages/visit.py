"""One request for a page, and rendering the answer."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from aiohttp import web
from yarl import URL

from plangate.policy.records import KnownRepository
from plangate.review.page_links import PageLinks
from plangate.store.database import Database
from plangate.web.pages.templating import ASSETS, TEMPLATES
from plangate.web.pages.viewer import Viewer

T = TypeVar("T")

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


@dataclass(frozen=True)
class Paged(Generic[T]):
    items: Sequence[T]
    total: int
    number: int
    pages: int


@dataclass(frozen=True, kw_only=True)
class Visit:
    request: web.Request
    db: Database
    public_url: str
    github_url: str
    viewer: Viewer | None

    @property
    def base(self) -> str:
        """The path under which the bot is reached. It is empty unless a proxy adds one."""
        return URL(self.public_url).raw_path.rstrip("/")

    def links(self, repository_id: int) -> PageLinks:
        return PageLinks(self.base, repository_id)

    def asked(self, name: str) -> str:
        """A parameter of the query. No database takes a NUL."""
        return self.request.query.get(name, "").replace("\0", "").strip()[:500]

    def here(self, **changes: object) -> str:
        """This page with other parameters. An empty one is left out."""
        query = {**self.request.query, **changes}
        return self.base + str(self.request.rel_url.with_query({k: str(v) for k, v in query.items() if v}))

    def paged(self, items: Sequence[T], size: int, parameter: str = "page") -> Paged[T]:
        pages, asked = max(1, -(-len(items) // size)), self.asked(parameter)
        number = min(max(int(asked) if asked.isdecimal() else 1, 1), pages)
        return Paged(items[(number - 1) * size : number * size], len(items), number, pages)

    def render(self, template: str, status: int = 200, **values: object) -> web.Response:
        known = {"visit": self, "now": self.db.now(), "assets": ASSETS, "repository": None}
        text = TEMPLATES.get_template(f"pages/{template}.html").render(known | values)
        body = text.encode(errors="replace")
        return web.Response(
            status=status, body=body, content_type="text/html", charset="utf-8", headers=HEADERS
        )

    def missing(self) -> web.Response:
        """It is the same for what does not exist and for what the viewer may not see."""
        return self.render("missing", 404)


# It is called only for someone who may see the repository.
RepositoryPage = Callable[[Visit, KnownRepository], Awaitable[web.StreamResponse]]
