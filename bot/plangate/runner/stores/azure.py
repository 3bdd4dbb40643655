"""`az://account/container/folder`: Azure Blob Storage."""

import contextlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from azure.core.exceptions import ResourceNotFoundError
from azure.storage.blob import BlobClient, ExponentialRetry

from plangate.runner import identity_token
from plangate.runner.stores.base import Address, Store, check_size

_AUTHORITIES = {"usgovernment": "login.microsoftonline.us", "china": "login.chinacloudapi.cn"}


def connect(address: Address, env: Mapping[str, str]) -> Store:
    account = address.host
    container, _, name = address.path.partition("/")
    if not (re.fullmatch("[a-z0-9]{3,24}", account) and name):
        raise ValueError("An Azure address is az://account/container, with any folder after it.")
    options: dict[str, Any] = {
        # The library's first pause is 15 seconds.
        "retry_policy": ExponentialRetry(initial_backoff=1, increment_base=2, random_jitter_range=1),
        # It is uploaded in one piece, because an upload in blocks needs more than the right to create.
        "max_single_put_size": 1 << 31,
    }
    if connection := env.get("AZURE_STORAGE_CONNECTION_STRING"):
        client = BlobClient.from_connection_string(connection, container, name, **options)
        if client.account_name not in (account, None):
            raise ValueError(
                f"AZURE_STORAGE_CONNECTION_STRING is for {client.account_name}, not for {account}."
            )
        return _Blob(client)
    endpoint = address.endpoint or f"https://{account}.blob.core.windows.net"
    return _Blob(BlobClient(endpoint, container, name, credential=_credential(account, env), **options))


def _credential(account: str, env: Mapping[str, str]) -> Any:
    """Tries logins in the azurerm backend's order. The machine's own identity is never tried."""
    if key := env.get("ARM_ACCESS_KEY"):
        return {"account_name": account, "account_key": key}
    if signature := env.get("ARM_SAS_TOKEN"):
        return signature

    from azure import identity

    tenant, client = env.get("ARM_TENANT_ID"), env.get("ARM_CLIENT_ID")
    options: dict[str, Any] = {
        "authority": env.get("AZURE_AUTHORITY_HOST")
        or _AUTHORITIES.get(env.get("ARM_ENVIRONMENT", "").lower()),
        "disable_instance_discovery": True,
    }
    if tenant and client and (secret := env.get("ARM_CLIENT_SECRET")):
        return identity.ClientSecretCredential(tenant, client, secret, **options)
    # The CLI's login cannot get a token for storage once its own, which lasts minutes, has run out.
    if tenant and client and env.get(identity_token.URL):
        return identity.ClientAssertionCredential(
            tenant,
            client,
            lambda: identity_token.token(env, audience="api://AzureADTokenExchange"),
            **options,
        )
    return identity.AzureCliCredential(process_timeout=60)


@dataclass(frozen=True)
class _Blob:
    client: BlobClient

    def create(self, data: bytes) -> None:
        self.client.upload_blob(data, overwrite=False)

    def read(self) -> bytes:
        try:
            # Whoever stored the blob could have set a Content-Encoding that inflates it past the limit.
            download = self.client.download_blob(decompress=False)
            check_size(download.size)
            return download.readall()
        except ResourceNotFoundError:
            raise FileNotFoundError from None

    def delete(self) -> None:
        with contextlib.suppress(ResourceNotFoundError):
            self.client.delete_blob()
