"""How `solve` takes the place of LIBSVM inside scikit-learn's own classes.

Our estimators inherit the parameters, the checks of input and the tags, and so follow whichever
version is installed. They replace the private methods through which scikit-learn calls LIBSVM, each
of which has a dense and a sparse twin, and they set the private attributes that those would.

No other module uses a private name of scikit-learn. A new version may rename any, which is why
pyproject.toml bounds it, and the tests then fail.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
import sklearn.svm
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning

from expfam_cvx._support.arrays import Floats, Indices, Labels
from expfam_cvx._support.inputs import as_vector
from expfam_cvx._support.limits import within_memory
from expfam_cvx._support.sparse import dense
from expfam_cvx._support.warning import warn
from expfam_cvx.errors import InputError
from expfam_cvx.estimators.platt import coupled
from expfam_cvx.kernels import RBF, Constant, Kernel, Linear, Polynomial, Precomputed, Sigmoid
from expfam_cvx.kernels.kernel import checked_output
from expfam_cvx.solution import Solution


def original(name: str) -> Any:
    """A class of `sklearn.svm`, whatever has been patched over its name.

    scikit-learn-intelex puts a subclass in its place, whose `fit` would never reach ours.
    """
    ancestors = getattr(sklearn.svm, name).__mro__
    return next(each for each in ancestors if each.__module__.startswith("sklearn."))


class Machine(NamedTuple):
    """One solved problem. Its scores and multipliers, times `factor`, are on LIBSVM's scale."""

    solution: Solution
    n_passes: int
    factor: float = 1


class Support(NamedTuple):
    """The support vectors, as LIBSVM lays them out: a class at a time."""

    rows: Indices
    dual_coef: Floats
    """A column for each, with its coefficient against each other class."""
    counts: Sequence[int]
    """How many each class has."""


