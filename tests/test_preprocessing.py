import subprocess
import sys
from datetime import date, datetime, time, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.preprocessing import StandardScaler

import expfam_cvx as ef
from expfam_cvx import InputError, Preprocessing
from expfam_cvx.estimators import KernelClassifier

TABLE = {"Size": [1.0, 3.0], "colour": ["red", "NA"]}
FITTED = Preprocessing.fit(TABLE, categorical=["colour"], standardize=True)


@pytest.mark.parametrize(
    "table",
    [
        TABLE,
        pd.DataFrame(TABLE),
        pd.DataFrame({"note": ["a", "b"], " COLOUR ": ["red ", "NA"], "size": [1, 3]}),
        [[1, "red"], [3, "NA"]],
        pd.DataFrame([[1, "red"], [3, "NA"]]),
    ],
)
def test_tables_match_by_name_and_arrays_by_position(table):
    assert FITTED.feature_names == ("Size", "colour=NA", "colour=red")
    assert FITTED.apply(table).tolist() == [[-1, 0, 1], [1, 1, 0]]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pd.DataFrame({"size": [1], "color": ["red"]}), "no column 'colour'"),
        ({"size": [1], "colour": ["blue"]}, "'blue' in row 0"),
        ({"size": [1, "big"], "colour": ["red", "red"]}, "'Size' has 'big' in row 1"),
        (pd.DataFrame({"size": [1, 2], "colour": ["red", None]}), "no value in row 1"),
        ({"size": [1, 2], "colour": ["red"]}, "differ in length"),
        ({"size": [1], "SIZE": [2], "colour": ["red"]}, "Columns 1, 2"),
        (np.ones((2, 3)), "2 columns"),
    ],
)
def test_faults_are_named(table, message):
    with pytest.raises(InputError, match=message):
        FITTED.apply(table)


def test_weights_act_as_repeated_rows():
    X = np.random.default_rng(0).normal(5, 3, (6, 2))
    weights = [2, 0, 1, 3, 1, 1]
    table = {"a": X[:, 0], "b": X[:, 1]}
    fitted = Preprocessing.fit(table, standardize=True, sample_weight=weights)
    twin = StandardScaler().fit(np.repeat(X, weights, axis=0))
    np.testing.assert_allclose(fitted.apply(X), twin.transform(X), rtol=1e-12)


def test_constant_and_huge_columns_standardise():
    table = {"flat": [0.1, 0.1, 7], "huge": [-1e200, 1e200, 0]}
    fitted = Preprocessing.fit(table, standardize=True, sample_weight=[1, 1, 0])
    assert fitted.apply(table)[:2].tolist() == [[0, -1], [0, 1]]


def test_a_code_is_one_category_as_integer_float_or_text():
    fitted = Preprocessing.fit({"code": ["1", "2"]}, categorical=["code"])
    assert fitted.apply(np.array([[2.0], [1.0]])).tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"means": {"a": 0}, "scales": {"a": 0}}, "greater than 0"),
        ({"categories": {"b": ("x",)}}, "b must be among a"),
        ({"layout": ("b",)}, "must list all"),
    ],
)
def test_a_record_that_contradicts_itself_is_refused(fields, message):
    with pytest.raises(InputError, match=message):
        Preprocessing(("a",), **fields)


def test_pandas_is_not_imported():
    code = "import sys, expfam_cvx.problem.preprocessing; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("name", ["preprocessing", "X"])
def test_replacing_a_part_by_itself_keeps_the_recipe(name):
    data = ef.read_data("iris", standardize=True)
    problem = ef.Problem(ef.SoftMargin(), data.table, data.y, preprocessing=data.preprocessing)
    other = problem.replace(**{name: getattr(problem, name)})
    assert np.array_equal(other.X, problem.X)
    assert np.array_equal(*(ef.solve(each).predict(data.table) for each in (problem, other)))


YEARS = {"2019": [0.0, 0, 2, 2], "2020": [0.0, 1, 0, 1]}
FRAMES = {
    "pandas": pd.DataFrame,
    "pandas with numbers for names": lambda table: pd.DataFrame(table).rename(columns=int),
    "polars": pl.DataFrame,
    "Arrow": pa.table,
}


def strip(table):
    """The widest strip has f = first column - 1."""
    return ef.solve(ef.Problem(ef.HardMargin(), table, [0, 0, 1, 1], intercept=True))


@pytest.mark.parametrize("trained", FRAMES.values(), ids=FRAMES)
@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
def test_every_kind_of_frame_is_matched_by_name(trained, frame):
    solution, swapped = strip(trained(YEARS)), frame(dict(reversed(YEARS.items())))
    assert solution.decision_function(swapped) == pytest.approx([-1, -1, 1, 1])
    fitted = Preprocessing.fit(trained(YEARS), standardize=True)
    assert fitted.apply(swapped)[:, 0].tolist() == [-1, -1, 1, 1]
    with pytest.raises(InputError, match="no column '2020'"):
        solution.predict(frame({"2019": [0], "2021": [0]}))


