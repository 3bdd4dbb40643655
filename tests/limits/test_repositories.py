"""Huge files, many roots and hostile settings in git."""

import subprocess
from functools import partial

import pytest

from plangate.config import document
from plangate.config.errors import SettingsError
from plangate.config.settings import Settings, parse_settings
from plangate.passes import analysis
from plangate.source.discovery import layout, selection
from plangate.source.discovery.selection import select
from plangate.source.discovery.survey import discover
from plangate.source.git import tree
from plangate.source.git.command import Git, GitError
from plangate.source.git.tree import GitTree
from plangate.source.hcl import outline
from tests.limits.capped import MIB, linux_only, within
from tests.server.helpers import new_infra
from tests.support.infra import gate, resource

ROOT = b'terraform {\n  backend "s3" {}\n}\nmodule "m" {\n  source = "../modules/m"\n}\n'
MODULE = "modules/m/main.tf"


@pytest.fixture
def commit(tmp_path):
    """Adds files to the last commit, and gives the tree."""
    subprocess.run(["git", "init", "--quiet", "--bare", "--template=", tmp_path], check=True)
    git, parent = Git(tmp_path, {"safe.bareRepository": "all", "core.compression": "1"}), []

    def commit(files):
        script = [b"commit refs/heads/main\ncommitter T <t@example.com> 0 +0000\ndata 0\n", *parent]
        for path, data in files.items():
            script += [b"M 100644 inline %b\ndata %d\n" % (path.encode(), len(data)), data]
        git.run("fast-import", "--quiet", "--depth=0", stdin=b"".join(script))
        parent[:] = [b"from refs/heads/main^0\n"]
        return GitTree(git, git.text("rev-parse", "main"))

    return commit


def reached(base, merge):
    return sorted(each.root.dir for each in select(base, merge, Settings(), Settings()))


@linux_only
def test_more_blobs_than_fit_in_memory_are_read_in_turn(commit, monkeypatch):
    monkeypatch.setattr(tree, "BATCH_BYTES", MIB // 2)
    files = {f"{number}": b"%d" % number * (MIB // 4) for number in range(10, 50)}
    files |= {"copy": files["10"], "over a batch": bytes(MIB), "empty": b""}
    found = commit(files)

    def compare():
        contents = found.read([*files, "absent"])
        same = all(contents[path] == files[path] for path in [*files, "30", "copy"])
        return same, list(contents), contents.get("absent")

    assert within(10 * MIB, compare) == (True, list(files), None)


def test_a_blob_that_git_cannot_give_is_an_error(commit):
    found = commit({"a": b"a"})
    (found.git.directory / "objects" / found.files["a"].id[:2] / found.files["a"].id[2:]).unlink()
    with pytest.raises(GitError, match="does not have the object"):
        found.read(["a"])
    (found.git.directory / "HEAD").unlink()
    with pytest.raises(GitError, match="cat-file failed: fatal"):
        found.read(["a"])


@linux_only
def test_p2_a_file_that_cannot_be_read_hides_no_root_and_no_module(commit, monkeypatch):
    monkeypatch.setattr(outline, "MAX_BYTES", MIB)
    monkeypatch.setattr(outline, "MAX_MARKS", 200_000)
    as_json = b'"terraform": {"backend": {"s3": {}}}, "module": {"m": {"source": "../modules/m"}}}'
    unreadable = {
        "large/main.tf": b"#" * MIB + b"\n" + ROOT,
        "blank/main.tf": b"\n" * 200_000 + b"#\n" + ROOT,
        "dense/main.tf": b"a {}\n" * 70_000 + ROOT,
        "deep/main.tf": b"a = " + b'"${' * 2000 + b"1" + b'}"' * 2000 + b"\n" + ROOT,
        "large_json/main.tf.json": b"{" + b" " * MIB + as_json,
        "deep_json/main.tf.json": b'{"locals": ' + b"[" * 50_000 + b"]" * 50_000 + b", " + as_json,
    }
    assert all(outline.outline(data, path).problem for path, data in unreadable.items())
    roots = sorted(path.partition("/")[0] for path in unreadable)
    # Without their backends, being called would make modules of them.
    caller = "".join(f'module "{name}" {{\n  source = "../{name}"\n}}\n' for name in roots).encode()
    base = commit({MODULE: b"", "other/main.tf": b"", "caller/main.tf": caller, **unreadable})
    merge = commit({MODULE: b"# changed\n"})
    assert within(64 * MIB, partial(reached, base, merge)) == sorted([*roots, "caller"])


def test_too_many_roots_are_refused_and_the_repair_is_not(commit, monkeypatch):
    monkeypatch.setattr(layout, "MAX_ROOTS", 3)
    monkeypatch.setattr(selection, "MAX_CHANGED_ROOTS", 2)
    two = commit({MODULE: b"", "a/main.tf": ROOT, "b/main.tf": ROOT})
    assert reached(two, commit({MODULE: b"# 1\n"})) == ["a", "b"]
    three = commit({"c/main.tf": ROOT})
    with pytest.raises(SettingsError, match=r"reaches 3 roots, and the limit is 2\. Split it"):
        reached(three, commit({MODULE: b"# 2\n"}))
    four = commit({"d/main.tf": ROOT})
    for read in (partial(reached, three, four), partial(discover, four, Settings())):
        with pytest.raises(SettingsError, match=r"has 4 roots, and the limit is 3\. Leave some out"):
            read()
    assert len(discover(four, Settings(), strict=False)) == 4
    repair = parse_settings(b"exclude: [b, c, d]", "plangate.yml")
    assert [each.root.dir for each in select(four, four, Settings(), repair) if each.deleted] == list("bcd")


@linux_only
def test_hostile_settings_are_refused_with_the_fix():
    laughs = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
    merges = "a0: &a0 {}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [{f'*a{n}, ' * 9}]}}\n" for n in range(9))
    for text, words in (
        ("#" * (document.MAX_BYTES + 1), "the limit is 1,000,000. Say what"),
        ("a: " + "[" * 50, "20 levels deep. Flatten"),
        ("- " * 400_000, "20 levels deep"),
        (laughs, "over 4,000,000 characters. Say what"),
        (merges, "over 4,000,000 characters"),
        ("a: &a [*a]", "No anchor ends before this alias"),
    ):
        assert words in within(32 * MIB, partial(parse_settings, text.encode(), "plangate.yml"))


def _devour(*_):
    return bytearray(1 << 30)


@linux_only
async def test_p6_a_change_that_exhausts_a_worker_fails_its_gate_with_the_cause(world, monkeypatch):
    infra = new_infra(world)
    world.github.install(infra.repo)
    await world.settle()
    # A real input that needs this much would take many seconds to get there.
    monkeypatch.setattr(analysis, "propose", _devour)
    pull = infra.repo.open_pull(resource("db", 1))
    await world.until(lambda: gate(pull) and gate(pull).conclusion)
    assert gate(pull).conclusion == "failure" and "more than 768 MiB of memory" in gate(pull).summary
