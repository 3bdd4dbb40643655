"""Where the bot's pages are. A repository is named by its id, so that a link outlives a rename."""

from dataclasses import dataclass
from urllib.parse import quote, urlencode


@dataclass(frozen=True)
class PageLinks:
    # The bot's public address, or only its path.
    base: str
    repository: int

    @property
    def roots(self) -> str:
        return f"{self.base}/repos/{self.repository}"

    @property
    def order(self) -> str:
        return f"{self.roots}/order"

    @property
    def audit(self) -> str:
        return f"{self.roots}/audit"

    def root(self, name: str) -> str:
        """The name is in the query, because a browser would drop a `.` or `..` from a path."""
        return f"{self.roots}/root?{urlencode({'name': name}, safe='/', quote_via=quote)}"

    def pull(self, number: int) -> str:
        return f"{self.roots}/pulls/{number}"

    def release(self, release_id: str) -> str:
        return f"{self.roots}/releases/{release_id}"
