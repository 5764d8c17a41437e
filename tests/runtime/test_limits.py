"""A container's limits, on mocks of the files of both versions of control groups."""

import os

import pytest

from dirigram.runtime import limits


@pytest.fixture
def groups(tmp_path):
    def make(membership, files):
        for name, content in (files | {"membership": membership}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(content + "\n")
        return tmp_path, tmp_path / "membership"

    return make


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": "512000", "a/memory.stat": "anon 12000\nfile 400000"}),
        ("0::/", {"memory.max": "512000", "memory.stat": "anon 12000"}),
        ("5:cpu:/x\n4:memory:/", {"memory/memory.limit_in_bytes": "512000", "memory/memory.stat": "total_rss 12000"}),
        ("0::/", {"memory.max": "507000"}),
        ("4:memory:/elsewhere", {"memory/memory.limit_in_bytes": "507000"}),
    ],
)
def test_memory(groups, membership, files, monkeypatch):
    monkeypatch.setattr(limits, "resident_memory", lambda: 7000)
    assert limits.available_memory(*groups(membership, files)) == 500_000


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "10000 100000"}, 1),
        ("0::/", {"cpu.max": "9900000 100000"}, 64),
        ("3:cpu,cpuacct:/x", {"cpu/cpu.cfs_quota_us": "200000", "cpu/cpu.cfs_period_us": "100000"}, 2),
        ("3:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
        ("", {}, 64),
    ],
)
def test_cores(groups, membership, files, cores, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: range(64), raising=False)
    assert limits.available_cores(*groups(membership, files)) == cores
