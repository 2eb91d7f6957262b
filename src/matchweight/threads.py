"""Sharing work between threads, in pieces short enough for Ctrl-C to be felt at once."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

Item = TypeVar("Item")
Value = TypeVar("Value")

# The largest chunk fits the processor's cache, and makes threads trade Python's lock seldom.
SMALLEST_CHUNK, LARGEST_CHUNK = 2**10, 2**18
CHUNK_SECONDS = 0.1


def available_threads() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_parallel(
    work: Callable[[Item], Value], items: Iterable[Item], threads: int
) -> Iterator[Value]:
    """As `map`, with only a few results held ahead of the reader."""
    if threads == 1:
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[Value]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 4 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def in_chunks(
    work: Callable[[int, int], Value], total: int, threads: int, advance: Callable[[int], None]
) -> Iterator[Value]:
    """`work(start, stop)` over range(total), in chunks sized by how long the last one took."""
    size = 8 * SMALLEST_CHUNK

    def spans() -> Iterator[tuple[int, int]]:
        start = 0
        while start < total:
            stop = min(start + size, total)
            yield start, stop
            start = stop

    def timed(span: tuple[int, int]) -> tuple[int, Value]:
        nonlocal size
        began, count = time.perf_counter(), span[1] - span[0]
        value = work(*span)
        affordable = count * CHUNK_SECONDS / max(time.perf_counter() - began, 1e-6)
        size = max(SMALLEST_CHUNK, min(int(affordable), LARGEST_CHUNK))
        return count, value

    for count, value in in_parallel(timed, spans(), threads if total > size else 1):
        advance(count)
        yield value


class Memo:
    """Values made once, however many threads ask for them at the same time."""

    def __init__(self) -> None:
        self._values: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.Lock] = {}

    def __call__(self, key: Hashable, make: Callable[[], Value]) -> Value:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._values:
                self._values[key] = make()
        value: Value = self._values[key]
        return value
