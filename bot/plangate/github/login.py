"""GitHub's web flow, used only to learn who someone is."""

import base64
import hashlib
import logging
from dataclasses import dataclass, field

import aiohttp
import msgspec
from yarl import URL

from plangate.github.as_user import UserClient
from plangate.github.client import API_VERSION, GitHubError, Host

log = logging.getLogger(__name__)

CALLBACK_PATH = "/sign-in/callback"
_HEADERS = {"Accept": "application/json", "User-Agent": "plangate"}


class Account(msgspec.Struct, frozen=True):
    """A login can pass to someone else. An id cannot."""

    id: int
    login: str
    # The installations in which they could see a repository when they signed in.
    installations: tuple[int, ...] = ()


class _Exchanged(msgspec.Struct):
    access_token: str = ""
    error: str = "no_token"


class CodeRefused(Exception):
    """Its text is GitHub's name for the reason, such as `bad_verification_code`."""


@dataclass(frozen=True)
class OAuthClient:
    id: str
    secret: str = field(repr=False)


@dataclass(frozen=True)
class WebFlow:
    session: aiohttp.ClientSession
    host: Host
    client: OAuthClient
    callback: str

    def start_url(self, state: str, verifier: str) -> URL:
        challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest())
        return URL(f"{self.host.web}/login/oauth/authorize").with_query(
            client_id=self.client.id,
            redirect_uri=self.callback,
            state=state,
            code_challenge=challenge.decode().rstrip("="),
            code_challenge_method="S256",
        )

    async def identify(self, code: str, verifier: str) -> Account:
        """The person's token can write wherever they and the App both can, so it is revoked at once."""
        token = await self._exchange(code, verifier)
        try:
            client = UserClient(self.session, self.host, token)
            user = await client.getitem("/user")
            # One page is as many as a cookie has room for.
            listed = await client.getitem("/user/installations?per_page=100")
            return Account(user["id"], user["login"], tuple(each["id"] for each in listed["installations"]))
        finally:
            await self._revoke(token)

    async def _exchange(self, code: str, verifier: str) -> str:
        form = {
            "client_id": self.client.id,
            "client_secret": self.client.secret,
            "code": code,
            "redirect_uri": self.callback,
            "code_verifier": verifier,
        }
        url = f"{self.host.web}/login/oauth/access_token"
        try:
            async with self.session.post(url, data=form, headers=_HEADERS, allow_redirects=False) as reply:
                if reply.status != 200:
                    raise GitHubError(f"GitHub answered {reply.status} to POST {url}.", reply.status)
                answer = msgspec.json.decode(await reply.read(), type=_Exchanged)
        except (aiohttp.ClientError, TimeoutError, msgspec.DecodeError) as error:
            raise GitHubError(f"No usable answer came from {url} ({type(error).__name__}).") from None
        # A refusal has the status 200 too.
        if not answer.access_token:
            raise CodeRefused(answer.error)
        return answer.access_token

    async def _revoke(self, token: str) -> None:
        """A failure does not stop the sign-in, since nobody holds the token any more."""
        credentials = base64.b64encode(f"{self.client.id}:{self.client.secret}".encode()).decode()
        headers = _HEADERS | {"Authorization": f"Basic {credentials}", "X-GitHub-Api-Version": API_VERSION}
        url = f"{self.host.api}/applications/{self.client.id}/token"
        try:
            async with self.session.delete(
                url, json={"access_token": token}, headers=headers, allow_redirects=False
            ) as reply:
                if reply.status != 204:
                    log.warning("Could not revoke the token of a sign-in: GitHub answered %d", reply.status)
        except (aiohttp.ClientError, TimeoutError) as error:
            log.warning("Could not revoke the token of a sign-in: %s", type(error).__name__)
