"""Moving a release from stage to stage."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain

from msgspec.structs import replace

from plangate.github.clone import Clone
from plangate.passes import jobs, waivers
from plangate.passes.context import Visit
from plangate.passes.releases import ledger, release_facts
from plangate.policy.access import Act, authorise
from plangate.policy.legs import apply_legs
from plangate.policy.plan import Plan, Waiver
from plangate.policy.release import (
    LIFETIME_SECONDS,
    Included,
    ReleaseFacts,
    Stage,
    decide,
    dependants,
    needs_waiver,
    unreviewed,
)
from plangate.protocol.messages import Checkout
from plangate.source.root import Root
from plangate.store.records import Records
from plangate.store.subject import Subject
from plangate.store.tables import JobRow, JobState, PlanRow, ReleaseRow


async def begin(
    records: Records,
    subject: Subject,
    roots: Sequence[Root],
    checkout: Checkout,
    everything: Mapping[str, Root],
) -> ReleaseRow:
    """The roots share an environment. `everything` has all of the repository's roots."""
    names = [root.name for root in roots]
    last = await records.last_release(subject)
    release = ReleaseRow(
        repository=subject.repository,
        subject=subject,
        number=last.number + 1 if last else 1,
        environment_name=roots[0].environment.name,
        environment=roots[0].environment,
        commit=checkout.merge or checkout.commit,
        checkout=checkout,
        dependants=dependants(set(names), everything),
        bases={name: row.commit for name, row in (await records.roots(names)).items() if row.commit},
        created_at=records.now,
        changed_at=records.now,
        expires_at=records.now + LIFETIME_SECONDS,
    )
    return records.add(release)


async def follow_settings(visit: Visit, roots: Mapping[str, Root]) -> None:
    """Rules that are tightened on the default branch hold for a release that has begun."""
    environments = {root.environment.name: root.environment for root in roots.values()}
    async with visit.records() as records:
        for release in await records.active_releases(visit.subject):
            gone = replace(release.environment, apply="never")
            release.environment = environments.get(release.environment_name, gone)
            for row in await records.release_plans(release.id):
                now = roots.get(row.root.name)
                if row.root.policy_digest == (now and now.policy_digest):
                    row.root = replace(row.root, review=(now or row.root).review)
                elif release.stage is not Stage.APPLYING:
                    # Only a runner has the raw plan, so other policies take another plan.
                    await ledger.move(records, release, Stage.REPLACED)


async def advance(visit: Visit) -> float | None:
    """Follows the subject's jobs and moves its releases on. Gives the seconds after which to look again."""
    again_in = await jobs.supervise(visit)
    async with visit.records() as records:
        active = await records.active_releases(visit.subject)
    moved = [(release, await _advance(visit, release)) for release in active]
    if any(stage is not release.stage for release, stage in moved):
        again_in = await jobs.supervise(visit)
    expiries = [release.expires_at + 1 - visit.bot.db.now() for release, stage in moved if stage.active]
    return jobs.soonest(again_in, *(wait for wait in expiries if wait > 0))


async def _advance(visit: Visit, release: ReleaseRow) -> Stage:
    async with visit.records() as records:
        job = await records.find(JobRow, release.job or "")
        planned = release.stage is not Stage.PLANNING or not await records.awaits_plans(release.job or "")
    apply = job if job and job.kind == "apply" else None
    if planned and release.stage is Stage.PLANNING:
        release = await _match_reviews(visit, release)
    known = (
        await release_facts.facts(visit, release) if planned and release.stage is not Stage.APPLYING else None
    )
    run_ended = apply is not None and apply.state is JobState.ENDED
    rejected_by = await release_facts.rejected_by(visit, apply) if apply and run_ended else None

    async with visit.records() as records:
        release = await records.get(ReleaseRow, release.id)
        plans = await records.release_plans(release.id)
        refused = release.refused or (release_facts.may_run(known, apply) if known else None)
        stage = decide(
            ReleaseFacts(
                plans=[row.plan for row in plans],
                standings=await records.standings(release.subject.pulls),
                expired=records.now > release.expires_at,
                before_merge=bool(release.subject.pulls),
                dispatched=apply is not None,
                refused=refused,
                run_ended=run_ended,
                rejected=rejected_by is not None,
            )
        )
        if not planned and stage not in (Stage.EXPIRED, Stage.REPLACED):
            # The last report may have come since the look above, and it has asked for another pass.
            return release.stage
        if known and known.protection:
            release.reviewers = list(known.protection.reviewers)
        if release.stage is Stage.PLANNING:
            await ledger.settle_unchanged(records, release, [row for row in plans if not row.plan.mocked])
        if stage is Stage.DISPATCHED and apply is None:
            _ask_for_apply(records, release, plans)
        if stage is Stage.REFUSED:
            release.refused = refused
        await ledger.move(records, release, stage, rejected_by)
        return stage


async def _match_reviews(visit: Visit, release: ReleaseRow) -> ReleaseRow:
    """Compares the plans with the final plans of the pull requests that were merged and not yet applied."""
    async with visit.records() as records:
        plans = [row.plan for row in await records.release_plans(release.id)]
        merged = await records.merged_reviews([plan.root.name for plan in plans])
    commits = {pull.merge_commit for _, pull in merged if pull.merge_commit}
    contained = await visit.read({"release": release.commit}, Clone.ancestors, release.commit, commits)

    reviewed: dict[str, set[str]] = defaultdict(set)
    waived: dict[str, list[Waiver]] = defaultdict(list)
    included: dict[int, Included] = {}
    for review, pull in merged:
        if pull.merge_commit in contained:
            by = included[pull.number].acknowledged_by if pull.number in included else ()
            if review.head == pull.head:
                reviewed[review.root].update(review.digests)
                waived[review.root] += filter(None, [review.waiver])
                by = tuple(dict.fromkeys([*by, *review.acknowledged_by]))
            included[pull.number] = Included(number=pull.number, author=pull.author, acknowledged_by=by)
    async with visit.records() as records:
        release = await records.get(ReleaseRow, release.id)
        release.included = list(included.values())
        release.unreviewed = {
            root: [c.digest for c in found] for root, found in unreviewed(plans, reviewed).items()
        }
    if denied := list(filter(needs_waiver, plans)):
        await _inherit_waivers(visit, release, denied, waived)
    return release


async def _inherit_waivers(
    visit: Visit, release: ReleaseRow, plans: Sequence[Plan], given: Mapping[str, Sequence[Waiver]]
) -> None:
    """Only from someone who could give one now, or the claim would refuse every plan that inherits it."""
    people = await release_facts.givers(visit, chain(*given.values()), release.environment)
    authors = [pull.author for pull in release.included]
    owners = {each.login for each in people if not authorise(Act.WAIVE, each, release.environment, authors)}
    async with visit.records() as records:
        for plan in plans:
            if waiver := plan.inherits(each for each in given[plan.root.name] if each.login in owners):
                waivers.attach(records, await records.get(PlanRow, plan.id), waiver, "waiver inherited")


def _ask_for_apply(records: Records, release: ReleaseRow, plans: Sequence[PlanRow]) -> None:
    job = JobRow(
        subject=release.subject,
        kind="apply",
        environment=release.environment,
        checkout=release.checkout,
        legs=apply_legs([row.plan for row in plans]),
        created_at=records.now,
    )
    release.job = records.add(job).id
