"""States, counts, leave-one-out and the tables, against hand arithmetic and brute force."""

import numpy as np
import pytest

import expfam_cvx as ef
from tests.analysis.optima_oracle import CALTECH
from tests.oracle import blobs


def inspected(problem, **options):
    return ef.sparsity(ef.solve(problem, solver="native"), **options)


def test_a_segment_of_optima():
    found = inspected(CALTECH)
    assert not found.unique
    assert (found.alpha_min[1], found.alpha_max[1]) == pytest.approx((5 / 27, 11 / 9))
    assert found.intercept_min == found.intercept_max == pytest.approx(-5 / 3)
    roles = found.must_support, found.may_support, found.cannot_support
    assert [list(rows) for rows in roles] == [[1, 2, 3], [4, 5], [0, 6]]
    assert np.count_nonzero(found.vertex) == 4


def test_states_and_counts():
    # Rows 2 and 3 cancel at the cap, which leaves f(x) = x / 2 from rows 1 and 4.
    X, y = [[-5], [-2], [0], [0], [2], [1]], list("nnnppp")
    problem = ef.Problem(ef.SoftMargin(), X, y, intercept=True, sample_weight=[1] * 5 + [0])
    found = inspected(problem)
    assert list(found.state) == ["inactive", "free", "bound", "bound", "free", "inactive"]
    assert found.counts == {
        "n": {"inactive": 1, "free": 1, "bound": 1},
        "p": {"inactive": 0, "free": 1, "bound": 1},
    }
    assert list(found.to_frame()["slack"]) == pytest.approx([0, 0, 1, 1, 0])


def test_a_row_at_its_cap_binds_all_its_rivals():
    found = inspected(ef.Problem(ef.SoftMargin(C=0.1), np.eye(3), [0, 1, 2]))
    assert found.solution.dual_alpha == pytest.approx(0.05 * (1 - np.eye(3)))
    assert np.array_equal(found.state, np.where(np.eye(3), "inactive", "bound"))
    assert found.counts[1] == {"inactive": 0, "free": 0, "bound": 2}


def test_rho_without_an_upper_end():
    found = inspected(ef.Problem(ef.OneClass(nu=1), [[1], [3]]))
    assert (found.rho_min, found.rho_max) == (pytest.approx(6), np.inf)


def test_dependent_entries_that_their_signs_hold_still():
    # Row 1 is the mean of rows 0 and 2. That frees them only if it is the one facing row 3.
    X, y = [[1, 0], [1, 1], [1, 2], [-1, 0]], [1, 1, 1, 0]
    assert inspected(ef.Problem(ef.HardMargin(), X, y, intercept=True)).unique
    X[3] = [-1, 1]
    assert not inspected(ef.Problem(ef.HardMargin(), X, y, intercept=True)).unique


def test_only_equal_rows_make_rbf_singular():
    X = np.array([[0], [1e-9], [3]])
    problem = ef.Problem(ef.HardMargin(), X, [0, 0, 1], kernel=ef.RBF(1))
    assert np.linalg.matrix_rank(problem.kernel(X)) == 2
    assert inspected(problem).unique
    assert not inspected(problem.replace(X=X.round())).unique


def test_many_duplicates_share_one_weighted_row():
    X, y = blobs(20)
    problem = ef.Problem(ef.SoftMargin(), X, y, kernel=ef.RBF(1), intercept=True)
    pooled = ef.solve(problem.replace(sample_weight=np.full(20, 15))).dual_alpha
    found = inspected(problem.replace(X=np.tile(X, (15, 1)), y=np.tile(y, 15), sample_weight=None))
    assert found.alpha_max[:20] == pytest.approx(np.minimum(pooled, 1))
    assert found.alpha_min[:20] == pytest.approx(np.maximum(pooled - 14, 0))
    assert np.count_nonzero(found.vertex) == np.ceil(pooled).sum()


@pytest.mark.parametrize(
    "objective", [ef.SoftMargin(3), ef.Ranking(), ef.NuMargin(0.4), ef.MAP(), ef.OneClass(0.3)]
)
def test_leave_one_out_is_deleting_each_row(objective):
    X, y = blobs(15, 3)
    y = y if objective.labelled else None
    wrong = []
    for row in range(15):
        rest = np.delete(X, row, axis=0), y if y is None else np.delete(y, row)
        fit = ef.solve(ef.Problem(objective, *rest, kernel=ef.RBF(0.3)), solver="native")
        wrong.append(fit.predict(X[[row]])[0] != (1 if y is None else y[row]))
    found = inspected(ef.Problem(objective, X, y, kernel=ef.RBF(0.3)), leave_one_out=True)
    assert list(found.leave_one_out_mistakes) == list(np.flatnonzero(wrong))
    assert found.leave_one_out_error == pytest.approx(np.mean(wrong))
    if hasattr(objective, "nu"):
        assert found.leave_one_out_bound is None
    else:
        assert found.leave_one_out_bound == len(found.solution.support) / 15 >= np.mean(wrong)


def test_a_tie_and_a_lone_class_are_mistakes():
    # Without row 1 the boundary is at 0.2, on it. Without row 2 there is one class.
    problem = ef.Problem(ef.HardMargin(), [[0.1], [0.2], [0.3]], [0, 0, 1], intercept=True)
    assert list(inspected(problem, leave_one_out=True).leave_one_out_mistakes) == [1, 2]


def test_how_many_coefficients_matter():
    X, y = blobs(80, spread=0.5)
    problem = ef.Problem(ef.MAP(50), X, y, kernel=ef.RBF(0.3))
    found = inspected(problem, errors=[1, 0.1, 1e-12])
    alpha = found.solution.primal_alpha
    order = np.argsort(np.abs(alpha))
    moved = np.abs(np.cumsum((problem.kernel(X) * alpha)[:, order], axis=1)).max(axis=0)
    assert found.rows_needed == {e: 80 - np.argmax(moved > e) for e in (1, 0.1, 1e-12)}
    assert found.rows_needed[1] < found.rows_needed[0.1] < 80
    assert found.unique
    assert set(found.state) == {"free"}


def test_side_by_side():
    problem = ef.Problem(ef.SoftMargin(C=10), *blobs(30, 3))
    table = inspected(problem, side_by_side=True).side_by_side.to_frame()
    assert list(table["objective"]) == ["SoftMargin(C=10)", "MAP(sigma2=10)", "Ranking(C=10)"]
    soft, dense, ranking = table["nonzero share"]
    assert soft < ranking < dense == 1
    failed = inspected(problem, side_by_side=[ef.HardMargin()])
    assert "not separable" in str(failed)


def test_bad_input():
    problem = ef.Problem(ef.SoftMargin(), *blobs(10))
    solution = ef.solve(problem)
    for subject, options, message in [
        (problem, {}, "Solution from solve"),
        (ef.solve(problem, solver="CLARABEL", refine=False), {}, "refine=True"),
        (solution, {"errors": [0]}, "greater than 0"),
        (solution, {"n_jobs": 0}, "n_jobs"),
        (solution, {"side_by_side": "MAP"}, "list of objectives"),
        (solution, {"side_by_side": [ef.MAP]}, "must be an instance"),
    ]:
        with pytest.raises(ef.InputError, match=message):
            ef.sparsity(subject, **options)
