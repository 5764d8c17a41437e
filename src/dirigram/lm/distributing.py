"""Running a query over the pieces of a text, on threads or on a Dask cluster."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from dirigram.errors import InputError
from dirigram.lm.checks import check_client
from dirigram.lm.files import load_parts
from dirigram.lm.parts import Parts
from dirigram.runtime.cluster import check_workers, cluster_map
from dirigram.runtime.threads import Item, Result, parallel_map


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns


@lru_cache(1)
def _worker_model(path: Path, identity: tuple[int, int]) -> Parts:
    if not os.access(path, os.R_OK):
        raise InputError(f"a Dask worker cannot read {path}; put it on shared storage, readable by the workers' user")
    model = load_parts(path)
    if model.file is None or _identity(model.file.status) != identity:
        raise InputError(f"{path} has changed since the model was loaded; load it again")
    return model


def _on_worker(query: Callable[[Any, Item], Result], path: Path, identity: tuple[int, int], item: Item) -> Result:
    return query(_worker_model(path, identity), item)


def model_map(
    model: Parts, query: Callable[[Any, Item], Result], items: Iterable[Item], client: Any = None
) -> Iterator[Result]:
    """`query(model, item)` for each item, in order. Dask workers map the model's file; it is never sent to them."""
    if client is None:
        return parallel_map(partial(query, model), items)
    check_client(client)
    if model.file is None:
        raise InputError("Dask workers read the model from shared storage: save it there as .dgm and load that file")
    check_workers(client)
    return cluster_map(client, partial(_on_worker, query, model.file.path, _identity(model.file.status)), items)
