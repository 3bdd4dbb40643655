"""Many writers, one commit."""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

from plangate.store.outage import outage

T = TypeVar("T")
R = TypeVar("R")

_LARGEST = 500
_TURNS = 6


class Batches(Generic[T, R]):
    """What arrives during one write goes into the next, so a lone item waits for nobody."""

    def __init__(self, write: Callable[[Sequence[T]], Awaitable[Sequence[R]]]) -> None:
        """`write` stores all of its items or none, and gives a result for each."""
        self._write = write
        self._waiting: list[tuple[T, asyncio.Future[R]]] = []
        self._writer: asyncio.Task[None] | None = None

    async def add(self, item: T) -> R:
        """Returns once the item is committed."""
        done: asyncio.Future[R] = asyncio.get_running_loop().create_future()
        self._waiting.append((item, done))
        if self._writer is None or self._writer.done():
            # In a context of its own, since it works for others than its starter.
            self._writer = asyncio.create_task(self._drain(), context=contextvars.Context())
        return await done

    async def _drain(self) -> None:
        while self._waiting:
            waited = 0
            while waited < len(self._waiting) < _LARGEST:
                # A request takes this many turns of the loop to get here from its socket.
                waited = len(self._waiting)
                for _ in range(_TURNS):
                    await asyncio.sleep(0)
            batch, self._waiting = self._waiting[:_LARGEST], self._waiting[_LARGEST:]
            await self._commit(batch)

    async def _commit(self, batch: Sequence[tuple[T, asyncio.Future[R]]]) -> None:
        try:
            results = await self._write([item for item, _ in batch])
        except Exception as error:
            for each in batch:
                if len(batch) > 1 and not outage(error):
                    # One bad item must not take the others with it.
                    await self._commit([each])
                elif not each[1].done():
                    each[1].set_exception(error)
            return
        for (_, done), result in zip(batch, results, strict=True):
            if not done.done():
                done.set_result(result)
