"""What people do. They make each click and command once."""

from tests.fake_github.stamps import stamp
from tests.faults.promises import LINK, NET, WEB, Promises
from tests.search.model import AFTER_MERGE, BEFORE_MERGE, OUTPUT
from tests.support.infra import Infra, gate, resource
from tests.support.world import WORKFLOW

READER = """\
data "terraform_remote_state" "net" {{
  backend = "local"
  config  = {{ path = "{state}" }}
}}

resource "terraform_data" "{link}" {{
  triggers_replace = data.terraform_remote_state.net.outputs.{output}
}}
"""


class People:
    def __init__(self, world, story):
        self.world = world
        self._answered = set()
        # While this is off, no release gets its approval. The runs in `ignored` get no answer either way.
        self.approving = True
        self.ignored = set()
        # For each `release` command, its pull request and a function that tells whether the bot has replied.
        self.releasing = []
        self._wanted = {}
        infra = Infra(world)
        approval = "required" if story.approval != "none" else "none"
        files = infra.settings(
            f"approval: {approval}\nenvironments:\n  {BEFORE_MERGE}: {{apply: before_merge}}\n"
        )
        for root in story.roots:
            files |= infra.backend(root) | _edits([root], story.resources, 1)
        if NET in story.roots:
            reader = READER.format(state=infra.state_file(NET), link=LINK, output=OUTPUT)
            files |= _edits([NET], [OUTPUT], 1) | {f"{WEB}/remote-state.tf": reader}
        self.repo = world.github.create_repo("acme/infra", files | {WORKFLOW: world.workflow})
        self.repo.push({"README.md": "Hello\n"})
        self.repo.protect(checks=["plangate"])
        for name in (BEFORE_MERGE, AFTER_MERGE):
            reviewers = ["reviewer"] if story.approval == "reviewers" else []
            self.repo.create_environment(f"{name}-ci")
            self.repo.create_environment(f"{name}-cd", reviewers=reviewers, app_rule=True)
        self.model = Promises(self.repo, story.roots, story.approval)
        self._acts, self._awaited = story.acts(self), lambda: True

    @property
    def finished(self):
        return self._awaited is None

    def act(self):
        """Does one thing that is waiting to be done, and tells whether there was one."""
        self.model.observe()
        if chore := next(self._chores(), None):
            chore[0](*chore[1:])
        elif self._awaited and self._awaited():
            self._awaited = next(self._acts, None)
        else:
            return False
        self.model.observe()
        return True

    # For stories

    def open(self, roots, names, *wants, value=2):
        """`wants` are the labels of the gate's buttons that a writer presses, or the commands for them."""
        pull = self.repo.open_pull(_edits(roots, names, value))
        self._wanted[pull] = wants
        return self._moved(pull)

    def push(self, pull, roots, names, value):
        pull.push(_edits(roots, names, value))
        self._moved(pull)

    def want(self, pull, *wants):
        self._wanted[pull] = wants

    def merge(self, pull, method, **options):
        pull.merge(method, **options)
        self.world.note(f"merge #{pull.number}")

    def say(self, pull, text):
        """Gives a function that tells whether the bot has replied."""
        comment = pull.comment(text, by="writer")
        self.world.note(f"comment {text!r}")
        return lambda: any(f"about {comment.id}" in each.body for each in pull.comments)

    def hold(self, pull, root):
        self.model.holds[root] = replied = self.say(pull, f"plangate hold -d {root} The sale is on")
        self.model.reached["holds"] += 1
        return replied

    def release(self, pull, root):
        self.model.holds.pop(root, None)
        self.releasing.append((pull.number, self.say(pull, f"plangate release -d {root}")))

    def reject(self, run, root):
        run.reject()
        self.model.reject(root)
        self.world.note(f"reject {run}")

    def discard(self, check):
        self._press(check, "Discard")
        self.model.discard(check, self.world.github.webhooks.named("check_run")[-1])

    def is_deployed(self, *roots):
        return not self.model.undeployed() & set(roots or self.model.roots)

    def asking_reviewers(self):
        return [run for run in self.repo.runs if run.asking("reviewers")]

    def offering(self, label):
        """GitHub tells an App nothing of the time that it was away, so a click then would be gone."""
        checks = self.model.release_checks() if self.model.is_installed else ()
        return [check for check in checks if label in check.buttons and check not in self._answered]

    def _moved(self, pull):
        self.model.heads[pull.head] = pull.number
        self.world.note(f"#{pull.number} is at {pull.head[:7]}")
        return pull

    # What the checks ask for

    def _chores(self):
        if not self.model.is_installed:
            return
        if self.approving:
            yield from ((self._approve, run) for run in self.asking_reviewers() if run not in self.ignored)
        for pull, wants in self._wanted.items():
            if pull.state == "open" and (check := gate(pull)):
                yield from self._asked_by(check, wants, pull)
        # After a force push a change can count as unreviewed, and gets to its reviewers only by Apply.
        presses_apply = self.approving or self.model.approval[AFTER_MERGE] == "reviewers"
        for check in self.model.release_checks():
            # A root that was set aside stays so on later commits, unless they change it (R4).
            yield from self._asked_by(check, ["Apply"] if presses_apply else [])

    def _asked_by(self, check, wants, pull=None):
        if check in self._answered:
            return
        # Every other failure has to clear by itself.
        failed = "Re-plan" in check.buttons and check.conclusion in ("failure", "cancelled")
        if failed and _lost_its_run(pull.checks.values() if pull else [check]):
            yield self._press, check, "Re-plan"
        for want in wants:
            label = want.removeprefix("plangate ").capitalize()
            if label == want and label in check.buttons:
                yield self._press, check, label
            # A command counts for what was shown before the second in which it was written.
            elif label in check.buttons and stamp() > check.completed_at:
                yield self._command, pull, check, want, label

    def _press(self, check, label):
        check.press(label)
        self._did(check, label, f"press {label}")

    def _command(self, pull, check, text, label):
        pull.comment(text, by="writer")
        self._did(check, label, f"comment {text!r}")

    def _did(self, check, label, what):
        self._answered.add(check)
        self.model.writer_pressed(check, label, heard=False)
        self.world.note(f"{what} on {check.name!r} of {check.sha[:7]} ({check.title})")

    def _approve(self, run):
        run.approve()
        self.model.approved.add(run)
        self.world.note(f"approve {run}")


def _edits(roots, names, value):
    files = {}
    for root in roots:
        for name in names:
            output = {f"{root}/{name}.tf": f'output "{name}" {{\n  value = {value}\n}}\n'}
            files |= output if name == OUTPUT else resource(name, value, root=root)
    return files or {"docs.md": "Hello\n"}


def _lost_its_run(checks):
    said = " ".join(f"{check.summary} {check.text}" for check in checks)
    return "The run ended" in said
