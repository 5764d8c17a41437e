"""The memory and the cores that this process may use: the machine's, or less in a container."""

import functools
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_ROOT, _MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def _text(path: Path) -> str:
    """A control file's content. Sandboxes such as gVisor leave some files out, and other systems have none."""
    try:
        return path.read_text().strip()
    except OSError:
        return ""


def _groups(controller: str, root: Path, membership: Path) -> Iterator[Path]:
    """The folder of each control group above this process. Version 2 has one tree, version 1 one per controller."""
    for line in _text(membership).splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            path = Path(group.lstrip("/"))
            yield from (root / (controller if controllers else "") / part for part in (path, *path.parents))


def available_memory(root: Path = _ROOT, membership: Path = _MEMBERSHIP) -> int:
    """The bytes that this process can still take. File cache does not count as used."""
    import psutil

    rooms = [psutil.virtual_memory().available]
    for folder in _groups("memory", root, membership):
        if (limit := _text(folder / "memory.max") or _text(folder / "memory.limit_in_bytes")).isdecimal():
            usage = dict(line.split() for line in _text(folder / "memory.stat").splitlines())
            rooms.append(int(limit) - int(usage.get("anon", usage.get("total_rss")) or resident_memory()))
    return min(rooms)


def resident_memory() -> int:
    """The bytes that this process holds now."""
    return _process(os.getpid()).memory_info().rss


@functools.cache
def _process(number: int) -> Any:
    import psutil

    return psutil.Process(number)


@functools.cache
def _cpu_quotas(root: Path, membership: Path) -> list[int]:
    quotas = []
    for folder in _groups("cpu", root, membership):
        version_1 = [_text(folder / f"cpu.cfs_{name}_us") for name in ("quota", "period")]
        quota, period = _text(folder / "cpu.max").split() or version_1
        if quota.isdecimal() and period.isdecimal():
            quotas.append(math.ceil(int(quota) / int(period)))
    return quotas


def available_cores(root: Path = _ROOT, membership: Path = _MEMBERSHIP) -> int:
    """The cores that this process may run on or, if that is less, its quota of processor time rounded up."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([cores, *_cpu_quotas(root, membership)])
