"""Answering the clicks on an apply check, and Run workflow."""

from collections.abc import Sequence

from plangate.policy import waivers
from plangate.policy.access import Act, Denial, authorise, listed_for
from plangate.policy.commands import Verb
from plangate.policy.lookups import Lookups
from plangate.policy.objections import Futile, Futility, Refusal
from plangate.policy.records import Release, Request
from plangate.policy.releases import ledger
from plangate.policy.snapshot import Snapshot
from plangate.policy.stages import Stage
from plangate.policy.subject import Kind
from plangate.source.root import Root

_ACTS = {Verb.PLAN: Act.PLAN, Verb.WAIVE: Act.WAIVE, Verb.APPLY: Act.APPLY, Verb.DISCARD: Act.DISCARD}
_AWAITED_IN = {Verb.WAIVE: Stage.NEEDS_WAIVER, Verb.APPLY: Stage.NEEDS_BUTTON}


def answer_clicks(snapshot: Snapshot, lookups: Lookups) -> None:
    for request in snapshot.waiting:
        if not request.offer.release:
            continue
        release = snapshot.release(request.offer.release)
        alike = [
            r for r in snapshot.own_releases if release and r.environment_name == release.environment_name
        ]
        if release is None or release is not alike[-1]:
            snapshot.answer(request, [], Futile(Futility.OLD_RELEASE))
        elif refusal := _refusal(request, release, lookups):
            snapshot.answer(request, [], refusal)
        else:
            _carry_out(snapshot, request, release)
            snapshot.answer(request, request.offer.roots)
        # The answer goes on the check where the button was pressed.
        for shown in [each for each in alike if each.commit == request.offer.commit][-1:]:
            shown.settled = False


def release_by_hand(
    snapshot: Snapshot, roots: Sequence[Root], login: str, run_id: int, lookups: Lookups
) -> Denial | None:
    """Run workflow only asks for plans. The release's own approval decides whether one is applied."""
    environment = roots[0].environment
    denial = authorise(Act.PLAN, lookups.person(login, listed_for(Act.PLAN, environment)), environment)
    about = snapshot.subject._replace(kind=Kind.RELEASE, key=environment.name)
    snapshot.audit("refuse" if denial else "manual release", login, about, run=run_id)
    if not denial:
        ledger.want(snapshot, environment.name, [root.name for root in roots])
    return denial


def _refusal(request: Request, release: Release, lookups: Lookups) -> Refusal | None:
    verb = request.command.verb
    act = _ACTS.get(verb, Act.APPLY)
    person = lookups.person(request.login, listed_for(act, release.environment))
    if denial := authorise(act, person, release.environment, release.authors):
        return denial
    if release.stage is Stage.APPLYING:
        return Futile(Futility.RELEASE_BEGUN)
    if not release.stage.active:
        return None if verb is Verb.PLAN and release.holds else Futile(Futility.RELEASE_ENDED)
    if verb not in _ACTS or release.stage is not _AWAITED_IN.get(verb, release.stage):
        return Futile(Futility.NOT_WAITING)
    return None


def _carry_out(snapshot: Snapshot, request: Request, release: Release) -> None:
    verb = request.command.verb
    if verb is Verb.APPLY:
        release.pressed_by = request.login
    elif verb is Verb.WAIVE:
        for plan in snapshot.plans_of(release):
            if plan.needs_waiver:
                waivers.give(snapshot, plan, request)
    elif release.stage.active:
        ledger.move(
            snapshot, release, Stage.REPLACED if verb is Verb.PLAN else Stage.DISCARDED, request.login
        )
    else:
        release.holds = False
