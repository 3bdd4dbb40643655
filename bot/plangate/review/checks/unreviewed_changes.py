"""The changes of a release that no pull request showed, each under its reason."""

from collections import defaultdict
from typing import assert_never

from plangate.policy.reasons import Cause, Why
from plangate.review.checks.check import bullets, paragraphs, people
from plangate.review.checks.phrases import change_line
from plangate.review.checks.release_view import ReleaseView
from plangate.review.markdown import names, plural

_MAX_BYTES = 10_000
_MOST_GROUPS = 8
_MOST_CAUSES = 4
_MOST_PULLS = 10


def unreviewed(view: ReleaseView) -> str:
    groups: dict[tuple[Cause, ...], list[str]] = defaultdict(list)
    for plan in view.changing:
        root = plan.root.name
        causes = dict.fromkeys(view.release.unreviewed.get(root, ()), tuple[Cause, ...]())
        for each in view.release.reasons.get(root, ()):
            causes |= dict.fromkeys(each.digests, each.causes)
        for change in plan.changes if causes else ():
            if change.digest in causes:
                groups[causes[change.digest]].append(change_line(root, change))
    if not groups:
        return ""
    every = list(groups.items())
    shown = [(_heading(causes), lines) for causes, lines in every[:_MOST_GROUPS]]
    if rest := [line for _, lines in every[_MOST_GROUPS:] for line in lines]:
        shown.append(("For other reasons:", rest))
    return paragraphs(
        f"**{plural(sum(map(len, groups.values())), 'change')} that no pull request showed.**",
        *(paragraphs(heading, bullets(lines, _MAX_BYTES // len(shown))) for heading, lines in shown),
    )


def _heading(causes: tuple[Cause, ...]) -> str:
    if not causes:
        return "**The reason is unknown.** Nothing in plangate's records explains this."
    lead = ["The records allow more than one reason."] * (len(causes) > 1)
    return " ".join([*lead, *map(_sentence, causes[:_MOST_CAUSES])])


def _sentence(cause: Cause) -> str:
    pulls = ", ".join(f"#{number}" for number in cause.pulls[-_MOST_PULLS:])
    match cause.why:
        case Why.ASKED:
            return f"**A replacement** that {people(cause.names)} asked for with `-replace`."
        case Why.LEFT_OVER:
            return (
                "**Left over from a failed apply**, or a partial one, which was to change the same address."
            )
        case Why.DRIFT:
            return "**Drift.** Something outside the repository has changed."
        case Why.BEFORE_INSTALL:
            return (
                "**From before plangate was installed**, or done by hand since. The root's code is as it was "
                "then, and plangate has never applied it."
            )
        case Why.APPLY_NEVER:
            return "**From a time of `apply: never`**, or since. The root was changed and not applied."
        case Why.LOST:
            return (
                "**plangate has lost its records of this repository.** It does not know what was applied, "
                "reviewed, turned down or held. Check that nobody has refused this, or frozen the root."
            )
        case Why.RESTORED:
            return "**A restore of plangate's database.** No review from before it counts."
        case Why.DIRECT_PUSH:
            return "**A direct push.** A commit changed the root outside the pull requests that plangate saw."
        case Why.ABANDONED:
            return f"**The way back from {pulls}**, which was applied and has not been merged."
        case Why.INTERACTION:
            return f"**Pull requests that interact:** {pulls}. No plan had them all together."
        case Why.DEPENDENCY:
            return (
                f"**A dependency's new outputs.** This root depends on {names(cause.names)}, applied since."
            )
        case Why.OVERRIDDEN:
            return f"**An overridden gate.** {people(cause.names)} opened it for {pulls}."
        case Why.PAST_THE_GATE:
            return f"**A merge past the gate.** {pulls} had not passed it."
        case Why.STAND_INS:
            return f"**A preview.** {pulls} was planned on stand-ins or mock outputs, not on the real values."
        case _:
            assert_never(cause.why)
