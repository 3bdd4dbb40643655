"""The REST API. Importing a module registers its endpoints."""

from . import actions, administration, apps, checks, commit_comments, issues, pulls, repositories
from .pipeline import operations, routes

__all__ = [
    "actions",
    "administration",
    "apps",
    "checks",
    "commit_comments",
    "issues",
    "operations",
    "pulls",
    "repositories",
    "routes",
]
