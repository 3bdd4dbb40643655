"""The apply check, and the receipt that each pull request gets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import assert_never

from plangate.policy.access import Act
from plangate.policy.offer import Offer, Shown
from plangate.policy.plan import Plan, PlanState, protected
from plangate.policy.records import Release
from plangate.policy.releases.progress import bar
from plangate.policy.stages import Stage
from plangate.review.checks import refusals
from plangate.review.checks.check import (
    APPLY,
    DISCARD,
    REPLAN,
    WAIVE,
    Button,
    Check,
    Conclusion,
    bullets,
    name,
    notes,
    paragraphs,
    people,
    stalled,
)
from plangate.review.checks.phrases import ALWAYS_MOCKED, arguments_warning, change_line, who_may
from plangate.review.checks.plan_check import waiting_for_run
from plangate.review.checks.remarks import denial_lines, on_mocks, waived_by
from plangate.review.markdown import clip, code, fence, link, names, plural, text
from plangate.review.output import Output

PLAN_BYTES = 60_000


@dataclass(frozen=True, kw_only=True)
class ReleaseView:
    release: Release
    plans: Sequence[Plan]
    run_url: str | None = None
    run_failure: str | None = None
    notices: Sequence[str] = ()

    @property
    def changing(self) -> list[Plan]:
        return [plan for plan in self.plans if plan.has_changes]


def apply_check(view: ReleaseView, plan: str = "") -> Check:
    """`plan` is the Markdown of the release's plans."""
    title, status = _status(view)
    summary = paragraphs(
        notes(view.notices),
        arguments_warning(view.plans),
        status,
        _outcomes(view),
        _unreviewed(view),
        _facts(view),
    )
    return Check(
        conclusion=_CONCLUSIONS.get(view.release.stage, "failure"),
        output=Output(title=title, summary=summary, text=plan),
        offer=Offer(
            commit=view.release.commit,
            release=view.release.id,
            roots=tuple(Shown(root=p.root.name, plan=p.id) for p in view.plans),
        ),
        buttons=tuple(each for each in _buttons(view) if each is not REPLAN or not view.release.before_merge),
        details_url=view.run_url,
    )


def receipt(view: ReleaseView, check_url: str | None) -> str:
    title, status = _status(view)
    heading = f"### Apply to {name(view.release.environment.name)}: {title[0].lower()}{title[1:]}"
    return paragraphs(
        heading, status, _facts(view, 2500), link("Open the apply check", check_url) if check_url else ""
    )


def waiting(commit: str, reason: str) -> Check:
    output = Output(
        title="Waiting for its turn", summary=f"{reason} This commit is planned after that, by itself."
    )
    return Check(conclusion=None, output=output, offer=Offer(commit=commit))


def broken(commit: str, error: str) -> Check:
    return stalled("plangate cannot move this release on", commit, error)


def behind_release(commit: str) -> str:
    return f"The release of {commit} must first be applied or discarded."


def behind(first: Sequence[str]) -> str:
    return f"{names(first)} must be applied first."


_CONCLUSIONS: dict[Stage, Conclusion] = {
    Stage.PLANNING: None,
    Stage.APPLYING: None,
    # Completed while it waits, because only then does GitHub show Discard.
    Stage.NEEDS_WAIVER: "action_required",
    Stage.NEEDS_BUTTON: "action_required",
    Stage.DISPATCHED: "action_required",
    Stage.APPLIED: "success",
    Stage.NO_CHANGES: "success",
    Stage.REPLACED: "cancelled",
    Stage.DISCARDED: "cancelled",
    Stage.EXPIRED: "cancelled",
}


def _buttons(view: ReleaseView) -> tuple[Button, ...]:
    stage = view.release.stage
    if stage is Stage.NEEDS_WAIVER:
        return (WAIVE, DISCARD, REPLAN) if view.release.environment.policy_owners else (DISCARD, REPLAN)
    if stage is Stage.NEEDS_BUTTON:
        return APPLY, DISCARD, REPLAN
    if stage is Stage.DISPATCHED:
        return DISCARD, REPLAN
    return (REPLAN,) if stage.holds else ()


