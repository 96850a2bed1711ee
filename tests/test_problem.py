import dataclasses
import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import expfam_cvx as ef

X = np.array([[0.0, 1], [1, 0], [2, 3], [3, 1]])
y = np.array([0, 0, 1, 1])
SVM = ef.SoftMargin()


def with_cell(value):
    cells = X.astype(object)
    cells[2, 1] = value
    return cells


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"X": with_cell(np.nan).astype(float)}, "X has NaN in row 2, column 1"),
        ({"X": with_cell(np.inf)}, "X has infinity in row 2, column 1"),
        ({"X": pd.DataFrame(with_cell("tall"), columns=["a", "b"])}, "'tall' in row 2, column 'b'"),
        ({"X": with_cell(None)}, "row 2, column 1"),
        ({"X": with_cell(1e200)}, "too large"),
        ({"X": X * [1, 1e-200]}, "Column 1 of X reaches 3e-200, too small"),
        ({"X": ef.RBF()}, "must be a table of numbers, not RBF"),
        ({"sample_weight": [1e-320] * 4}, "between 1e-30 and 1e30"),
        ({"coding": [[0], [1e200]]}, "between 1e-30 and 1e30"),
        ({"kernel": lambda A, B: A @ B}, "many rows at once"),
        ({"X": X * 1j}, "real numbers"),
        ({"X": X[:, 0]}, "two dimensions"),
        ({"X": X[:0], "y": []}, "X has no rows"),
        ({"X": X[:, :0]}, "X has no columns"),
        ({"X": [[1], [1, 2], [1], [1]]}, "differ in length"),
        ({"y": y[:3]}, "y has 3 values, but there are 4 rows"),
        ({"y": None}, "SoftMargin needs labels"),
        ({"y": [1, 1, 1, 1]}, "one class"),
        ({"y": [0, 0.5, 1, 1]}, "continuous: row 1 is 0.5"),
        ({"y": np.array([0, np.nan, 1, 1])}, "y has NaN in row 1"),
        ({"y": ["a", None, "b", "b"]}, "no usable label in row 1"),
        ({"y": ["a", np.nan, "b", "b"]}, "no usable label in row 1"),
        ({"y": ["a", 1, "b", "b"]}, "mixes text and numbers"),
        ({"y": np.eye(2)[y]}, "flat list"),
        ({"sample_weight": [1, -1, 1, 1]}, "negative, but row 1 is -1"),
        ({"sample_weight": [0, 0, 0, 0]}, "zero in every row"),
        ({"sample_weight": [1, 1, 0, 0]}, "one class"),
        ({"sample_weight": [1, 1]}, "sample_weight has 2 values"),
        ({"objective": ef.SoftMargin}, "must be an instance"),
        ({"objective": ef.OneClass()}, "takes no y"),
        ({"objective": ef.OneClass(), "y": None, "intercept": True}, "takes no intercept"),
        ({"intercept": "no"}, "True or False"),
        ({"kernel": "rbf"}, "such as RBF"),
        ({"kernel": ef.RBF}, r"write RBF\(\)"),
        ({"coding": "one_hot"}, "coding must be"),
        ({"coding": "signed", "y": [0, 1, 2, 2]}, "for two classes"),
        ({"coding": np.eye(3)}, "3 rows, but there are 2 classes"),
        ({"coding": [[1], [1]]}, "rows of coding are equal"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(ef.InputError, match=message):
        ef.Problem(**{"objective": SVM, "X": X, "y": y} | changes)


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (ef.SoftMargin, "C", 0),
        (ef.SoftMargin, "C", "1"),
        (ef.Ranking, "C", np.inf),
        (ef.Ranking, "C", 10**400),
        (ef.MAP, "sigma2", -1),
        (ef.OneClass, "nu", 1.1),
        (ef.NuMargin, "nu", 0),
        (ef.Novelty, "rho", np.nan),
        (ef.RBF, "gamma", 0),
        (ef.RBF, "gamma", "auto"),
        (ef.Polynomial, "degree", 2.5),
    ],
)
def test_a_parameter_out_of_range_is_named(kind, name, value):
    with pytest.raises(ef.InputError, match=f"^{name} "):
        kind(**{name: value})