def test_the_default_numbers_of_pandas_are_positions_unless_they_are_shuffled():
    unnamed = pd.DataFrame(np.transpose([*YEARS.values()]))
    assert strip(pd.DataFrame(YEARS)).predict(unnamed).tolist() == [0, 0, 1, 1]
    assert strip(unnamed[[1, 0]]).predict(unnamed).tolist() == [0, 0, 1, 1]
    for frame in (pd.DataFrame, pl.from_pandas, pa.table):
        with pytest.raises(InputError, match="numbered 1, 0"):
            strip(unnamed).predict(frame(unnamed[[1, 0]]))


def test_a_query_is_no_table():
    with pytest.raises(InputError, match="not LazyFrame"):
        strip(pl.LazyFrame(YEARS))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("when", [date(2020, 1, 1), datetime(2020, 1, 1), timedelta(1), time(9)])
def test_a_time_never_becomes_a_number(frame, when):
    table = frame(YEARS | {"2020": [when] * 4})
    with pytest.raises(InputError, match="2020"):
        strip(table)
    with pytest.raises(InputError, match="2020"):
        strip(frame(YEARS)).predict(table)


SIZES = pd.DataFrame({"a": [1.0, 3.0], "b": [10.0, 30.0]})
SCALING = Preprocessing.fit(SIZES, standardize=True)
SCALED = ef.Problem(ef.SoftMargin(), SIZES, [0, 1], preprocessing=SCALING)


@pytest.mark.parametrize(
    "changes",
    [
        {"X": pd.DataFrame({"b": [20, 40], "a": [0, 5]})},
        {"X": {"a": [0, 5], "b": [20, 40]}},
        {"X": [[0, 20], [5, 40]], "preprocessing": SCALING},
    ],
)
def test_a_new_table_goes_through_the_same_preprocessing(changes):
    other = SCALED.replace(**changes)
    assert other.X.tolist() == [[-2, 0], [3, 2]]
    assert other.preprocessing == SCALING


@pytest.mark.parametrize(
    "X", [[[0, 20], [5, 40]], SCALED.X[::-1], pd.DataFrame(SIZES.to_numpy()), SCALED.X[:, :1]]
)
def test_a_new_array_that_need_not_be_raw_is_refused(X):
    with pytest.raises(InputError, match="add preprocessing=None"):
        SCALED.replace(X=X)
    other = SCALED.replace(X=X, preprocessing=None)
    assert other.preprocessing is None
    assert np.array_equal(other.X, X)


def test_a_new_array_that_can_only_be_raw_is_preprocessed():
    encoded = ef.Problem(ef.SoftMargin(), TABLE, [0, 1], preprocessing=FITTED)
    assert encoded.replace(X=[[4, "NA"], [2, "red"]]).X.tolist() == [[2, 1, 0], [0, 0, 1]]
    chosen = ef.Problem(ef.SoftMargin(), SIZES, [0, 1], preprocessing=Preprocessing(("b",)))
    assert chosen.replace(X=[[7], [8]]).preprocessing == chosen.preprocessing


@pytest.mark.parametrize("changes", [{"X": SIZES.to_numpy()}, {"preprocessing": None}])
def test_replace_keeps_the_names_of_the_same_columns(changes):
    solution = ef.solve(ef.Problem(ef.SoftMargin(), SIZES, [0, 1]).replace(**changes))
    expected = SIZES.to_numpy() @ solution.theta
    assert solution.decision_function(SIZES[["b", "a"]]) == pytest.approx(expected)


def test_a_preprocessing_that_comes_later_finds_its_columns_by_name():
    problem = ef.Problem(ef.SoftMargin(), SIZES[["b", "a"]], [0, 1])
    assert problem.replace(preprocessing=SCALING).X.tolist() == [[-1, -1], [1, 1]]


def test_an_estimator_checks_the_frames_that_scikit_learn_lets_pass():
    years = pd.DataFrame(YEARS).rename(columns=int)
    fitted = KernelClassifier().fit(years, [0, 0, 1, 1])
    assert fitted.predict(years).tolist() == [0, 0, 1, 1]
    with pytest.raises(InputError, match="2020, 2019"):
        fitted.predict(years[[2020, 2019]])
    with pytest.raises(InputError, match="times in column '2020'"):
        fitted.fit(pl.DataFrame(YEARS | {"2020": [date(2020, 1, 1)] * 4}), [0, 0, 1, 1])


def test_a_replaced_table_keeps_only_what_is_sure():
    data = ef.read_data("iris", standardize=True)
    problem = ef.Problem(ef.SoftMargin(), data.table, data.y, preprocessing=data.preprocessing)
    scaled = pd.DataFrame(problem.X, columns=problem.feature_names)
    assert np.array_equal(problem.replace(X=scaled).X, problem.X)
    with pytest.raises(InputError, match="has area, which this problem's preprocessing would"):
        problem.replace(X=data.table.assign(area=1.0))
    named = ef.Problem(ef.SoftMargin(), data.table, data.y)
    assert named.replace(X=named.X[:, ::-1]).feature_names is None
