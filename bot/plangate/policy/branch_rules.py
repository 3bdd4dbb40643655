"""Whether a pull request meets the rules of its base branch.

GitHub enforces these rules only at the merge, so an apply that comes before the merge has to check them here.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from plangate.policy.commands import MergeMethod

_METHODS: tuple[MergeMethod, ...] = ("merge", "squash", "rebase")
_PASSING = ("success", "neutral", "skipped")


@dataclass(frozen=True, kw_only=True)
class Readiness:
    """What the branch's own rules say of the pull request."""

    draft: bool
    lacks_reviews: bool
    # The required checks, besides the gate, that have not passed.
    unpassed: tuple[str, ...]


@dataclass(frozen=True)
class TeamRule:
    team_id: int
    patterns: tuple[str, ...]
    approvals: int


@dataclass(frozen=True, kw_only=True)
class ReviewRules:
    """The strictest of each setting, over all rulesets that cover the branch."""

    approvals: int = 0
    dismiss_stale: bool = False
    last_push: bool = False
    teams: tuple[TeamRule, ...] = ()


@dataclass(frozen=True)
class Review:
    login: str
    state: str
    commit: str | None


@dataclass(frozen=True, kw_only=True)
class ReviewFacts:
    head: str
    # GitHub's `reviewDecision`. It can be None although a ruleset asks for reviews.
    decision: str | None = None
    # The whole history, oldest first.
    reviews: Sequence[Review] = ()
    writers: Collection[str] = ()


@dataclass(frozen=True)
class RequiredCheck:
    name: str
    # The App that has to report it, or None when any source will do.
    app: int | None = None


@dataclass(frozen=True)
class CheckResult:
    """A check run, or a commit status if it has no `run_id`."""

    name: str
    outcome: str | None
    run_id: int | None = None
    app: int | None = None


def approvals_to_count(rules: ReviewRules, decision: str | None) -> int:
    """It is 0 when the reviews need not be read, because GitHub's decision settles the matter."""
    if decision not in (None, "APPROVED"):
        return 0
    return max([rules.approvals, *(team.approvals for team in rules.teams if decision is None)])


def verdicts(reviews: Iterable[Review]) -> list[Review]:
    """Each person's latest review that is more than a comment."""
    return list({each.login: each for each in reviews if each.state not in ("COMMENTED", "PENDING")}.values())


def lacks_reviews(rules: ReviewRules, facts: ReviewFacts) -> bool:
    if facts.decision not in (None, "APPROVED"):
        return True
    fresh = rules.dismiss_stale or rules.last_push
    counted = [each for each in verdicts(facts.reviews) if each.login in facts.writers]
    approvals = [
        each for each in counted if each.state == "APPROVED" and (each.commit == facts.head or not fresh)
    ]
    rejected = any(each.state == "CHANGES_REQUESTED" for each in counted)
    return rejected or len(approvals) < approvals_to_count(rules, facts.decision)


def unpassed(required: Iterable[RequiredCheck], results: Sequence[CheckResult]) -> tuple[str, ...]:
    return tuple(sorted({check.name for check in required if not _has_passed(check, results)}))


def _has_passed(check: RequiredCheck, results: Sequence[CheckResult]) -> bool:
    """Of check runs the newest decides. A commit status of the same name has to pass as well."""
    named = [each for each in results if each.name == check.name]
    runs = {each.run_id: each for each in named if each.run_id is not None and check.app in (None, each.app)}
    deciding = [each for each in named if each.run_id is None] + ([runs[max(runs)]] if runs else [])
    return bool(deciding) and all(each.outcome in _PASSING for each in deciding)


def merge_method(allowed: Iterable[Collection[str]], *, linear_history: bool) -> MergeMethod:
    """The first method that the repository's list and each ruleset's allow.

    If there is none, it is a merge commit, so that GitHub's refusal tells the user what is wrong.
    """
    usable = set[str](_METHODS).intersection(*allowed) - ({"merge"} if linear_history else set())
    return next((method for method in _METHODS if method in usable), "merge")
