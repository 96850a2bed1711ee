"""A lecturer's own problems: their keys by hand arithmetic, their sheets, and their files."""

import json
import pickle
import shutil
import subprocess
from fractions import Fraction as F

import numpy as np
import pandas as pd
import pytest

import expfam_cvx as ef
from expfam_cvx.course.exercises.parts import PARTS
from expfam_cvx.io.exams.exam_file import exam_text

# w = 2/3 and b = -5/3, from the points at 1 and 4.
LINE = ef.Problem(ef.HardMargin(), [[0], [1], [4], [9]], [-1, -1, 1, 1], intercept=True)
# w = 1/2 and b = -1/2, with both points at 1 on the boundary.
CLASH = ef.Problem(ef.SoftMargin(1), [[-1], [1], [1], [3]], [-1, -1, 1, 1], intercept=True)
# w = Σxy / (Σx² + 1/(2C)) = 7/6.
RIDGE = ef.Problem(ef.LeastSquares(0.5), [[1], [2]], [1, 3])
# The first two points are the ends of a diameter.
BALL = ef.Problem(ef.EnclosingBall(0.25), [[4, 0], [0, 2], [1, 1], [2, 2]])
# The classes' w are -2, 0 and 2, and their b are -1/3, 2/3 and -1/3.
THREE = ef.Problem(
    ef.HardMargin(), pd.DataFrame({"% of $": [-1, 0, 1]}), ["a-1", "b_2", "c"], intercept=True
)
GRAM = ef.Problem(ef.HardMargin(), [[2, 0], [0, 1]], ["no", "yes"], kernel=ef.Precomputed())
ALONE = ef.Problem(ef.SoftMargin(F(1, 3)), [[1 / 3, 5.1]], [1], classes=[-1, 1], sample_weight=[2])


@pytest.mark.parametrize(
    ("problem", "at", "name", "key"),
    [
        (CLASH, None, "slacks", [0, 1, 1, 0]),
        (LINE, 3, "score", F(1, 3)),
        (LINE, 2, "prediction", "-1"),
        (LINE, None, "removable", [1, 4]),
        # Without the point at 4 the boundary is at 5. Without that at 1 it is at 2.
        (LINE, None, "leave_one_out", F(1, 4)),
        (RIDGE, 3, "prediction", F(7, 2)),
        # w is 6/5 without the first point, and 1/2 without the second.
        (RIDGE, None, "leave_one_out", (F(1, 25) + 4) / 2),
        (RIDGE, None, "removable", []),
        (BALL, None, "centre", [2, 1]),
        (BALL, [0, 1], "prediction", "normal"),
        (BALL, [5, 1], "prediction", "novel"),
        (THREE, None, "w", [[-2], [0], [2]]),
        (THREE, 2, "score", [F(-13, 3), F(2, 3), F(11, 3)]),
        (THREE, -3, "prediction", "a-1"),
        # Each point is the only one of its class.
        (THREE, None, "leave_one_out", 1),
    ],
)
def test_keys(problem, at, name, key):
    (exercise,) = ef.Exam.of([problem], ask=[name], at=at)
    assert np.array(exercise.part(name).key).tolist() == key


def test_a_label_may_be_asked_for_where_every_optimal_intercept_gives_it():
    (exercise,) = ef.Exam.of([PAIR], ask=["prediction"], at=11)
    assert exercise.part("prediction").key == "1"


@pytest.mark.parametrize("form", [pd.Series, lambda point: pd.DataFrame([point])])
def test_a_new_point_goes_by_its_columns_names(form):
    X = pd.DataFrame({"height": [0, 2], "weight": [0, 0]})
    problem = ef.Problem(ef.HardMargin(), X, [-1, 1], intercept=True)
    (exercise,) = ef.Exam.of([problem], ask=["score"], at=form({"weight": 5, "height": 3}))
    assert (list(exercise.at), exercise.part("score").key) == ([3, 5], 2)


def test_a_question_says_what_a_missing_point_changes():
    assert "m is one less" in ef.Exercise(BALL).part("removable").question
    assert "A class stays" in ef.Exercise(THREE).part("leave_one_out").question
    assert ef.Exercise(LINE).part("removable").question.endswith("the optimum?")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"w": 1', '"w": 1,,', "not valid JSON.*line 4"),
        ('"X"', '"weights": [1], "X"', "Variant 1. It has the key 'weights'"),
        ('"preamble"', '"At": 1, "preamble"', "the key 'At'"),
        ('{"X"', '[], {"X"', "Variant 1. It must be an object"),
    ],
)
def test_a_slip_in_editing_the_file_is_named(old, new, message, tmp_path):
    (tmp_path / "exam.json").write_text(exam_text(ef.Exam.of(LINE)).replace(old, new))
    with pytest.raises(ef.InputError, match=message):
        ef.read_exam(tmp_path)


