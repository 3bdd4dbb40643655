"""What a branch's rules demand of a pull request, and merging it."""

from typing import Any
from urllib.parse import quote

from plangate.github.api import RepositoryApi
from plangate.github.client import GitHubError
from plangate.github.models import CheckRun, PullRequest
from plangate.policy.before_merge import Readiness
from plangate.policy.commands import MergeMethod
from plangate.review.checks.check import GATE

# Only GraphQL knows of code owners, and tells classic protection to an App that is no administrator.
_STATE = """
query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) { reviewDecision isMergeQueueEnabled isInMergeQueue }
  }
}"""
_ENQUEUE = """
mutation($id: ID!, $head: GitObjectID!) {
  enqueuePullRequest(input: {pullRequestId: $id, expectedHeadOid: $head}) { clientMutationId }
}"""

Json = dict[str, Any]


async def readiness(api: RepositoryApi, pull: PullRequest) -> Readiness:
    rules = await _rules(api, pull)
    return Readiness(
        draft=pull.draft,
        lacks_reviews=await _lacks_reviews(api, pull, rules),
        unpassed=await _unpassed(api, pull, rules),
    )


async def merge(api: RepositoryApi, pull: PullRequest, method: MergeMethod | None) -> None:
    """Merges, or queues, this head and no other."""
    state = await _state(api, pull.number)
    if state["isInMergeQueue"]:
        # By a request whose answer was lost, or by a person.
        return
    if state["isMergeQueueEnabled"]:
        await _graphql(api, _ENQUEUE, id=pull.node_id, head=pull.head.sha)
    else:
        body = {"sha": pull.head.sha, "merge_method": method or await _usual_method(api, pull)}
        await api.client.put(f"{api.base}/pulls/{pull.number}/merge", data=body)


async def is_queued(api: RepositoryApi, number: int) -> bool:
    return bool((await _state(api, number))["isInMergeQueue"])


async def _usual_method(api: RepositoryApi, pull: PullRequest) -> str:
    repository, rules = await api.repository(), await _rules(api, pull)
    allowed = {
        "merge": repository.allow_merge_commit and not _parameters(rules, "required_linear_history"),
        "squash": repository.allow_squash_merge,
        "rebase": repository.allow_rebase_merge,
    }
    lists = [rule.get("allowed_merge_methods", allowed) for rule in _parameters(rules, "pull_request")]
    return next((name for name, ok in allowed.items() if ok and all(name in each for each in lists)), "merge")


async def _lacks_reviews(api: RepositoryApi, pull: PullRequest, rules: list[Json]) -> bool:
    decision = (await _state(api, pull.number))["reviewDecision"]
    if decision not in (None, "APPROVED"):
        return True
    # The decision can be null although a ruleset asks for reviews, so those are counted here.
    demands = _parameters(rules, "pull_request")
    needed = max((_reviews_needed(demand, decision) for demand in demands), default=0)
    if not needed:
        return False
    fresh = any(
        d.get("dismiss_stale_reviews_on_push") or d.get("require_last_push_approval") for d in demands
    )
    reviews = await api.get_all(dict[str, Any], f"/pulls/{pull.number}/reviews")
    latest = {
        r["user"]["login"]: r for r in reviews if r["user"] and r["state"] not in ("COMMENTED", "PENDING")
    }
    counted = [review for login, review in latest.items() if (await api.person(login)).can_write]
    approvals = [
        r for r in counted if r["state"] == "APPROVED" and (r["commit_id"] == pull.head.sha or not fresh)
    ]
    return len(approvals) < needed or any(review["state"] == "CHANGES_REQUESTED" for review in counted)


def _reviews_needed(demand: Json, decision: str | None) -> int:
    named = (
        [each["minimum_approvals"] for each in demand.get("required_reviewers", ())]
        if decision is None
        else []
    )
    return int(max([demand["required_approving_review_count"], *named]))


async def _unpassed(api: RepositoryApi, pull: PullRequest, rules: list[Json]) -> tuple[str, ...]:
    branch = await api.get(dict[str, Any], f"/branches/{quote(pull.base.ref, safe='')}")
    classic = branch.get("protection", {}).get("required_status_checks", {}).get("checks", ())
    ruled = [
        c for rule in _parameters(rules, "required_status_checks") for c in rule["required_status_checks"]
    ]
    required = {(c["context"], c.get("app_id") or c.get("integration_id") or -1) for c in (*classic, *ruled)}
    required = {(name, app) for name, app in required if name != GATE}
    if not required:
        return ()
    runs = await api.get_all(CheckRun, f"/commits/{pull.head.sha}/check-runs", "check_runs")
    statuses = await api.get_all(dict[str, Any], f"/commits/{pull.head.sha}/status", "statuses")

    def passed(name: str, app: int) -> bool:
        own = [run for run in runs if run.name == name and app in (-1, run.app and run.app.id)]
        results = [max(own, key=lambda run: run.id).conclusion] if own else []
        results += [status["state"] for status in statuses if status["context"] == name]
        return bool(results) and all(result in ("success", "neutral", "skipped") for result in results)

    return tuple(sorted({name for name, app in required if not passed(name, app)}))


async def _rules(api: RepositoryApi, pull: PullRequest) -> list[Json]:
    try:
        return await api.get_all(dict[str, Any], f"/rules/branches/{quote(pull.base.ref, safe='')}")
    except GitHubError as error:
        # A private repository on GitHub's free plan can have no rules, and is told so with a refusal.
        if error.refused and "Upgrade to GitHub" in str(error):
            return []
        raise


def _parameters(rules: list[Json], kind: str) -> list[Json]:
    return [rule.get("parameters", {}) for rule in rules if rule["type"] == kind]


async def _state(api: RepositoryApi, number: int) -> Any:
    owner, _, name = api.name.partition("/")
    return (await _graphql(api, _STATE, owner=owner, name=name, number=number))["repository"]["pullRequest"]


async def _graphql(api: RepositoryApi, query: str, **variables: object) -> Any:
    # Not gidgethub's `graphql`, which would pass by the client's token and rate limits.
    url = api.app.host.api.removesuffix("/v3") + "/graphql"
    answer = await api.client.post(url, data={"query": query, "variables": variables})
    if errors := answer.get("errors"):
        limited = any(error.get("type") == "RATE_LIMITED" for error in errors)
        raise GitHubError("; ".join(error["message"] for error in errors), 422, 60 if limited else None)
    return answer["data"]