class DropIn(BaseEstimator):  # type: ignore[misc]
    """What the four classes share. Signs are LIBSVM's: scikit-learn turns them for two classes."""

    solutions_: Sequence[Solution]

    # What a subclass provides.

    def _train(
        self, X: Any, y: Floats, weights: Floats, seed: int
    ) -> tuple[list[Machine], Support]:
        """Solve under `self._kernel`, and set `solutions_`."""
        raise NotImplementedError

    def _decisions(self, X: Any) -> Floats:
        """A column for each machine."""
        raise NotImplementedError

    def _predictions(self, X: Any) -> Any:
        raise NotImplementedError

    def _level(self, solution: Solution) -> Any:
        """The constant of a machine's decision function."""
        return solution.intercept

    # What scikit-learn calls.

    def _dense_fit(
        self, X: Any, y: Floats, sample_weight: Floats, *_: object, random_seed: int
    ) -> None:
        weights = np.ones(len(y))
        if len(sample_weight):  # LIBSVM drops a row of negative weight
            weights = np.maximum(as_vector("sample_weight", sample_weight), 0)
        if not weights.any():
            raise InputError("Invalid input - all samples have zero or negative weights.")
        if callable(self.kernel):
            self._points = X
        self._kernel = self._own_kernel()
        self._keep_sigmoids([])
        X = self._compute_kernel(X)
        with within_memory("The solve"):
            machines, support = self._train(X, y, weights, random_seed)
        self._keep_support(X, support)
        solutions, passes, factors = zip(*machines, strict=True)
        self._factors = np.array(factors)
        self._num_iter = np.maximum(passes, 1).astype(np.int32)
        self.intercept_ = self._factors * [self._level(solution) for solution in solutions]
        thetas = [solution.theta for solution in solutions if solution.theta is not None]
        is_explicit = len(thetas) == len(solutions)
        self._thetas = self._factors * np.column_stack(thetas) if is_explicit else None
        self.fit_status_ = int(not _all_certified(solutions))

    _sparse_fit = _dense_fit

    def _dense_decision_function(self, X: Any) -> Floats:
        return self._decisions(X)

    _sparse_decision_function = _dense_decision_function

    def _dense_predict(self, X: Any) -> Any:
        return self._predictions(self._compute_kernel(X))

    _sparse_predict = _dense_predict

    def _compute_kernel(self, X: Any) -> Any:
        """A function gets the points as they are, all at once, and is then a precomputed kernel."""
        if not callable(self.kernel):
            return X
        values = self.kernel(X, self._points)
        return checked_output("The kernel function", values, _count(X), _count(self._points))

    def _get_coef(self) -> Any:
        """theta itself, since the sum over the support vectors may cancel."""
        assert self._thetas is not None
        coef = self._thetas.T * (-1 if len(getattr(self, "classes_", ())) == 2 else 1)
        return _as_sparse(coef) if self._sparse else coef

    # Between scikit-learn's attributes and our terms.

    def _columns(self) -> tuple[str, ...] | None:
        """The names that `fit` saw, by which a solution matches columns once it is saved."""
        names = tuple(getattr(self, "feature_names_in_", ()))
        return names if names and not self._kernel.is_precomputed else None

    def _own_kernel(self) -> Kernel:
        if callable(self.kernel) or self.kernel == "precomputed":
            return Precomputed()
        if self.kernel == "linear":
            return Linear()
        gamma = float(self._gamma)
        if not np.isfinite(gamma):
            raise InputError('X is too large for gamma="scale" to be computed. Rescale it.')
        if gamma == 0 or (self.kernel == "poly" and self.degree == 0):
            levels = {"rbf": 1, "poly": self.coef0**self.degree, "sigmoid": np.tanh(self.coef0)}
            return Constant(levels[self.kernel])
        if self.kernel == "poly":
            return Polynomial(self.degree, gamma, self.coef0)
        return RBF(gamma) if self.kernel == "rbf" else Sigmoid(gamma, self.coef0)

    def _keep_support(self, X: Any, support: Support) -> None:
        self.support_ = support.rows.astype(np.int32)
        self._n_support = np.array(support.counts, dtype=np.int32)
        self.support_vectors_ = np.empty((0, 0)) if self._kernel.is_precomputed else X[support.rows]
        self.dual_coef_ = support.dual_coef
        if self._sparse:
            self.support_vectors_ = _as_sparse(self.support_vectors_)
            self.dual_coef_ = _as_sparse(support.dual_coef)

    def _keep_sigmoids(self, sigmoids: Sequence[tuple[float, float]]) -> None:
        """Platt's A and B for each machine, or none without `probability`."""
        self._probA, self._probB = np.reshape(sigmoids, (-1, 2)).T.copy()


class ClassifierDropIn(DropIn):
    """What classifiers need besides: probabilities, and the fit before its signs were turned."""

    classes_: Labels

    def _dense_predict_proba(self, X: Any) -> Floats:
        decisions = self._decisions(self._compute_kernel(X))
        return coupled(self._probA * decisions + self._probB, len(self.classes_))

    _sparse_predict_proba = _dense_predict_proba

    def _kept_support(self) -> Support:
        rows = self.support_.astype(np.intp)
        return Support(rows, dense(self._dual_coef_), self._n_support.tolist())

    def _kept_intercepts(self) -> Floats:
        return self._intercept_


def _all_certified(solutions: Sequence[Solution]) -> bool:
    """Warns if they are not."""
    errors = [s.certificate.error for s in solutions if s.certificate.status != "certified"]
    if errors:
        which = "The answer is"
        if len(solutions) > 1:
            which = f"For {len(errors)} of {len(solutions)} pairs of classes, the answer is"
        warn(
            f"{which} not certified: the relative gap is proved only to {max(errors):.1e}. "
            "Standardise X if it is not, or regularise more, with a lower C or a larger nu.",
            ConvergenceWarning,
        )
    return not errors


def _count(points: Any) -> int:
    return points.shape[0] if hasattr(points, "shape") else len(points)


def _as_sparse(values: Any) -> Any:
    wants_array = sklearn.get_config().get("sparse_interface") == "sparray"
    return (scipy.sparse.csr_array if wants_array else scipy.sparse.csr_matrix)(values)
