"""Whether theta, the intercept and rho are all that a statement's predictions need.

They are not if it adds a variable of its own to the scores. In the cone program, such a variable
enters its rows just as a change of the scores would. So do slacks and thresholds, which predictions
are right to leave out. They are known by their marks:

- The scores are fitted to every label or target by terms that the variable has no part in.
- A threshold, like most slacks, moves every margin the same way, or loosens every row.
- Any other slack belongs to one row of the data, and is not tied to those of other rows.
- A slack that is a function of other variables is kept from being negative.

These tell what an author meant, so they are no proof. A variable with none of them counts as added,
and so does one that carries a recursion over the rows. A further function is held to more, since it
is mostly there to be added: wherever it meets the scores, it must plainly be their slack.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import lsqr

from expfam_cvx._support.arrays import Floats, Indices, Mask
from expfam_cvx._support.inputs import listing
from expfam_cvx.cones.kinds import Nonnegative
from expfam_cvx.statements.canonical import Canonical, has
from expfam_cvx.statements.convexity import summands
from expfam_cvx.statements.printing import as_typed
from expfam_cvx.statements.usage import Usage

SCORES = "margins", "scores"
BY_HAND = "theta", "alpha", "at"
VIEWS = SCORES, BY_HAND
"""A statement has its scores from the model, or makes its own, as X @ model.theta or at(X)."""
IN_RANGE = 1e-6
"""A relative residual that least squares reach with ease, and a column out of range never does."""
WAY_OUT = (
    "Say what it predicts, as in Program(..., decision=lambda Z: model.at(Z) + ...), or with "
    "decision=model.at for the scores alone."
)


def why_no_scores(
    name: str, canonical: Canonical, has_labels: bool, targets: Floats | None
) -> str | None:
    """Why theta and the intercept do not give the fitted scores; or None if they do."""
    if reason := _why_not_alone(name, canonical, has_classes=has_labels and targets is None):
        return reason
    if not has_labels and why_no_boundary(name, canonical):
        return None  # f itself is then all that is offered
    if (variable := _added_to_scores(canonical, has_labels, targets)) is None:
        return None
    added = as_typed(variable, canonical.model)
    if added == "variable":
        added = f"a variable of shape {variable.shape}, which has no name=,"
    return (
        f"{name} adds {added} to the scores, and predictions would leave it out. {WAY_OUT} For an "
        "intercept, use model.f with intercept=True."
    )


def _why_not_alone(name: str, canonical: Canonical, has_classes: bool) -> str | None:
    """Why the model's own function need not be all that is predicted; or None if it is."""
    if not canonical.is_used:
        return (
            f"{name} uses only further functions, and not model.f. Say what it predicts, as in "
            "Program(..., decision=lambda Z: g.at(Z))."
        )
    if all(_is_apart_or_slack(canonical, usage, has_classes) for usage in canonical.further):
        return None
    return (
        f"{name} joins a further function to the scores, and predictions would leave it out. "
        f"{WAY_OUT}"
    )


def why_no_boundary(name: str, canonical: Canonical) -> str | None:
    """For novelty, why f(x) = rho need not be the boundary; or None if it is."""
    if canonical.reads("diagonal"):
        return (
            f"{name} uses model.diagonal, so f(x) = rho need not be its boundary. Compare "
            "decision_function with what your statement asks, say what it predicts with "
            "Program(decision=...), or use EnclosingBall."
        )
    if canonical.uses("rho"):
        return None
    own = [as_typed(each) for each in canonical.own_variables if each.size == 1]
    in_place = f" in place of {listing(own)}" if own else ""
    return (
        f"{name} does not use model.rho, so the boundary f(x) = rho is not known. Write model.rho "
        f"for the threshold{in_place}. A fixed one is a constraint, model.rho == 1. Or say what "
        "it predicts, with Program(decision=...)."
    )


def _added_to_scores(canonical: Canonical, has_labels: bool, targets: Floats | None) -> Any | None:
    """The first such variable. With labels, predictions leave out rho too."""
    variables = canonical.own_variables
    if has_labels and canonical.uses("rho"):
        variables = [*variables, canonical.variables["rho"]]
    has_classes = has_labels and targets is None
    if has_classes and (recursive := _in_recursions(canonical)):
        return recursive[0]
    if has_labels and (intercepts := _intercepts_at_points(canonical)):
        return intercepts[0]
    views = [_Rows(canonical, names, has_classes) for names in VIEWS if canonical.uses(*names)]
    for rows in views:
        remaining = [each for each in variables if not rows.substitute(canonical.places_of(each))]
        for variable in remaining:
            places = canonical.places_of(variable)
            if not rows.adds(places):
                continue
            is_fitted_without = has_labels and views[0].fit_without(places, targets)
            if not is_fitted_without:
                return variable
    return None


