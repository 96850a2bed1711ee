"""A point's score is what `decision=` gives it alone, in a solution and in its file alike."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse

import expfam_cvx as ef
from tests.io.test_stored_statements import deciding
from tests.machines import GRADES, NARROW, X

MANY = np.random.default_rng(0).normal(size=(1000, 2))
REFUSAL = "decision= gives row .* points.* alone"


@pytest.mark.parametrize(
    "decide",
    [
        lambda m, g, b, Z: m.at(Z) if len(Z) < 50 else -m.at(Z),
        lambda m, g, b, Z: m.at(Z) if Z.shape[0] < 50 else m.at(-Z),
        lambda m, g, b, Z: m.at(Z) + ((2 * g.at(Z)).size >= 50),
        lambda m, g, b, Z: m.at(Z) + 1e-6 * (np.arange(len(Z)) == 777),
    ],
)
def test_a_file_differs_from_no_prediction_that_is_given(decide, tmp_path):
    solution = deciding(decide)
    ef.save(solution, tmp_path / "model.npz")
    alone = [solution.predict([point])[0] for point in MANY[770:780]]
    assert ef.load(tmp_path / "model.npz").predict(MANY)[770:780] == pytest.approx(alone)
    with pytest.raises(ef.InputError, match=REFUSAL):
        solution.predict(MANY)


@pytest.mark.parametrize(
    "decide",
    [
        lambda m, g, b, Z: m.at(Z) if len(Z) < 6 else -m.at(Z),
        lambda m, g, b, Z: m.at(Z) - cp.mean(m.at(Z)),
        lambda m, g, b, Z: m.at(Z)[::-1],
        lambda m, g, b, Z: m.at(Z) + np.arange(len(Z)),
        lambda m, g, b, Z: m.at(Z) / len(Z),
        lambda m, g, b, Z: m.at(Z) - cp.max(m.at(Z)),
        lambda m, g, b, Z: cp.exp(m.at(Z)) / len(Z),
        lambda m, g, b, Z: m.at(Z - Z.mean(axis=0)),
        lambda m, g, b, Z: m.at(Z) + b * Z[0, 0],
    ],
)
def test_other_points_have_no_say(decide, tmp_path):
    solution = deciding(decide)
    with pytest.raises(ef.InputError, match=REFUSAL):
        solution.predict(MANY)
    with pytest.raises(ef.InputError, match=REFUSAL):
        ef.save(solution, tmp_path / "model.npz")
    assert not list(tmp_path.iterdir())


def test_nor_among_several_classes():
    solution = deciding(lambda m, g, b, Z: cp.cumsum(m.at(Z), axis=0), GRADES)
    with pytest.raises(ef.InputError, match=REFUSAL):
        solution.predict(MANY)


@pytest.mark.parametrize(
    "decide",
    [
        lambda m, g, b, Z: cp.hstack([m.at(Z[[row]]) for row in range(len(Z))]),
        lambda m, g, b, Z: scipy.sparse.eye_array(len(Z), format="csr") @ m.at(Z),
        lambda m, g, b, Z: (m.at(Z) + 1e6) - 1e6 * np.ones(len(Z)),
        lambda m, g, b, Z: m.at(Z) + Z @ [1e5 / 3, 1e5 / 7] - cp.Constant(Z) @ [1e5 / 3, 1e5 / 7],
    ],
)
def test_rounding_is_no_difference(decide):
    solution = deciding(decide)
    wanted = NARROW(X, X) @ solution.primal_alpha + solution.intercept
    assert solution.predict(X) == pytest.approx(wanted, abs=1e-9)


def test_nor_are_scores_that_are_all_rounding():
    """Each point has both labels, so f = 0, though no coefficient is."""

    def write(m):
        cost = m.squared_norm + cp.sum_squares(1 - m.margins)
        return ef.Program(minimize=cost, decision=lambda Z: cp.abs(m.at(Z)))

    problem = ef.Problem(write, np.vstack([X, X]), [0] * 30 + [1] * 30, kernel=NARROW)
    assert ef.solve(problem).decision_function(MANY) == pytest.approx(0, abs=1e-12)


def test_exact_margins_are_those_of_each_point_alone():
    """The row at -1 makes theta = 1."""

    def write(m):
        limits = [m.margins >= 1]
        return ef.Program(
            minimize=m.squared_norm, subject_to=limits, decision=lambda Z: m.at(Z) / len(Z)
        )

    assert ef.exact(ef.Problem(write, [[-1], [2], [3]], [0, 1, 1])).margins.tolist() == [1, 2, 3]
