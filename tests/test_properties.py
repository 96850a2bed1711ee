"""What must hold on any data. Small whole numbers make ties and repeated rows common."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import expfam_cvx as ef
from expfam_cvx.solution import point_of
from expfam_cvx.solvers.certifying import certify
from tests.oracle import assert_optimal

pytestmark = pytest.mark.filterwarnings("ignore:The optimal weights are 0")
seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)

OBJECTIVES = [
    ef.SoftMargin(0.5),
    ef.SoftMargin(20),
    ef.Ranking(1),
    ef.MAP(4),
    ef.NuMargin(0.125),
    ef.OneClass(0.5),
    ef.Novelty(1, 0.25),
]


@st.composite
def problems(draw):
    objective = draw(st.sampled_from(OBJECTIVES))
    kernel = draw(st.sampled_from([ef.Linear(), ef.Polynomial(2), ef.RBF(0.5)]))
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    m, k = draw(st.integers(4, 12)), draw(st.integers(2, 4))
    return ef.Problem(
        objective,
        rng.integers(-2, 3, (m, 2)),
        rng.permutation(m) % k if objective.labelled else None,
        kernel=kernel,
        intercept=objective.labelled and draw(st.booleans()),
        sample_weight=rng.integers(1, 4, m),
    )


def assert_same_optimum(problem, other):
    value, other_value = ef.solve(problem).value, ef.solve(other, solver="native").value
    assert other_value == pytest.approx(value, rel=1e-10, abs=1e-14)


def rows_of(problem, rows, **changes):
    y = None if problem.y is None else problem.y[rows]
    arguments = {"X": problem.X[rows], "y": y, "sample_weight": problem.sample_weight[rows]}
    return problem.replace(**arguments | changes)


@seeded
@given(problems(), st.sampled_from([None, "native"]))
def test_the_answer_is_optimal_and_has_no_dust(problem, solver):
    solution = ef.solve(problem, solver=solver)
    assert_optimal(solution, problem.kernel(problem.X), 1e-8)
    if not isinstance(problem.objective, ef.MAP):
        assert solution.dual_alpha[solution.dual_alpha > 0].min() > 1e-10


@seeded
@given(problems(), st.randoms())
def test_row_order_does_not_matter(problem, random):
    m = len(problem.X)
    assert_same_optimum(problem, rows_of(problem, random.sample(range(m), m)))


@seeded
@given(problems().filter(lambda problem: problem.y is not None))
def test_class_names_do_not_matter(problem):
    assert_same_optimum(problem, problem.replace(y=np.array(["z", "b", "k", "a"])[problem.y]))


@seeded
@given(problems())
def test_a_weight_is_a_repetition(problem):
    repeats = np.repeat(np.arange(len(problem.X)), problem.sample_weight.astype(int))
    assert_same_optimum(problem, rows_of(problem, repeats, sample_weight=None))


@seeded
@given(problems())
def test_a_weight_of_zero_is_an_absent_row(problem):
    padded = rows_of(
        problem, [0, *range(len(problem.X))], sample_weight=[0, *problem.sample_weight]
    )
    assert_same_optimum(problem, padded)


@seeded
@given(problems(), st.sampled_from([1e-6, 1e-2, 10]))
def test_weak_duality_brackets_the_optimum_from_any_point(problem, size):
    solution, rng = ef.solve(problem, solver="native"), np.random.default_rng(0)
    point = point_of(solution)
    noisy = {name: getattr(point, name) for name in ("a", "theta")}
    noisy = {name: part + size * rng.normal(size=part.shape) for name, part in noisy.items()}
    certificate = certify(problem, replace(point, **noisy))
    assert certificate.dual_value <= solution.value + 1e-11
    assert certificate.primal_value >= solution.value - 1e-11
