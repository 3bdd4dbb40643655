from tests.server.helpers import plain_repo
from tests.support.browsing import fetch, new_page, signed_in


async def test_a_reader_signs_in(world, browser):
    repo = await plain_repo(world)
    http = await signed_in(world, "reader")
    assert repo.full_name in (await fetch(http, "/"))[1]
    assert (await fetch(http, f"/repos/{repo.id}/audit"))[0] == 200
    assert (await fetch(await signed_in(world, "nobody"), f"/repos/{repo.id}/audit"))[0] == 404
    page = await new_page(browser, world, "reader")
    assert (await page.goto(f"/repos/{repo.id}/audit")).status == 200
    assert not [each for each in world.github.tokens if each.startswith("ghu_")]
