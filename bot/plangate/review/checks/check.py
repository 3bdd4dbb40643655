"""A check run as the bot wants it, and the pieces that its texts share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from msgspec import structs

from plangate.policy.commands import Verb
from plangate.policy.offer import Offer
from plangate.review.markdown import clip, code, fence, link, names
from plangate.review.output import MAX_TEXT_BYTES, Output

GATE = "plangate"
WORKFLOW_PATH = ".github/workflows/plangate.yml"

# None is still running, and GitHub shows no buttons then.
Conclusion = Literal["success", "failure", "action_required", "cancelled", "neutral"] | None

_NAME_BYTES = 100


@dataclass(frozen=True)
class Button:
    identifier: Verb
    label: str
    description: str


ACKNOWLEDGE = Button(Verb.ACKNOWLEDGE, "Acknowledge", "Accept the changes shown")
WAIVE = Button(Verb.WAIVE, "Waive", "Waive the policy denials of this plan")
REPLAN = Button(Verb.PLAN, "Re-plan", "Plan again against today's state")
PLAN = Button(Verb.PLAN, "Plan", "Run this commit's code to plan it")
APPLY = Button(Verb.APPLY, "Apply", "Apply exactly the plan shown")
DISCARD = Button(Verb.DISCARD, "Discard", "Drop this plan without applying it")
STATE_IS_BACK = Button(Verb.STATE_IS_BACK, "State is back", "The state is pushed, so plan again")


@dataclass(frozen=True, kw_only=True)
class Check:
    conclusion: Conclusion
    output: Output
    offer: Offer
    buttons: tuple[Button, ...] = ()
    details_url: str | None = None


def with_page(check: Check, label: str, url: str) -> Check:
    """The check leads to its page. The run that it would lead to otherwise stays one click away."""
    links = [link(label, url), *([link("Open the run", check.details_url)] if check.details_url else [])]
    summary = paragraphs(check.output.summary, " · ".join(links))
    fits = len(summary.encode()) <= MAX_TEXT_BYTES
    output = structs.replace(check.output, summary=summary) if fits else check.output
    return replace(check, output=output, details_url=url)


def plan_check_name(environment: str) -> str:
    return f"{GATE} / plan {environment}"


def apply_check_name(environment: str, slot: int = 1) -> str:
    return f"{GATE} / apply {environment}" + (f" ({slot})" if slot > 1 else "")


def abandoned(commit: str, why: str) -> Check:
    output = Output(title="No longer needed", summary=why)
    return Check(conclusion="cancelled", output=output, offer=Offer(commit=commit))


def stalled(title: str, commit: str, error: str, *buttons: Button) -> Check:
    """For passes that keep failing."""
    advice = "It keeps trying. If this lasts, tell whoever runs plangate."
    output = Output(title=title, summary=paragraphs(advice, fence(clip(error, 4000))))
    return Check(conclusion="failure", output=output, offer=Offer(commit=commit), buttons=buttons)


def unfinished(commit: str, error: str) -> Check:
    return stalled("plangate cannot finish this check", commit, error)


def name(text: str) -> str:
    return code(clip(text, _NAME_BYTES))


def people(logins: Iterable[str], conjunction: str = "and") -> str:
    """As code, because an edited comment should not notify them all again."""
    return names((f"@{login}" for login in logins), conjunction)


def bullets(lines: Sequence[str], max_bytes: int) -> str:
    shown: list[str] = []
    for line in lines:
        max_bytes -= len(line.encode()) + 3
        if max_bytes < 30:
            shown.append(f"… and {len(lines) - len(shown):,} more")
            break
        shown.append(line)
    return "\n".join(f"- {line}" for line in shown)


def paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


def notes(notices: Sequence[str]) -> str:
    """The latest refusals. A button gives no other answer to whoever pressed it."""
    latest = list(dict.fromkeys(reversed(notices)))[:3]
    return paragraphs(*(f"> [!WARNING]\n> {notice}" for notice in latest if len(notice.encode()) < 2000))
