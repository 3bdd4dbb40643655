"""The server's own settings, from `PLANGATE_*` variables and from what the setup page stored."""

import os
import secrets
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from yarl import URL

from plangate.github.client import Host, signing_key
from plangate.github.login import OAuthClient
from plangate.passes.bot import Config
from plangate.store.database import DatabaseUrl, StoreError, parse_url, sqlite_url
from plangate.store.registration import Credentials
from plangate.web.addresses import read_address
from plangate.web.site import GITHUB_COM, ConfigError

_RETENTION_DAYS = 90
_SHORTEST_SECRET = 16


@dataclass(frozen=True, kw_only=True)
class Variables:
    app_id: int | None
    private_key: str | None = field(repr=False)
    webhook_secret: str | None = field(repr=False)
    other_webhook_secret: str | None = field(repr=False)
    client_id: str | None
    client_secret: str | None = field(repr=False)
    public_url: str | None
    github_url: str | None
    issuer: str | None
    data_dir: Path
    database_url: DatabaseUrl
    secret_keys: tuple[str, ...] = field(repr=False)
    metrics_address: tuple[str, int] | None
    retention_days: int | None
    audit_retention_days: int | None
    slack_webhook_url: str | None = field(default=None, repr=False)

    def complete(self, stored: Credentials | None) -> Config | None:
        """Variables win over what is stored. It gives None when there is no App yet."""
        if stored and self.app_id not in (None, stored.app_id):
            stored = None
        app_id = self.app_id or (stored and stored.app_id)
        private_key = self.private_key or (stored and stored.private_key)
        webhook_secret = self.webhook_secret or (stored and stored.webhook_secret)
        public_url = self.public_url or (stored and stored.public_url)
        if not (app_id or private_key or webhook_secret):
            return None
        if not (app_id and private_key and webhook_secret and public_url):
            required = {
                "PLANGATE_APP_ID: the App ID on the App's settings page": app_id,
                "PLANGATE_PRIVATE_KEY_FILE: the path of the App's private key (.pem)": private_key,
                "PLANGATE_WEBHOOK_SECRET: the App's webhook secret": webhook_secret,
                "PLANGATE_PUBLIC_URL: the address at which GitHub and runners reach this server": public_url,
            }
            missing = "".join(f"  {name}\n" for name, value in required.items() if not value)
            raise ConfigError(
                f"The App is given only in part. Set these environment variables too:\n{missing}"
                "Or set no App ID, private key or webhook secret, and let the setup page create the App."
            )
        github = Host.at(self.github_url or (stored.github_url if stored else GITHUB_COM))
        other = self.other_webhook_secret
        if other == "stored":
            # The secret that the setup page stored stays valid, since nobody has seen it to list it.
            other = stored.webhook_secret if stored else None
        return Config(
            app_id=app_id,
            private_key=private_key,
            webhook_secret=webhook_secret,
            other_webhook_secret=other,
            oauth_client=self._oauth_client(stored),
            public_url=public_url,
            github=replace(github, issuer=self.issuer or github.issuer),
            data_dir=self.data_dir,
            retention_days=self.retention_days,
            audit_retention_days=self.audit_retention_days,
            slack_webhook_url=self.slack_webhook_url,
        )

    def _oauth_client(self, stored: Credentials | None) -> OAuthClient | None:
        client_id = self.client_id or (stored and stored.client_id)
        secret = self.client_secret or (stored and stored.client_secret)
        if client_id and secret:
            return OAuthClient(client_id, secret)
        if client_id or secret:
            raise ConfigError(
                "Set both PLANGATE_CLIENT_ID and PLANGATE_CLIENT_SECRET, from the App's settings page, "
                "or neither."
            )
        return None


