"""Exams whose answers are worked out by hand.

THREE has the variants of tests/course/test_grading.py: w is (2/3, 1), (1, 0) and (1/2, 0), and b
is -1 in each. LINE has one, with w = 1/2, b = -1/2, slacks (0, 1, 1, 0) and f(5) = 2.
"""

from dataclasses import replace
from pathlib import Path

import pytest

import expfam_cvx as ef

THREE = ef.read_exam(Path(__file__).parents[1] / "course/exam_version_1.json")
ON_A_LINE = ef.Problem(ef.SoftMargin(1), [[-1], [1], [1], [3]], [-1, -1, 1, 1], intercept=True)
LINE = ef.Exam.of([ON_A_LINE], ask={"w": 2, "b": 0.5, "slacks": 3, "score": 1}, at=5)


def asking(exam, *parts):
    return replace(exam, ask={part: exam.parts[part] for part in parts})


W_AND_B = asking(THREE, "w", "b")
JUST_B = asking(THREE, "b")
extra_columns = pytest.mark.filterwarnings("ignore:.*nothing in this exam goes with")


def graded(exam, *lines, **options):
    Path("class.csv").write_text("\n".join(lines), encoding="utf-8")
    return ef.grade(exam, "class.csv", **options)


def scores(grades):
    return [mark.score for mark in grades.marks]
