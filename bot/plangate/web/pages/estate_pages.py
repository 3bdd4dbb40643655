"""The pages about roots."""

from aiohttp import web

from plangate.web.pages.visit import RepositoryPage, Visit


async def home(visit: Visit) -> web.Response:
    if visit.viewer is None:
        return visit.render("welcome")
    return visit.render("home", repositories=await visit.viewer.repositories())


PAGES: dict[str, RepositoryPage] = {}
