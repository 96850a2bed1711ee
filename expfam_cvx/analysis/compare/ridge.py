"""What the customary ridge on a Gram matrix does to an optimal value."""

import numpy as np

from expfam_cvx.analysis.quantities import samples_of
from expfam_cvx.expansion import Point
from expfam_cvx.problem import Problem, posed
from expfam_cvx.problem.geometry import is_ball

RIDGE = 1e-8
"""What is customarily added to the diagonal of Q or K, so that a solver takes it as definite."""
MOST_FOR_A_RIDGE = 1e-4
"""Beyond this share of the optimum, a ridge has made another problem, and would hide a wrong C."""


def ridge_sensitivity(problem: Problem, optimum: Point) -> float:
    """A ridge r moves the optimal value by at most r times this.

    The ridged dual has at most the optimum, and at the optimal a only r |a|^2 less, even if the
    ridge is not halved as Q is. Likewise for a primal in the expansion's coefficients.
    """
    loss = posed(problem).loss
    squares = 1.0 if is_ball(problem) else 0.0  # its dual has sum a_i K_ii, and sum a = 1
    for sample, point in zip(samples_of(problem), optimum.functions, strict=True):
        layout = sample.space.layout
        squares += float(np.sum((point.a if layout.is_flat else layout.spread(point.a)) ** 2))
    return squares * max((loss.scale or 1) * loss.gain, 1)  # K may get it before or after these
