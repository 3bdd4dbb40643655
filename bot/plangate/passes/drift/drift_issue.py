"""Keeping an environment's one issue. Nothing that goes wrong here holds up the check."""

import logging
from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from plangate.github import issues
from plangate.github.client import GitHubError
from plangate.passes.context import Context
from plangate.policy.drift import IssueFault, IssueRecord
from plangate.policy.records import DriftWatch
from plangate.review.checks import drift_check as wording

log = logging.getLogger(__name__)

# How long a new issue may take to be listed, before the request for it counts as lost.
APPEAR_SECONDS = 60
# Each attempt counts towards the installation's limit on writes.
RETRY_REFUSED_SECONDS = 3600

_FAULTS = {403: IssueFault.PERMISSION, issues.GONE: IssueFault.DISABLED}


async def publish(
    context: Context, known: IssueRecord, wanted: bool | None, basis: str, body: Callable[[], Awaitable[str]]
) -> IssueRecord:
    """`wanted` is whether it should be open. `body` is called only if `basis` is new."""
    now = context.bot.db.now()
    if known.basis == basis and (known.fault is None or now < known.retry_at):
        return known
    if known.fault is IssueFault.PERMISSION:
        # A token keeps the permissions that it was made with.
        context.bot.app.forget_token(context.api.installation)
    marker = _marker(context)
    try:
        # Only an issue that is open, or should be, is worth a request.
        found = await issues.find(context.api, known.number, marker) if wanted or known.open else None
        if found and (wanted or found.state == "open"):
            state = {} if wanted is None else {"state": "open" if wanted else "closed"}
            if not known.open:
                known = await _note(context, replace(known, open=True))
            found = await issues.edit(
                context.api, found.number, {"body": f"{marker}\n{await body()}", **state}
            )
        elif not found and now < known.asked_at + APPEAR_SECONDS:
            raise GitHubError("The issue that was asked for is not listed yet.")
        elif wanted:
            text = f"{marker}\n{await body()}"
            known = await _note(context, replace(known, open=True, asked_at=context.bot.db.now()))
            found = await issues.create(context.api, wording.issue_title(context.subject.key), text)
    except GitHubError as error:
        if error.status == issues.GONE and not wanted:
            return await _note(context, replace(known, basis=basis, fault=None))
        log.warning("Could not write the drift issue: %s", error)
        return await _note(context, _after(error, replace(known, basis=basis), context.bot.db.now()))
    number = found.number if found else known.number
    return await _note(
        context, IssueRecord(number=number, open=bool(found and found.state == "open"), basis=basis)
    )


async def end(context: Context, watch: DriftWatch) -> None:
    marker = _marker(context)
    try:
        found = await issues.find(context.api, watch.issue.number, marker) if watch.issue.open else None
        if found and found.state == "open":
            body = f"{marker}\n{wording.issue_ended(context.subject.key)}"
            await issues.edit(
                context.api, found.number, {"body": body, "state": "closed", "state_reason": "not_planned"}
            )
    except GitHubError as error:
        if not error.refused:
            raise
        log.warning("Could not close the drift issue: %s", error)


def _after(error: GitHubError, known: IssueRecord, now: float) -> IssueRecord:
    if not error.refused:
        return replace(
            known, fault=IssueFault.UNCONFIRMED, retry_at=now + (error.retry_after or APPEAR_SECONDS)
        )
    fault = _FAULTS.get(error.status or 0, IssueFault.REFUSED)
    return replace(known, fault=fault, asked_at=0, retry_at=now + RETRY_REFUSED_SECONDS)


def _marker(context: Context) -> str:
    return wording.marker(context.subject.repository, context.subject.key)


async def _note(context: Context, record: IssueRecord) -> IssueRecord:
    context.change(context.snapshot.drift, issue=record)
    await context.save()
    return record
