"""Putting an apply on record so that the audit can answer alone, when the plan is long gone (P8)."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from plangate.policy.audited import AuditedChange, Fate
from plangate.policy.plan import Plan
from plangate.policy.pull_records import shown_by
from plangate.policy.release_records import Included
from plangate.policy.snapshot import Snapshot
from plangate.terraform.report import Action

# The tool tells when it has completed one of these. It makes the other changes without a word.
_TOLD = (Action.DELETE, Action.REPLACE, Action.UPDATE, Action.CREATE)


def record_apply(snapshot: Snapshot, event: str, plan: Plan, run_id: int) -> None:
    """It is called at the start and at the end. The changes go with the later entry."""
    release = snapshot.release(plan.release)
    pulls = [each for each in release.included if each.carries([plan.root.name])] if release else []
    askers = release.replacers(plan.root.name) if release else []
    entry = snapshot.audit(
        event,
        None,
        release=plan.release,
        root=plan.root.name,
        run=run_id,
        plan=plan.id,
        commit=release and release.commit,
        pulls=[each.number for each in pulls],
        authors=list(dict.fromkeys([*_authors(pulls), *askers])),
        acknowledged_by=sorted({login for each in pulls for login in each.acknowledged_by}),
        waived_by=plan.waiver and plan.waiver.login,
        pressed_by=release and release.pressed_by,
        approved_by=release.approved_by if release else [],
    )
    snapshot.applied[entry] = list(_changes(snapshot, plan, pulls, askers))


def fates(plan: Plan) -> Iterator[Fate]:
    """For each of the plan's changes, no more than the runner's report proves."""
    result = plan.result
    if result is None or result.applied:
        yield from [Fate.DONE if result else Fate.UNKNOWN] * plan.tally.total
        return
    completed, errors = set(result.completed), [d for d in result.diagnostics if d.severity == "error"]
    failed = {each.address for each in errors}
    untouched = plan.nonce is None or (result.lock is not None and not completed)
    changes = plan.changes
    # A deposed object has the live one's address, and masked keys look alike.
    sharing = Counter(change.address for change in changes)
    for change in changes:
        if untouched:
            yield Fate.NOT_DONE
        elif change.address in completed or change.address in failed:
            told = Fate.DONE if change.address in completed else Fate.FAILED
            yield told if sharing[change.address] == 1 else Fate.UNKNOWN
        else:
            # A tool that was killed blames no resource. An error that blames none can be half a replacement.
            doubtful = not any(failed) or (change.action is Action.REPLACE and None in failed)
            yield Fate.UNKNOWN if doubtful or change.action not in _TOLD else Fate.NOT_DONE


def _changes(
    snapshot: Snapshot, plan: Plan, pulls: Sequence[Included], askers: Sequence[str]
) -> Iterator[AuditedChange]:
    shown = {each.number: _shown(snapshot, plan, each.number) for each in pulls}
    acknowledged: dict[tuple[int, str], set[str]] = defaultdict(set)
    for request in snapshot.acknowledgements:
        for digest in (
            d for each in request.granted if each.root == plan.root.name for d in each.destructive
        ):
            acknowledged[request.subject.pulls[0], digest] |= {request.login, *request.seconded_by}
    for change, fate in zip(plan.changes, fates(plan), strict=True):
        if change.action is Action.READ:
            continue
        showing = [each for each in pulls if change.digest in shown[each.number]]
        agreed = {login for each in showing for login in acknowledged[each.number, change.digest]}
        yield AuditedChange(
            address=change.address,
            previous_address=change.previous_address,
            action=change.action,
            deposed=change.deposed is not None,
            outcome=fate,
            pulls=tuple(each.number for each in showing),
            authors=tuple(_authors(showing) or (askers if change.reason == "replace_by_request" else ())),
            acknowledged_by=tuple(sorted(agreed)),
        )


def _shown(snapshot: Snapshot, plan: Plan, number: int) -> set[str]:
    """The digests that a pull request's final plan showed for the root."""
    if number in plan.subject.pulls:
        return {change.digest for change in plan.changes}
    reviews = (each for each in snapshot.reviews if (each.pull, each.root) == (number, plan.root.name))
    return shown_by(each for each in reviews if each.head == snapshot.pulls[number].head)


def _authors(pulls: Iterable[Included]) -> list[str]:
    return list(dict.fromkeys(login for pull in pulls for login in (pull.author, *pull.pushers)))
