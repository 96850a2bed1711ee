"""Marking, against three variants that are solved by hand.

1. w = (2/3, 1), b = -1, alpha = (13/18, 2/9, 1/2, 0).
2. w = (1, 0), b = -1, alpha = (t, 1/2 - t, t, 1/2 - t) for any t from 0 to 1/2.
3. w = (1/2, 0), b = -1, alpha = (1/8, 1/8, 0, 0).
"""

import datetime
import json
from pathlib import Path

import openpyxl
import pytest

import expfam_cvx as ef
from expfam_cvx.io.exams.students_numbers import numbers_in

FILE = Path(__file__).with_name("exam_version_1.json")
EXAM = ef.read_exam(FILE)
HEADER = "student,variant,w1,w2,b,alpha1,alpha2,alpha3,alpha4"
RIGHT = "A,1,2/3,1,-1,13/18,2/9,1/2,0"


@pytest.fixture
def grade(tmp_path):
    def graded(*lines, **options):
        (tmp_path / "answers.csv").write_text("\n".join(lines), encoding="utf-8")
        return ef.grade(EXAM, tmp_path / "answers.csv", **options).marks

    return graded


@pytest.mark.parametrize(
    ("row", "parts", "slips"),
    [
        (RIGHT, "right right right", ()),
        ("A,1,0.67,1,-1,0.72,0.22,0.5,0", "right right right", ()),
        ("A,2,1,0,-1,1/2,0,1/2,0", "right right right", ()),
        ("A,2,1,0,-1,1/8,3/8,1/8,3/8", "right right right", ()),
        ("A,3,0.5,0,-1,0.13,0.12,0,0", "right right right", ()),
        ("A,2,1,0,-1,1/2,0,0,1/2", "right right wrong", ()),
        ("A,1,0.7,1,-1,13/18,2/9,1/2,0", "wrong right right", ()),
        ("A,1,67/100,1,,,,,", "wrong blank blank", ()),
        ("A,1,2/3,1,1,13/18,2/9,1/2,0", "right wrong right", ("intercept flipped",)),
        ("A,1,2/3,1,-1,-13/18,2/9,1/2,0", "right right wrong", ("signed",)),
        ("A,1,2,3,-3,13/18,2/9,1/2,0", "wrong wrong right", ("rescaled",)),
        ("A,1,-2/3,-1,1,13/18,2/9,1/2,0", "wrong wrong right", ("labels swapped",)),
        ("A,2,2/3,1,-1,13/18,2/9,1/2,0", "wrong right wrong", ("other variant",)),
    ],
)
def test_each_part_is_marked_and_the_slip_named(grade, row, parts, slips):
    (mark,) = grade(HEADER, row)
    assert (" ".join(mark.parts.values()), mark.slips) == (parts, slips)
    assert mark.score == parts.count("right")
    assert bool(mark.note) == ("wrong" in parts)


@pytest.mark.parametrize(
    ("row", "parts", "slips"),
    [
        ("1,1 2 3,3/√13", "right right", ()),
        ('1,"{3, 1, 2}",0.83', "right right", ()),
        ("1,2 3 4,6/sqrt(13)", "wrong wrong", ("full width",)),
        ("2,2 4,1", "right right", ()),
        ("2,1 4,", "wrong blank", ()),
        ("3,0 1,2", "unreadable right", ()),
        ('1,"x₁, x2 and x_3",≈0.83.', "right right", ()),
        ("1,points 1 2 & 3,3/√13 = 0.8", "right right", ()),
        ("1,3-1,3/√13 = 0.5", "unreadable unreadable", ()),
        ("1,1 2 3,5/6 ≈ 0.83", "right wrong", ()),
        ("1,-,n/a", "blank blank", ()),
    ],
)
def test_the_support_and_the_margin(grade, row, parts, slips):
    (mark,) = grade("variant,support vectors,geometric margin", row)
    assert (" ".join(mark.parts.values()), mark.slips) == (parts, slips)


def test_a_note_counts_rows_as_the_sheet_does(grade):
    assert "Point 4 " in grade(HEADER, "A,3,,,,1/8,1/8,0,-1")[0].note


