"""Messages in Slack's markup, in which names from a repository stay text."""

import re
from collections.abc import Sequence
from typing import assert_never
from urllib.parse import quote, urlsplit

from plangate.policy.notices import Notice, Topic

_MOST_NAMES = 5
_NAME_CHARACTERS = 80
# Escaping is not enough: receivers find addresses and mentions in plain text, some even in code.
_LOOKALIKES = {
    ".": "\N{ONE DOT LEADER}",
    "@": "\N{FULLWIDTH COMMERCIAL AT}",
    ":": "\N{RATIO}",
    "[": "\N{FULLWIDTH LEFT SQUARE BRACKET}",
    "]": "\N{FULLWIDTH RIGHT SQUARE BRACKET}",
}


def message(notice: Notice, repository: str, web: str) -> str:
    url = f"{web}/{repository}"
    where = f"{_name(notice.environment)} of {_link(repository, url)}"
    check = "drift check" if notice.topic is Topic.DRIFT else "apply check"
    checks = _link(f"Open the {check}", f"{url}/commit/{notice.commit}/checks")
    pulls = ", ".join(_link(f"#{number}", f"{url}/pull/{number}") for number in notice.pulls[:_MOST_NAMES])
    pulls += f" and {len(notice.pulls) - _MOST_NAMES} more" if len(notice.pulls) > _MOST_NAMES else ""
    facts = f"{'Root' if len(notice.roots) == 1 else 'Roots'}: {_names(notice.roots)}"
    facts += f", from {pulls}" if pulls else ""
    match notice.topic:
        case Topic.DRIFT:
            head = f"*New drift* in {where}."
        case Topic.WAITING | Topic.REMINDER:
            steps = ["a policy owner's waiver"] * notice.waiver + ["the Apply button"] * notice.button
            steps += [f"a reviewer ({_names(notice.reviewers)})"] * bool(notice.reviewers)
            waits = "waits" if notice.topic is Topic.WAITING else "has waited a day"
            head = f"*A release {waits} for approval* in {where}. It needs {', then '.join(steps)}."
        case Topic.FAILED:
            head = f"*An apply failed* in {where}."
        case _:
            assert_never(notice.topic)
    if gist := notice.gist:
        head += f"\nThe plan: {gist.tally}."
        head += f" It destroys {_names(gist.destroyed, gist.more_destroyed)}." if gist.destroyed else ""
    return f"{head}\n{facts}. {checks}"


def body(webhook: str, text: str) -> dict[str, object]:
    """Only Slack is told to show no previews, because Google Chat refuses a field that it does not know."""
    is_slack = urlsplit(webhook).hostname in ("hooks.slack.com", "hooks.slack-gov.com")
    return {"text": text, "unfurl_links": False} if is_slack else {"text": text}


def _name(text: str) -> str:
    short = re.sub(r'[^\w /"…-]', lambda found: _LOOKALIKES.get(found[0], "?"), text[:_NAME_CHARACTERS])
    return f"`{short}{'…' * (len(text) > _NAME_CHARACTERS)}`"


def _names(texts: Sequence[str], more: int = 0) -> str:
    more += len(texts[_MOST_NAMES:])
    return ", ".join(map(_name, texts[:_MOST_NAMES])) + (f" and {more:,} more" if more else "")


def _link(label: str, url: str) -> str:
    """The label is ours, or a repository's name, in which GitHub allows no markup."""
    return f"<{quote(url, safe=':/')}|{label}>"