@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        np.int8,
        np.float32,
        pd.DataFrame,
        scipy.sparse.csr_matrix,
        np.asfortranarray,
    ],
)
def test_any_kind_of_table_gives_the_same_answer(convert):
    expected = ef.solve(ef.Problem(SVM, X, y))
    solution = ef.solve(ef.Problem(ef.SoftMargin(Fraction(1)), convert(X), y))
    assert_array_equal(solution.decision_function(convert(X)), expected.decision_function(X))


@pytest.mark.parametrize("convert", [list, np.array, pd.Series, pd.Categorical])
@pytest.mark.parametrize("labels", [["no", "no", "yes", "yes"], [False, False, True, True]])
def test_labels_come_back_as_given(convert, labels):
    solution = ef.solve(ef.Problem(SVM, X, convert(labels), intercept=True))
    assert solution.predict(X).tolist() == labels


def test_a_problem_is_immutable_and_has_its_own_data():
    mine, weights = X.copy(), np.ones(4)
    problem = ef.Problem(SVM, mine, y, sample_weight=weights, intercept=True)
    value = ef.solve(problem).value
    assert_array_equal(mine, X)
    mine[:], weights[:] = 0, 5
    assert ef.solve(pickle.loads(pickle.dumps(problem))).value == value
    with pytest.raises(dataclasses.FrozenInstanceError):
        problem.intercept = False
    with pytest.raises(ValueError, match="read-only"):
        problem.X[0, 0] = 1


def test_prediction_checks_its_columns():
    frame = pd.DataFrame(X, columns=["a", "b"])
    solution = ef.solve(ef.Problem(SVM, frame, y))
    assert_allclose(solution.decision_function(frame[["b", "a"]]), solution.decision_function(X))
    with pytest.raises(ef.InputError, match="X has 1 columns, but the problem has 2"):
        solution.predict([[1]])
    with pytest.raises(ef.InputError, match="no column 'b'"):
        solution.predict(frame.rename(columns={"b": "c"}))
    with pytest.raises(ef.InputError, match="not a likelihood"):
        solution.predict_proba(X)


def test_a_class_of_weight_zero_is_absent():
    solution = ef.solve(ef.Problem(SVM, X, [0, 7, 1, 1], sample_weight=[1, 0, 1, 1]))
    assert solution.classes.tolist() == [0, 1]
    assert np.isnan(solution.margins).tolist() == [False, True, False, False]


def test_replace_picks_the_default_coding_again_and_refuses_other_names():
    problem = ef.Problem(SVM, X, y)
    assert problem.replace(y=[0, 1, 2, 2]).coding == "per_class"
    assert problem.replace(objective=ef.OneClass(), y=None).coding is None
    with pytest.raises(ef.InputError, match="no argument C"):
        problem.replace(C=3)


def test_scores_that_overflow_are_refused():
    solution = ef.solve(ef.Problem(SVM, X, y, kernel=ef.Polynomial(3)))
    with pytest.raises(ef.InputError, match="Row 1 of X is too large"):
        solution.predict([[0, 0], [1e200, -1e200]])


def test_log_odds_of_new_rows():
    solution = ef.solve(ef.Problem(ef.MAP(), X, list("abcc")))
    p = solution.predict_proba([[1, 1]])[0]
    assert_allclose(solution.log_odds_ratio_at([[1, 1]], ["b"]), np.log(p[1] / max(p[0], p[2])))
    with pytest.raises(ef.InputError, match="y has 'z'"):
        solution.log_odds_ratio_at([[1, 1]], ["z"])


def test_replace_takes_other_rows_unless_the_old_ones_had_weights():
    problem = ef.Problem(ef.SoftMargin(), [[0], [1], [2]], [0, 1, 1])
    assert problem.replace(X=[[0], [1]], y=[0, 1]).sample_weight.tolist() == [1, 1]
    with pytest.raises(ef.InputError, match="sample_weight has 3 values"):
        problem.replace(sample_weight=[1, 2, 1]).replace(X=[[0], [1]], y=[0, 1])
