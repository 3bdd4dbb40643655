"""Bundles that are too large, as they are made, fetched and unpacked."""

import hashlib
import os
import zlib
from functools import partial

import msgspec
import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from plangate.runner import bundle
from plangate.runner.bundle import Contents, File
from plangate.runner.failures import Failure
from plangate.runner.stores import bundle_store
from tests.limits.capped import MIB, linux_only, within


def sparse(path, size):
    with path.open("wb") as file:
        file.truncate(size)


def opening(packed):
    """As a plan job could make it, which holds the key."""
    head, key, nonce = b"plangate bundle 1\n", bytes(32), bytes(12)
    sealed = head + nonce + AESGCM(key).encrypt(nonce, packed, head + b"a")
    return partial(bundle.unseal, sealed, sha256=hashlib.sha256(sealed).hexdigest(), key=key, plan="a")


@linux_only
def test_what_is_too_large_is_refused_before_it_is_read(tmp_path):
    sparse(tmp_path / "huge.zip", bundle.MAX_BYTES + 1)
    said = within(16 * MIB, partial(File.read, tmp_path, "huge.zip"))
    assert "over 2,000 MB. The largest file is huge.zip. Make large files" in said
    (tmp_path / "endless").symlink_to("/dev/zero")
    for name, words in (("huge.zip", "no bundle over 2,000 MB"), ("endless", "not a plain file")):
        assert words in within(16 * MIB, partial(bundle_store.download, (tmp_path / name).as_uri(), {}))


@linux_only
def test_a_bomb_is_refused_without_being_held(monkeypatch):
    monkeypatch.setattr(bundle, "MAX_BYTES", 100 * 10**6)
    deflater = zlib.compressobj()
    zeros = deflater.compress(bytes(MIB)) + deflater.flush(zlib.Z_FULL_FLUSH)
    assert "over 100 MB" in within(64 * MIB, opening(zeros + zeros[2:] * 5000))
    files = (File(path="", data=b""),) * (bundle.MAX_FILES + 1)
    many = Contents(tool="opentofu", version="", workspace="", plan_file=b"", files=files)
    assert "tampered" in within(64 * MIB, opening(zlib.compress(msgspec.msgpack.encode(many), 1)))


def test_files_that_are_too_much_together_are_not_read_on(monkeypatch):
    monkeypatch.setattr(bundle, "MAX_BYTES", 1000)
    files = (File(path=f"{size}.zip", data=bytes(size)) for size in (300, 600, 200, 1))
    with pytest.raises(Failure, match=r"largest file is 600\.zip"):
        bundle.gather(files)
    assert next(files).path == "1.zip"
    monkeypatch.setattr(bundle, "MAX_FILES", 2)
    with pytest.raises(Failure, match="over 2 files"):
        bundle.gather([File(path="a", data=b"")] * 3)
    # The second fits as it is, and would not as it is stored.
    for plan_file in (bytes(1000), os.urandom(920)):
        with pytest.raises(Failure, match="too large"):
            bundle.seal(
                Contents(tool="opentofu", version="", workspace="", plan_file=plan_file, files=()), "a"
            )


@pytest.mark.parametrize("path", ["a\0b", "a" * 5000, "plain/a", "loop/a", "up/a", "hop/a", "git/config"])
def test_an_odd_path_or_a_chain_of_links_writes_nothing(tmp_path, path):
    work = tmp_path / "work"
    File(path="plain", data=b"").write(work)
    for link, target in {"loop": b"loop", "up": b"..", "hop": b"./up/work/up", "git": b".git"}.items():
        File(path=link, data=target, link=True).write(work)
    with pytest.raises(Failure, match="Nothing was applied"):
        File(path=path, data=b"x").write(work)
    assert list(tmp_path.iterdir()) == [work] and len(list(work.iterdir())) == 5
