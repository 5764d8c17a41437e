"""Ordered maps over threads. Kernels release the GIL, so on one machine threads are enough."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from functools import partial
from itertools import chain, islice
from typing import TypeVar

from dirigram.errors import InputError
from dirigram.runtime.limits import available_cores
from dirigram.runtime.paging import pager, relieve

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count() -> int:
    """`DIRIGRAM_THREADS`, or else the number of cores that this process may use."""
    setting = os.environ.get("DIRIGRAM_THREADS")
    if not setting:
        return available_cores()
    if not setting.isdecimal() or int(setting) < 1:
        raise InputError(f"DIRIGRAM_THREADS must be a positive whole number, not {setting!r}")
    return int(setting)


def ordered_map(
    executor: Executor, function: Callable[[Item], Result], items: Iterable[Item], ahead: int
) -> Iterator[Result]:
    """Results in the order of `items`, with at most `ahead` started but not yet taken, which bounds memory."""
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(executor.submit(function, item))
            if len(pending) >= ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        wait([future for future in pending if not future.cancel()])


def _relieved(function: Callable[[Item], Result], item: Item) -> Result:
    relieve()
    return function(item)


def parallel_map(function: Callable[[Item], Result], items: Iterable[Item], threads: int = 0) -> Iterator[Result]:
    """Like `map`, on `threads` threads (by default all cores). A single item runs on the caller's thread."""
    budget = pager.get()
    threads = threads or (budget.process_threads if budget else thread_count())
    if budget:
        function = partial(_relieved, function)
    rest = iter(items)
    first = deque(islice(rest, 2 if threads > 1 else 1))
    items = chain((first.popleft() for _ in range(len(first))), rest)
    if len(first) < 2:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(threads, initializer=pager.set, initargs=(budget,)) as executor:
        yield from ordered_map(executor, function, items, 2 * threads)


def parallel_each(task: Callable[[Item], object], items: Iterable[Item], threads: int = 0) -> None:
    """`parallel_map`, for tasks that are run for their effects."""
    deque(parallel_map(task, items, threads), maxlen=0)
