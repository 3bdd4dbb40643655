"""Two authors together count as one person who is no author."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from plangate.config.rules import Environment
from plangate.policy.access import Act, Denial, Lack, Person, authorise
from plangate.policy.commands import Verb
from plangate.policy.offer import Shown
from plangate.policy.records import Request
from plangate.policy.snapshot import Snapshot


def authorise_request(
    snapshot: Snapshot,
    request: Request,
    act: Act,
    person: Person,
    environment: Environment,
    authors: Collection[str],
    wanted: Sequence[Shown],
) -> Denial | None:
    """Authorises a request, counting the earlier ones of other authors.

    It notes on the request who seconded it, or else what a second author could still complete.
    """
    alone = authorise(act, person, environment, authors)
    if alone is None or alone.lack is not Lack.DISTANCE:
        return alone
    # Once another root has dropped out of a release, an earlier press of Apply no longer counts (R7).
    alike = [each for each in snapshot.requests if each.offer.missing == request.offer.missing]
    others = set(seconds(alike, request.command.verb, wanted)) - {person.login}
    denial = authorise(act, person, environment, authors, seconds=others)
    if denial:
        request.halves = [*request.halves, *wanted]
    request.seconded_by = sorted({*request.seconded_by, *others})
    return denial


def seconds(requests: Iterable[Request], verb: Verb, wanted: Sequence[Shown]) -> list[str]:
    """Gives the logins that have asked for all of this, and were granted it or refused only as authors."""
    asked: dict[str, set[object]] = defaultdict(set)
    for each in requests:
        if each.command.verb is verb:
            asked[each.login] |= _covered(verb, [*each.halves, *each.granted])
        elif (verb, each.command.verb) == (Verb.WAIVE, Verb.UNWAIVE):
            # Otherwise an author could bring a waiver back alone, in the name of whoever withdrew it.
            for covered in asked.values():
                covered -= _covered(verb, each.granted)
    needed = _covered(verb, wanted)
    return sorted(login for login, covered in asked.items() if needed and needed <= covered)


def _covered(verb: Verb, shown: Collection[Shown]) -> set[object]:
    """An acknowledgement is for changes, whichever plan showed them. The rest are for one plan."""
    if verb is Verb.ACKNOWLEDGE:
        return {(each.root, each.rules_of, digest) for each in shown for digest in each.destructive}
    return {each.plan for each in shown}
