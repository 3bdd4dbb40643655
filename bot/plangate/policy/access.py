"""Who may do what. Every way in passes through `authorise`."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum

from msgspec import Struct

from plangate.config.rules import Environment


class Act(StrEnum):
    PLAN = "plan"
    ACKNOWLEDGE = "acknowledge"
    WAIVE = "waive"
    APPLY = "apply"
    DISCARD = "discard"
    UNLOCK = "unlock"
    RECOVER = "recover"
    HOLD = "hold"
    RELEASE = "release"
    FORCE_UNLOCK = "force-unlock"
    OVERRIDE = "override"
    # This is an approval in GitHub's own dialog.
    REVIEW = "review"


_ONLY_FOR_THE_LISTED = (Act.WAIVE, Act.REVIEW)
_APPROVALS = (Act.ACKNOWLEDGE, Act.WAIVE, Act.APPLY, Act.REVIEW)


class Lack(StrEnum):
    WRITE = "write"
    ADMIN = "admin"
    LISTED = "listed"
    # They are an author of the change, and no other author has asked for the same.
    DISTANCE = "distance"


@dataclass(frozen=True)
class Person:
    login: str
    permission: str = "none"
    # Their teams among those that the rules name, as `org/team` in lower case.
    teams: frozenset[str] = frozenset()

    @property
    def can_write(self) -> bool:
        return self.permission in ("write", "admin")

    def among(self, names: Collection[str]) -> bool:
        return any(name.lower() == self.login.lower() or name.lower() in self.teams for name in names)


@dataclass(frozen=True, kw_only=True)
class Protection:
    """The rules of a GitHub environment."""

    reviewers: tuple[str, ...] = ()
    prevent_self_review: bool = False


UNPROTECTED = Protection()
# This stands in for the environment of an act that concerns none in particular.
ANYWHERE = Environment(name="", github_environment=None)


class Denial(Struct, frozen=True, kw_only=True):
    act: Act
    login: str
    environment: str
    lack: Lack
    # These people and teams would be allowed, where a list decides.
    allowed: tuple[str, ...] = ()


def listed_for(act: Act, environment: Environment, protection: Protection = UNPROTECTED) -> tuple[str, ...]:
    """Gives the people and teams to whom an act is narrowed.

    With an empty list nobody may waive or review, and every writer may do the rest.
    """
    if act is Act.REVIEW:
        return protection.reviewers
    if act is Act.WAIVE:
        return environment.policy_owners
    return environment.planners if act is Act.PLAN else environment.approvers


def authorise(
    act: Act,
    person: Person,
    environment: Environment,
    authors: Collection[str] = (),
    protection: Protection = UNPROTECTED,
    seconds: Collection[str] = (),
) -> Denial | None:
    """Gives the reason for refusing, or None if the person may do it.

    `seconds` are the logins that have asked for the same, since two authors count as one who is not.
    """
    alone = not any(each.lower() != person.login.lower() and Person(each).among(authors) for each in seconds)
    allowed = listed_for(act, environment, protection)
    # GitHub's `prevent_self_review` bars only the App, which starts every run, so it is extended to authors.
    authors_barred = not environment.self_approval or (act is Act.REVIEW and protection.prevent_self_review)

    if act is Act.OVERRIDE and person.permission != "admin":
        lack = Lack.ADMIN
    # GitHub lets a reader be an environment's reviewer.
    elif act is not Act.REVIEW and not person.can_write:
        lack = Lack.WRITE
    elif (allowed or act in _ONLY_FOR_THE_LISTED) and not person.among(allowed):
        lack = Lack.LISTED
    elif act in _APPROVALS and authors_barred and person.among(authors) and alone:
        lack = Lack.DISTANCE
    else:
        return None
    return Denial(act=act, login=person.login, environment=environment.name, lack=lack, allowed=allowed)
