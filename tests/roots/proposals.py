"""What the bot makes of a pull request, on a real repository."""

from plangate.github.clone import Clone
from plangate.passes import analysis
from plangate.review.checks.check import WORKFLOW_PATH
from plangate.review.checks.rule_edit_lines import rule_edit_line
from tests.fake_github.git import Bare
from tests.roots.layouts import gcs
from tests.support.tools import REPOSITORY

WORKFLOW = (REPOSITORY / "deploy/plangate.yml").read_text()
APP, WEB, DB = "infra/dev/app", "infra/dev/web", "infra/prod/db"
ROOTS = {f"{name}/main.tf": gcs(name) for name in (APP, WEB, DB)}
INSTALLED = ROOTS | {WORKFLOW_PATH: WORKFLOW}


class Origin:
    def __init__(self, directory):
        self._bare = Bare(directory / "origin.git", "main")
        self._clone = Clone(self._bare.path, self._bare.path.as_uri(), "token")

    def propose(self, files, edits, *, pushed=None):
        """`pushed` reaches the default branch before the pull request is opened. None removes a file."""
        present = {path: content for path, content in files.items() if content is not None}
        tip = self._bare.commit([], "Start", "author", files=present)
        if pushed:
            tip = self._bare.commit([tip], "Push", "author", files=pushed)
        head = self._bare.commit([tip], "Change", "author", files=edits)
        found = analysis.survey(self._clone, tip)
        proposal = analysis.propose(
            self._clone, tip, head, found.settings, found.error is None, found.states_in_common
        )
        assert proposal.error is None
        return proposal

    def edits(self, files, edits, **options):
        """Each edit's line, with the environments that must acknowledge it."""
        return {
            rule_edit_line(edit): " ".join(environment.name for environment in edit.environments)
            for edit in self.propose(files, edits, **options).rule_edits
        }
