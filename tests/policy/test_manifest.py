"""app.yml asks for all that the bot needs, and for nothing else."""

import aiohttp
import pytest

from plangate.github import issues, merging
from plangate.github.api import RepositoryApi
from plangate.github.client import App, GitHubError, Host
from plangate.passes.events import HANDLERS
from tests.fake_github import FakeGitHub
from tests.fake_github.accounts import EVENT_NEEDS
from tests.support.world import MANIFEST

PERMISSIONS = MANIFEST["default_permissions"]


def events_withheld(permissions):
    return [event for event in HANDLERS if EVENT_NEEDS[event] not in permissions]


async def use_the_api(directory, permissions):
    """Makes the bot's most demanding request of each kind, with an App that has these permissions."""
    async with (
        FakeGitHub(directory, {"default_permissions": permissions}) as github,
        aiohttp.ClientSession() as session,
    ):
        repo = github.create_repo("acme/infra", {"a": "a"})
        github.install(repo)
        github.create_team("acme/ops", ["writer"])
        repo.protect(checks={"lint": None})
        repo.set_status(repo.open_pull({"b": "b"}).head, "lint", "success")
        app = App(session, Host.at(github.url), github.app.id, github.app.private_key)
        api = RepositoryApi(app, repo.installation.id, repo.full_name)

        pull = await api.pull(1)
        await api.person("writer", ["acme/ops"])
        await api.write_check(None, {"name": "plangate", "head_sha": pull.head.sha})
        await api.write_comment(1, None, "A plan.")
        await issues.create(api, "Drift", "Something has changed.")
        await merging.readiness(api, pull)
        await merging.merge(api, pull, None)
        # No run is needed for these two, because the permission is checked before the run is looked up.
        await api.cancel(1)
        try:
            await api.answer_rule(1, "dev-cd", True, "Approved.")
        except GitHubError as error:
            if error.status != 404:
                raise
    assert not github.faults


def test_the_manifest_subscribes_to_exactly_the_events_that_are_handled():
    assert sorted(MANIFEST["default_events"]) == sorted(HANDLERS)


def test_every_event_has_the_permission_that_brings_it():
    assert events_withheld(PERMISSIONS) == []


async def test_the_permissions_allow_the_bots_requests(tmp_path):
    await use_the_api(tmp_path, PERMISSIONS)


def test_metadata_is_asked_for_as_github_grants_it_to_every_app():
    assert PERMISSIONS["metadata"] == "read"


@pytest.mark.parametrize("name", sorted(PERMISSIONS.keys() - {"metadata"}))
async def test_with_any_permission_a_step_lower_an_event_is_lost_or_a_request_refused(tmp_path, name):
    lower = {"admin": "write", "write": "read", "read": None}[PERMISSIONS[name]]
    permissions = {key: level for key, level in (PERMISSIONS | {name: lower}).items() if level}
    if not events_withheld(permissions):
        with pytest.raises(GitHubError, match=f"Grant the App the permission {name}="):
            await use_the_api(tmp_path, permissions)
