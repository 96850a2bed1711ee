"""A statement's variables and named multipliers, in fractions."""

import json
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction as F

import cvxpy as cp
import numpy as np
import pytest

import expfam_cvx as ef
from expfam_cvx.report.json_values import as_plain
from tests.analysis.test_exact_digits import QUADRATIC, generic
from tests.machines import hinge
from tests.statements.test_names import PAIR

LINE = [[0], [1], [4]], [0, 1, 1]


def listed(named):
    return {name: each.tolist() for name, each in named.items()}


def test_by_hand():
    answer = ef.exact(PAIR)
    assert listed(answer.variables) == {"xi": [F(3, 4), F(3, 4)]}
    assert listed(answer.multipliers) == {"reach": [1, 1], "sign": [0, 0], "limit": [F(7, 4)]}
    assert {type(x) for each in answer.multipliers.values() for x in each} == {F}
    assert not answer.variables["xi"].flags.writeable
    assert answer.functions == ()
    in_digits = ef.exact(PAIR, digits=4).multipliers["limit"][0]
    assert (type(in_digits), str(in_digits)) == (Decimal, "1.750")


def test_they_are_in_the_report_and_in_json():
    answer = ef.exact(PAIR)
    assert "[3/4, 3/4]" in str(answer)
    assert "[7/4]" in str(answer)
    plain = json.loads(json.dumps(as_plain(answer)))
    assert plain["variables"] == {"xi": ["3/4", "3/4"]}
    assert plain["multipliers"]["limit"] == ["7/4"]


def test_a_built_in_objective_has_none():
    answer = ef.exact(ef.Problem(ef.SoftMargin(), *LINE))
    assert answer.variables == answer.multipliers == {}


TABLE = np.array([[0.1, -0.7, 3], [0.3, 0.9, -2], [5, 0.5, 0.6]])
TYPED = np.vectorize(lambda x: F(str(x)))(TABLE)


@pytest.mark.parametrize(
    ("attributes", "nearest"),
    [
        ({}, TYPED),
        ({"nonneg": True}, np.maximum(TYPED, 0)),
        ({"nonpos": True}, np.minimum(TYPED, 0)),
        ({"bounds": [0.2, 0.8]}, np.clip(TYPED, F(1, 5), F(4, 5))),
        ({"symmetric": True}, (TYPED + TYPED.T) / 2),
        ({"symmetric": True, "nonneg": True}, np.maximum(TYPED + TYPED.T, 0) / 2),
        ({"diag": True}, TYPED * np.eye(3, dtype=int)),
        ({"sparsity": ([0, 2], [1, 0])}, TYPED * [[0, 1, 0], [0, 0, 0], [1, 0, 0]]),
    ],
    ids=lambda each: "-".join(each) if isinstance(each, dict) else "",
)
def test_a_variable_with_attributes_is_a_projection(attributes, nearest):
    def write(m):
        table = cp.Variable((3, 3), name="table", **attributes)
        cost = cp.sum_squares(table - TABLE)
        return ef.Program(minimize=m.squared_norm + hinge(m.margins) + cost)

    answer = ef.exact(ef.Problem(write, *LINE))
    assert answer.variables["table"].tolist() == nearest.tolist()
    rounded = answer.to_solution()
    assert rounded.variables["table"].tolist() == nearest.astype(float).tolist()
    assert rounded.certificate.status == "certified"
    assert ef.solve(answer.problem).variables["table"] == pytest.approx(rounded.variables["table"])


def test_a_complex_variable_comes_as_its_parts():
    def write(m):
        z = cp.Variable(name="z", complex=True)
        cost = cp.square(cp.real(z) - 0.1) + cp.square(cp.imag(z) + 0.3)
        return ef.Program(minimize=m.squared_norm + hinge(m.margins) + cost)

    answer = ef.exact(ef.Problem(write, *LINE))
    assert listed(answer.variables) == {"z.real": F(1, 10), "z.imag": F(-3, 10)}


