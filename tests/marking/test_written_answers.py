"""What a student's cells are read as, and what is left to a person."""

import datetime
import re
import zipfile
from fractions import Fraction
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import expfam_cvx as ef
from expfam_cvx.io.exams.written_answers import answer_in
from tests.marking.classroom import THREE, W_AND_B, asking, graded

TWO = ef.Exercise(THREE[0].problem, at=[5, 5])
BALL = ef.Exercise(ef.Problem(ef.EnclosingBall(0.5), [[0, 0], [4, 0], [0, 2], [1, 1]]))
SOFT = ef.Exercise(ef.Problem(ef.SoftMargin(1), [[1, 2], [2, 1], [4, 4]], [-1, 1, 1]))
SEVERAL = ef.Exercise(
    ef.Problem(ef.SoftMargin(1), [[0, 1], [1, 0], [2, 2]], ["ash", "-", "oak"], intercept=True),
    at=[0, 5],
)


def read(part, cells, exercise=TWO):
    return answer_in([cells] if isinstance(cells, str) else cells, part, exercise)[0]


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("- 1 / 4", -0.25),
        ("1,125", 1.125),
        ("1/(2√2)", 8**-0.5),
        ("sqrt(2)/4", 8**-0.5),
        ("√(1/8)", 8**-0.5),
        ("3*sqrt(13)/13", 3 / 13**0.5),
        (r"\(-\frac{1}{2\sqrt{2}}\)", -(8**-0.5)),
        ("-2^2", -4),
        ("3/13**(1/2)", 3 / 13**0.5),
        ("3,(6)", 11 / 3),
        ("2/root(10)", 0.4**0.5),
        ("0.5/2", 0.25),
        ("1/0.5", 2),
        ("[1/2]", 0.5),
        ("b* = -1/2 = -0.5", -0.5),
        ("intercept: 2", 2),
        *((f"{name}=-4", -4) for name in ["w₀", "b0", "b_0", "c"]),
        ("0.5(√2)", 0.5**0.5),
        ("-1.5(sqrt(4))", -3),
    ],
)
def test_numbers(cell, value):
    assert read("b", cell) == [pytest.approx(value)]


@pytest.mark.parametrize(
    ("cell", "reason"),
    [
        *((cell, "not written like") for cell in ["1/2√2", "1½", r"1\frac{1}{2}", "2²", "0.1(6)"]),
        *((cell, "not written like") for cell in ["9^9^9^9", "nan", "=1/2", "√-1", "1/0", "two"]),
        *((cell, "2 numbers and not 1") for cell in ["1 1/2", "1 -1", "(0,1)", "0.67 (2/3)"]),
        *((cell, "date") for cell in ["02-Mar", "Jan-02", "1/2/26", "2026-01-02 00:00", "46024"]),
        *((cell, "not written like") for cell in ["1.41(√2)", "-2.2(√5)"]),
        ("w = 2", "names something else"),
        ("minus b = 2", "names something else"),
        ("2/3 = 0.5", "sides are not equal"),
        ("1e999", "too large"),
        ("9" * 5000, "too many"),
    ],
    ids=lambda text: text[:16],
)
def test_what_could_mean_two_things_or_none_is_refused_for_its_own_reason(cell, reason):
    with pytest.raises(ef.InputError, match=f"^b .*{reason}"):
        read("b", cell)


@pytest.mark.parametrize(
    ("part", "cell", "answer"),
    [
        ("margin", "1/0.89 = 1.12", ([1.12], True)),
        ("margin", "2/3 = 0.7", ([2 / 3], False)),
        ("margin", "0.66 = 2/3 = 0.7", ([2 / 3], False)),
        ("w", "(1/0.89, 2/3) = (1.12, 0.7)", ([1.12, 2 / 3], True)),
        ("w", "w1 = 1/0.89 = 1.12, w2 = 1", ([1.12, 1], True)),
    ],
)
def test_a_restated_number_counts_by_its_exact_side_or_else_by_its_last(part, cell, answer):
    assert answer_in([cell], part, TWO) == answer


def test_a_comma_may_mark_thousands_where_answers_are_that_large():
    far = ef.Exercise(ef.Problem(ef.HardMargin(), [[1249], [1251]], [-1, 1], intercept=True))
    assert read("b", "-1250", far) == [-1250]
    with pytest.raises(ef.InputError, match="thousands"):
        read("b", "-1,250", far)


