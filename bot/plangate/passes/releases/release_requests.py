"""Answering the clicks on an apply check."""

from plangate.passes import waivers
from plangate.passes.context import Visit
from plangate.passes.releases import ledger
from plangate.policy.access import Act, Person, authorise, listed_for
from plangate.policy.commands import Verb
from plangate.policy.release import Stage, needs_waiver
from plangate.review.checks import refusals
from plangate.store.records import Records
from plangate.store.tables import ReleaseRow, RequestRow

_ACTS = {Verb.PLAN: Act.PLAN, Verb.WAIVE: Act.WAIVE, Verb.APPLY: Act.APPLY, Verb.DISCARD: Act.DISCARD}
_AWAITED_IN = {Verb.WAIVE: Stage.NEEDS_WAIVER, Verb.APPLY: Stage.NEEDS_BUTTON}


async def answer(visit: Visit) -> None:
    async with visit.records() as records:
        waiting = [
            (request, await records.find(ReleaseRow, request.offer.release))
            for request in await records.unanswered(visit.subject)
            if request.offer.release
        ]
    for request, release in waiting:
        act = _ACTS.get(request.command.verb, Act.APPLY)
        person = await visit.api.person(
            request.login, listed_for(act, release.environment) if release else ()
        )
        async with visit.records() as records:
            refusal = await _carry_out(records, request, act, person)
            await records.answer(
                request, [] if refusal else request.offer.roots, [refusal] if refusal else []
            )
            # The answer goes on the check where the button was pressed.
            place = {"commit": request.offer.commit, "environment_name": release and release.environment_name}
            if shown := await records.last_release(request.subject, **place):
                shown.settled = False


async def _carry_out(records: Records, request: RequestRow, act: Act, person: Person) -> str | None:
    """Gives the reason for a refusal."""
    verb = request.command.verb
    release = await records.find(ReleaseRow, request.offer.release)
    if not release or release is not await records.last_release(
        request.subject, environment_name=release.environment_name
    ):
        return refusals.too_late(request.login, verb, refusals.OLD_RELEASE)
    if denial := authorise(act, person, release.environment, [pull.author for pull in release.included]):
        return refusals.denied(denial)
    if why := _untimely(verb, release):
        return refusals.too_late(request.login, verb, why)

    if verb is Verb.APPLY:
        release.pressed_by = request.login
    elif verb is Verb.WAIVE:
        for row in await records.release_plans(release.id):
            if needs_waiver(row.plan):
                waivers.give(records, row, request)
    elif release.stage.active:
        await ledger.move(
            records, release, Stage.REPLACED if verb is Verb.PLAN else Stage.DISCARDED, request.login
        )
    else:
        release.holds = False
    return None


def _untimely(verb: Verb, release: ReleaseRow) -> str | None:
    if release.stage is Stage.APPLYING:
        return refusals.RELEASE_BEGUN
    if not release.stage.active:
        return None if verb is Verb.PLAN and release.holds else refusals.RELEASE_ENDED
    if verb not in _ACTS or release.stage is not _AWAITED_IN.get(verb, release.stage):
        return refusals.NOT_WAITING
    return None