def test_fewer_decimals_can_be_allowed(grade):
    assert grade(HEADER, "A,1,0.7,1,-1,0.7,0.2,0.5,0", decimals=1)[0].score == 3


@pytest.mark.parametrize(
    ("row", "note"),
    [
        ("B,1,two,1,-1,13/18,2/9,1/2,0", "w1 is 'two'"),
        ("B,1,1/0,1,-1,13/18,2/9,1/2,0", "w1 is '1/0'"),
        ("B,1,1e999,1,-1,13/18,2/9,1/2,0", "w1 is '1e999'"),
        ("B,1,open('ran' 'x'),1,-1,13/18,2/9,1/2,0", "not written like"),
        ("B,1,02-Mar,1,-1,13/18,2/9,1/2,0", "the date"),
        ("B,1,2/3,1,-1,13/18,2/9,1/2,", "alpha4 is blank"),
        ("B,1,0,67,1,-1,13/18,2/9,1/2,0", "10 cells, but the header has 9"),
        ("B,1,2/3", "3 cells"),
        ('"B,1,2/3,1,-1,13/18,2/9,1/2,0', "1 cell,"),
        ("B,4,2/3,1,-1,13/18,2/9,1/2,0", "from 1 to 3"),
        ("B,0,2/3,1,-1,13/18,2/9,1/2,0", "from 1 to 3"),
        (f"B,1,{'9' * 5000},1,-1,13/18,2/9,1/2,0", "too many"),
    ],
    ids=range(12),
)
def test_an_unreadable_row_stops_nothing(grade, row, note):
    first, broken, last = grade(HEADER, RIGHT, row, RIGHT)
    assert (first.score, last.score) == (3, 3)
    assert (broken.score, broken.undecided) == ((2, 1) if broken.variant else (None, 3))
    assert note in broken.note
    assert (broken.line, last.note) == (3, "Line 2 has the same name.")


@pytest.mark.parametrize(
    "lines",
    [
        ["Midterm", "", "Name;Version;θ;Intercept;α", "A;v1;(0,67 1);−1;13/18, 2/9, ½, 0"],
        ["alpha\tb\tw_2\tw_1\tvariant", "[13/18 2/9 1/2 0]\tb = -1\t1\t'2/3\t1E+00"],
        [HEADER, ",1,,,,,,,", RIGHT, HEADER],
        ["variant;w;b;alpha", "1;w2 = 1, w1 = 2/3;－１;α₁=13/18 α₂=2/9 α₃=1/2"],
        ["variant;w;b;alpha", r"1;$\left(\frac{2}{3}, 1\right)^T$;-1.;<13/18, 2/9, 2^-1, 0>"],
        ["Variant number,w₁,w(2),Intercept b,Optimal alpha (a list)", "3,.5,0,-1,1/8 1/8 0 0"],
    ],
)
def test_other_ways_to_write_the_table(grade, lines):
    assert [mark.score for mark in grade(*lines)] == [3]


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in (["variant", "w1", "w2"], [3, 0.5, 0], [3, datetime.date(2026, 1, 2), 0]):
        book.active.append(row)
    book.save(tmp_path / "answers.xlsx")
    right, dated = ef.grade(FILE, tmp_path / "answers.xlsx").marks
    assert (right.score, dated.score) == (1, 0)
    assert "spreadsheet" in dated.note


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("- 1 / 4", -0.25),
        ("1,125", 1.125),
        ("1/(2√2)", 8**-0.5),
        ("sqrt(2)/4", 8**-0.5),
        ("√(1/8)", 8**-0.5),
        ("3*sqrt(13)/13", 3 / 13**0.5),
        (r"-\frac{1}{2\sqrt{2}}", -(8**-0.5)),
        ("-2^2", -4),
        ("3/13**(1/2)", 3 / 13**0.5),
    ],
)
def test_numbers(cell, value):
    assert numbers_in(cell, 1)[0] == [pytest.approx(value)]


