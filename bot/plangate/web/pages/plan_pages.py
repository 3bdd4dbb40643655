"""The pages about plans."""

from plangate.web.pages.visit import RepositoryPage

PAGES: dict[str, RepositoryPage] = {}
