"""Pictures of the classifiers that are no optimum: the perceptron, Gaussian classes, and a ray."""

from typing import Unpack

import numpy as np
from matplotlib.axes import Axes
from scipy.special import logsumexp

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.inputs import counted
from expfam_cvx.certificate.no_optimum import TIE
from expfam_cvx.errors import InputError, NoOptimumError
from expfam_cvx.plot import style
from expfam_cvx.plot.canvas import Canvas, Look
from expfam_cvx.plot.decisions import probability_histogram
from expfam_cvx.plot.plane import (
    IDLE_SIZE,
    View,
    class_keys,
    crowding,
    dimensions,
    leads,
    scatter,
    scatter_plainly,
    sized_by,
)
from expfam_cvx.plot.style import BOUNDARY, DARK_GREY, INK, MARGIN, Key, colour, key
from expfam_cvx.problem import Problem, posed
from expfam_cvx.topics.generative import Generative
from expfam_cvx.topics.perceptron import Perceptron


def perceptron(result: Perceptron, ax: Axes | None = None, **look: Unpack[Look]) -> Axes:
    """The last boundary and the rows that moved it; or without a plane, the count of mistakes."""
    style.require(result, Perceptron, "perceptron")
    canvas = Canvas(ax, look)
    ax = canvas.ax
    problem = result.problem
    state = "converged" if result.converged else "stopped"
    mistakes = counted(len(result.mistakes), "mistake")
    title = f"Perceptron, {style.short(problem.kernel)}, {state} after {mistakes}"
    if dimensions(problem) != 2:
        return _mistakes_by_pass(result, canvas, title)
    view = View.of(problem, canvas.limits)
    counts = np.bincount(result.mistakes, minlength=len(problem.X))
    view.divide(ax, leads(result.decision_function(view.inputs)))
    scatter(
        ax, problem, view.points, counts == 0, s=IDLE_SIZE * crowding(len(counts)), linewidths=0
    )
    scatter(ax, problem, view.points, counts > 0, s=sized_by(counts), edgecolors=INK, zorder=4)
    keys = [
        *class_keys(problem),
        key("a point that it got wrong", marker="o", markerfacecolor=style.GREY),
        key("size grows with mistakes", f",\nup to {counts.max():,}", linestyle=""),
        key("boundary", **BOUNDARY),
    ]
    view.frame(ax)
    return canvas.finish(title, view.names[0], view.names[1], keys)


def _mistakes_by_pass(result: Perceptron, canvas: Canvas, title: str) -> Axes:
    ax = canvas.ax
    totals = np.cumsum([0, *result.mistakes_per_epoch])
    (curve,) = ax.plot(totals, marker=style.dots_for(len(totals)), **style.line_style(0))
    keys = [Key(curve, "mistakes so far")]
    if result.margin:
        keys.append(Key(ax.axhline(result.bound, **MARGIN), "Novikoff's bound (R/γ)²"))
        if result.bound > 10 * totals[-1]:  # the curve would lie flat on the axis
            ax.set_yscale("symlog", linthresh=1)
    ax.set_ylim(bottom=0)
    ax.xaxis.set_major_locator(style.whole_ticks())
    return canvas.finish(title, "passes over the points", "mistakes", keys)


def generative(model: Generative, ax: Axes | None = None, **look: Unpack[Look]) -> Axes:
    """Each class's Gaussian, and the boundary that Bayes' rule gives."""
    style.require(model, Generative, "generative")
    canvas = Canvas(ax, look)
    problem = model._sample
    ax = canvas.ax
    own = posed(problem).layout.own
    kind = "separate covariances" if model.theta is None else "a shared covariance"
    title = f"{len(model.classes)} Gaussians, with {kind}"
    if dimensions(problem) is None:
        p = model.predict_proba(problem.X[posed(problem).rows])[np.arange(len(own)), own]
        return probability_histogram(canvas, title, p)
    view = View.of(problem, canvas.limits)
    view.frame(ax)
    if dimensions(problem) == 1:
        return _densities_on_a_line(model, view, canvas, title)
    view.divide(ax, leads(model.log_joint(view.inputs)))
    turn = np.linspace(0, 2 * np.pi, 120)
    for at, (mean, covariance) in enumerate(zip(model.means, model.covariances, strict=True)):
        variances, directions = np.linalg.eigh(covariance)
        ring = directions * np.sqrt(variances.clip(0)) @ [np.cos(turn), np.sin(turn)]
        for radius in (1, 2):
            ax.plot(*(mean[:, None] + radius * ring), color=colour(at), linewidth=1.8)
    ax.plot(*model.means.T, "+", color=INK, markersize=14, markeredgewidth=2.5, zorder=5)
    keys = [
        *scatter_plainly(ax, problem, view.points),
        key("mean", marker="+", markeredgewidth=2.5),
        key("1 and 2 standard\ndeviations", color=DARK_GREY, linewidth=1.8),
        key("boundary", **BOUNDARY),
    ]
    return canvas.finish(title, view.names[0], view.names[1], keys)


