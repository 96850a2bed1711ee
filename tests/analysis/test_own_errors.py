"""A user's measure of error, against fits made by hand; and no squared error where f is a link."""

import pickle
from dataclasses import dataclass

import cvxpy as cp
import numpy as np
import pytest
from matplotlib.collections import PathCollection
from numpy.testing import assert_allclose, assert_array_equal

import expfam_cvx as ef
from expfam_cvx.plot.canvas import blank_axes
from tests.oracle import blobs

X, Y = blobs(12)
T = np.exp(X[:, 0] / 2 + X[:, 1] / 4)
WEIGHTS = np.array([0, 1, 2] * 4)


@dataclass(frozen=True)
class LogRidge(ef.Objective):
    """Its f estimates log t, so its twin is LeastSquares on the logarithms."""

    C: float = 1
    regression = True

    def primal(self, model):
        loss = model.weights @ cp.square(np.log(model.targets) - model.f)
        return ef.Program(minimize=model.squared_norm / 2 + self.C * loss)


def in_logs(t, f):
    return (np.log(t) - f) ** 2


OWN = ef.Problem(LogRidge(), X, T, intercept=True, sample_weight=WEIGHTS)
TWIN = OWN.replace(objective=ef.LeastSquares(), y=np.log(T))
SOFT = ef.Problem(ef.SoftMargin(), X, np.where(Y > 0, "yes", "no"), intercept=True)


def test_folds_are_scored_by_the_function():
    own = ef.cross_validate(OWN, C=[0.1, 10], folds=3, error=in_logs)
    twin = ef.cross_validate(TWIN, C=[0.1, 10], folds=3)
    assert_allclose(own.fold_errors, twin.fold_errors)
    assert_allclose(np.log(T) - own.margins, twin.margins, atol=1e-9)
    assert "squared" not in str(own) + ef.plot.errors(own, blank_axes()).get_ylabel()


def test_a_path_is_scored_by_the_function():
    held, sweep = X[:5] + 0.5, {"C": [10, 0.1]}
    own = ef.regularization_path(
        OWN, **sweep, validation=(held, T[:5]), error=lambda t, f: in_logs(t, f)
    )
    twin = ef.regularization_path(TWIN, **sweep, validation=(held, np.log(T[:5])))
    assert_allclose(own.validation_errors, twin.validation_errors)
    assert_allclose(pickle.loads(pickle.dumps(own)).training_errors, twin.training_errors)
    assert "squared" not in str(own)


def test_left_out_rows_and_other_objectives_are_scored_by_the_function():
    solution = ef.solve(OWN)
    own = ef.sparsity(solution, leave_one_out=True, side_by_side=[LogRidge(2)], error=in_logs)
    twin = ef.sparsity(ef.solve(TWIN), leave_one_out=True, side_by_side=[ef.LeastSquares(2)])
    assert own.leave_one_out_error == pytest.approx(twin.leave_one_out_error)
    for ours, theirs in zip(own.side_by_side.lines, twin.side_by_side.lines, strict=True):
        assert ours.training_error == pytest.approx(theirs.training_error)
    assert not any(word in str(own) for word in ("squared", "RMS", "residual"))


def test_a_classifier_has_its_own_labels_and_scores_in_any_process():
    def hinge(labels, f):
        return np.maximum(1 - np.where(labels == "yes", f, -f), 0)

    sweep = ef.cross_validate(SOFT, folds=3, n_jobs=2, error=lambda y, f: hinge(y, f))
    assert sweep.errors == pytest.approx(np.maximum(1 - sweep.margins, 0).mean())
    assert "%" not in str(sweep)
    found = ef.sparsity(ef.solve(SOFT), leave_one_out=True, error=hinge)
    margins = found.leave_one_out_margins
    assert found.leave_one_out_error == pytest.approx(np.maximum(1 - margins, 0).mean())
    assert_array_equal(found.leave_one_out_mistakes, np.flatnonzero(margins <= 0))


def test_several_classes_have_a_column_each():
    three = ef.Problem(ef.SoftMargin(), *blobs(18, k=3), intercept=True)
    sweep = ef.cross_validate(three, folds=3, error=lambda y, f: three.classes[f.argmax(1)] != y)
    assert_allclose(sweep.fold_errors, ef.cross_validate(three, folds=3).fold_errors)


def test_without_the_function_nothing_is_solved(monkeypatch):
    solution = ef.solve(OWN)
    monkeypatch.setattr("expfam_cvx.analysis.refitting.solve", None)
    for job in (
        lambda: ef.cross_validate(OWN),
        lambda: ef.regularization_path(OWN, C=[1], validation=(X, T)),
        lambda: ef.sparsity(solution, leave_one_out=True),
    ):
        with pytest.raises(ef.InputError, match="error="):
            job()


def test_without_the_function_nothing_claims_that_f_estimates_the_target():
    path = ef.regularization_path(OWN, C=[1, 2])
    solution = path.solutions[0]
    assert np.isnan(path.training_errors).all()
    assert "error" not in str(path)
    with pytest.raises(ef.InputError, match="error="):
        ef.plot.errors(path, blank_axes())
    assert ef.sparsity(solution, side_by_side=True).side_by_side.lines[0].training_error is None
    texts = [str(solution), str(ef.sparsity(solution)), ef.worked_solution(solution)]
    for each in (solution, ef.solve(OWN.replace(X=X[:, :1]))):
        for picture in (ef.plot.regions, ef.plot.margins):
            ax = picture(each, blank_axes())
            texts += [ax.get_xlabel(), ax.get_ylabel()]
        with pytest.raises(ef.InputError, match="no slacks"):
            ef.plot.regions(each, blank_axes(), slacks=True)
    assert not any(word in " ".join(texts) for word in ("RMS", "residual", "prediction"))
    (dots,) = ef.plot.regions(solution, blank_axes()).findobj(PathCollection)
    assert_allclose(dots.get_offsets(), np.c_[solution.margins, T][WEIGHTS > 0])


@pytest.mark.parametrize(
    "error",
    [
        lambda t, f: np.mean(t - f),
        lambda t, f: t[:, None] - f,
        lambda t, f: f[1:],
        lambda t, f: f * np.nan,
        lambda t, f: ["far"] * len(f),
        lambda t, f: None,
        "squared",
    ],
)
def test_a_bad_function_is_refused(error):
    with pytest.raises(ef.InputError, match="error= must"):
        ef.cross_validate(TWIN, folds=2, error=error)


def test_a_parameter_named_error_is_not_taken_for_the_function():
    @dataclass(frozen=True)
    class Tolerant(LogRidge):
        error: float = 0.1

    for sweep in (ef.cross_validate, ef.regularization_path):
        with pytest.raises(ef.InputError, match="rename"):
            sweep(OWN.replace(objective=Tolerant()), error=[0.1, 1], C=[1])
