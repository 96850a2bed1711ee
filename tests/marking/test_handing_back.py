"""The marks file, and each student's page."""

import shutil
import subprocess
import unicodedata
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from typer.testing import CliRunner

import expfam_cvx as ef
from expfam_cvx.cli import app
from expfam_cvx.report import feedback_pages
from tests.marking.classroom import JUST_B, LINE, THREE, W_AND_B, asking, extra_columns, graded


def marks_file(grades):
    grades.to_csv("marks.csv")
    return pd.read_csv("marks.csv", dtype=str, keep_default_na=False)


def test_the_marks_file():
    header = "Last name,SIS User ID,Section,w,b,slacks,f(z)"
    grades = graded(LINE, header, "Øst,00123,1-2,1/2,-1/2,idk,3", "May 5,1e5,007,1/2,,0 1 1 0,2")
    table = marks_file(grades).drop(columns="note")
    assert table.to_csv(index=False).splitlines() == [
        "line,student,variant,w,b,slacks,f(z),score,out of,undecided,"
        "w marks,b marks,slacks marks,f(z) marks,Last name,SIS User ID,Section",
        "2,Øst 00123,1,right,right,?,wrong,2.5,6.5,3,2,0.5,,0,Øst,00123,1-2",
        "3,May 5 1e5,1,right,blank,right,right,6,6.5,0,2,0,3,1,May 5,1e5,007",
    ]
    assert list(grades.to_frame()["SIS User ID"]) == ["00123", "1e5"]


@extra_columns
def test_columns_that_are_not_understood_are_handed_back():
    header = "Matrikelnummer,,Timestamp,Score,line,variant,b"
    table = marks_file(graded(JUST_B, header, "007,Ann,2026-01-02 9:00,3,U6,1,-1"))
    assert table.iloc[0, -4:].to_dict() == {
        "b marks": "1",
        "Matrikelnummer": "007",
        "column 2": "Ann",
        "line ": "U6",
    }


def test_a_column_called_student_is_unchanged_too():
    grades = graded(JUST_B, "student,email,variant,b", "007,a@example.org,1,-1")
    assert (marks_file(grades)["student"][0], grades.marks[0].student) == (
        *("007", "007 a@example.org"),
    )


def test_a_students_text_stays_text_in_the_marks():
    grades = graded(JUST_B, "name,id,variant,b", "=SUM(A1),@x,1,-1")
    assert list(marks_file(grades).loc[0, ["student", "name", "id"]]) == [
        *("'=SUM(A1) @x", "'=SUM(A1)", "'@x")
    ]


def test_a_workbooks_numbers_keep_the_zeros_that_it_shows():
    book = openpyxl.Workbook()
    book.active.append(["Student ID", "variant", "b"])
    for style in ("00000", '"S"000\\-00', "General", "#,##0.00"):
        book.active.append([123, 1, -1])
        for cell in book.active[book.active.max_row][:2]:
            cell.number_format = style if cell.column == 1 else "00"
    book.save("class.xlsx")
    table = marks_file(ef.grade(JUST_B, "class.xlsx"))
    assert list(table["Student ID"]) == ["00123", "S001-23", "123", "123"]
    assert set(table["score"]) == {"1"}


@pytest.mark.parametrize(
    "header",
    [
        "Name,Variant,b",
        "Email,Find the optimal b.",
        "Name,Response 1",
        "student,w",
        "id,variant,score,note",
    ],
)
def test_marks_are_written_again_but_never_over_any_answers(header):
    grades = graded(JUST_B, "Name,ID,Variant,b", "A,1,1,-1")
    marks_file(grades)
    marks_file(grades)
    Path("other.csv").write_text(f"{header}\n")
    with pytest.raises(ef.InputError, match="belongs to an exam"):
        grades.to_csv("other.csv")


def pages(grades, folder="pages", **options):
    paths = grades.write_feedback(folder, **options)
    assert set(paths.values()) == set(Path(folder).iterdir())
    return {line: path.read_text("utf-8") for line, path in paths.items()}


def test_a_page_has_its_students_own_work_and_nothing_of_anothers():
    rows = ["Ann,2,2/3 1,-1,13/18 2/9 1/2 0", "Bo,1,0.670 1,idk,"]
    grades = graded(asking(THREE, "w", "b", "alpha"), "name,variant,w,b,alpha", *rows)
    assert "variant 1" in grades.marks[0].note
    ann, bo = pages(grades).values()
    assert not any(text in ann for text in ("Bo", "variant 1", "0.670", "idk"))
    assert "Ann" not in bo
    assert all(text in ann for text in ("**Score**: 1 of 3", grades.marks[0].reasons["w"][:12]))
    assert all(text in bo for text in ("0.670 1", "1 of 3 so far", "b is 'idk'", "no answer"))
    for page, exercise in ((ann, THREE[1]), (bo, THREE[0])):
        points = " | ".join(f"({a:g}, {b:g})" for a, b in exercise.problem.X)
        assert points in page.replace("−", "-")


