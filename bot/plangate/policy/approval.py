"""Whether an apply is approved. The protection rule and the claim both ask here."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum

from msgspec import Struct

from plangate.config.rules import Environment
from plangate.policy.access import Act, Denial, Person, Protection, authorise
from plangate.policy.objections import Unmet


class Objection(StrEnum):
    NO_ENVIRONMENT = "no_environment"
    SETTINGS_CHANGED = "settings_changed"
    NO_BUTTON = "no_button"
    # No reviewer approved, so the job can only have started through an admin's bypass.
    NO_REVIEW = "no_review"
    DENIED = "denied"
    # The pull request no longer meets what an apply before merge needs.
    NOT_READY = "not_ready"
    # The lock that is to be freed may be held by a run that is still applying.
    RUN_ALIVE = "run_alive"


class Refused(Struct, frozen=True):
    objection: Objection
    denial: Denial | None = None
    unmet: tuple[Unmet, ...] = ()


@dataclass(frozen=True, kw_only=True)
class ApprovalFacts:
    environment: Environment
    # None when the apply environment does not exist.
    protection: Protection | None
    unreviewed: bool
    authors: Collection[str]
    pressed: Person | None
    # Who has pressed Apply, even if that alone did not count.
    seconds: Collection[str] = ()
    # Each giver of a waiver, with those who seconded it.
    waived_by: Sequence[tuple[Person, Collection[str]]] = ()

    @property
    def needs_button(self) -> bool:
        has_reviewers = bool(self.protection and self.protection.reviewers)
        return self.unreviewed or not (has_reviewers or self.environment.approval == "none")


def may_dispatch(facts: ApprovalFacts) -> Refused | None:
    """Checks everything but the reviewers, since GitHub may ask the protection rule before it asks them."""
    if facts.environment.apply == "never":
        return Refused(Objection.SETTINGS_CHANGED)
    if facts.protection is None:
        return Refused(Objection.NO_ENVIRONMENT)
    for owner, seconds in facts.waived_by:
        if denial := authorise(Act.WAIVE, owner, facts.environment, facts.authors, seconds=seconds):
            return Refused(Objection.DENIED, denial)
    if not facts.needs_button:
        return None
    if facts.pressed is None:
        return Refused(Objection.NO_BUTTON)
    denial = authorise(Act.APPLY, facts.pressed, facts.environment, facts.authors, seconds=facts.seconds)
    return Refused(Objection.DENIED, denial) if denial else None


def may_claim(facts: ApprovalFacts, approvers: Sequence[Person]) -> Refused | list[str]:
    """Gives the reviewers whose approval counts; `approvers` are all who approved the run on GitHub."""
    if refused := may_dispatch(facts):
        return refused
    if not facts.protection or not facts.protection.reviewers:
        return []
    reviewers = [person for person in approvers if person.among(facts.protection.reviewers)]
    seconds = {*facts.seconds, *(person.login for person in reviewers)}
    denials = [
        authorise(Act.REVIEW, p, facts.environment, facts.authors, facts.protection, seconds)
        for p in reviewers
    ]
    if counted := [person.login for person, denial in zip(reviewers, denials, strict=True) if not denial]:
        return counted
    return Refused(Objection.DENIED, denials[0]) if denials else Refused(Objection.NO_REVIEW)
