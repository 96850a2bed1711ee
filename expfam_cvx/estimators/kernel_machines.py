"""scikit-learn estimators over `solve`. Their defaults are those of SVC, SVR and OneClassSVM."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, OutlierMixin, RegressorMixin
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from expfam_cvx._support.arrays import Floats, Indices, Labels
from expfam_cvx._support.inputs import (
    arguments_of,
    as_matrix,
    as_weights,
    column_names,
    listing,
    refuse_times,
)
from expfam_cvx.analysis.quantities import squared_radius
from expfam_cvx.analysis.representer import follows_multipliers, is_expansion
from expfam_cvx.errors import InputError
from expfam_cvx.estimators.extra_rows import checked_extra
from expfam_cvx.kernels import RBF, Joint, Kernel, Linear
from expfam_cvx.kernels.kernel import KernelLike
from expfam_cvx.kernels.objects import OnObjects, on_objects
from expfam_cvx.objectives import (
    EpsilonTube,
    Objective,
    OneClass,
    SoftMargin,
    Writer,
    Written,
    is_trusted,
    name_of,
)
from expfam_cvx.problem import Problem, posed, with_columns
from expfam_cvx.problem.geometry import is_ball
from expfam_cvx.solution import Solution, predictor_of
from expfam_cvx.solvers.solving import solve


class _KernelEstimator(BaseEstimator):  # type: ignore[misc]
    """Nested parameters of immutable objectives and kernels, and the call to `solve`."""

    _defaults: ClassVar[dict[str, Any]]
    solution_: Solution
    # Under metadata routing no `set_fit_request` is needed, since nothing else could be meant.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"extra": True}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters. `deep` adds those of the objective and kernel, such as `objective__C`."""
        params = super().get_params(deep=False)
        for part in self._defaults if deep else ():
            params |= _parameters(self._part(part), part)
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters. A nested one replaces its objective or kernel with a changed copy."""
        nested = [key for key in params if key.partition("__")[0] in self._defaults and "__" in key]
        super().set_params(**{key: value for key, value in params.items() if key not in nested})
        for key in sorted(nested, key=lambda key: key.count("__")):  # a term before its parameters
            part = key.partition("__")[0]
            path = _path(self._part(part), key)
            setattr(self, part, _replaced(self._part(part), path, params[key]))
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = getattr(self.kernel, "is_precomputed", False)
        tags.input_tags.sparse = True
        return tags

    @property
    def coef_(self) -> Floats:
        """The weights of the features, for the linear kernel."""
        self._require_own_function("coef_")
        theta = self.solution_.theta
        if theta is None or self.solution_.problem.kernel != Linear():
            raise AttributeError("coef_ exists only for kernel=Linear(). See solution_.theta.")
        code = posed(self.solution_.problem).layout.mixing
        return self._as_rows(theta if theta.ndim == 1 else theta @ code.T)

    @property
    def dual_coef_(self) -> Floats:
        """The coefficients of `support_vectors_` in the decision function."""
        self._require_own_rows("dual_coef_")
        problem = self.solution_.problem
        if not is_expansion(self.solution_):
            raise AttributeError(
                f"There is no dual_coef_: the weights that {problem.objective!r} chose are no "
                "combination of the training rows, or none that float64 can hold. Use coef_, or "
                "for another kernel than Linear(), solution_.theta."
            )
        alpha = self.solution_.primal_alpha[self.support_]
        code = posed(problem).layout.mixing
        is_coded = alpha.ndim == 2 and problem.coding is not None
        return self._as_rows(alpha @ code @ code.T if is_coded else alpha)

    @property
    def support_(self) -> Indices:
        """The rows of the kernel expansion. In a statement they need not have a multiplier."""
        self._require_own_rows("support_")
        alpha = self.solution_.primal_alpha
        if follows_multipliers(self.solution_.problem):
            return self.solution_.support
        return np.flatnonzero(alpha.reshape(len(alpha), -1).any(axis=1))

    @property
    def support_vectors_(self) -> Floats:
        """Those rows of X. As in SVC, there are none if a kernel function was given objects."""
        self._require_own_rows("support_vectors_")
        problem = self.solution_.problem
        is_table = not isinstance(problem.kernel, OnObjects)
        return problem.X[self.support_] if is_table else np.empty((0, 0))

    @property
    def intercept_(self) -> Floats:
        """The constant of the decision function."""
        self._require_own_function("intercept_")
        return self._as_scores(np.array([self._level()])).ravel()

    def _level(self) -> Floats | float:
        return self.solution_.intercept

    def _require_own_function(self, attribute: str) -> None:
        """Refuse to describe the model's own function as if it were all that is predicted."""
        check_is_fitted(self)
        problem = self.solution_.problem
        loss = posed(problem).loss
        if loss.has_decision or (loss.is_extended and loss.why_no_scores):
            raise AttributeError(
                f"There is no {attribute}: {name_of(problem.objective)} does not predict with its "
                "model's function alone. See solution_, with its variables and functions."
            )

    def _require_own_rows(self, attribute: str) -> None:
        self._require_own_function(attribute)
        problem = self.solution_.problem
        if posed(problem).loss.sample.grown_from is not None:
            raise AttributeError(
                f"There is no {attribute}: {name_of(problem.objective)} uses at(Z), so its "
                "expansion is not over the training rows alone. See the points and alpha of "
                "solution_.functions[0]."
            )

    def _part(self, name: str) -> Any:
        return self._defaults[name] if getattr(self, name) is None else getattr(self, name)

    def _require_suitable(self, objective: object) -> None:
        if not isinstance(objective, Objective):
            return
        if objective.regression and not isinstance(self, KernelRegressor):
            raise InputError(f"{objective!r} is a regression. Use KernelRegressor.")
        other = KernelClassifier if objective.labelled else KernelNoveltyDetector
        if not objective.regression and not isinstance(self, other):
            raise InputError(f"{objective!r} is an objective for {other.__name__}.")

    def _objective(self) -> Objective | Writer:
        return self._part("objective")

    def _check_kind(self, problem: Problem) -> None:
        """A function shows its kind only once it has data."""
        self._require_suitable(problem.objective)

    def _solve(self, X: Any, y: Labels | None, extra: Any, **options: Any) -> None:
        kernel = self._part("kernel")
        is_table = on_objects(kernel, X) is None
        X = as_matrix("X", X) if is_table else X
        if is_table and isinstance(kernel, Kernel):  # SVC's gamma="scale" ignores the weights
            kernel = kernel.resolved(X, np.ones(len(X)))
        extra = checked_extra(extra, len(X))
        problem = Problem(self._objective(), X, y, kernel=kernel, extra=extra, **options)
        if is_table and self._headings:
            problem = with_columns(problem, None, self._headings)
        self._check_kind(problem)
        self.solution_ = solve(
            problem, form=self.form, solver=self.solver, time_limit=self.time_limit
        )

    def _as_rows(self, values: Floats) -> Floats:
        """Coefficients of the solution's scores, as a row for each of the estimator's."""
        return np.atleast_2d(self._as_scores(values).T)

    def _as_scores(self, values: Floats) -> Floats:
        """The solution's scores in scikit-learn's convention."""
        return values

    def _checked(self, X: Any) -> Any:
        check_is_fitted(self)
        if isinstance(self.solution_.problem.kernel, OnObjects):
            return X
        refuse_times("X", X)
        names = self._headings
        given = column_names(X)
        rows = validate_data(self, X, accept_sparse="csr", reset=False)
        if names and given and given != names:  # scikit-learn checks only names that are text
            raise InputError(f"X has the columns {listing(given)}, not {listing(names)} in order.")
        return rows

    def _training_data(self, X: Any, *y: Any) -> Any:
        """X, or X and y, as scikit-learn checks them. A function's objects go as they are."""
        self._headings = column_names(X)
        if on_objects(self.kernel, X) is None:
            refuse_times("X", X)
            return validate_data(self, X, *y, accept_sparse="csr")
        return (X, validate_data(self, y=y[0])) if y else X


