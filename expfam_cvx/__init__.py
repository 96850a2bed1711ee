"""Kernel methods as exponential families: stated in cvxpy, solved exactly, with a proof."""

import lazy_loader

# The public names are listed in __init__.pyi. They load on first use, so --help is instant.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
