"""Where steps run and where their arrays wait: on this process's threads, or on the workers of a Dask cluster."""

import os
import sys
import tempfile
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import numpy as np

from dirigram.errors import InputError
from dirigram.runtime.cluster import check_workers, cluster_map
from dirigram.runtime.kernel_cache import compile_in_helper_process, has_compiled
from dirigram.runtime.limits import resident_memory
from dirigram.runtime.paging import paging
from dirigram.runtime.temporary import temporary_path
from dirigram.runtime.threads import Item, Result, parallel_map, thread_count
from dirigram.shards.budget import COMPILER, RUNTIME, THREAD_BYTES, Budget
from dirigram.shards.store import Store


class Workspace:
    """Runs steps on threads. With no budget, everything stays in memory."""

    shard_tokens = 1 << 18  # the size at which a shard's work stays in the cache

    def __init__(self, budget: Budget | None = None, folder: Path | None = None) -> None:
        self.budget = budget or Budget(1 << 62, False)
        self.store = Store(folder)
        self._callers_bytes = max(resident_memory() - RUNTIME, 0) if budget else 0  # the budget does not cover them
        self.running = ExitStack()
        self.threads = self.process_threads = self.working_bytes = self.words = 0
        self.make_room(0)

    def make_room(self, words: int) -> None:
        """Share out the budget again, now that the vocabulary has this size."""
        self.words = words = max(words, self.words)
        self.working_bytes, self.store.allowance = self.budget.share(words, has_compiled())
        self.threads = self.process_threads = max(1, min(thread_count(), self.working_bytes // THREAD_BYTES))

    @property
    def window_bytes(self) -> int:
        return self.working_bytes // 3

    @property
    def resident_limit(self) -> int:
        return self._callers_bytes + self.budget.total - self.working_bytes // 2

    def zeros(self, length: int, dtype: np.dtype) -> np.ndarray:
        return self.store.zeros(length, dtype)

    def set_aside(self, size: int, purpose: str) -> "Workspace":
        """Take bytes out of the budget for good. Returns a workspace on this machine in which to fill them."""
        self.budget = self.budget._replace(aside=self.budget.aside + size)
        if (missing := THREAD_BYTES - self.budget.free(self.words)) > 0:
            raise self.budget.too_small(missing, purpose)
        self.make_room(self.words)
        return self if type(self) is Workspace else Workspace()

    def map(self, step: Callable[[Item], Result], items: Iterable[Item], needs: Sequence[int] = ()) -> Iterator[Result]:
        """The results in order. `step` is picklable. `needs` bounds the bytes of each call, so that all fit."""
        if (missing := max(needs, default=0) - self.working_bytes) > 0:
            raise self.budget.too_small(COMPILER + 2 * missing + missing // 10, "the largest shard of this text")
        fitting = (min(self.process_threads, self.working_bytes // max(need, 1)) for need in needs)
        runs = [(threads, len(list(run))) for threads, run in groupby(fitting)]

        def results(rest: Iterator[Item]) -> Generator[Result, None, None]:
            for threads, count in runs or [(self.process_threads, sys.maxsize)]:
                yield from self._map(step, islice(rest, count), threads)

        return self.running.enter_context(closing(results(iter(items))))

    def _map(self, step: Callable[[Item], Result], items: Iterable[Item], threads: int) -> Iterator[Result]:
        return parallel_map(step, items, threads)


class Cluster(Workspace):
    """Runs steps on Dask workers. Every array goes through the shared folder, and the budget is each worker's."""

    shard_tokens = 1 << 20  # long enough to hide the scheduler's cost

    def __init__(self, client: Any, memory: int | str | None, folder: Path) -> None:
        self.client = client
        check_workers(client, folder)
        self._worker_threads = list(client.nthreads().values())
        budget = min(client.run(_worker_budget).values()) if memory is None else Budget.of(memory)
        super().__init__(budget, folder)

    def make_room(self, words: int) -> None:
        self.words = words
        self.working_bytes = sum(self.budget.share(words, has_compiled()))
        self.process_threads = max(1, min(max(self._worker_threads), self.working_bytes // THREAD_BYTES))
        self.threads = sum(min(threads, self.process_threads) for threads in self._worker_threads)

    def _map(self, step: Callable[[Item], Result], items: Iterable[Item], threads: int) -> Iterator[Result]:
        return cluster_map(self.client, step, items, at_once=threads)


def _worker_budget(dask_worker: Any) -> Budget:
    available, limit = Budget.of(None), dask_worker.memory_manager.memory_limit
    return min(available, Budget(int(0.7 * limit), False)) if limit else available  # Dask pauses a worker at 80%


@contextmanager
def open_workspace(
    memory: int | str | None = None, temp_dir: str | os.PathLike[str] | None = None, client: Any = None
) -> Iterator[Workspace]:
    """On leaving, for any reason, steps are stopped and then temporary files are removed."""
    if temp_dir is not None and not os.path.isdir(temp_dir):
        raise InputError(f"--temp-dir {temp_dir} is not a folder")
    if memory is not None:
        compile_in_helper_process()
    with temporary_path(Path(temp_dir or tempfile.gettempdir()).absolute()) as folder:
        folder.mkdir(0o700)
        workspace = Workspace(Budget.of(memory), folder) if client is None else Cluster(client, memory, folder)
        with workspace.running, nullcontext() if client else paging(workspace):
            yield workspace
