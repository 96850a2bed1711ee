import codecs
import csv
import os
import shutil
import subprocess
from fractions import Fraction

import numpy as np
import openpyxl
import pandas as pd
import pytest

import expfam_cvx as ef
from expfam_cvx import InputError
from expfam_cvx._support.atomic import atomic_write
from expfam_cvx.report.export import to_frame, write_csv


def written(columns, path):
    write_csv(columns, path)
    with path.open(newline="", encoding="utf-8-sig") as file:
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


CONVERTIBLE = [
    *("1-2", "3/4", "-3/4", "007", "1.10", "1e5", "12345678901234567", "SEPT2", "1 Mar", "9:30 pm"),
    *("2020-01-02", "2020-01-02T10:00", "1.2.3", "5%", "$5", "(1)", "1,000"),
]
FRACTIONS = [Fraction(7, 8), Fraction(-1, 2), Fraction(3)]


@pytest.mark.parametrize("text", CONVERTIBLE)
def test_text_never_becomes_a_date_or_a_number(tmp_path, text):
    write_csv({text: [text]}, path := tmp_path / "t.csv")
    assert path.read_bytes() == codecs.BOM_UTF8 + f'"\t{text}"\r\n'.encode() * 2


@pytest.mark.parametrize("text", ["+1", "0", "1.0", "0.25", "x1", "a1", "class 2", "May", "nan"])
def test_ordinary_labels_get_nothing_in_front(tmp_path, text):
    assert written({"a": [text, None, np.nan]}, tmp_path / "t.csv")[1:] == [[text], [""], [""]]


def test_pandas_reads_the_names_and_the_fractions(tmp_path):
    write_csv({"é猫": FRACTIONS}, tmp_path / "t.csv")
    assert pd.read_csv(tmp_path / "t.csv")["é猫"].map(Fraction).tolist() == FRACTIONS


def test_read_data_reads_what_was_written(tmp_path):
    labels = ["1-2", "3/4", "é猫"] * 2
    write_csv({"2020-01": [0.5, 1, 7, 2, 9, 4], "label": labels}, tmp_path / "t.csv")
    data = ef.read_data(tmp_path / "t.csv")
    assert (data.feature_names, data.y.tolist()) == (("2020-01",), labels)


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="a pipe needs a name")
def test_a_pipe_gets_no_byte_order_mark():
    reading, writing = os.pipe()
    with open(reading, "rb") as pipe, open(writing, "wb"):
        write_csv({"a": [1]}, f"/dev/fd/{writing}")
        assert pipe.read1() == b"a\r\n1\r\n"


@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
def test_a_spreadsheet_that_looks_for_dates_changes_nothing(tmp_path):
    texts = [*CONVERTIBLE, "é猫", *FRACTIONS[:2]]
    write_csv({"text": texts, "number": [-0.5] * len(texts)}, tmp_path / "t.csv")
    # Split at commas, semicolons and tabs; UTF-8; English; detect special numbers.
    options = ["--headless", "--infilter=CSV:44/59/9,34,76,1,,1033,false,true"]
    profile = f"-env:UserInstallation={tmp_path.as_uri()}"
    command = ["soffice", profile, *options, "--convert-to", "xlsx", "t.csv"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    rows = list(openpyxl.load_workbook(tmp_path / "t.xlsx").active.values)
    assert rows[1:] == [(f"\t{text}" if text != "é猫" else text, -0.5) for text in texts]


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