def _in_recursions(canonical: Canonical) -> list[Any]:
    """Variables by row that a constraint on the scores bounds, and an atom in one reads again.

    They pass the scores on from row to row, as the forward algorithm of a chain does.
    """
    scores = [each for name, each in canonical.variables.items() if name.endswith(SCORES)]
    terms = [
        term
        for condition in canonical.conditions
        if any(has(condition.expression, each) for each in scores)
        for term in summands(condition.expression)
    ]
    bounded = {term.id for term in terms if not term.args}
    read = {each.id for term in terms if term.args for each in term.variables()}
    by_row = [each for each in canonical.own_variables if each.size >= canonical.model.n_samples]
    return [each for each in by_row if each.id in bounded & read]


def _is_apart_or_slack(canonical: Canonical, further: Usage, has_classes: bool) -> bool:
    """Whether a function only loosens the limits that it shares with the scores, as in SVM+."""
    program = canonical.program
    A = sp.vstack([program.A, program.q[None]], "csr")
    is_limit = np.append(program.rows_in(Nonnegative) & ~program.is_equation, False)
    on_scores = _on_values(canonical, canonical, A)
    on_further = _on_values(canonical, further, A)
    is_shared = _is_used(on_scores) & _is_used(on_further)
    if not is_shared.any():
        return True
    if not is_limit[is_shared].all() or (on_further[is_shared] > 0).nnz:
        return False
    # Without labels to turn it, a function that is added to a one-sided limit loosens it too. It is
    # a slack only if it is kept from being negative, and has other data than predictions have.
    is_two_sided = not _has_one_sign(on_scores[is_shared])
    is_sign = is_limit & ~is_shared & (np.diff(A.indptr) == 1) & (np.append(program.b, 0) == 0)
    is_kept = _is_used((on_further[is_sign] < 0).T)[_is_used(on_further[is_shared].T)].all()
    is_privileged = further.sample.reader is not canonical.sample.reader
    return bool(has_classes or is_two_sided or (is_kept and is_privileged))


def _on_values(canonical: Canonical, usage: Usage, A: Any) -> Any:
    """How the rows depend on a function's values, also by way of variables that equations name."""
    names = filter(usage.uses, (*SCORES, "named margins", "named scores", *BY_HAND, "b"))
    columns = [np.zeros(0, np.intp), *(usage.columns(name).ravel() for name in names)]
    on_values = A[:, np.concatenate(columns)]
    of_atoms = np.setdiff1d(range(A.shape[1]), canonical.typed_places)
    is_typed_equation = np.append(canonical.program.is_equation, False) & ~_is_used(A[:, of_atoms])
    pending = [A[:, canonical.places_of(each)] for each in canonical.own_variables]
    while True:  # each turn takes one variable off the list
        reached = is_typed_equation & _is_used(on_values)
        at = next((at for at, each in enumerate(pending) if each[reached].nnz), None)
        if at is None:
            return on_values
        on_variable = pending.pop(at)
        through = on_variable @ (on_variable[reached].T @ on_values[reached])
        on_values = on_values - sp.diags_array(1.0 * ~reached) @ through


def _intercepts_at_points(canonical: Canonical) -> list[Any]:
    """Numbers that are added to f at rows and at points alike.

    In each alone they may look like thresholds, as where the points stand for the second class.
    """
    layout = canonical.sample.space.layout
    if not (layout.is_flat and canonical.uses("at") and canonical.uses("margins")):
        return []
    A = canonical.program.A
    on_f = [canonical.entry_columns(of_copies).ravel() for of_copies in (False, True)]
    shift: Any = sum(A[:, each[each >= 0]] @ layout.sign[each >= 0, 0] for each in on_f)
    at_points = _is_used(A[:, canonical.columns("at")])

    def is_intercept(variable: Any) -> bool:
        effect = A[:, canonical.places_of(variable)].sum(axis=1)
        is_shared = (effect != 0) & (shift != 0)
        ratios = effect[is_shared] / shift[is_shared]
        is_in_both = at_points[is_shared].any() and not at_points[is_shared].all()
        return bool(is_in_both and np.ptp(ratios) <= IN_RANGE * np.abs(ratios).max())

    return [each for each in canonical.own_variables if each.size == 1 and is_intercept(each)]


