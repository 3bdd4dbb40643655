"""A bare repository. Every commit is made here, so what is known of them is kept in memory too."""

import os
import subprocess
import time
from collections import deque
from dataclasses import dataclass
from pathlib import PurePosixPath

from .errors import Refused
from .stamps import new_id, stamp

ENV = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "LC_ALL": "C",
}
STATUSES = {"A": "added", "D": "removed", "M": "modified", "R": "renamed", "T": "changed"}
CONFIG = """\
[uploadpack]
allowFilter = true
allowAnySHA1InWant = true
[transfer]
hideRefs = refs/scratch
[pack]
threads = 1
[core]
fsync = none
[fastimport]
unpackLimit = 0
[gc]
auto = 0
"""


@dataclass(frozen=True)
class Commit:
    sha: str
    tree: str
    parents: tuple[str, ...]
    message: str
    author: str
    time: str


@dataclass(frozen=True)
class Change:
    status: str  # as GitHub words it
    path: str
    former: str | None
    blob: str
    additions: int
    deletions: int


def _data(content):
    content = content.encode() if isinstance(content, str) else content
    return b"data %d\n%s\n" % (len(content), content)


def _quoted(path):
    return '"' + "".join(f"\\{byte:03o}" for byte in os.fsencode(path)) + '"'


def _change(path, content):
    if content is None:
        return f"D {_quoted(path)}\n".encode()
    if isinstance(content, PurePosixPath):
        return f"M 120000 inline {_quoted(path)}\n".encode() + _data(str(content))
    mode = "100755" if content[:2] in ("#!", b"#!") else "100644"
    return f"M {mode} inline {_quoted(path)}\n".encode() + _data(content)


class Bare:
    def __init__(self, path, default_branch, network=None):
        """A fork names the repository of its `network`, with which it shares objects as on GitHub."""
        self.path = path
        self.commits = network.commits if network else {}
        path.mkdir(parents=True)
        if network:
            (path / "objects").symlink_to(network.path / "objects")
        self.run("init", "--quiet", "--bare", "--template=", f"--initial-branch={default_branch}")
        with (path / "config").open("a") as config:
            config.write(CONFIG)

    def run(self, *args, stdin=b"", ok=(0,)):
        done = subprocess.run(["git", *args], cwd=self.path, input=stdin, env=ENV, capture_output=True)
        if done.returncode not in ok:
            raise RuntimeError(f"git {args[0]}: {done.stderr.decode()}")
        return done

    def text(self, *args):
        return self.run(*args).stdout.decode(errors="replace")

    def set_ref(self, ref, sha):
        self.run("update-ref", *((ref, sha) if sha else ("-d", ref)))

    def commit(self, parents, message, author, *, files=None, tree=None):
        """Makes a commit of `tree`, or of the first parent with `files` changed. No branch moves."""
        now = int(time.time())
        script = f"commit refs/scratch/{new_id()}\nmark :1\n"
        script += f"committer {author} <{author}@example.com> {now} +0000\n"
        script = script.encode() + _data(message)
        for verb, parent in zip(("from", "merge"), parents, strict=False):
            script += f"{verb} {parent}\n".encode()
        if tree:
            script += f'M 040000 {tree} ""\n'.encode()
        script += b"".join(_change(*change) for change in (files or {}).items())
        script += b'\nget-mark :1\nls :1 ""\n'
        sha, _, _, tree = self.run("fast-import", "--quiet", stdin=script).stdout.decode().split()[:4]
        self.commits[sha] = Commit(sha, tree, tuple(parents), message, author, stamp(now))
        return sha

    def read(self, sha, path):
        done = self.run("cat-file", "blob", f"{sha}:{path}", ok=(0, 128))
        return None if done.returncode else done.stdout

    def ancestors(self, sha):
        """The commit and all before it."""
        seen, todo = set(), [sha] if sha else []
        while todo:
            if (sha := todo.pop()) not in seen:
                seen.add(sha)
                todo += self.commits[sha].parents
        return seen

    def between(self, base, head):
        """The commits that `head` adds to `base`, oldest first."""
        added = self.ancestors(head) - self.ancestors(base)
        return [commit for sha, commit in list(self.commits.items()) if sha in added]

    def changes(self, base, head):
        """What `head` has changed since it left `base`."""
        output = self.text("diff", "--raw", "--numstat", "--no-abbrev", "-z", "-M", f"{base}...{head}")
        fields, files = deque(output.split("\0")), []
        while fields[0].startswith(":"):
            *_, blob, letter = fields.popleft().split()
            former = fields.popleft() if letter[0] == "R" else None
            files.append((STATUSES[letter[0]], fields.popleft(), former, blob))
        changes = []
        for status, path, former, blob in files:
            counts = [int(count.replace("-", "0")) for count in fields.popleft().split("\t")[:2]]
            # The line counts of a renamed file are followed by its two names.
            for _ in range(2 if former else 0):
                fields.popleft()
            changes.append(Change(status, path, former, blob, *counts))
        return changes

    def merged_tree(self, base, head):
        """None if the two conflict."""
        done = self.run("merge-tree", "--write-tree", base, head, ok=(0, 1))
        return None if done.returncode else done.stdout.decode().split()[0]

    def merge(self, base, head, method, message, author):
        """The new tip for `base`."""
        if (tree := self.merged_tree(base, head)) is None:
            raise Refused("Pull Request is not mergeable: it has conflicts.")
        if method == "rebase":
            return self._rebase(base, head)
        return self.commit({"merge": [base, head], "squash": [base]}[method], message, author, tree=tree)

    def _rebase(self, tip, head):
        for commit in self.between(tip, head):
            if len(commit.parents) == 1:
                # A cherry-pick is a merge with the tip's tree, placed on the commit's own parent.
                ours = self.commit(commit.parents, "", commit.author, tree=self.commits[tip].tree)
                if (tree := self.merged_tree(ours, commit.sha)) is None:
                    raise Refused("This branch can't be rebased")
                tip = self.commit([tip], commit.message, commit.author, tree=tree)
        return tip

    def blobs_among(self, ids):
        listing = self.run("cat-file", "--batch-check", stdin="".join(f"{oid}\n" for oid in ids).encode())
        return [line.split()[0] for line in listing.stdout.decode().splitlines() if " blob " in line]
