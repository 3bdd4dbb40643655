"""The Actions OIDC token, with which a job proves who it is."""

import json
from collections.abc import Mapping
from urllib.parse import quote
from urllib.request import Request, urlopen

from plangate.runner.failures import Abort

URL, TOKEN = "ACTIONS_ID_TOKEN_REQUEST_URL", "ACTIONS_ID_TOKEN_REQUEST_TOKEN"


def token(env: Mapping[str, str], audience: str) -> str:
    """Asks for a new token each time, because one lasts only five minutes."""
    if not (env.get(URL) and env.get(TOKEN)):
        raise Abort("This job cannot get an OIDC token. Give the workflow the permission `id-token: write`.")
    request = Request(f"{env[URL]}&audience={quote(audience, safe='')}")
    request.add_unredirected_header("Authorization", f"Bearer {env[TOKEN]}")
    with urlopen(request, timeout=30) as response:
        try:
            return str(json.load(response)["value"])
        except (ValueError, KeyError):
            raise OSError("GitHub's answer holds no OIDC token") from None
