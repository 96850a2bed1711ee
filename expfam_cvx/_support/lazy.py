"""Public names that load on first use, in one thread at a time."""

import threading
from collections.abc import Callable
from typing import Any

import lazy_loader

loading = threading.RLock()
"""Python locks a module before its package, and a package's __init__ then asks for that module.

So two threads that enter one package by different modules can each wait for the other.
"""


def attach(package: str, file: str) -> tuple[Callable[[str], Any], Callable[[], Any], list[str]]:
    """A package's `__getattr__`, `__dir__` and `__all__`, from the names in its __init__.pyi."""
    load, listed, names = lazy_loader.attach_stub(package, file)

    def load_in_turn(name: str) -> Any:
        if name not in names:  # the import system asks too, and may hold a module's lock
            return load(name)
        with loading:
            return load(name)

    return load_in_turn, listed, names
