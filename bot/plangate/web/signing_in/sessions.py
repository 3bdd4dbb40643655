"""Being signed in. A session says only who someone is: what they may see is asked of GitHub."""

import secrets

import msgspec
from aiohttp import web

from plangate.github.login import Account
from plangate.store.database import Database
from plangate.web.signing_in.cookies import Cookies

SESSION_SECONDS = 12 * 3600
_COOKIE = "session"


class _Session(msgspec.Struct, array_like=True):
    account: Account
    # Signing out changes the account's generation, which voids every copy of its cookies.
    generation: str | None


async def begin(db: Database, cookies: Cookies, response: web.Response, account: Account) -> None:
    session = _Session(account, await db.note(_generation(account.id)))
    cookies.write(response, _COOKIE, session, SESSION_SECONDS)


async def account_of(db: Database, cookies: Cookies, request: web.Request) -> Account | None:
    session = cookies.read(request, _COOKIE, _Session)
    if session and session.generation == await db.note(_generation(session.account.id)):
        return session.account
    return None


async def end(db: Database, cookies: Cookies, request: web.Request, response: web.Response) -> None:
    if account := await account_of(db, cookies, request):
        await db.set_note(_generation(account.id), secrets.token_hex(8))
    cookies.delete(response, _COOKIE)


def _generation(account_id: int) -> str:
    return f"sessions:{account_id}"
