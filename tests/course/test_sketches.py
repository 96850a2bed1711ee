"""The search's sketch of an optimum says what `exact` and the analyses say of it."""

from fractions import Fraction

import numpy as np
import pytest

import expfam_cvx as ef
from expfam_cvx.analysis.display_facts import row_states
from expfam_cvx.course.exercises import search, tiny_dual
from expfam_cvx.course.exercises.dual_sketch import Sketcher
from expfam_cvx.course.exercises.sketch import StatedSketch, problem_like
from expfam_cvx.solvers.exact import exact_optimum

FREE = {"intercept": True}
KINDS = [
    (ef.HardMargin(), 2, FREE),
    (ef.HardMargin(), 3, {"kernel": ef.Polynomial(2, 0.5, 1), **FREE}),
    (ef.SoftMargin(0.25), 2, FREE),
    (ef.SoftMargin(1), 3, {}),
    (ef.SoftMargin(1), 2, {"kernel": ef.Linear() + ef.Polynomial(2, 1, 0)}),
    (ef.Ranking(), 3, {}),
    (ef.SquaredHinge(0.5), 2, FREE),
    (ef.NuMargin(0.5), 2, FREE),
    (ef.EpsilonTube(1, 0.5), 4, FREE),
    (ef.EpsilonTube(1, 0), 4, FREE),
    (ef.LeastSquares(), 4, FREE),
    (ef.OneClass(0.5), 0, {}),
    (ef.EnclosingBall(0.5), 0, {}),
    (ef.Novelty(), 0, {}),
]
NODES = np.array([[a, b] for a in range(-1, 3) for b in range(-1, 3)], dtype=float)


def candidates(objective, n_labels, options):
    """So small a grid has many ties."""
    y = np.arange(6.0) % (n_labels or 1) + 1
    y = 2 * y - 3 if n_labels == 2 else y
    sample = ef.Problem(objective, NODES[:6], y if n_labels else None, **options)
    random = np.random.default_rng(0)
    for _ in range(8):
        yield sample, random.choice(NODES, 6, replace=False), random.permutation(y)


def facts(sketch):
    numbers = [*sketch.alpha.flat, *sketch.thresholds]
    counts = sketch.n_with_slack, sketch.n_bound, sketch.n_touching
    return [Fraction(str(each)) for each in numbers], counts, sketch.freedom()


@pytest.mark.parametrize(("objective", "n_labels", "options"), KINDS)
def test_a_sketch_agrees_with_exact(objective, n_labels, options):
    n_compared = 0
    for sample, X, y in candidates(objective, n_labels, options):
        sketch = Sketcher(sample)(X, y)
        if sketch is None:
            with pytest.raises(ef.NotSeparableError):
                ef.exact(problem_like(sample, X, y))
            continue
        twin = StatedSketch(sample, X, y)
        assert float(sketch.size) == pytest.approx(float(twin.size) ** 2)
        if sketch.size:
            assert facts(sketch.settled()) == facts(twin)
            assert sketch.decisions(NODES) == pytest.approx(twin.decisions(NODES), abs=1e-9)
            n_compared += 1
    assert n_compared


@pytest.mark.parametrize(
    ("objective", "X", "y", "ends"),
    [
        # Two sides of a square: the upper pair and the lower pair share the work at will.
        (ef.HardMargin(), [[0, 0], [0, 1], [2, 0], [2, 1]], [-1, -1, 1, 1], ["1/2", "1/2"]),
        # Its corners, whose diagonals share it within the cap of 2/5.
        (ef.EnclosingBall(0.625), NODES[[0, 2, 8, 10]], None, ["1/10", "1/10", "2/5", "2/5"]),
    ],
)
def test_exact_chooses_an_end_of_a_segment_of_multipliers(objective, X, y, ends):
    problem = ef.Problem(objective, X, y, intercept=y is not None)
    sketch = Sketcher(problem)(np.array(X, dtype=float), np.array(y or [1] * 4, dtype=float))
    choices = [*sketch.choices(), ef.exact(problem).dual_alpha]
    assert [sorted(map(str, filter(None, each))) for each in choices] == [ends] * 3


def test_a_refusal_seldom_asks_exact_to_choose(monkeypatch):
    solved = []
    solve = exact_optimum.closed_form_fields
    monkeypatch.setattr(exact_optimum, "closed_form_fields", lambda p: solved.append(p) or solve(p))
    with pytest.raises(ef.InputError, match="Of the last 1,500 candidates"):
        ef.exercises(ef.EnclosingBall(0.5), denominator=3, unique=False)
    assert len(solved) < 2 * search.MOST_SETTLED


def test_a_bound_multiplier_is_still_bound_in_floats():
    """Its cap is 10/21, which 1 / (0.7 * 3) misses in the last place."""
    answer = ef.exact(ef.Problem(ef.OneClass(0.7), [[1], [2], [3]]))
    assert row_states(answer.to_solution())["bound"].tolist() == [True, True, False]


def test_a_wrong_guess_is_not_believed(monkeypatch):
    monkeypatch.setattr(tiny_dual, "lemke_basis", lambda matrix, q: np.array([0]))
    sample, X, y = next(candidates(ef.SoftMargin(1), 2, FREE))
    assert facts(Sketcher(sample)(X, y)) == facts(StatedSketch(sample, X, y))


def test_a_refusal_solves_no_candidate_whose_multipliers_are_unique(monkeypatch):
    solved = []
    solve = exact_optimum.closed_form_fields
    monkeypatch.setattr(exact_optimum, "closed_form_fields", lambda p: solved.append(p) or solve(p))
    with pytest.raises(ef.InputError, match="Of the last 1,500 candidates"):
        ef.exercises(ef.SquaredHinge(0.001))
    assert len(solved) == 1  # the sample, which tells whether the margin is hard
