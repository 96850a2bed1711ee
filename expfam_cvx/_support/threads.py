"""Use every core for tiles of work, with BLAS kept to one thread inside each."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")


@contextmanager
def blas_threads(count: int) -> Iterator[None]:
    """Limit BLAS. NumPy and SciPy each bring their own, whose idle threads spin and collide."""
    with _blas().limit(limits=min(count, n_threads())):
        yield


@cache
def n_threads() -> int:
    """As many as BLAS was given, so that OMP_NUM_THREADS and joblib's limits hold for us too."""
    return max((library["num_threads"] for library in _blas().info()), default=os.cpu_count() or 1)


def in_parallel(work: Callable[[Item], object], items: Sequence[Item]) -> None:
    """Call `work` on each item. This thread works too, so Ctrl-C waits for one item at most."""
    waiting = deque(items)

    def drain() -> None:
        while True:
            try:
                item = waiting.popleft()
            except IndexError:
                return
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
    return ThreadPoolExecutor(max(n_threads() - 1, 1))
