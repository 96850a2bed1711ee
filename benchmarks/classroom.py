"""An exam: the search for its variants, the refusal of an impossible one, and marking a class."""

import csv
import tempfile
from pathlib import Path

import numpy as np

import expfam_cvx as ef
from benchmarks.measuring import duration, print_table, timed
from expfam_cvx.course.exercises.parts import PARTS, Numbers, Points, heading_of

HARD = ef.HardMargin()
SOFT = ef.SoftMargin(1)
FREE = {"intercept": True}
ALL_PARTS = [name for name in PARTS if name not in ("centre", "radius", "rho")]
EXAMS = {
    "hard margin": (HARD, FREE),
    "soft margin": (SOFT, FREE),
    "soft margin, all parts": (SOFT, {"ask": ALL_PARTS, "slack": True, **FREE}),
    "3 classes": (HARD, {"classes": 3, **FREE}),
    "regression": (ef.EpsilonTube(1, 0.5), FREE),
    "novelty": (ef.EnclosingBall(0.5), {}),
    "ν": (ef.NuMargin(0.5), FREE),
}
IMPOSSIBLE = {
    "4 free support vectors in the plane": (SOFT, {"support": 4, "bound": 0, **FREE}),
    "whole multipliers, squared hinge": (ef.SquaredHinge(1), {"denominator": 1, **FREE}),
    "thirds, one class, 5 support vectors": (ef.OneClass(0.5), {"denominator": 3, "support": 5}),
    "thirds, a ball with many α": (ef.EnclosingBall(0.5), {"denominator": 3, "unique": False}),
    "20 support vectors": (SOFT, {"points": 20, "support": 20, "denominator": 1, **FREE}),
    "halves, cubic kernel": (HARD, {"kernel": ef.Polynomial(3), "support": 5, "denominator": 2}),
    "least squares with 2 support vectors": (ef.LeastSquares(), {"support": 2, **FREE}),
    "200 variants on a line": (HARD, {"count": 200, "features": 1, "support": 2, **FREE}),
}
VARIANTS = 30
CLASSES = {
    "1 a variant, right": (VARIANTS, VARIANTS, 0),
    "1 a variant, a third wrong": (VARIANTS, VARIANTS, 1 / 3),
    "1 a variant, all wrong": (VARIANTS, VARIANTS, 1),
    "5 a variant, a third wrong": (VARIANTS, 5 * VARIANTS, 1 / 3),
    "200 on one, a third wrong": (1, 200, 1 / 3),
}
"""The variants, the students, and the share of the parts that are wrong."""


def report(tasks):
    list(marking(ef.exercises(HARD, **FREE)))  # which imports what is needed
    searches = {
        name: timed(
            lambda name=name: ef.exercises(EXAMS[name][0], count=VARIANTS, **EXAMS[name][1])
        )
        for name in EXAMS
    }
    print_table(
        f"Finding {VARIANTS} variants",
        ["exam", "time"],
        ([name, duration(seconds)] for name, (_, seconds) in searches.items()),
    )
    print_table(
        "Refusing an impossible exam",
        ["request", "time"],
        ([name, duration(refusal(*request))] for name, request in IMPOSSIBLE.items()),
    )
    print_table(
        "Marking a row, over one exact of its variant",
        ["exam", "exact", *CLASSES],
        ([name, *marking(exam)] for name, (exam, _) in searches.items()),
    )


def refusal(objective, options):
    def ask():
        try:
            ef.exercises(objective, **options)
        except ef.InputError:
            return
        raise AssertionError("The request was met.")

    return timed(ask)[1]


def marking(exam):
    """Each class has the exam read anew, so that it gains nothing from the one before."""
    solving = np.median([timed(lambda each=each: ef.exact(each.problem))[1] for each in exam])
    yield f"{1000 * solving:.1f} ms"
    with tempfile.TemporaryDirectory() as folder:
        answers = Path(folder, "class.csv")
        for n_variants, n_students, share in CLASSES.values():
            chosen = exam[:n_variants]
            at = None if chosen[0].at is None else [each.at for each in chosen]
            fresh = ef.Exam.of([each.problem for each in chosen], ask=exam.parts, at=at)
            write_class(answers, fresh, n_students, share)
            seconds = timed(lambda fresh=fresh: ef.grade(fresh, answers))[1]
            yield f"{seconds / n_students / solving:.2f}"


def write_class(path, exam, n_students, share):
    """Every other student writes decimals."""
    random = np.random.default_rng(0)
    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["student", "variant", *map(heading_of, exam.parts)])
        for student in range(n_students):
            variant = student % len(exam)
            parts = map(exam[variant].part, exam.parts)
            cells = [cell(part, random.random() < share, student % 2, random) for part in parts]
            table.writerow([f"s{student}", variant + 1, *cells])


def cell(part, is_wrong, in_decimals, random):
    if isinstance(part, Points):
        points = set(part.key) ^ ({random.integers(1, 7)} if is_wrong else set())
        return " ".join(map(str, sorted(points))) or "none"
    if not isinstance(part, Numbers):
        return next(word for word in part.labels if (word != part.key) == is_wrong)
    numbers = np.array(part.key, dtype=object).ravel()
    if in_decimals or not hasattr(numbers[0], "denominator"):
        numbers = numbers.astype(float).round(3)
    if is_wrong:
        numbers[random.integers(len(numbers))] += int(random.integers(1, 20))
    return "; ".join(map(str, numbers))
