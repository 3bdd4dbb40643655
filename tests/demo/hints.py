"""What the visitor should do next. It is read from the simulated GitHub, so the visitor may stray."""

from dataclasses import dataclass

from tests.demo.scripts import GATE, HOLD, RELEASE


@dataclass(frozen=True)
class Hint:
    step: str | None  # one of the script's steps, or None after the last
    text: str  # Markdown
    working: bool = False
    comment: str = ""  # what the comment box offers


def hint(story, person):
    return _after_merge(story, person) if story.pull.merged else _before_merge(story, person)


def _before_merge(story, person):
    gate = story.pull.check(GATE)
    if gate is None or gate.conclusion is None:
        return Hint("Plan", f"The bot has asked for a plan, and a real `{story.program}` is making it.", True)
    if gate.conclusion == "success":
        merge = f"{_switch(person, 'writer')}Press **Merge**."
        if _is_held(gate):
            return Hint("Merge", f"The gate names the hold, which stops applies but not merges. {merge}")
        if "Hold" in story.script.steps:
            advice = _send(story, person)
            return Hint("Hold", f"A sale begins, so freeze prod before this merges. {advice}", comment=HOLD)
        return Hint("Merge", f"The gate has passed. {merge}")
    if "Acknowledge" not in gate.buttons:
        return Hint("Plan", "The gate has failed, and says why. Press **Re-plan** to try again.")
    if person == "writer":
        return Hint(
            "Acknowledge", "Read what will be replaced, and why. To accept it, press **Acknowledge**."
        )
    if f"@{person}" in gate.summary:
        return Hint("Acknowledge", "The bot refused that click, and the gate says why. Switch to **writer**.")
    return Hint(
        "Acknowledge",
        f"{story.script.danger}, so the gate holds the merge. "
        f"Try **Acknowledge** as {person}, then switch to **writer**.",
    )


def _after_merge(story, person):
    script = story.script
    apply = story.release_checks.get(f"plangate / apply {script.environment}")
    if apply and apply.conclusion == "success" and story.is_applied:
        rest = "".join(f" `{name}` still waits for its own approval." for name in story.waiting_runs)
        return Hint(None, f"Done. What was approved was applied, and the comment has the receipt.{rest}")
    if apply and "Release" in script.steps and (_is_held(apply) or _awaits_its_turn(apply)):
        wait = "is held" if _is_held(apply) else "waits for dev"
        text = f"Prod {wait}, but checkout is down. Release it with `--now`, which skips dev."
        return Hint("Release", f"{text} {_send(story, person)}", comment=RELEASE)
    if apply and _is_held(apply):
        return Hint("Approve", "It is held. As **writer**, send the line from its check that lifts the hold.")

    approved = [run for run in story.repo.runs if _is_approved(run, story.gated)]
    if story.gated in story.waiting_runs:
        applied = sum(run.conclusion == "success" for run in approved)
        root = script.roots[min(applied, len(script.roots) - 1)]
        advice = f"{_switch(person, 'reviewer')}Press **Approve** for `{story.gated}`."
        return Hint("Approve", f"The plan of `{root}` is saved, encrypted, in {story.store}. {advice}")
    if apply and "Apply" in apply.buttons:
        advice = f"{_switch(person, 'writer')}Press **Apply**."
        return Hint("Approve", f"No review covers this plan, and its check says why. {advice}")
    if any(run.status != "completed" for run in approved):
        return Hint("Apply", "The job claims the saved plan from the bot, verifies it and applies it.", True)
    if apply and apply.conclusion in ("failure", "cancelled") and not story.is_running:
        return Hint(
            "Approve", "The release has ended, and its check says why. Press **Re-plan** for a new one."
        )
    return Hint("Approve", "The merged commit is being planned and compared with what was reviewed.", True)


def _is_held(check):
    return "To lift the hold" in (check.summary or "")


def _awaits_its_turn(check):
    return "its turn has come" in (check.summary or "")


def _is_approved(run, environment):
    answers = {(answer.environment.name, answer.by, answer.state) for answer in run.approvals}
    return (environment, "reviewer", "approved") in answers


def _send(story, person):
    if person == "writer":
        return "Press **Comment** to send the line in the box."
    if any(comment.author == person for comment in story.pull.comments):
        return f"{person.capitalize()} may not give commands. Switch to **writer**."
    return f"Try **Comment** as {person}, then switch to **writer**."


def _switch(person, needed):
    return "" if person == needed else f"Switch to **{needed}**. "