def test_one_students_attempts_share_a_page_and_namesakes_do_not():
    rows = ["A,a@example.org,1,5", "A,b@example.org,1,6", "A,a@example.org,1,-1"]
    found = pages(graded(JUST_B, "name,email,variant,b", *rows))
    assert found[2] == found[4] != found[3]
    assert "submission 2 of 2" in found[2]
    assert "Line" not in found[2] + found[3]
    by_name = pages(graded(JUST_B, "name,variant,b", "A,1,5", "A,1,-1"), "others")
    assert ("-1" in by_name[3], "Your answer**: 5" in by_name[3]) == (True, False)


def test_a_stray_quote_shows_nobody_anothers_row():
    grades = graded(W_AND_B, "name,variant,w,b", 'Ann,1,"1 2,3', 'Bo,2,7 7,7"', "Cy,1,1 1,1")
    assert "line 3" in grades.marks[0].note
    assert "Bo" not in pages(grades)[2]


def test_file_names_are_safe_and_distinct():
    names = ["../../up", "/etc/x", "C:\\x", "..", "CON", "nul.txt", "a*b", "a?b", "A-B", "", "x."]
    names += ["é", unicodedata.normalize("NFD", "É"), "李" * 300, "李" * 301, "a-b-line-9"]
    rows = [f"{name},{number},1,-1" for number, name in enumerate(names)]
    grades = graded(JUST_B, "Name,Response ID,variant,b", *rows, columns={"student": "Name"})
    files = {path.name for path in grades.write_feedback("pages").values()}
    assert sorted(path.name for path in Path().iterdir()) == ["class.csv", "pages"]
    assert {path.name for path in Path("pages").iterdir()} == files
    assert len({name.casefold() for name in files}) == len(names)
    assert {"up.md", "etc-x.md", "C-x.md", "CON_.md", "nul_.txt.md", "line-11.md", "x.md"} <= files
    assert max(len(name.encode()) for name in files) < 130


def test_namesakes_get_a_file_each():
    rows = ["a*b,1,-1", "A?B,2,-1", "a-b-line-3,3,-1"]
    paths = graded(JUST_B, "name,variant,b", *rows).write_feedback("pages").values()
    assert [path.stem for path in paths] == ["a-b", "A-B-line-3", "a-b-line-3-line-4"]


def test_a_students_text_stays_text_on_the_page():
    row = r'\input{x} <b>李</b> $,1/2,"\end{document} %&#_' + '\n[x](y)",0 1 1 0,7'
    grades = graded(LINE, "name,w,b,slacks,f(z)", row)
    markdown = pages(grades)[2]
    assert not any(text in markdown for text in ("<b>", "[x](y)"))
    latex = pages(grades, "tex", format="latex")[2]
    assert (latex.count(r"\end{document}"), r"\input" in latex) == (1, False)
    if shutil.which("pdflatex"):
        command = ["pdflatex", "-halt-on-error", next(Path("tex").iterdir()).name]
        subprocess.run(command, cwd="tex", check=True, capture_output=True)


def test_no_page_is_replaced_or_left_half_written(monkeypatch):
    grades = graded(JUST_B, "name,variant,b", "A,1,-1", "B,1,-1")
    before = pages(grades)
    with pytest.raises(ef.InputError, match="no empty folder"):
        grades.write_feedback("pages")
    with pytest.raises(ef.InputError, match="format must be"):
        grades.write_feedback("new", "pdf")
    monkeypatch.setattr(feedback_pages, "_file_name", lambda *_: "one")
    with pytest.raises(ef.InputError, match="Cannot write new"):
        grades.write_feedback("new")
    assert sorted(path.name for path in Path().iterdir()) == ["class.csv", "pages"]
    assert Path("pages/A.md").read_text("utf-8") == before[2]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--feedback . --csv out", "no empty folder"),
        ("--feedback out --csv out", "both name"),
        ("--feedback out --feedback-format pdf --csv marks.csv", "format must be"),
        ("--feedback-format latex", "needs --feedback"),
    ],
)
def test_the_command_refuses_before_it_writes(words, message):
    Path("quiz").mkdir()
    shutil.copy(Path(__file__).parents[1] / "course/exam_version_1.json", "quiz/exam.json")
    Path("class.csv").write_text("variant,w,b,alpha,support,margin\n1,,-1,,,\n")
    assert message in CliRunner().invoke(app, f"grade quiz class.csv {words}").stderr
    assert sorted(path.name for path in Path().iterdir()) == ["class.csv", "quiz"]