def _status(view: ReleaseView) -> tuple[str, str]:
    """The title, and what to do."""
    run = link("the run", view.run_url) if view.run_url else "the run"
    under = name(view.release.environment.applies_under or view.release.environment.name)
    by = f" by {people([view.release.ended_by])}" if view.release.ended_by else ""
    replan = "Press **Re-plan** on the apply check for a new plan; a new commit makes one too."
    replan = "A new plan follows by itself." if view.release.before_merge else replan
    again = f"Nothing was applied. {replan}"
    match view.release.stage:
        case Stage.PLANNING:
            return f"Planning {plural(len(view.plans), 'root')}", waiting_for_run(
                view.release.environment, view.run_url
            )
        case Stage.NEEDS_WAIVER:
            return "Denied by policy", _waiver_advice(view)
        case Stage.NEEDS_BUTTON:
            who = who_may(Act.APPLY, [view.release.environment])
            ask = f"Once the plan is read, **Apply** on the apply check can be pressed by {who}."
            if view.release.unreviewed:
                return "Unreviewed changes wait for Apply", f"This plan differs from what was reviewed. {ask}"
            return (
                "Waiting for Apply",
                f"{under} has no required reviewers, so the button is the approval. {ask}",
            )
        case Stage.DISPATCHED if view.release.reviewers:
            return (
                "Waiting for approval",
                f"{people(view.release.reviewers, 'or')} can approve {under} in {run}.",
            )
        case Stage.DISPATCHED:
            return "Waiting for a runner", waiting_for_run(view.release.environment, view.run_url)
        case Stage.APPLYING:
            return "Applying", f"The saved plan is being applied in {run}."
        case Stage.APPLIED:
            return "Applied", f"The approved plan was applied to {plural(len(view.changing), 'root')}."
        case Stage.NO_CHANGES:
            return "No changes", "The infrastructure matches this commit already."
        case Stage.REPLACED:
            return "Replaced by a new plan", "Nothing was applied from this plan."
        case Stage.PLAN_FAILED if any(plan.unchecked for plan in view.plans):
            advice = "The policies did not run, which nobody can waive; the apply check has the cause."
            return "The policies could not be checked", f"{advice} {again}"
        case Stage.MOCKED if always := [plan for plan in view.plans if plan.always_mocked]:
            return (
                "Planned on mock outputs",
                f"{on_mocks(always)} Such a plan is never applied. {ALWAYS_MOCKED}",
            )
        case Stage.MOCKED:
            return "Planned on mock outputs", (
                f"{on_mocks([plan for plan in view.plans if plan.mocked])} Such a plan is never applied. "
                "The dependency must have been applied, and have every output that is mocked. If it is in "
                f"this release too, name it in `depends_on`, so that it goes first. {again}"
            )
        case Stage.PLAN_FAILED:
            return "The plan failed", f"The apply check has the errors. {again}"
        case Stage.UNSAFE:
            return "Refused", f"This plan would fail the gate, and no approval can clear that. {again}"
        case Stage.REFUSED:
            why = (
                refusals.refused(view.release.refused, view.release.environment)
                if view.release.refused
                else ""
            )
            return "Refused", f"{why} {again}"
        case Stage.REJECTED:
            return "Rejected", f"The apply was rejected{by}. {again}"
        case Stage.DISCARDED:
            return "Discarded", f"The plan was discarded{by}. {again}"
        case Stage.EXPIRED:
            return "Expired", f"Nobody approved the plan in time. {again}"
        case Stage.FAILED:
            cause = text(clip(view.run_failure or "", 1000))
            if not any(plan.state.claimed for plan in view.plans):
                return "The apply did not start", f"{cause} {again}".strip()
            return "The apply failed", f"{cause} A saved plan is never tried twice. {replan}".strip()
        case _:
            assert_never(view.release.stage)


def _waiver_advice(view: ReleaseView) -> str:
    waiving = (
        "To let this one plan through, **Waive** on the apply check is open to "
        f"{who_may(Act.WAIVE, [view.release.environment])}."
        if view.release.environment.policy_owners
        else "Nobody can waive it until the default branch's settings name `policy_owners`."
    )
    return (
        "A policy forbids this plan, and no pull request has a valid waiver for these changes and denials. "
        f"Merge a change that meets the policy, then press **Re-plan**. {waiving}"
    )