@pytest.mark.parametrize(
    "cells",
    [
        *("(3,1)/2", "w = [3; 1] / 2", "1/2 (3,1)", "½(3, 1)^T", "(1/2)·(3, 1)", "-(-3, 1-2)/2"),
        *(r"\frac{1}{2}\left(3, 1\right)", r"\frac{3}{2}, \frac{1}{2}", "(3/2), (1/2)"),
        *("(3/2) (1/2)", "(1+2)/2, 1/(1+1)", "1 + 1/2, 1/2", "3/2\n1/2", "w2 = 1/2 and w1 = 3/2"),
        *(r"\begin{pmatrix}3/2\\1/2\end{pmatrix}", "(3/2, 1/2) ≈ (1.5, 0.5)", "3/2 = 1.5, 1/2"),
        ["3/2", "w2 = 1/2"],
        ["(3/2, 1/2)", ""],
        ["3/2", "1/2", ""],
    ],
    ids=str,
)
def test_ways_to_write_an_exact_vector(cells):
    assert answer_in([cells] if isinstance(cells, str) else cells, "w", TWO) == ([1.5, 0.5], False)


@pytest.mark.parametrize(
    "cells",
    [
        *("2/(3,1)", "√(3,1)", "(3,1)/2√2", "(3,1)(1,1)", "(3,1,0)/2", "1,,2", "(1,2) = (1,3)"),
        *("w0=1, w1=2", "w1=1, w1=2", "w1=1, b=2", "w1=1 2", "w1=1", "w1=1, b2=2"),
        *(["1", ""], ["1,5", ""], ["w2=1", "w1=2"], ["1", "2", "3"]),
    ],
    ids=str,
)
def test_a_vector_is_not_guessed(cells):
    with pytest.raises(ef.InputError, match=r"^w"):
        read("w", cells)


@settings(max_examples=60, deadline=None)
@given(
    st.lists(st.fractions(-50, 50, max_denominator=40), min_size=4, max_size=4),
    st.sampled_from([",", ", ", " ", ";", " ; ", "\n", ",\n"]),
    st.sampled_from(["{}", "({})", "[ {} ]", "α = ({})"]),
)
def test_any_fractions_are_read_back(numbers: list[Fraction], separator, frame):
    cell = frame.format(separator.join(map(str, numbers)))
    assert read("alpha", cell) == pytest.approx(numbers, rel=1e-15)


@pytest.mark.parametrize(
    "cells",
    [["1/2", "", "0,5", ""], ["1/2", "-", "1/2", "-"], "α₁ = α₃ = 1/2", "a1=½, a3=½, rest 0"],
)
def test_multipliers_that_are_left_out_are_zeros(cells):
    assert read("alpha", cells) == [0.5, 0, 0.5, 0]


def test_empty_cells():
    assert read("slacks", ["", "2", ""], SOFT) == [0, 2, 0]
    assert read("slacks", "all 0", SOFT) == [0, 0, 0]
    assert read("alpha", ["", "", "", ""]) is None
    with pytest.raises(ef.InputError, match=r"α₂ is '\?'"):
        read("alpha", ["1", "?", "", ""])
    with pytest.raises(ef.InputError, match="3 numbers and not 4"):
        read("alpha", "0,5 0 0")


@pytest.mark.parametrize(
    "cells",
    [
        *("[[1, 2], [3, 4], [5, 6]]", "(1,2) (3,4) (5,6)", "1 2; 3 4; 5 6", "1,2\n3,4\n5,6"),
        *("1 2 3 4 5 6", ["1 2", "3 4", "5 6"], list("123456")),
    ],
    ids=str,
)
def test_a_list_for_each_class(cells):
    assert read("w", cells, SEVERAL) == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("cell", ["[[1, 3, 5], [2, 4, 6]]", "1 3 5; 2 4 6", "1 2 3; 4; 5 6"])
def test_lists_of_another_shape_are_not_flattened(cell):
    with pytest.raises(ef.InputError, match="not 3 lists of 2"):
        read("w", cell, SEVERAL)


