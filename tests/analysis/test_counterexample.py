"""Counterexamples, against hand arithmetic, theorems, and answers that are found another way."""

import json
from fractions import Fraction
from functools import partial
from itertools import islice

import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import linprog

import expfam_cvx as ef
from expfam_cvx._support.warning import quietly
from expfam_cvx.analysis.counterexample.small_data import drawn
from expfam_cvx.objectives import BUILT_IN
from expfam_cvx.plot.canvas import blank_axes
from expfam_cvx.report import as_plain
from tests.own_objectives import SquaredHingePrimal, WrongDual

SOFT = ef.SoftMargin(1)


def hinge(margins):
    return cp.sum(cp.pos(1 - margins))


def primal(price=1, prior=0.5, asked=1):
    return lambda m: ef.Program(
        minimize=prior * m.squared_norm + price * cp.sum(cp.pos(asked - m.margins))
    )


def dual(cap=1, half=0.5, floor=0, balanced=True):
    def mine(m):
        bounds = [m.a >= floor] + ([m.a <= cap] if cap else [])
        return ef.Program(
            maximize=cp.sum(m.a) - half * cp.sum_squares(m.v),
            subject_to=bounds + (m.balance if balanced else []),
        )

    return mine


def ridged(m, cap=2):
    """As it is handed to a QP solver."""
    a, X = m.a[:, 0], m.extra["X"]
    Q = np.outer(m.y, m.y) * (X @ X.T) + 1e-8 * np.eye(len(X))
    bounds = [a >= 0, m.y @ a == 0] + ([a <= cap] if cap else [])
    return cp.Problem(cp.Minimize(cp.quad_form(a, Q) / 2 - cp.sum(a)), bounds)


def textbook_dual(C=1, kernel=ef.Linear(), ridge=0, sign=1, is_plain=True):  # noqa: B008
    def mine(m):
        a = cp.Variable(m.n_samples) if is_plain else m.a[:, 0]
        Q = np.outer(m.y, m.y) * kernel(m.extra["X"]) + ridge * np.eye(m.n_samples)
        goal = cp.sum(a) - cp.quad_form(a, cp.psd_wrap(Q)) / 2
        sense = cp.Maximize(goal) if sign > 0 else cp.Minimize(-goal)
        return cp.Problem(sense, [a >= 0, a <= C * m.weights, m.y @ a == 0])

    return mine


def textbook_primal(C=1):
    def mine(m):
        X = m.extra["X"]
        w, b, xi = cp.Variable(X.shape[1]), cp.Variable(), cp.Variable(len(X))
        margins = cp.multiply(m.y, X @ w + b)
        goal = cp.sum_squares(w) / 2 + C * cp.sum(xi)
        return cp.Problem(cp.Minimize(goal), [xi >= 0, margins >= 1 - xi])

    return mine


def tube_dual(C=1, kernel=ef.Linear(), ridge=0):  # noqa: B008
    def mine(m):
        up, down = (cp.Variable(m.n_samples, nonneg=True) for _ in range(2))
        K = cp.psd_wrap(kernel(m.extra["X"]) + ridge * np.eye(m.n_samples))
        a = up - down
        goal = m.targets @ a - 0.1 * cp.sum(up + down) - cp.quad_form(a, K) / 2
        caps = C * m.weights
        return cp.Problem(cp.Maximize(goal), [up <= caps, down <= caps, cp.sum(a) == 0])

    return mine


def negative_slacks(m):
    xi = cp.Variable(m.shape)
    return ef.Program(minimize=m.squared_norm / 2 + cp.sum(xi), margin=m.margins >= 1 - xi)


def mean_loss(m):
    return ef.Program(minimize=m.squared_norm / 2 + hinge(m.margins) / m.n_samples)


def held_intercept(m):
    return ef.Program(minimize=m.squared_norm / 2 + hinge(m.margins) + cp.square(m.b[1] - m.b[0]))


def one_norm(m):
    return ef.Program(minimize=cp.norm1(m.theta) + hinge(m.margins))


def one_norm_by_bounds(m):
    u = cp.Variable(m.theta.shape)
    goal = 3 * (cp.sum(u) + hinge(m.margins))
    return ef.Program(minimize=goal, subject_to=[u >= m.theta, u >= -m.theta])


def is_separable(X, y):
    rows = -y[:, None] * np.column_stack([X, np.ones(len(X))])
    return linprog(np.zeros(rows.shape[1]), rows, -np.ones(len(y)), bounds=(None, None)).success


