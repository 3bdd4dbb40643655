"""The claim, which is the one door to an apply, and what follows it."""

from plangate.passes.pulls import automerge
from plangate.passes.releases import ledger, progress, release_facts
from plangate.passes.runners.caller import Caller, Refuse
from plangate.policy.approval import Refused
from plangate.policy.plan import PlanState, is_overtaken
from plangate.policy.release import Stage, bar, is_unsafe
from plangate.protocol.messages import Claim, Finished, Grant, Start
from plangate.review.checks import refusals
from plangate.review.checks import runner_replies as wording
from plangate.store.records import Records
from plangate.store.tables import JobRow, JobState, PlanRow, ReleaseRow


async def claim(caller: Caller, message: Claim) -> Grant:
    visit = await caller.bot.visit(caller.job.subject)
    async with visit.records() as records:
        plan = await caller.plan(records, message.plan, "apply")
        release = await records.get(ReleaseRow, plan.release)
    verdict: Refused | list[str] | None = None
    if release.stage is Stage.DISPATCHED:
        if release.subject.pulls:
            verdict = await automerge.recheck(visit, release)
        else:
            await progress.follow_settings(visit, (await visit.survey(await visit.tip())).roots)
        async with visit.records() as records:
            release = await records.get(ReleaseRow, release.id)
    verdict = verdict or await release_facts.may_claim(visit, release, caller.job, caller.run_id)

    # Read again, since anything may have happened while GitHub answered.
    async with visit.records() as records:
        plan = await records.get(PlanRow, plan.id)
        release = await records.get(ReleaseRow, release.id)
        details = {"release": release.id, "root": plan.root.name, "plan": plan.id, "run": caller.run_id}
        reason = await _unclaimable(records, caller, release, plan)
        if reason is None and isinstance(verdict, Refused):
            release.refused, reason = verdict, refusals.refused(verdict, release.environment)
        if reason is None and isinstance(verdict, list) and plan.bundle and plan.bundle_key and plan.report:
            grant = Grant(
                bundle=plan.bundle,
                bundle_key=caller.bot.sealer.open(plan.bundle_key),
                fingerprint=plan.report.fingerprint,
            )
            for login in set(verdict) - set(release.approved_by):
                records.audit(release.subject, "approve", login, release=release.id, run=caller.run_id)
            release.approved_by = list(dict.fromkeys([*release.approved_by, *verdict]))
            if plan.state is PlanState.REPORTED:
                await ledger.claim(records, release, plan)
                records.audit(release.subject, "claim", None, fingerprint=grant.fingerprint, **details)
            return grant
        job = await records.get(JobRow, caller.job.id)
        job.failure = job.failure or reason
        records.audit(release.subject, "refuse claim", None, reason=reason, **details)
        records.marked.add(release.subject)
    raise Refuse(409, reason or wording.BUNDLE_GONE)


async def _unclaimable(records: Records, caller: Caller, release: ReleaseRow, plan: PlanRow) -> str | None:
    if plan.state not in (PlanState.REPORTED, PlanState.CLAIMED):
        return wording.STARTED_ALREADY
    job = await records.get(JobRow, caller.job.id)
    if not release.stage.active or release.refused or release.job != job.id or job.state is not JobState.OPEN:
        return wording.RELEASE_ENDED
    if release.stage is not Stage.APPLYING:
        standings = await records.standings(release.subject.pulls)
        if records.now > release.expires_at:
            return wording.RELEASE_EXPIRED
        if holder := next(filter(None, (standings[name].locked_by for name in release.locks)), None):
            return wording.locked(holder)
        plans = [row.plan for row in await records.release_plans(release.id)]
        if any(is_overtaken(each, standings[each.root.name]) for each in plans):
            return wording.OVERTAKEN
        if any(is_unsafe(each, bool(release.subject.pulls)) for each in plans):
            return wording.NOW_PROTECTED
    # No release is dispatched with such a plan, and the claim does not rely on that.
    barred = bar(plan.plan)
    return barred and wording.BARRED[barred]


async def start(caller: Caller, message: Start) -> None:
    async with caller.bot.db.records(caller.job.subject.repository) as records:
        plan = await caller.plan(records, message.plan, "apply")
        if plan.state is PlanState.STARTED and plan.nonce == message.nonce:
            return
        if plan.state is not PlanState.CLAIMED or not plan.live:
            raise Refuse(409, wording.NOT_CLAIMED)
        plan.state, plan.nonce, plan.bundle_key = PlanState.STARTED, message.nonce, None
        records.audit(
            plan.subject, "start", None, release=plan.release, root=plan.root.name, run=caller.run_id
        )


async def finish(caller: Caller, result: Finished) -> None:
    async with caller.bot.db.records(caller.job.subject.repository) as records:
        plan = await caller.plan(records, result.plan, "apply")
        if plan.result is not None:
            return
        if plan.state is not PlanState.STARTED and (result.applied or plan.state is not PlanState.CLAIMED):
            raise Refuse(409, wording.NOT_STARTED)
        release = await records.get(ReleaseRow, plan.release)
        plan.result, plan.bundle_key = result, None
        plan.state = PlanState.APPLIED if result.applied else PlanState.APPLY_FAILED
        event = "applied" if result.applied else "apply failed"
        records.audit(plan.subject, event, None, release=release.id, root=plan.root.name, run=caller.run_id)
        # Once the release has ended, a newer one may own the root.
        if result.applied and release.stage.active:
            await ledger.settle(records, release, [plan])
        for leftover in await records.leftovers() if result.deleted else ():
            if leftover.bundle and leftover.bundle.url in result.deleted:
                leftover.bundle = None
        if not result.applied or not await records.has_unapplied(release.id):
            records.marked.add(release.subject)
