"""What a student is told, held against the student's own numbers by hand arithmetic."""

import itertools
import re
from fractions import Fraction

import numpy as np
import pytest

import expfam_cvx as ef
from expfam_cvx.course import grading
from expfam_cvx.course.exercises.parts import PARTS
from expfam_cvx.course.grading import Submission, mark

X = np.array([[2, 1], [5, 1], [2, 3], [1, 0], [5, 3], [3, 2]])
Y = np.array([-1, 1, 1, -1, 1, -1])
SQUARE = ef.Problem(
    ef.HardMargin(), [[0, 0], [0, 1], [2, 0], [2, 1]], [-1, -1, 1, 1], intercept=True
)
KINDS = {
    "soft": ef.Problem(ef.SoftMargin(0.5), X, Y, intercept=True),
    "many multipliers": SQUARE,
    "many intercepts": ef.Problem(ef.SoftMargin(0.05), X, Y, intercept=True),
    "through the origin": ef.Problem(ef.SoftMargin(1), X - 2, Y),
    "nu": ef.Problem(ef.NuMargin(0.5), X, Y, intercept=True),
    "tube": ef.Problem(ef.EpsilonTube(1, 0.5), X, [0, 4, 3, -1, 5, 1], intercept=True),
    "ball": ef.Problem(ef.EnclosingBall(0.4), X),
    "three classes": ef.Problem(ef.SoftMargin(1), X - 2, [0, 1, 2, 0, 1, 2], intercept=True),
}
NUMBER = r"-?\d+(?:\.\d+)?(?:e-\d+)?(?:/\d+)?"
QUOTED = (
    r"Point (\d)(?:, against class (\d),)? "
    rf"(?:has margin|has the residual|is .*? squared distance of) ({NUMBER})"
)
CLAIMS = {
    "intercept has the wrong sign": ["b"],
    "opposite labels": ["w", "b"],
    "another scale": ["w", "b", "rho"],
}
"""The parts that some words say are wrong."""


def marked(exam, variant=1, rounded=(), **numbers):
    numbers = {part: np.ravel(it).tolist() for part, it in numbers.items()}
    return mark(exam, list(exam.parts), Submission(2, "A", variant, numbers, frozenset(rounded)), 2)


def wrong_answer(rng, exam):
    """Each part is blank, right, scaled or changed in a number; or the multipliers are traded."""
    answer = {}
    for name in exam.parts:
        key = np.array(exam[0].part(name).key, float)
        way = rng.integers(7)
        if way in (0, 1) and name == "alpha":  # which keeps their bounds and their balance
            problem = exam[0].problem
            other = problem.replace(X=problem.X + rng.integers(-1, 2, problem.X.shape) / 2)
            key = ef.solve(other).dual_alpha
        elif way in (1, 2):
            key = key * rng.choice([0.25, 0.75, 1.25])
        elif way == 3:
            key.flat[rng.integers(key.size)] += rng.choice([-1, 0.5, 2])
        if way != 4:
            answer[name] = key
    rounded = [name for name in answer if rng.random() < 0.3]
    return answer | {name: np.round(answer[name], 2) for name in rounded}, rounded


def said(reason, words):
    """The numbers that a reason itself supplies. It must say so wherever the student gave none."""
    found = re.search(rf"That is with.* {words} = \(?({NUMBER}(?:, {NUMBER})*)", reason)
    return np.array([float(Fraction(each)) for each in found[1].split(", ")])


def weights_of(problem, alpha):
    if problem.classes is None:
        return alpha @ problem.X
    if alpha.ndim == 1:
        return (alpha * problem.y) @ problem.X
    return (np.eye(3)[problem.y] * alpha.sum(axis=1, keepdims=True) - alpha).T @ problem.X


def by_hand(exam, answer, reason, point, rival):
    problem = exam[0].problem
    x = problem.X[point]
    w = answer.get("w", answer.get("centre"))
    assert (w is None) == bool(re.search("That is with the (optimal )?[wc][ ,.]", reason))
    if w is None and "that the multipliers give" in reason:
        w = weights_of(problem, answer["alpha"])
    elif w is None:
        w = exam[0].answer.theta.T.astype(float)
    if problem.y is None:
        square = answer["radius"] ** 2 if "radius" in answer else said(reason, "inferred R²")
        quoted = re.search(f"against R² = ({NUMBER})", reason)
        assert float(Fraction(quoted[1])) == pytest.approx(square, abs=1e-4)
        return np.sum((x - w) ** 2)
    b = answer["b"] if "b" in answer else said(reason, "inferred b") if problem.intercept else 0
    f = w @ x + b
    if problem.classes is None:
        return problem.y[point] - f
    return f[problem.y[point]] - f[int(rival)] if rival else problem.y[point] * f


