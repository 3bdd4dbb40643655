"""The pages of a pull request, of an entry of the merge queue, and of a release."""

import re
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from heapq import nsmallest
from typing import Any, NamedTuple

from aiohttp import web
from msgspec.structs import replace

from plangate.policy.plan import PlanState
from plangate.policy.records import KnownRepository
from plangate.policy.release_records import Release
from plangate.review.checks import apply_check
from plangate.review.checks.check import GATE
from plangate.review.checks.page_heading import Heading, pull_page, queue_page, release_page
from plangate.review.checks.release_view import ReleaseView
from plangate.review.report import diff
from plangate.review.report.whole_plan import DIGEST_LENGTH, Tone
from plangate.store import history, plan_records
from plangate.store.plan_records import Progress
from plangate.store.shared import find_job
from plangate.terraform.report import Outcome
from plangate.web.pages.stored_plans import DESTRUCTIVE, ShownRoot, StoredPlans
from plangate.web.pages.templating import markdown
from plangate.web.pages.visit import RepositoryPage, Visit

ITEMS = 50
ROOTS = 10
_LEADING = 8
# A long summary takes as long to render as the rest of the page, and stays the same while people search.
_summary = lru_cache(32)(markdown)


class Step(NamedTuple):
    """How far a root of a release has got."""

    tone: Tone
    words: str


_TONES = ("bad", "busy", "warn", "good", "plain")


async def pull(visit: Visit, repository: KnownRepository) -> web.Response:
    found = await plan_records.pull(visit.db, repository.id, int(visit.request.match_info["number"]))
    if found is None:
        return visit.missing()
    plans = await StoredPlans.load(visit, repository, pull_page(found.number))
    if plans.heading.said and plans.heading.said.commit != found.head:
        plans.heading = Heading()
    if plans.heading.roots is None:
        await plans.use_reports(await plan_records.last_plans(visit.db, found), found.head)
    elif not (found.open or plans.heading.roots) and (last := await plan_records.last_plans(visit.db, found)):
        # A pass that races the merge finds no roots.
        plans.heading = Heading()
        await plans.use_reports(last, found.head)
    await plans.arrange(is_open=found.open)
    return visit.render(
        "pull",
        pull=found,
        number=found.number,
        commit=found.head,
        gate=await plan_records.newest_check(visit.db, repository.id, found.head, GATE),
        releases=await plan_records.carriers(visit.db, found),
        roots=visit.paged(plans.chosen_roots(), ROOTS, "roots"),
        **await _listing(plans, {}),
    )


async def queue_entry(visit: Visit, repository: KnownRepository) -> web.Response:
    commit = visit.request.match_info["commit"]
    gate = await plan_records.newest_check(visit.db, repository.id, commit, GATE)
    number = re.search(r"/pr-(\d+)-[0-9a-f]+$", gate.subject.key) if gate else None
    if number is None:
        return visit.missing()
    plans = await StoredPlans.load(visit, repository, queue_page(commit))
    await plans.arrange(is_open=False)
    return visit.render(
        "pull",
        pull=None,
        number=number[1],
        commit=commit,
        gate=gate,
        releases=[],
        roots=visit.paged(plans.chosen_roots(), ROOTS, "roots"),
        **await _listing(plans, {}),
    )


async def release(visit: Visit, repository: KnownRepository) -> web.Response:
    found = await plan_records.release(visit.db, repository.id, visit.request.match_info["release"])
    if found is None:
        return visit.missing()
    plans = await StoredPlans.load(visit, repository, release_page(found.id))
    if plans.heading.roots is None:
        await _from_reports(plans, found)
    await plans.arrange(is_open=False)
    progress = await plan_records.progress(visit.db, found.id)
    steps, staying = {}, []
    for root in plans.roots:
        # A pull request's plan can pass on to its next release.
        own = progress.get(root.named.plan or "", Progress(PlanState.REPORTED, None))
        staying += [] if own.left else [root]
        # A root leaves before the plans are stored again without it.
        root.index = None if own.left and not own.left.sets_aside else root.index
        steps[root.named.name] = _step(found, root, own)
    chosen = sorted(plans.chosen_roots(), key=lambda root: _TONES.index(steps[root.named.name].tone))
    roots = visit.paged(chosen, ROOTS, "roots")
    unreviewed = {name: {d[:DIGEST_LENGTH] for d in digests} for name, digests in found.unreviewed.items()}
    return visit.render(
        "release",
        release=found,
        pulls=found.carrying({root.named.name for root in staying}) if staying else found.included,
        destroyed=nsmallest(_LEADING, plans.items(staying, DESTRUCTIVE), key=lambda f: not f.key.stakes),
        all_destroyed=plans.count(staying, DESTRUCTIVE),
        steps=steps,
        step_counts=sorted(Counter(steps.values()).items(), key=lambda pair: _TONES.index(pair[0].tone)),
        results=await plan_records.results(visit.db, [root.named.plan or "" for root in roots.items]),
        roots=roots,
        **await _listing(plans, unreviewed),
    )


async def _from_reports(plans: StoredPlans, release: Release) -> None:
    """For a release that ended before there were pages, or whose check has not been written yet."""
    found = await plan_records.plans_of(plans.visit.db, release)
    job = await find_job(plans.visit.db, release.job or "")
    repository_url = f"{plans.visit.github_url}/{plans.repository.name}"
    view = ReleaseView(
        release=release,
        plans=[plan for plan in found if plan.left is None],
        left=[plan for plan in found if plan.left],
        run_url=f"{repository_url}/actions/runs/{job.run_id}" if job and job.run_id else None,
        run_failure=job.failure if job else None,
    )
    made = apply_check.heading(view, await history.check_showing(plans.visit.db, job) if job else None)
    # What a check that is still kept up says depends on more than the release's own records.
    plans.heading = made if release.settled else replace(made, said=plans.heading.said)
    await plans.use_reports(found, release.commit)


def _step(release: Release, root: ShownRoot, progress: Progress) -> Step:
    if progress.left:
        return Step("bad", "Set aside") if progress.left.sets_aside else Step("plain", "Left")
    if progress.state is PlanState.APPLIED:
        return Step("good", "Applied")
    if progress.state is PlanState.APPLY_FAILED:
        return Step("bad", "Failed")
    if progress.state.claimed:
        return Step("busy", "Applying") if release.stage.active else Step("bad", "Did not finish")
    if root.index is None:
        return Step("busy", "Planning") if release.stage.active else Step("plain", "Not applied")
    if root.index.outcome is not Outcome.CHANGES:
        return (
            Step("bad", "Plan failed") if root.index.outcome is Outcome.FAILED else Step("plain", "Unchanged")
        )
    return Step("warn", "Waiting") if release.stage.active else Step("plain", "Not applied")


async def _listing(plans: StoredPlans, unreviewed: Mapping[str, set[str]]) -> dict[str, Any]:
    """The values that both templates need."""
    found = plans.chosen(unreviewed, ITEMS)
    return {
        "repository": plans.repository,
        "plans": plans,
        "said": plans.heading.said,
        "counts": plans.counts(),
        "environments": sorted({(root.named.environment,) * 2 for root in plans.roots}),
        "found": found,
        "items": list(zip(found.items, await plans.read(found.items), strict=True)),
        "unreviewed": unreviewed,
        "diff": diff,
        "summary": _summary,
    }


PAGES: dict[str, RepositoryPage] = {
    "/pulls/{number:[0-9]{1,18}}": pull,
    "/queue/{commit:[0-9a-f]{40,64}}": queue_entry,
    "/releases/{release:[0-9a-f]{20}}": release,
}
