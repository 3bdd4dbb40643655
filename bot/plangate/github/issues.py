"""The App's own issues in one repository."""

from collections.abc import Mapping

from msgspec import Struct, convert

from plangate.github.api import RepositoryApi
from plangate.github.client import GitHubError
from plangate.github.models import User

# GitHub gives this status for a deleted issue, and in a repository whose issues are switched off.
GONE = 410


class Issue(Struct, frozen=True):
    number: int
    state: str
    repository_url: str
    body: str | None = None
    user: User | None = None
    pull_request: dict[str, object] | None = None


async def find(api: RepositoryApi, number: int | None, marker: str) -> Issue | None:
    """Returns that issue if it is still in this repository, or else the App's newest one with the marker."""
    if number is not None:
        try:
            issue = await api.get(Issue, f"/issues/{number}")
            # GitHub redirects to a transferred issue, which must not be written to, because its new
            # repository may have other readers.
            if issue.repository_url.lower().endswith(api.base.lower()):
                return issue
        except GitHubError as error:
            if error.status not in (404, GONE):
                raise
    login = await api.app.login()
    for issue in await api.get_all(Issue, "/issues", creator=login, state="all"):
        own = issue.user and issue.user.login == login and issue.pull_request is None
        if own and (issue.body or "").startswith(marker):
            return issue
    return None


async def create(api: RepositoryApi, title: str, body: str) -> Issue:
    return convert(await api.client.post(f"{api.base}/issues", data={"title": title, "body": body}), Issue)


async def edit(api: RepositoryApi, number: int, changes: Mapping[str, str]) -> Issue:
    return convert(await api.client.patch(f"{api.base}/issues/{number}", data=changes), Issue)