def test_the_ball():
    assert read("centre", "c = (2, 1)", BALL) == read("centre", "w1=2, w2=1", BALL) == [2, 1]
    assert read("radius", "R = √4", BALL) == [2]
    for cell in ("R² = 5", "R^2 = 5", "R2 = 5"):
        with pytest.raises(ef.InputError, match=r"^R is"):
            read("radius", cell, BALL)


def test_a_share():
    cells = ["1/4", "1 out of 4", "0.25", "25%", "25,0 %"]
    answers = [answer_in([cell], "leave_one_out", SOFT) for cell in cells]
    assert answers == [([0.25], False)] * 2 + [([0.25], True)] * 3


def test_points():
    for cell in ("none", "None.", "{}", "∅", "no points"):
        assert read("support", cell) == []
    assert read("support", "1 3 3") == [1, 3]
    with pytest.raises(ef.InputError, match="coordinates"):
        read("support", "1 1", BALL)
    assert read("support", "all", SOFT) == [1, 2, 3]
    assert read("support", "Support vectors: 3 and 1") == [3, 1]
    for cell in ("(1, 2)", "0", "1.2", "all but: 3"):
        with pytest.raises(ef.InputError, match="The list of support vectors is"):
            read("support", cell, SOFT)


def test_a_dash_is_not_taken_for_a_blank_where_none_is_right():
    pair = ef.Exercise(ef.Problem(ef.HardMargin(), [[1, 0], [0, -1]], [1, -1]))
    assert read("removable", "-", THREE[2]) is None
    with pytest.raises(ef.InputError, match="none or no answer"):
        read("removable", "-", pair)


def test_labels():
    assert [read("prediction", cell) for cell in ("+1", "1.0", "y = −1", "?")] == [
        *("1", "1", "-1", None)
    ]
    assert [read("prediction", cell, SEVERAL) for cell in ("Class OAK", "-")] == ["oak", "-"]
    with pytest.raises(ef.InputError, match="The prediction is '2', which is not one of -1, 1"):
        read("prediction", "2")


def test_an_unreadable_cell_leaves_only_its_part_to_a_person():
    exam = asking(THREE, "w", "b", "alpha")
    (mark,) = graded(exam, "variant,w1,w2,b,a1,a2,a3,a4", "3,idk,0,-1,1/8,1/8,,").marks
    assert list(mark.parts.values()) == ["unreadable", "right", "right"]
    assert (mark.score, mark.undecided) == (2, 1)
    assert mark.reasons["w"].startswith("w₁ is 'idk'")


def workbook(*cells, saved=None, is_calculated=True):
    """With b in each of `cells`. `saved` is XML for the value of a formula."""
    book = openpyxl.Workbook()
    book.calculation.fullCalcOnLoad = not is_calculated
    for row in (["variant", "w1", "w2", "b"], *([3, 0.5, 0, cell] for cell in cells)):
        book.active.append(row)
    book.save("draft.xlsx")
    with zipfile.ZipFile("draft.xlsx") as old, zipfile.ZipFile("class.xlsx", "w") as new:
        for name in old.namelist():
            text = old.read(name).decode()
            new.writestr(name, re.sub(r"><f>(.*?)</f><v ?/?>(</v>)?", saved or r"\g<0>", text))
    return ef.grade(W_AND_B, Path("class.xlsx")).marks


def test_a_workbooks_numbers_and_dates():
    right, dated = workbook(-1, datetime.date(2026, 1, 2))
    assert (right.score, dated.score) == (2, 1)
    assert "spreadsheet" in dated.reasons["b"]


@pytest.mark.parametrize(
    ("saved", "is_calculated", "outcome"),
    [
        (None, True, "unreadable"),
        (r"><f>\1</f><v>0</v>", False, "unreadable"),
        (r"><f>\1</f><v>0</v>", True, "wrong"),
        (r"><f>\1</f><v>-1</v>", True, "right"),
        (r' t="str"><f>\1</f><v></v>', True, "blank"),
    ],
)
def test_a_formula_counts_only_by_its_saved_value(saved, is_calculated, outcome):
    (mark,) = workbook("=-2/2", saved=saved, is_calculated=is_calculated)
    assert mark.parts == {"w": "right", "b": outcome}
    assert ("has not saved" in mark.note) == (outcome == "unreadable")
