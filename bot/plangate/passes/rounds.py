"""Which repositories a sweep gives a pass."""

from collections import defaultdict
from collections.abc import Collection, Mapping

import msgspec

from plangate.github.glances import glance
from plangate.passes.bot import Bot
from plangate.policy.subject import Kind, Subject
from plangate.store.unsettled import unsettled_repositories

# This many get a pass in turn whatever a glance says, in case it misses something. Each costs five reads.
IN_TURN = 10
_NOTE = "repositories_seen"


class Seen(msgspec.Struct, frozen=True, array_like=True):
    digest: str | None = None
    # The pass after a change is repeated once. Its reads may lag behind the glance, and a second change
    # within the same second leaves GitHub's times as they were.
    changed: bool = False
    woken_at: float = 0


async def wake_repositories(bot: Bot, places: Mapping[int, tuple[str, int]]) -> None:
    """`places` has each repository's name and installation, by id."""
    before = msgspec.json.decode(await bot.db.note(_NOTE) or "{}", type=dict[int, Seen])
    digests, unsettled = {}, set()
    if len(places) > IN_TURN:
        digests, unsettled = await _glance_at_all(bot, places), await unsettled_repositories(bot.db)
    woken = choose({id: before.get(id, Seen()) for id in places}, digests, unsettled, bot.db.now())
    # They are due before the digests are stored, so that a crash in between loses no change.
    await bot.queue.mark_due(*(Subject(id, Kind.REPOSITORY) for id in woken))
    await bot.db.set_note(_NOTE, msgspec.json.encode(before | woken).decode())


def choose(
    before: Mapping[int, Seen], digests: Mapping[int, str], unsettled: Collection[int], now: float
) -> dict[int, Seen]:
    """Gives those that get a pass, with what is to be remembered of each."""
    turns = sorted(before, key=lambda id: before[id].woken_at)[:IN_TURN]
    woken = {}
    for id, seen in before.items():
        digest = digests.get(id)
        differs = digest != seen.digest
        if digest is None or differs or seen.changed or id in unsettled or id in turns:
            woken[id] = Seen(digest, differs and seen.digest is not None, now)
    return woken


async def _glance_at_all(bot: Bot, places: Mapping[int, tuple[str, int]]) -> dict[int, str]:
    names: dict[int, dict[int, str]] = defaultdict(dict)
    for id, (name, installation) in places.items():
        names[installation][id] = name
    digests: dict[int, str] = {}
    for installation, each in names.items():
        digests |= await glance(bot.app, installation, each)
    return digests