def contradicted(found, answer):
    """The parts that are marked right, and that a reason says are not. A 0 has no sign or scale."""
    named = (part for words in CLAIMS if words in found.note for part in CLAIMS[words])
    return [part for part in named if found.parts.get(part) == "right" and np.any(answer[part])]


@pytest.mark.filterwarnings("ignore:The optimal weights are 0")
@pytest.mark.parametrize("kind", KINDS)
def test_every_quoted_number_follows_from_the_student_s_own(kind):
    parts = ef.Exam.of(KINDS[kind]).parts.keys() - {"support", "margin"}
    exam = ef.Exam.of(KINDS[kind], ask=sorted(parts))
    rng = np.random.default_rng(0)
    checked = 0
    for _ in range(12):
        answer, rounded = wrong_answer(rng, exam)
        found = marked(exam, rounded=rounded, **answer)
        assert found.reasons.keys() == {it for it in parts if found.parts[it] == "wrong"}
        assert not contradicted(found, answer)
        for reason in found.reasons.values():
            assert not re.search(r"[Rr]ow|\bcap|theta|alpha|rho|decimals|e-1\d", reason)
            if quoted := re.match(QUOTED, reason):
                point = int(quoted[1]) - 1
                value = by_hand(exam, answer, reason, point, quoted[2])
                assert float(Fraction(quoted[3])) == pytest.approx(value, abs=1e-4), reason
                checked += 1
                if own := re.search(rf"its multiplier of ({NUMBER})", reason):
                    stated = answer["alpha"][point]
                    stated = stated[int(quoted[2])] if quoted[2] else stated
                    assert float(Fraction(own[1])) == pytest.approx(stated, abs=1e-5)
            if given := re.match(rf"The multipliers give (.*) = ({NUMBER}), and not", reason):
                weights = weights_of(exam[0].problem, answer["alpha"])
                assert np.isclose(weights, float(Fraction(given[2])), atol=1e-5).any(), reason
    assert checked


@pytest.mark.parametrize("kind", ["soft", "many multipliers", "many intercepts", "nu"])
def test_no_reason_contradicts_a_mark(kind):
    exam = ef.Exam.of(KINDS[kind], ask=["w", "b", "rho"] if kind == "nu" else ["w", "b"])
    key = key_of(exam[0], *exam.parts)
    slips = set()
    for of_w, of_b in itertools.product([1, -1, 0.99, 1.5], repeat=2):
        answer = key | {"w": of_w * key["w"], "b": np.round(of_b * key["b"], 3)}
        found = marked(exam, rounded=["b"], **answer)
        assert not contradicted(found, answer), found.note
        slips.update(found.slips)
    assert "labels swapped" in slips


def hard(X, y=(-1, 1, 1), **options):
    return ef.Exam.of(ef.Problem(ef.HardMargin(), X, y, intercept=True), **options)


@pytest.mark.parametrize(
    ("w", "b", "rounded", "words"),
    [
        (2 / 3, -0.99, "b", "b is -0.99, but in the nearest optimum it is -1. It must"),
        (0.66, -1, "w", "it is 2/3. It must be right to 2 decimal places."),
        (0.66, -0.99, "wb", "it is 2/3. It must be right to 2 decimal places."),
        (4 / 3, -1.99, "b", "Point 1 has margin 1.99,"),
        (1.33, -2, "w", "another scale"),
        (1.33, -1.99, "wb", "another scale"),
        (1 / 2, -1, "", "Point 2 has margin 1/2,"),
        (0.5, -1, "w", "Point 2 has margin 0.5,"),
    ],
)
def test_a_scale_is_named_only_if_each_part_shows_it(w, b, rounded, words):
    exam = hard([[0, 0], [3, 0], [4, 4]], ask=["w", "b"])  # w = (2/3, 0) and b = -1
    found = marked(exam, rounded=rounded, w=[w, 0], b=b)
    assert words in found.note
    assert found.slips == (("rescaled",) if "scale" in words else ())


def test_small_numbers_need_more_places():
    exam = hard([[0, 0], [20, 20], [30, 40]], ask=["w", "alpha"])  # 1/20 and 1/400
    for alpha in ([0, 0, 0], [0.007, 0, 0.004], [0.003, 0.003, 0]):
        assert "right to 4 decimal places" in marked(exam, rounded=["alpha"], alpha=alpha).note
    assert marked(exam, rounded=["alpha"], alpha=[-0.0025, 0.0025, 0]).slips == ("signed",)
    assert marked(exam, rounded=exam.parts, w=[0.054, 0.05], alpha=[0.00254, 0.0025, 0]).score == 2
    twelfth = hard([[0], [24], [30]], ask=["w"])
    assert marked(twelfth, rounded=["w"], w=0.08).score == 1