def _densities_on_a_line(model: Generative, view: View, canvas: Canvas, title: str) -> Axes:
    ax = canvas.ax
    x = view.ticks[0]
    log_joint = model.log_joint(view.inputs)
    for at, curve in enumerate(np.exp(log_joint).T):
        ax.plot(x, curve, color=colour(at), linewidth=2.5)
    for last in np.flatnonzero(np.diff(log_joint.argmax(axis=1))):
        ax.axvline(x[last : last + 2].mean(), **BOUNDARY)
    points = np.column_stack([view.points, np.zeros(len(view.points))])
    keys = [*scatter_plainly(ax, model._sample, points), key("boundary", **BOUNDARY)]
    return canvas.finish(title, view.names[0], "p(x | class) p(class)", keys)


def separation(error: NoOptimumError, ax: Axes | None = None, **look: Unpack[Look]) -> Axes:
    """Why a likelihood has no maximum: along the error's ray, it rises for ever."""
    style.require(error, NoOptimumError, "separation")
    if error.problem is None or error.direction is None:
        raise InputError("The error holds no ray of a separated likelihood to draw.")
    canvas = Canvas(ax, look)
    problem = error.problem
    ax = canvas.ax
    scores = _ray_scores(error, problem, problem.X[posed(problem).rows])
    unit = np.ptp(scores, axis=1).max()
    claim = f"the likelihood of t{canvas.notation.theta} rises with t for ever"
    title = f"Separated with {style.setting(problem)}:\n{claim}"
    if dimensions(problem) != 2:
        return _likelihood_along_ray(problem, scores / unit, canvas, title)
    view = View.of(problem, canvas.limits)
    field = _ray_scores(error, problem, view.inputs) / unit
    view.divide(ax, leads(field))
    keys = [*scatter_plainly(ax, problem, view.points), key("boundary", **BOUNDARY)]
    for t, dashes in ((4, ":"), (10, "-."), (25, "--")):
        for p in np.exp(t * field - logsumexp(t * field, axis=1, keepdims=True)).T:
            view.contour(ax, p, [0.9], colors=INK, linewidths=1.2, linestyles=dashes)
        keys.append(key(f"p = 0.9 at t = {t}", linewidth=1.2, linestyle=dashes))
    view.frame(ax)
    return canvas.finish(title, view.names[0], view.names[1], keys)


def _likelihood_along_ray(problem: Problem, scores: Floats, canvas: Canvas, title: str) -> Axes:
    ax = canvas.ax
    inner = posed(problem)
    gaps = scores - scores[np.arange(len(scores)), inner.layout.own, None]
    # The curve ends where even the closest rival that is not tied has fallen behind by 10.
    steps = np.geomspace(0.1, 10 / -gaps[gaps < -TIE].max(), 200)
    likelihood = [-inner.weights @ logsumexp(t * gaps, axis=1) for t in steps]
    limit = -inner.weights @ np.log(np.sum(gaps >= -TIE, axis=1))
    (curve,) = ax.semilogx(steps, likelihood, **style.line_style(0))
    keys = [Key(curve, "along the ray"), Key(ax.axhline(limit, **MARGIN), "its limit")]
    return canvas.finish(title, "t", "log likelihood", keys)


def _ray_scores(error: NoOptimumError, problem: Problem, X: Floats) -> Floats:
    """The scores of the ray's direction, with a column for each class."""
    assert error.direction is not None
    inner = posed(problem)
    layout = inner.layout
    kernel = inner.base_kernel
    patterns = inner.layout.patterns(X)
    if inner.space.features is None:
        coefficients = error.direction.reshape(-1, len(layout.mixing)) @ layout.mixing
        outputs = kernel.times(patterns, layout.patterns(problem.X), coefficients)
    else:
        outputs = kernel.features(patterns) @ error.direction.reshape(len(error.direction), -1)
    if layout.is_flat:
        return np.outer(outputs[:, 0] + error.intercept, [0, 1])
    return layout.scores(outputs) + error.intercept