def words(result):
    return " ".join(str(result).split())


def solved(objective, found, **options):
    problem = ef.Problem(objective, found.X, found.y, sample_weight=found.sample_weight, **options)
    with quietly():  # the smallest data often have theta = 0
        return ef.solve(problem)


@pytest.mark.parametrize(
    ("slip", "x", "right", "wrong"),
    [
        (dual(balanced=False), [0, 2], "1/2", "9/8"),
        (dual(cap=2), [0, 0], "2", "4"),
        (dual(cap=None), [0, 0], "2", None),
        (dual(half=1), [0, 1], "3/2", "1"),
        (primal(price=2), [0, 0], "2", "4"),
        (primal(prior=1), [0, 1], "3/2", "7/4"),
        (mean_loss, [0, 0], "2", "1"),
        (negative_slacks, [-1, 1], "1/2", "0"),
        (held_intercept, [0, 2], "1/2", "1"),
    ],
)
def test_a_slip_is_found_on_two_points(slip, x, right, wrong):
    found = ef.counterexample(SOFT, slip, intercept=True, tries=75)
    assert (found.X.ravel().tolist(), found.y.tolist(), found.minimal) == (x, [-1, 1], "overall")
    assert (found.a.value, found.b.value) == (Fraction(right), wrong and Fraction(wrong))


@pytest.mark.parametrize("kind", BUILT_IN)
def test_no_built_in_differs_from_its_dual(kind):
    objective = kind()
    found = ef.counterexample(objective, objective.dual, intercept=objective.labelled, tries=12)
    assert not found
    assert found.tried > sum(found.undecided.values()) + found.without_optimum
    assert not found.undecided or kind is ef.MaxLikelihood


@pytest.mark.parametrize(
    "options",
    [
        {"classes": 3, "weights": True},
        {"kernel": ef.Polynomial(2), "tolerance": 0},
        {"kernel": ef.RBF(0.5), "tolerance": 0, "classes": 3},
    ],
)
def test_nor_under_other_kernels_and_classes(options):
    found = ef.counterexample(SOFT, SOFT.dual, intercept=True, tries=8, **options)
    assert (bool(found), found.tried, found.undecided, found.within_tolerance) == (False, 8, {}, 0)


@pytest.mark.parametrize(
    "square",
    [
        lambda v: cp.sum(cp.square(v)),
        lambda v: cp.norm(v, "fro") ** 2,
        lambda v: cp.sum_squares(v[:, 0]),
    ],
)
def test_the_length_of_v_may_be_written_in_several_ways(square):
    def mine(m):
        return ef.Program(maximize=cp.sum(m.a) - square(m.v) / 2, subject_to=[m.a >= 0, m.a <= 1])

    found = ef.counterexample(SOFT, mine, kernel=ef.RBF(1), tries=4)
    assert (bool(found), found.undecided) == (False, {})


def test_the_entries_of_v_need_features():
    def mine(m):
        limits = [m.a >= 0, m.a <= 1, cp.abs(m.v) <= 1]
        return ef.Program(maximize=cp.sum(m.a), subject_to=limits)

    assert not ef.counterexample(one_norm, mine, tries=15)  # the duality of linear programs
    with pytest.raises(ef.InputError, match=r"only the length of model\.v"):
        ef.counterexample(SOFT, mine, kernel=ef.RBF(1), tries=4)


def test_certified_bounds_hold_the_value_that_is_worked_by_hand():
    """Under RBF, with 0 and 1 labelled apart, a = 1 is capped and v^2 / 2 = 1 - 1/e."""
    found = ef.counterexample(SOFT, dual(half=0.25), kernel=ef.RBF(1), tries=30)
    assert found.X.tolist() == [[0], [1]]
    for side, value in ((found.a, 1 + 1 / np.e), (found.b, 1.5 + 0.5 / np.e)):
        assert side.bounds == pytest.approx([value, value], rel=1e-9)
    assert "certified bounds" in words(found)


def test_a_class_is_read_by_its_primal_and_its_dual_by_name():
    assert not ef.counterexample(ef.SquaredHinge(2), SquaredHingePrimal(2), tries=8)
    wrong = WrongDual(1, factor=2)
    found = ef.counterexample(wrong, wrong.dual, tries=8)
    assert (found.a.value, found.b.value) == (2, 4)  # at x = 0 each slack is 1


