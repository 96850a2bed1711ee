"""Use every core for tiles of work, with BLAS kept to one thread inside each."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from expfam_cvx._support.clock import checkpoint

Item = TypeVar("Item")


_control = threading.RLock()
_limits: list[int] = []
"""While BLAS is limited, the threads that the host gave it, and then each nested limit."""


@contextmanager
def blas_threads(count: int) -> Iterator[None]:
    """Limit BLAS. NumPy and SciPy each bring their own, whose idle threads spin and collide.

    The limit is the whole process's, so only one thread at a time sets it. A second would take the
    first one's limit for the host's, and restore that.
    """
    if _limits[-1:] == [count] or not _control.acquire(blocking=False):
        yield
        return
    depth = len(_limits)
    try:
        given = n_threads()
        _limits.extend([given, min(count, given)])
        # Set directly, the limit would belong to this thread for good, and no other could set one.
        with _blas().limit(limits=_limits[-1]):
            yield
    finally:
        del _limits[depth:]
        _control.release()


def n_threads() -> int:
    """As many as the host gives BLAS, so that OMP_NUM_THREADS and joblib's limits hold for us."""
    if counts := _limits[:1] or [library.num_threads for library in _blas().lib_controllers]:
        return max(counts)
    asked = os.environ.get("OMP_NUM_THREADS", "")  # Apple's Accelerate cannot be asked
    return max(int(asked), 1) if asked.isdecimal() else os.cpu_count() or 1


def in_parallel(work: Callable[[Item], object], items: Sequence[Item]) -> None:
    """Call `work` on each item. This thread works too, so Ctrl-C waits for one item at most."""
    waiting = deque(items)

    def drain() -> None:
        while True:
            try:
                item = waiting.popleft()
            except IndexError:
                return
            checkpoint()
            work(item)

    n_helpers = min(n_threads(), len(items)) - 1
    with blas_threads(1):
        helpers = [_pool(os.getpid()).submit(drain) for _ in range(n_helpers)]
        try:
            drain()
        finally:
            waiting.clear()
            for helper in helpers:
                if not helper.cancel():  # one that never began may be queued behind this thread
                    helper.result()


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401 (loads SciPy's BLAS, so that the controller finds it)

    return ThreadpoolController().select(user_api="blas")


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(os.cpu_count())
