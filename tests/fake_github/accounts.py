"""Who can act: people, teams, the App, and the tokens that stand for them."""

import functools
import math
import re
import secrets
import time
from dataclasses import dataclass, field

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from .stamps import new_id, stamp

LEVELS = [None, "read", "write", "admin"]
ROLES = {"read": "read", "triage": "read", "write": "write", "maintain": "write", "admin": "admin"}
EVENT_NEEDS = {
    "check_run": "checks",
    "check_suite": "checks",
    "deployment_protection_rule": "deployments",
    "deployment_review": "deployments",
    "issue_comment": "issues",
    "merge_group": "merge_queues",
    "pull_request": "pull_requests",
    "pull_request_review": "pull_requests",
    "push": "contents",
    "repository": "metadata",
    "workflow_job": "actions",
    "workflow_run": "actions",
}


def is_bot(login):
    """Copilot is the one bot whose login has no suffix."""
    return login.endswith("[bot]") or login == "Copilot"


def covers(held, wanted):
    return LEVELS.index(held) >= LEVELS.index(wanted)


@functools.cache
def rsa_key(name):
    """One key per name and process, since making one is slow."""
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


@dataclass(eq=False)
class User:
    login: str
    type: str = "User"
    plan: str = "enterprise"  # a key of `protection.PLANS`
    owners: list[str] = field(default_factory=list)  # of an organisation
    id: int = field(default_factory=new_id)


@dataclass(eq=False)
class Team:
    org: User
    slug: str
    members: list[str]
    invited: list[str]
    has_access: bool = True  # to its organisation's repositories
    type: str = "Team"
    id: int = field(default_factory=new_id)


class App:
    def __init__(self, manifest):
        self.id = new_id() % 1_000_000
        self.name = manifest.get("name", "plangate")
        self.slug = re.sub(r"[^a-z0-9]+", "-", self.name.lower())
        self.login = f"{self.slug}[bot]"
        self.created_at = stamp()
        self.permissions = {"metadata": "read", **manifest.get("default_permissions", {})}
        self.events = list(manifest.get("default_events", []))
        self.key_name = "app"  # another name makes a new private key, and revokes the former
        self.webhook_url = None
        self.webhook_secret = secrets.token_hex(20)
        self.client_id = f"Iv23li{secrets.token_hex(7)}"
        self.client_secret = secrets.token_hex(20)
        self.callback_urls = list(manifest.get("callback_urls", []))
        for event in self.events:
            if EVENT_NEEDS.get(event) not in self.permissions:
                raise ValueError(f"Default events are not supported by permissions: {event}")

    @property
    def private_key(self):
        """The text of the file that GitHub hands out."""
        return (
            rsa_key(self.key_name)
            .private_bytes(
                serialization.Encoding.PEM,
                serialization.PrivateFormat.TraditionalOpenSSL,
                serialization.NoEncryption(),
            )
            .decode()
        )

    def hears(self, event):
        if event in ("check_run", "check_suite") and self.permissions.get("checks") == "write":
            return True
        return event in ("installation", "installation_repositories", *self.events)


@dataclass(eq=False)
class Installation:
    account: User
    repos: list = field(default_factory=list)
    selection: str = "selected"  # or "all", which is only shown
    suspended_at: str | None = None
    withheld: dict = field(default_factory=dict)  # permissions at an older level, until an owner accepts
    id: int = field(default_factory=new_id)
    created_at: str = field(default_factory=stamp)


@dataclass(eq=False)
class Token:
    """An installation token, or without an installation a job's GITHUB_TOKEN."""

    actor: User
    permissions: dict
    installation: Installation | None
    only: list | None
    expires: float = field(default_factory=lambda: time.time() + 3600)
    # Far longer than the 40 characters of old, and with dots.
    value: str = field(default_factory=lambda: "ghs_1_" + ".".join(secrets.token_hex(40) for _ in range(3)))

    personal = False

    @property
    def repos(self):
        if self.installation is None:
            return self.only
        return [repo for repo in self.installation.repos if self.only is None or repo in self.only]

    def allows(self, permission, repo=None):
        name, level = permission.split(":")
        return covers(self.permissions.get(name), level)


@dataclass(eq=False)
class PersonalToken:
    """Can do what its owner can, short of the permissions that it is `without`, as a fine-grained one is."""

    github: object
    actor: User
    without: tuple = ()
    value: str = field(default_factory=lambda: f"gho_{secrets.token_hex(18)}")
    expires = math.inf
    installation = None
    personal = True

    @property
    def repos(self):
        return [repo for repo in self.github.repos.values() if repo.role(self.actor.login)]

    def allows(self, permission, repo=None):
        name, level = permission.split(":")
        level = "admin" if name == "administration" else level
        return name not in self.without and (repo is None or repo.can(self.actor.login, level))