@pytest.mark.parametrize(
    "cell", ["1/2√2", "1 1/2", "1½", r"1\frac{1}{2}", "2²", "9^9^9^9", "nan", "=1/2", "√-1", "-"]
)
def test_what_could_mean_two_things_or_none_is_not_guessed(cell):
    with pytest.raises(ef.InputError):
        numbers_in(cell, 1)


@pytest.mark.parametrize(
    "cell",
    [
        "(3,1)/2",
        "w = [3; 1] / 2",
        "1/2 (3,1)",
        "½(3, 1)^T",
        "(1/2)·(3, 1)",
        "-(-3, 1-2)/2",
        r"\frac{1}{2}\left(3, 1\right)",
        r"\frac{3}{2}, \frac{1}{2}",
        "(3/2), (1/2)",
        "(3/2) (1/2)",
        "(1+2)/2, 1/(1+1)",
    ],
)
def test_a_vector_with_a_common_factor_or_with_brackets_in_its_entries(cell):
    assert numbers_in(cell, 2) == ([1.5, 0.5], False)


@pytest.mark.parametrize("cell", ["2/(3,1)", "√(3,1)", "(3,1)/2√2", "(3,1)(1,1)", "(3,1,0)/2"])
def test_a_factor_is_not_guessed(cell):
    with pytest.raises(ef.InputError):
        numbers_in(cell, 2)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([RIGHT], "needs a header"),
        ([HEADER], "no answers"),
        (["variant,alpha1,alpha2", "1,0,0"], "alpha1 to alpha4"),
        (["variant,w0,w1", "1,0,0"], "w1 to w2"),
        (["variant,b,bias", "1,0,0"], "needs one b"),
    ],
)
def test_a_table_that_cannot_be_marked(grade, lines, message):
    with pytest.raises(ef.InputError, match=message):
        grade(*lines)


def test_a_column_that_is_not_marked_is_named(grade):
    with pytest.warns(ef.ExpfamWarning, match="'alfa'"):
        assert grade("variant,b,alfa", "1,-1,0")[0].parts == {"b": "right"}


def test_a_students_text_stays_text_in_the_marks(tmp_path):
    (tmp_path / "in.csv").write_text("student,variant,b\n=SUM(A1),1,-1\n")
    ef.grade(EXAM, tmp_path / "in.csv").to_csv(tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines()[1] == "2,'=SUM(A1),1,right,1,"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": "other"}, "not an exam file"),
        ({"version": 3}, "Upgrade"),
        ({"objective": {"name": "os.system"}}, "is not one of"),
        ({"objective": {"name": "map", "sigma2": 1}}, "damaged"),
        ({"variants": []}, "must have variants"),
        ({"variants": [{"X": [[0]]}]}, "lacks 'y'"),
        ({"variants": [{"X": [[0], [0]], "y": [-1, 1]}]}, "not separable"),
        ({"variants": [{"X": [[0]] * 21, "y": [-1, 1] * 10 + [1]}]}, "20 points at most"),
    ],
)
def test_a_damaged_exam_file(tmp_path, change, message):
    (tmp_path / "exam.json").write_text(json.dumps(json.loads(FILE.read_text()) | change))
    with pytest.raises(ef.InputError, match=message):
        ef.read_exam(tmp_path)


@pytest.mark.parametrize("cell", ["w0=1, w1=2", "w1=1, w1=2", "w1=1, b=2", "w1=1 2"])
def test_entries_by_name_are_not_guessed(cell):
    with pytest.raises(ef.InputError):
        numbers_in(cell, 2)


def test_a_forms_export_keeps_who_answered_and_may_stop_before_a_comment(grade):
    header = "Email Address,First name,Surname,Student ID,Exam variant,b,Comments on b"
    with pytest.warns(ef.ExpfamWarning, match="'Comments on b'"):
        (mark,) = grade(header, "a@example.org,A,B,7,1,-1")
    assert (mark.student, mark.score) == ("a@example.org A B 7", 1)


def test_an_exam_without_variants(tmp_path):
    (tmp_path / "in.csv").write_text("variant,b\n1,-1\n")
    with pytest.raises(ef.InputError, match="no variants"):
        ef.grade(EXAM[:0], tmp_path / "in.csv")
    assert EXAM[:0].to_frame().empty
