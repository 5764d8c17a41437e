"""Running a query over the pieces of a text, on threads or on a Dask cluster, and sending a model to a process."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from queue import Queue
from threading import Thread
from typing import Any

from dirigram.errors import InputError
from dirigram.lm.checks import check_client
from dirigram.lm.files import load_parts
from dirigram.lm.parts import Parts
from dirigram.runtime.cluster import check_workers, cluster_map
from dirigram.runtime.threads import Item, Result, parallel_map, thread_count


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns


@lru_cache(1)
def _worker_model(path: Path, identity: tuple[int, int], verify: bool = True) -> Parts:
    if not os.access(path, os.R_OK):
        raise InputError(f"a Dask worker cannot read {path}; put it on shared storage, readable by the workers' user")
    model = load_parts(path, verify=verify)
    if model.file is None or _identity(model.file.status) != identity:
        raise InputError(f"{path} has changed since the model was loaded; load it again")
    return model


@dataclass(frozen=True)
class _ByPath:
    """Is unpickled as the model in a file."""

    path: Path
    identity: tuple[int, int]

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self.path, self.identity)


def _unpickled(path: Path, identity: tuple[int, int]) -> Parts:
    if not os.access(path, os.R_OK):
        raise InputError(f"a mapped model is pickled as its path, and this process cannot read {path}")
    return _worker_model(path, identity, verify=False)  # as far as the user wished, the first process checked it


def travelling(model: Parts) -> Any:
    """What to pickle for a model: its path, if its file still holds it, so that processes share one copy."""
    if model.file is None or model.file.is_reduced or not model.file.path.exists() or model.file.is_outdated():
        return model
    return _ByPath(model.file.path, _identity(model.file.status))


def _on_worker(query: Callable[[Any, Item], Result], path: Path, identity: tuple[int, int], item: Item) -> Result:
    return query(_worker_model(path, identity), item)


def _prompt_map(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """As `parallel_map`, but a thread of its own waits for items, so no result waits for input that has not come."""
    futures: Queue[Future[Result] | BaseException | None] = Queue(2 * thread_count())
    pool = ThreadPoolExecutor(thread_count())

    def feed() -> None:
        try:
            for item in items:
                futures.put(pool.submit(function, item))
            futures.put(None)
        except BaseException as error:
            futures.put(error)

    Thread(target=feed, daemon=True).start()
    try:
        while (future := futures.get()) is not None:
            if isinstance(future, BaseException):
                raise future
            yield future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def model_map(
    model: Parts, query: Callable[[Any, Item], Result], items: Iterable[Item], client: Any = None, prompt: bool = False
) -> Iterator[Result]:
    """`query(model, item)` for each item, in order. Dask workers map the model's file; it is never sent to them."""
    if client is None:
        return (_prompt_map if prompt else parallel_map)(partial(query, model), items)
    check_client(client)
    if model.file is None:
        raise InputError("Dask workers read the model from shared storage: save it there as .dgm and load that file")
    check_workers(client)
    return cluster_map(client, partial(_on_worker, query, model.file.path, _identity(model.file.status)), items)
