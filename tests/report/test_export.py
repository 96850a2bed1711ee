import csv

import numpy as np
import pytest

from expfam_cvx import InputError
from expfam_cvx._support.atomic import atomic_write
from expfam_cvx.report.export import to_frame, write_csv


def written(columns, path):
    write_csv(columns, path)
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\tx", " =1"])
def test_text_never_becomes_a_formula(tmp_path, text):
    assert written({text: np.array([text])}, tmp_path / "t.csv") == [["'" + text]] * 2
    assert to_frame({"a": [text]})["a"][0] == text


def test_a_semicolon_cannot_start_a_formula(tmp_path):
    assert written({"a": ["x;=1"]}, tmp_path / "t.csv")[1] == ["x;'=1"]


def test_numbers_and_plain_text_are_kept(tmp_path):
    columns = {"x": np.array([-0.1 - 0.2]), "n": [-1], "label": ["-1"], "text": ['é, "b"']}
    row = written(columns, tmp_path / "t.csv")[1]
    assert row == ["-0.30000000000000004", "-1", "-1", 'é, "b"']


def test_bad_tables_and_paths_are_refused(tmp_path):
    with pytest.raises(InputError, match="differ in length"):
        to_frame({"a": [1], "b": [1, 2]})
    for path in (tmp_path / "absent" / "t.csv", tmp_path):
        with pytest.raises(InputError, match="Cannot write"):
            write_csv({"a": [1]}, path)


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("old")

    def interrupted():
        with atomic_write(path) as file:
            file.write(b"new")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("t.csv", "old")]
