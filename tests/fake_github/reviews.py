"""Whether a pull request has the reviews that one protection asks for. It shares no code with the bot."""

from pathspec import GitIgnoreSpec, PathSpec

PLACES = (".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS")


def verdicts(pull):
    """Each writer's latest review that is more than a comment."""
    given = [one for one in pull.reviews if one.state != "COMMENTED" and pull.repo.can(one.author, "write")]
    return list({one.author: one for one in given}.values())


def blockers(pull, protection):
    if not protection.asks_for_reviews:
        return
    approvals = [one for one in verdicts(pull) if one.state == "APPROVED"]
    approvers = {one.author for one in approvals}
    if len(approvers) < protection.reviews:
        yield f"At least {protection.reviews} approving review is required."
    if any(one.state == "CHANGES_REQUESTED" for one in verdicts(pull)):
        yield "A reviewer has requested changes."
    if protection.last_push and not any(
        one.sha == pull.head and one.author != _last_pusher(pull) for one in approvals
    ):
        yield "New changes require approval from someone other than the last pusher."
    paths = [path for file in pull.files for path in (file.path, file.former) if path]
    for team, patterns, count in protection.teams:
        if any(GitIgnoreSpec.from_lines(patterns).match_files(paths)) and (
            len(approvers & set(team.members)) < count
        ):
            yield f"Waiting on required approvals from {team.slug}."
    for owners in _owners(pull, paths) if protection.code_owners else ():
        if not any(approvers & _logins(pull.repo.github, owner) for owner in owners):
            yield f"Waiting on code owner review from {' or '.join(owners)}."


def _last_pusher(pull):
    return next(one.by for one in reversed(pull.head_repo.activity.entries) if one.after == pull.head)


def _owners(pull, paths):
    """The different lists of owners of those paths. Only plain lines of CODEOWNERS are understood."""
    texts = (pull.repo.read(place, pull.base) for place in PLACES)
    text = next((text for text in texts if text is not None), "")
    owned = {}
    for words in filter(None, (line.partition("#")[0].split() for line in text.splitlines())):
        matched = PathSpec.from_lines("gitignore", words[:1]).match_files(paths)
        owned |= dict.fromkeys(matched, tuple(words[1:]))
    return sorted(set(filter(None, owned.values())))


def _logins(github, owner):
    team = github.teams.get(name := owner.removeprefix("@"))
    return set(team.members) if team else {name.removesuffix("@example.com")}
