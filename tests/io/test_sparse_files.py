"""A large LIBSVM file stays sparse through the reader, the commands and the model file."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from typer.testing import CliRunner

import expfam_cvx as ef
from expfam_cvx.cli import app
from tests.test_sparse import words


def run(*words):
    result = CliRunner().invoke(app, list(map(str, words)))
    assert result.exit_code == 0, result.output
    return result.output


def write(path, X, y):
    rows = (zip(X[[i]].indices + 1, X[[i]].data.tolist(), strict=True) for i in range(len(y)))
    lines = (" ".join(f"{index}:{value}" for index, value in row) for row in rows)
    path.write_text("".join(f"{label} {line}\n" for label, line in zip(y, lines, strict=True)))
    return path


def test_a_file_of_moderate_size_gives_an_array_unless_asked(tmp_path):
    X, y = words(300, 5000)
    path, X = write(tmp_path / "train", X, y), X[:, : X.indices.max() + 1]
    data, kept = ef.read_data(path), ef.read_data(path, sparse=True)
    assert type(data.X) is np.ndarray
    assert np.array_equal(data.table["feature 2"], X.toarray()[:, 1])
    assert sp.issparse(kept.X)
    assert np.array_equal(data.X, X.toarray())
    assert np.array_equal(np.asarray(kept.X), data.X)
    assert np.array_equal(kept.y, y)
    assert kept.preprocessing == data.preprocessing
    picked = ef.read_data(path, sparse=True, features=["feature 3", "feature 1"])
    assert np.array_equal(picked.X, data.X[:, [2, 0]])


def test_only_a_file_that_no_array_could_hold_is_sparse_unasked(tmp_path, monkeypatch):
    path = write(tmp_path / "train", *words(300, 5000))
    monkeypatch.setattr("expfam_cvx._support.limits._installed", lambda: 64 * 2**20)
    assert sp.issparse(ef.read_data(path).X)


def test_a_bad_number_in_a_large_file_is_located(tmp_path):
    (tmp_path / "train").write_text("1 1:1 2000:1\n0 7:nan\n")
    with pytest.raises(ef.InputError, match=r"line 2, column 8 \('feature 7'\)"):
        ef.read_data(tmp_path / "train", sparse=True)


@pytest.mark.usefixtures("little_memory")
def test_an_absurd_index_is_refused(tmp_path):
    (tmp_path / "train").write_text("1 1:1\n0 2000000000:1\n")
    with pytest.raises(ef.TooLargeError, match="Number them without gaps"):
        ef.read_data(tmp_path / "train")


@pytest.mark.usefixtures("little_memory")
@pytest.mark.parametrize("n_new", [3, 200])
def test_the_commands_train_and_predict_without_a_dense_copy(tmp_path, n_new):
    X, y = words(2000, 100_000)
    train, new = write(tmp_path / "train", X, y), write(tmp_path / "new", X[:n_new], y[:n_new])
    assert sp.issparse(ef.read_data(train).X)
    assert "certified" in run("solve", train, "--intercept", "--save", tmp_path / "model")
    run("predict", tmp_path / "model", new, "--label", "label", "--csv", tmp_path / "out.csv")
    expected = ef.solve(ef.Problem(ef.SoftMargin(), X, y, intercept=True)).predict(X[:n_new])
    assert np.array_equal(pd.read_csv(tmp_path / "out.csv")["prediction"], expected)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("X_indices", lambda indices: indices + 10**6),
        ("X_indices", lambda indices: indices - 10**6),
        ("X_indices", lambda indices: indices / 2),
        ("X_indptr", lambda starts: starts[::-1]),
        ("X_indptr", lambda starts: starts[:0]),
        ("X_indptr", lambda starts: np.where(np.arange(len(starts)) == 3, 10**6, starts)),
        ("X_data", lambda data: data[1:]),
        ("X_data", lambda data: data[0]),
        ("X_data", lambda data: data.astype(str)),
        ("X_shape", lambda shape: shape[:1]),
        ("X_shape", lambda shape: -shape),
    ],
)
def test_a_damaged_sparse_model_is_refused(tmp_path, name, change):
    solution = ef.solve(ef.Problem(ef.SoftMargin(), *words(30, 50_000)))
    ef.save(solution, tmp_path / "model", with_data=True)
    with zipfile.ZipFile(tmp_path / "model") as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    assert json.loads(members["model.json"])["version"] == 2
    with np.load(tmp_path / "model") as arrays:
        np.save(tmp_path / "changed.npy", change(arrays[name]))
    members[f"{name}.npy"] = (tmp_path / "changed.npy").read_bytes()
    with zipfile.ZipFile(tmp_path / "model", "w") as archive:
        for member, content in members.items():
            archive.writestr(member, content)
    with pytest.raises(ef.InputError, match="is damaged"):
        ef.load(tmp_path / "model")
