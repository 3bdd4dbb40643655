"""Going to GitHub to sign in, coming back, and signing out."""

import logging
import re
import secrets
from dataclasses import dataclass

import msgspec
from aiohttp import web
from yarl import URL

from plangate.github.client import GitHubError
from plangate.github.login import CodeRefused, WebFlow
from plangate.web.pages.visit import HEADERS, Visit
from plangate.web.signing_in import sessions
from plangate.web.signing_in.cookies import Cookies

log = logging.getLogger(__name__)

# GitHub's code lasts that long.
ATTEMPT_SECONDS = 600
# Each attempt has a cookie of its own, so that tabs do not spoil each other's. A header fits only a few.
_MOST_ATTEMPTS = 5
_ATTEMPT = "attempt_"
_PATH = re.compile(r"/(?![/\\])[!-~]{0,800}")
_CAUSES = {
    "access_denied": ("refused", 403),
    "bad_verification_code": ("stray", 403),
    "redirect_uri_mismatch": ("callback", 502),
    "incorrect_client_credentials": ("credentials", 502),
    "unverified_user_email": ("email", 403),
}


class _Attempt(msgspec.Struct, array_like=True):
    verifier: str
    next: str


@dataclass(frozen=True)
class SignIn:
    flow: WebFlow
    cookies: Cookies

    async def start(self, visit: Visit) -> web.Response:
        state = secrets.token_hex(16)
        attempt = _Attempt(
            secrets.token_urlsafe(32), own_path(visit.request.query.get("next", ""), visit.base)
        )
        response = redirect(str(self.flow.start_url(state, attempt.verifier)))
        earlier = [
            name for name in self.cookies.names(visit.request) if re.fullmatch(rf"{_ATTEMPT}\w+", name, re.A)
        ]
        for name in earlier[: 1 - _MOST_ATTEMPTS]:
            self.cookies.delete(response, name)
        self.cookies.write(response, _ATTEMPT + state, attempt, ATTEMPT_SECONDS)
        return response

    async def finish(self, visit: Visit) -> web.Response:
        name = _ATTEMPT + visit.asked("state")
        attempt = self.cookies.read(visit.request, name, _Attempt)
        if attempt is None:
            return trouble(visit, "stray", 403)
        response = await self._admit(visit, attempt)
        self.cookies.delete(response, name)
        return response

    async def _admit(self, visit: Visit, attempt: _Attempt) -> web.Response:
        try:
            if not visit.asked("code"):
                raise CodeRefused(visit.asked("error"))
            account = await self.flow.identify(visit.asked("code"), attempt.verifier)
        except CodeRefused as refusal:
            log.warning("GitHub refused a sign-in: %.60r", str(refusal))
            return trouble(visit, *_CAUSES.get(str(refusal), ("other", 502)), next=attempt.next)
        except GitHubError as error:
            log.warning("Could not finish a sign-in: %s", error)
            return trouble(visit, "outage", 503, next=attempt.next)
        log.info("Signed in %s (%d)", account.login, account.id)
        response = redirect(str(URL(visit.public_url).origin()) + attempt.next)
        await sessions.begin(visit.db, self.cookies, response, account)
        return response

    async def leave(self, visit: Visit) -> web.Response:
        if _is_from_elsewhere(visit):
            return trouble(visit, "forged", 403)
        response = redirect(f"{visit.base}/")
        await sessions.end(visit.db, self.cookies, visit.request, response)
        return response


def own_path(wanted: str, base: str) -> str:
    """Gives the path and query that were asked for if they are the bot's own, and otherwise the home page."""
    path = wanted.partition("?")[0]
    # A browser reads `\` as `/`, and `%2e` as a dot.
    climbs = re.search(r"\\|/(\.|%2e)", path, re.IGNORECASE)
    return wanted if _PATH.fullmatch(wanted) and path.startswith(f"{base}/") and not climbs else f"{base}/"


def redirect(location: str) -> web.Response:
    return web.Response(status=303, headers=HEADERS | {"Location": location})


def trouble(visit: Visit, cause: str, status: int, next: str = "", **values: object) -> web.Response:
    # The link names the public address, since only a cookie that is set there comes back from GitHub.
    again = URL(f"{visit.public_url}/sign-in").with_query({"next": next} if next else {})
    return visit.render("sign_in_trouble", status, cause=cause, again=str(again), **values)


def _is_from_elsewhere(visit: Visit) -> bool:
    """SameSite is not enough, because it lets other subdomains through. Every browser sends one of these."""
    headers, own = visit.request.headers, str(URL(visit.public_url).origin())
    if "Sec-Fetch-Site" in headers:
        return headers["Sec-Fetch-Site"] != "same-origin"
    return headers.get("Origin", own) != own
