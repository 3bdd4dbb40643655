"""Signing in to the App: the web flow with PKCE, and the pages that a person sees on the way.

A browser is signed in to GitHub as the login in its cookie `PERSON`. Without one, it is asked who it is.
"""

import base64
import hashlib
import html
import secrets
from dataclasses import dataclass

from aiohttp import web
from yarl import URL

from . import payloads
from .accounts import PersonalToken
from .errors import ApiError, not_found
from .rest.pipeline import ANY_TOKEN, APP_CLIENT, endpoint
from .stamps import clock

PERSON = "github_person"


@dataclass(eq=False)
class Code:
    user: object
    redirect_uri: str
    challenge: str | None
    expires: float


class OAuth:
    def __init__(self, github):
        self._github = github
        self._codes = {}
        self.issued = []  # every code and token, for tests that look for leaks

    def routes(self):
        return [
            web.get("/login/oauth/authorize", self._authorize),
            web.post("/login/oauth/authorize", self._authorize),
            web.post("/login/oauth/access_token", self._exchange),
        ]

    async def _authorize(self, request):
        app, query = self._github.app, request.query
        if query.get("client_id") != app.client_id:
            raise not_found()
        callback = query.get("redirect_uri") or next(iter(app.callback_urls), None)
        if callback not in app.callback_urls:
            return _page("The redirect_uri is not associated with this application.")
        if "code_challenge" in query and query.get("code_challenge_method") != "S256":
            raise ApiError(400, "The code challenge method must be S256")
        form = await request.post()
        if "cancel" in form:
            answer = {"error": "access_denied", "error_description": "The user has denied access."}
        elif login := form.get("login") or request.cookies.get(PERSON):
            self.issued.append(code := secrets.token_hex(10))
            self._codes[code] = Code(
                self._github.user(login), callback, query.get("code_challenge"), clock() + 600
            )
            answer = {"code": code}
        else:
            return self._ask_who()
        answer |= {"state": query["state"]} if "state" in query else {}
        return web.Response(status=302, headers={"Location": str(URL(callback).update_query(answer))})

    def _ask_who(self):
        people = [html.escape(user.login) for user in self._github.users.values() if user.type == "User"]
        buttons = "".join(f'<p><button name="login" value="{one}">{one}</button>' for one in people)
        form = f'<form method="post">{buttons}<p><button name="cancel">Cancel</button></form>'
        return _page(f"Sign in to {self._github.app.name} as", form)

    async def _exchange(self, request):
        """Every answer has the status 200, and is a form unless JSON is asked for."""
        answer = self._token_for(await request.post())
        if "application/json" in request.headers.get("Accept", ""):
            return web.json_response(answer)
        return web.Response(text=URL.build(query=answer).raw_query_string)

    def _token_for(self, form):
        app = self._github.app
        if (form.get("client_id"), form.get("client_secret")) != (app.client_id, app.client_secret):
            return {"error": "incorrect_client_credentials"}
        code = self._codes.pop(form.get("code"), None)
        digest = hashlib.sha256(form.get("code_verifier", "").encode()).digest()
        challenge = base64.urlsafe_b64encode(digest).decode().rstrip("=")
        if code is None or code.expires < clock() or code.challenge not in (None, challenge):
            return {"error": "bad_verification_code"}
        if form.get("redirect_uri", code.redirect_uri) != code.redirect_uri:
            return {"error": "redirect_uri_mismatch"}
        token = PersonalToken(self._github, code.user, value=f"ghu_{secrets.token_hex(18)}")
        self._github.tokens[token.value] = token
        self.issued += [token.value, refresh := f"ghr_{secrets.token_hex(38)}"]
        return {
            "access_token": token.value,
            "expires_in": 28_800,
            "refresh_token": refresh,
            "refresh_token_expires_in": 15_897_600,
            "scope": "",
            "token_type": "bearer",
        }


def _page(title, body=""):
    head = (
        '<meta name="viewport" content="width=device-width"><meta name="color-scheme" content="light dark">'
    )
    style = "body { font: 1rem system-ui; text-align: center } button { width: 12rem; padding: .5rem }"
    text = (
        f'<!doctype html><html lang="en">{head}<link rel="icon" href="data:,"><title>GitHub</title>'
        f"<style>{style}</style><h1>{html.escape(title)}</h1>{body}"
    )
    return web.Response(text=text, content_type="text/html")


@endpoint("GET", "/user/installations", ANY_TOKEN)
def list_own_installations(call):
    """Only access that was given counts, and not being able to read a public repository."""
    if not call.token.value.startswith("ghu_"):
        raise ApiError(403, "You must authenticate with an access token authorized to a GitHub App.")
    own = [one for one in call.github.installations if any(repo.roles.get(call.actor) for repo in one.repos)]
    listed = [payloads.installation(call.github, one) for one in call.page(own)]
    return {"total_count": len(own), "installations": listed}


@endpoint("DELETE", "/applications/{client_id}/token", APP_CLIENT)
def revoke(call):
    if call.github.tokens.pop(call.body["access_token"], None) is None:
        raise not_found()
    return 204, None
