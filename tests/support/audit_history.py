"""Putting applies on record without playing them."""

from plangate.policy.audited import AuditedChange, Fate
from plangate.policy.plan import new_id
from plangate.policy.records import AuditEntry
from plangate.policy.subject import Kind, Subject
from plangate.store.audit_tables import save_changes
from plangate.terraform.report import Action


def deletion(address, **more):
    return AuditedChange(**{"address": address, "action": Action.DELETE, "outcome": Fate.DONE} | more)


def entry(event, actor=None, *, at=0, repository=1, **details):
    subject = Subject(repository, Kind.RELEASE, "prod")
    return AuditEntry(
        at=at, repository=repository, subject=subject, event=event, actor=actor, details=details
    )


async def add_apply(session, changes, **details):
    session.add(applied := entry("applied", **{"plan": new_id(), "root": "app"} | details))
    await save_changes(session, applied, changes)
