"""Columns in the wrong role, missing cells, labels from a second file, and class weights."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, load_wine
from sklearn.preprocessing import StandardScaler
from sklearn.utils.class_weight import compute_sample_weight
from typer.testing import CliRunner

import expfam_cvx as ef
from expfam_cvx.cli import app

RNG, ROWS = np.random.default_rng(0), 40
SIZE, KIND = RNG.normal(size=ROWS).round(2), RNG.integers(0, 2, ROWS)
KEYS, AGES = RNG.permutation(9000)[:ROWS] + 1000, RNG.integers(20, 35, ROWS)
GAP = np.delete(np.arange(1, ROWS + 2), 7)


def csv(columns, header=True):
    return pd.DataFrame(columns).to_csv(index=False, header=header)


def test_ucis_wine_has_its_label_first(read):
    wine = load_wine()
    content = csv(np.c_[wine.target + 1, wine.data], header=False)
    with pytest.raises(ef.InputError, match=r"'column 1' looks more.*121 classes in 178.*--label"):
        read(content)
    assert read(content, label=1).X.tolist() == wine.data.tolist()


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"size": SIZE, "price": KEYS}, "'price'.*40 classes in 40 rows"),
        ({"size": SIZE, "who": [f"p{key}" for key in KEYS]}, "'who'.*40 classes"),
        ({"y": KIND, "size": SIZE, "smoker": 1 - KIND}, "'smoker'.*'y' looks more"),
        ({"x": SIZE, "y": KIND, "smoker": 1 - KIND}, "'smoker'.*'y' looks more"),
        ({"size": SIZE, "Class_Label": KIND, "sex": 1 - KIND}, "'Class_Label' looks more"),
        ({"size": SIZE, "set": np.where(KIND, "train", "test")}, "'set'.*seems to mark"),
        ({"size": SIZE, "rings": AGES}, "'rings'.*classes in 40 rows"),
        ({"size": SIZE, "kind": KIND, "plot_id": KEYS}, "'plot_id'.*an identifier"),
        ({"size": SIZE, **pd.get_dummies(AGES % 3, prefix="k")}, "'k_2'.*with k_0, k_1"),
        ({"sick": KIND, "size": SIZE, "age": AGES}, "'age'.*'sick' looks more"),
        ({"sick": np.sort(KIND), "size": SIZE, "kids": AGES % 6}, "'kids'.*'sick' looks more"),
        ({"digit": KIND, "pixel1": SIZE, "pixel2": 0}, "'pixel2'.*'digit' looks more"),
        ({"size": SIZE, "train": KIND}, "'train'.*seems to mark training and test rows"),
    ],
)
def test_a_doubtful_label_is_named_with_its_option(read, columns, message):
    with pytest.raises(ef.InputError, match=f"{message}.*--label"):
        read(csv(columns))


def test_labels_that_stand_first_in_a_file_without_a_header(read):
    digits, wine = load_digits(), load_wine()
    for table in (
        np.c_[digits.target, digits.data][:100],
        np.c_[wine.target, wine.data][:6],
        {"letter": np.where(KIND, "T", "I"), "width": AGES % 5, "edges": AGES % 3},
    ):
        with pytest.raises(ef.InputError, match="may not be the label"):
            read(csv(table, header=False), categorical="all-text")


def test_one_of_several_targets_is_no_feature(read):
    with pytest.raises(ef.InputError, match="'Y1' looks like a second label"):
        read(csv({"X1": AGES, "Y1": SIZE, "Y2": SIZE**2}), regression=True)


def test_a_named_label_stands_but_too_many_classes_draw_a_remark(read):
    assert read(csv({"size": SIZE, "rings": AGES}), label="rings").y.tolist() == AGES.tolist()
    with pytest.warns(ef.ExpfamWarning, match="40 classes in 40 rows.*regression=True"):
        read(csv({"size": SIZE, "price": KEYS}), label="price")


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("label", AGES % 3),
        ("target_name", AGES % 3),
        ("coarse_label", AGES % 3),
        ("tree", np.where(KIND, "oak", "ash")),
        ("sick", 1 - KIND),
        ("kind_detail", 2 * KIND + AGES % 2),
        ("is_train", AGES > 25),
    ],
)
def test_a_second_label_is_no_feature(read, name, values):
    content = csv({"size": SIZE, name: values, "kind": KIND})
    options = {"label": "kind", "categorical": "all-text"}
    with pytest.raises(ef.InputError, match=f"'{name}' looks like a (second label|mark).*--ignore"):
        read(content, **options)
    assert read(content, ignore=name, **options).feature_names == ("size",)
    assert read(content, features="all-others", **options).preprocessing.columns == ("size", name)


def test_a_better_label_is_named_although_the_features_are_chosen(read):
    with pytest.raises(ef.InputError, match=r"'sex'.*'class' looks more"):
        read(csv({"class": KIND, "size": SIZE, "sex": 1 - KIND}), features="size")


def test_a_last_column_of_fractions_points_to_the_label(read):
    with pytest.raises(ef.InputError, match=r"'sick' looks more like one.*--label"):
        read(csv({"id": KEYS, "sick": KIND, "size": SIZE}))


@pytest.mark.parametrize("values", [KEYS, [f"p{key}" for key in KEYS]])
@pytest.mark.parametrize(
    "name",
    ["PatientID", "patient_id", "patientid", "id.no", "row.names", "Unnamed: 0", "...1", "#", ""],
)
def test_a_sure_identifier_is_left_out_with_a_word(read, name, values):
    content = csv({name: values, "size": SIZE, "kind": KIND})
    with pytest.warns(ef.ExpfamWarning, match=f"'{name or 'column 1'}' only names the rows"):
        data = read(content)
    assert data.X.ravel().tolist() == SIZE.tolist()
    assert read(content, preprocessing=data.preprocessing).X.tolist() == data.X.tolist()
    with pytest.warns(ef.ExpfamWarning, match="only names the rows"):
        assert read(content, features="all-others").feature_names == ("size",)
    assert (
        len(read(content, features="1,all-others", categorical="all-text").preprocessing.columns)
        == 2
    )


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Subject", KEYS),
        ("Sample code number", KEYS),
        ("", AGES),
        ("subject", AGES),
        ("X", range(1, ROWS + 1)),
        ("account", KEYS + 10**7),
        ("site_id", AGES),
        ("n", GAP),
    ],
)
def test_an_identifier_is_named_with_its_option(read, name, values):
    content, shown = csv({name: values, "size": SIZE, "kind": KIND}), name or "column 1"
    with pytest.raises(ef.InputError, match=f"'{shown}' looks like .*--ignore"):
        read(content)
    assert read(content, ignore=1).feature_names == ("size",)
    assert read(content, features="1,2").X.shape == (ROWS, 2)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        *((name, KEYS) for name in ("MRN", "PATNO", "patient_nbr")),
        ("chart", KEYS + 10**7),
        ("which", np.argsort(KEYS)),
        ("n", GAP[::-1]),
    ],
)
def test_an_identifier_may_stand_in_any_column(read, name, values):
    with pytest.raises(ef.InputError, match=f"'{name}' looks like .*--ignore"):
        read(csv({"size": SIZE, name: values, "kind": KIND}))


def test_floor_areas_without_a_header_are_no_identifier(read):
    assert read(csv({"a": KEYS, "b": SIZE, "c": KIND}, header=False)).X.shape == (ROWS, 2)


def test_identifiers_without_a_name_or_as_categories(read):
    with pytest.raises(ef.InputError, match="'column 1' looks like an identifier"):
        read(csv({"a": np.r_[KEYS[:-2], KEYS[:2]] * 101, "b": SIZE, "c": KIND}, header=False))
    with pytest.raises(ef.InputError, match=r"'car' .* a category for nearly every row"):
        read(csv({"car": [f"c{key}" for key in KEYS], "kind": KIND}), categorical="all-text")
    with pytest.raises(ef.InputError, match="'y' looks like a label"):
        read(csv({"size": SIZE, "y": KIND}), labelled=False)


@pytest.mark.parametrize(
    "columns",
    [
        {"x": KEYS, "y": AGES, "kind": KIND},
        {"income": KEYS, "lipid": KEYS, "paid": AGES, "number of kids": AGES % 4, "sick": KIND},
        {"sex": KIND, "size": SIZE, "grade": AGES % 7},
        {"sex": KIND, "size": SIZE, "letter": [chr(45 + age) for age in AGES]},
        {"sex": KIND, "y": SIZE, "class": AGES},
        {"x": range(ROWS), "kind": KIND},
        {"x": range(ROWS), "size": SIZE, "kind": KIND},
        {"year": range(1980, 1980 + ROWS), "size": SIZE, "kind": KIND},
        {"pots": range(1, 13), "size": SIZE[:12], "kind": KIND[:12]},
        {"$": KEYS, "%": SIZE, "fold": SIZE, "kind": KIND},
        {"x1": 2 * KIND - 1, "x2": SIZE, "kind": KIND},
        {"x": [0, 0, 1, 1] * 2, "y": [0, 1] * 4, "z": [0] * 4 + [1] * 4, "out": [0] * 7 + [1]},
        {"y": SIZE, "x": SIZE**2, "kind": np.where(KIND, "oak", "ash")},
        {"income": np.sort(KEYS), "size": SIZE, "kind": KIND},
        {"a": [0, 0, 1, 1] * 2, "b": [0, 1] * 4, "c": [0] * 4 + [1] * 4, "is_a": [0, 0, 1, 1] * 2},
        {"x1": [1, 2, 3, 4], "x2": [0, 1, 1, 0], "kind": [0, 0, 1, 1]},
        {"price": KEYS * 1000, "price index": KEYS, "sold": KIND},
        {"Class": AGES % 3, "size": SIZE, "Survived": KIND},
    ],
)
def test_ordinary_columns_draw_no_warning(read, columns):
    assert read(csv(columns)).label_name == list(columns)[-1]


@pytest.mark.parametrize("error", ["#N/A", "#DIV/0!", "#NAME?", "#NV", "#¡VALOR!", "Err:502"])
@pytest.mark.parametrize("at", range(3))
def test_a_spreadsheets_error_is_a_missing_cell(read, error, at):
    rows, file = [[1, "#1", "oak"], [7, "#1", "ash"], [3, "#metoo!", "ash"]], io.BytesIO()
    rows[1][at] = error
    pd.DataFrame(rows, columns=["size", "tag", "kind"]).to_excel(file, index=False)
    with pytest.raises(ef.InputError, match=f"line 3, column {at + 1}.*missing.*--drop-missing"):
        read(file.getvalue(), categorical="tag")
    with pytest.warns(ef.ExpfamWarning, match="dropped 1 of 3"):
        assert read(file.getvalue(), categorical="tag", drop_missing=True).rows.tolist() == [0, 2]


GAPPY = (
    "size,tip,note,kind\n?,none,,+\n0,none,,-\n1,NA,,+\n4,some,,+\n-,none,,?\n6,some,,+\n2,none,,\n"
)
GAPPY_OPTIONS = {"categorical": "tip", "ignore": "note", "drop_missing": True}


def test_rows_with_missing_cells_are_dropped_and_counted(read):
    said = r"dropped 4 of 7 rows \(lines 2, 4, 6, 8\).*: 2 in 'size', 2 in 'kind', 1 in 'tip'"
    with pytest.warns(ef.ExpfamWarning, match=said):
        data = read(GAPPY, **GAPPY_OPTIONS)
    assert (data.X.tolist(), data.y.tolist()) == ([[0, 1, 0], [4, 0, 1], [6, 0, 1]], [*"-++"])
    assert data.rows.tolist() == data.table.index.tolist() == [1, 3, 5]
    with pytest.raises(ef.InputError, match=r"Every row.*7 in 'note'.*--ignore"):
        read(GAPPY, categorical="tip", drop_missing=True)
    with pytest.warns(ef.ExpfamWarning, match=r"\(line 1\)"):
        assert read("?,1,a\n5,2,a\n3,7,b\n", drop_missing=True).dropped == (0,)
    with pytest.warns(ef.ExpfamWarning), pytest.raises(ef.InputError, match=r"line 7.*'six'"):
        read(GAPPY.replace("6", "six").replace("-,none", "?,none"), **GAPPY_OPTIONS)


@pytest.mark.filterwarnings("always::expfam_cvx.errors.ExpfamWarning")
def test_the_commands_show_the_columns_and_keep_the_files_row_numbers(tmp_path, monkeypatch):
    def run(line):
        result = CliRunner().invoke(app, f"{line} data.csv --drop-missing --csv out.csv".split())
        assert result.exit_code == 0, result.output
        return result, pd.read_csv("out.csv")

    monkeypatch.chdir(tmp_path)
    (tmp_path / "data.csv").write_text(GAPPY)
    options = "--features size --intercept --objective hard-margin"
    result, table = run(f"solve {options} --save model.npz")
    assert "The label is the column 'kind'. The feature is size." in result.stderr
    assert "dropped 3 of 7" in result.stderr
    assert table["row"].tolist() == [1, 2]  # the points at 0 and at 1
    assert run(f"sparsity {options}")[1]["row"].sort_values().tolist() == [1, 2, 3, 5]
    assert run("predict model.npz")[1]["row"].tolist() == [1, 2, 3, 5, 6]


POINTS = "id,size\n7,0.5\n3,1.5\n9,4\n"


@pytest.mark.parametrize(
    ("content", "options", "labels"),
    [
        ("1\n-1\n1\n", {}, [1, -1, 1]),
        ("1.0e+00 -1.0e+00 1.0e+00\n", {}, [1, -1, 1]),
        ("0\n1\n2\n1\n", {}, [1, 2, 1]),
        ("cat\ndog\ndog\n", {}, ["cat", "dog", "dog"]),
        ("pet\nbig cat\nbig dog\nbig cat\n", {}, ["big cat", "big dog", "big cat"]),
        ("kind;ID\na;7\nb;3\na;9\n", {}, ["a", "b", "a"]),
        ('"x"\n"1" "a"\n"2" "b"\n"3" "a"\n', {}, ["a", "b", "a"]),
        ('"","x"\n"1","a"\n"2","b"\n"3","a"\n', {}, ["a", "b", "a"]),
        (",0\n0,1\n1,0\n2,1\n", {}, [1, 0, 1]),
        ("u,v\n1,a\n1,b\n0,a\n", {"label": "u"}, [1, 1, 0]),
        (np.array([2, 0, 2]), {}, [2, 0, 2]),
    ],
)
def test_labels_come_from_a_second_file(read, tmp_path, content, options, labels):
    path = tmp_path / "y.npy"
    path.write_text(content) if isinstance(content, str) else np.save(path, content)
    data = read(POINTS, label_file=path, features="id,size", **options)
    assert (data.X.tolist(), data.y.tolist()) == ([[7, 0.5], [3, 1.5], [9, 4]], labels)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a\nb\n", "y.txt has 2 labels, but .*data.csv has 3 rows"),
        ("a\nb\na\nb\n", "has 4 labels"),
        ("1\n2\n3\n4\n", "has 4 labels"),
        ("1 a\n2 b\n3 a\n", "--label"),
        ("id,kind\n3,a\n7,b\n9,a\n", "line 2.*has 3, but that row .* has 7"),
        ("1\nNA\n0\n", "y.txt, line 2.*missing"),
    ],
)
def test_labels_that_do_not_fit_are_refused(read, tmp_path, content, message):
    (tmp_path / "y.txt").write_text(content)
    with pytest.raises(ef.InputError, match=message):
        read(POINTS, label_file=tmp_path / "y.txt", ignore="id")


def test_a_gap_in_either_file_drops_the_row_from_both(read, tmp_path):
    (tmp_path / "y.txt").write_text("1\n?\n0\n")
    with pytest.warns(ef.ExpfamWarning, match="dropped 2 of 3"):
        data = read(
            POINTS.replace("0.5", "?"),
            label_file=tmp_path / "y.txt",
            ignore="id",
            drop_missing=True,
        )
    assert (data.X.tolist(), data.y.tolist()) == ([[4]], [0])


def test_a_command_takes_arrays_a_label_file_and_class_weights(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("points.npz", train=[[-1.0], [1.0]], test=[[3.0], [2.0], [0.0]])
    (tmp_path / "y.txt").write_text("no\nyes\n")
    options = "--variables train --label-file y.txt --class-weight no=1/4,yes=1/8 --json"
    result = CliRunner().invoke(app, ["solve", "points.npz", *options.split()])
    assert "'column 1' of y.txt" in result.stderr
    assert json.loads(result.stdout)["dual_alpha"] == [1 / 4, 1 / 8]  # both are at their caps


def test_class_weights(read):
    content = csv({"size": SIZE, "kind": AGES % 3 - 1})
    plain, balanced = read(content, standardize=True), read(content, class_weight="balanced")
    np.testing.assert_allclose(balanced.sample_weight, compute_sample_weight("balanced", plain.y))
    for given in ("+1=3, -1 = 1/2", {1: 3, -1.0: 0.5}):
        data = read(content, class_weight=given, standardize=True)
        assert data.sample_weight.tolist() == np.choose(plain.y + 1, [0.5, 1, 3]).tolist()
        assert data.X.tolist() == plain.X.tolist()
    data = read("x,w,k\n1,1,a\n5,5,a\n2,2,b\n", weight="w", class_weight="balanced")
    np.testing.assert_allclose(data.sample_weight, [4 / 6, 20 / 6, 4])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"class_weight": "c=2"}, "names 'c', but the classes are a, b"),
        ({"class_weight": "a=-1"}, "at least 0"),
        ({"class_weight": "even"}, "--class-weight"),
        ({"class_weight": 2}, "--class-weight"),
        ({"class_weight": "balanced", "labelled": False, "ignore": 2}, "needs labels"),
        ({"variables": "X,y"}, "mat and npz"),
    ],
)
def test_bad_options_are_refused(read, options, message):
    with pytest.raises(ef.InputError, match=message):
        read("x,k\n1,a\n5,b\n", **options)


@pytest.mark.parametrize("size", [1e-30, 0.3, 1e12])
def test_rounding_is_not_scaled_up_but_small_differences_are(size):
    shares = RNG.dirichlet(np.ones(50), ROWS).sum(axis=1)
    frame = pd.DataFrame({"total": size * shares, "fine": size * (1 + 1e-11 * SIZE)})
    fitted = ef.Preprocessing.fit(frame, standardize=True)
    assert np.ptp(frame["total"]) > 0
    np.testing.assert_allclose([*fitted.scales.values()], StandardScaler().fit(frame).scale_, 1e-4)
