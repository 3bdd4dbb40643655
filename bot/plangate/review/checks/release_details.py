"""The parts of an apply check that follow its status."""

from collections.abc import Callable, Mapping, Sequence

from plangate.policy.holds import Hold
from plangate.policy.plan import Departure, Plan, protected
from plangate.policy.releases.progress import bar
from plangate.policy.releases.scheduling import Wait
from plangate.policy.stages import Stage
from plangate.review.checks.check import (
    bullets,
    name,
    paragraphs,
    people,
)
from plangate.review.checks.command_lines import held, hold_lines
from plangate.review.checks.phrases import change_line
from plangate.review.checks.release_view import ReleaseView
from plangate.review.checks.remarks import denial_lines, waived_by
from plangate.review.markdown import link, names, plural, text

_DEPARTURES = {
    Departure.REMOVED: "left, because the default branch no longer has it",
    Departure.MOVED: "left, because a later commit moved it to another environment",
    Departure.INPUTS: "left, because a later commit changed its inputs",
    Departure.RULES: "left, because a later commit changed who approves it, or whether it is applied",
    Departure.POLICIES: "left, because a later commit changed its policies",
    Departure.MASKING: "left, because its plan shows values that are now to be hidden",
    Departure.LOCKED: "left, because a pull request has locked it",
    Departure.HELD: "left, because it was put on hold",
    Departure.ASKED_AGAIN: "left, because someone asked for a new plan with `plangate release`",
    Departure.OVERTAKEN: "left, because its state, or that of a root it depends on, may have changed",
    Departure.OUTPUTS: "left, because another release is about to change an output that it uses",
    Departure.NEEDED: "left, because it is retired and another root still depends on it",
    Departure.DENIED: "left to wait for a waiver in a release of its own, because a policy denies its plan",
    Departure.HALF_A_MOVE: "left, because nobody pressed **Apply** for what it destroys",
    Departure.TOO_EARLY: "left for a new plan, because it destroys and its leg could not wait for the others",
    Departure.PLAN_FAILED: "was set aside, because its plan or its policies failed",
    Departure.MOCKED: "was set aside, because it was planned on mock outputs",
    Departure.UNSAFE: "was set aside, because its plan would fail the gate",
}


def departures(plans: Sequence[Plan], holds: Mapping[str, Hold], max_bytes: int = 5000) -> str:
    lines = hold_lines({p.root.name: holds[p.root.name] for p in plans if p.root.name in holds})
    lines += [
        f"{name(plan.root.name)} {_DEPARTURES[plan.left]}."
        for plan in plans
        if plan.left and not (plan.left is Departure.HELD and plan.root.name in holds)
    ]
    return paragraphs("**Not applied by this release:**", bullets(lines, max_bytes)) if lines else ""


def asked(view: ReleaseView) -> str:
    roots: dict[str, list[str]] = {}
    for plan in view.shown_plans:
        for each in view.release.asked.get(plan.root.name, ()):
            earlier = plan.root.environment.after if each.hurried == plan.root.inputs else ()
            how = f", replacing {names(a.partition('=')[2] for a in each.arguments)}" * bool(each.arguments)
            how += f", **without waiting for {names(earlier)}**" * bool(earlier)
            why = f": {text(each.reason).rstrip('.')}" if each.reason else ""
            roots.setdefault(f"asked for by {people([each.login])}{how}{why}.", []).append(plan.root.name)
    lines = [f"{names(these)}: {request}" for request, these in roots.items()]
    caveat = "Such a release is of the default branch as it stands, and is no rollback."
    return paragraphs("**On request:**", bullets(lines, 2000), caveat) if lines else ""


def others(view: ReleaseView) -> str:
    lines = [
        f"{name(root)} is set aside. The apply check of {commit} says why."
        for root, commit in view.set_aside_earlier.items()
    ]
    lines += wait_lines(view.waiting)
    return paragraphs("**Also not applied yet:**", bullets(lines, 5000)) if lines else ""


