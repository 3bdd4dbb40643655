"""Comparing a release's plans with the final plans of the pull requests that it carries."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from plangate.policy import waivers
from plangate.policy.access import Act, authorise, listed_for
from plangate.policy.lookups import Lookups
from plangate.policy.plan import Plan, Waiver
from plangate.policy.records import Included, Release
from plangate.policy.snapshot import Snapshot


def match_reviews(snapshot: Snapshot, release: Release, lookups: Lookups) -> None:
    plans = {plan.root.name: plan for plan in snapshot.plans_of(release)}
    reviews = [(each, snapshot.pulls[each.pull]) for each in snapshot.reviews if each.root in plans]
    merges = {pull.merge_commit for _, pull in reviews if pull.merge_commit}
    contained = lookups.contained(release.commit, merges)

    reviewed: dict[str, set[str]] = defaultdict(set)
    waived: dict[str, list[Waiver]] = defaultdict(list)
    included: dict[int, Included] = {}
    for review, pull in sorted(reviews, key=lambda each: each[0].pull):
        if pull.merge_commit in contained:
            by = included[pull.number].acknowledged_by if pull.number in included else ()
            # The review of an earlier head says nothing of what was merged.
            if review.head == pull.head:
                reviewed[review.root].update(review.digests)
                waived[review.root] += filter(None, [review.waiver])
                by = tuple(dict.fromkeys([*by, *review.acknowledged_by]))
            included[pull.number] = Included(number=pull.number, author=pull.author, acknowledged_by=by)
    release.included = list(included.values())
    release.unreviewed = unreviewed(list(plans.values()), reviewed)
    for name, plan in plans.items():
        valid = (each for each in waived[name] if _still_counts(each, release, lookups))
        if plan.needs_waiver and (waiver := plan.inherits(valid)):
            waivers.attach(snapshot, plan, waiver, "waiver inherited")


def unreviewed(plans: Sequence[Plan], reviewed: Mapping[str, Collection[str]]) -> dict[str, list[str]]:
    """By root, the digests of the changes that no pull request showed."""
    found = {
        plan.root.name: [c.digest for c in plan.changes if c.digest not in reviewed.get(plan.root.name, ())]
        for plan in plans
    }
    return {root: digests for root, digests in found.items() if digests}


def _still_counts(waiver: Waiver, release: Release, lookups: Lookups) -> bool:
    """The claim would refuse a waiver from someone who could not give one now."""
    giver = lookups.person(waiver.login, listed_for(Act.WAIVE, release.environment))
    return not authorise(Act.WAIVE, giver, release.environment, release.authors)
