"""Writing check runs so that a repeat is harmless.

GitHub cannot reopen a completed run, remove an annotation or tell a repeated request from a new one. So a
running check is updated, a completed one gets a successor of the same name, and each write is stored first.
"""

import hashlib
from collections.abc import Awaitable, Callable, Collection

import msgspec

from plangate.github.models import CheckRun
from plangate.passes.context import Visit
from plangate.review.checks.check import Check, abandoned, unfinished
from plangate.store.subject import Kind
from plangate.store.tables import CheckRow

ANNOTATIONS_PER_REQUEST = 50


def digest(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()


async def publish(visit: Visit, name: str, check: Check, *, salt: object = None) -> int | None:
    """Gives the run's id. A new `salt` writes the same content again, to show that a request was heard."""

    async def ready() -> Check:
        return check

    return await publish_lazily(visit, name, check.offer.commit, digest(check, salt), ready)


async def publish_lazily(
    visit: Visit, name: str, commit: str, basis: str, render: Callable[[], Awaitable[Check]]
) -> int | None:
    """`render` is called only if `basis` differs from that of the last write."""
    # By commit and not by subject: pull requests with one head share their checks.
    basis = digest(visit.subject, basis)
    async with visit.records() as records:
        last = next((row for row in await records.newest_checks(commit) if row.name == name), None)
    if last and last.basis == basis and last.shown_at is not None:
        return last.run_id

    check = await render()
    run_id, sent = (last.run_id if last and not last.completed else None), 0
    if last and last.shown_at is None:
        run = await _unconfirmed(visit, last)
        landed = run is not None and run.external_id == last.id
        if run and landed and last.basis == basis:
            if run.status == "completed" or not last.completed:
                return await _confirm(visit, last, run)
            sent = run.output.annotations_count
        run_id = run.id if run and run.status != "completed" else None
        if run and run_id and run.output.annotations_count != sent:
            # It has annotations that cannot be built on. Without its id, it never passes for the last write.
            ending = {"status": "completed", "conclusion": "cancelled", "external_id": f"cut off {run_id}"}
            await visit.api.write_check(run_id, ending)
            run_id = None

    async with visit.records() as records:
        if last:
            (await records.get(CheckRow, last.id)).newest = False
        row = records.add(
            CheckRow(
                repository=visit.subject.repository,
                subject=visit.subject,
                commit=commit,
                name=name,
                basis=basis,
                offer=check.offer,
                created_at=records.now,
                completed=check.conclusion is not None,
                run_id=run_id,
            )
        )
    return await _confirm(visit, row, await _write(visit, row, check, sent))


async def end_others(visit: Visit, keep: Collection[tuple[str, str]], why: str) -> None:
    """Completes the subject's running checks, but for these names and commits."""
    async with visit.records() as records:
        rows = await records.subject_checks(visit.subject)
    for row in rows:
        if (not row.completed or row.shown_at is None) and (row.name, row.commit) not in keep:
            if row.completed and (run := await _unconfirmed(visit, row)) and run.status == "completed":
                await _confirm(visit, row, run)
            else:
                await abandon(visit, row.name, row.commit, why)


async def fail_running(visit: Visit, error: str) -> None:
    """Ends the checks of a subject whose passes keep failing. A pass that works writes their successors."""
    async with visit.records() as records:
        rows = await records.subject_checks(visit.subject)
    for row in rows:
        if not row.completed:
            await publish(visit, row.name, unfinished(row.commit, error))


async def abandon(visit: Visit, name: str, commit: str, why: str) -> None:
    await publish(visit, name, abandoned(commit, why))
    async with visit.records() as records:
        for twin in await records.open_pulls():
            # Another pull request with this head has just lost its check.
            if twin.head == commit and twin.number not in visit.subject.pulls:
                records.due(Kind.PULL, twin.number)


async def _unconfirmed(visit: Visit, row: CheckRow) -> CheckRun | None:
    runs = await visit.api.own_checks(row.commit, row.name)
    return next((run for run in runs if run.external_id == row.id or run.id == row.run_id), None)


async def _write(visit: Visit, row: CheckRow, check: Check, sent: int) -> CheckRun:
    output = {"title": check.output.title, "summary": check.output.summary, "text": check.output.text}
    annotations = msgspec.to_builtins(check.output.annotations[sent:])
    run_id = row.run_id
    while True:
        batch, annotations = annotations[:ANNOTATIONS_PER_REQUEST], annotations[ANNOTATIONS_PER_REQUEST:]
        body: dict[str, object] = {"external_id": row.id, "output": {**output, "annotations": batch}}
        if run_id is None:
            body |= {"name": row.name, "head_sha": row.commit}
        if check.details_url:
            body["details_url"] = check.details_url
        if check.conclusion is None or annotations:
            body["status"] = "in_progress"
        else:
            body |= {"status": "completed", "conclusion": check.conclusion}
            body["actions"] = msgspec.to_builtins(check.buttons)
        run = await visit.api.write_check(run_id, body)
        if not annotations:
            return run
        run_id = run.id


async def _confirm(visit: Visit, row: CheckRow, run: CheckRun) -> int:
    async with visit.records() as records:
        stored = await records.get(CheckRow, row.id)
        stored.run_id = run.id
        # By GitHub's clock, which also dates the comments that refer to it.
        stored.shown_at = run.completed_at.timestamp() if run.completed_at else records.now
    return run.id