def wait_lines(waiting: Mapping[str, Wait]) -> list[str]:
    """Roots that wait for the same share a line."""
    alike: dict[Wait, list[str]] = {}
    for root, wait in waiting.items():
        alike.setdefault(wait, []).append(root)
    return [f"{names(roots)}: {wait_reason(wait)}" for wait, roots in alike.items()]


def wait_reason(wait: Wait, linked: Callable[[str], str] = str) -> str:
    """GitHub makes a link of a commit's id. Elsewhere, `linked` has to."""
    first = (*wait.environments, *wait.dependencies)
    reasons = [
        wait.hold and held(wait.hold),
        wait.lock and f"#{wait.lock} must first be merged, closed or told `plangate unlock`.",
        wait.earlier_release and "An earlier release must end first.",
        wait.unsaved
        and f"Its state must first be put back, as the apply check of {linked(wait.unsaved)} says.",
        first and f"{names(first)} must be applied first.",
        *(
            f"{name(root)} is set aside until it changes, or someone presses **Re-plan** on the apply check "
            f"of {linked(commit)}."
            for root, commit in wait.set_aside[:5]
        ),
        *hold_lines(dict(wait.held))[:5],
        wait.needed_by and f"{names(wait.needed_by)} must first stop depending on it, or be retired too.",
        wait.same_state
        and f"It has the same state as {names(wait.same_state)}, so each would destroy what the other made. "
        "Give it a `backend` key or a workspace of its own.",
    ]
    return " ".join(each for each in reasons if isinstance(each, str))


def turned_down(view: ReleaseView) -> str:
    lines = [
        change_line(plan.root.name, change)
        + (", made already" if who.stage is Stage.FAILED else f", {who.stage} by {people([who.login])}")
        for plan in view.changing
        if plan.root.name in view.release.turned_down
        for change in plan.changes
        if (who := view.release.turned_down[plan.root.name].get(change.digest))
    ]
    which = "came up" if view.release.repeats_unsaved else "someone turned down"
    heading = f"**{plural(len(lines), 'change')} that {which} before.**"
    return paragraphs(heading, bullets(lines, 8000)) if lines else ""


def half_moves(view: ReleaseView) -> str:
    plans = [plan for plan in view.changing if plan.half_a_move]
    lines = [
        change_line(plan.root.name, change) for plan in plans for change in plan.notable if change.destructive
    ]
    explanation = (
        f"**The same pull request also changed {names(view.release.missing)}, which is not applied with "
        "this.** If that was to take over what is destroyed here, it would be lost."
    )
    return paragraphs(explanation, bullets(lines, 8000)) if lines and view.release.stage.active else ""


def unsafe(view: ReleaseView) -> str:
    plans = [plan for plan in view.shown_plans if bar(plan) is Stage.UNSAFE and not plan.state.claimed]
    return bullets([line for plan in plans for line in _why_unsafe(plan)], 5000)


def denials(view: ReleaseView) -> str:
    if view.release.stage is not Stage.NEEDS_WAIVER:
        return ""
    return bullets(denial_lines([plan for plan in view.plans if plan.needs_waiver]), 10_000)


def _why_unsafe(plan: Plan) -> list[str]:
    root = plan.root.name
    if guarded := list(protected(plan.root, plan.notable)):
        return [f"Protected: {change_line(root, change)}" for change in guarded]
    if plan.partial:
        return [
            f"The plan of {name(root)} is incomplete, as with a `-target` in `TF_CLI_ARGS` or "
            "`extra_arguments`. Take that out."
        ]
    return [f"The state of {name(root)} would not outlive the job. Add a remote `backend`."]


def facts(view: ReleaseView, max_bytes: int = 5000) -> str:
    roots = {plan.root.name for plan in view.plans}
    included = [pull for pull in view.release.included if pull.carries(roots) or not roots]
    acknowledged = [login for pull in included for login in pull.acknowledged_by]
    approved = [*view.release.approved_by, *([view.release.pressed_by] if view.release.pressed_by else [])]
    unattended = "nobody, as `approval: none` allows" if view.release.stage is Stage.APPLIED else ""
    facts = {
        "Commit": view.release.commit,
        "Pull requests": ", ".join(f"#{pull.number}" for pull in included[:50]),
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
