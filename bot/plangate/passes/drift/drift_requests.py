"""Answering the clicks on a drift check."""

from collections.abc import Mapping

from plangate.config.rules import Environment
from plangate.passes.context import Visit
from plangate.passes.releases import ledger
from plangate.policy.access import Act, authorise, listed_for
from plangate.policy.commands import Verb
from plangate.policy.drift import can_put_back
from plangate.policy.offer import Shown
from plangate.review.checks import drift_check as wording
from plangate.review.checks import refusals
from plangate.source.root import Root
from plangate.store import drift
from plangate.store.records import Records
from plangate.store.tables import RequestRow


async def answer(visit: Visit, environment: Environment | None, roots: Mapping[str, Root], tip: str) -> None:
    """Both buttons only ask for plans. The release's own approval decides whether one is applied."""
    async with visit.records() as records:
        waiting = await records.unanswered(visit.subject)
    for request in waiting:
        granted: list[Shown] = []
        if environment is None:
            refusal: str | None = refusals.too_late(request.login, request.command.verb, wording.NOT_CHECKED)
        else:
            person = await visit.api.person(request.login, listed_for(Act.PLAN, environment))
            denial = authorise(Act.PLAN, person, environment)
            refusal = refusals.denied(denial) if denial else None
        async with visit.records() as records:
            if not refusal and request.command.verb is Verb.PUT_BACK:
                if not (granted := await _put_back(records, request, roots, tip)):
                    refusal = refusals.too_late(request.login, Verb.PUT_BACK, wording.NOTHING_TO_PUT_BACK)
            elif not refusal:
                (await drift.get(records, visit.subject)).asked = True
            await records.answer(request, granted, [refusal] if refusal else [])


async def _put_back(
    records: Records, request: RequestRow, roots: Mapping[str, Root], tip: str
) -> list[Shown]:
    """Of the roots that the check showed, those that still need it."""
    environment, findings = request.subject.key, (await drift.get(records, request.subject)).findings
    states = await drift.root_states(records, environment, roots, tip)
    ready = {name for name in states if name in findings and can_put_back(findings[name], states[name])}
    if granted := [shown for shown in request.offer.roots if shown.root in ready]:
        await ledger.want(records, environment, [shown.root for shown in granted])
    return granted
