import hashlib
import os
import time
from pathlib import Path

import pytest

from plangate.runner import plan_files
from plangate.runner.backend import Backend
from plangate.runner.bundle import Contents, File, seal, unseal
from plangate.runner.failures import Failure

CONTENTS = Contents(tool="terraform", version="1.11.4", workspace="/w", plan_file=os.urandom(64), files=())


def opened(sealed, key, plan="a"):
    return unseal(sealed, sha256=hashlib.sha256(sealed).hexdigest(), key=key, plan=plan)


def test_p1_a_bundle_opens_only_whole_with_its_key_and_as_its_plan():
    sealed, key = seal(CONTENTS, "a")
    assert opened(sealed, key) == CONTENTS and CONTENTS.plan_file not in sealed
    flipped = sealed[:-20] + bytes([sealed[-20] ^ 1]) + sealed[-19:]
    other_key = seal(CONTENTS, "a")[1]
    for wrong in ((sealed, key, "b"), (sealed, other_key), (sealed, b""), (flipped, key), (sealed[:20], key)):
        with pytest.raises(Failure, match="tampered"):
            opened(*wrong)


@pytest.mark.parametrize(
    "path", ["../a", "{outside}/a", "out/a", "..", ".", "a/..", ".git/config", "b/../.GIT/a"]
)
def test_a_file_is_never_written_outside_the_checkout(tmp_path, path):
    work, outside = tmp_path / "work", tmp_path / "outside"
    outside.mkdir()
    File(path="out", data=bytes(outside), link=True).write(work)
    with pytest.raises(Failure, match="outside the checkout"):
        File(path=path.format(outside=outside), data=b"x").write(work)
    assert sorted(tmp_path.rglob("*")) == [outside, work, work / "out"]


def test_a_file_replaces_a_link_and_not_its_target(tmp_path):
    (tmp_path / "target").write_text("kept")
    File(path="a", data=b"../target", link=True).write(tmp_path / "work")
    File(path="a", data=b"new", executable=True).write(tmp_path / "work")
    assert (tmp_path / "target").read_text() == "kept"
    assert File.read(tmp_path / "work", "a") == File(path="a", data=b"new", executable=True)


def test_what_was_written_while_planning_is_carried_but_not_another_roots(lab):
    lab.commit({"app/committed.zip": "old", "app/main.tf": "", ".gitignore": "*.zip\n!committed.zip"})
    work = lab.origin

    def write(*paths):
        for path in paths:
            (work / path).parent.mkdir(parents=True, exist_ok=True)
            (work / path).write_text("new")

    write(
        "app/earlier",
        "built/named.zip",
        "app/.terraform/modules/m/.hidden",
        "app/.terraform/modules/m/.git/a",
    )
    since = (work / "app/.terraform/modules/m/.git/a").stat().st_ctime_ns
    time.sleep(0.05)
    write("app/committed.zip", "modules/m/made.zip", "app/nested/theirs", "app/.terraform/terraform.tfstate")
    write("../elsewhere.zip")
    strings = {"./../built/named.zip", "../../elsewhere.zip", "main.tf", "a\0b", "x" * 300}
    carried = plan_files.collect(work, work / "app", [work / "app/nested"], strings, since)
    assert {file.path: file.replaces for file in carried} == {
        "app/.terraform/modules/m/.hidden": True,
        "built/named.zip": True,
        "app/committed.zip": False,
        "modules/m/made.zip": False,
    }
    assert plan_files.made_outside(work, work / "app", strings, since) == [lab.folder / "elsewhere.zip"]


def test_a_folder_is_not_mentioned_by_one_with_a_longer_name():
    assert not plan_files.mentions_folder(["/w/job-10/a"], "/w/job-1")
    assert plan_files.mentions_folder(["cd /w/job-1 && make"], "/w/job-1")


AZURE = {"storage_account_name": "acct", "container_name": "state", "key": "a.tfstate"}
S3 = {"bucket": "b", "key": "prod/a.tfstate", "region": "eu-west-1"}


@pytest.mark.parametrize(
    ("backend", "folder"),
    [
        (Backend("azurerm", AZURE, "dev"), "az://acct/state/plan-artifacts"),
        (
            Backend("azurerm", {**AZURE, "environment": "china"}),
            "az://acct/state/plan-artifacts?endpoint=https%3A%2F%2Facct.blob.core.chinacloudapi.cn",
        ),
        (Backend("s3", S3), "s3://b/prod/plan-artifacts?region=eu-west-1"),
        (
            Backend("s3", {**S3, "workspace_key_prefix": "w?", "kms_key_id": "k"}, "dev"),
            "s3://b/w%3F/dev/prod/plan-artifacts?region=eu-west-1&encryption=k",
        ),
        (Backend("gcs", {"bucket": "b", "prefix": "/a/b/"}, "dev"), "gs://b/a/b/plan-artifacts"),
        (Backend("gcs", {"bucket": "b", "prefix": None}), "gs://b/plan-artifacts"),
    ],
)
def test_bundles_go_beside_the_state(backend, folder):
    assert backend.bundle_folder({}) == folder


@pytest.mark.parametrize(
    ("backend", "ephemeral"),
    [
        (Backend(), True),
        (Backend("local", {"path": "../../../state"}), True),
        (Backend("local", {"path": "/job/work/state"}), True),
        (Backend("local", {"path": "/srv/../job/temp/state"}), True),
        (Backend("local", {"path": "/srv/state"}), False),
        (Backend("local", {"path": "/srv/state"}, "dev"), True),
        (Backend("local", {"workspace_dir": "/srv"}, "dev"), False),
        (Backend("http"), False),
    ],
)
def test_state_is_ephemeral_unless_it_is_outside_the_job(backend, ephemeral):
    assert backend.is_ephemeral(Path("/job/work/app"), [Path("/job/work"), Path("/job/temp")]) == ephemeral


@pytest.mark.parametrize(
    ("config", "names"),
    [
        ({"access_key": None, "token": "", "credentials": "key.json", "conn_str": "postgres://u@h/db"}, []),
        ({"credentials": ' {"a": 1}', "conn_str": "postgres://u:p@h/db"}, ["credentials", "conn_str"]),
        ({"assume_role_with_web_identity": {"web_identity_token": "a"}}, ["web_identity_token"]),
    ],
)
def test_credentials_in_a_backends_settings_are_found(config, names):
    assert list(Backend("any", config).credentials()) == names