class _Rows:
    """The rows of a statement's cone program, and last its linear costs, as they bear on scores."""

    def __init__(self, canonical: Canonical, names: tuple[str, ...], has_classes: bool) -> None:
        program = canonical.program
        self._canonical = canonical
        self._names = names
        self._n_samples = canonical.model.n_samples
        # A small cost is wanted, as a small Ax is by the limit Ax <= b. So their signs agree.
        self._A = sp.vstack([program.A, program.q[None]], "csr")
        self._b = np.append(program.b, 0)
        self._is_equation = np.append(program.is_equation, False)
        self._is_limit = np.append(program.rows_in(Nonnegative) & ~program.is_equation, False)
        self._is_by_hand = names == BY_HAND
        self._has_classes = has_classes and not self._is_by_hand

    def fit_without(self, columns: Indices, targets: Floats | None) -> bool:
        """Whether rows that lack a variable draw each margin upward, or each f to its target."""
        if self._is_by_hand:
            return False
        on_margins = self._on("margins")
        is_free = (np.diff(on_margins.indptr) == 1) & ~_is_used(self._A[:, columns])
        on_margins = on_margins[is_free]
        squares = on_margins.power(2).sum(axis=0)
        if not (len(squares) and squares.all()):
            return False
        # The value of each margin that those rows ask for, by least squares.
        centres = self._b[is_free] @ on_margins / squares
        if targets is not None:
            return bool(np.allclose(centres, targets, atol=IN_RANGE * np.abs(targets).max()))
        sides = ~self._is_equation[is_free] @ on_margins.sign()
        is_one_sided = np.all(sides < 0) or np.all(sides > 0)
        return bool(np.all(centres >= 0 if is_one_sided else centres > 0))

    def substitute(self, columns: Indices) -> bool:
        """If equations only give a name to something of the scores, read its uses as theirs."""
        A = self._A
        on_variable = A[:, columns]
        own = np.flatnonzero((_is_used(on_variable) & _is_used(self._on_scores()))[:-1])
        pivots = on_variable[own]
        is_one_to_one = pivots.nnz == len(own) == len(columns) == len(np.unique(pivots.indices))
        is_as_typed = np.isin(A[own].indices, self._canonical.typed_places).all()
        if not (is_one_to_one and is_as_typed and self._is_equation[own].all()):
            return False
        is_use = ~np.isin(np.arange(A.shape[0]), own)
        multiples = sp.diags_array(1.0 * is_use) @ on_variable @ pivots.power(-1).T
        self._A = A - multiples @ A[own]
        self._b = self._b - multiples @ self._b[own]
        self._A.eliminate_zeros()
        return True

    def adds(self, columns: Indices) -> bool:
        """Whether a variable moves rows as the scores do, with no mark of a slack or threshold."""
        on_scores = self._on_scores()
        on_variable = self._A[:, columns]
        has_scores = _is_used(on_scores)
        # One arbitrary value of the variable stands for them all.
        effect = on_variable @ np.random.default_rng(0).uniform(1, 2, len(columns))
        is_shared = self._like_scores(has_scores & _is_used(on_variable), effect)
        # No row's scores can stand in for a chain's transitions. Unlike a slack, they tighten rows.
        in_rows = np.append((has_scores & _is_used(on_variable))[:-1], False)
        if self._has_classes and not is_shared.any() and (on_variable[in_rows] > 0).nnz:
            is_shared = in_rows
        if not is_shared.any():
            return False
        beside = on_variable[is_shared]
        is_elsewhere = np.append(~has_scores[:-1], False)
        if self._is_private(beside, on_scores[is_shared]):
            # Together its entries are one function, so it is they together that have a sign.
            beside = sp.csr_array(beside.sum(axis=1)[:, None])
            if not self._is_tied(columns, on_variable[is_elsewhere], is_elsewhere):
                return False
        if self._is_threshold(beside, is_shared, effect):
            return False
        # At an arbitrary value, two rows have the same effect only if they hold the same function.
        limited = effect[~has_scores & self._is_limit]
        is_kept = np.isin(effect[is_shared], limited) & ~np.isin(-effect[is_shared], limited)
        return not is_kept.all()

    def _like_scores(self, is_shared: Mask, effect: Floats) -> Mask:
        """The shared rows, if a change of the scores has that effect on them.

        The costs count if it has on them too, since a threshold has a cost of its own.
        """
        on_scores = self._on_scores()
        in_rows = np.append(is_shared[:-1], False)
        none = np.zeros_like(is_shared)
        if self._is_by_hand:
            # Beside the model's scores, a few rows on the weights are a prior, and no scores.
            is_prior = self._canonical.uses(*SCORES) and in_rows.sum() < self._n_samples
            return none if is_prior else is_shared
        if not in_rows.any():
            return none
        for rows in (is_shared, in_rows):
            if _is_in_range(on_scores[rows], effect[rows]):
                return rows
        return none

    def _is_threshold(self, beside: Any, is_shared: Mask, effect: Floats) -> bool:
        """Whether it moves every margin the same way, or loosens every row."""
        on_scores = self._on_scores()
        if self._has_classes:
            return _has_one_sign(beside * self._orientation()[is_shared, None])
        if not (self._is_limit[is_shared].all() and _has_one_sign(beside)):
            return False
        # An intercept too may be on one side only, if that is the side of every score's every row.
        has_scores = _is_used(on_scores)
        is_single = np.diff(on_scores.indptr) == 1
        if self._is_by_hand or not is_single[is_shared].all():
            return True
        return not _is_in_range(on_scores[has_scores], effect[has_scores])

    def _is_private(self, beside: Any, on_scores: Any) -> bool:
        """Whether each entry of a variable meets only one row, of the program or of the data."""
        is_alone = (beside != 0).sum(axis=0) <= 1
        if self._is_by_hand:
            return bool(is_alone.all())
        widths = [self._on(name).shape[1] // self._n_samples for name in SCORES]
        data_rows = np.concatenate([np.arange(self._n_samples).repeat(n) for n in widths])
        by_data_row = sp.eye_array(self._n_samples, format="csr")[data_rows]
        met = abs(beside).T @ abs(on_scores) @ by_data_row
        return bool(np.all(is_alone | ((met != 0).sum(axis=1) <= 1)))

    def _is_tied(self, columns: Indices, elsewhere: Any, is_elsewhere: Mask) -> bool:
        """Whether its entries are set against each other, or are given by other variables."""
        P = self._canonical.program.P[columns][:, columns]
        is_opposed = _is_used(elsewhere > 0) & _is_used(elsewhere < 0)
        named = np.concatenate([[], *map(self._canonical.places_of, self._canonical.own_variables)])
        others = self._A[:, np.setdiff1d(named, columns).astype(np.intp)]
        is_defined = (self._is_equation & _is_used(others))[is_elsewhere] & _is_used(elsewhere)
        return bool(sp.triu(P, 1).nnz or is_opposed.any() or is_defined.any())

    def _orientation(self) -> Floats:
        """For each row, the sign with which it sees its margins, or else its own score."""
        on_margins, on_own = (self._on(name).sum(axis=1) for name in SCORES)
        return np.sign(np.where(on_margins != 0, on_margins, on_own))

    def _on_scores(self) -> Any:
        return sp.hstack([self._on(name) for name in self._names], format="csr")

    def _on(self, name: str) -> Any:
        """The coefficients of a variable of the model, with those of its copy in `margin=`."""
        canonical = self._canonical
        names = filter(canonical.uses, (name, f"named {name}"))
        parts = [self._A[:, canonical.columns(each).ravel()] for each in names]
        return sum(parts[1:], parts[0]) if parts else self._A[:, []]


def _is_used(matrix: Any) -> Mask:
    """The rows that have an entry."""
    return (matrix != 0).sum(axis=1) > 0


def _has_one_sign(matrix: Any) -> bool:
    """Whether no column has both."""
    return not np.any(_is_used(matrix.T > 0) & _is_used(matrix.T < 0))


def _is_in_range(matrix: Any, target: Floats) -> bool:
    """Whether some change of the scores does to these rows what `target` does."""
    sizes = abs(matrix).sum(axis=1)
    matrix = matrix / sizes[:, None]
    target = target / sizes
    change = lsqr(matrix, target, atol=IN_RANGE**2, btol=IN_RANGE**2)[0]
    return bool(np.linalg.norm(matrix @ change - target) <= IN_RANGE * np.linalg.norm(target))
