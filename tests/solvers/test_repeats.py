"""Repeated rows are solved once, and their multipliers go to as few copies as can hold them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import expfam_cvx as ef
from expfam_cvx.problem import posed
from expfam_cvx.solvers.hinge import shrinking
from expfam_cvx.solvers.hinge.repeats import Repeats, are_worth_merging
from tests.oracle import blobs

DISTINCT = 60
COPY_OF = np.random.default_rng(0).permutation(2100) % DISTINCT


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(
    ("objective", "k"),
    [
        (ef.SoftMargin(0.1), 2),
        (ef.SoftMargin(0.1), 4),
        (ef.HardMargin(), 3),
        (ef.Ranking(0.1), 3),
        (ef.NuMargin(0.4), 3),
        (ef.EpsilonTube(0.1, 0.1), 2),
        (ef.OneClass(0.3), 2),
    ],
    ids=repr,
)
def test_copies_are_one_row_of_their_total_weight(objective, k, is_weighted, monkeypatch):
    X, y = blobs(DISTINCT, k)
    y = np.sin(X[:, 0]) + y if objective.regression else y
    weights = np.random.default_rng(1).uniform(0.5, 2, len(COPY_OF)) ** is_weighted

    def problem(rows, weights):
        labels = y[rows] if objective.labelled else None
        options = {"kernel": ef.RBF(2), "intercept": objective.labelled, "sample_weight": weights}
        return ef.Problem(objective, X[rows], labels, **options)

    sizes, shrink = [], shrinking._shrink
    monkeypatch.setattr(
        shrinking, "_shrink", lambda loss, *rest: sizes.append(loss.shape[0]) or shrink(loss, *rest)
    )
    solution = ef.solve(problem(COPY_OF, weights))
    twin = ef.solve(problem(np.arange(DISTINCT), np.bincount(COPY_OF, weights)))
    assert sizes == [DISTINCT]
    assert solution.certificate.status == "certified"
    assert solution.value == pytest.approx(twin.value, rel=1e-9)
    assert_allclose(solution.decision_function(X), twin.decision_function(X), atol=1e-7)


def test_multipliers_fill_the_copies_in_turn():
    X, y = [[0], [1], [0], [0], [1], [0]], [0, 1, 0, 0, 1, 0]
    weights = [1, 1, 2, 1, 1, 1]
    loss = posed(ef.Problem(ef.SoftMargin(2), X, y, kernel=ef.RBF(1), sample_weight=weights)).loss
    shared = Repeats(loss).shared_out(np.array([[7.0], [4.0]]))
    assert_allclose(shared[:, 0], [2, 2, 4, 1, 2, 0], rtol=1e-15)


def test_a_point_under_two_labels_is_two_rows():
    X = np.zeros((10, 1))

    def loss(y):
        return posed(ef.Problem(ef.SoftMargin(), X, y, kernel=ef.RBF(1))).loss

    assert Repeats(loss(np.arange(10) % 2)).merged.weights.tolist() == [5, 5]
    assert not are_worth_merging(loss(np.arange(10)))


@pytest.mark.parametrize(("unit", "constant"), [(1e-20, 0), (1, 1e18)])
def test_rows_that_only_seem_to_repeat_keep_their_labels(unit, constant):
    X, y = blobs(600, 3)
    blurred = np.column_stack([unit * X, np.full(len(X), constant)])
    problem = ef.Problem(ef.SoftMargin(), blurred, y, kernel=ef.RBF(0.5 / unit**2))
    twin = ef.Problem(ef.SoftMargin(), X, y, kernel=ef.RBF(0.5))
    assert are_worth_merging(posed(problem).loss)
    assert ef.solve(problem).value == pytest.approx(ef.solve(twin).value, rel=1e-9)


def test_a_heavy_row_takes_no_digits_from_the_copies_of_another():
    X, y = [[0], [1], [1], [1]], [0, 1, 1, 1]
    weights = [1e12, 0.1, 0.1, 0.1]
    loss = posed(ef.Problem(ef.SoftMargin(1), X, y, kernel=ef.RBF(1), sample_weight=weights)).loss
    shared = Repeats(loss).shared_out(np.array([[0.25], [0.25]]))
    assert_allclose(shared[:, 0], [0.25, 0.1, 0.1, 0.05], rtol=1e-15)


def test_a_kernel_that_adds_to_its_diagonal_tells_copies_apart():
    def with_noise(A, B):
        return ef.RBF(2)(A, B) + (0.1 * np.eye(len(A)) if A is B else 0)

    X, y = (each[COPY_OF[:600]] for each in blobs(DISTINCT, 3))
    problem = ef.Problem(ef.SoftMargin(), X, y, kernel=with_noise)
    twin = ef.Problem(ef.SoftMargin(), with_noise(X, X), y, kernel=ef.Precomputed())
    assert ef.solve(problem).value == pytest.approx(ef.solve(twin).value, rel=1e-9)


@pytest.mark.parametrize("rounding", [-4e-16, 4e-16])
def test_rounding_leaves_no_copy_nearly_empty_or_nearly_full(rounding):
    y = np.arange(1000) % 2
    loss = posed(ef.Problem(ef.SoftMargin(0.7), y[:, None], y, kernel=ef.RBF(1))).loss
    shared = Repeats(loss).shared_out(np.full((2, 1), 300 * 0.7 * (1 + rounding)))
    assert shared[:, 0].tolist() == 600 * [0.7] + 400 * [0]
