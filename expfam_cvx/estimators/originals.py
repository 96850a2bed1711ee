"""scikit-learn's own support vector machines, whatever has been patched over their names."""

from typing import Any

import sklearn.svm


def _original(name: str) -> Any:
    """scikit-learn-intelex puts a subclass in its place, whose `fit` would never reach ours."""
    ancestors = getattr(sklearn.svm, name).__mro__
    return next(each for each in ancestors if each.__module__.startswith("sklearn."))


SVC, NuSVC, SVR, OneClassSVM = map(_original, ("SVC", "NuSVC", "SVR", "OneClassSVM"))
