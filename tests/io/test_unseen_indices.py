"""A LIBSVM index that training never saw acts as a column that was 0 in every training row."""

import json
import zipfile

import numpy as np
import pytest
from sklearn.svm import SVC
from typer.testing import CliRunner

import expfam_cvx as ef
from expfam_cvx.cli import app
from tests.io.test_sparse_files import write
from tests.test_sparse import words

TRAINING = "1 1:1 2:3\n-1 1:-1 2:1\n1 1:2\n-1 2:-2\n"
NEW = "1 1:1 5:2\n1 2:1\n-1 1:-1 3:0.5\n"
PADDED = np.array([[1, 3, 0, 0], [-1, 1, 0, 0], [2, 0, 0, 0], [0, -2, 0, 0]])
ROWS = np.array([[1, 0, 0, 2], [0, 1, 0, 0], [-1, 0, 0.5, 0]])
LABELS = [1, -1, 1, -1]


def solved(data, objective, kernel):
    y = data.y if objective.labelled else None
    return ef.solve(
        ef.Problem(objective, data.table, y, kernel=kernel, preprocessing=data.preprocessing)
    )


@pytest.mark.parametrize("objective", [ef.SoftMargin(), ef.MAP(), ef.EnclosingBall(0.5)])
@pytest.mark.parametrize(
    "kernel", [ef.Linear(), ef.Polynomial(2, 1, 1), ef.RBF(0.3), ef.Laplacian(0.3) + ef.Linear()]
)
def test_it_scores_as_if_training_had_the_zeros(read, tmp_path, objective, kernel):
    solution = solved(read(TRAINING), objective, kernel)
    twin = ef.Problem(objective, PADDED, LABELS if objective.labelled else None, kernel=kernel)
    expected = ef.solve(twin).decision_function(ROWS)
    ef.save(solution, tmp_path / "model")
    new = read(NEW, preprocessing=ef.load(tmp_path / "model").preprocessing)
    assert new.feature_names[2:] == ("unseen feature 3", "unseen feature 5")
    for model in (solution, ef.load(tmp_path / "model")):
        assert model.decision_function(new.table) == pytest.approx(expected, abs=1e-8)
        assert model.decision_function(new.X[1:]) == pytest.approx(expected[1:], abs=1e-8)
        with pytest.raises(ef.InputError, match="2 columns"):  # any other array is just too wide
            model.predict(ROWS)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"ignore": "feature 2"}, ROWS[:, [0, 2, 3]]),
        ({"features": "feature 1"}, ROWS[:, :1]),
        ({"standardize": True}, (ROWS - [0.5, 0.5, 0, 0]) / np.sqrt([1.25, 3.25, 1, 1])),
    ],
)
def test_it_counts_unless_the_features_were_listed(read, tmp_path, options, expected):
    solution = solved(read(TRAINING, **options), ef.SoftMargin(), ef.RBF(1))
    ef.save(solution, tmp_path / "model", with_data=True)
    trained = ef.load(tmp_path / "model").problem.preprocessing
    assert pytest.approx(expected) == read(NEW, preprocessing=trained).X


def test_the_command_agrees_with_libsvm_on_sparse_files(tmp_path):
    X, y = words(400, 20_000)
    width = 15_000
    training, new = X[:300, :width], X[300:]
    files = write(tmp_path / "train", training, y[:300]), write(tmp_path / "new", new, y[300:])
    model, options = str(tmp_path / "model"), ["--kernel", "rbf", "--gamma", "0.1", "--intercept"]
    CliRunner().invoke(app, ["solve", str(files[0]), *options, "--save", model])
    result = CliRunner().invoke(app, ["predict", model, str(files[1]), "--json"])
    padded = np.pad(training.toarray(), ((0, 0), (0, X.shape[1] - width)))
    expected = SVC(gamma=0.1, tol=1e-9).fit(padded, y[:300]).decision_function(new.toarray())
    assert json.loads(result.stdout)["scores"] == pytest.approx(expected, abs=1e-6)

    for sparse in (True, False):  # and so does a program that passes only arrays
        data = ef.read_data(files[0], sparse=sparse)
        problem = ef.Problem(ef.SoftMargin(), data.X, data.y, kernel=ef.RBF(0.1), intercept=True)
        rows = ef.read_data(files[1], preprocessing=data.preprocessing, sparse=sparse).X
        assert ef.solve(problem).decision_function(rows) == pytest.approx(expected, abs=1e-6)


def test_a_frame_says_so_to_a_model_of_a_bare_array(read):
    data = read(TRAINING)
    solution = ef.solve(ef.Problem(ef.SoftMargin(), data.X, data.y, kernel=ef.RBF(0.3)))
    expected = ef.solve(solution.problem.replace(X=PADDED)).decision_function(ROWS)
    new = read(NEW, preprocessing=data.preprocessing)
    assert solution.decision_function(new.table) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("kernel", [ef.Linear(), ef.RBF(1)])
def test_a_file_with_no_record_of_the_indices_refuses_where_they_matter(read, tmp_path, kernel):
    path = tmp_path / "model"
    ef.save(solved(read(TRAINING), ef.SoftMargin(), kernel), path, with_data=True)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["model.json"])
    del manifest["preprocessing"]["indices"]
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"model.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)
    trained = ef.load(path).problem.preprocessing
    assert read(TRAINING, preprocessing=trained).X.tolist() == PADDED[:, :2].tolist()
    if kernel == ef.Linear():
        assert read(NEW, preprocessing=trained).X.tolist() == ROWS[:, :2].tolist()
    else:
        with pytest.raises(ef.InputError, match="left such an index out or never saw it"):
            read(NEW, preprocessing=trained)


def test_what_cannot_take_it_says_so(read):
    data = read(TRAINING)
    new = read(NEW, preprocessing=data.preprocessing)
    with pytest.raises(ef.InputError, match="this kernel cannot take them"):
        solved(data, ef.SoftMargin(), lambda A, B: A @ B.T).predict(new.table)
    with pytest.raises(ef.InputError, match="a variance cannot take them"):
        ef.topics.laplace_posterior(solved(data, ef.MAP(), ef.RBF(1))).variance(new.table)
    with pytest.raises(ef.InputError, match="cannot take them"):
        solved(new, ef.SoftMargin(), ef.Linear())
    with pytest.raises(ef.InputError, match="feature 3, feature 5, beyond the model's 2 features"):
        read(NEW, preprocessing=read("a,b,kind\n1,2,u\n").preprocessing)
    assert read(TRAINING + "1 5:0\n").X.shape == (5, 5)  # the way out that the message gives
