"""Grids, validation sets and left-out margins, against scikit-learn, formulas and deleted rows."""

from dataclasses import dataclass

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.svm import SVC

import expfam_cvx as ef
from expfam_cvx.plot.canvas import blank_axes
from tests.oracle import blobs

X, Y = blobs(24)
T = np.sin(X[:, 0]) + X[:, 1]
CURVED = ef.Problem(ef.SoftMargin(), X, Y, kernel=ef.RBF(), intercept=True)


@dataclass(frozen=True)
class Ridge(ef.Objective):
    price: float = 1
    name: str = "mine"
    regression = True

    def primal(self, model):
        loss = model.weights @ cp.square(model.targets - model.f)
        return ef.Program(minimize=model.squared_norm / 2 + self.price * loss)


def left_out_residuals(gram, C):
    """Allen's formula for ridge regression."""
    inverse = np.linalg.inv(gram + np.eye(len(gram)) / (2 * C))
    return inverse @ T / inverse.diagonal()


def test_a_grid_has_scikit_learns_errors_and_its_heat_map_has_them_in_place():
    grid = {"C": [30, 1, 5], "gamma": [4, 0.2]}
    sweep = ef.cross_validate(CURVED, folds=3, seed=2, **grid)
    peer = GridSearchCV(SVC(tol=1e-9), grid, cv=PredefinedSplit(sweep.fold)).fit(X, Y)
    assert_allclose(sweep.errors, 1 - peer.cv_results_["mean_test_score"])
    assert sweep.best_values == peer.best_params_
    assert sweep.best_problem.kernel == ef.RBF(peer.best_params_["gamma"])
    assert sweep.to_frame()[["C", "gamma"]].to_dict("records") == peer.cv_results_["params"]
    ax = ef.plot.draw(sweep, blank_axes())
    assert_allclose(ax.images[0].get_array(), 100 * sweep.errors.reshape(3, 2)[[1, 2, 0], ::-1])
    assert [tick.get_text() for tick in ax.get_yticklabels()] == ["1", "5", "30"]
    assert ax.get_title("left") == "SoftMargin along C and gamma, RBF, free intercept"


def test_a_seed_shuffles_the_folds_and_keeps_them_stratified():
    first, again, other = (ef.cross_validate(CURVED, folds=4, seed=s).fold for s in (1, 1, 2))
    assert first.tolist() == again.tolist() != other.tolist()
    assert {np.ptp(np.bincount(other[label == Y])) for label in (0, 1)} == {0}


def test_a_path_over_a_grid_reaches_into_a_sum_of_kernels():
    problem = ef.Problem(ef.MAP(), X[:16], Y[:16], kernel=ef.RBF() + ef.Constant(1))
    weights = np.arange(8)
    held = X[16:], Y[16:], weights
    path = ef.regularization_path(problem, gamma=[9, 0.1], sigma2=[5, 1], validation=held)
    assert path.values.tolist() == [[9, 5], [9, 1], [0.1, 5], [0.1, 1]]
    for at, (gamma, sigma2) in enumerate(path.values):
        twin = problem.replace(objective=ef.MAP(sigma2), kernel=ef.RBF(gamma) + ef.Constant(1))
        fit = ef.solve(twin, solver="native")
        assert path.solutions[at].value == pytest.approx(fit.value)
        error = np.average(fit.predict(X[16:]) != Y[16:], weights=weights)
        assert path.validation_errors[at] == pytest.approx(error)
    assert path.best is path.solutions[path.validation_errors.argmin()]


def test_regression_has_mean_squared_errors():
    problem, gram = ef.Problem(ef.LeastSquares(2), X, T, kernel=ef.RBF(1)), ef.RBF(1)(X, X)
    residuals = left_out_residuals(gram, 2)
    found = ef.sparsity(ef.solve(problem), leave_one_out=True)
    assert_allclose(found.leave_one_out_margins, residuals, atol=1e-7)
    assert found.leave_one_out_error == pytest.approx(np.mean(residuals**2))
    assert "mean squared error" in str(found)
    sweep = ef.cross_validate(problem, folds=24, C=[0.5])
    assert_allclose(sweep.margins[0], left_out_residuals(gram, 0.5), atol=1e-7)
    assert sweep.errors[0] == pytest.approx(np.mean(sweep.margins**2))
    path = ef.regularization_path(problem, validation=(X, T + 1), C=[2])
    fitted = gram @ np.linalg.solve(gram + np.eye(24) / 4, T)
    assert path.training_errors[0] == pytest.approx(np.mean((T - fitted) ** 2))
    curve = ef.plot.draw(path, blank_axes()).lines[0]
    assert curve.get_ydata()[0] == pytest.approx(np.mean((T + 1 - fitted) ** 2))


@pytest.mark.parametrize("objective", [ef.SoftMargin(3), lambda m: ef.SoftMargin(3).primal(m)])
def test_a_left_out_margin_is_that_of_a_fit_on_the_other_rows(objective):
    points, labels = blobs(12, k=3)
    solution = ef.solve(ef.Problem(objective, points, labels))
    found = ef.sparsity(solution, leave_one_out=True)
    for row in range(12):
        others = np.delete(points, row, axis=0), np.delete(labels, row)
        fit = ef.solve(ef.Problem(ef.SoftMargin(3), *others), solver="native")
        expected = fit.log_odds_ratio_at(points[[row]], labels[[row]])[0]
        assert found.leave_one_out_margins[row] == pytest.approx(expected, abs=1e-7)
    assert list(found.leave_one_out_mistakes) == list(
        np.flatnonzero(found.leave_one_out_margins <= 0)
    )


def test_no_share_of_novel_rows_is_claimed_without_a_boundary():
    problem = ef.Problem(lambda m: ef.EnclosingBall().primal(m), X[:8], kernel=ef.Polynomial())
    path = ef.regularization_path(problem, degree=[1, 2])
    assert np.isnan(path.training_errors).all()
    with pytest.raises(ef.InputError, match="need not be its boundary"):
        ef.sparsity(path.solutions[0], leave_one_out=True)


@pytest.mark.parametrize(
    ("problem", "options", "message"),
    [
        (CURVED, {"gamma": [1, -1]}, "greater than 0"),
        (CURVED, {"gamma": [1], "breakpoints": True}, "along C alone"),
        (CURVED, {"gamma": range(1, 999), "C": range(1, 999)}, "100,000 settings"),
        (CURVED, {"C": [1], "validation": (X, Y + 5)}, "has the label 5"),
        (CURVED, {"C": [1], "validation": (X[:, :1], Y)}, "In the validation set"),
        (CURVED, {"C": [1], "validation": X}, r"\(X, y\)"),
        (CURVED.replace(kernel=ef.RBF(1) + ef.RBF(2)), {"gamma": [1]}, "more than one gamma"),
        (
            CURVED.replace(kernel=ef.Polynomial()),
            {"C": [1], "gamma": [1], "degree": [1]},
            "or of two",
        ),
        (ef.Problem(Ridge(), X, T), {"name": [1]}, "not of name"),
    ],
)
def test_bad_input(problem, options, message):
    with pytest.raises(ef.InputError, match=message):
        ef.regularization_path(problem, **options)
