from tests.support.infra import gate, resource


async def test_a_click_on_a_merged_pull_request_is_answered_once(infra):
    pull = await infra.merge(resource("cache", 1))
    for _ in range(2):
        await infra.press(gate(pull), "Re-plan")
    assert sum("the buttons are on the apply check" in each.body for each in pull.comments) == 1
