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
from benchmarks.audit import Audit
from benchmarks.reliability import KERNELS, data_sets

IN_RANGE = 1e6
"""Every problem with C max K_ii up to this must be certified, unless `cost_of_rounding` forbids."""
CERTIFIED = 1e-9
SUMMING = 1e-14
"""What adding up the objective in float64 may lose here."""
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


def stated_again(problem, solution):
    """The statement at the returned numbers, whose scores are found in balls and rounded once."""
    theta, audit, m = solution.theta, Audit(problem), len(problem.X)
    alpha, intercept = solution.primal_alpha, solution.intercept
    margins, squared_norm = audit.margins(alpha=alpha, theta=theta, intercept=intercept)
    margins = margins.astype(float)
    numbers = {
        "margins": margins,
        "f": margins[:, 0],  # only statements without classes ask for it
        "alpha": alpha,
        "squared_norm": float(squared_norm),
        "rho": solution.rho or 0,
    }
    model = SimpleNamespace(
        **{name: cp.Constant(value) for name, value in numbers.items()},
        labels=audit.own,
        targets=problem.y,
        diagonal=audit.K.diagonal().astype(float),
        n_samples=m,
        rows=np.arange(m),
    )
    return problem.objective.primal(model)


def cost_of_rounding(problem, solution):
    """The share of the value that it would cost to have each score one rounding up a kink."""
    scores = np.abs(problem.kernel(problem.X)) @ np.abs(solution.primal_alpha)
    slope = problem.objective.write.keywords["C"]
    return slope * len(scores) * np.finfo(float).eps * scores.max() / (abs(solution.value) or 1)


def measure(problem):
    warnings.simplefilter("ignore")
    try:
        solution = ef.solve(problem)
    except ef.ExpfamError as error:
        return {"status": type(error).__name__, "fault": "there is no answer"}
    program, claim = stated_again(problem, solution), solution.certificate
    off_by = abs(program.minimize.value - solution.value) / (abs(solution.value) or 1)
    row = {"status": claim.status, "solver": solution.solver, "off by": off_by}
    if off_by > claim.error + SUMMING:
        return row | {"fault": f"the value is further off than the error, {claim.error:.1e}"}
    if any(np.max(limit.violation()) > CERTIFIED for limit in program.constraints):
        return row | {"fault": "a constraint fails"}
    is_excused = claim.status == "precision_limited" and (
        cost_of_rounding(problem, solution) > CERTIFIED
    )
    return row if claim.status == "certified" or is_excused else row | {"fault": "no proof"}


def main():
    cases = list(grid())
    rows = Parallel(n_jobs=-1)(delayed(measure)(problem) for _, problem in cases)
    print(f"\nPrimal alone, C max K_ii <= {IN_RANGE:g}: {len(cases)} problems")
    for column in ("status", "solver"):
        counts = Counter(row[column] for row in rows if column in row).most_common()
        print(f"  {column:13}", ", ".join(f"{count} {name}" for name, count in counts))
    errors = np.array([row["off by"] for row in rows if row["status"] == "certified"])
    print(
        f"Certified values, evaluated again: off by {np.median(errors):.0e} in the median and "
        f"{errors.max():.1e} at most"
    )
    faults = [
        f"{name}: {row}" for (name, _), row in zip(cases, rows, strict=True) if "fault" in row
    ]
    raise SystemExit("\n".join(faults) or 0)


if __name__ == "__main__":
    main()
