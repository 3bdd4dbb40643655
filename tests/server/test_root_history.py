import json

from plangate.store.root_history import history
from tests.server.test_upgrade import FIRST, upgrade  # noqa: F401


async def test_plans_from_before_the_upgrade_are_in_a_history(upgrade):  # noqa: F811
    db = await upgrade(FIRST, "0002", "0003")
    plan = next(row for table, row in FIRST if table == "plans")
    name, first_page = json.loads(plan["root"])["name"], {"skip_plans": 0, "skip_applies": 0}
    found = await history(db, plan["repository"], name, size=50, kind=None, **first_page)
    assert plan["created_at"] in [each.created_at for each in found.plans]
