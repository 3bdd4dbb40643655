"""What is on record of a pull request itself."""

from plangate.github.models import PullRequest, Side
from plangate.passes.context import Vanished, Visit
from plangate.store.records import Records
from plangate.store.tables import PullRow


async def read_pull(visit: Visit, number: int) -> PullRequest:
    """One that GitHub has removed, as it does spam, counts as closed."""
    if pull := await visit.api.pull(number):
        return pull
    async with visit.records() as records:
        row = await records.pull(number)
    if row is None:
        raise Vanished(f"{visit.api.name} has no pull request {number}.")
    side = Side(ref="", sha=row.head)
    return PullRequest(number=number, state="closed", head=side, base=side)


def is_gated(pull: PullRequest, visit: Visit) -> bool:
    # The pull request's own word first: the branch may have been renamed since the visit began.
    default_branch = (pull.base.repo and pull.base.repo.default_branch) or visit.default_branch
    return pull.state == "open" and pull.base.ref == default_branch


async def remember(records: Records, pull: PullRequest, gated: bool) -> PullRow:
    row = await records.pull(pull.number) or records.add(
        PullRow(repository=records.repository_id, number=pull.number, author=pull.author, head="", open=gated)
    )
    # A merge is final, whatever an answer that was fetched before it says.
    if row.merge_commit is None:
        if (row.head, row.open) != (pull.head.sha, gated):
            row.base, row.moved_at = None, records.now
        row.head, row.open = pull.head.sha, gated
        row.merge_commit = pull.merge_commit_sha if pull.merged_at else None
    return row
