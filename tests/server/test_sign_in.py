"""The web flow and the session."""

import logging
import math

import pytest
from aiohttp import web
from aiohttp.test_utils import make_mocked_request
from yarl import URL

from plangate.web.signing_in.cookies import Cookies
from plangate.web.signing_in.sessions import SESSION_SECONDS
from plangate.web.signing_in.sign_in import ATTEMPT_SECONDS, own_path
from tests.fake_github.stamps import clock
from tests.server.helpers import get, plain_repo, restart
from tests.support.browsing import client, fetch, signed_in

SESSION = "plangate_session"


async def hop(http, url, method="GET", **options):
    async with http.request(method, url, allow_redirects=False, **options) as reply:
        return URL(reply.headers["Location"])


async def way_back(http, start="/sign-in"):
    """Gives the address to which GitHub sends the browser back."""
    return await hop(http, await hop(http, start))


async def is_signed_in(http, url="/", **options):
    return "Sign out" in (await fetch(http, url, **options))[1]


def session_of(http):
    return next(cookie.value for cookie in http.cookie_jar if cookie.key == SESSION)


async def test_a_link_leads_through_github_to_its_page_and_no_token_is_left(world, caplog):
    caplog.set_level(logging.DEBUG, "plangate")
    repo, stranger = await plain_repo(world), await client(world)
    real, missing = [str(await hop(stranger, f"/repos/{id}/audit")) for id in (repo.id, 7)]
    assert real.replace(str(repo.id), "7") == missing
    assert (await fetch(stranger, "/repos/7/audit", headers={"Sec-Fetch-Dest": "empty"}))[0] == 403
    for path in ("/nothing", "/repos/" + "9" * 30 + "/audit"):
        status, page = await fetch(stranger, path)
        assert status == 404 and "<h1>Not found" in page
    assert (
        await get(f"{world.url}/nothing")
        == await get(f"{world.url}/static/..%2Fsite.py")
        == (404, "404: Not Found")
    )

    http, wanted = await client(world, "reader"), f"/repos/{repo.id}/audit?root=a%26b&person=%C3%A9"
    async with http.get(wanted) as reply:
        assert (reply.status, reply.url.raw_path_qs) == (200, wanted)
        assert any("code_challenge" in each.url.query for each in reply.history)
    assert not [token for token in world.github.tokens if token.startswith("ghu_")]
    assert "GET /sign-in/callback" in caplog.text
    assert not [secret for secret in world.github.oauth.issued if secret in caplog.text]

    world.github.traffic.fail("DELETE", "/token")
    assert await is_signed_in(await signed_in(world, "writer"))
    assert "Could not revoke" in caplog.text


async def test_each_bad_ending_has_its_page_and_signs_nobody_in(world, quick_timers):
    http, other, github = await client(world, "reader"), await client(world, "writer"), world.github

    async def ending(url, by=http):
        status, page = await fetch(by, url)
        assert not await is_signed_in(by)
        assert not [token for token in github.tokens if token.startswith("ghu_")]
        return f"{status} {page.partition('<h1>')[2].partition('</h1>')[0]}"

    stray, back, others = "403 This sign-in did not start here", await way_back(http), await way_back(other)
    for state in ("", "é", others.query["state"]):
        assert await ending(back.update_query(state=state)) == stray
    # PKCE ties a code to the attempt that asked for it.
    assert await ending(others.update_query(code=back.query["code"]), other) == stray
    late = await way_back(http)
    clock.ahead += ATTEMPT_SECONDS + 1
    assert await ending(late) == stray

    cancelled = await hop(http, await hop(http, "/sign-in"), "POST", data={"cancel": ""})
    assert await ending(cancelled) == "403 You did not authorise plangate"
    for path in ("/access_token$", "^/user$"):
        outage = github.traffic.fail("*", path, times=math.inf)
        assert await ending(await way_back(http)) == "503 GitHub did not answer"
        outage.end()
    github.app.client_secret = "another"
    assert await ending(await way_back(http)) == "502 GitHub refused plangate&#39;s client secret"


async def test_tabs_sign_in_side_by_side_and_leave_few_cookies(world):
    http = await client(world, "reader")
    backs = [await way_back(http, f"/sign-in?next=/repos/{number}") for number in range(20)]
    assert len([cookie for cookie in http.cookie_jar if "attempt" in cookie.key]) == 5
    assert (await hop(http, await way_back(http, "/sign-in?next=//elsewhere.invalid"))) == URL(
        f"{world.url}/"
    )
    ends = [(await fetch(http, back, allow_redirects=False))[0] for back in backs + backs]
    assert ends.count(303) == 4


