"""One pass over an environment: move its release on, and begin the next when one is due."""

from plangate.passes import check_runs, jobs
from plangate.passes.analysis import Survey
from plangate.passes.context import Visit
from plangate.passes.releases import progress, release_output, release_requests
from plangate.policy.release import next_wave
from plangate.protocol.messages import Checkout
from plangate.review.checks import apply_check as wording
from plangate.review.checks.check import apply_check_name
from plangate.store.records import Records
from plangate.store.tables import ReleaseRow


async def reconcile(visit: Visit) -> float | None:
    environment = visit.subject.key
    async with visit.records() as records:
        tip = (await records.repository()).tip
    if tip is None:
        return None
    survey = await visit.survey(tip)
    await progress.follow_settings(visit, survey.roots)
    await release_requests.answer(visit)
    again_in = await _advance(visit)

    async with visit.records() as records:
        last = await records.last_release(visit.subject)
        standings = await records.standings()
        wave = next_wave(environment, survey.roots, standings)
        waiting, begun = None, False
        if (await records.repository()).tip != tip:
            # Its roots' records have moved with it.
            records.marked.add(visit.subject)
        elif last and last.stage.active:
            changed = last.commit != tip and await _changed_since(records, last, survey)
            waiting = wording.behind_release(last.commit) if changed else None
        elif last and last.holds and last.commit == tip:
            pass
        elif wave.roots:
            checkout = Checkout(commit=tip, tree=survey.tree)
            release = await progress.begin(records, visit.subject, wave.roots, checkout, survey.roots)
            job = jobs.ask_for_plans(
                records, visit.subject, wave.roots, standings, checkout, release=release.id
            )
            release.job, begun = job.id, True
        elif wave.waits_for:
            waiting = wording.behind(wave.waits_for)
    if begun:
        again_in = await _advance(visit)

    current = await release_output.publish(visit)
    if waiting:
        await check_runs.publish(visit, apply_check_name(environment), wording.waiting(tip, waiting))
        current.append((apply_check_name(environment), tip))
    await check_runs.end_others(
        visit, current, "A newer commit has taken its place, or nothing is left to apply."
    )
    return again_in


async def give_up(visit: Visit, error: str) -> None:
    async with visit.records() as records:
        releases = await records.unsettled_releases(visit.subject)
    for release in releases[-1:]:
        await check_runs.publish(
            visit, apply_check_name(visit.subject.key), wording.broken(release.commit, error)
        )


async def end_without_environment(visit: Visit) -> None:
    """Fails the subject's new plan jobs whose GitHub environment does not exist."""
    async with visit.records() as records:
        unsent = [
            job
            for job in await records.unended_jobs(visit.subject)
            if job.kind == "plan" and not job.dispatches
        ]
    for job in unsent:
        # A dispatch would create a missing environment, with none of its secrets.
        if (name := job.github_environment) and await visit.api.protection(name) is None:
            fix = "An admin can add it under Settings, Environments."
            await jobs.end(visit, job, f"The GitHub environment {name} does not exist. {fix}")


async def _advance(visit: Visit) -> float | None:
    await end_without_environment(visit)
    return await progress.advance(visit)


async def _changed_since(records: Records, release: ReleaseRow, survey: Survey) -> bool:
    """Whether the tip has something for this environment that the release lacks."""
    standings = await records.standings()
    carried = {plan.root.name: plan.root.inputs for plan in await records.release_plans(release.id)}
    return any(
        root.inputs != carried.get(name, standings[name].inputs)
        for name, root in survey.roots.items()
        if root.environment.name == release.environment_name
    )
