"""What a runner is told. Most of it ends up in a job's log or on a check."""

from collections.abc import Iterable
from importlib.metadata import version

from plangate.policy.release import Stage
from plangate.protocol.messages import VERSION
from plangate.review.checks.check import WORKFLOW_PATH

NO_SUCH_JOB = "plangate gave this repository no such job."
RUN_NOT_LISTED = "GitHub does not list this run yet."
OTHER_RUN = "This job belongs to another run."
RERUN = "A re-run is never given a job. Press Re-plan on plangate's check for a new run."
TOO_LARGE = "The report is too large. Split the root, or set `values: hidden`."

CONTRADICTION = "The runner reported no changes, and listed some."
NOT_SAVED = "The runner did not save the plan."

RELEASE_ENDED = "This release has ended."
RELEASE_EXPIRED = "This release has expired."
STARTED_ALREADY = "This plan has been started already, and is never applied twice."
OVERTAKEN = "Another apply has changed the state since this plan."
NOW_PROTECTED = "The default branch now protects what this plan would destroy."
BARRED = {
    Stage.PLAN_FAILED: "The policies were not checked for this plan.",
    Stage.MOCKED: "This plan was made on mock outputs, and is never applied.",
    Stage.NEEDS_WAIVER: "A policy denies this plan, and no owner has waived that.",
}
BUNDLE_GONE = "The plan's bundle is gone."
NOT_CLAIMED = "This plan is not claimed, or has been started already."
NOT_STARTED = "This plan was not started."


def other_protocol(spoken: str) -> str:
    return f"The runner speaks protocol {spoken[:10]} and the bot speaks {VERSION}. {_pin()}"


def too_old_for_policies() -> str:
    return f"The runner is too old to check policies. {_pin()}"


def too_old_for_terragrunt() -> str:
    return f"The runner is too old to plan through Terragrunt. {_pin()}"


def no_such_call(call: str) -> str:
    return f"There is no call named {call}."


def malformed(error: Exception) -> str:
    return f"The message is malformed: {error}"


def other_plan(kind: str) -> str:
    return f"This leg was not asked to {kind} that plan."


def other_workflow(repository: str, branch: str | None) -> str:
    return f"Only {repository}/{WORKFLOW_PATH}@refs/heads/{branch} may ask for this, when it is dispatched."


def other_environment(environment: str | None) -> str:
    return f"This job must run under the environment {environment or '(none)'}."


def locked(holder: int) -> str:
    return f"Pull request #{holder} has locked one of these roots."


def no_such_environment(wanted: str, known: Iterable[str]) -> str:
    return (
        f"No environment named {wanted!r} is applied here. There are: {', '.join(sorted(known)) or 'none'}."
    )


def release_wanted(environment: str, checks_url: str) -> str:
    return f"Every root of {environment} will be planned. Follow its apply check: {checks_url}"


def _pin() -> str:
    return f"Pin the action in the workflow to plangate {version('plangate')}."