@pytest.mark.parametrize("base", ["", "/gate"])
def test_only_the_bots_own_pages_follow_a_sign_in(base):
    for own in ("/", "/repos/1/root?name=../a&q=%2e%5C"):
        assert own_path(base + own, base) == base + own
    hostile = [
        "",
        "https://a.invalid",
        "//a.invalid",
        "/\\a.invalid",
        "/\t/a.invalid",
        "@a.invalid",
        "javascript:1",
    ]
    hostile += [
        base + path
        for path in ("/../a", "/%2E%2e/a", "/a\\..\\..", "/a\r\nb: c", "/a\n", "/é", "/" + "a" * 900)
    ]
    assert {own_path(each, base) for each in hostile} == {f"{base}/"}
    assert own_path("/gateway/", "/gate") == "/gate/"


@pytest.mark.postgresql
async def test_a_session_holds_on_replicas_and_through_a_new_key_until_it_ends(world):
    http, copy = await signed_in(world, "reader"), await client(world)
    replica, stolen = await world.add_replica(), {"Cookie": f"{SESSION}={session_of(http)}"}
    assert await is_signed_in(copy, URL(replica), headers=stolen)
    for forged in (stolen["Cookie"][:-4], f"{SESSION}=é", f"{SESSION}=."):
        assert not await is_signed_in(copy, headers={"Cookie": forged})

    for elsewhere in ({"Sec-Fetch-Site": "same-site"}, {"Origin": world.github.url}, {"Origin": "null"}):
        async with http.post("/sign-out", headers=elsewhere) as reply:
            assert reply.status == 403
    assert (await fetch(http, "/sign-out"))[0] == 405
    assert await is_signed_in(http)
    await hop(http, "/sign-out", "POST", headers={"Origin": world.url})
    assert not await is_signed_in(http)
    assert not await is_signed_in(copy, URL(replica), headers=stolen)

    http, former = await signed_in(world, "reader"), (world.directory / "data" / "secret.key").read_text()
    await restart(world, PLANGATE_SECRET_KEY="n" * 32, PLANGATE_OTHER_SECRET_KEYS=former)
    assert await is_signed_in(http)
    newer = await signed_in(world, "writer")
    await restart(world, PLANGATE_OTHER_SECRET_KEYS="")
    assert (await is_signed_in(http), await is_signed_in(newer)) == (False, True)
    clock.ahead += SESSION_SECONDS
    assert not await is_signed_in(newer)


@pytest.mark.parametrize(
    ("url", "name", "path"),
    [
        ("https://a.invalid", "__Host-plangate_a", "/"),
        ("https://a.invalid/gate", "__Secure-plangate_a", "/gate"),
    ],
)
def test_a_cookie_is_guarded_and_good_for_one_purpose(url, name, path):
    cookies, response = Cookies(["key"], url, clock), web.Response()
    cookies.write(response, "a", 1, 60)
    cookie = response.cookies[name]
    assert [cookie[key] for key in ("secure", "httponly", "samesite", "path")] == [True, True, "Lax", path]
    request = make_mocked_request("GET", "/", {"Cookie": f"{name}={cookie.value}; {name}b={cookie.value}"})
    assert (cookies.read(request, "a", int), cookies.read(request, "ab", int)) == (1, None)


async def test_the_pages_work_under_a_path(world):
    repo, public = await plain_repo(world), f"{world.url}/gate"
    world.github.app.callback_urls = [f"{public}/sign-in/callback"]
    await restart(world, PLANGATE_PUBLIC_URL=public)
    http, url = await client(world, "reader"), URL(f"{public}/repos/{repo.id}/audit?person=a")

    async def through_proxy(url):
        assert str(url).startswith(f"{public}/")
        cookies = {name: each.value for name, each in http.cookie_jar.filter_cookies(url).items()}
        return await http.get(str(url).removeprefix(public), cookies=cookies, allow_redirects=False)

    async def onward(url):
        async with await through_proxy(url) as reply:
            return URL(reply.headers["Location"])

    assert await onward(await hop(http, await onward(await onward(url)))) == url
    async with await through_proxy(url) as reply:
        assert 'action="/gate/sign-out"' in await reply.text()