def test_shapes_and_signs_are_those_of_floats():
    def mixed(m):
        table = cp.Variable((2, 3), name="table")
        bound = cp.Variable(name="bound")
        xi = cp.Variable(m.shape, nonneg=True)
        limits = {
            "left": m.f[0] == 2,
            "right": cp.Constant(3) == m.f[1] + 1,
            "floor": table >= np.arange(6).reshape(2, 3) + m.f[2] + 9,
            "tie": table[:, :2] == 2 * table[:, 1:] + np.array([[1, 2], [3, 4]]),
            "top": cp.abs(m.f[2:5] - 1) <= bound,
            "sum": cp.norm1(m.f[5:]) <= 0.1,
        }
        cost = m.squared_norm + cp.sum_squares(xi) + cp.sum_squares(table) + bound
        return ef.Program(minimize=cost, margin=2 * m.margins >= 1 - xi, subject_to=limits)

    problem = generic(ef.SoftMargin(), ef.Polynomial(3), 2, m=7).replace(objective=mixed)
    answer = ef.exact(problem)
    solved = ef.solve(problem)
    assert list(answer.variables) == ["table", "bound", "unnamed 1"]
    theirs = {**solved.variables, **solved.multipliers}
    for name, ours in {**answer.variables, **answer.multipliers}.items():
        assert ours.shape == theirs[name].shape
        assert ours.any()
        assert ours.astype(float) == pytest.approx(theirs[name], abs=1e-6)
    assert answer.to_solution().certificate.status == "certified"


@dataclass(frozen=True)
class Fast(ef.Objective):
    C: float = 0.01

    def primal(self, m):
        xi = cp.Variable(m.n_samples, name="xi")
        limits = {"reach": m.margins[:, 0] >= 1 - xi, "sign": xi >= 0}
        return ef.Program(minimize=m.squared_norm / 2 + self.C * cp.sum(xi), subject_to=limits)

    def structure(self, total_weight):
        return ef.DualStructure(linear=1, entry_cap=self.C)


@pytest.mark.parametrize(
    ("C", "X"),
    [(0.01, [[0], [1], [2], [4]]), (9, [[0], [0], [1], [1]])],
    ids=["many intercepts", "many multipliers"],
)
def test_those_of_a_confirmed_structure_go_with_the_optimum_that_is_given(C, X):
    problem = ef.Problem(Fast(C), X, [0, 0, 1, 1], intercept=True)
    answer = ef.exact(problem)
    assert answer.intercept == ef.exact(problem.replace(objective=ef.SoftMargin(C))).intercept
    assert answer.variables["xi"].tolist() == answer.slacks.tolist()
    assert answer.multipliers["reach"].tolist() == answer.dual_alpha.tolist()
    assert answer.multipliers["sign"].tolist() == (F(str(C)) - answer.dual_alpha).tolist()
    assert answer.to_solution().variables["xi"].tolist() == answer.slacks.astype(float).tolist()


@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize("objective", QUADRATIC, ids=repr)
def test_every_structure_is_completed(objective, k):
    class Named(type(objective)):
        def primal(self, model):
            program = super().primal(model)
            limits = [*program.subject_to, cp.Variable(name="third") * 3 == 1]
            return replace(program, subject_to=limits)

    problem = generic(objective, ef.Polynomial(2), k, m=6)
    answer = ef.exact(problem.replace(objective=Named(**vars(objective))))
    assert answer.variables["third"] == F(1, 3)
    assert answer.slacks.tolist() == ef.exact(problem).slacks.tolist()


def test_a_structure_beside_a_cone_has_no_exact_names():
    class Loose(Fast):
        def primal(self, m):
            program = super().primal(m)
            return replace(program, subject_to=program.subject_to | {"far": cp.norm2(m.f) <= 99})

    answer = ef.exact(ef.Problem(Loose(), *LINE))
    assert answer.value == ef.exact(ef.Problem(ef.SoftMargin(0.01), *LINE)).value
    with pytest.raises(ef.InputError, match=r"No variable has an exact value.*Use solve"):
        answer.variables["xi"]