def _has_probabilities(estimator: _KernelEstimator) -> bool:
    """scikit-learn asks this before `fit` too, when there is only the objective to go by."""
    if hasattr(estimator, "solution_") and not is_trusted(estimator.solution_.problem.objective):
        return predictor_of(estimator.solution_).is_likelihood  # a user's structure is only a claim
    structure = getattr(estimator._part("objective"), "structure", lambda _: None)(1)
    return structure is not None and structure.entropy


@dataclass(repr=False, eq=False)
class KernelClassifier(ClassifierMixin, _KernelEstimator):  # type: ignore[misc]
    """A classifier with any objective that takes labels. With no arguments it is the exact SVC().

    Args:
        objective: by default `SoftMargin(C=1)`.
        kernel: by default `RBF(gamma="scale")`.
        fit_intercept: add an unpenalised intercept.
        class_weight: "balanced", or a weight for each class. It multiplies `sample_weight`.
        coding: as in `Problem`.
        form, solver, time_limit: as in `solve`.
    """

    _defaults: ClassVar[dict[str, Any]] = {"objective": SoftMargin(), "kernel": RBF()}

    objective: Objective | Writer | None = None
    kernel: KernelLike | Joint | None = None
    fit_intercept: bool = True
    _: KW_ONLY
    class_weight: Any = None
    coding: Any = None
    form: str | None = None
    solver: str | None = None
    time_limit: float | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, extra: Any = None) -> Self:
        """Solve the problem, and keep the answer as `solution_`. `extra` is as in `Problem`."""
        self._require_suitable(self.objective)
        X, y = self._training_data(X, y)
        check_classification_targets(y)
        weights = as_weights(sample_weight, len(y)) * compute_sample_weight(self.class_weight, y)
        self._solve(
            X, y, extra, sample_weight=weights, intercept=self.fit_intercept, coding=self.coding
        )
        self.classes_ = np.unique(y[weights > 0])
        return self

    def decision_function(self, X: Any) -> Floats:
        """A score for each class; of two classes, the second's lead over the first."""
        X = self._checked(X)
        return self._as_scores(self.solution_.decision_function(X))

    def predict(self, X: Any) -> Labels:
        """The best class of each row."""
        X = self._checked(X)
        return self.solution_.predict(X).astype(self.classes_.dtype)

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        """p(y | x), with a column for each of `classes_`."""
        X = self._checked(X)
        return self.solution_.predict_proba(X)

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Any) -> Floats:
        """log p(y | x), which stays finite where the probability underflows."""
        X = self._checked(X)
        return predictor_of(self.solution_).predict_log_proba(X)

    def _as_scores(self, values: Floats) -> Floats:
        return values[:, 1] - values[:, 0] if values.shape[1:] == (2,) else values


