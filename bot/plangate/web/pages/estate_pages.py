"""The pages about roots."""

from plangate.web.pages.visit import RepositoryPage

PAGES: dict[str, RepositoryPage] = {}
