"""A page of the simulated GitHub: what it shows, and what its buttons do."""

import re
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from tests.fake_github import Refused


@dataclass
class Place:
    repo: object
    title: str
    pull: object = None
    checks: dict = field(default_factory=dict)
    runs: list = field(default_factory=list)
    markdown: str = ""
    code: str = ""

    @property
    def waiting_runs(self):
        """The runs that wait for a reviewer, by the name of their GitHub environment."""
        return {job.environment.name: run for run in self.runs for job in run.asking("reviewers")}

    def act(self, person, action, subject=None):
        """Presses a button. The subject is a comment's text, an environment or a check. Raises `Refused`."""
        if action == "Merge":
            self.pull.merge(by=person)
        elif action == "Comment":
            if not (isinstance(subject, str) and subject.strip()):
                raise Refused("The comment is empty.")
            self.pull.comment(subject, by=person)
        elif action in ("Approve", "Reject"):
            if (run := self.waiting_runs.get(subject)) is None:
                raise Refused("That deployment does not wait for a review.")
            (run.approve if action == "Approve" else run.reject)(by=person)
        else:
            self.checks[subject].press(action, by=person)


def of_pull(pull, runs=()):
    checks = pull.checks | (pull.repo.checks(pull.merge_commit) if pull.merged else {})
    return Place(pull.repo, f"{pull.title} #{pull.number}", pull, checks, list(runs))


def at(repo, path):
    """What GitHub has at this path below a repository. All that is not simulated leads to its front page."""
    number = int(digits[0]) if (digits := re.search(r"(?<=/)\d{1,18}\b", path)) else None
    home = f"{repo.github.url}/{repo.full_name}"
    match path.split("/"):
        case ["pull", *_] if number in repo.pulls:
            return of_pull(repo.pulls[number])
        case ["issues", *_] if issue := repo.issues.get(number):
            return Place(repo, f"{issue.title} #{number}", markdown=issue.body)
        case ["actions", "runs", *_] if runs := [run for run in repo.runs if run.id == number]:
            return Place(repo, runs[0].title, runs=runs, markdown=runs[0].summary)
        case ["runs", *_] if check := next((each for each in repo.check_runs if each.id == number), None):
            return Place(repo, check.name, checks={check.name: repo.check(check.name, check.sha)})
        case ["commit", ref, *_] if commit := repo.resolve(ref):
            change = repo.git.text("show", "--first-parent", "--format=%s", commit)
            return Place(repo, f"Commit {commit[:7]}", checks=repo.checks(commit), code=change)
        case ["blob", ref, *parts] if repo.resolve(ref) and (text := repo.read("/".join(parts), ref)):
            return Place(repo, "/".join(parts), code=text)
        case ["tree", ref, *parts] if commit := repo.resolve(ref):
            every = repo.git.text("ls-tree", "-r", "--name-only", commit).splitlines()
            inside = (file for file in every if PurePosixPath(file).is_relative_to("/".join(parts)))
            files = (f"- [{file}]({home}/blob/{commit}/{file})" for file in inside)
            return Place(repo, "/".join(parts) or repo.full_name, markdown="\n".join(files))
    pulls = (f"- [{pull.title} #{number}]({home}/pull/{number})" for number, pull in repo.pulls.items())
    return Place(repo, repo.full_name, checks=repo.checks(), runs=repo.runs, markdown="\n".join(pulls))
