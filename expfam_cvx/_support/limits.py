"""Refuse what cannot fit, before it is allocated."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import psutil

from expfam_cvx.errors import TooLargeError

GIGABYTE = 2**30
NEGLIGIBLE = 2**20
"""So few bytes take less time to allocate than to ask about."""


def allowance() -> float:
    """The bytes that one request may take: half of the memory, to leave room for the rest."""
    return min(_caps())[0] / 2


def require_memory(n_bytes: float, what: str, way_out: str) -> None:
    """Raise `TooLargeError` unless `n_bytes` fit."""
    if n_bytes > NEGLIGIBLE and n_bytes > allowance():
        total, owner = min(_caps())
        raise TooLargeError(
            f"{what} needs about {_size(n_bytes)}, more than half of the {_size(total)} that "
            f"{owner}. {way_out}"
        )


@contextmanager
def within_memory(what: str) -> Iterator[None]:
    """Under a cap, requests that each fit can together run out. Say so as `TooLargeError`."""
    try:
        yield
    except MemoryError as error:
        raise TooLargeError(
            f"{what} ran out of memory. {str(error) or 'An allocation failed'}. "
            "Use fewer points or features."
        ) from error


def _size(n_bytes: float) -> str:
    if n_bytes < GIGABYTE:
        return f"{n_bytes / 2**20:,.0f} MB"
    gigabytes = n_bytes / GIGABYTE
    return f"{gigabytes:.1f} GB" if gigabytes < 10 else f"{gigabytes:,.0f} GB"


def _caps() -> Iterator[tuple[int, str]]:
    """Each bound on this process's memory, and whose it is."""
    yield _installed(), "this machine has"
    if sys.platform == "linux":  # no other system enforces these
        import resource

        for cap in _cgroup_caps(Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")):
            yield cap, "this container allows"
        # These count address space, of which the libraries alone take hundreds of megabytes.
        for kind, used in ((resource.RLIMIT_AS, "vms"), (resource.RLIMIT_DATA, "data")):
            cap = resource.getrlimit(kind)[0]
            if cap != resource.RLIM_INFINITY:
                yield max(cap - getattr(psutil.Process().memory_info(), used), 0), "ulimit leaves"


@cache
def _installed() -> int:
    return psutil.virtual_memory().total


@cache
def _cgroup_caps(membership: Path, mount: Path) -> list[int]:
    """The limits of this process's control group and of all above it, in versions 2 and 1."""
    files = []
    with suppress(OSError):
        for line in membership.read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            group = Path(name.lstrip("/"))
            for folder in (group, *group.parents):
                if not controllers:
                    files.append(mount / folder / "memory.max")
                elif "memory" in controllers.split(","):
                    files.append(mount / "memory" / folder / "memory.limit_in_bytes")
    caps = []
    for file in files:
        with suppress(OSError, ValueError):  # a container sees only some, and "max" is no limit
            caps.append(int(file.read_text()))
    return caps
