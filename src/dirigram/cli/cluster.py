"""``--scheduler``: running a command on a Dask cluster."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from dirigram.errors import InputError

scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Run on this Dask cluster, whose workers see the same files."
)


@contextmanager
def connected(address: str | None) -> Iterator[Any]:
    """A client of the scheduler at `address`, or None without one."""
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install 'dask[distributed]'") from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # it logs tracebacks of what we report in one line
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        yield client
