"""From setting an exam to marking it."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from typer.testing import CliRunner

import expfam_cvx as ef
from expfam_cvx.cli import app


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(line):
    return CliRunner().invoke(app, line)


@pytest.mark.parametrize(
    "options",
    [
        "--objective hard-margin --intercept --no-unique",
        "--C 1/2 --slack --features 3",
        "--objective nu-margin --intercept --features 1",
        "--objective hard-margin --kernel poly --degree 2",
        "--objective one-class --features 3",
    ],
)
def test_the_key_earns_full_marks_on_its_own_variant_alone(options):
    assert run(f"exam quiz --count 2 {options} --csv key.csv").exit_code == 0
    marks = json.loads(run("grade quiz key.csv --json").stdout)
    assert marks["parts"] == list(ef.read_exam("quiz").parts)
    assert [mark["score"] for mark in marks["marks"]] == [len(marks["parts"])] * 2
    Path("swapped.csv").write_text(
        Path("key.csv").read_text("utf-8").replace("\n1,", "\n2,"), "utf-8"
    )
    assert ef.grade("quiz", "swapped.csv").marks[0].score < len(marks["parts"])
    assert Path("quiz/answers.csv").read_text("utf-8").startswith("\ufeffstudent,variant,")
    assert "no answers" in run("grade quiz quiz/answers.csv").stderr


def test_the_sheets_have_the_points_and_their_figures_but_no_answer():
    exam = ef.exercises(ef.HardMargin(), count=2, kernel=ef.Polynomial(2, coef0=0), intercept=True)
    ef.write_exam(exam, "quiz", title=r"50% <b> \bye")
    questions, key = (Path(f"quiz/{name}.md").read_text("utf-8") for name in ("questions", "key"))
    for sheet, exercise in zip(questions.split("## 50%")[1:], exam, strict=True):
        assert " | ".join(f"({a:g}, {b:g})" for a, b in exercise.problem.X) in sheet.replace(
            "−", "-"
        )
        assert r"k(x, z) = (x\cdot z)^{2}" in sheet
    assert ("P = D" in questions, key.count("P = D"), "<b>" in key) == (False, 2, False)
    assert (key.count("### Lagrangian"), key.count("### The dual in numbers")) == (1, 2)
    figures = re.findall(r"\]\((.*?)\)", questions + key)
    assert figures == ["questions/1.png", "questions/2.png", "key/1.png", "key/2.png"]
    assert len({Path("quiz", name).read_bytes() for name in figures}) == 4
    for name in ("questions", "key") if shutil.which("pdflatex") else ():
        command = ["pdflatex", "-halt-on-error", f"{name}.tex"]
        subprocess.run(command, cwd="quiz", check=True, capture_output=True)
    assert r"\glyph{" not in Path("quiz/key.tex").read_text("utf-8").partition("begin{document}")[2]


def test_nothing_is_replaced_or_left_half_written():
    Path("sat").mkdir()
    Path("sat/exam.json").write_text("mine")
    assert "no empty folder" in run("exam sat").stderr
    assert "belongs to an exam" in run("grade sat a.csv --csv sat/exam.json").stderr
    assert "allows no slack" in run("exam new --objective hard-margin --slack").stderr
    own = type("Own", (ef.HardMargin,), {})
    with pytest.raises(ef.InputError, match="holds no code"):
        ef.write_exam(ef.exercises(own()), "new")
    assert sorted(map(str, Path().rglob("*"))) == ["sat", str(Path("sat/exam.json"))]
    assert Path("sat/exam.json").read_text() == "mine"
