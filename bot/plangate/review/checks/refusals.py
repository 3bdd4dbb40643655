"""Why a request or an apply was refused, and what to do about it."""

from collections.abc import Sequence

from plangate.config.rules import Environment
from plangate.policy.access import Act, Denial, Lack
from plangate.policy.approval import Objection, Refused
from plangate.policy.before_merge import Unmet, Want
from plangate.policy.commands import Verb
from plangate.review.checks.check import name, names, people
from plangate.source.root import Root

_DOING = {
    Act.PLAN: "ask for a plan of",
    Act.ACKNOWLEDGE: "acknowledge changes to",
    Act.WAIVE: "decide on policy denials in",
    Act.APPLY: "apply",
    Act.DISCARD: "discard a plan of",
    Act.UNLOCK: "unlock",
    Act.OVERRIDE: "override",
    Act.REVIEW: "approve an apply of",
}


def denied(denial: Denial) -> str:
    reason = {
        Lack.WRITE: "that needs write permission on this repository",
        Lack.ADMIN: "that is left to the repository's admins",
        Lack.LISTED: f"that is left to {people(denial.allowed, 'or')}"
        if denial.allowed
        else "the default branch's settings name no `policy_owners`",
        Lack.DISTANCE: "an author of the change may not approve it, so someone else must",
    }[denial.lack]
    what = name(denial.environment) if denial.environment else "this pull request"
    return f"{people([denial.login])} may not {_DOING[denial.act]} {what}: {reason}."


def too_late(login: str, verb: Verb, why: str) -> str:
    return f"The {verb} request from {people([login])} did nothing: {why}."


OLD_COMMIT = "it was made before the current commit's plan was shown. Look at the checks, then ask again"
CLOSED = (
    "this pull request is not open into the default branch. "
    "Once it is merged, the buttons are on the apply check of the merge commit"
)
NO_DESTRUCTION = "the plan that was shown has nothing to acknowledge"
NO_DENIAL = "the plan that was shown has no denial left to waive"
NO_WAIVER = "no current plan has a waiver"
PULL_MOVED = "The pull request has changed since this apply was asked for."
NO_LOCKS = "this pull request holds no locks"
NOTHING_TO_CANCEL = "no plan is running, and no apply is waiting"
ARGUMENTS_AFTER_MERGE = (
    "`-target`, `-replace` and `-destroy` need `apply: before_merge`, "
    "since a release plans the merged commit afresh"
)
OLD_RELEASE = "a newer release has taken this one's place. Use the apply check of the newest commit"
RELEASE_ENDED = "this release has ended"
RELEASE_BEGUN = "the apply has begun"
NOT_WAITING = "this plan is not waiting for that"


def no_such_root(roots: Sequence[Root]) -> str:
    changed = names(root.name for root in roots) or "none"
    return f"it selects no root that this pull request changes. Those are: {changed}"


def old_plan(login: str, roots: Sequence[str]) -> str:
    return (
        f"{people([login])} has not waived {names(roots)}: the plan that was shown is no longer current. "
        "Read the new one, then ask again."
    )


def beyond_policy_sets(login: str, roots: Sequence[str], sets: Sequence[str]) -> str:
    return (
        f"{people([login])} has not waived {names(roots)}: a waiver is for all of a plan's denials, and some "
        f"may not come from {names(sets, 'or')}. Name every directory in `policies`, or the Rego package of "
        "every denial, or leave out `--policy-set`."
    )


def unmet(login: str, needs: Sequence[Unmet]) -> str:
    if all(each.want in (Want.LATER_WAVE, Want.MOCKED) for each in needs):
        return " ".join(map(need, needs))
    return " ".join([f"The apply request from {people([login])} did nothing.", *map(need, needs)])


def need(unmet: Unmet) -> str:
    these = names(unmet.names)
    return {
        Want.NOT_BEFORE_MERGE: "Without `apply: before_merge`, nothing is applied from a pull request.",
        Want.NOTHING_TO_APPLY: "There is nothing to apply.",
        Want.NOT_SHOWN: f"The plan of {these} was not shown yet. Read it, then ask again.",
        Want.TOO_OLD: f"The plan of {these} is older than `plan_max_age`. Ask again on the next one.",
        Want.BLOCKED: f"The `plangate` check names what must first be cleared for {these}.",
        Want.UNDER_WAY: f"An apply of {these} is under way already.",
        Want.DRAFT: "The pull request is a draft.",
        Want.REVIEWS: "The branch's required reviews have not been given.",
        Want.CHECKS: f"These required checks have not passed: {these}.",
        Want.LATER_WAVE: f"{these} must wait for `depends_on` or `after`. Ask again after that.",
        Want.MOCKED: f"The plan of {these} is made on mock outputs, and is never applied.",
    }[unmet.want]


def refused(refusal: Refused, environment: Environment) -> str:
    github_environment = name(environment.applies_under or environment.name)
    if refusal.denial:
        return denied(refusal.denial)
    return {
        Objection.NO_ENVIRONMENT: (
            f"The GitHub environment {github_environment} does not exist, "
            "and GitHub would create it unprotected. "
            "An admin can add it, with required reviewers, under Settings, Environments."
        ),
        Objection.SETTINGS_CHANGED: f"The settings of {name(environment.name)} have changed since this plan.",
        Objection.NOT_READY: " ".join(refusal.reasons),
        Objection.NO_BUTTON: "Nobody has pressed **Apply** for this plan.",
        Objection.NO_REVIEW: (
            f"No required reviewer of {github_environment} approved this run. "
            "An admin's bypass starts the job, but is not an approval."
        ),
    }[refusal.objection]


RULE_PLAN = "This is a plan that plangate asked for."
RULE_APPROVED = "This run applies a saved plan that plangate has cleared."
RULE_OVER = "plangate no longer wants this run. Press Re-plan on its check for a new one."
RULE_OTHER = (
    "plangate did not start this run. To let other workflows use this environment, set `other_workflows: "
    "allow`."
)
RULE_OTHER_BUSY = "plangate did not start this run, and a release to this environment is under way."
RULE_OTHER_ALLOWED = "The settings allow other workflows here, and no release is under way."
