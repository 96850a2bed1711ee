"""Formulations from courses and papers, each by its primal alone, on the reliability data."""

import itertools
import warnings
from collections import Counter
from functools import partial
from types import SimpleNamespace

import cvxpy as cp
import numpy as np
from joblib import Parallel, delayed

import expfam_cvx as ef
from benchmarks.reliability import KERNELS, data_sets

IN_RANGE = 1e6
"""Every problem with C max K_ii up to this must be certified."""
STRENGTHS = 0.01, 1, 1e3, 1e6


def hinge(m):
    return cp.pos(1 - m.margins)


def with_prior(m, loss, *constraints):
    return ef.Program(minimize=m.squared_norm / 2 + loss, subject_to=constraints)


def squared_hinge(m, C):
    return with_prior(m, C * cp.sum_squares(hinge(m)))


def huber_hinge(m, C):
    return with_prior(m, C * cp.sum(cp.huber(hinge(m), 0.5)))


def top_k_hinge(m, C):
    return with_prior(m, C * cp.sum_largest(cp.max(hinge(m), axis=1), m.n_samples // 5))


def least_squares_svm(m, C):
    return with_prior(m, C * cp.sum_squares(1 - m.margins))


def costly_classes(m, C):
    return with_prior(m, C * cp.sum(cp.max(cp.pos(1 + m.labels[:, None] - m.margins), axis=1)))


def fair_margins(m, C):
    group = np.where(m.rows % 3 == 0, 2, -1) / m.n_samples
    return with_prior(m, C * cp.sum(hinge(m)), cp.abs(group @ m.margins[:, 0]) <= 0.01)


def lp_machine(m, C):
    return ef.Program(minimize=cp.sum(cp.abs(m.alpha)) + C * cp.sum(hinge(m)))


def logistic(m, C):
    return with_prior(m, C * cp.sum(cp.logistic(-m.margins)))


def epsilon_tube(m, C):
    return with_prior(m, C * cp.sum(cp.pos(cp.abs(m.targets - m.f) - 0.2)))


def nu_tube(m, C):
    outside = cp.sum(cp.pos(cp.abs(m.targets - m.f) - m.rho))
    return with_prior(m, C * (0.3 * m.n_samples * m.rho + outside), m.rho >= 0)


def quantile(m, C):
    residuals = m.targets - m.f
    return with_prior(m, C * cp.sum(cp.maximum(0.9 * residuals, -0.1 * residuals)))


def data_description(m, C):
    outside = cp.sum(cp.pos(m.rho + m.diagonal - 2 * m.f))
    slope = C + 2 / m.n_samples  # below 1 / m, the ball would shrink for ever
    return ef.Program(minimize=m.squared_norm - m.rho + slope * outside)


CLASSIFIERS = squared_hinge, huber_hinge, top_k_hinge, least_squares_svm, costly_classes
CLASSIFIERS += fair_margins, lp_machine, logistic
REGRESSIONS = epsilon_tube, nu_tube, quantile


def grid():
    formulations = *CLASSIFIERS, *REGRESSIONS, data_description
    for data, kernel, write, C in itertools.product(data_sets(), KERNELS, formulations, STRENGTHS):
        name, X, y = data[0], data[1][::2], data[2][::2]
        labels = None if write is data_description else y
        labels = y + np.sin(np.arange(len(y))) / 2 if write in REGRESSIONS else labels
        problem = ef.Problem(
            partial(write, C=C), X, labels, kernel=kernel, intercept=labels is not None
        )
        if C * problem.kernel.diagonal(X).max() <= IN_RANGE:
            yield f"{write.__name__}, C={C:g}, {name}, {kernel}", problem


def value_again(problem, solution):
    """The objective at the returned numbers, from the kernel and with none of our code.

    Also how far rounding moves one of their scores.
    """
    X, alpha, m = problem.X, solution.primal_alpha, len(problem.X)
    if solution.theta is None:
        f = problem.kernel(X) @ alpha
        squared_norm = np.sum(alpha * f)
    else:
        f, squared_norm = problem.kernel.features(X) @ solution.theta, np.sum(solution.theta**2)
    f, labels = f + solution.intercept, np.zeros(m, int)
    margins = f[:, None]
    if problem.classes is not None:
        labels = np.searchsorted(problem.classes, problem.y)
        scores = np.outer(f, [0, 1]) if f.ndim == 1 else f
        is_own = labels[:, None] == np.arange(scores.shape[1])
        margins = (scores[is_own][:, None] - scores)[~is_own].reshape(m, -1)
    numbers = {"f": f, "margins": margins, "alpha": alpha, "squared_norm": squared_norm}
    numbers = {name: cp.Constant(value) for name, value in numbers.items()}
    data = {"labels": labels, "targets": problem.y, "diagonal": problem.kernel.diagonal(X)}
    rho = cp.Constant(solution.rho or 0)
    model = SimpleNamespace(**numbers, **data, rho=rho, n_samples=m, rows=np.arange(m))
    rounding = np.finfo(float).eps * np.max(np.abs(problem.kernel(X)) @ np.abs(alpha))
    return problem.objective.primal(model).minimize.value, rounding


def measure(problem):
    warnings.simplefilter("ignore")
    try:
        solution = ef.solve(problem)
    except ef.ExpfamError as error:
        return {"status": type(error).__name__}
    (value, rounding), size = value_again(problem, solution), abs(solution.value) or 1
    # What docs/statements.md allows: the certificate's error, and each score's rounding at slope C.
    steep = problem.objective.write.keywords["C"] * len(problem.X) * rounding / size
    return {
        "status": solution.certificate.status,
        "solver": solution.solver,
        "off by": abs(value - solution.value) / size,
        "allowed": 1e-9 + steep,
    }


def main():
    cases = list(grid())
    rows = Parallel(n_jobs=-1)(delayed(measure)(problem) for _, problem in cases)
    print(f"\nPrimal alone, C max K_ii <= {IN_RANGE:g}: {len(cases)} problems")
    for column in ("status", "solver"):
        counts = Counter(row[column] for row in rows if column in row).most_common()
        print(f"  {column:13}", ", ".join(f"{count} {name}" for name, count in counts))
    errors = np.array([row["off by"] for row in rows if "off by" in row])
    print(
        f"Value evaluated again: off by {np.median(errors):.0e} in the median and "
        f"{errors.max():.1e} at most; by over 1e-9 in {np.sum(errors > 1e-9)}"
    )
    misses = [
        f"{name}: {row}"
        for (name, _), row in zip(cases, rows, strict=True)
        if row["status"] != "certified" or row["off by"] > row["allowed"]
    ]
    raise SystemExit("\n".join(misses) or 0)


if __name__ == "__main__":
    main()