def test_regression_and_novelty():
    found = ef.counterexample(ef.LeastSquares(), ef.EpsilonTube().dual, tries=30)
    assert (found.X.tolist(), found.y.tolist()) == ([[0]], [1])
    assert (found.a.value, found.b.value) == (1, Fraction(9, 10))
    found = ef.counterexample(
        lambda m: ef.OneClass().primal(m), lambda m: ef.EnclosingBall().dual(m), classes=1, tries=9
    )
    assert (found.X.tolist(), found.y) == ([[1]], None)
    assert (found.a.value, found.b.value) == (Fraction(-1, 2), 0)


def test_weights_are_tried_only_on_request():
    assert not ef.counterexample(SOFT, primal(), tries=10)
    found = ef.counterexample(SOFT, primal(), weights=True, tries=30)
    assert (found.X.tolist(), sorted(found.sample_weight)) == ([[0], [0]], [1, 2])
    assert (found.a.value, found.b.value) == (3, 2)


def test_a_ridge_is_counted_and_is_a_difference_only_on_request():
    found = ef.counterexample(ef.SoftMargin(2), ridged, intercept=True, tries=15)
    assert not found
    assert found.within_tolerance > 5
    found = ef.counterexample(ef.SoftMargin(2), ridged, intercept=True, tries=15, tolerance=0)
    assert found.a.value - found.b.value == Fraction(4, 10**8)
    assert "raise the tolerance" in words(found)
    found = ef.counterexample(ef.HardMargin(), lambda m: ridged(m, None), intercept=True, tries=9)
    assert not found
    assert "no more than a ridge of 1e-08 can cause" in words(found)
    options = {"intercept": True, "tries": 9, "tolerance": 0}
    found = ef.counterexample(ef.HardMargin(), lambda m: ridged(m, None), **options)
    assert (found.a.value, found.b.value) == (None, 10**8)
    assert "may be a ridge's" in words(found)


@pytest.mark.parametrize("C", [100, 10_000])
def test_the_customary_ridge_is_no_difference_and_hides_no_wrong_price(C):
    options = {"intercept": True, "weights": True, "tries": 24}
    for objective, write in ((ef.SoftMargin, textbook_dual), (ef.EpsilonTube, tube_dual)):
        assert not ef.counterexample(objective(C), write(C, ridge=1e-8), **options)
        assert ef.counterexample(objective(C), write(1.01 * C, ridge=1e-8), **options)


def test_built_in_objectives_have_no_ridge():
    for other in (ef.SoftMargin(1.000000001), ef.SoftMargin(1.000000001).dual):
        found = ef.counterexample(SOFT, other, tries=3)
        assert found.b.value - found.a.value == Fraction(2, 10**9)
        assert "ridge" not in words(found)


def test_an_answer_without_a_certificate_is_no_optimum():
    """With a point in both classes the dual is unbounded, and a solver stops at about 2e9."""
    hard = ef.HardMargin()
    found = ef.counterexample(
        hard,
        hard.dual,
        kernel=ef.RBF(1),
        intercept=True,
        where=lambda X, y: len(X) > len(np.unique(X, axis=0)) > 1,
        tries=25,
    )
    assert not found
    assert "No answer could be certified" in words(found)


def test_a_dual_is_proved_where_all_points_coincide():
    found = ef.counterexample(SOFT, ef.SoftMargin(2).dual, kernel=ef.RBF(0.5), intercept=True)
    assert (found.X.tolist(), found.minimal) == ([[0], [0]], "overall")
    assert (found.a.value, found.b.value) == (pytest.approx(2), 4)
    assert list(found.b.dual_alpha) == [2, 2]
    assert len(ef.plot.draw(found, blank_axes()).get_legend().get_texts()) == 4


def test_an_undecided_smaller_data_set_is_not_cleared():
    def fragile(m):
        assert m.extra["X"].any()
        return primal(price=2)(m)

    found = ef.counterexample(SOFT, fragile, tries=27)
    assert (found.X.tolist(), found.minimal) == ([[0], [1]], "undecided")
    assert "may differ too" in words(found)


