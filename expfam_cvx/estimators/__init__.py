"""scikit-learn's support vector machines made exact, and any objective as an estimator."""

from expfam_cvx._support import lazy as _lazy

# The public names are listed in __init__.pyi, and load on first use.
__getattr__, __dir__, __all__ = _lazy.attach(__name__, __file__)
