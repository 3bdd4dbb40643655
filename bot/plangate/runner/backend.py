"""What a root's initialised backend says about its state, and about where bundles go."""

import json
import posixpath
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode
from urllib.request import urlopen

from plangate.runner.failures import Failure

FOLDER = "plan-artifacts"

_CREDENTIALS = frozenset((
    "access_key", "access_token", "client_certificate", "client_certificate_password",
    "client_private_key_pem", "client_secret", "oidc_request_token", "oidc_token", "password", "sas_token",
    "secret_key", "security_token", "token", "web_identity_token",
))  # fmt: skip
_AZURE_CLOUDS = {"usgovernment": "core.usgovcloudapi.net", "china": "core.chinacloudapi.cn"}


@dataclass(frozen=True)
class Backend:
    type: str = "local"
    # The configuration can hold secrets, so it stays out of `repr`.
    config: Mapping[str, Any] = field(default_factory=dict, repr=False)
    workspace: str = "default"

    @classmethod
    def of(cls, root: Path, workspace: str) -> "Backend":
        file = root / ".terraform" / "terraform.tfstate"
        record = json.loads(file.read_bytes()) if file.is_file() else {}
        if record.get("state_store"):
            return cls("state_store", {}, workspace)
        backend = record.get("backend") or {}
        return cls(backend.get("type") or "local", backend.get("config") or {}, workspace)

    def is_ephemeral(self, root: Path, job_folders: Iterable[Path]) -> bool:
        if self.type != "local":
            return self.type == "inmem"
        path = self.config.get("path" if self.workspace == "default" else "workspace_dir") or "."
        return not Path(path).is_absolute() or any(map((root / path).resolve().is_relative_to, job_folders))

    def credentials(self) -> dict[str, str]:
        """The credentials that a saved plan would carry to its apply, by the name of their setting."""
        nested = [value for value in self.config.values() if isinstance(value, dict)]
        return {
            name: value
            for settings in (self.config, *nested)
            for name, value in settings.items()
            if isinstance(value, str) and _is_credential(name, value)
        }

    def bundle_folder(self, env: Mapping[str, str]) -> str:
        config = self.config
        options: dict[str, str | None]
        if self.type == "azurerm":
            account = config["storage_account_name"]
            store, folder = f"az://{account}/{config['container_name']}", posixpath.dirname(config["key"])
            suffix = self._azure_suffix(env)
            options = {"endpoint": suffix and f"https://{account}.blob.{suffix}"}
        elif self.type == "s3":
            key = config["key"]
            if self.workspace != "default":
                prefix = config.get("workspace_key_prefix")
                key = posixpath.join("env:" if prefix is None else prefix, self.workspace, key)
            store, folder = f"s3://{config['bucket']}", posixpath.dirname(key)
            options = {
                "region": config.get("region"),
                "endpoint": (config.get("endpoints") or {}).get("s3") or config.get("endpoint"),
                "encryption": config.get("kms_key_id") or ("AES256" if config.get("encrypt") else None),
            }
        elif self.type == "gcs":
            store, folder = f"gs://{config['bucket']}", config.get("prefix") or ""
            endpoint = config.get("storage_custom_endpoint") or env.get("GOOGLE_STORAGE_CUSTOM_ENDPOINT")
            options = {"endpoint": endpoint and re.sub(r"/storage/v1(/b)?/?$", "", endpoint)}
        else:
            raise Failure(
                "bundle",
                "There is no place for the saved plan",
                f"It goes beside the state of an azurerm, s3 or gcs backend, and this root's is {self.type}."
                " Name a place in .github/plangate.yml, as in `bundles: az://account/container`.",
            )
        path = quote("/".join(filter(None, [*folder.split("/"), FOLDER])), safe="/:")
        query = urlencode({name: value for name, value in options.items() if value})
        return f"{store}/{path}{'?' if query else ''}{query}"

    def _azure_suffix(self, env: Mapping[str, str]) -> str | None:
        if host := self.config.get("metadata_host") or env.get("ARM_METADATA_HOSTNAME"):
            with urlopen(f"https://{host}/metadata/endpoints?api-version=2022-09-01", timeout=30) as response:
                return str(json.load(response)["suffixes"]["storage"])
        return _AZURE_CLOUDS.get((self.config.get("environment") or env.get("ARM_ENVIRONMENT", "")).lower())


def _is_credential(name: str, value: str) -> bool:
    if name == "credentials":
        # Only inline JSON is a secret. Any other value is the path of a file that each job reads itself.
        return value.lstrip().startswith("{")
    if name == "conn_str":
        return bool(re.search(r"://[^/@]*:[^/@]+@|password=", value))
    return bool(value) and name in _CREDENTIALS
