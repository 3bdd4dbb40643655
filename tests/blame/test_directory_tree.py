from plangate.source.git.tree import DirectoryTree, GitTree
from tests.blame.reviewing import commit, write


def test_a_folder_has_the_entries_that_git_gives_it(tmp_path):
    write(tmp_path, {"main.tf": "a = 1\n", "deep/ü ñ.tf": "", "run.sh": "true\n"})
    (tmp_path / "run.sh").chmod(0o755)
    (tmp_path / "link").symlink_to("deep")
    before_git = dict(DirectoryTree(tmp_path).files)
    committed = GitTree(commit(tmp_path), "HEAD")
    write(tmp_path, {".terraform/modules/a.tf": "", "deep/.terraform/b.tf": ""})
    assert before_git == dict(DirectoryTree(tmp_path).files) == committed.files
    assert DirectoryTree(tmp_path).read([*before_git, "missing", "deep"]) == committed.read(before_git)


def test_an_ignored_file_is_read_but_not_listed(tmp_path):
    write(tmp_path, {".gitignore": "*.tfvars\n", "dev.tfvars": "a = 1", "gone.tf": ""})
    commit(tmp_path)
    write(tmp_path, {"new.tf": ""})
    (tmp_path / "gone.tf").unlink()
    tree = DirectoryTree(tmp_path)
    assert list(tree.files) == [".gitignore", "new.tf"]
    assert tree.read(["dev.tfvars"]) == {"dev.tfvars": b"a = 1"}


def test_nothing_outside_the_folder_is_read(tmp_path):
    write(tmp_path, {"outside/key": "secret", "repo/main.tf": ""})
    (tmp_path / "repo/out").symlink_to("../outside")
    assert (
        DirectoryTree(tmp_path / "repo").read(["../outside/key", "out/key", str(tmp_path / "outside/key")])
        == {}
    )
