"""What reports, pictures, the course and the explorer show of a problem or its solution.

They never look at a loss. What is shown does depend on it: a likelihood has probabilities and no
margin, and a statement names neither its margin nor its slacks. Each such decision is made here,
once, so that a new kind of loss changes this file and none of theirs.

Arrays are about the rows of positive weight.
"""

import re
from collections import Counter
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from expfam_cvx._support.arrays import Floats, Indices, Mask
from expfam_cvx.analysis.mistakes import has_residuals
from expfam_cvx.analysis.optima import at_bounds, functions_at_rows, row_multipliers
from expfam_cvx.analysis.optima.statement_multipliers import is_on_data
from expfam_cvx.certificate import CERTIFIED_GAP
from expfam_cvx.problem import Problem, posed
from expfam_cvx.problem.conventions import inner_entries
from expfam_cvx.solution import Solution, predictor_of

NEGLIGIBLE = 1e-6
"""A share of a range that is taken for a solver's error. It is far less than a pixel."""


# What the scores decide


def why_no_predictions(problem: Problem) -> str | None:
    """Why f alone says nothing about a new point, if it does not."""
    return posed(problem).loss.why_no_scores


def has_probabilities(problem: Problem) -> bool:
    return posed(problem).loss.is_likelihood


def has_boundary(problem: Problem) -> bool:
    """Whether decisions are known to change where the score is 0."""
    if problem.y is None:
        return posed(problem).loss.knows_boundary
    return problem.classes is not None


def diagonal_share(problem: Problem) -> float:
    """The s for which a point is novel if f(x) - s k(x, x) < rho. It is 0 but for a ball."""
    return posed(problem).loss.normality.weight


def is_extended(problem: Problem) -> bool:
    """Whether its statement uses `at` or a further function."""
    return posed(problem).loss.is_extended


def has_decision(problem: Problem) -> bool:
    """Whether a statement says what it predicts, which then need not be f."""
    return posed(problem).loss.has_decision


def predicted_scores(solution: Solution) -> Floats:
    """Without classes: on all the rows, what a statement's `decision=` gives, and else f."""
    if not has_decision(solution.problem):
        return solution.margins
    return predictor_of(solution).decisions(solution.problem.data)


def has_free_rho(problem: Problem) -> bool:
    """Whether rho is part of the answer. A solution also reports one that the objective fixes."""
    return posed(problem).loss.has_rho


def idle_parts(problem: Problem) -> set[str]:
    """Those of "theta", "intercept" and "rho" that a solution has, and its statement never uses."""
    inner = posed(problem)
    if inner.loss.is_closed_form:
        return set()
    canonical = inner.statement_loss.canonical
    is_used = {
        "theta": canonical.is_used,
        "intercept": canonical.is_used or canonical.uses("b"),
        "rho": canonical.uses("rho"),
    }
    return {name for name in is_used if not is_used[name]}


class Role(NamedTuple):
    """The part of one of `Solution.functions` in its statement."""

    name: str
    """f for the model's own, and then g1, g2 and so on, as in messages."""
    is_used: bool
    has_intercept: bool
    names_weights: bool
    """Whether the statement uses its theta, which may then have no kernel expansion."""
    n_points: int
    """Those of `at`."""
    rows: Indices | None
    """The number in X of each of its other points; None if it has an X of its own."""


def function_roles(problem: Problem) -> list[Role]:
    """There are none unless a statement uses `at` or `function`."""
    inner = posed(problem)
    if not inner.loss.is_extended:
        return []
    canonical = inner.statement_loss.canonical
    roles = []
    for number, usage in enumerate(canonical.functions):
        rows = inner.rows if number else np.arange(len(problem.data))
        role = Role(
            name=f"g{number}" if number else "f",
            is_used=usage.is_used,
            has_intercept=usage.sample.space.has_intercept,
            names_weights=usage.uses("theta"),
            n_points=usage.shape[0] - usage.model.n_samples,
            rows=rows if is_on_data(usage, canonical) else None,
        )
        roles.append(role)
    return roles


# The margin, and the rows that miss it


