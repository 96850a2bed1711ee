"""Run jobs in joblib's workers, except those that hold code of the user's.

A worker imports a module for itself, and keeps it from one call to the next. A statement, a kernel
or an `error=` could so read other globals there than here, and give other numbers.
"""

import io
import pickle
import sys
from collections.abc import Callable, Sequence
from typing import Any

LIBRARIES = sys.stdlib_module_names | {"expfam_cvx", "numpy", "scipy", "cvxpy"}
"""Their code is the same in every process."""


def run_jobs(
    function: Callable[..., Any], calls: Sequence[tuple[Any, ...]], n_jobs: int | None
) -> list[Any]:
    """What `function` gives for the arguments of each of the `calls`, in order."""
    from joblib import Parallel, delayed, effective_n_jobs  # slow to import

    jobs = [delayed(function)(*arguments) for arguments in calls]
    is_parallel = effective_n_jobs(n_jobs) > 1
    sent = {at: job for at, job in enumerate(jobs) if is_parallel and _holds_only_libraries(job)}
    found = dict(zip(sent, Parallel(n_jobs=n_jobs)(sent.values()), strict=True)) if sent else {}
    # The rest are called directly, since Dask would send them away even under n_jobs=1.
    return [found[at] if at in found else function(*call) for at, call in enumerate(calls)]


def _holds_only_libraries(job: Any) -> bool:
    """Pickling meets all that a worker would be sent. The callback spares it copying arrays."""
    try:
        _LibraryPickler(io.BytesIO(), protocol=5, buffer_callback=lambda _: None).dump(job)
    except (pickle.PicklingError, AttributeError, TypeError):  # pickle refuses with all three
        return False
    return True


class _LibraryPickler(pickle.Pickler):
    def reducer_override(self, part: Any) -> Any:
        """An object of a user's class is caught too, since its class is a part of it."""
        module = getattr(part, "__module__", None) if callable(part) else None
        if module and module.partition(".")[0] not in LIBRARIES:
            raise pickle.PicklingError(module)
        return NotImplemented
