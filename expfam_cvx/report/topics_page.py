"""The reports of the lectures' other models."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from expfam_cvx._support.inputs import listing
from expfam_cvx.certificate import proved
from expfam_cvx.kernels import Linear
from expfam_cvx.problem.notation import TEXTBOOK, numbered, weight_labels
from expfam_cvx.report.answer_facts import intercept_text, weight_facts
from expfam_cvx.report.document import (
    Document,
    Facts,
    Heading,
    Math,
    Paragraph,
    Table,
    cell_text,
    describe,
)
from expfam_cvx.report.entry_tables import point_table
from expfam_cvx.report.legible_numbers import MOST_IN_A_LINE
from expfam_cvx.report.solution_page import MOST_ROWS, short_fact
from expfam_cvx.report.titles import data_line, title
from expfam_cvx.topics.crf import CRF
from expfam_cvx.topics.density import Density
from expfam_cvx.topics.entropy import MaxEntropy
from expfam_cvx.topics.family import LogPartition
from expfam_cvx.topics.generative import Generative
from expfam_cvx.topics.methods import METHODS, Trace
from expfam_cvx.topics.perceptron import Perceptron, why_it_stopped
from expfam_cvx.topics.process import Posterior
from expfam_cvx.topics.regression import Regression
from expfam_cvx.topics.uncertainty import StandardErrors

MOST_WEIGHTS = 30
WEIGHTS = f"weights {TEXTBOOK.theta}"
INTERCEPT = "intercept b"


@describe.register
def _log_partition(g: LogPartition) -> Document:
    count = len(g.gradient)
    columns = {"feature": range(count), "mean": g.gradient, "variance": g.hessian.diagonal()}
    return [
        Heading(f"Log-partition function over {len(g.p):,} points"),
        Facts({"value": f"{g.value:.12g}"}),
        Table(columns | {"feature": numbered("φ", count)}, {}, MOST_WEIGHTS, columns),
    ]


@describe.register
def _max_entropy(found: MaxEntropy) -> Document:
    facts = {"entropy": proved(found.entropy, found.certificate), "solver": found.solver}
    facts |= short_fact("moments", found.moments) | short_fact("θ", found.theta)
    columns = {"outcome": np.arange(len(found.p)), "p": found.p}
    return [
        Heading(f"Maximum entropy over {len(found.p):,} outcomes"),
        Math("maximise H(p) subject to Σ p_j φ_j = m"),
        Facts(facts),
        Table(columns | {"outcome": columns["outcome"] + 1}, {}, MOST_WEIGHTS, columns),
    ]


@describe.register
def _density(density: Density) -> Document:
    sample = density.sample
    sigma2 = density.sigma2
    facts = {"domain": repr(density.domain).removeprefix("<Domain ").removeprefix("of ")[:-1]}
    facts |= {"solver": density.solver, "value": proved(density.value, density.certificate)}
    columns = {"row": range(len(sample)), "x": sample[:, 0] if sample.shape[1] == 1 else sample}
    return [
        Heading(f"Density of {len(sample):,} points, {density.kernel!r}, {_prior(sigma2)}"),
        _objective("θ", "(g(θ) − ⟨φ(x_i), θ⟩)", sigma2, np.any(density.sample_weight != 1)),
        Facts(facts | short_fact("θ", density.theta)),
        point_table(columns | {"density": density.pdf(sample)}, most_rows=5),
    ]


@describe.register
def _standard_errors(errors: StandardErrors) -> Document:
    solution = errors.solution
    assert solution.theta is not None
    estimate = solution.theta.ravel()
    error = errors.theta.ravel()
    if solution.problem.intercept:
        estimate = np.append(solution.intercept, estimate)
        error = np.append(errors.intercept, error)
    z = np.divide(estimate, error, out=np.full(len(error), np.nan), where=error > 0)
    problem = solution.problem
    count = len(errors.theta)
    names = _feature_names(problem.feature_names if problem.kernel == Linear() else None, count)
    columns = _term_columns(errors, names, first=0)
    columns |= {"estimate": estimate, "standard error": error, "z": z}
    note = Paragraph(
        "An error of nan marks an estimate that the data do not determine: a full set of "
        "categories repeats the intercept, or another such set."
    )
    notes = [note] if np.isnan(error).any() else []
    shown = columns | _term_columns(errors, weight_labels(problem, count), first=1)
    return [title(problem), *notes, Table(shown, {"z": ".2f"}, MOST_WEIGHTS, columns)]


def _term_columns(errors: StandardErrors, features: Sequence[str], first: int) -> dict[str, Any]:
    """What each estimate belongs to: the intercepts first, and then theta row by row."""
    problem = errors.solution.problem
    assert problem.classes is not None
    owners: list[Any]  # of theta's columns
    if errors.theta.ndim == 1:
        owners = [None]
    elif isinstance(problem.coding, str):
        owners = list(problem.classes)
    else:
        owners = [f"code {j + first}" for j in range(errors.theta.shape[1])]
    pairs = list(itertools.product(features, owners))
    if problem.intercept:
        labels = problem.classes if np.ndim(errors.intercept) else [None]
        pairs = [("intercept", label) for label in labels] + pairs
    columns = {"term": [term for term, _ in pairs]}
    if any(owner is not None for _, owner in pairs):
        columns["class"] = [owner for _, owner in pairs]
    return columns


@describe.register
def _posterior(posterior: Posterior) -> Document:
    solution = posterior.solution
    evidence = f"{posterior.log_evidence:.12g}, by Laplace's approximation"
    facts = {"data": data_line(solution.problem), "log evidence": evidence}
    facts["Occam factor"] = f"exp({posterior.log_evidence + solution.value:.6g})"
    return [title(solution.problem), Facts(facts)]


@describe.register
def _regression(fit: Regression) -> Document:
    problem = fit._solution.problem
    intercept = "free intercept" if fit.has_intercept else "no intercept"
    facts = {"solver": f"{fit.solver} on the {fit.form} form"}
    facts |= {"value": proved(fit.value, fit.certificate)}
    facts |= weight_facts(problem, WEIGHTS, fit.theta)
    if fit.has_intercept:
        facts[INTERCEPT] = cell_text(fit.intercept)
    columns = {"row": range(len(fit.t)), "t": fit.t, "dual alpha": fit.dual_alpha}
    table = point_table(columns, most_rows=MOST_ROWS)
    shown = {TEXTBOOK.target if name == "t" else name: each for name, each in table.columns.items()}
    return [
        Heading(
            f"Regression, {fit.kernel!r}, {_prior(fit.sigma2)}, noise={fit.noise:g}, {intercept}"
        ),
        _objective(
            "w", "(y_i − f(x_i))²/(2 noise)", fit.sigma2, np.any(problem.sample_weight != 1)
        ),
        Facts(facts),
        replace(table, columns=shown),
    ]


@describe.register
def _generative(fit: Generative) -> Document:
    kind = "separate covariances" if fit.theta is None else "a shared covariance"
    link = "sigmoid" if len(fit.classes) == 2 else "softmax"
    facts = {
        "posterior": f"the {link} of a {'quadratic' if fit.theta is None else 'linear'} function"
    }
    facts |= weight_facts(fit._sample, WEIGHTS, fit.theta)
    if fit.intercept is not None and len(fit.classes) <= MOST_IN_A_LINE:
        facts[INTERCEPT] = intercept_text(fit._sample, fit.intercept)
    columns = {"class": fit.classes, "prior": fit.priors, "mean": fit.means}
    return [
        Heading(f"Gaussian classes with {kind}"),
        Facts(facts),
        Table(columns, most_rows=MOST_WEIGHTS),
    ]


@describe.register
def _perceptron(fit: Perceptron) -> Document:
    epochs = fit.mistakes_per_epoch
    facts = {"data": data_line(fit.problem), "mistakes": f"{len(fit.mistakes):,}"}
    if fit.margin:
        facts["bound"] = (
            f"{fit.bound:.6g}, from radius {fit.radius:.6g} and margin {fit.margin:.6g}"
        )
    ending = f"Epoch {len(epochs):,} made no mistake." if fit.converged else why_it_stopped(fit)
    return [
        Heading(f"Perceptron, kernel {fit.problem.kernel!r}, no intercept"),
        Facts(facts | weight_facts(fit.problem, WEIGHTS, fit.theta)),
        Paragraph(ending),
        Table({"epoch": range(1, len(epochs) + 1), "mistakes": epochs}, most_rows=MOST_ROWS),
    ]


@describe.register
def _trace(run: Trace) -> Document:
    solution = run.solution
    steps = len(run.distance) - 1
    facts = {
        "method": METHODS[run.method],
        "optimum": proved(solution.value, solution.certificate),
    }
    facts["reached"] = f"a distance of {run.distance[-1]:.1e} in {steps:,} iterations"
    columns = {"iteration": range(steps + 1), "distance": run.distance, "value": run.value}
    table = Table(columns, {"distance": ".2e", "value": ".12g"}, MOST_ROWS)
    return [title(solution.problem), Facts(facts), table]


@describe.register
def _crf(fit: CRF) -> Document:
    count = len(fit.theta)
    transitions = [f"after {y}" for y in fit.classes]
    sources = [*_feature_names(fit.feature_names, count), *transitions]
    weights = np.vstack([fit.theta, fit.transitions])
    columns = {"feature": sources} | {f"for {y}": weights[:, j] for j, y in enumerate(fit.classes)}
    shown = columns | {"feature": [*(fit.feature_names or numbered("x", count)), *transitions]}
    facts = {"labels": listing(fit.classes), "solver": fit.solver}
    return [
        Heading(f"Linear-chain conditional random field, {_prior(fit.sigma2)}"),
        _objective(
            "w", "(g(w | x_i) − w·φ(x_i, y_i))", fit.sigma2, np.any(fit._field.weights != 1)
        ),
        Facts(facts | {"value": proved(fit.value, fit.certificate)}),
        Table(shown, {}, MOST_WEIGHTS, columns),
    ]


def _prior(sigma2: float | None) -> str:
    return "no prior" if sigma2 is None else f"sigma2={sigma2:g}"


def _objective(letter: str, loss: str, sigma2: float | None, is_weighted: Any) -> Math:
    prior = f"1/(2σ²) ‖{letter}‖² + " if sigma2 else ""
    total = f"Σ_i {TEXTBOOK.weight}_i" if is_weighted else "Σ_i"
    return Math(f"minimise {prior}{total} {loss}")


def _feature_names(names: tuple[str, ...] | None, count: int) -> list[str]:
    """As a program reads them."""
    return list(names) if names else [f"feature {j}" for j in range(count)]
