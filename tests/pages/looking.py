"""The pages of a team's story, from its records in a real database."""

import html
import re
from dataclasses import dataclass

from aiohttp.test_utils import make_mocked_request

from plangate.policy.snapshot import Surveyed
from plangate.store.database import Database
from plangate.store.estates import estate_of
from plangate.store.surveys import save_survey
from plangate.web.pages import estate_pages
from plangate.web.pages.visit import Visit


def words(page):
    """What a person reads."""
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", page.partition('<main id="main">')[2])).split())


@dataclass
class Looking:
    """It is the viewer as well."""

    db: Database
    team: object
    login: str = "bob"

    async def keep(self, *more):
        team = self.team
        kinds = team.standings, team.pulls, team.plans, team.jobs
        records = [each for kind in kinds for each in kind.values()]
        records += [
            *team.reviews,
            *team.releases,
            *team.requests,
            *team.entries,
            *getattr(team, "unlocks", ()),
        ]
        async with self.db.records(1) as saving:
            saving.session.add_all([team.repository, *records, *more])
            await save_survey(saving, Surveyed(tuple(team.tip.roots.values())))
        return self

    async def repositories(self):
        return [self.team.repository]

    async def person(self, _, names=()):
        return self.team.github.person(self.login, names)

    async def states(self):
        return {name: " ".join(each.states) for name, each in (await estate_of(self.db, 1)).positions.items()}

    async def open(self, path):
        """The path is below the repository's, or `/` for the home page."""
        request = make_mocked_request("GET", f"/repos/1{path}")
        visit = Visit(
            request=request, db=self.db, public_url="https://bot", github_url="https://github", viewer=self
        )
        if path == "/":
            return await estate_pages.home(visit)
        return await estate_pages.PAGES[path.partition("?")[0]](visit, self.team.repository)

    async def read(self, path):
        return words((await self.open(path)).text)

    async def waits_for(self, login):
        self.login = login
        tasks = (await self.read("/")).partition("Failed")[0]
        return re.findall(r"Approve|Press Apply|Waive|Acknowledge", tasks)
