"""What a page knows of the person who looks at it."""

from collections.abc import Collection
from typing import Protocol

from plangate.policy.access import Person
from plangate.policy.records import KnownRepository


class Viewer(Protocol):
    @property
    def login(self) -> str: ...

    async def repositories(self) -> list[KnownRepository]:
        """Those that they may see, by name."""

    async def repository(self, repository_id: int) -> KnownRepository | None:
        """None both for one that they may not see and for one that does not exist."""

    async def person(self, repository: KnownRepository, names: Collection[str] = ()) -> Person:
        """With their membership of the teams among `names`."""
