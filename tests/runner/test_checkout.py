import base64
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest

from plangate.protocol.messages import Checkout
from plangate.runner import checkout
from plangate.runner.checkout import check_out
from plangate.runner.environment import keep_logins
from plangate.runner.failures import Abort
from tests.runner.servers import serving


@pytest.fixture
def merge(lab):
    lab.git("config", "uploadpack.allowFilter", "true")
    lab.commit({"shared": "a\nb\nc\nd\ne\n"})
    lab.git("switch", "--quiet", "--create", "feature")
    head = lab.commit({"shared": "a\nb\nc\nd\nhead\n", "new é": "head"})
    lab.git("switch", "--quiet", "main")
    base = lab.commit({"shared": "base\nb\nc\nd\ne\n"})
    return Checkout(commit=base, merge=head, tree=lab.git("merge-tree", "--write-tree", base, head))


def test_the_merge_result_replaces_whatever_an_earlier_job_left(lab, merge):
    work, outside = lab.folder / "work", lab.folder / "outside"
    (work / ".git" / "hooks").mkdir(parents=True)
    (work / ".git" / "hooks" / "post-checkout").write_text("")
    (work / "cache").mkdir()
    (work / "cache" / "override.tf").write_text("")
    (work / "cache").chmod(0o500)
    outside.mkdir()
    (outside / "kept").write_text("")
    (work / "link").symlink_to(outside)
    check_out(merge, work, lab.origin.as_uri(), "the-token")
    assert sorted(file.name for file in work.iterdir()) == [".git", "new é", "shared"]
    assert (work / "shared").read_text() == "base\nb\nc\nd\nhead\n"
    assert (outside / "kept").exists() and not (work / ".git" / "hooks").exists()
    assert "extraheader" not in (work / ".git" / "config").read_text().lower()


def test_another_tree_than_the_bots_is_refused(lab, merge):
    with pytest.raises(Abort, match="the bot expects"):
        check_out(
            Checkout(commit=merge.commit, tree=merge.tree), lab.folder / "work", lab.origin.as_uri(), ""
        )


def test_a_conflict_is_named(lab, merge):
    wanted = Checkout(commit=lab.commit({"new é": "base"}), merge=merge.merge, tree=merge.tree)
    with pytest.raises(Abort, match="conflict in new é"):
        check_out(wanted, lab.folder / "work", lab.origin.as_uri(), "")


def test_p7_a_commit_cannot_be_an_option(lab):
    with pytest.raises(Abort, match="other than a commit"):
        check_out(Checkout(commit="--all", tree=""), lab.folder / "work", lab.origin.as_uri(), "")


def test_the_token_is_sent_as_a_header_and_is_in_no_error(lab, merge, monkeypatch):
    seen = []

    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append(self.headers["Authorization"])
            self.send_error(403)

    monkeypatch.setattr(checkout, "_FETCH_PAUSES", (0,))
    with serving(Refusing) as host, pytest.raises(Abort, match="403") as refusal:
        check_out(merge, lab.folder / "work", f"http://{host}/acme/infra", "the-token")
    assert seen == [f"Basic {base64.b64encode(b'x-access-token:the-token').decode()}"] * 2
    assert "the-token" not in str(refusal.value)


def test_a_home_folder_is_not_emptied(lab, merge, monkeypatch):
    monkeypatch.setenv("HOME", lab.env["HOME"])
    with pytest.raises(Abort, match="must not hold"):
        check_out(merge, lab.folder, lab.origin.as_uri(), "")
    assert lab.origin.exists()


def test_googles_login_outlives_the_emptying(lab, merge):
    work = lab.folder / "work"
    work.mkdir()
    (work / "gha-creds-1.json").write_text("login")
    env = keep_logins({"GOOGLE_APPLICATION_CREDENTIALS": str(work / "gha-creds-1.json")}, work, lab.folder)
    check_out(merge, work, lab.origin.as_uri(), "")
    assert Path(env["GOOGLE_APPLICATION_CREDENTIALS"]).read_text() == "login"
