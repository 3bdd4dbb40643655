"""What the bot keeps on record of a pull request. The rules of `records` hold here too."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from msgspec import Struct

from plangate.policy.listing import Listing, is_notable
from plangate.policy.plan import Waiver
from plangate.terraform.outputs import PlannedOutputs
from plangate.terraform.report import Change


class Receipt(Struct, frozen=True):
    """What a pull request's comment says of one release."""

    release: str
    environment: str
    roots: tuple[str, ...]
    text: str
    # The release is done with the pull request's roots, and has touched none of them.
    provisional: bool


@dataclass(kw_only=True, eq=False)
class Pull:
    repository: int
    number: int
    author: str
    head: str
    open: bool
    # Its base, unless merging it ends on the default branch.
    advice_on: str | None = None
    # Nobody has worked on it since the repository was set up.
    is_old: bool = False
    merge_commit: str | None = None
    # When the head, `open` or `advice_on` was last seen to change.
    moved_at: float = 0
    # What the last pass saw: the default branch's tip, and the roots whose applies make its plans stale.
    base: str | None = None
    roots: list[str] = field(default_factory=list)
    # The parts of the comment that cannot be made again after the merge, and what they were made from.
    plans_text: str = ""
    plans_basis: str = ""
    receipts: list[Receipt] = field(default_factory=list)
    comment_id: int | None = None
    # The digest of the body last written. It is empty while a write is unconfirmed.
    comment_digest: str | None = None
    # Who else has pushed work of their own to it, and the last head that GitHub's list of pushes had.
    pushers: list[str] = field(default_factory=list)
    pushes_listed: str | None = None
    # Its gate may be showing a pass on GitHub.
    passed: bool = False
    # When a plan was last asked for by hand.
    asked_at: float = 0
    # Since when it has lacked plans that are not made unasked.
    outdated_at: float | None = None
    # When it was given the turn in which it is being planned again.
    turn_at: float | None = None

    @property
    def is_gated(self) -> bool:
        return self.open and self.advice_on is None

    @property
    def touched_at(self) -> float:
        return max(self.moved_at, self.asked_at)

    @property
    def is_shelved(self) -> bool:
        """Its gate says that it is out of date, which no further merge or apply can change."""
        return self.outdated_at is not None and not self.passed

    @property
    def authors(self) -> list[str]:
        return [self.author, *self.pushers]


@dataclass(kw_only=True, eq=False)
class Push:
    """One move of a pull request's branch."""

    repository: int
    pull: int
    after: str
    before: str
    login: str
    bot: bool
    # Whether it did nothing but bring in the base branch. None until that has been worked out.
    only_base: bool | None = None


@dataclass(kw_only=True, eq=False)
class Review:
    """What a pull request showed for a root. It is kept until that root is applied."""

    repository: int
    pull: int
    root: str
    head: str
    # Those of its plan's notable changes that count as reviewed. So do all the others in the listing.
    digests: Sequence[str] = field(default_factory=list)
    listing: Listing | None = None
    acknowledged_by: list[str] = field(default_factory=list)
    waiver: Waiver | None = None
    # The inputs and policies with which the gate passed, and the epoch then. A merge queue trusts those.
    passed_inputs: str | None = None
    epoch: int = 0
    # The digest of what its plan was previewed on, and what that plan does to the root's own outputs.
    previewed_on: str = ""
    outputs: PlannedOutputs | None = None
    # Its plan had changes.
    changed: bool = False
    # Since the merge, its root has left a release or been changed again.
    left: bool = False
    # No release will come for it: the root is deleted, is never applied, or has been released already.
    spent: bool = False


def shown_by(reviews: Iterable[Review]) -> set[str]:
    """The keys of the changes that count as reviewed. They can be many, so ask for one root at a time."""
    keys: set[str] = set()
    for review in reviews:
        listed = review.listing.unpack() if review.listing else ()
        tentative = bool(review.outputs and review.outputs.guessed)
        keys.update(review.digests, (review_key(c, tentative=tentative) for c in listed if not is_notable(c)))
    return keys


def review_key(change: Change, *, tentative: bool) -> str:
    """A change on mock outputs or stand-ins gets another key, so that it vouches for no real one."""
    return f"mocked {change.digest}" if tentative else change.digest
