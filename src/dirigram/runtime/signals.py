"""Stopping cleanly on Ctrl-C and its kin."""

import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from dirigram.runtime.temporary import remove_all

_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


def exit_on_signals(message: str) -> None:
    """For a program: on a stop signal, remove temporary files, print `message`, and exit with 128 + its number.

    A thread of its own does that. An exception in the main thread would wait for the compiler, a compressor or
    other threads, and is lost if it is raised in one of LLVM's callbacks. A second signal ends the process at once.
    """
    numbers = [number for number in _STOP_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]  # as under nohup
    reader, writer = os.pipe()
    if sys.platform != "win32":
        os.set_blocking(writer, False)

    def stand_still(number: int, frame: Any) -> None:
        signal.signal(number, signal.SIG_DFL)
        while True:
            time.sleep(1)

    def watch() -> None:
        while (number := os.read(reader, 1)[0]) not in numbers:
            pass
        remove_all()
        with suppress(OSError):
            os.write(2, (b"\n" if os.isatty(2) else b"") + f"{message}\n".encode())  # below any progress bar
        os._exit(128 + number)

    threading.Thread(target=watch, daemon=True).start()
    signal.set_wakeup_fd(writer)
    for number in numbers:
        signal.signal(number, stand_still)


@contextmanager
def interrupts_held() -> Iterator[None]:
    """Ctrl-C takes effect after the block. Inside the compiler it could be lost, or leave Numba unusable."""
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    held = []
    signal.signal(signal.SIGINT, lambda *arguments: held.append(arguments))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if held:
            handler(*held[0])
