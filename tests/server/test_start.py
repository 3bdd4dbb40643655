"""Each reason not to start names its fix."""

import json
import logging
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from sqlalchemy import LargeBinary

from plangate.server import config, logs
from plangate.server.app import serving
from plangate.server.config import read_config
from plangate.store.resealing import SEALED
from plangate.store.tables import metadata
from plangate.web.site import ConfigError
from tests.fake_github.accounts import App
from tests.server.helpers import CREDENTIALS, database, without_credentials
from tests.support import tools


@pytest.fixture
def env(tmp_path):
    (tmp_path / "app.pem").write_text(App({}).private_key)
    return {
        "PLANGATE_APP_ID": "7",
        "PLANGATE_PRIVATE_KEY_FILE": str(tmp_path / "app.pem"),
        "PLANGATE_WEBHOOK_SECRET": "hush",
        "PLANGATE_PUBLIC_URL": "https://plangate.example.com",
        "PLANGATE_GITHUB_URL": "http://127.0.0.1:1",
        "PLANGATE_DATA_DIR": str(tmp_path / "data"),
    }


def server(env, port=0):
    return serving(read_config(env), None, "127.0.0.1", port)


async def refusal(env, port=0):
    with pytest.raises(ConfigError) as caught:
        async with server(env, port):
            pass
    return str(caught.value)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("APP_ID", "Iv23liAbc", "PLANGATE_APP_ID must be the App ID, a number"),
        ("APP_ID", "0", "PLANGATE_APP_ID must be the App ID, a number"),
        ("CLIENT_ID", "12345", "PLANGATE_CLIENT_ID must be the client ID"),
        ("CLIENT_SECRET", "hunter2", "Set both PLANGATE_CLIENT_ID and PLANGATE_CLIENT_SECRET"),
        ("PRIVATE_KEY_FILE", "-----BEGIN hunter2", "PLANGATE_PRIVATE_KEY_FILE: No such file"),
        ("PRIVATE_KEY_FILE", "{tmp}/text", "is not an RSA private key"),
        ("PRIVATE_KEY_FILE", "{tmp}/ec.pem", "is not an RSA private key"),
        ("PUBLIC_URL", "plangate.example.com", "PLANGATE_PUBLIC_URL must be a full address"),
        ("PUBLIC_URL", "https://example.com/?a", "PLANGATE_PUBLIC_URL must be a full address"),
        ("GITHUB_URL", "https://[", "PLANGATE_GITHUB_URL must be a full address"),
        ("GITHUB_URL", "https://me:hunter2@example.com", "PLANGATE_GITHUB_URL must have no user or password"),
        ("OIDC_ISSUER", "ftp://example.com", "PLANGATE_OIDC_ISSUER must be a full address"),
        ("DATA_DIR", "{tmp}/text/data", "Cannot use PLANGATE_DATA_DIR"),
        ("DATABASE_URL", "mysql://me:hunter2@db/name", "Write it as postgresql://"),
        ("DATABASE_URL", "sqlite://", "outlives the process"),
        ("DATABASE_URL", "sqlite:///{tmp}/text", "file is not a database"),
        ("DATABASE_URL", "sqlite:///{tmp}/missing/db", "Cannot use the database"),
        ("DATABASE_URL", "postgres://me:hunter2@127.0.0.1:1/name", "Cannot use the database"),
        ("DATABASE_URL", "postgres://me@127.0.0.1:1/name?password=hunter2", "Cannot use the database"),
        (
            "DATABASE_URL",
            "postgres://me@127.0.0.1:1/name?channel_binding=require",
            "Take channel_binding out",
        ),
        ("DATABASE_URL", "postgres://me@127.0.0.1:1/name?sslmode=yes", "`sslmode` parameter must be one of"),
        ("SECRET_KEY", "hunter2", "The secret key is too short"),
        ("METRICS_ADDRESS", "yes", "PLANGATE_METRICS_ADDRESS must be a port or HOST:PORT"),
        ("RETENTION_DAYS", "0", "PLANGATE_RETENTION_DAYS must be a number of days from 1, or `forever`"),
        ("AUDIT_RETENTION_DAYS", "1y", "PLANGATE_AUDIT_RETENTION_DAYS must be a number of days"),
    ],
)
async def test_a_bad_setting_is_named(env, tmp_path, name, value, message):
    (tmp_path / "text").write_text("Neither a key nor a database.\n" * 10)
    formats = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    (tmp_path / "ec.pem").write_bytes(ec.generate_private_key(ec.SECP256R1()).private_bytes(*formats))
    said = await refusal(env | {f"PLANGATE_{name}": value.format(tmp=tmp_path)})
    assert message in said and "hunter2" not in said


@pytest.mark.parametrize("name", ["PLANGATE_LOG_FORMAT", "PLANGATE_LOG_LEVEL"])
async def test_a_bad_log_setting_is_named(plangate, env, name):
    assert f"{name} must be" in await plangate(env | {name: "loud"}, "serve", ok=False)


