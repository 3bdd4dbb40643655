from aiohttp import web

from tests.fake_github.traffic import Traffic


class Detour(Traffic):
    """The fake GitHub has no pages, so a browser that follows a link to one is sent on to the demo's."""

    demo_url = None

    @web.middleware
    async def middleware(self, request, handler):
        if self.demo_url and request.match_info.http_exception and "Sec-Fetch-Mode" in request.headers:
            raise web.HTTPFound(f"{self.demo_url}github{request.rel_url.raw_path}")
        return await super().middleware(request, handler)
