"""The bot's real client against the fake GitHub, with the permissions of app.yml and no runners."""

import aiohttp
import pytest

from plangate.github.api import RepositoryApi
from plangate.github.client import App, Host
from tests.fake_github import FakeGitHub
from tests.support.world import MANIFEST


@pytest.fixture
async def fake(tmp_path):
    async with FakeGitHub(tmp_path, MANIFEST) as github:
        yield github
    assert not github.faults, "\n".join(dict.fromkeys(github.faults))


@pytest.fixture
async def repo(fake):
    repo = fake.create_repo("acme/infra", {"prod/main.tf": "# Production.\n"})
    fake.install(repo)
    return repo


@pytest.fixture
async def api(fake, repo):
    async with aiohttp.ClientSession() as session:
        app = App(session, Host.at(fake.url), fake.app.id, fake.app.private_key)
        yield RepositoryApi(app, repo.installation.id, repo.full_name)