@pytest.mark.parametrize("missing", [*CREDENTIALS, "PLANGATE_PUBLIC_URL"])
async def test_credentials_given_in_part_are_refused(env, missing):
    said = await refusal(env | {missing: " "})
    assert "only in part" in said
    assert [name for name in env if name in said] == [missing]


def test_settings_as_people_save_them_give_the_same_result(env, tmp_path):
    clean = read_config(env).complete(None)
    (tmp_path / "app.pem").write_bytes(b"\xef\xbb\xbf" + clean.private_key.replace("\n", "\r\n").encode())
    env |= {"PLANGATE_GITHUB_URL": "http://127.0.0.1:1/api/v3/"}
    assert read_config({name: f"{value}\n" for name, value in env.items()}).complete(None) == clean


async def test_the_generated_secret_key_is_private_and_must_stay_the_same(env, tmp_path):
    env, path = without_credentials(env), tmp_path / "data" / "secret.key"
    async with server(env):
        assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    key = path.read_text()
    assert "does not open the keys" in await refusal(env | {"PLANGATE_SECRET_KEY": "x" * 32})
    path.unlink()
    assert "restore `secret.key`" in await refusal(env)
    async with server(env | {"PLANGATE_SECRET_KEY": key}):
        pass


async def test_a_taken_port_is_refused(env, tmp_path):
    env = without_credentials(env)
    async with server(env) as address:
        other = env | {"PLANGATE_DATA_DIR": str(tmp_path / "other")}
        assert "Choose another --port" in await refusal(other, int(address.rpartition(":")[2]))


async def test_a_database_from_a_newer_version_is_refused(env, plangate, tmp_path):
    async with server(without_credentials(env)):
        pass
    with closing(sqlite3.connect(tmp_path / "data" / "plangate.db")) as db, db:
        db.execute("UPDATE alembic_version SET version_num = '9999'")
    assert "A newer plangate has written this database" in await refusal(env)
    assert "Use the version that the bot runs" in await plangate(env, "status", ok=False)


@pytest.mark.parametrize(
    ("version", "message"),
    [("2.37.7", "and found git version 2.37.7"), ("2.9.5", "2.9.5"), (None, "or newer on PATH")],
)
async def test_an_old_git_is_refused(env, tmp_path, monkeypatch, version, message):
    git = tmp_path / "git"
    monkeypatch.setenv("PATH", str(tmp_path))
    if version:
        git.write_text(f"#!/bin/sh\necho git version {version}\n")
        git.chmod(0o755)
    said = await refusal(env)
    assert "needs git 2.38" in said and message in said
    git.write_text("#!/bin/sh\necho 'git version 2.38.0 (Apple Git-1)'\n")
    git.chmod(0o755)
    async with server(without_credentials(env)):
        pass


async def test_the_migrations_make_exactly_the_tables(tmp_path, database_url):
    async with database({"PLANGATE_DATABASE_URL": database_url or f"sqlite:///{tmp_path}/db"}) as db:
        await db.migrate()
        async with db.engine.connect() as connection:
            context = await connection.run_sync(MigrationContext.configure)
            assert await connection.run_sync(lambda _: compare_metadata(context, metadata)) == []


def test_the_manual_lists_every_variable():
    source = "".join(Path(module.__file__).read_text() for module in (config, logs))
    manual = (tools.REPOSITORY / "docs/run/operations.md").read_text()
    listed = re.findall(r"^\| `(PLANGATE_\w+)`", manual, re.MULTILINE)
    assert set(listed) == set(re.findall(r"PLANGATE_\w+", source))


def test_resealing_knows_every_binary_column():
    columns = (column for table in metadata.tables.values() for column in table.columns)
    binary = {str(column) for column in columns if isinstance(column.type, LargeBinary)}
    # Masked reports, and the pages made of them, are not sealed.
    assert binary - {"listings.packed", "page_parts.data", "reports.data"} == {str(each) for each in SEALED}


@pytest.mark.parametrize("as_json", [True, False])
@pytest.mark.parametrize(
    "secret",
    [
        "ghs_1_hunter2hunter2.hunter2hunter2.hunter2",
        "eyJhunter2.eyJhunter2.hunter2",
        "Authorization: Basic hunter2hunter2hunter2==",
        "/setup/created?code=hunter2&state=hunter2",
        "postgres://me:hunter2@db/name",
        "-----BEGIN RSA PRIVATE KEY-----\nhunter2\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_p7_a_log_line_has_no_secret_and_no_control_character(as_json, secret):
    error = ValueError(secret)
    info = ValueError, error, None
    record = logging.LogRecord("x", logging.ERROR, "", 0, "a %s b\nforged\x1b[2J", (secret,), info)
    with logs.about(job="abc", delivery=None):
        line = logs.Lines(as_json=as_json).format(record)
    assert "hunter2" not in line and "\x1b" not in line and "\nforged" not in line
    assert " b\\nforged" in line and "ValueError" in line and "delivery" not in line
    assert json.loads(line)["job"] == "abc" if as_json else "job=abc" in line


async def test_an_old_sqlite_is_refused_with_the_version_that_is_needed(env, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.34.1")
    assert "needs SQLite 3.35.5 or newer, and this Python has 3.34.1" in await refusal(env)
