"""The check that appears on the default branch only when the bot cannot follow it."""

from plangate.policy.commands import Verb
from plangate.policy.offer import Offer
from plangate.review.checks.check import GATE, Button, Check, stalled
from plangate.review.output import Output

CHECK = f"{GATE} / default branch"
_RETRY = Button(Verb.PLAN, "Try again", "Read this commit again now")


def broken(commit: str, error: str) -> Check:
    return stalled("plangate cannot read this commit, so releases wait", commit, error, _RETRY)


def recovered(commit: str) -> Check:
    output = Output(title="Working again", summary="plangate has read this commit, and releases go on.")
    return Check(conclusion="success", output=output, offer=Offer(commit=commit))
