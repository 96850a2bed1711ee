"""Memory caps, and a cache of compiled code that cannot be trusted or written."""

import errno
import subprocess
import sys

import numpy as np
import pytest
from numba.core.caching import IndexDataCacheFile

import expfam_cvx as ef
from expfam_cvx._support import limits

linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces these caps")


@linux
@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/", {"memory.max": 2**28}),
        ("0::/hub/ann", {"hub/ann/memory.max": "max", "hub/memory.max": 2**28}),
        ("5:cpu:/a\n4:memory:/docker/1f", {"memory/memory.limit_in_bytes": 2**28}),
        ("4:memory:/a\n0::/", {"memory/a/memory.limit_in_bytes": 2**28, "memory.max": 2**29}),
    ],
)
def test_a_containers_cap_is_the_limit(tmp_path, monkeypatch, membership, files):
    for name, text in {"self": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    caps = limits._cgroup_caps(tmp_path / "self", tmp_path)
    monkeypatch.setattr(limits, "_cgroup_caps", lambda *_: caps)
    assert limits.allowance() == 2**27
    with pytest.raises(ef.TooLargeError, match="half of the 256 MB that this container allows"):
        ef.Problem(ef.OneClass(), [[1.0]] * 5000, kernel=lambda A, B: A @ B.T)


@linux
@pytest.mark.parametrize("kind", ["RLIMIT_AS", "RLIMIT_DATA"])
def test_ulimit_is_the_limit(kind):
    script = f"""
import resource
from expfam_cvx._support.limits import require_memory
resource.setrlimit(resource.{kind}, (2**30, 2**30))
require_memory(2**27, "A little", "")
require_memory(2**29, "Half", "")
"""
    said = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert "TooLargeError: Half needs about 512 MB" in said
    assert "ulimit leaves" in said


def test_running_out_of_memory_is_a_refusal_too():
    def greedy(*arguments):
        raise MemoryError

    with pytest.raises(ef.TooLargeError, match="Setting up the problem ran out of memory"):
        ef.Problem(ef.OneClass(), [[1.0]], kernel=greedy)
    with pytest.raises(ef.TooLargeError, match="The solve ran out of memory"):
        ef.solve(ef.Problem(ef.OneClass(), [[1.0]]), callback=greedy)
    with pytest.raises(ef.TooLargeError, match="1,000,000 x 1,000,000 Gram matrix"):
        ef.RBF(1)(np.ones((10**6, 1)))


@pytest.fixture
def compiled(tmp_path, monkeypatch):
    """As a new process would: a function's value, and whether it came from the cache."""
    head = "from expfam_cvx._support.jit import jit\n"
    (tmp_path / "outer.py").write_text(
        f"{head}from inner import SHIFT, helper\n@jit\ndef f(x):\n    return helper(x) + SHIFT\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def run(factor=2, shift=0):
        (tmp_path / "shift.py").write_text(f"SHIFT = {shift}\n")
        (tmp_path / "inner.py").write_text(
            f"{head}from shift import SHIFT\n@jit\ndef helper(x):\n    return {factor} * x\n"
        )
        try:
            function = __import__("outer").f
            return function(1), bool(function.stats.cache_hits)
        finally:
            for name in ("outer", "inner", "shift"):
                sys.modules.pop(name, None)

    return run


def test_the_cache_follows_helpers_and_constants_in_other_files(compiled):
    assert [compiled(), compiled()] == [(2, False), (2, True)]
    assert compiled(factor=3) == (3, False)
    assert compiled(factor=3, shift=10) == (13, False)


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-9], lambda data: b"?!"])
def test_a_damaged_cache_is_replaced(compiled, tmp_path, suffix, damage):
    compiled()
    for file in tmp_path.rglob(f"*.{suffix}"):
        file.write_bytes(damage(file.read_bytes()))
    assert [compiled(), compiled()] == [(2, False), (2, True)]


def test_a_full_disk_neither_stops_a_call_nor_leaves_stale_code(compiled, tmp_path, monkeypatch):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    compiled()
    outer = tmp_path / "outer.py"
    outer.write_text(outer.read_text().replace("+ SHIFT", "+ SHIFT + 5"))
    with monkeypatch.context() as patch:
        patch.setattr(IndexDataCacheFile, "_save_data", full)
        assert compiled() == (7, False)
    assert compiled() == (7, False)