@pytest.mark.parametrize("kernel", [ef.Polynomial(4), ef.Polynomial(3, coef0=0)])
@pytest.mark.parametrize("is_plain", [False, True])
def test_a_gram_matrix_that_floats_cannot_hold_is_no_difference(kernel, is_plain):
    def is_hard(X, y):
        return len(X) > 2 and np.abs(X).max() > 50

    mine = textbook_dual(kernel=kernel, is_plain=is_plain)
    options = {"intercept": True, "tolerance": 0, "seed": 3, "tries": 15}
    assert not ef.counterexample(SOFT, mine, kernel=kernel, where=is_hard, **options)


def test_nor_is_one_that_is_nearly_singular():
    kernel = ef.RBF(1e-8)
    options = {"intercept": True, "tolerance": 0, "tries": 9}
    pair = ef.SoftMargin(1e9), textbook_dual(1e9, kernel)
    found = ef.counterexample(*pair, kernel=kernel, **options)
    assert not found
    assert "no more than rounding can cause" in words(found)


def test_nor_between_two_that_bring_their_own_kernel():
    def expanded(X):
        G = X @ X.T
        return (((G + 4) * G + 6) * G + 4) * G + 1

    pair = textbook_dual(kernel=ef.Polynomial(4)), textbook_dual(kernel=expanded)
    found = ef.counterexample(*pair, where=lambda X, y: X.min() > 90, tolerance=0, tries=12)
    assert not found
    assert "no more than rounding can cause" in words(found)


@pytest.mark.parametrize(
    ("objective", "write", "options", "values"),
    [
        (SOFT, textbook_dual, {}, (2, 4)),
        (SOFT, textbook_primal, {}, (2, 4)),
        (SOFT, partial(textbook_dual, sign=-1), {}, (2, -4)),
        (SOFT, partial(textbook_dual, kernel=ef.RBF(1)), {"kernel": ef.RBF(1)}, (2, 4)),
        (ef.EpsilonTube(), tube_dual, {}, (0.8, 1.6)),
    ],
)
def test_a_statement_in_its_own_variables_is_held_by_its_value(objective, write, options, values):
    right = ef.counterexample(objective, write(1), intercept=True, tries=15, **options)
    assert (bool(right), right.undecided) == (False, {})
    found = ef.counterexample(objective, write(2), intercept=True, tries=40, **options)
    assert (found.X.tolist(), found.b.solution, found.b.dual_alpha) == ([[0], [0]], None, None)
    assert (found.a.value, found.b.value) == pytest.approx(values)
    assert "intercept=True" not in words(found)
    assert ef.plot.draw(found, blank_axes()).get_legend()


def test_a_forgotten_intercept_is_named():
    for mine in (textbook_dual(), textbook_dual(is_plain=False), textbook_primal()):
        assert "pass intercept=True" in words(ef.counterexample(SOFT, mine, tries=30))
    assert "intercept=True" not in words(ef.counterexample(SOFT, dual(cap=2), tries=30))


@pytest.mark.parametrize("seed", range(2))
def test_near_points_show_a_missing_floor_under_rbf(seed):
    def mine(m):
        goal = cp.sum(m.a) - cp.sum_squares(m.v) / 2
        return ef.Program(maximize=goal, subject_to=[m.a <= 10, *m.balance])

    found = ef.counterexample(ef.SoftMargin(10), mine, kernel=ef.RBF(1), intercept=True, seed=seed)
    assert found.b.dual_alpha.min() < 0
    assert "look for a missing constraint" in words(found)


def test_a_ridge_beside_a_value_of_zero_is_no_difference():
    def mine(m):
        program = ef.NuMargin().dual(m)
        goal = program.maximize - 1e-8 * cp.sum_squares(m.a)
        return ef.Program(maximize=goal, subject_to=program.constraints)

    assert not ef.counterexample(ef.NuMargin(), mine, tries=10)
    assert ef.counterexample(ef.SoftMargin(1e-9), ef.SoftMargin(2e-9), tries=10)


def test_a_rounded_coefficient_is_never_a_difference():
    def mine(m):
        root = np.sqrt(2)
        return ef.Program(
            minimize=m.squared_norm / 2 + root * cp.sum(cp.pos(root - root * m.margins))
        )

    assert not ef.counterexample(ef.SoftMargin(2), mine, tolerance=0, tries=10)


def test_a_large_price_shows_on_separable_points_near_a_line():
    pair = ef.HardMargin(), ef.SoftMargin(1000)
    assert ef.counterexample(*pair, intercept=True).a.value is None
    found = ef.counterexample(*pair, intercept=True, where=is_separable, tries=40)
    assert found.X.shape == (3, 2)
    assert solved(pair[0], found, intercept=True).dual_alpha.max() > 1000


