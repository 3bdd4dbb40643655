"""Reading, afresh, the facts on which an apply's approval rests."""

from collections.abc import Iterable

from sqlalchemy import select

from plangate.config.rules import Environment
from plangate.passes.context import Visit
from plangate.policy import approval
from plangate.policy.access import UNPROTECTED, Act, Person, listed_for
from plangate.policy.approval import ApprovalFacts, Objection, Refused
from plangate.policy.plan import Waiver
from plangate.store.tables import JobRow, PlanRow, ReleaseRow


async def facts(visit: Visit, release: ReleaseRow) -> ApprovalFacts:
    environment, api = release.environment, visit.api
    async with visit.records() as records:
        waivers = list(await records.session.scalars(select(PlanRow.waiver).filter_by(release=release.id)))
    pressed = release.pressed_by and await api.person(release.pressed_by, listed_for(Act.APPLY, environment))
    return ApprovalFacts(
        environment=environment,
        protection=await api.protection(environment.applies_under)
        if environment.applies_under
        else UNPROTECTED,
        unreviewed=bool(release.unreviewed),
        authors=[pull.author for pull in release.included],
        pressed=pressed or None,
        waived_by=await givers(visit, filter(None, waivers), environment),
    )


async def givers(visit: Visit, waivers: Iterable[Waiver], environment: Environment) -> list[Person]:
    logins = sorted({waiver.login for waiver in waivers})
    return [await visit.api.person(login, listed_for(Act.WAIVE, environment)) for login in logins]


def may_run(known: ApprovalFacts, job: JobRow | None) -> Refused | None:
    if job and job.github_environment != known.environment.applies_under:
        return Refused(Objection.SETTINGS_CHANGED)
    return approval.may_dispatch(known)


async def may_claim(visit: Visit, release: ReleaseRow, job: JobRow, run_id: int) -> Refused | list[str]:
    known = await facts(visit, release)
    if refused := may_run(known, job):
        return refused
    reviewers = known.protection.reviewers if known.protection else ()
    given = await visit.api.approvals(run_id, job.github_environment or "") if reviewers else []
    # GitHub lists the App's own answer to its rule among these.
    given = [each for each in given if each.user.type != "Bot"]
    logins = dict.fromkeys(each.user.login for each in given if each.state == "approved")
    verdict = approval.may_claim(known, [await visit.api.person(login, reviewers) for login in logins])
    if isinstance(verdict, Refused) and verdict.objection is Objection.NO_REVIEW:
        async with visit.records() as records:
            by = given[-1].user.login if given else None
            records.audit(release.subject, "bypass", by, release=release.id, run=run_id)
    return verdict


async def rejected_by(visit: Visit, job: JobRow) -> str | None:
    if job.run_id is None or job.github_environment is None:
        return None
    given = await visit.api.approvals(job.run_id, job.github_environment)
    return next(
        (each.user.login for each in given if each.state == "rejected" and each.user.type != "Bot"), None
    )
