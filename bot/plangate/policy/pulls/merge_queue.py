"""The verdict on an entry of the merge queue."""

from collections import defaultdict

from plangate.policy import gate
from plangate.policy.gate import Verdict
from plangate.policy.lookups import Lookups
from plangate.policy.plan import Waiver, passed_with
from plangate.policy.pull_records import Review
from plangate.policy.pulls import planning, previews
from plangate.policy.pulls.candidate import Candidate
from plangate.policy.snapshot import Snapshot
from plangate.source.root import Root
from plangate.terraform.outputs import PlannedOutputs, Upcoming, digest


def judge_entry(snapshot: Snapshot, candidate: Candidate, lookups: Lookups) -> Verdict:
    passed: dict[str, list[Review]] = defaultdict(list)
    reviewed: dict[str, list[Review]] = defaultdict(list)
    waivers: dict[str, list[Waiver]] = defaultdict(list)
    for review in snapshot.reviews:
        pull = snapshot.pulls[review.pull]
        if review.head == pull.head and (pull.number in candidate.pulls or pull.merge_commit):
            reviewed[review.root].append(review)
            waivers[review.root] += filter(None, [review.waiver])
            passed[review.root] += [review] * (pull.number in candidate.pulls)
    # These roots passed with the very same inputs, policies and outputs to read, so they need no new plan.
    vouched: set[str] = set()

    def vouch(root: Root, upcoming: tuple[Upcoming, ...]) -> PlannedOutputs | None:
        standing = snapshot.standing(root.name)
        same = standing.epoch, passed_with(root), digest(upcoming)
        for review in () if standing.applying else passed[root.name]:
            if review.outputs and (review.epoch, review.passed_inputs, review.previewed_on) == same:
                vouched.add(root.name)
                return review.outputs
        return None

    candidate = previews.with_readers(snapshot, candidate, vouch)
    for each in (each for each in candidate.selected if each.deleted):
        vouch(each.root, ())
    planning.retire_stale(snapshot, candidate)
    needed = planning.needs(snapshot, candidate, lookups, vouched)
    planning.ask(snapshot, candidate, needed, lookups)
    roots = planning.root_facts(snapshot, candidate, lookups, needed.hindrances, vouched)
    return gate.decide_group(roots, candidate.obstacles, reviewed, waivers)