@pytest.mark.parametrize(
    ("a", "b", "options"),
    [
        (ef.SoftMargin(100), ef.SoftMargin(200), {}),
        (ef.SoftMargin(0.001), ef.SoftMargin(0.002), {}),
        (SOFT, ef.MAP(), {"intercept": True}),
        (SOFT, ef.Ranking(1), {"classes": 3}),
        (SOFT, primal(asked=0), {"intercept": True}),
        (ef.OneClass(), ef.EnclosingBall(), {}),
        (ef.LeastSquares(1), ef.LeastSquares(2), {"intercept": True}),
    ],
)
def test_different_classifiers_predict_differently_at_the_point(a, b, options):
    found = ef.counterexample(a, b, by="classifier", tries=50, **options)
    intercept = options.get("intercept", False)
    predicted = [
        solved(each, found, intercept=intercept).predict([found.point])[0] for each in (a, b)
    ]
    assert predicted == pytest.approx(found.predictions)
    assert predicted[0] != predicted[1]
    assert len(found.X) <= 3
    assert "every optimum of" in words(found)


@pytest.mark.parametrize(
    ("a", "b", "options"),
    [
        (SOFT, primal(price=2, prior=1), {"intercept": True}),
        (SOFT, dual(cap=2, half=0.25), {}),
        (SOFT, ef.Ranking(1), {"kernel": ef.Polynomial(2)}),
        (one_norm, one_norm_by_bounds, {"intercept": True}),
        (ef.OneClass(), ef.EnclosingBall(), {"kernel": ef.RBF(0.5)}),
    ],
)
def test_another_value_or_another_optimum_is_not_another_classifier(a, b, options):
    assert not ef.counterexample(a, b, by="classifier", tries=20, **options)


def test_an_intercept_that_is_one_of_the_other_s_optima_is_no_difference():
    """On 0 and 1, every b from -1 to 0 is optimal. The slope picks -1, and the solver -1/2."""

    def sloped(m):
        return ef.Program(minimize=m.squared_norm / 2 + hinge(m.margins) + m.f[0] / 1000)

    def is_that(X, y):
        return X.tolist() == [[0], [1]] and y[0] < 0

    with pytest.raises(ef.InputError, match="others may agree"):
        ef.counterexample(SOFT, sloped, intercept=True, by="classifier", where=is_that, tries=27)


def test_a_dual_s_classifier_is_compared_where_it_is_known():
    found = ef.counterexample(SOFT, dual(cap=2), by="classifier", tries=30)
    assert solved(ef.SoftMargin(2), found).predict([found.point])[0] == found.predictions[1]
    with pytest.raises(ef.InputError, match='Use by="value"'):
        ef.counterexample(SOFT, dual(), by="classifier", intercept=True, tries=4)


def test_what_is_found_among_many_points_is_shrunk():
    def fourth_is_free(m):
        return ef.Program(minimize=m.squared_norm / 2 + hinge(m.margins[:3]))

    found = ef.counterexample(SOFT, fourth_is_free, tries=40)
    assert (found.X.tolist(), found.minimal) == ([[0]] * 4, "locally")
    assert (found.a.value, found.b.value) == (4, 3)


def test_a_seed_gives_one_answer_and_a_short_budget_says_so():
    pair = SOFT, ef.SoftMargin(2)
    options = {"where": lambda X, y: X.size > 8, "tries": 2}
    first, again, other = (ef.counterexample(*pair, seed=seed, **options) for seed in (1, 1, 2))
    assert str(first) == str(again) != str(other)
    assert (first.minimal, first.tried) == ("unfinished", 4)


def test_the_random_data_cover_what_hides_faults():
    sets = list(islice(drawn(2, False, np.random.default_rng(0)), 70))
    assert {is_separable(data.X, data.y) for data in sets} == {True, False}
    assert any(len(np.unique(data.X, axis=0)) < len(data.X) for data in sets)
    assert any(abs(data.y.sum()) == 4 for data in sets)
    assert max(np.abs(data.X).max() for data in sets) >= 1000
    spans = np.concatenate([np.linalg.svd(data.X, compute_uv=False) for data in sets])
    assert np.any((spans > 1e-9) & (spans < 1e-2))


