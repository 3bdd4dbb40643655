from plangate.source.git.command import Git
from plangate.source.git.tree import GitTree


def test_a_tree_listed_by_its_differences_equals_one_listed_whole(tmp_path):
    git = Git(tmp_path, {"user.name": "test", "user.email": "test@localhost"})
    git.run("init")

    def commit():
        git.run("add", "--all")
        git.run("commit", "--no-gpg-sign", "--message", "Change")
        return git.text("rev-parse", "HEAD")

    for name in ("kept", "edited", "moved", "folder", "link", "script"):
        (tmp_path / name).write_text(name)
    first = commit()
    (tmp_path / "edited").write_text("more")
    (tmp_path / "moved").rename(tmp_path / " é\tnew")
    (tmp_path / "folder").unlink()
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder" / "inner").write_text("inner")
    (tmp_path / "link").unlink()
    (tmp_path / "link").symlink_to("kept")
    (tmp_path / "script").chmod(0o755)
    second = commit()

    for one, other in ((first, second), (second, first), (first, first)):
        assert GitTree(git, one).at(other).files == GitTree(git, other).files
    assert GitTree(git, first).at(second).read(["edited"]) == {"edited": b"more"}