def test_only_the_intercepts_of_several_classes_may_be_shifted():
    exam = hard([[0], [2], [4]], list("abc"), ask=["w", "b", "score"], at=[5])
    b = np.array([5, 2, -7]) / 3
    score = np.array([-10, 2, 8]) / 3
    assert marked(exam, b=b + 10, score=score).score == 2
    for wrong in (score + 10, score + 100, [0, 2 / 3, 8 / 3]):
        reasons = marked(exam, b=b + 10, score=wrong).reasons
        assert re.search("optimum it is (-10|2|8)/3.$", reasons["score"])
    reason = marked(exam, w=[1, 1, 1], b=[11, 2, 3]).reasons["b"]
    assert reason == "b of class a minus b of class b is 9, but in the nearest optimum it is 1."
    assert ef.verify(exam[0].problem, intercept=b + 10, at=[5], score=score + 10)


@pytest.mark.parametrize("objective", [ef.OneClass(0.5), ef.EnclosingBall(0.5)], ids=repr)
def test_no_labels_are_mentioned_where_there_are_none(objective):
    exam = ef.Exam.of(ef.Problem(objective, X), ask=["alpha"])
    reasons = marked(exam, alpha=-key_of(exam[0], "alpha")["alpha"]).reasons
    assert reasons["alpha"].startswith("The multipliers have the opposite sign, but")


def test_a_multiplier_that_varies_is_not_quoted():
    tube = ef.Problem(ef.EpsilonTube(1, 0.5), [[0], [1], [2], [4]], [0, 3, 2, 5], intercept=True)
    for problem, w, b in ((tube, 2, 0.5), (tube, 1, 3), (SQUARE, [2, 0], -1)):
        note = marked(ef.Exam.of(problem, ask=["w", "b"]), w=w, b=b).note
        assert "its multiplier in one optimum is" in note


@pytest.mark.parametrize("kind", KINDS)
def test_the_key_of_every_part_earns_its_marks(kind):
    (exercise,) = ef.Exam.of(KINDS[kind], ask=["prediction"], at=[4, -2])
    exam = ef.Exam((exercise,))
    exam = ef.Exam((exercise,), exam.possible(PARTS))
    keys = {name: exercise.part(name).key for name in exam.parts}
    for name, key in keys.items():
        keys[name] = key if isinstance(key, str) else np.array(key, float).ravel().tolist()
    found = mark(exam, list(keys), Submission(2, "A", 1, keys), 2)
    assert (found.score, found.note) == (len(keys), "")
    assert len(keys) >= 7


def test_a_point_at_the_student_s_margin_of_1_is_not_said_to_have_another():
    exam = ef.Exam.of(SQUARE, ask=["w", "b", "alpha"])
    found = marked(exam, w=[1, 0], b=-1, alpha=[0.1, 0.1, 0.1, 0.1])
    assert found.reasons == {"alpha": "The multipliers give w₁ = 2/5, and not the stated 1."}


def test_a_student_s_optimal_multipliers_are_not_contradicted_by_the_solver_s():
    exam = ef.Exam.of(SQUARE, ask=["w", "b", "alpha"])
    for alpha, point in (([0.5, 0, 0.5, 0], "[13]"), ([0, 0.5, 0, 0.5], "[24]")):
        reason = marked(exam, w=[1, 0], b=-1.5, alpha=alpha).reasons["b"]
        assert re.search(f"Point {point} .* its multiplier of 1/2 |no slack is allowed", reason)


def test_a_slip_is_the_reason_only_of_the_parts_that_it_explains():
    ball = ef.Exam.of(ef.Problem(ef.EnclosingBall(0.1), [[0], [4]]))
    reasons = marked(ball, centre=1, radius=4).reasons
    assert reasons["radius"] == "This is R², and not the radius R."
    assert reasons["centre"].startswith(
        "Point 1 is inside the ball, at a squared distance of 1 from c against R² = 16,"
    )
    reasons = marked(ef.Exam.of(SQUARE), rounded=["b"], w=[1.001, 0], b=1).reasons
    assert ["wrong sign" in reasons[part] for part in ("w", "b")] == [False, True]


def test_a_student_who_has_an_intercept_is_not_told_that_it_was_left_out():
    line = ef.Problem(ef.SoftMargin(1), [[1], [3], [5]], [-1, 1, 1], intercept=True)
    plain = ef.solve(line.replace(intercept=False))
    exam = ef.Exam.of(line, ask=["b", "margin"])
    assert marked(exam, b=0, margin=plain.geometric_margin).slips == ("intercept left out",)
    assert marked(exam, b=-2, margin=plain.geometric_margin).slips == ()


