"""A second Python process, for calls that leave memory behind. It leaves when it has grown or has nothing to do."""

import atexit
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from dirigram.runtime.limits import resident_memory

_MOST_BYTES = 205 * 10**6  # Python and the compiler begin at 175 MB
_IDLE_SECONDS = 2


def _serve() -> None:
    while resident_memory() < _MOST_BYTES:
        (idle := threading.Timer(_IDLE_SECONDS, os._exit, [0])).start()
        sys.stdin.buffer.peek()  # type: ignore[union-attr]
        idle.cancel()
        function, arguments = pickle.load(sys.stdin.buffer)
        pickle.dump(function(*arguments), sys.stdout.buffer)
        sys.stdout.buffer.flush()
    os._exit(0)


class HelperProcess:
    """Starts the process when a call needs it. One thread may call at a time."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        atexit.register(self._stop)
        if sys.platform != "win32":  # two processes on one pipe would take each other's results
            os.register_at_fork(after_in_child=lambda: setattr(self, "_process", None))

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """The result of `function(*arguments)`, or None if the process failed to give one."""
        for _ in range(2 if self._process else 1):  # one that was running may have left
            try:
                process = self._process = self._process or self._start()
                assert process.stdin and process.stdout
                process.stdin.write(pickle.dumps((function, arguments)))
                process.stdin.flush()
                return pickle.load(process.stdout)
            except (OSError, EOFError, pickle.PickleError):
                self._stop()
            except BaseException:
                self._stop()  # or the next call would get this one's result
                raise
        return None

    def _start(self) -> subprocess.Popen[bytes]:
        command = [sys.executable, "-P", "-c", f"from {__name__} import _serve; _serve()"]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
        pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
        return subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=nowhere, env=environment, start_new_session=True
        )

    def _stop(self) -> None:
        if self._process:
            with suppress(OSError), self._process:
                self._process.kill()
        self._process = None