def read_config(environ: Mapping[str, str]) -> Variables:
    """Makes the data directory and the secret key where they are missing."""
    env = _cleaned(environ)
    app_id, key_file = env.get("PLANGATE_APP_ID"), env.get("PLANGATE_PRIVATE_KEY_FILE")
    if app_id and not _is_count(app_id):
        raise ConfigError("PLANGATE_APP_ID must be the App ID, a number, and not the client ID.")
    if env.get("PLANGATE_CLIENT_ID", "").isdecimal():
        raise ConfigError(
            "PLANGATE_CLIENT_ID must be the client ID, which starts with Iv, and not the App ID."
        )
    public_url, github_url, issuer = (
        read_address(env[name], name) if name in env else None
        for name in ("PLANGATE_PUBLIC_URL", "PLANGATE_GITHUB_URL", "PLANGATE_OIDC_ISSUER")
    )
    return Variables(
        app_id=int(app_id) if app_id else None,
        private_key=_private_key(Path(key_file)) if key_file else None,
        webhook_secret=env.get("PLANGATE_WEBHOOK_SECRET"),
        other_webhook_secret=env.get("PLANGATE_OTHER_WEBHOOK_SECRET"),
        client_id=env.get("PLANGATE_CLIENT_ID"),
        client_secret=env.get("PLANGATE_CLIENT_SECRET"),
        public_url=public_url,
        github_url=github_url,
        issuer=issuer,
        data_dir=_data_dir(env),
        database_url=read_database_url(env),
        metrics_address=_metrics_address(env.get("PLANGATE_METRICS_ADDRESS")),
        retention_days=_days(env, "PLANGATE_RETENTION_DAYS", _RETENTION_DAYS),
        audit_retention_days=_days(env, "PLANGATE_AUDIT_RETENTION_DAYS", None),
        slack_webhook_url=_secret_address(env, "PLANGATE_SLACK_WEBHOOK_URL"),
        secret_keys=read_secret_keys(env),
    )


def read_database_url(environ: Mapping[str, str]) -> DatabaseUrl:
    env = _cleaned(environ)
    if "PLANGATE_DATABASE_URL" not in env:
        return sqlite_url(_data_dir(env) / "plangate.db")
    try:
        return parse_url(env["PLANGATE_DATABASE_URL"])
    except StoreError as error:
        raise ConfigError(f"PLANGATE_DATABASE_URL is not usable. {error}") from None


def read_secret_keys(environ: Mapping[str, str]) -> tuple[str, ...]:
    """Gives the key that seals, and then those that only open."""
    env = _cleaned(environ)
    data_dir = _data_dir(env)
    try:
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        key = env.get("PLANGATE_SECRET_KEY") or _generated_key(data_dir / "secret.key")
    except OSError as error:
        raise ConfigError(f"Cannot use PLANGATE_DATA_DIR ({data_dir}): {error.strerror}.") from error
    if len(key) < _SHORTEST_SECRET:
        raise ConfigError("The secret key is too short. Make one with: openssl rand -base64 32")
    others = env.get("PLANGATE_OTHER_SECRET_KEYS", "")
    # The whole value is tried too, in case it is a single key with a comma in it.
    return tuple(dict.fromkeys(filter(None, [key, others, *map(str.strip, others.split(","))])))


def _cleaned(environ: Mapping[str, str]) -> dict[str, str]:
    # A secret mounted from a file often ends in a newline.
    return {name: value.strip() for name, value in environ.items() if value.strip()}


def _is_count(value: str) -> bool:
    return value.isdecimal() and len(value) < 19 and int(value) > 0


def _data_dir(env: Mapping[str, str]) -> Path:
    return Path(env.get("PLANGATE_DATA_DIR", "data")).expanduser().absolute()


def _days(env: Mapping[str, str], name: str, default: int | None) -> int | None:
    if name not in env:
        return default
    if env[name] != "forever" and not _is_count(env[name]):
        raise ConfigError(f"{name} must be a number of days from 1, or `forever`, not {env[name]!r}.")
    return None if env[name] == "forever" else int(env[name])


def _secret_address(env: Mapping[str, str], name: str) -> str | None:
    if name not in env:
        return None
    with suppress(ValueError):
        url = URL(env[name])
        if url.scheme in ("http", "https") and url.host and len(env[name].split()) == 1:
            return env[name]
    raise ConfigError(f"{name} must be a full address that starts with https://, without quotes or spaces.")


def _metrics_address(value: str | None) -> tuple[str, int] | None:
    if value is None:
        return None
    host, _, port = value.rpartition(":")
    if not _is_count(port) or int(port) > 65535 or "/" in host:
        raise ConfigError(f"PLANGATE_METRICS_ADDRESS must be a port or HOST:PORT, not {value!r}.")
    return host.strip("[]") or "127.0.0.1", int(port)


def _private_key(path: Path) -> str:
    try:
        pem = path.expanduser().read_text("utf-8-sig")
        if isinstance(signing_key(pem), RSAPrivateKey):
            return pem
    except OSError as error:
        # The value is left out, because it may be the key itself.
        raise ConfigError(
            f"Cannot read PLANGATE_PRIVATE_KEY_FILE: {error.strerror}. It must be a path."
        ) from None
    except (ValueError, TypeError, UnsupportedAlgorithm):
        pass
    raise ConfigError(f"{path} is not an RSA private key. Generate one on the App's settings page.")


def _generated_key(path: Path) -> str:
    if not path.exists():
        draft = path.with_suffix(f".{secrets.token_hex(4)}")
        with open(draft, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(secrets.token_urlsafe(32))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    return path.read_text("utf-8-sig").strip()
