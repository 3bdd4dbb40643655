"""Reviews whose changes wait in a file. Of all the changes of many roots, only a few fit in a check."""

from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

import msgspec
from msgspec.structs import asdict, replace

from plangate.review.report.model import RootReview
from plangate.terraform.report import Action, Change, Tally


class _Spooled(Change, frozen=True, kw_only=True, gc=False):
    """It has what is sorted by. The rest is a line of the file."""

    file: IO[bytes]
    start: int


class _Line(NamedTuple):
    address: str
    action: Action
    start: int


class _SpooledReview(RootReview, frozen=True, kw_only=True):
    """Its report has no changes and no drift. Two lines of the file say where those are."""

    file: IO[bytes]
    harmless_at: int
    drift_at: int
    counted: Tally
    counted_drift: int

    @property
    def tally(self) -> Tally:
        return self.counted

    @property
    def drifted(self) -> int:
        return self.counted_drift

    def harmless(self) -> Iterator[Change]:
        return self._listed(self.harmless_at)

    def drift(self) -> Iterator[Change]:
        return self._listed(self.drift_at)

    def _listed(self, at: int) -> Iterator[Change]:
        for address, action, start in msgspec.json.decode(_read(self.file, at), type=list[_Line]):
            yield _Spooled(address=address, action=action, digest="", file=self.file, start=start)


def spooled(review: RootReview, file: IO[bytes]) -> RootReview:
    """Appends to the file, which must stay open for as long as the review is in use."""

    def write(value: object) -> int:
        start = file.tell()
        file.write(msgspec.json.encode(value) + b"\n")
        return start

    def listed(changes: Iterable[Change]) -> int:
        return write([_Line(change.address, change.action, write(change)) for change in changes])

    def spool(change: Change) -> Change:
        return _Spooled(
            address=change.address,
            action=change.action,
            digest="",
            replace_paths=change.replace_paths,
            file=file,
            start=write(change),
        )

    rest = replace(
        review,
        report=replace(review.report, changes=(), drift=(), traced={}),
        findings=tuple(replace(each, change=spool(each.change)) for each in review.findings),
    )
    return _SpooledReview(
        **asdict(rest),
        file=file,
        harmless_at=listed(review.harmless()),
        drift_at=listed(review.drift()),
        counted=review.tally,
        counted_drift=review.drifted,
    )


def whole(change: Change) -> Change:
    if not isinstance(change, _Spooled):
        return change
    return msgspec.json.decode(_read(change.file, change.start), type=Change)


def _read(file: IO[bytes], start: int) -> bytes:
    file.seek(start)
    return file.readline()
