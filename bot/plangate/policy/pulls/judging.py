"""All that is decided in one pass over a pull request."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from plangate.policy import gate
from plangate.policy.blocks import Block
from plangate.policy.commands import Verb
from plangate.policy.gate import Override, Verdict
from plangate.policy.lookups import Lookups
from plangate.policy.plan import PASS_SECONDS, passed_with
from plangate.policy.pull_records import Pull, Review
from plangate.policy.pulls import advice, early_apply, first_day, pacing, planning, previews, pull_answers
from plangate.policy.pulls.authorship import note_pushers
from plangate.policy.pulls.candidate import Candidate
from plangate.policy.records import RECHECK_SECONDS
from plangate.policy.releases import progress
from plangate.policy.releases.release_answers import answer_clicks
from plangate.policy.snapshot import Snapshot
from plangate.policy.subject import Kind
from plangate.terraform.outputs import PlannedOutputs, digest


@dataclass(frozen=True, kw_only=True)
class PullState:
    """A pull request as GitHub has it now."""

    number: int
    author: str
    head: str
    open: bool
    # Its base, unless merging it ends on the default branch.
    advice_on: str | None = None
    stacked: bool = False
    # No webhook has spoken of it.
    unheard: bool = False
    merge_commit: str | None = None
    author_is_bot: bool = False
    from_fork: bool = False


def remember(snapshot: Snapshot, state: PullState) -> Pull:
    new = Pull(
        repository=snapshot.repository.id, number=state.number, author=state.author, head="", open=False
    )
    pull = snapshot.pulls.setdefault(state.number, new)
    # A merge is final, whatever an answer that was fetched before it says.
    if pull.merge_commit is None:
        # A stack's member ends on the default branch, though once merged it may show only its own base.
        advice_on = None if state.merge_commit and pull.is_gated else state.advice_on
        if (pull.head, pull.open, pull.advice_on) != (state.head, state.open, advice_on):
            pull.base, pull.moved_at, pull.outdated_at = None, snapshot.now, None
            untouched = state.unheard and pull.head in ("", state.head) and (pull.is_old or not pull.open)
            pull.is_old = untouched and first_day.may_be_old(snapshot, state.number)
        pull.head, pull.open, pull.advice_on = state.head, state.open, advice_on
        pull.merge_commit = state.merge_commit
    return pull


def judge(
    snapshot: Snapshot, state: PullState, tip: str, candidate: Candidate | None, lookups: Lookups
) -> Verdict | None:
    """A pull request that is merged or closed gets no verdict."""
    pull = remember(snapshot, state)
    candidate = candidate if pull.open else None
    if snapshot.repository.tip != tip:
        snapshot.wake(Kind.REPOSITORY)
    note_pushers(snapshot, pull, candidate, lookups)
    if candidate:
        planning.drop_retargeted(snapshot, candidate)
    answer_clicks(snapshot, lookups)
    pull_answers.answer_requests(snapshot, candidate and previews.with_readers(snapshot, candidate), lookups)
    early_apply.follow_pull(snapshot, candidate if pull.is_gated else None)
    for release in snapshot.open_releases:
        progress.advance(snapshot, release, {}, lookups)
    if not pull.is_gated:
        _let_go(snapshot, pull)
    if candidate is None:
        planning.drop_all(snapshot)
        pacing.end_turn(snapshot, pull, None)
        return None

    first_day.note_age(snapshot, pull, candidate)
    candidate = previews.with_readers(snapshot, candidate)
    read = {name for root in candidate.to_plan.values() for name in root.depends_on}
    read |= {each.root for root in candidate.to_plan.values() for each in root.reads}
    roots = planning.root_facts(snapshot, candidate, lookups, _plan(snapshot, pull, candidate, lookups))
    pull.base, pull.roots = tip, [*candidate.roots, *sorted(read - candidate.roots.keys())]
    override = pull_answers.override_in_force(snapshot, candidate.head)
    verdict = gate.decide(
        roots, candidate.obstacles, override, planning.edit_facts(snapshot, candidate, lookups)
    )
    snapshot.timers += [
        snapshot.now + RECHECK_SECONDS,
        *(f.plan.created_at + PASS_SECONDS + 1 for f in roots if f.plan),
    ]
    set_up = first_day.is_set_up(snapshot, candidate.has_workflow)
    verdict = replace(verdict, unread=candidate.unread, set_up=set_up, quiet=pull.is_old)
    pacing.end_turn(snapshot, pull, verdict)
    if candidate.advice:
        return advice.as_advice(verdict, candidate)
    verdict = replace(
        verdict,
        left_to_queue=pacing.is_left_to_queue(pull, verdict, lookups),
        noteworthy=not state.unheard,
        uncompared=first_day.uncompared(snapshot, candidate, verdict),
    )
    pull.passed |= verdict.conclusion == "success"
    if set_up:
        _record_reviews(snapshot, candidate, verdict)
    return verdict


def judge_unreadable(snapshot: Snapshot, head: str, lookups: Lookups) -> Override | None:
    """While the pull request's passes keep failing, only an admin's override can open its gate."""
    for request in snapshot.waiting:
        if (request.command.trigger, request.command.verb) == ("plangate", Verb.OVERRIDE):
            pull_answers.answer_override(snapshot, request, head, lookups)
    return pull_answers.override_in_force(snapshot, head)


def _plan(snapshot: Snapshot, pull: Pull, candidate: Candidate, lookups: Lookups) -> Mapping[str, Block]:
    """Retires stale plans and asks for new ones. Gives, by root, why one was not asked for."""
    stale = planning.retire_stale(snapshot, candidate)
    needed = planning.needs(snapshot, candidate, lookups)
    asked = any(root.name in needed.owed for root in needed.roots)
    pull.asked_at = snapshot.now if asked else pull.asked_at
    if needed.roots:
        moved = pull.base != candidate.tip
        overtaken = moved or any(planning.was_overtaken(snapshot, candidate, plan) for plan in stale)
        pacing.note_outdated(snapshot, pull, lookups, wanted=asked or pull.base is None, overtaken=overtaken)
    else:
        pull.outdated_at = None
    if pull.outdated_at is not None:
        return {**needed.hindrances, **{root.name: Block.OUT_OF_DATE for root in needed.roots}}
    planning.ask(snapshot, candidate, needed, lookups)
    return needed.hindrances


def _let_go(snapshot: Snapshot, pull: Pull) -> None:
    """Drops the locks, and the reviews that no release will need. An apply that has begun goes on."""
    # While one of its roots is still to be released, that must learn which of the others have left (R7).
    pending = snapshot.pending_reviews
    snapshot.reviews = [each for each in snapshot.reviews if pending and (each.left or not each.spent)]
    locked = snapshot.locked_by([pull.number])
    if locked and not any(standing.applying for standing in locked):
        # The repository's pass frees the locks, together with its move to the tip that has the merge.
        snapshot.wake(Kind.REPOSITORY)


def _record_reviews(snapshot: Snapshot, candidate: Candidate, verdict: Verdict) -> None:
    """Records what was shown for each root, so that the merge queue and the release can compare with it.

    Only a new head takes a review away, because a pass that races the merge finds no roots.
    """
    head, [number] = candidate.head, candidate.pulls
    reviews = {r.root: r for r in snapshot.reviews if r.head in ("", head) or r.root in candidate.roots}
    held = {each.root.name for each in verdict.obstacles if each.root}
    for facts in verdict.roots:
        name, plan = facts.root.name, facts.plan
        if name not in reviews:
            reviews[name] = Review(repository=snapshot.repository.id, pull=number, root=name, head="")
        review = reviews[name]
        review.spent = facts.selected.deleted or facts.settled or facts.root.environment.apply == "never"
        # While a plan is made again for the same head, the last one's review stands.
        if review.head != head or facts.selected.deleted or facts.settled or (plan and plan.report):
            review.head, review.digests, review.listing = head, facts.reviewed, facts.listing
            review.changed = bool(plan and plan.has_changes)
            review.acknowledged_by = [] if plan and plan.is_tentative else facts.acknowledged_by
            review.previewed_on = digest(plan.upcoming) if plan else ""
            review.outputs = plan.outputs if plan else PlannedOutputs()
            review.waiver = plan.waiver if plan else None
        passed = verdict.conclusion == "success" or (verdict.left_to_queue and name not in held)
        review.passed_inputs = passed_with(facts.root) if passed else None
        review.epoch = snapshot.standing(name).epoch
    snapshot.reviews = list(reviews.values())
