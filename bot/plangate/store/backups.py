"""Backups, and making a restored database safe.

A backup does not know what was applied after it was taken. So the database notes where it lives, and the
first start that finds it anywhere else voids every plan in it.
"""

import os
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from sqlalchemy import delete, select, text, update

from plangate.policy.drift import Finding, IssueRecord, Verdict
from plangate.policy.pull_records import Pull, Review
from plangate.policy.reasons import Why
from plangate.policy.records import AuditEntry, CheckWrite, DriftWatch, QueuedNotice, Request
from plangate.policy.release_records import Release, Unlock
from plangate.policy.releases import ledger
from plangate.policy.stages import Stage
from plangate.policy.standing import Standing
from plangate.policy.subject import Kind, Subject
from plangate.store.database import Database, StoreError
from plangate.store.snapshots import deciding
from plangate.store.tables import Note, notes, plans, repositories, requests, within
from plangate.store.transaction import Records, insert

_HOME = "home"
_NOWHERE = "backup"
_RESTORED_AT = "restored_at"
# pg_restore makes every table anew, under another object id.
_POSTGRES_HOME = text(
    "SELECT oid || '/' || 'notes'::regclass::oid FROM pg_database WHERE datname = current_database()"
)


def copy(source: Path, target: Path) -> None:
    """Writes a consistent copy of a SQLite database that may be in use, marked as a backup."""
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        draft = Path(folder, "draft")
        draft.touch(0o600)
        try:
            with closing(sqlite3.connect(f"{source.absolute().as_uri()}?mode=ro", uri=True)) as original:
                # Unlike a copy page by page, this leaves out the remains of deleted bundle keys.
                original.execute("VACUUM INTO ?", [str(draft)])
            with closing(sqlite3.connect(draft)) as backup, backup:
                backup.execute("REPLACE INTO notes (name, value) VALUES (?, ?)", [_HOME, _NOWHERE])
        except sqlite3.Error as error:
            raise StoreError(f"Cannot copy {source} as a plangate database: {error}.") from error
        with draft.open("rb") as file:
            os.fsync(file.fileno())
        draft.replace(target)


def put_back(backup: Path, database: Path, aside: Path) -> None:
    """What was in the database's place is moved to `aside`, with the log that belongs to it."""
    incoming = database.with_name(f"{database.name}.incoming")
    copy(backup, incoming)
    for suffix in ("", "-wal", "-shm"):
        if (old := Path(f"{database}{suffix}")).exists():
            old.rename(f"{aside}{suffix}")
    incoming.replace(database)


async def mark_restored(db: Database) -> None:
    await db.set_note(_HOME, _NOWHERE)


async def recover(db: Database) -> bool:
    """Voids the plans of a database that was restored, and says whether it was."""
    async with db.session() as session:
        home = "sqlite" if db.is_sqlite else await session.scalar(_POSTGRES_HOME)
        await session.execute(insert(session, notes).values(name=_HOME, value=home).on_conflict_do_nothing())
        # Replicas that start together wait here.
        note = await session.get_one(Note, _HOME, with_for_update=True)
        if note.value == home:
            return False
        note.value = str(home)
        await session.merge(Note(name=_RESTORED_AT, value=str(db.now())))
        for repository in await session.scalars(select(repositories.c.id).with_for_update()):
            await _void(db, Records(session, repository, db.now()))
    return True


async def restored_at(db: Database) -> float:
    """What people asked for before this time may have been carried out, with no record left of it."""
    return float(await db.note(_RESTORED_AT) or 0)


async def _void(db: Database, records: Records) -> None:
    session, ours = records.session, {"repository": records.repository_id}
    for subject in {release.subject for release in await records.all(Release, settled=False, **ours)}:
        records.marked.add(subject)
        async with deciding(records, subject) as snapshot:
            # One that was applying ends with its run. Its plans can no longer be claimed.
            for release in snapshot.open_releases:
                if release.stage is not Stage.APPLYING:
                    ledger.move(snapshot, release, Stage.REPLACED)
    # No root has the epoch -1, so each plan counts as overtaken, and is made again.
    usable = update(plans).filter_by(**ours).where(plans.c.live | plans.c.bundle_key.is_not(None))
    await session.execute(usable.values(live=False, bundle_key=None, epoch=-1))
    # The backup does not know what has been turned down since, so no review in it counts.
    await session.execute(
        update(Review).filter_by(**ours).values(passed_inputs=None, digests=[], listing=None)
    )
    # What was last applied may be out of date too, and only a plan can tell.
    for standing in await records.all(Standing, **ours):
        standing.due_at = [*standing.due_at, db.now()]
        standing.empty, standing.asked, standing.gap = None, [], Why.RESTORED
    # A lock that was to be freed may have been, and taken again since.
    for unlock in await records.all(Unlock, **ours):
        unlock.stage = Stage.EXPIRED if unlock.stage.active else unlock.stage
        records.marked.add(unlock.subject)
    for request in await records.all(Request, within(requests, records.repository_id), answered_at=None):
        request.answered_at = None if request.command.bears_repeating else db.now()
    # What drift checks found is out of date, their issues may have opened or closed, and notices been sent.
    for watch in await records.all(DriftWatch, **ours):
        watch.issue, watch.asked = IssueRecord(), True
        watch.findings = {
            name: Finding(verdict=Verdict.UNKNOWN, drifted=old.drifted)
            for name, old in watch.findings.items()
        }
    await session.execute(delete(QueuedNotice).filter_by(**ours))
    subject = Subject(records.repository_id, Kind.REPOSITORY)
    session.add(
        AuditEntry(
            at=db.now(),
            subject=subject,
            event="restore",
            actor=None,
            details={},
            repository=subject.repository,
        )
    )
    records.marked.add(subject)
    for pull in await records.all(Pull, open=True, **ours):
        await _doubt_what_is_shown(records, pull)
    await db.mark_due(session, records.marked)


async def _doubt_what_is_shown(records: Records, pull: Pull) -> None:
    """Its gate may have passed since the backup, so it is written again even if the verdict is the same."""
    subject = Subject(records.repository_id, Kind.PULL, str(pull.number))
    records.marked.add(subject)
    pull.passed, pull.comment_digest = True, pull.comment_digest and ""
    for check in await records.all(CheckWrite, subject=subject, newest=True):
        # One that was running may have ended, and have a successor.
        check.basis, check.shown_at = "", check.shown_at if check.completed else None
