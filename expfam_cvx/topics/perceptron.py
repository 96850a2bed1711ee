"""The perceptron, and Novikoff's bound on its mistakes.

It looks for any theta that makes every margin positive. At a row whose least margin is not, it adds
psi = phi(x_i, y_i) - phi(x_i, that rival) to theta. So theta is always the sum of psi over the
mistakes, and only their counts and the margins are kept, which serves for any kernel.

If a unit vector has all margins at least gamma, and every |psi| is at most R, then after n mistakes
n gamma <= |theta| <= R sqrt(n). So it ends within (R / gamma)^2 mistakes. Without such a vector it
never would, and `max_epochs` stops it.

See Novikoff, "On convergence proofs on perceptrons" (1962), and for several classes Collins,
"Discriminative training methods for hidden Markov models" (2002).
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from expfam_cvx._support.arrays import EPS, Floats, Indices, Labels, frozen
from expfam_cvx._support.display import Tabular
from expfam_cvx._support.inputs import check_count
from expfam_cvx._support.warning import warn
from expfam_cvx.errors import NotCertifiedError, NotSeparableError
from expfam_cvx.expansion import Point, Space
from expfam_cvx.kernels import Linear
from expfam_cvx.objectives import HardMargin
from expfam_cvx.problem import Problem, posed
from expfam_cvx.problem.notation import TEXTBOOK
from expfam_cvx.solution import NATIVE, Attempt, Solution, solution_at
from expfam_cvx.solvers.certifying import certify
from expfam_cvx.solvers.solving import solve

KEPT_MARGINS = 2**23
"""64 MB of what single updates do to the margins."""
TIE_ROUNDINGS = 8
"""A margin within so many roundings of its terms is a tie, and a tie is a mistake."""
RADIUS_BLOCK = 128
"""Only the diagonal of a Gram matrix gives R, so it is made in small blocks along that."""


@dataclass(frozen=True, eq=False, repr=False)
class Perceptron(Tabular):
    """theta is the sum, over its mistakes, of phi(x_i, y_i) - phi(x_i, the best rival)."""

    mistakes: Indices
    """The row of each mistake, in order."""
    mistakes_per_epoch: Indices
    radius: float
    """R, the greatest |phi(x_i, y_i) - phi(x_i, y)|. For the signed coding, that is |phi(x_i)|."""
    margin: float | None
    """gamma, from the certified hard margin. 0 for inseparable data, and None if not proved."""
    witness: Floats | None
    """For inseparable data, the proof, as in `NotSeparableError`."""
    _model: Solution

    @property
    def converged(self) -> bool:
        """Whether the last pass over the rows made no mistake."""
        return not self.mistakes_per_epoch[-1]

    @property
    def bound(self) -> float:
        """Novikoff's (R / gamma)^2. It is infinite without a margin."""
        return (self.radius / self.margin) ** 2 if self.margin else math.inf

    @property
    def problem(self) -> Problem:
        """The hard-margin problem on the same data."""
        return self._model.problem

    @property
    def theta(self) -> Floats | None:
        return self._model.theta

    @property
    def dual_alpha(self) -> Floats:
        """The number of mistakes on each row, or on each row and rival."""
        return self._model.dual_alpha

    def decision_function(self, X: Any) -> Floats:
        return self._model.decision_function(X)

    def predict(self, X: Any) -> Labels:
        return self._model.predict(X)

    def __repr__(self) -> str:
        state = "converged" if self.converged else "stopped"
        return f"<Perceptron: {state} after {len(self.mistakes)} mistakes, bound {self.bound:.6g}>"


def fit_perceptron(
    X: Any,
    y: Any,
    *,
    kernel: Any = Linear(),  # noqa: B008 (kernels are immutable)
    coding: Any = None,
    max_epochs: int = 1000,
) -> Perceptron:
    """Pass over the rows in order, and update theta wherever a margin is not positive.

    It stops after a pass without a mistake, or after `max_epochs` with a warning that says whether
    more would help. For an intercept, add `Constant(1)` to the kernel.
    """
    check_count("max_epochs", max_epochs)
    problem = Problem(HardMargin(), X, y, kernel=kernel, coding=coding)
    space = posed(problem).space
    margin = witness = None
    try:
        margin = 1 / math.sqrt(2 * solve(problem, solver=NATIVE).value)
    except NotSeparableError as error:
        margin = 0.0
        witness = error.witness
    except NotCertifiedError:
        warn("The hard margin could not be proved, so there is no bound. Standardise X.")
    counts, epochs = _run(space, max_epochs)
    point = Point.from_multipliers(space, counts, 1, np.zeros(space.layout.n_classes))
    attempt = Attempt("perceptron", "dual", "it was named", "")
    model = solution_at(problem, point, certify(problem, point), (attempt,))
    history = frozen(np.concatenate(epochs)), frozen(np.array([*map(len, epochs)]))
    found = Perceptron(*history, _radius(space), margin, witness, model)
    if not found.converged:
        warn(why_it_stopped(found))
    return found


def why_it_stopped(found: Perceptron) -> str:
    stopped = f"The perceptron stopped after {len(found.mistakes_per_epoch):,} epochs"
    if found.witness is not None:
        rows = np.flatnonzero(found.witness.reshape(len(found.witness), -1).any(axis=1))
        return (
            f"{stopped}, and would never converge: no weights put all of {TEXTBOOK.points(rows)} "
            "on the right side. Use SoftMargin, or a richer kernel; adding Constant(1) gives an "
            "intercept."
        )
    if found.margin is None:
        return f"{stopped}, and still makes mistakes."
    return (
        f"{stopped} and {len(found.mistakes):,} mistakes. The classes are separable, so it ends "
        f"within {found.bound:.3g} mistakes. Raise max_epochs."
    )


def _run(space: Space, max_epochs: int) -> tuple[Floats, list[Indices]]:
    """The mistakes at each entry, and the rows of each epoch's mistakes."""
    layout = space.layout
    sizes = space.sizes[:, 0]
    counts = np.zeros(layout.shape)
    margins = np.zeros(layout.shape)
    patterns = np.arange(len(space.basis.diagonal))
    epochs: list[Indices] = []
    reach = 0.0  # the summed lengths of theta's terms, which its rounding goes by

    @lru_cache(KEPT_MARGINS // margins.size)  # the same few mistakes come back in every epoch
    def effect(row: int, rival: int) -> Floats:
        update = np.zeros(layout.shape)
        update[row, rival] = 1
        coefficients = space.alpha(update) @ layout.mixing
        used = np.flatnonzero(coefficients.any(axis=1))
        return layout.margins(layout.scores(space.basis.block(patterns, used) @ coefficients[used]))

    for _ in range(max_epochs):
        rows = []
        start = 0
        while True:
            is_wrong = margins[start:].min(axis=1) <= TIE_ROUNDINGS * EPS * reach * sizes[start:]
            if not is_wrong.any():
                break
            row = start + int(is_wrong.argmax())
            rival = int(margins[row].argmin())
            margins += effect(row, rival)
            counts[row, rival] += 1
            reach += sizes[row]
            rows.append(row)
            start = row + 1
        epochs.append(np.array(rows, dtype=np.intp))
        if not rows:
            break
    return counts, epochs


def _radius(space: Space) -> float:
    entries = np.arange(np.prod(space.layout.shape))
    blocks = np.array_split(entries, len(entries) // RADIUS_BLOCK + 1)
    return math.sqrt(max(0, *(space.gram(block).diagonal().max() for block in blocks)))
