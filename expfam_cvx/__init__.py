"""Kernel methods as exponential families: stated in cvxpy, solved exactly, with a proof."""

from expfam_cvx._support import lazy as _lazy

# The public names are listed in __init__.pyi. They load on first use, so --help is instant.
__getattr__, __dir__, __all__ = _lazy.attach(__name__, __file__)