@dataclass(repr=False, eq=False)
class KernelRegressor(RegressorMixin, _KernelEstimator):  # type: ignore[misc]
    """A regression with any objective that takes targets. With no arguments it is the exact SVR().

    Args:
        objective: by default `EpsilonTube(C=1, epsilon=0.1)`.
        kernel: by default `RBF(gamma="scale")`.
        fit_intercept: add an unpenalised intercept.
        form, solver, time_limit: as in `solve`.
    """

    _defaults: ClassVar[dict[str, Any]] = {"objective": EpsilonTube(), "kernel": RBF()}

    objective: Objective | Writer | None = None
    kernel: KernelLike | None = None
    fit_intercept: bool = True
    _: KW_ONLY
    form: str | None = None
    solver: str | None = None
    time_limit: float | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, extra: Any = None) -> Self:
        """Solve the problem, and keep the answer as `solution_`. `extra` is as in `Problem`."""
        self._require_suitable(self.objective)
        X, y = self._training_data(X, y)
        self._solve(X, y, extra, sample_weight=sample_weight, intercept=self.fit_intercept)
        return self

    def predict(self, X: Any) -> Floats:
        """f at each row, or else the statement's `decision=`."""
        X = self._checked(X)
        return self.solution_.predict(X)

    def _objective(self) -> Objective | Writer:
        """A function is read as a regression, so that no complaint is about class labels."""
        given = super()._objective()
        is_function = callable(given) and not isinstance(given, Objective | type)
        return Written(given, regression=True) if is_function else given  # type: ignore[arg-type]

    def _check_kind(self, problem: Problem) -> None:
        is_function = problem.objective is not self._part("objective")
        if is_function and not posed(problem).statement_loss.canonical.reads("targets"):
            raise InputError(
                f"{problem.objective!r} never reads model.targets, so it is no regression. Use "
                "KernelClassifier or KernelNoveltyDetector, or a class with regression = True."
            )


