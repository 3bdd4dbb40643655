import csv
import re
from datetime import UTC, datetime
from html import unescape

from plangate.web.pages.audit_page import CHANGES, ENTRIES
from tests.server.helpers import database, plain_repo
from tests.support.audit_history import add_apply, deletion, entry
from tests.support.browsing import fetch, signed_in

MARCH = datetime(2026, 3, 9, 23, 59, tzinfo=UTC).timestamp()
HOSTILE = "=1+1 <script>x</script> \u202eevil"


async def test_p7_the_audit_is_searched_paged_and_downloaded_for_one_repository(world):
    repo = await plain_repo(world)
    async with database(world.bot_env) as db, db.session() as session:
        ours = {"repository": repo.id, "at": MARCH}
        changes = [
            deletion(f"aws_db_instance.main[{n}]", pulls=(41,), authors=("ada",)) for n in range(CHANGES + 2)
        ]
        await add_apply(session, changes, approved_by=["rita"], **ours)
        session.add(entry("hold", "bo", roots=[HOSTILE], reason=HOSTILE, **ours))
        session.add(entry("refuse", "bo", reasons=["`@bo` may not. <img src=x> [a](javascript:x)"], **ours))
        session.add(entry("hold", "rita", roots=["elsewhere"], repository=repo.id + 1, at=MARCH))
        session.add_all(entry("claim", root="web", repository=repo.id, at=MARCH + 60) for _ in range(ENTRIES))
    http, path = await signed_in(world, "reader"), f"/repos/{repo.id}/audit"

    async def events(query):
        status, text = await fetch(http, f"{path}?{query}")
        return status, sorted(set(re.findall(r'<th scope="row"[^>]*>(\w+)', text)))

    found = {
        "": ["Claimed"],
        "person=RITA": ["Applied"],
        "person=bo&root=app": [],
        "root=./app/": ["Applied"],
        "address=aws_db_instance.main": ["Applied"],
        "from=2026-03-09&to=2026-03-09": ["Applied", "Held", "Refused"],
        "to=9999-12-31&root=%00&before=99999999999999999999": ["Claimed"],
    }
    assert {query: await events(query) for query in found} == {q: (200, each) for q, each in found.items()}
    assert [await events(query) for query in ("address=a.*", "from=March")] == [(400, [])] * 2

    older = unescape(re.search(r'rel="next" href="([^"]+)"', (await fetch(http, path))[1])[1])
    _, text = await fetch(http, older)
    assert [
        each
        for each in ("#41", "<b>rita</b>", "2 more changes", "&lt;script&gt;x", "\\u202e")
        if each not in text
    ] == []
    assert [
        each for each in ("<script", "<img src=x", 'href="javascript', "\u202e", "elsewhere") if each in text
    ] == []

    _, text = await fetch(http, f"{path}.csv?to=2026-03-09")
    rows = list(csv.DictReader(text.removeprefix("\ufeff").splitlines()))
    assert [row["event"] for row in rows] == ["applied"] * len(changes) + ["hold", "refuse"]
    assert rows[-2]["root"].startswith("'=1+1")
