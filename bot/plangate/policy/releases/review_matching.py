"""Comparing a release's plans with the final plans of the pull requests that it carries."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from plangate.policy import waivers
from plangate.policy.access import Act, authorise, listed_for
from plangate.policy.lookups import Lookups
from plangate.policy.plan import Plan, Waiver
from plangate.policy.pull_records import Review, shown_by
from plangate.policy.release_records import Included, Release
from plangate.policy.snapshot import Snapshot


def match_reviews(snapshot: Snapshot, release: Release, lookups: Lookups) -> None:
    plans = {plan.root.name: plan for plan in snapshot.staying(release)}
    by_pull: dict[int, list[Review]] = defaultdict(list)
    # A pull request whose roots have all left still gets a receipt that says so.
    names = {plan.root.name for plan in snapshot.plans_of(release)}
    for review in snapshot.pending_reviews:
        if review.root in names:
            by_pull[review.pull].append(review)
    pulls = [snapshot.pulls[number] for number in sorted(by_pull)]
    contained = lookups.contained(release.commit, {pull.merge_commit or "" for pull in pulls})

    reviewed: dict[str, list[Review]] = defaultdict(list)
    waived: dict[str, list[Waiver]] = defaultdict(list)
    included = []
    for pull in (each for each in pulls if each.merge_commit in contained):
        # The review of an earlier head says nothing of what was merged.
        final = [review for review in by_pull[pull.number] if review.head == pull.head]
        for review in final:
            reviewed[review.root].append(review)
            waived[review.root] += filter(None, [review.waiver])
        shown = [each for each in final if each.root in plans and (each.digests or each.listing)]
        included.append(
            Included(
                number=pull.number,
                author=pull.author,
                pushers=tuple(pull.pushers),
                acknowledged_by=tuple(
                    dict.fromkeys(login for each in final for login in each.acknowledged_by)
                ),
                roots=frozenset(review.root for review in by_pull[pull.number]),
                superseded=bool(shown) and not any(_is_planned(each, plans[each.root]) for each in shown),
            )
        )
    release.included = included
    release.unreviewed = unreviewed(list(plans.values()), reviewed)
    for name, plan in plans.items():
        valid = (each for each in waived[name] if _still_counts(each, release, lookups))
        if plan.needs_waiver and (waiver := plan.inherits(valid)):
            waivers.attach(snapshot, plan, waiver, "waiver inherited")


def unreviewed(plans: Sequence[Plan], reviewed: Mapping[str, Sequence[Review]]) -> dict[str, list[str]]:
    """By root, the digests of the changes that no pull request showed."""
    found = {}
    for plan in plans:
        shown = shown_by(reviewed.get(plan.root.name, ()))
        if digests := [change.digest for change in plan.changes if change.digest not in shown]:
            found[plan.root.name] = digests
    return found


def _is_planned(review: Review, plan: Plan) -> bool:
    """Whether any change that the pull request showed is still in the plan."""
    return not {change.digest for change in plan.changes}.isdisjoint(shown_by([review]))


def _still_counts(waiver: Waiver, release: Release, lookups: Lookups) -> bool:
    """The claim would refuse a waiver from someone who could not give one now."""
    giver = lookups.person(waiver.login, listed_for(Act.WAIVE, release.environment))
    return not authorise(Act.WAIVE, giver, release.environment, release.authors, seconds=waiver.seconded_by)
