"""One far row, target or column changes no verdict on the others. The optima are found by hand."""

import cvxpy as cp
import numpy as np
import pytest

import expfam_cvx as ef

FAR = [1e3, 1e6, 1e9, 1e12]
LABELS = np.array([-1, 1, 1, 1, 1])
OTHER_LABELS = np.array([-1, -1, 1, 1, 1])


def line(far, y=LABELS, **options):
    """theta = 2 with either labels. b is -1, or with the others -3."""
    return ef.Problem(ef.HardMargin(), [[0], [1], [2], [3], [far]], y, intercept=True, **options)


def tube(far, epsilon=0.5):
    """The far targets pull equally up and down, and f(x) = x/2 + 1/2 touches the tube twice."""
    X, targets = [[0], [2], [1], [1]], [0, 2, far, -far]
    return ef.Problem(ef.EpsilonTube(C=1, epsilon=epsilon), X, targets, intercept=True)


def hinge(m):
    return ef.Program(minimize=m.squared_norm / 2 + 5 * cp.sum(cp.pos(1 - m.margins)))


def answers(far):
    """Problems, each with its optimum."""
    yield line(far), {"theta": [2], "intercept": -1, "dual_alpha": [2, 2, 0, 0, 0]}
    yield line(far, sample_weight=[1, 1, 1, 1, 0]), {"theta": [2], "intercept": -1}
    yield line(far).replace(objective=ef.SquaredHinge(1)), {"theta": [1], "intercept": -0.5}
    yield line(far, kernel=ef.Polynomial(2, coef0=0)), {"theta": [2], "intercept": -1}
    yield tube(far), {"theta": [0.5], "intercept": 0.5, "dual_alpha": [-0.25, 0.25, 1, -1]}
    yield ef.Problem(ef.OneClass(0.5), [[1], [3], [far]]), {"theta": [5 / 3], "rho": 5}
    three = ef.Problem(ef.HardMargin(), [[-2], [0], [2], [far]], [0, 1, 2, 2], intercept=True)
    yield three, {"theta": [[-1, 0, 1]], "intercept": [-1 / 3, 2 / 3, -1 / 3]}
    wide = ef.Problem(ef.HardMargin(), [[0, 0], [1, 0], [0, far]], [0, 1, 1], intercept=True)
    yield wide, {"theta": [2, 2 / far], "intercept": -1}
    if far <= 1e9:  # as far as a statement is certified
        yield line(far).replace(objective=hinge), {"theta": [2], "intercept": -1}


@pytest.mark.parametrize("far", FAR)
def test_verify_accepts_the_optimum_and_nothing_near_it(far):
    for problem, answer in answers(far):
        assert ef.verify(problem, **answer), problem
        for name, part in answer.items():
            wrong = np.array(part, dtype=float)
            wrong.flat[np.flatnonzero(wrong)[-1]] *= 1.001
            assert not ef.verify(problem, **{name: wrong}), (problem, name)


def test_a_tiny_weight_that_misclassifies_a_far_row_is_wrong():
    X = [[0, 0], [1, 0], [5, 1e12]]
    problem = ef.Problem(ef.HardMargin(), X, [0, 1, 1], intercept=True)
    assert ef.verify(problem, theta=[2, 0], intercept=-1)
    verdict = ef.verify(problem, theta=[2, -1e-10], intercept=-1)
    assert verdict.reason.startswith("Row 2 has margin -91, below 1")


def test_a_far_targets_multiplier_excuses_no_other():
    # The rows are too far apart to interact, so each multiplier is half of its target.
    problem = ef.Problem(ef.LeastSquares(0.5), [[0], [99], [199]], [1.0, 3, 1e12], kernel=ef.RBF(1))
    assert ef.verify(problem, dual_alpha=[0.5, 1.5, 5e11])
    assert not ef.verify(problem, dual_alpha=[0.5, 1.51, 5e11])


@pytest.mark.parametrize("far", FAR)
def test_the_range_of_intercepts_and_the_support(far):
    problem = ef.Problem(ef.SoftMargin(0.1), [[1], [3], [far]], [0, 1, 1], intercept=True)
    found = [ef.verify(problem, intercept=b).optimal for b in (-1.2001, -1.2, 0.4, 0.4001)]
    assert found == [False, True, True, False]
    near = line(far).replace(X=[[0], [1], [1.0001], [3], [far]])
    assert ef.verify(near, support=[0, 1])
    assert not ef.verify(near, support=[0, 1, 2])


@pytest.mark.parametrize("far", FAR)
def test_compare_sees_another_intercept(far):
    def written(labels):
        w, b = cp.Variable(1), cp.Variable()
        margins = cp.multiply(labels, line(far).X @ w + b)
        return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2), [margins >= 1])

    statements = {"right": written(LABELS), "wrong": written(OTHER_LABELS)}
    comparison = ef.compare(line(far), forms=[], statements=statements, time_limit=0.2)
    assert comparison.verdicts == {"right": "agrees", "wrong": "undecided"}


@pytest.mark.parametrize("far", FAR)
def test_a_far_target_hides_no_wrong_tube(far):
    wrong = tube(far, epsilon=0.6).objective
    comparison = ef.compare(
        tube(far), forms=[], statements=[wrong.primal, wrong.dual], solvers="CLARABEL"
    )
    assert "agrees" not in comparison.verdicts.values()
    assert ef.compare(tube(far), solvers="native").agree


@pytest.mark.parametrize("far", FAR)
def test_same_classifier(far):
    three = ef.Problem(
        ef.HardMargin(), [[0], [1], [2], [4], [far]], [0, 1, 1, 2, 2], intercept=True
    )
    novelty = ef.Problem(ef.OneClass(0.5), [[1], [2], [3], [4], [far]])
    for first, second in [
        (line(far), line(far, OTHER_LABELS)),
        (three, three.replace(y=[0, 0, 1, 2, 2])),
        (novelty, novelty.replace(objective=ef.OneClass(0.7))),
        (tube(far), tube(far, epsilon=0.501)),
    ]:
        assert ef.same_classifier(ef.solve(first), ef.exact(first))
        assert not ef.same_classifier(ef.solve(first), ef.solve(second))


@pytest.mark.parametrize("far", FAR)
def test_a_far_row_costs_the_others_no_digits(far):
    solution = ef.solve(line(far).replace(X=[[0.1], [0.8], [2], [3], [far]]))
    assert (solution.theta[0], solution.intercept) == pytest.approx((20 / 7, -9 / 7), rel=1e-11)
