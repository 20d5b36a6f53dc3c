"""Decides where work runs: on the event loop if it is brief, and otherwise on the pool."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Callable, Iterable
from itertools import islice
from typing import Any, TypeVar

from app.runtime.pool import executor, threads

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# Work that is shorter than this would spend most of its time changing threads.
BRIEF_NS = 400_000


async def run(nanoseconds: int, function: Callable[..., Outcome], *arguments: Any) -> Outcome:
    if nanoseconds < BRIEF_NS:
        return function(*arguments)
    return await asyncio.get_running_loop().run_in_executor(executor(), function, *arguments)


async def in_order(
    function: Callable[[Item], Outcome], items: Iterable[Item]
) -> AsyncGenerator[Outcome]:
    """`function` of each item, on the pool, never more than a few items ahead of the reader."""
    loop = asyncio.get_running_loop()
    started = (loop.run_in_executor(executor(), function, item) for item in items)
    ahead = deque(islice(started, 2 * threads()))
    try:
        while ahead:
            outcome = await ahead.popleft()
            ahead.extend(islice(started, 1))
            yield outcome
    finally:
        for future in ahead:
            future.cancel()
