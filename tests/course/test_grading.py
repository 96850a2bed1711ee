"""Marking, against three variants that are solved by hand.

1. w = (2/3, 1), b = -1, alpha = (13/18, 2/9, 1/2, 0).
2. w = (1, 0), b = -1, alpha = (t, 1/2 - t, t, 1/2 - t) for any t from 0 to 1/2.
3. w = (1/2, 0), b = -1, alpha = (1/8, 1/8, 0, 0).
"""

import json
from pathlib import Path

import pytest

import expfam_cvx as ef

pytestmark = pytest.mark.filterwarnings("ignore:.*has no column for")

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


def test_an_exam_without_variants(tmp_path):
    (tmp_path / "in.csv").write_text("variant,b\n1,-1\n")
    with pytest.raises(ef.InputError, match="no variants"):
        ef.grade(EXAM[:0], tmp_path / "in.csv")
    assert EXAM[:0].to_frame().empty
