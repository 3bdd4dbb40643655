"""The plan check of one environment: a record, which never decides a merge."""

from collections.abc import Sequence

from msgspec.structs import replace

from plangate.config.rules import Environment
from plangate.policy.offer import Offer
from plangate.policy.root_facts import RootFacts
from plangate.policy.run_causes import Cause, words
from plangate.review.checks.check import REPLAN, Check, bullets, name, paragraphs
from plangate.review.checks.phrases import arguments_warning
from plangate.review.markdown import clip, link, names, plural
from plangate.review.output import MAX_TEXT_BYTES, MAX_TITLE_BYTES, Output
from plangate.review.report.page_lines import reason


def waiting_for_run(environment: Environment, run_url: str | None, lacks_runner: bool) -> str:
    run = link("The run", run_url) if run_url else "The run"
    needs = f"{run} needs a GitHub Actions runner labelled {names(environment.runs_on)}."
    return f"{needs} {words(Cause.NO_RUNNER)}" if lacks_runner else needs


def planning(roots: Sequence[RootFacts], commit: str, run_url: str | None, lacks_runner: bool) -> Check:
    summary = paragraphs(
        waiting_for_run(roots[0].root.environment, run_url, lacks_runner),
        bullets([f"{name(facts.root.name)}: {reason(facts.selected.reason)}" for facts in roots], 20_000),
    )
    output = Output(title=f"Planning {plural(len(roots), 'root')}", summary=summary)
    return Check(conclusion=None, output=output, offer=Offer(commit=commit), details_url=run_url)


def planned(roots: Sequence[RootFacts], commit: str, output: Output, run_url: str | None) -> Check:
    plans = [facts.plan for facts in roots if facts.plan]
    failed = any((plan.faulty or plan.unchecked) and not plan.only_warns for plan in plans)
    # Not red: it would stay so after the destruction is acknowledged, or the denial waived.
    doubtful = any(
        plan.denials or plan.is_tentative or any(c.destructive for c in plan.notable) for plan in plans
    )
    if warning := arguments_warning(plans):
        summary = paragraphs(warning, output.summary)
        fits = len(summary.encode()) <= MAX_TEXT_BYTES
        title = clip(f"Not an ordinary plan: {output.title}", MAX_TITLE_BYTES)
        output = replace(output, title=title, summary=summary if fits else output.summary)
    return Check(
        conclusion="failure" if failed else "neutral" if doubtful else "success",
        output=output,
        offer=Offer(commit=commit, roots=tuple(facts.shown for facts in roots)),
        buttons=(REPLAN,),
        details_url=run_url,
    )