class Slacks(Enum):
    """What there is to say of a row that misses its margin or its target."""

    PRICED = auto()
    """It has a slack, which the objective pays for."""
    FORBIDDEN = auto()
    """There is no such row: the margin is a constraint."""
    RESIDUALS = auto()
    """Its slack only repeats the size of its residual."""
    NO_MARGIN = auto()
    """No margin is asked of a probability."""
    UNNAMED = auto()
    """Nothing. If a statement has slacks, they are variables like any other."""

    @classmethod
    def of(cls, problem: Problem) -> "Slacks":
        loss = posed(problem).loss
        if not loss.is_closed_form:
            return cls.UNNAMED
        if loss.is_likelihood:
            return cls.NO_MARGIN
        if not loss.has_slacks:
            return cls.FORBIDDEN
        is_squared = np.isfinite(loss.steepness).all()
        return cls.RESIDUALS if is_squared and has_residuals(problem) else cls.PRICED


def margin_width(solution: Solution) -> float:
    """The margin that is asked of a label, or the tube around a target; 0 if none is known."""
    problem = solution.problem
    loss = posed(problem).loss
    if problem.y is None:
        return 0
    if not loss.is_closed_form:
        return _level_of_free_rows(solution)
    if problem.objective.regression:
        return loss.tube
    return solution.rho or loss.threshold


def _level_of_free_rows(solution: Solution) -> float:
    """A statement shows its margin or its tube where all its free support vectors lie."""
    inner = posed(solution.problem)
    states = row_states(solution)
    if "free" not in states:
        return 0
    if inner.sample.targets is None:
        margins = solution.log_odds_ratio[inner.rows]
        levels = margins[states["free"]]
        fewest = 1 if states["bound"].any() else 2
    else:
        margins = predicted_scores(solution)[inner.rows]
        levels = np.abs(inner.sample.targets - margins)[states["free"]]
        fewest = 2  # one row lies at some distance from f whatever the loss, so it shows no tube
    tiny = NEGLIGIBLE * np.abs(margins).max()
    is_shown = len(levels) >= fewest and np.ptp(levels) <= tiny and levels.min() > tiny
    return float(levels.mean()) if is_shown else 0


def follows_targets(solution: Solution) -> bool:
    """Whether a regression's f is known to estimate the targets, or shows a tube around them."""
    return has_residuals(solution.problem) or bool(margin_width(solution))


def names_its_margin(problem: Problem) -> bool:
    """Whether the margin that is asked of a row is known. A statement's need not be 1, or rho."""
    return posed(problem).loss.is_closed_form or problem.y is None


def geometric_margin_name(problem: Problem, norm: str, has_rho: bool) -> str:
    """Its formula in the `norm` of theta, where that is as simple as in the textbooks."""
    inner = posed(problem)
    if not inner.layout.is_flat or inner.loss.threshold not in (0, 1):
        return "γ"
    return f"ρ/{norm}" if has_rho else f"1/{norm}"


# The multipliers


def support_functions(problem: Problem) -> list[int]:
    """Which of `Solution.functions` have the rows' multipliers: [0], if those are `dual_alpha`."""
    return functions_at_rows(posed(problem).loss)


def has_margin_constraint(problem: Problem) -> bool:
    """Whether a user's primal has `margin=`, whose multipliers are then `dual_alpha`."""
    return posed(problem).statement_loss.canonical.written.margin is not None


def row_states(solution: Solution) -> dict[str, Mask]:
    """The rows that are "inactive", "free" and "bound"; or "support", if bounds are not known."""
    a = row_multipliers(solution)
    used = np.count_nonzero(a, axis=1) > 0
    if has_probabilities(solution.problem):  # none is 0, though float64 may round it so
        return {"support": np.ones_like(used)}
    is_bound = at_bounds(posed(solution.problem).loss, a)
    if is_bound is None:
        return {"inactive": ~used, "support": used}
    bound = (is_bound & (a != 0)).any(axis=1)
    return {"inactive": ~used, "free": used & ~bound, "bound": bound}


