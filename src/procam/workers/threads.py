"""Work that releases the GIL, spread over the threads of one process."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

J = TypeVar("J")
R = TypeVar("R")


def in_order(work: Callable[[J], R], jobs: Iterable[J], threads: int) -> Iterator[R]:
    """``Executor.map`` would run ahead of a slow consumer without limit."""
    if threads == 1:
        yield from map(work, jobs)
        return
    with ThreadPoolExecutor(threads) as pool:
        coming: deque[Future[R]] = deque()
        for job in jobs:
            coming.append(pool.submit(work, job))
            if len(coming) > threads:
                yield coming.popleft().result()
        yield from (future.result() for future in coming)