def _unreviewed(view: ReleaseView) -> str:
    lines = [
        change_line(plan.root.name, change)
        for plan in view.changing
        if (digests := set(view.release.unreviewed.get(plan.root.name, ())))
        for change in plan.changes
        if change.digest in digests
    ]
    if not lines or view.release.stage is Stage.MOCKED:
        return ""
    explanation = (
        f"**{plural(len(lines), 'change')} that no pull request showed.** The cause is drift, a direct push, "
        "a merge past the gate, or pull requests that interact."
    )
    if any(plan.root.terragrunt for plan in view.changing):
        explanation += " What a pull request planned on mock outputs does not count as shown."
    return paragraphs(explanation, bullets(lines, 15_000))


def _outcomes(view: ReleaseView) -> str:
    if view.release.stage is Stage.NEEDS_WAIVER:
        return bullets(denial_lines([plan for plan in view.plans if plan.needs_waiver]), 15_000)
    if view.release.stage is Stage.UNSAFE:
        unsafe = [plan for plan in view.plans if bar(plan) is Stage.UNSAFE]
        return bullets([line for plan in unsafe for line in _why_unsafe(plan)], 15_000)
    if view.release.stage is not Stage.FAILED or not any(plan.state.claimed for plan in view.plans):
        return ""
    failures = [_failure(plan) for plan in view.changing if plan.state.unfinished]
    applied = names(plan.root.name for plan in view.changing if plan.state is PlanState.APPLIED)
    untouched = names(plan.root.name for plan in view.changing if not plan.state.claimed)
    return paragraphs(
        applied and f"Applied: {applied}.", untouched and f"Not started: {untouched}.", *failures[:3]
    )


def _why_unsafe(plan: Plan) -> list[str]:
    root = plan.root.name
    if guarded := list(protected(plan.root, plan.changes)):
        return [f"Protected: {change_line(root, change)}" for change in guarded]
    if plan.partial:
        return [
            f"The plan of {name(root)} is incomplete, as with a `-target` in `TF_CLI_ARGS` or "
            "`extra_arguments`. Take that out."
        ]
    return [f"The state of {name(root)} would not outlive the job. Add a remote `backend`."]


def _failure(plan: Plan) -> str:
    root, result = name(plan.root.name), plan.result
    tool = "tofu" if plan.root.tool == "opentofu" else "terraform"
    if result is None and plan.state is PlanState.CLAIMED:
        return f"**{root} was not touched.** Its job ended before the apply began."
    if result is None:
        return (
            f"**{root} did not report back.** Its job ended during the apply, "
            "so resources may exist that the "
            f"state lacks, and the state may still be locked. If the next apply names a lock, run "
            f"`{tool} force-unlock` with that id in {name(plan.root.dir)}."
        )
    errors = "\n\n".join(
        f"{d.summary}\n{d.detail}".strip() for d in result.diagnostics if d.severity == "error"
    )
    unlock = (
        "A state lock is in the way. Make sure that nothing is running, "
        f"then in {name(plan.root.dir)} run:\n\n"
        + fence(f"{tool} force-unlock {clip(result.lock, 200)}", "sh")
        if result.lock
        else ""
    )
    finished = bullets([code(clip(address, 200)) for address in result.completed], 2000)
    return paragraphs(
        f"**{root} failed.**",
        errors and fence(clip(errors, 2000)),
        paragraphs("These were finished:", finished) if finished else "No resource was finished.",
        unlock,
    )


def _facts(view: ReleaseView, max_bytes: int = 10_000) -> str:
    acknowledged = [login for pull in view.release.included for login in pull.acknowledged_by]
    approved = [*view.release.approved_by, *([view.release.pressed_by] if view.release.pressed_by else [])]
    unattended = "nobody, as `approval: none` allows" if view.release.stage is Stage.APPLIED else ""
    facts = {
        "Commit": view.release.commit,
        "Pull requests": ", ".join(f"#{pull.number}" for pull in view.release.included[:50]),
        "Acknowledged by": people(acknowledged),
        "Waived by": waived_by(view.changing).removesuffix("."),
        "Approved by": people(approved) or unattended,
        "Run": link(view.run_url.rpartition("/")[2], view.run_url) if view.run_url else "",
    }
    fingerprints = [
        f"Fingerprint of {name(plan.root.name)}: `{plan.report.fingerprint[:16]}`"
        for plan in view.changing
        if plan.report
    ]
    return bullets([*(f"{key}: {value}" for key, value in facts.items() if value), *fingerprints], max_bytes)