@dataclass(repr=False, eq=False)
class KernelNoveltyDetector(OutlierMixin, _KernelEstimator):  # type: ignore[misc]
    """A novelty detector. With no arguments it is the exact OneClassSVM().

    Args:
        objective: by default `OneClass(nu=0.5)`.
        kernel: by default `RBF(gamma="scale")`.
        form, solver, time_limit: as in `solve`.
    """

    _defaults: ClassVar[dict[str, Any]] = {"objective": OneClass(), "kernel": RBF()}

    objective: Objective | Writer | None = None
    kernel: KernelLike | None = None
    _: KW_ONLY
    form: str | None = None
    solver: str | None = None
    time_limit: float | None = None

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, extra: Any = None) -> Self:
        """Solve the problem, and keep the answer as `solution_`. y is ignored."""
        self._require_suitable(self.objective)
        self._solve(self._training_data(X), None, extra, sample_weight=sample_weight)
        return self

    @property
    def offset_(self) -> Floats:
        """`score_samples` less `decision_function`. A `decision=` has its own threshold in it."""
        check_is_fitted(self)
        return np.zeros(1) if posed(self.solution_.problem).loss.has_decision else -self.intercept_

    def decision_function(self, X: Any) -> Floats:
        """The solution's, which is negative for a novel point; for `OneClass`, times nu W."""
        X = self._checked(X)
        return self._as_scores(self.solution_.decision_function(X))

    def score_samples(self, X: Any) -> Floats:
        """f, on the scale of `decision_function`; for a ball, minus the squared distance."""
        return self.decision_function(X) + self.offset_

    def predict(self, X: Any) -> Labels:
        """+1 for a normal point, which includes the boundary, and -1 for a novel one."""
        X = self._checked(X)
        return self.solution_.predict(X)

    def _level(self) -> float:
        solution = self.solution_
        return squared_radius(solution) if is_ball(solution.problem) else -(solution.rho or 0.0)

    def _as_scores(self, values: Floats) -> Floats:
        """LIBSVM's scale is the one on which a multiplier's cap is its row's weight."""
        cap = posed(self.solution_.problem).loss.unit_cap
        return values / cap if np.isfinite(cap) and not is_ball(self.solution_.problem) else values


def _parameters(record: Any, prefix: str) -> dict[str, Any]:
    """The fields of a dataclass and of those inside it, under scikit-learn's nested names."""
    found: dict[str, Any] = {}
    for name, value in arguments_of(record).items():
        key = f"{prefix}__{name}"
        found |= {key: value} | _parameters(value, key)
    return found


def _path(record: Any, key: str) -> list[str]:
    """The fields that lead to `key`. `kernel__gamma` finds the one term of a sum that has it."""
    part, _, name = key.partition("__")
    known = list(_parameters(record, part))
    matches = [key] if key in known else [other for other in known if other.endswith(f"__{name}")]
    if len(matches) != 1:
        raise InputError(
            f"{'Ambiguous' if matches else 'Invalid'} parameter {key!r} for {record!r}. "
            f"It has {listing(matches or known) or 'no parameters'}."
        )
    return matches[0].split("__")[1:]


def _replaced(record: Any, path: list[str], value: Any) -> Any:
    if not path:
        return value
    return replace(record, **{path[0]: _replaced(getattr(record, path[0]), path[1:], value)})
