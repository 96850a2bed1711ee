"""Linear regression: the conditional family t ~ N(<phi(x), theta>, noise), under a normal prior."""

from dataclasses import dataclass
from typing import Any, Literal

import cvxpy as cp
import numpy as np

from expfam_cvx._support.arrays import Floats, frozen
from expfam_cvx._support.display import Tabular
from expfam_cvx._support.inputs import as_vector, check_number
from expfam_cvx.certificate import Certificate, proved
from expfam_cvx.errors import InputError
from expfam_cvx.kernels import Kernel, Linear
from expfam_cvx.problem import Problem
from expfam_cvx.problem.conventions import to_rows
from expfam_cvx.solution import prepared
from expfam_cvx.topics.data import unlabelled
from expfam_cvx.topics.ridge import Dual, Primal
from expfam_cvx.topics.smooth import minimise


@dataclass(frozen=True, eq=False, repr=False)
class Regression(Tabular):
    """f(x) = <phi(x), theta> + intercept, where theta = sigma2 sum_i dual_alpha_i phi(x_i)."""

    t: Floats
    theta: Floats | None
    """The weights, where features are explicit."""
    intercept: float
    has_intercept: bool
    dual_alpha: Floats
    """w_i (t_i - f(x_i)) / noise. In logistic regression it is t_i - p_i, up to its sign."""
    sigma2: float | None
    noise: float
    certificate: Certificate
    form: Literal["primal", "dual"]
    solver: str
    _data: Problem
    _program: Primal | Dual
    _expansion: Floats

    @property
    def value(self) -> float:
        return self.certificate.primal_value

    @property
    def kernel(self) -> Kernel:
        return self._data.base_kernel

    def predict(self, X: Any) -> Floats:
        """The mean of t at each row."""
        data, X = self._data, prepared(self._data, X)
        if self.theta is not None:
            return self.kernel.features(X) @ self.theta + self.intercept
        coefficients = to_rows(data, self._expansion)[:, None]
        return self.kernel.times(X, data.X, coefficients)[:, 0] + self.intercept

    def formulate(self) -> cp.Problem:
        """The program of `form`, unsolved. An intercept has been taken out of it by centring."""
        name = "u" if self.form == "primal" else "a"
        return self._program.statement(cp.Variable(self._program.size, name=name))

    def __repr__(self) -> str:
        return f"<Regression in the {self.form} form: value {proved(self.value, self.certificate)}>"


def fit_regression(
    X: Any,
    t: Any,
    *,
    kernel: Any = Linear(),  # noqa: B008 (kernels are immutable)
    sigma2: float | None = 1,
    noise: float = 1,
    intercept: bool = False,
    sample_weight: Any = None,
    form: Literal["primal", "dual"] = "primal",
) -> Regression:
    """Kernel ridge regression with the penalty noise / sigma2: the mean of a Gaussian process.

    Args:
        t: a real target for each row.
        sigma2: the variance of the prior. None is no prior, and gives least squares.
        noise: the variance of t around f(x).
        intercept: add an unpenalised intercept.
    """
    if sigma2 is not None:
        check_number("sigma2", sigma2, above=0)
        sigma2 = float(sigma2)
    check_number("noise", noise, above=0)
    if not isinstance(intercept, bool | np.bool_):
        raise InputError(f"intercept must be True or False, not {intercept!r}.")
    if form not in ("primal", "dual"):
        raise InputError(f'form must be "primal" or "dual", not {form!r}.')
    data = unlabelled(X, kernel, sample_weight)
    t, is_explicit = frozen(as_vector("t", t, len(data.X))), data.space.features is not None
    if (largest := np.abs(t).max()) > 1e100:
        raise InputError(f"t has an entry of size {largest:.3g}, too large to square. Rescale it.")
    if sigma2 is None and (form == "dual" or not is_explicit):
        raise InputError("Least squares needs the primal form and explicit features. Give sigma2.")

    primal = Primal(data.space.basis, t[data.rows], data.weights / noise, sigma2, bool(intercept))
    program = primal if form == "primal" else Dual(primal)
    found, certificate, solver = minimise(program, "Standardise X, or lower sigma2 / noise.")
    theta, a = program.point(found)
    return Regression(
        t=t,
        theta=frozen(theta + 0.0) if is_explicit else None,
        intercept=primal.intercept(theta),
        has_intercept=primal.has_intercept,
        dual_alpha=frozen(to_rows(data, a) + 0.0),
        sigma2=sigma2,
        noise=float(noise),
        certificate=certificate,
        form=form,
        solver=solver,
        _data=data,
        _program=program,
        _expansion=theta,
    )
