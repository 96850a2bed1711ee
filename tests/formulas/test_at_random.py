"""Formulas on small whole-number data, which is full of ties, against `exact` and the slides."""

from dataclasses import replace
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest
import sympy
from sympy import Rational, oo

import expfam_cvx as ef

t = sympy.Symbol("t", real=True)
OBJECTIVES = [
    *(ef.SoftMargin(1), ef.HardMargin(), ef.Ranking(0.5), ef.SquaredHinge(1), ef.NuMargin(0.5)),
    *(ef.OneClass(0.5), ef.EnclosingBall(0.5), ef.Novelty(1, 2)),
    *(ef.EpsilonTube(1, 0.5), ef.LeastSquares(1)),
]


def as_statement(objective):
    """The same primal and fields, in a class that the package takes for a user's."""
    kind = type(objective)
    methods = {"primal": lambda self, m: kind.primal(self, m), "structure": lambda *_: None}
    return type("Restated", (kind,), methods)(**vars(objective))


def random_question(objective, random):
    """A problem, the range of the letter, and where it goes."""
    n = random.integers(3, 6)
    X = random.integers(-1, 3, (n, random.integers(1, 3)))
    X[-1] = X[0]
    y = random.integers(-2, 3, n) if objective.regression else None
    if objective.labelled and not objective.regression:
        y = random.permutation(np.arange(n) % random.choice([2, 2, 3]))
    kernel = ef.Polynomial(2) if random.random() < 0.25 else ef.Linear()
    intercept = objective.labelled and random.random() < 0.7
    problem = ef.Problem(objective, X, y, kernel=kernel, intercept=bool(intercept))

    tables = {"X": X, "sample_weight": np.ones(n, int)} | ({"y": y} if objective.regression else {})
    fields = [*vars(objective), *(["gamma", "coef0"] if kernel != ef.Linear() else [])]
    name = str(random.choice([*tables, "X", *fields]))
    if name not in tables:
        return problem, (0, 1) if name == "nu" else (0, oo), {name: t if name == "nu" else 1 / t}
    table = tables[name].astype(object)
    table.flat[random.integers(table.size, size=2)] = t
    return problem, (0, oo) if name == "sample_weight" else (-oo, oo), {name: table}


def put(problem, changes, value):
    ((name, change),) = changes.items()
    if np.ndim(change):
        return problem.replace(**{name: np.where(change == t, value, change).astype(float)})
    number = Fraction(str(change.subs(t, value)))
    owner = "objective" if name in vars(problem.objective) else "kernel"
    return problem.replace(**{owner: replace(getattr(problem, owner), **{name: number})})


def some_values(found, random):
    """Each rational breakpoint, a value close to each side of any, and others at random."""
    near = [
        Rational(round(1000 * float(x)) + side, 1000) for x in found.breakpoints for side in (-1, 1)
    ]
    rational = [x for x in found.breakpoints if x.is_Rational]
    anywhere = [Rational(top, 7) for top in random.integers(-30, 31, 4)]
    values = [x for x in (*near, *rational, *anywhere) if any(x in p for p in found.pieces)]
    return random.permutation(np.array(values, dtype=object))[:8]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("objective", OBJECTIVES, ids=repr)
def test_formulas_give_what_exact_does(objective, seed):
    random = np.random.default_rng([seed, OBJECTIVES.index(objective)])
    problem, between, changes = random_question(objective, random)
    asked = problem.replace(objective=as_statement(objective)) if seed == 3 else problem
    found = ef.parametric(asked, t, between=between, **changes)

    assert (found.pieces[0].low, found.pieces[-1].high) == between
    for left, right in pairwise(found.pieces):
        assert left.high == right.low
        assert left.includes_high != right.includes_low
    for value in some_values(found, random):
        (piece,) = [each for each in found.pieces if value in each]
        there = found.at(value)
        try:
            exactly = ef.exact(put(problem, changes, value))
        except (ef.NotSeparableError, ef.NoOptimumError):
            assert piece.value is there.value is None
            continue
        assert piece.value.subs(t, value) == found.value.subs(t, value) == exactly.value
        assert there.norm >= 0
        assert there.norm**2 == exactly.norm**2
        assert np.sum(there.theta**2) == there.norm**2
        if exactly.theta is not None:
            assert np.all(there.theta == exactly.theta)
        ends = np.reshape(there.intercept_range, (-1, 2))
        assert all(ends[:, 0] <= exactly.intercept)
        assert all(ends[:, 1] >= exactly.intercept)
        if "dual_alpha" not in there.not_unique:
            assert np.all(there.dual_alpha == exactly.dual_alpha)


def soft_margin(seed):
    random = np.random.default_rng(seed)
    X = random.integers(-1, 2, (7, 2))
    y = np.append([-1, 1], random.choice([-1, 1], 5))
    problem = ef.Problem(ef.SoftMargin(), X, y, intercept=True)
    return X, y, ef.parametric(problem, t, between=(0, oo), C=t)


@pytest.mark.parametrize("seed", range(8))
def test_the_formulas_meet_the_slides_conditions(seed):
    """These are checked here from the data alone, with none of the package's code."""
    X, y, found = soft_margin(seed)
    for C in (Rational(top, 12) for top in (1, 2, 3, 4, 6, 7, 12, 17, 24, 48, 500)):
        (piece,) = [each for each in found.pieces if C in each]
        a, w = (np.array([x.subs(t, C) for x in each]) for each in (piece.dual_alpha, piece.theta))
        margins = y * (X @ w + piece.intercept.subs(t, C))
        assert all(w == (a * y) @ X)
        assert a @ y == 0
        assert all((a >= 0) & (a <= C) & ((a == 0) | (margins <= 1)) & ((a == C) | (margins >= 1)))
        assert piece.value.subs(t, C) == sum(a) - w @ w / 2
        if piece.low < C < piece.high:
            assert list(piece.support) == list(np.flatnonzero(a != 0))


@pytest.mark.filterwarnings("ignore:The optimal weights are 0")
@pytest.mark.parametrize("seed", range(8))
def test_the_breakpoints_along_c_are_those_of_the_path(seed):
    _, _, found = soft_margin(seed)
    path = ef.regularization_path(found.problem, C=[1e-3, 1e3], breakpoints=True)
    assert list(found.breakpoints) == [each.fraction for each in path.breakpoints]
