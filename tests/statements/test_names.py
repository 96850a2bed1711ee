"""A statement's variables and named constraints come back with its solution."""

from dataclasses import dataclass

import cvxpy as cp
import numpy as np
import pytest
from sklearn.svm import NuSVR

import expfam_cvx as ef
from tests import machines
from tests.machines import NARROW, SIGNAL, X, Y, hinge, in_plain_cvxpy, problem_of


def limited(m):
    """At w = 1/4 each row's loss falls by 1, and w^2 / 2 rises by 1/4."""
    xi = cp.Variable(2, name="xi")
    limits = {"reach": cp.multiply(m.y, m.f) >= 1 - xi, "sign": xi >= 0, "limit": m.theta <= 0.25}
    return ef.Program(minimize=m.squared_norm / 2 + cp.sum(xi), subject_to=limits)


PAIR = ef.Problem(limited, [[-1], [1]], [-1, 1])


@pytest.mark.parametrize(
    "options",
    [{}, {"form": "features"}, {"form": "dual"}, {"solver": "CLARABEL"}, {"refine": False}],
    ids=str,
)
def test_by_hand_on_every_route(options):
    solution = ef.solve(PAIR, **options)
    assert solution.variables == {"xi": pytest.approx([0.75, 0.75])}
    assert list(solution.multipliers) == ["reach", "sign", "limit"]
    assert solution.multipliers["reach"] == pytest.approx([1, 1])
    assert solution.multipliers["limit"] == pytest.approx([1.75])
    assert solution.multipliers["sign"] == pytest.approx([0, 0], abs=0 if not options else 1e-9)


def test_they_are_frozen_and_outlive_later_solves():
    solution = ef.solve(PAIR)
    ef.solve(PAIR.replace(X=[[-3], [2]]))
    assert solution.variables["xi"].tolist() == pytest.approx([0.75, 0.75])
    with pytest.raises(ValueError, match="read-only"):
        solution.multipliers["limit"][0] = 0
    with pytest.raises(TypeError):
        solution.variables["xi"] = 0
    with pytest.raises(KeyError, match=r"no constraint called 'top'. The names are: 'reach', "):
        solution.multipliers["top"]


def test_shapes_and_signs_are_cvxpy_s():
    def mixed(m):
        table = cp.Variable((2, 3), name="table")
        square = cp.Variable((2, 2), name="square", symmetric=True)
        bound = cp.Variable(name="bound")
        limits = {
            "left": m.f[0] == 2,
            "right": 3 == m.f[1] + 1,  # noqa: SIM300 (the side matters)
            "floor": table >= np.arange(6).reshape(2, 3) + m.f[2],
            "top": cp.norm2(m.f[3:6]) <= bound,
            "cone": square >> np.diag([1, 2]),
        }
        cost = cp.sum_squares(table) + bound + cp.sum_squares(square - 0.5)
        return ef.Program(minimize=m.squared_norm + hinge(m.margins) + cost, subject_to=limits)

    solution = ef.solve(ef.Problem(mixed, X, Y, kernel=NARROW))
    twin = in_plain_cvxpy(mixed, X, Y, NARROW, False).program
    for name, constraint in twin.subject_to.items():
        assert solution.multipliers[name].shape == constraint.shape
        assert solution.multipliers[name] == pytest.approx(constraint.dual_value, abs=1e-4)
    for variable in twin.minimize.variables():
        if not variable.name().startswith("var"):
            assert solution.variables[variable.name()] == pytest.approx(variable.value, abs=1e-4)
    assert list(solution.variables) == ["table", "square", "bound"]


def test_the_tube_of_nu_regression_is_libsvm_s():
    solution = ef.solve(problem_of(machines.nu_regression))
    twin = NuSVR(nu=0.3, gamma=0.5, tol=1e-9).fit(X, SIGNAL)
    free = twin.support_[np.abs(twin.dual_coef_[0]) < 1]
    tube = np.abs(SIGNAL - twin.predict(X))[free]
    assert tube == pytest.approx(float(solution.variables["epsilon"]), abs=1e-5)


def test_a_quadratic_program_has_true_zeros():
    solution = ef.solve(problem_of(machines.survival))
    xi, pairs = solution.variables["xi"], solution.multipliers["pairs"]
    assert not np.any(xi * solution.multipliers["sign"])
    assert 0 < np.count_nonzero(pairs) == np.sum(pairs > 1e-6) < len(pairs)
    assert 0 < np.count_nonzero(xi) == np.sum(xi > 1e-6) < len(xi)


def test_so_it_has_where_the_kernel_is_nearly_singular():
    def crammer_singer(m):
        top = cp.Variable(m.n_samples)
        is_own = np.eye(3)[m.labels]
        loss = cp.sum(top) - cp.sum(cp.multiply(is_own, m.scores))
        rivals = top[:, None] >= m.scores + 1 - is_own
        return ef.Program(minimize=m.squared_norm / 2 + loss, subject_to={"rivals": rivals})

    labels = np.arange(40) % 3
    line = (labels + 0.6 * np.random.default_rng(0).normal(size=40))[:, None]
    solution = ef.solve(ef.Problem(crammer_singer, line, labels, kernel=ef.RBF(1)))
    for a in (solution.multipliers["rivals"], solution.dual_alpha):
        assert 0 < np.count_nonzero(a) == np.sum(a > 1e-9) < a.size


def test_a_confirmed_structure_has_them_too():
    @dataclass(frozen=True)
    class Fast(ef.Objective):
        def primal(self, m):
            xi = cp.Variable(m.n_samples, name="xi")
            limits = {"reach": m.margins[:, 0] >= 1 - xi, "sign": xi >= 0}
            return ef.Program(minimize=m.squared_norm / 2 + cp.sum(xi), subject_to=limits)

        def structure(self, total_weight):
            return ef.DualStructure(linear=1, entry_cap=1)

    solution = ef.solve(ef.Problem(Fast(), X, Y, kernel=NARROW), solver="native")
    assert solution.solver == "native"
    assert solution.variables["xi"] == pytest.approx(solution.slacks, abs=1e-9)
    assert solution.multipliers["reach"] == pytest.approx(solution.dual_alpha, abs=1e-9)


def test_a_built_in_objective_has_none():
    solution = ef.solve(ef.Problem(ef.SoftMargin(), X, Y))
    assert solution.variables == solution.multipliers == {}


@pytest.mark.parametrize(
    ("limits", "words"),
    [
        (lambda f, x: [f >= x, cp.Variable(name="x") >= 0], "two variables called 'x'"),
        (lambda f, x: {"x": f >= x}, "a variable and a constraint called 'x'"),
        (lambda f, x: dict.fromkeys("ab", f >= x), "'a' and 'b' are one constraint"),
        (lambda f, x: {1: f >= x}, "name must be text"),
        (lambda f, x: {"box": [f >= x, f <= 1]}, "a name takes one constraint"),
        (lambda f, x: {"true": True}, "must compare cvxpy expressions"),
    ],
)
def test_bad_names_are_refused(limits, words):
    def write(m):
        x = cp.Variable(name="x")
        return ef.Program(minimize=m.squared_norm + cp.square(x), subject_to=limits(m.f, x))

    with pytest.raises(ef.InputError, match=words):
        ef.solve(ef.Problem(write, X, Y))