def test_marks_are_summed_and_an_unreadable_part_is_left_to_a_person():
    exam = ef.Exam.of(SQUARE, ask={"w": 2, "b": 1.5, "prediction": 3, "removable": 1}, at=[3, 0])
    numbers = {"w": [1, 0], "prediction": "1", "removable": []}
    found = mark(exam, list(exam.parts), Submission(2, "A", 1, numbers, faults={"b": "?"}), 2)
    assert found.earned == {"w": 2, "b": 0, "prediction": 3, "removable": 0}
    assert (repr(found.score), found.undecided, list(found.reasons)) == (
        "5",
        1.5,
        ["b", "removable"],
    )
    lost = mark(exam, ["w"], Submission(2, "A", None, faults={"row": "Too short."}), 2)
    assert (lost.score, lost.undecided, lost.reasons) == (None, 2, {"w": "Too short."})


def test_a_number_that_verify_refuses_stops_no_other_part():
    found = marked(ef.Exam.of(SQUARE, ask=["w", "b"]), w=[1, 1], b=1e200)
    assert found.parts == {"w": "wrong", "b": "unreadable"}


def test_an_answer_is_judged_once(monkeypatch):
    exam = ef.Exam.of(SQUARE, ask=["w", "b"])
    first = marked(exam, w=[1, 1], b=-1)
    monkeypatch.setattr(grading, "Judgement", None)
    assert marked(exam, w=[1, 1], b=-1) == first


def test_a_row_is_marked_without_a_solve_or_a_linear_program(monkeypatch):
    points = [[0, 0], [2, 2], [3, 4]]
    exam = ef.Exam.of(ef.Problem(ef.HardMargin(), points, [-1, 1, 1], intercept=True))
    monkeypatch.setattr("expfam_cvx.solvers.solving._best", None)
    monkeypatch.setattr("scipy.optimize.linprog", None)
    found = marked(exam, w=[1, 2], b=-3, alpha=[1, 1, 0], support=[1, 2], margin=1)
    assert found.score == 1
    assert found.reasons.keys() == {"w", "b", "alpha", "margin"}


@pytest.fixture(scope="module")
def thirty():
    return ef.exercises(ef.HardMargin(), count=30, intercept=True, support=3, seed=1)


def key_of(exercise, *parts):
    return {name: np.array(exercise.part(name).key, float) for name in parts}


def test_only_a_whole_answer_is_called_another_variant_s(thirty):
    theirs = key_of(thirty[0], "w", "b", "alpha", "support")
    found = marked(thirty, 2, **theirs)
    assert (found.slips, "variant 1." in found.note) == (("other variant",), True)
    assert found.reasons
    assert not any("variant" in reason for reason in found.reasons.values())
    for answer in (
        key_of(thirty[0], "alpha"),
        key_of(thirty[0], "w", "b"),
        theirs | key_of(thirty[1], "support"),
    ):
        assert "variant" not in marked(thirty, 2, **answer).note


def test_a_slip_or_an_oversight_that_gives_another_variant_s_key_is_not_called_that():
    hard = ef.Problem(ef.SoftMargin(9), [[0, 0], [3, 0], [0, 2]], [-1, 1, 1], intercept=True)
    exam = ef.Exam.of([hard, hard.replace(objective=ef.SoftMargin(0.3))])
    theirs = key_of(exam[0], "w", "b", "alpha")
    assert "variant" not in marked(exam, 2, **theirs).note  # C was overlooked
    exam = ef.Exam.of([hard, hard.replace(X=2 * hard.X)], ask=["w", "alpha"])
    assert marked(exam, 2, **key_of(exam[0], "w", "alpha")).slips == ("rescaled",)


def test_variants_of_other_sizes_and_keys_with_roots():
    ball = ef.Problem(ef.EnclosingBall(0.1), [[0, 0], [5, 1], [2, 4]])
    others = [[9, 9], [7, 8], [8, 3]], [[9, 9], [7, 8], [8, 3], [8, 8]]
    exam = ef.Exam.of([ball, *(ef.Problem(ball.objective, each) for each in others)])
    theirs = key_of(exam[0], "centre", "radius", "alpha")
    assert "variant 1." in marked(exam, 2, **theirs).note
    assert "variant" not in marked(exam, 3, **key_of(exam[0], "centre", "radius")).note


def test_a_wrong_centre_is_explained_by_its_own_numbers_beside_a_wrong_w():
    exam = ef.Exam.of([KINDS["ball"]], ask=["w", "centre"])
    both = marked(exam, w=[9, 9], centre=[-7, 0]).reasons
    assert both == marked(exam, w=[9, 9]).reasons | marked(exam, centre=[-7, 0]).reasons
