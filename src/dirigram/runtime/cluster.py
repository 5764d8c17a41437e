"""Running calls on a Dask cluster, where whatever goes wrong with the cluster becomes one line that names the cause."""

import os
import pickle
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from dirigram.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

PATIENCE_SECONDS = 30.0  # for a cluster that has lost every worker to start another
_turns: dict[int, threading.Semaphore] = {}  # on a worker, by the number of calls that may run at once


@contextmanager
def _explaining_losses() -> Iterator[None]:
    from distributed import KilledWorker
    from distributed.comm import CommClosedError

    try:
        yield
    except KilledWorker:
        raise InputError("Dask workers keep dying, perhaps for lack of memory: see their logs") from None
    except (CancelledError, CommClosedError):
        raise InputError("the Dask scheduler was lost, or it cancelled the job") from None


def check_workers(client: Any, folder: Path | None = None) -> None:
    """Refuse a cluster unless it has workers, and each has this version of dirigram and may write in `folder`."""

    def inspect(folder: str | None) -> tuple[str | None, bool, bool]:  # an inner function travels as code
        import importlib.util

        version = __import__("dirigram").__dict__.get("__version__") if importlib.util.find_spec("dirigram") else None
        return version, not folder or os.path.isdir(folder), not folder or os.access(folder, os.W_OK | os.X_OK)

    name = str(folder) if folder else None
    with _explaining_losses():
        ours, workers = inspect(name)[0], client.run(inspect, name)
    if not workers:
        raise InputError("the Dask cluster has no workers; start some, or wait with client.wait_for_workers(1)")
    for worker, (version, sees, writes) in workers.items():
        if version != ours:
            raise InputError(f"the Dask worker {worker} needs dirigram {ours}, and has {version or 'none'}")
        if folder and not sees:
            raise InputError(
                f"the Dask worker {worker} cannot see {folder.parent}; name shared storage that it may enter with "
                "--temp-dir"
            )
        if not writes:
            raise InputError(f"the Dask worker {worker} may not write in {folder}; run the workers as the same user")


def _in_turn(at_once: int, function: Callable[[Item], Result], item: Item) -> Result:
    with _turns.setdefault(at_once, threading.Semaphore(at_once)):
        return function(item)


def _wait(client: Any, future: Any) -> None:
    """Until the call has ended. Dask itself would wait for ever for workers that never come back."""
    last_seen = time.monotonic()
    while not future.done():
        try:
            future.exception(timeout=1)
        except TimeoutError:
            if client.status != "running":
                raise CancelledError from None
            if client.nthreads():
                last_seen = time.monotonic()
            elif time.monotonic() - last_seen > PATIENCE_SECONDS:
                raise InputError(f"every Dask worker was lost, and none came in {PATIENCE_SECONDS:g} s") from None


def cluster_map(
    client: Any, function: Callable[[Item], Result], items: Iterable[Item], at_once: int = 0
) -> Iterator[Result]:
    """Like `map`, on a Dask cluster. `at_once` limits the calls that run together on one worker."""
    from distributed.protocol.pickle import dumps

    def dirigram(call: bytes) -> Any:  # calls travel as bytes, so the scheduler needs neither dirigram nor NumPy
        return pickle.loads(call)()

    def oldest() -> Result:
        _wait(client, pending[0])
        return pending.popleft().result()

    step = partial(_in_turn, at_once, function) if at_once else function
    pending: deque[Any] = deque()
    with _explaining_losses():
        ahead = 4 * max(sum(client.nthreads().values()), 1)  # bounds the results that wait
        try:
            for item in items:
                if client.status != "running":
                    raise CancelledError
                pending.append(client.submit(dirigram, dumps(partial(step, item)), pure=False))
                if len(pending) >= ahead:
                    yield oldest()
            while pending:
                yield oldest()
        finally:
            pending.clear()  # Dask cancels a call once its future is dropped
