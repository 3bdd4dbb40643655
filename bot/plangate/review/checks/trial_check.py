"""The check of a trial. Its text has the results as JSON, which `plangate doctor --run` waits for."""

import shlex
from collections.abc import Callable, Collection, Iterator
from typing import Literal

import msgspec

from plangate.policy.offer import Offer
from plangate.policy.run_causes import Cause, words
from plangate.policy.trial import MOST_ENVIRONMENTS, Proof, Step, Trial
from plangate.review.checks.check import GATE, Check, bullets
from plangate.review.markdown import clip, fence, plural, text, visible
from plangate.review.output import MAX_TEXT_BYTES, Output

CHECK = f"{GATE} / doctor"
NO_ROOT = "No root on the default branch matches that. `plangate roots` lists them."
TOO_MANY = f"At most {MOST_ENVIRONMENTS} environments are tried at once. Name some with `-e`."

_CAUSE_BYTES = 650
_STEPS = {
    Step.DISPATCH: "dispatch",
    Step.OIDC: "the runner's start and OIDC",
    Step.SETUP: "set-up",
    Step.LOGIN: "any cloud login",
    Step.INIT: "init",
    Step.PLAN: "plan",
    Step.BUNDLES: "the bundle store",
}
_FIXES = {
    Step.DISPATCH: "Check that Actions is enabled, that the App may write Actions, and that {place} exists.",
    Step.OIDC: "Check that {place} lets the job start, and that a runner with the labels {labels} takes it"
    " and can reach the bot.",
    Step.SETUP: "The run's log shows how far it got.",
    Step.INIT: "Check that {place} has the cloud's values, and that its identity may read the state and"
    " the modules.",
    Step.PLAN: "Check that {place} has the root's variables, and that its identity may read the resources.",
    Step.BUNDLES: "Let the identity of {place} create objects in the store, or name another in `bundles`.",
}


class Line(msgspec.Struct, frozen=True, omit_defaults=True):
    result: Literal["pass", "fail", "waiting", "note"]
    text: str
    fix: str = ""
    step: str | None = None
    environment: str | None = None


class Results(msgspec.Struct, frozen=True, kw_only=True):
    # The run that asked for the trial.
    run: int
    done: bool
    lines: list[Line]


def results_in(check_text: str) -> Results | None:
    try:
        return msgspec.json.decode(check_text.strip().strip("`").removeprefix("json"), type=Results)
    except msgspec.DecodeError:
        return None


def begun(environments: int, checks_url: str) -> str:
    return f"One root will be planned in {plural(environments, 'environment')}. Follow {CHECK}: {checks_url}"


def offer_to_plan(repository: str, environments: Collection[str]) -> str:
    command = f"gh workflow run plangate.yml -R {repository} -f release="
    commands = [f"`{command}{shlex.quote(name)}`" for name in environments]
    how = commands[0] if len(commands) == 1 else f"`{command}NAME` for each of {', '.join(environments)}"
    return f"To learn what is pending, run {how}. Whatever that finds waits for the Apply button."


def lines(
    trial: Trial, repository: str, bot_url: str, run_url: Callable[[int | None], str | None]
) -> list[Line]:
    found = [*_webhook(trial, bot_url), *(_proof(each, run_url(each.job.run_id)) for each in trial.proofs)]
    if any(each.plan.root.environment.apply != "never" for each in trial.proofs):
        untried = (
            "the apply jobs' own login, and their right to write the state and to read and delete bundles"
        )
        found.append(Line("note", f"Not tried, because only an approved apply runs there: {untried}."))
    if count := sum(trial.adopted.values()):
        said = f"Installing counted {plural(count, 'root')} as applied that no release has planned since."
        found.append(Line("note", said, clip(offer_to_plan(repository, trial.adopted), 2000), "adopted"))
    return found


def check(commit: str, results: Results) -> Check:
    failed = next((line for line in results.lines if line.result == "fail"), None)
    title = "Trying the path of a plan" if not results.done else "A step fails" if failed else "Plans work"
    said = [
        f"**{each.result.capitalize()}:** {text(f'{each.text} {each.fix}'.strip())}" for each in results.lines
    ]
    output = Output(
        title=title,
        summary=bullets(said, MAX_TEXT_BYTES),
        text=fence(msgspec.json.encode(results).decode(), "json"),
    )
    # A failure would mark the default branch's commit as broken, which it is not.
    return Check(
        conclusion=None if not results.done else "neutral" if failed else "success",
        output=output,
        offer=Offer(commit=commit),
    )


def broken(error: str) -> list[Line]:
    return [Line("fail", f"The bot cannot go on: {_cause(error)}", "Its log says more.", "bot")]


def _webhook(trial: Trial, bot_url: str) -> Iterator[Line]:
    if (webhooks := trial.webhooks) is None:
        return
    if webhooks.stored:
        yield Line("pass", "GitHub's webhooks reach the bot.", step="webhook")
        return
    fix = (
        f"In the App's settings, the webhook must be active at {bot_url}/webhook, where GitHub can reach it."
    )
    if webhooks.failure is None:
        said = f"No webhook about these runs has reached the bot{'' if trial.done else ' yet'}."
        fix += " The App must subscribe to Workflow run."
    elif webhooks.failure == 401:
        said = "GitHub's webhooks are refused with status 401."
        fix = "Give the App and the bot the same webhook secret, and put no login in front of /webhook."
    else:
        said = f"GitHub's webhooks get {f'status {webhooks.failure}' if webhooks.failure else 'no answer'}."
    yield Line("fail" if trial.done else "waiting", said, fix, "webhook")


def _proof(proof: Proof, run_url: str | None) -> Line:
    plan, step, report = proof.plan, proof.stop, proof.plan.report
    environment = plan.root.environment
    name = f"{environment.name[:60]}, with the root {_cause(plan.root.name, 100)},"
    passed = ", ".join(_STEPS[each] for each in proof.passed)
    if step is None:
        pending = f" The plan has {plural(plan.tally.total, 'change')}; nothing was applied."
        return Line(
            "pass", f"{name} passes {passed}.{pending * bool(plan.tally.total)}", environment=environment.name
        )
    place = environment.plans_under or "the workflow"
    labels = _cause(", ".join(environment.runs_on), 100)
    # The words for a known cause have their own fix.
    fix = "" if proof.job.cause else _FIXES[step].format(place=place[:100], labels=labels)
    result: Literal["fail", "waiting", "note"] = "fail"
    if report is None:
        # The runner says nothing between its first call and its report.
        awaited = "its report" if step is Step.SETUP else _STEPS[step]
        result, said, fix = "waiting", f"waits for {awaited}.", "" if step is Step.SETUP else fix
        if proof.job.lacks_runner:
            fix = f"{words(Cause.NO_RUNNER)} Its labels: {labels}."
    elif plan.faulty:
        error = next((f"{each.summary.rstrip('.')}. {each.detail}" for each in report.errors), "")
        said = f"fails at {_STEPS[step].removeprefix('any ')}: {_cause(error)}"
    elif report.ephemeral_state:
        said, fix = "has a state that would not outlive the job.", "Give it a backend, or set `apply: never`."
    else:
        result, said = "note", "was planned on mock outputs, so the bundle store was not tried."
        fix = "Try again once its dependencies are applied."
    so_far, log = f" Passed: {passed}." * bool(passed), f" The run: {run_url}" if run_url else ""
    return Line(result, f"{name} {said}{so_far}", (fix + log).strip(), step, environment.name)


def _cause(said: str, max_bytes: int = _CAUSE_BYTES) -> str:
    return clip(visible(" ".join(said.split())), max_bytes)
