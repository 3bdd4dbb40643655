"""`gs://bucket/folder`: Google Cloud Storage."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from obstore.store import GCSStore

from plangate.runner.stores.base import Address, Store
from plangate.runner.stores.object_store import RETRIES, Object, client_options

_SOURCES = ("GOOGLE_BACKEND_CREDENTIALS", "GOOGLE_CREDENTIALS", "GOOGLE_APPLICATION_CREDENTIALS")
_SCOPE = "https://www.googleapis.com/auth/cloud-platform"


def connect(address: Address, env: Mapping[str, str]) -> Store:
    token = env.get("GOOGLE_OAUTH_ACCESS_TOKEN") or _token(env)
    # With a token, obstore neither asks the machine's metadata service nor reads the login's file,
    # whose format it does not know.
    config: dict[str, Any] = {"credential_provider": lambda: {"token": token, "expires_at": None}}
    if address.endpoint:
        config["base_url"] = address.endpoint
    options = client_options(address.endpoint)
    return Object(
        GCSStore(address.host, client_options=options, retry_config=RETRIES, **config), address.path
    )


def _token(env: Mapping[str, str]) -> str:
    """Looks for credentials where the gcs backend does."""
    source = next(filter(None, map(env.get, _SOURCES)), None)
    if not source:
        raise ValueError(
            "This job is not logged in to Google Cloud."
            " Set GCP_WORKLOAD_IDENTITY_PROVIDER on its GitHub environment."
        )

    from google.auth import identity_pool
    from google.auth.transport.requests import Request
    from google.oauth2 import service_account

    info = json.loads(source if source.lstrip().startswith("{") else Path(source).read_text())
    # `google.auth.default` would go on to look up a project, which takes more rights.
    kinds: dict[str, Any] = {
        "external_account": identity_pool.Credentials.from_info,
        "service_account": service_account.Credentials.from_service_account_info,
    }
    if info.get("type") not in kinds:
        raise ValueError("Google credentials must be those of an OIDC login or of a service account.")
    credentials = kinds[info["type"]](info, scopes=[_SCOPE])
    credentials.refresh(Request())
    return str(credentials.token)
