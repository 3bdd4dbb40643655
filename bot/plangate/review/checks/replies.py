"""Answers to comment commands that are not refusals of a right."""

from plangate.policy.commands import Command, Mistake, MistakeKind, Verb
from plangate.review.checks.check import name, paragraphs
from plangate.review.markdown import code, fence
from plangate.terraform.addresses import quote

_COMMANDS = {
    "plan": "Plan again. After `--`: `-target=ADDRESS`, `-replace=ADDRESS`, `-destroy`.",
    "acknowledge": "Accept the destructive changes shown.",
    "waive REASON": "For policy owners: let the plans shown through despite their denials. "
    "The reason is optional, and follows any flags.",
    "unwaive": "Take a waiver back.",
    "apply": "Apply the plans shown, under `apply: before_merge`. Takes `--auto-merge-disabled` and "
    "`--auto-merge-method merge`, `squash` or `rebase`.",
    "cancel": "Stop running plans, and applies that have not begun.",
    "hold REASON": "Freeze roots: nothing applies them until the hold is lifted.",
    "release": "After the merge: plan the tip of the default branch. It lifts a hold with the same flags. "
    "`--now REASON` does not wait for earlier environments. After `--`: `-replace=ADDRESS`.",
    "force-unlock LOCK_ID": "Free the lock on a root's state, once that is approved.",
    "unlock": "Free the roots that this pull request has locked.",
    "override REASON": "For admins: open the gate for this commit. It applies nothing.",
}


def addressed(login: str) -> str:
    return f"<!-- plangate to {login} -->"


def marker(comment_id: int) -> str:
    return f"<!-- about {comment_id} -->"


def informative(command: Command) -> str | None:
    """The whole answer to a command that changes nothing; None for any other."""
    if command.mistake:
        return (
            f"{_mistake(command.mistake)} Nothing was done. "
            f"{code(f'{command.trigger} help')} lists the commands."
        )
    if command.verb is Verb.HELP:
        rows = [
            f"| {code(f'{command.trigger} {usage}')} | {meaning} |" for usage, meaning in _COMMANDS.items()
        ]
        selectors = "All but the last two choose roots with `-d DIR`, `-w WORKSPACE`, `-p ROOT` and `-e ENV`."
        return paragraphs("\n".join(["| Command | |", "|---|---|", *rows]), selectors)
    if command.verb in (Verb.IMPORT, Verb.STATE_RM):
        why = (
            "plangate changes the state only through a plan that was reviewed. "
            "Commit this to the root instead:"
        )
        return paragraphs(why, fence(_blocks(command), "hcl"))
    return None


def _blocks(command: Command) -> str:
    if command.verb is Verb.IMPORT:
        address, identifier = [*command.arguments, *("ADDRESS", "ID")[len(command.arguments) :]][:2]
        return f"import {{\n  to = {address}\n  id = {quote(identifier)}\n}}"
    return "\n\n".join(
        f"removed {{\n  from = {address}\n\n  lifecycle {{\n    destroy = false\n  }}\n}}"
        for address in command.arguments[:20] or ["ADDRESS"]
    )


def _mistake(mistake: Mistake) -> str:
    word = name(mistake.word)
    sentence = {
        MistakeKind.UNKNOWN_COMMAND: f"{word} is not a command.",
        MistakeKind.UNKNOWN_FLAG: f"This command has no flag {word}.",
        MistakeKind.BAD_VALUE: f"{word} lacks its value, or does not take that one.",
        MistakeKind.STRAY_WORD: f"{word} follows no flag. To choose a root, write `-d DIR` or `-p ROOT`.",
        MistakeKind.BAD_ARGUMENT: f"{word} is not `-target=ADDRESS`, `-replace=ADDRESS` or `-destroy`.",
        MistakeKind.OPEN_QUOTE: "A quote is not closed.",
        MistakeKind.NOT_ALONE: "A command must be on one line, with nothing else in the comment.",
        MistakeKind.FLAG_IN_REASON: f"{word} comes after the reason has begun. Put flags first.",
        MistakeKind.NO_REASON: "Write the reason after the command and its flags. It goes on record.",
        MistakeKind.NO_LOCK: "This needs the lock's id after the flags. The error of the apply names it.",
        MistakeKind.ONLY_REPLACE: f"A release takes `-replace=ADDRESS`, and not {word}. "
        "To destroy a root, merge `destroy: true` on its item of `roots`.",
    }[mistake.kind]
    return f"{sentence} Did you mean {code(mistake.nearest)}?" if mistake.nearest else sentence
