"""What people do. A story yields what it waits for; each click and command is made once."""

from dataclasses import dataclass, field

from tests.fake_github.stamps import stamp
from tests.search.model import AFTER_MERGE, BEFORE_MERGE, Model
from tests.support.infra import Infra, gate, resource
from tests.support.world import WORKFLOW

APP, DB = f"infra/{BEFORE_MERGE}/app", f"infra/{AFTER_MERGE}/db"
# More than one request to GitHub can annotate.
MANY = [f"r{number}" for number in range(52)]


@dataclass(frozen=True)
class Story:
    acts: object
    # Of both environments: `reviewers`, `button` or `none`.
    approval: str
    resources: tuple = ("db", "cache", "queue")
    github: dict = field(default_factory=dict)


class People:
    def __init__(self, world, story):
        self.world = world
        self._answered = set()
        self._commands = []
        self._wanted = {}
        infra = Infra(world)
        approval = "required" if story.approval != "none" else "none"
        files = infra.settings(
            f"approval: {approval}\nenvironments:\n  {BEFORE_MERGE}: {{apply: before_merge}}\n"
        )
        for root in (APP, DB):
            files |= infra.backend(root)
            for name in story.resources:
                files |= resource(name, 1, root=root)
        self.repo = world.github.create_repo("acme/infra", files | {WORKFLOW: world.workflow})
        self.repo.push({"README.md": "Hello\n"})
        self.repo.protect(checks=["plangate"])
        for name in (BEFORE_MERGE, AFTER_MERGE):
            reviewers = ["reviewer"] if story.approval == "reviewers" else []
            self.repo.create_environment(f"{name}-ci")
            self.repo.create_environment(f"{name}-cd", reviewers=reviewers, app_rule=True)
        self.model = Model(self.repo, (APP, DB), dict.fromkeys((BEFORE_MERGE, AFTER_MERGE), story.approval))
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

    def open(self, root, names, *wants):
        """`wants` are the labels of the gate's buttons that a writer presses, or the commands for them."""
        pull = self.repo.open_pull(self._edits(root, names, 2))
        self._wanted[pull] = wants
        return self._moved(pull)

    def push(self, pull, root, names, value):
        pull.push(self._edits(root, names, value))
        self._moved(pull)

    def want(self, pull, *wants):
        self._wanted[pull] = wants

    def merge(self, pull, method):
        pull.merge(method)
        self.world.note(f"merge #{pull.number}")

    def is_deployed(self):
        return self.model.deployed == self.model.at(self.repo.tip)

    def _edits(self, root, names, value):
        files = {path: text for name in names for path, text in resource(name, value, root=root).items()}
        return files or {"docs.md": "Hello\n"}

    def _moved(self, pull):
        self.model.heads[pull.head] = pull.number
        self.world.note(f"#{pull.number} is at {pull.head[:7]}")
        return pull

    # What the checks ask for

    def _chores(self):
        # GitHub tells an App nothing of the time that it was away, so a click then would be gone.
        if not self.repo.installation or self.repo.installation.suspended_at:
            return
        yield from ((self._approve, run) for run in self.repo.runs if run.asking("reviewers"))
        for pull, wants in self._wanted.items():
            if pull.state == "open" and (check := gate(pull)):
                yield from self._asked_by(check, wants, pull)
        newest = {(c.name, c.sha): c for c in self.repo.check_runs if c.sha not in self.model.heads}
        for check in newest.values():
            # A root that was set aside stays so on later commits, unless they change it (R4).
            yield from self._asked_by(check, ["Apply"])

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


def _lost_its_run(checks):
    said = " ".join(f"{check.summary} {check.text}" for check in checks)
    return "The run ended" in said


def _passes(pull):
    return lambda: not pull.blockers()


def _after_merge(people):
    first = people.open(DB, ["db"], "Acknowledge")
    people.open(DB, ["cache"], "Acknowledge")
    people.open(DB, [])
    yield _passes(first)
    people.merge(first, "squash")
    yield people.is_deployed


def _before_merge(people):
    first = people.open(APP, ["db"], "Acknowledge", "Apply")
    people.open(APP, ["cache"])
    yield _passes(first)
    people.merge(first, "merge")


def _by_comments(people):
    first = people.open(APP, MANY, "plangate acknowledge", "plangate apply")
    yield _passes(first)
    people.merge(first, "rebase")
    people.open(DB, MANY)


def _second_thoughts(people):
    first, dropped = people.open(DB, ["db"]), people.open(DB, ["queue"])
    yield lambda: gate(first) and gate(dropped)
    people.push(first, DB, ["db"], 3)
    people.want(first, "Acknowledge")
    dropped.close()
    yield _passes(first)
    people.merge(first, "merge")
    yield people.is_deployed


def _one_after_another(people):
    """The second merge takes the root out of the first one's release, unless that has claimed it (R3)."""
    first, second = people.open(DB, ["db"], "Acknowledge"), people.open(DB, ["cache"], "Acknowledge")
    yield lambda: _passes(first)() and _passes(second)()
    people.merge(first, "merge")
    merged = people.repo.tip
    yield lambda: people.repo.checks(merged) or people.repo.tip != merged
    second.merge("squash", by="admin", bypass=True)
    yield people.is_deployed


STORIES = [
    Story(_after_merge, "reviewers"),
    Story(_before_merge, "reviewers", github={"rule_order": "after"}),
    Story(_second_thoughts, "button", github={"run_details": False}),
    Story(_after_merge, "none", github={"run_details": False}),
    Story(_by_comments, "button", resources=tuple(MANY)),
    Story(_one_after_another, "reviewers"),
]
