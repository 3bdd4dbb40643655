import asyncio
import time
from pathlib import Path

from aiohttp import web

from tests.support import tools

from . import git_http, graphql, openapi, payloads, rest
from .accounts import EVENT_NEEDS, App, Installation, PersonalToken, Team, User, is_bot
from .oauth import OAuth
from .oidc import Issuer
from .registering import Registering
from .repository import PEOPLE, Repository
from .runners import Runners
from .stamps import clock, stamp
from .traffic import Traffic
from .webhooks import Webhooks


class FakeGitHub:
    """Serves while it is open as an async context manager.

    `run_details=False` is Enterprise Server 3.19: a dispatch gives no run id and takes 10 inputs.
    `rule_order` is when the App's protection rule is asked: `before`, `after` or `alongside` the reviewers.
    `validate=False` does without GitHub's OpenAPI descriptions, which a test otherwise needs.
    """

    def __init__(
        self, directory, manifest, *, run_details=True, rule_order="alongside", validate=True, executor=None
    ):
        self.directory = Path(directory).resolve()
        self.run_details = run_details
        self.rule_order = rule_order
        self.url = None
        self.app = App(manifest)
        self.users = {}  # by lower-case login
        self.teams = {}  # by `org/slug`
        self.repos = {}  # by lower-case full name
        self.former_names = {}  # of repositories, which redirect until another takes them
        self.installations = []
        self.tokens = {}  # by value
        self.faults = []  # where the fake broke the descriptions or was asked for what it does not have
        self.webhooks = Webhooks(self)
        self.traffic = Traffic(self)
        self.runners = Runners(self, executor)
        self.oidc = Issuer(self)
        self.registering = Registering(self)
        self.oauth = OAuth(self)
        self.spec = openapi.Unchecked()
        self._descriptions = tools.need("openapi") if validate else None

    async def __aenter__(self):
        if self._descriptions:
            events = ("installation", *EVENT_NEEDS)
            self.spec = await asyncio.to_thread(openapi.load, self._descriptions, rest.operations(), events)
        server = web.Application(middlewares=[self.traffic.middleware], client_max_size=100 * 2**20)
        server.add_routes([*rest.routes(self), *self.oidc.routes(), *git_http.routes(self)])
        server.add_routes(graphql.routes(self))
        server.add_routes([*self.registering.routes(), *self.oauth.routes()])
        self._server = web.AppRunner(server, access_log=None, shutdown_timeout=2)
        await self._server.setup()
        await web.TCPSite(self._server, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._server.addresses[0][1]}"
        return self

    async def __aexit__(self, *error):
        await self.webhooks.stop()
        await self.runners.stop()
        await self._server.cleanup()
        clock.ahead = 0

    @property
    def api_url(self):
        return f"{self.url}/api/v3"

    @property
    def busy(self):
        """A delivery, request or job is under way. What is held, paused or taken by hand does not count."""
        return bool(self.webhooks.busy or self.traffic.in_flight or self.runners.running)

    def clear(self, directory):
        """Forgets all but the App and its keys, for the next test. New repositories go in `directory`."""
        self.directory = Path(directory).resolve()
        for things in (self.users, self.teams, self.repos, self.installations, self.tokens, self.faults):
            things.clear()
        self.former_names.clear()
        self.traffic.clear()

    def user(self, login, type="User"):
        """An account exists from when it is first named."""
        if login.lower() not in self.users:
            self.users[login.lower()] = User(login, "Bot" if is_bot(login) else type)
        return self.users[login.lower()]

    def create_team(self, name, members, *, invited=()):
        """The name is `org/slug`. The membership of those `invited` is pending."""
        org, slug = name.split("/")
        members, invited = ([self.user(login).login for login in logins] for logins in (members, invited))
        team = self.teams[name] = Team(self.user(org, "Organization"), slug, members, invited)
        return team

    def create_repo(self, full_name, files, *, people=PEOPLE, private=True, default_branch="main"):
        """The owner is an organisation, unless a user has that login. `files=None` leaves it empty."""
        owner, name = full_name.split("/")
        options = {"people": people, "private": private, "default_branch": default_branch}
        repo = self.repos[full_name.lower()] = Repository(
            self, self.user(owner, "Organization"), name, **options
        )
        if files is not None:
            repo.push(files, message="Start")
        return repo

    def repository(self, full_name):
        return self.repos.get(full_name.lower()) or self.former_names.get(full_name.lower())

    def rename(self, repo, full_name):
        """Another owner makes it a transfer. The App comes along only if it is installed there."""
        login, name = full_name.split("/")
        owner = self.user(login, "Organization")
        moving = owner is not repo.owner and repo.installation
        if moving:
            self.uninstall(repo)
        self.former_names[repo.full_name.lower()] = self.repos.pop(repo.full_name.lower())
        self.repos[full_name.lower()] = repo
        repo.owner, repo.name, repo.full_name = owner, name, full_name
        if moving and any(one.account is owner for one in self.installations):
            self.install(repo)

    def rename_user(self, login, new):
        """Access stays with the account, and the former login is free for anyone."""
        user = self.users[new.lower()] = self.users.pop(login.lower())
        for repo in self.repos.values():
            if user.login in repo.roles:
                repo.roles[new] = repo.roles.pop(user.login)
        user.login = new

    def rename_default_branch(self, repo, name):
        """Pull requests and protection follow. No event that the App hears is known to tell of it."""
        former, repo.default_branch = repo.default_branch, name
        repo.branches[name] = repo.branches.pop(former)
        repo.git.run("branch", "--move", former, name)
        if former in repo.protections:
            repo.protections[name] = repo.protections.pop(former)
        for pull in repo.pulls.values():
            if pull.state == "open" and pull.base == former:
                pull.base = name

    def suspend(self, repo, suspended=True, *, by="admin"):
        """Of the installation that has this repository. Events meanwhile are neither sent nor listed."""
        repo.installation.suspended_at = stamp() if suspended else None
        self._announce(repo.installation, repo, by, "suspend" if suspended else "unsuspend")

    def install(self, repo, *, by="admin"):
        installation = next((one for one in self.installations if one.account is repo.owner), None)
        if installation is None:
            installation = Installation(repo.owner)
            self.installations.append(installation)
        installation.repos.append(repo)
        self._announce(installation, repo, by, "created" if len(installation.repos) == 1 else "added")
        return installation

    def uninstall(self, repo, *, by="admin"):
        installation = repo.installation
        installation.repos.remove(repo)
        if not installation.repos:
            self.installations.remove(installation)
            self.tokens = {
                key: one for key, one in self.tokens.items() if one.installation is not installation
            }
        self._announce(installation, repo, by, "removed" if installation.repos else "deleted")

    def personal_token(self, login, *, without=()):
        token = PersonalToken(self, self.user(login), without)
        self.tokens[token.value] = token
        return token.value

    def token(self, value):
        token = self.tokens.get(value)
        return token if token and token.expires > time.time() else None

    def expire_tokens(self):
        """Ends every installation token before the time that its holder was told."""
        for token in self.tokens.values():
            if token.installation:
                token.expires = 0

    def _announce(self, installation, repo, by, action):
        event = "installation_repositories" if action in ("added", "removed") else "installation"
        self.webhooks.send(event, payloads.installation_event(installation, repo, by, action))