def shares_of_cap(solution: Solution) -> Floats | None:
    """How near each row is to a cap on its multipliers, from 0 to 1. None if there is no cap."""
    entry_cap, row_cap = posed(solution.problem).loss.caps
    if np.isinf(entry_cap).all() and np.isinf(row_cap).all():
        return None
    a = np.abs(inner_entries(solution.problem, solution.dual_alpha))
    return np.maximum((a / entry_cap).max(axis=1), a.sum(axis=1) / row_cap)


def common_cap(problem: Problem) -> float | None:
    """The most that a row's multipliers can sum to, if that is finite and the same for all rows."""
    entry_cap, row_cap = posed(problem).loss.caps
    caps = np.minimum(entry_cap.sum(axis=1), row_cap)
    return float(caps[0]) if np.isfinite(caps[0]) and np.all(caps == caps[0]) else None


def multiplier_legend(problem: Problem, coefficient: str) -> list[str]:
    """Sentences on what the optimality conditions make of a row's multipliers.

    `coefficient` is the letter of the kernel expansion. Formulas stand between dollar signs.
    """
    inner = posed(problem)
    if not inner.loss.is_closed_form:
        return []
    if inner.loss.is_likelihood:
        meaning = "Each multiplier is the point's weight times the probability of the rival label."
    else:
        meaning = (
            "A multiplier is inactive if it is 0, bound if it has no room to grow, and else free."
        )
    if inner.layout.is_flat:
        return [meaning]
    own = f"In a point's own label, ${coefficient}$ is minus the sum of its values in the others."
    return [own, meaning]


def other_multipliers_remark(problem: Problem, theta: str) -> str:
    """For multipliers that are not unique. Under a normal prior, theta is unique all the same."""
    remark = "These multipliers are not the only optimal ones"
    if posed(problem).loss.scale:
        return f"{remark}, but all give the same ${theta}$."
    return f"{remark}."


def no_bound_remark(problem: Problem) -> str:
    """For a leave-one-out error that has no bound. Under nu, each row changes the others' terms."""
    return "no bound under nu" if posed(problem).loss.total else "no bound"


# Proofs


def expansion_shortfall(solution: Solution) -> float | None:
    """The error of `primal_alpha`, if theta is certified and its expansion is not as good.

    Of a statement's expansion, `is_expansion` tells instead.
    """
    if solution.certificate.status != "certified":
        return None
    if not posed(solution.problem).loss.is_closed_form:
        return None
    return solution.expansion_error if solution.expansion_error > CERTIFIED_GAP else None


def read_witness(problem: Problem, witness: Floats) -> tuple[Floats, Indices]:
    """Each row's weight in a proof of infeasibility, and the classes whose margins then cancel.

    There are none where a statement is infeasible for a reason of its own, such as a bound on θ.
    """
    layout = posed(problem).layout
    a = inner_entries(problem, witness)
    weights = np.abs(a).sum(axis=1)
    if not _cancels_margins(problem, a):
        return weights, np.zeros(0, dtype=np.intp)
    return weights, np.union1d(layout.own[weights > 0], layout.rivals[a > 0])


def _cancels_margins(problem: Problem, a: Floats) -> bool:
    """Whether the margins, weighted by `a`, sum to 0 for every theta and intercept."""
    inner = posed(problem)
    if problem.classes is None or a.shape != inner.layout.shape or a.min() < 0:
        return False
    if inner.loss.is_closed_form:  # it has no other constraint that could be at fault
        return True
    if problem.intercept and np.abs(inner.layout.spread(a).sum(axis=0)).max() > NEGLIGIBLE:
        return False
    length = inner.space.squared_norm(inner.space.v(a)) ** 0.5
    return bool(length <= NEGLIGIBLE * np.sum(a * inner.space.sizes))


def cone_program_sizes(problem: Problem) -> tuple[int, Counter[str]]:
    """How many variables the primal's cone program has, and how many rows each kind of cone."""
    program = posed(problem).statement_loss.tied.program
    rows = Counter[str]()
    for cone in program.cones:
        name = re.sub("(?<=.)(?=[A-Z])", "-", type(cone).__name__).lower()
        rows[name] += cone.size
    return len(program.q), rows