def test_an_error_in_a_statement_is_undecided():
    def in_the_plane(m):
        square = cp.square(m.theta[0]) + cp.square(m.theta[1])
        return ef.Program(minimize=square / 2 + hinge(m.margins) + 0 * m.theta @ np.ones(2))

    found = ef.counterexample(SOFT, in_the_plane, tries=20)
    assert not found
    assert 0 < sum(found.undecided.values()) < found.tried == 20
    assert "In in_the_plane: It raised IndexError in line" in words(found)
    assert "That is no proof" in words(found)
    with pytest.raises(ef.InputError, match=r"none of 5 data sets.*model\.y is for two classes"):
        ef.counterexample(SOFT, ridged, classes=3, tries=5)


@pytest.mark.parametrize(
    ("a", "b", "options", "message"),
    [
        (SOFT, ef.OneClass(), {}, "takes labels, and OneClass.* takes no y"),
        (ef.LeastSquares(), primal(), {}, "takes no model.targets"),
        (SOFT, lambda m: ef.LeastSquares().primal(m), {}, "statement b takes real targets"),
        (ef.OneClass(), ef.Novelty(), {"classes": 3}, "classes=3 does not apply"),
        (ef.OneClass(), ef.Novelty(), {"intercept": True}, "take no intercept"),
        (SOFT, SOFT, {"classes": 1}, "classes=1 does not apply"),
        (SOFT, ef.Ranking, {}, "b must be an objective"),
        (cp.Problem(cp.Minimize(0)), SOFT, {}, "a must be an objective"),
        (SOFT, lambda X, y: None, {}, r"b must take one argument.*model\.extra"),
        (SOFT, textbook_primal(), {"by": "classifier", "tries": 3}, "variables of its own"),
        (SOFT, textbook_dual(kernel=ef.RBF()), {"kernel": ef.RBF(), "tries": 3}, "Give a number"),
        (SOFT, SOFT, {"by": "theta"}, "by must be"),
        (SOFT, SOFT, {"weights": [1, 2]}, "weights must be"),
        (SOFT, SOFT, {"tries": 0}, "tries must be"),
        (SOFT, SOFT, {"kernel": ef.Precomputed()}, "makes its own points"),
        (SOFT, SOFT, {"where": lambda X, y: False, "tries": 3}, "true of none"),
        (SOFT, lambda m: ef.Program(maximize=cp.sum(m.a + m.margins)), {"tries": 3}, "A dual uses"),
    ],
)
def test_refusals(a, b, options, message):
    with pytest.raises(ef.InputError, match=message):
        ef.counterexample(a, b, **options)


def test_the_page_the_table_and_the_picture():
    found = ef.counterexample(dual(balanced=False), SOFT, intercept=True)
    assert "As a dual of SoftMargin(C=1), mine fails on these 2 points." in words(found)
    assert "The dual is too high" in found._repr_markdown_()
    assert found.to_frame()["dual alpha of mine"].tolist() == [1, Fraction(1, 4)]
    assert json.loads(json.dumps(as_plain(found)))["b"]["solution"]["intercept"] == "-1"
    curves = [line.get_xydata() for line in ef.plot.draw(found, blank_axes()).lines[:2]]
    assert np.polyfit(*curves[0].T, 1) == pytest.approx([1 / 2, 0], abs=1e-12)
    assert np.polyfit(*curves[1].T, 1) == pytest.approx([1, -1])


@pytest.mark.parametrize("features", [1, 2, 3])
@pytest.mark.parametrize(
    ("a", "b", "classes"),
    [
        (ef.HardMargin(), SOFT, 2),
        (SOFT, ef.Ranking().dual, 3),
        (ef.LeastSquares(), ef.EpsilonTube(), 2),
        (ef.OneClass(), ef.Novelty().dual, 1),
    ],
)
def test_every_kind_has_a_page_and_a_picture(a, b, classes, features):
    found = ef.counterexample(
        a, b, classes=classes, where=lambda X, y: X.shape[1] == features, tries=8
    )
    assert list(found.to_frame())[1 : 1 + features] == ["x1", "x2", "x3"][:features]
    legend = ef.plot.draw(found, blank_axes()).get_legend()
    assert set(found.names) <= {text.get_text().split("\n")[0] for text in legend.get_texts()}


def test_nothing_found_has_no_picture():
    with pytest.raises(ef.InputError, match="nothing to draw"):
        ef.plot.draw(ef.counterexample(SOFT, SOFT, tries=2), blank_axes())