def test_the_usual_parts():
    assert list(ef.Exam.of(LINE).parts) == ["w", "b", "alpha", "support", "margin"]
    assert list(ef.Exam.of([BALL]).parts) == ["centre", "radius", "alpha", "support"]
    assert list(ef.Exam.of([LINE, RIDGE]).parts) == ["w", "alpha", "support"]


@pytest.mark.parametrize("objective", [ef.SoftMargin(1), ef.SquaredHinge(1), ef.EpsilonTube(1, 1)])
@pytest.mark.parametrize("kernel", [ef.Linear(), ef.Polynomial(2)])
def test_the_fractions_agree_with_the_floats(objective, kernel):
    random = np.random.default_rng(1)
    X = random.integers(-3, 4, (6, 2))
    y = random.integers(-4, 5, 6) if objective.regression else [0, 1, 2, 0, 1, 2]
    problem = ef.Problem(objective, X, y, kernel=kernel)
    (exercise,) = ef.Exam.of([problem], ask=["score", "leave_one_out"], at=[0.5, 2])
    solution = ef.solve(problem)
    error = ef.sparsity(solution, leave_one_out=True).leave_one_out_error
    assert float(exercise.part("leave_one_out").key) == pytest.approx(error)
    score = np.array(exercise.part("score").key, dtype=float)
    assert score == pytest.approx(solution.decision_function([[0.5, 2]])[0])


# Both points are bound, so w = 1/10, and b is anywhere from -1 to 9/10.
PAIR = ef.Problem(ef.SoftMargin(0.1), [[0], [1]], [-1, 1], intercept=True)
# Without the second point, the others are such a pair.
OPEN = ef.Problem(ef.SoftMargin(0.1), [[0], [1], [2]], [-1, 1, 1], intercept=True)


@pytest.mark.parametrize(
    ("problems", "options", "message"),
    [
        ([], {}, "at least one"),
        ([LINE, "x"], {}, "Variant 2. Expected a Problem"),
        ([LINE], {"ask": "w"}, "ask gives each part its marks"),
        ([LINE], {"ask": {}}, "at least one part"),
        ([LINE], {"ask": {"theta": 1}}, "no part 'theta'. The parts are w,"),
        ([LINE], {"ask": {"w": 0}}, "marks of w"),
        ([LINE], {"ask": {"w": float("nan")}}, "marks of w"),
        ([LINE], {"preamble": None}, "must be text"),
        ([LINE, RIDGE], {"ask": ["b"]}, "Variant 2 cannot be asked for b"),
        ([LINE], {"ask": ["slacks"]}, "names no slacks"),
        ([LINE], {"ask": ["score"]}, "needs a new point"),
        ([LINE], {"ask": ["score"], "at": [1, 2]}, "2 columns, but the problem has 1"),
        ([LINE], {"ask": ["score"], "at": [[1], [2]]}, "at has 2 points"),
        ([LINE], {"ask": ["score"], "at": iter([2])}, "at must hold points"),
        ([LINE], {"ask": ["score"], "at": [[1, [2]]]}, "at must hold points"),
        ([LINE], {"ask": ["prediction"], "at": 2.5}, "on the boundary"),
        ([PAIR], {"ask": ["prediction"], "at": 3}, "not the same at every optimum"),
        ([GRAM], {"ask": ["score"], "at": [1, 0]}, "Gram matrix says nothing"),
        ([OPEN], {"ask": ["leave_one_out"]}, "Without point 2, b is not unique"),
        ([BALL], {"ask": ["leave_one_out"]}, "Without labels"),
        ([LINE.replace(kernel=ef.RBF(1))], {}, "no fractions to find.$"),
        ([LINE.replace(sample_weight=[0, 1, 1, 1])], {}, "weight 0"),
        ([ef.Problem(ef.OneClass(), np.ones((21, 1)))], {}, "20 points at most"),
    ],
)
def test_a_wrong_call(problems, options, message):
    with pytest.raises(ef.InputError, match=message):
        ef.Exam.of(problems, **options)


