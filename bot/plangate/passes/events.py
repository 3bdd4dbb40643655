"""What each webhook means. An event only marks subjects as due; a click is stored as a fact."""

import re
from collections.abc import Awaitable, Callable, Sequence

from msgspec import Struct
from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncSession

from plangate.github.models import Comment, Repository, User
from plangate.passes.jobs import job_id_in
from plangate.passes.pulls import comment_commands
from plangate.policy.commands import Command, Verb
from plangate.review.checks.check import GATE
from plangate.store.database import Database
from plangate.store.subject import Kind, Subject
from plangate.store.tables import CheckRow, JobRow, JobState, RequestRow

_CALLBACK = re.compile(r"/actions/runs/(\d+)/deployment_protection_rule$")
_PULL_ACTIONS = {
    "opened",
    "reopened",
    "synchronize",
    "closed",
    "edited",
    "ready_for_review",
    "converted_to_draft",
}


class _Part(Struct):
    """The few fields that are read from any of an event's objects."""

    id: int = 0
    number: int = 0
    identifier: str = ""
    external_id: str | None = None
    head_sha: str = ""
    head_ref: str = ""
    display_title: str | None = None


class Event(Struct):
    action: str = ""
    repository: Repository | None = None
    installation: _Part | None = None
    sender: User | None = None
    ref: str | None = None
    pull_request: _Part | None = None
    check_run: _Part | None = None
    check_suite: _Part | None = None
    requested_action: _Part | None = None
    workflow_run: _Part | None = None
    merge_group: _Part | None = None
    comment: Comment | None = None
    environment: str | None = None
    deployment_callback_url: str = ""


class Delivery(Struct):
    event: Event
    repository: Repository
    db: Database
    session: AsyncSession

    def subject(self, kind: Kind, key: object = "") -> list[Subject]:
        return [Subject(self.repository.id, kind, str(key))]

    def request(self, check: CheckRow, verb: Verb) -> list[Subject]:
        if not (check.subject.pulls or check.offer.release or check.subject.kind is Kind.DRIFT):
            # A check that waits, or one in the merge queue, has no plan to ask for again.
            return [check.subject]
        login = self.event.sender.login if self.event.sender else "ghost"
        row = RequestRow(
            subject=check.subject,
            login=login,
            command=Command(verb),
            offer=check.offer,
            created_at=self.db.now(),
        )
        self.session.add(row)
        return [check.subject]


async def _push(delivery: Delivery) -> list[Subject]:
    on_default = delivery.event.ref == f"refs/heads/{delivery.repository.default_branch}"
    return delivery.subject(Kind.REPOSITORY) if on_default else []


async def _pull_request(delivery: Delivery) -> list[Subject]:
    pull = delivery.event.pull_request
    return delivery.subject(Kind.PULL, pull.number) if pull and delivery.event.action in _PULL_ACTIONS else []


async def _check_run(delivery: Delivery) -> list[Subject]:
    event = delivery.event
    button = event.requested_action.identifier if event.requested_action else None
    verb = (
        Verb.PLAN if event.action == "rerequested" else next((verb for verb in Verb if verb == button), None)
    )
    if verb is None or event.check_run is None:
        return []
    check = await delivery.session.get(CheckRow, event.check_run.external_id or "")
    return delivery.request(check, verb) if check and check.repository == delivery.repository.id else []


async def _check_suite(delivery: Delivery) -> list[Subject]:
    suite = delivery.event.check_suite
    if suite is None or delivery.event.action != "rerequested":
        return []
    query = select(CheckRow).filter_by(repository=delivery.repository.id, commit=suite.head_sha, newest=True)
    # A pull request's gate offers all of its roots.
    checks = [
        c
        for c in await delivery.session.scalars(query)
        if c.name == GATE or c.subject.kind in (Kind.RELEASE, Kind.DRIFT)
    ]
    return [subject for check in checks for subject in delivery.request(check, Verb.PLAN)]


async def _issue_comment(delivery: Delivery) -> list[Subject]:
    comment = delivery.event.comment
    if comment is None or delivery.event.action != "created":
        return []
    return await comment_commands.hear(delivery.db, delivery.session, delivery.repository.id, comment)


async def _merge_group(delivery: Delivery) -> list[Subject]:
    group = delivery.event.merge_group
    return delivery.subject(Kind.GROUP, group.head_ref.removeprefix("refs/heads/")) if group else []


async def _workflow_run(delivery: Delivery) -> list[Subject]:
    run = delivery.event.workflow_run
    job_id = run and job_id_in(run.display_title or "")
    job = await delivery.session.get(JobRow, job_id) if job_id else None
    if run is None or job is None or job.state is JobState.ENDED:
        return []
    return [job.subject] if delivery.event.action == "completed" or job.run_id != run.id else []


async def _protection_rule(delivery: Delivery) -> list[Subject]:
    # Only the run's id is taken from the address: the token must not go wherever a payload says.
    run = _CALLBACK.search(delivery.event.deployment_callback_url)
    environment = delivery.event.environment
    return delivery.subject(Kind.RULE, f"{run[1]}/{environment}") if run and environment else []


HANDLERS: dict[str, Callable[[Delivery], Awaitable[list[Subject]]]] = {
    "push": _push,
    "pull_request": _pull_request,
    "check_run": _check_run,
    "check_suite": _check_suite,
    "issue_comment": _issue_comment,
    "merge_group": _merge_group,
    "workflow_run": _workflow_run,
    "deployment_protection_rule": _protection_rule,
}


class Arrival(Struct):
    # GitHub's, which a redelivery repeats.
    id: str
    name: str
    event: Event


async def store(db: Database, arrivals: Sequence[Arrival]) -> list[list[Subject]]:
    """In one transaction. Gives what each made due, which is nothing for one that was stored before."""
    async with db.session() as session:
        new = await db.note_deliveries(session, {each.id for each in arrivals})
        events = [each.event for each in arrivals if each.id in new]
        places = {
            event.repository.id: (event.repository.full_name, event.installation.id)
            for event in events
            if event.repository and event.installation
        }
        # Before any request is stored, since a pass takes its locks in that order.
        due = await db.know_repositories(session, places)
        made_due: list[list[Subject]] = []
        for arrival in arrivals:
            event, subjects = arrival.event, []
            if arrival.id in new and event.repository and event.installation:
                new.remove(arrival.id)
                subjects = await HANDLERS[arrival.name](Delivery(event, event.repository, db, session))
            made_due.append(subjects)
            due += subjects
        ready = await db.mark_due(session, due, urgent=True)
    if ready:
        db.stirred.set()
    return made_due
