"""No output replaces an exam's file, an input or another output."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

import expfam_cvx as ef
from expfam_cvx.cli import app

SOLVED = ef.solve(ef.Problem(ef.SoftMargin(), [[1, 0], [-1, 2]], [0, 1]))


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    ef.write_exam(ef.exercises(ef.HardMargin(), count=1), folder / "quiz")
    ef.save(SOLVED, folder / "model.npz")
    shutil.copy(folder / "quiz/exam.json", folder / "moved.json")
    texts = {
        "data.csv": "a,b,kind\n1,0,u\n-1,2,v\n",
        "labels.txt": "u\nv\n",
        "alpha.txt": "0.5,0.5",
        "filled.csv": "student;variant;w1;w2\nA;1;1;2\n",
        "form.csv": "Name,Version,w,alpha,support,margin\nA,1,1 2,,,\n",
    }
    for name, text in texts.items():
        (folder / name).write_text(text)
    return folder


@pytest.fixture(autouse=True)
def _among_the_files(files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "work"))
    monkeypatch.setenv("HOME", os.getcwd())
    for link, target in {"link": "quiz", "key.txt": "quiz/key.md", "soon": "new"}.items():
        os.symlink(target, link)
    os.link("data.csv", "twin.csv")


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def run(line):
    return CliRunner().invoke(app, line)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("exam new --csv new/answers.csv", "belongs to an exam"),
        ("exam new --csv soon/Key.md", "belongs to an exam"),
        ("exam soon --csv ~/new/questions/1.png", "belongs to an exam"),
        ("exam new --csv new", "FOLDER and --csv both name"),
        ("exam new --csv quiz/answers.csv", "belongs to an exam"),
        ("exam new --csv filled.csv", "belongs to an exam"),
        ("exam new --csv absent/key.csv", "no folder absent"),
        ("exam link", "no empty folder"),
        ("grade quiz form.csv --csv link/answers.csv", "belongs to an exam"),
        ("grade quiz form.csv --csv quiz/../form.csv", "ANSWERS and --csv both name"),
        ("grade moved.json form.csv --csv moved.json", "EXAM and --csv both name"),
        ("solve xor --latex quiz/key/../questions.tex", "belongs to an exam"),
        ("solve xor --plot quiz/key/1.png", "belongs to an exam"),
        ("solve xor --save moved.json", "belongs to an exam"),
        ("derive xor --markdown key.txt", "belongs to an exam"),
        ("solve xor --latex out.tex --csv quiz", "it is a folder"),
        ("solve xor --latex out --markdown link/../out", "--latex and --markdown both name"),
        ("solve data.csv --save twin.csv", "DATA and --save both name"),
        ("solve data.csv --label-file labels.txt --csv ~/labels.txt", "--label-file and --csv"),
        ("solve data.csv --label-file twin.csv --label kind", "DATA and --label-file both name"),
        ("predict model.npz data.csv --csv model.npz", "MODEL and --csv both name"),
        ("verify data.csv --model model.npz --csv model.npz", "--model and --csv both name"),
        ("verify data.csv --dual-alpha alpha.txt --csv alpha.txt", "--dual-alpha and --csv"),
    ],
)
def test_a_command_refuses_before_it_does_anything(line, message):
    before, result = contents(), run(line)
    assert (result.exit_code, result.stdout, len(result.stderr.splitlines())) == (1, "", 1)
    assert message in result.stderr
    assert contents() == before


def test_the_file_behind_standard_input_is_an_input():
    with open("data.csv") as data:
        words = [sys.executable, "-m", "expfam_cvx", "solve", "-", "--csv", "data.csv"]
        result = subprocess.run(words, stdin=data, capture_output=True, text=True)
    assert "DATA and --csv both name" in result.stderr


def test_python_refuses_too():
    before = contents()
    for path in filter(Path.is_file, Path("link/").rglob("*")):
        with pytest.raises(ef.InputError, match="belongs to an exam"):
            ef.read_exam("quiz").to_csv(path)
    with pytest.raises(ef.InputError, match="belongs to an exam"):
        ef.save(SOLVED, "quiz/exam.json")
    with pytest.raises(ef.InputError, match="belongs to an exam"):
        ef.plot.save(SOLVED, "quiz/questions/1.png")
    with pytest.raises(ef.InputError, match="answers and path both name"):
        ef.grade("quiz", "form.csv").to_csv("./form.csv")
    assert contents() == before


def test_an_exams_file_that_is_a_link_is_spared():
    os.replace("form.csv", "elsewhere.csv")
    os.remove("quiz/answers.csv")
    os.symlink("../elsewhere.csv", "quiz/answers.csv")
    assert "belongs to an exam" in run("solve xor --csv quiz/answers.csv").stderr


@pytest.mark.parametrize(
    "line",
    [
        "exam new --count 1 --csv new/key.csv",
        "grade quiz form.csv --csv quiz/marks.csv",
        f"solve data.csv --latex {os.devnull} --csv {os.devnull}",
        "solve data.csv --csv answers.csv --latex key.tex",
    ],
)
def test_other_outputs_are_written_and_may_be_written_again(line):
    assert run(line).exit_code == 0
    assert run(line).exit_code == (1 if line.startswith("exam") else 0)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("header", ["Student,Variant,w", "variant; name; w", "ID\tVersion\tw"])
def test_a_table_of_answers_is_safe_however_it_is_headed(header, encoding):
    Path("class.csv").write_text(f"{header}\n", encoding)
    assert "belongs to an exam" in run("solve xor --kernel rbf --csv class.csv").stderr
    assert Path("class.csv").read_text(encoding) == f"{header}\n"