def test_problems_are_no_exercises_and_a_variant_without_an_optimum_is_named(tmp_path):
    with pytest.raises(ef.InputError, match=r"Exam\.of"):
        ef.Exam([LINE])
    with pytest.raises(ef.InputError, match=r"Exam\.of"):
        ef.write_exam([LINE], tmp_path / "quiz")
    with pytest.raises(ef.NotSeparableError, match="Variant 2"):
        ef.Exam.of([LINE, CLASH.replace(objective=ef.HardMargin())])


EXAMS = {
    "line": ([LINE], ["w", "b", "margin", "score", "prediction", "leave_one_out", "removable"], 3),
    "clash": ([CLASH], ["slacks", "alpha", "support"], None),
    "ridge": ([RIDGE], ["w", "alpha", "prediction", "leave_one_out", "removable"], 3),
    "ball": ([BALL], ["centre", "radius", "rho", "slacks", "prediction", "removable"], [5, 1]),
    "three": ([THREE], ["w", "b", "alpha", "score", "prediction", "leave_one_out"], -3),
    "mixed": ([GRAM, ALONE, THREE, RIDGE], ["alpha", "support"], None),
}


def test_these_exams_have_every_part():
    assert {name for _, names, _ in EXAMS.values() for name in names} == set(PARTS)


@pytest.mark.parametrize("name", EXAMS)
def test_an_exam_is_stored_whole_and_its_key_earns_every_mark(name, tmp_path):
    problems, names, at = EXAMS[name]
    ask = {part: marks / 2 for marks, part in enumerate(names, 1)}
    exam = ef.Exam.of(problems, ask=ask, at=at, preamble="Ünless\n100% \\bye")
    ef.write_exam(exam, tmp_path / "quiz")
    for stored in (ef.read_exam(tmp_path / "quiz"), pickle.loads(pickle.dumps(exam))):
        assert (str(stored), stored.preamble) == (str(exam), exam.preamble)
        assert stored[-1].problem.feature_names == problems[-1].feature_names
    exam.to_csv(tmp_path / "key.csv")
    marks = ef.grade(tmp_path / "quiz", tmp_path / "key.csv").marks
    assert [mark.score for mark in marks] == [sum(ask.values())] * len(problems)
    for sheet in ("questions", "key") if shutil.which("pdflatex") else ():
        command = ["pdflatex", "-halt-on-error", f"{sheet}.tex"]
        subprocess.run(command, cwd=tmp_path / "quiz", check=True, capture_output=True)


def sheets(exam, folder):
    ef.write_exam(exam, folder / "quiz")
    return [(folder / "quiz" / name).read_text("utf-8") for name in ("questions.md", "key.md")]


def test_a_sheet_has_the_marks_and_the_data_as_they_were_typed(tmp_path):
    questions, key = sheets(ef.Exam.of([ALONE, THREE], ask={"alpha": 2, "w": 0.5}), tmp_path)
    for text in ("| x | (1/3, 5.1) |", "| s | 2 |", "| label | a-1 | b_2 | c |", "2.5 marks"):
        assert text in questions
    assert "(b) Find the optimal w. *(0.5 marks)*" in questions
    assert key.count("### Lagrangian") == key.count("### Linear system") == 2


def test_the_ball_is_asked_with_a_centre_and_a_radius(tmp_path):
    questions, key = sheets(ef.Exam.of(BALL), tmp_path)
    assert "**(b) R**: √5" in key
    assert not any(word in questions + key for word in ("rho", "ρ", "theta", "$w", " w "))


def test_a_ball_of_version_1_is_still_marked_on_what_its_sheets_asked(tmp_path):
    """rho = (|c|^2 - R^2)/2 = 0."""
    record = {
        "format": "expfam-cvx exam",
        "version": 1,
        "objective": {"name": "enclosing-ball", "nu": 0.25},
        "kernel": {"name": "linear"},
        "intercept": False,
        "variants": [{"X": BALL.X.tolist(), "y": None}],
    }
    (tmp_path / "exam.json").write_text(json.dumps(record))
    rows = "student,variant,w1,w2,rho,alpha,support\nA,1,2,1,0,1/2 1/2 0 0,1 2\n"
    (tmp_path / "class.csv").write_text(rows)
    assert ef.grade(tmp_path, tmp_path / "class.csv").marks[0].score == 4
