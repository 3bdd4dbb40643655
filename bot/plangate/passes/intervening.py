"""Carrying out a `hold`, `release` or `force-unlock`, and saying what came of it."""

from plangate.policy.interventions import Order, intervene
from plangate.policy.lookups import Lookups
from plangate.policy.releases.environments import Tip
from plangate.policy.snapshot import Snapshot
from plangate.review.checks import intervention_replies as wording


def carry_out(snapshot: Snapshot, order: Order, tip: Tip, url: str, lookups: Lookups) -> tuple[bool, str]:
    """Gives whether any of it was done, and the answer. `url` is the repository's."""
    outcome = intervene(snapshot, order, tip, lookups)
    if reasons := wording.why_not(order, outcome, tip):
        snapshot.audit("refuse", order.login, reasons=reasons, command=order.command, run=order.run)
    return outcome.accepted, wording.answer(order, outcome, tip, url)
