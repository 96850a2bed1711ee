"""Fractions for statements with points, further functions and decisions."""

import pickle
from fractions import Fraction as F

import cvxpy as cp
import numpy as np
import pytest

import expfam_cvx as ef
from expfam_cvx.solvers.exact.exact_optimum import count_rounded
from expfam_cvx.solvers.exact.ranges import exact_ends
from tests import machines
from tests.machines import hinge

PAIR = [[-1], [1]], [-1, 1]
CUBIC = ef.Polynomial(3, gamma=0.3, coef0=0.7)
QUADRATIC = [
    machines.universum,
    machines.laplacian,
    machines.monotone,
    machines.only_further,
    machines.svm_plus,
    machines.survival,
    machines.ordinal,
    machines.nu_regression,
    machines.multiclass_universum,
    machines.partly_linear,
    machines.fair,
]


def small_machine(write, monkeypatch, **options):
    """On ten rows of short decimals, with polynomials for the RBF kernels."""
    for name in ("Z", "LINE"):
        monkeypatch.setattr(machines, name, getattr(machines, name)[::3].round(1))
    monkeypatch.setattr(machines, "NARROW", ef.Polynomial(2, gamma=0.1, coef0=0.3))
    monkeypatch.setattr(machines, "WIDE", ef.Linear() + 0.1)
    X = machines.X[:10].round(1)
    y = machines.MACHINES[write]
    extra = {"privileged": machines.EXTRA["privileged"][:10].round(2), "x": X}
    extra["observed"] = machines.EXTRA["observed"][:10]
    options = {"kernel": CUBIC, "intercept": y is not None, "extra": extra} | options
    return ef.Problem(write, X, None if y is None else y[:10].round(1), **options)


def floats(numbers):
    return np.asarray(numbers, dtype=float)


def assert_agrees_with_floats(problem, new):
    answer = ef.exact(problem)
    rounded = answer.to_solution()
    solved = ef.solve(problem)
    assert float(answer.value) == pytest.approx(solved.value, rel=1e-8)
    assert rounded.certificate.status == "certified"
    assert rounded.value == pytest.approx(solved.value, rel=1e-8)
    assert floats(answer.margins) == pytest.approx(rounded.margins, abs=1e-9)
    assert float(answer.norm) == pytest.approx(solved.norm, abs=1e-6)
    assert (answer.distances is None) == (solved.distances is None)
    assert rounded.dual_alpha.tolist() == floats(answer.dual_alpha).tolist()
    for ours, theirs in (
        (answer.variables, rounded.variables),
        (answer.multipliers, rounded.multipliers),
    ):
        assert {name: floats(each).tolist() for name, each in ours.items()} == {
            name: each.tolist() for name, each in theirs.items()
        }
    for ours, theirs, fitted in zip(
        answer.functions, rounded.functions, solved.functions, strict=True
    ):
        assert floats(ours.alpha).tolist() == theirs.alpha.tolist()
        assert ours.points.tolist() == fitted.points.tolist()
        assert float(ours.norm) == pytest.approx(fitted.norm, abs=1e-6)
    # Intercepts need not be unique, so the scores are compared up to one.
    differences = rounded.decision_function(new) - solved.decision_function(new)
    assert np.ptp(differences, axis=0) == pytest.approx(0, abs=1e-5)
    return answer


@pytest.mark.parametrize("weights", [None, [1, 1, 0, 1, 1, 1, 1, 0, 1, 1]], ids=["all", "absent"])
@pytest.mark.parametrize("write", QUADRATIC)
def test_each_quadratic_machine_agrees_with_floats(write, weights, monkeypatch):
    problem = small_machine(write, monkeypatch, sample_weight=weights)
    answer = assert_agrees_with_floats(problem, machines.NEW)
    assert count_rounded(problem) == 0
    assert "proved optimal" in str(answer)


def at_a_point(m):
    """The rows ask for theta_1 >= 1, and the point for theta_1 / 10 + 3 theta_2 / 10 >= 1."""
    limits = {"rows": m.margins >= 1, "point": m.at([[0.1, 0.3]]) >= 1}
    return ef.Program(minimize=m.squared_norm / 2, subject_to=limits)


def test_a_point_outside_the_span_of_the_rows_by_hand():
    answer = ef.exact(ef.Problem(at_a_point, [[-2, 0], [1, 0]], [-1, 1]))
    assert (answer.value, answer.theta.tolist()) == (5, [1, 3])
    assert answer.multipliers["point"].tolist() == [10]
    assert answer.primal_alpha.tolist() == [0, 0]
    assert answer.functions[0].alpha.tolist() == [0, 0, 10]
    assert str(answer.norm) == str(answer.functions[0].norm) == "√10"
    assert answer.to_solution().decision_function([[0, 1]]) == pytest.approx([3])


def shared(kernel, X=None, decide=lambda f, g: f + g):
    """With f = u x, and g(1) - g(-1) = 2 v, this asks for u + v >= 1."""

    def write(m):
        g = m.function(kernel, X)
        return ef.Program(
            minimize=(m.squared_norm + g.squared_norm) / 2,
            subject_to={"reach": cp.multiply(m.y, m.f + g.f) >= 1},
            decision=None if decide is None else lambda Z: decide(m.at(Z), g.at(Z)),
        )

    return write


@pytest.mark.parametrize(
    ("kernel", "X", "size"),
    [
        (ef.Polynomial(1, gamma=0.1, coef0=0), None, F(1, 10)),
        (ef.Linear(), [[-0.1], [0.1]], F(1, 100)),
        (ef.Linear(), np.float32([[-0.1], [0.1]]), F(1, 100)),
        (ef.Polynomial(1, gamma="scale", coef0=0), [[-0.123457], [0.123457]], 1),
        (ef.Precomputed(), [[1 / 3, -1 / 3], [-1 / 3, 1 / 3]], F(1, 3)),
    ],
)
def test_a_further_kernel_and_its_rows_are_read_as_typed(kernel, X, size):
    """The sum of the two kernels is 1 + size at either row."""
    answer = ef.exact(ef.Problem(shared(kernel, X, None), *PAIR))
    assert answer.value == 1 / (2 * (1 + F(size)))
    assert answer.functions[1].norm ** 2 == F(size) / (1 + size) ** 2
    assert answer.to_solution().certificate.status == "certified"


def test_margins_follow_an_affine_decision():
    write = shared(ef.Linear(), decide=lambda f, g: f + g / 3 + 0.1)
    problem = ef.Problem(write, [[-1], [1], [0.3]], [-1, 1, 1], sample_weight=[1, 1, 0])
    answer = ef.exact(problem)
    assert answer.margins.tolist() == [F(17, 30), F(23, 30), F(3, 10)]
    assert answer.distances is answer.geometric_margin is None
    assert str(ef.exact(problem, digits=5).margins[0]) == "0.56667"
    assert str(ef.exact(problem, digits=5).functions[1].norm) == "0.50000"


def test_a_decision_may_use_the_model_s_variables_and_a_parameter():
    share = cp.Parameter(value=0.25)

    def write(m):
        def decision(Z):
            return share * (Z @ m.theta) + m.b[1] + cp.sum(m.f) + m.rho

        limits = [m.margins >= m.rho, m.rho == 3]
        return ef.Program(minimize=m.squared_norm, subject_to=limits, decision=decision)

    answer = ef.exact(ef.Problem(write, [[0], [2]], [-1, 1], intercept=True))  # f = 3 x - 3
    share.value = 7
    assert answer.margins.tolist() == [F(-3, 2), 3]
    assert answer.to_solution().margins == pytest.approx([-1.5, 3])


def test_a_decision_that_is_not_affine_gives_no_margins_but_predicts():
    answer = ef.exact(ef.Problem(shared(ef.Linear(), decide=lambda f, g: f + cp.exp(g)), *PAIR))
    assert answer.value == F(1, 4)
    assert np.isnan(floats(answer.margins)).all()
    assert answer.to_solution().decision_function([[2]]) == pytest.approx([1 + np.e])
    assert "is not affine" in str(answer)
    assert "nan" not in str(answer) + ef.worked_solution(answer)


def test_an_unused_model_may_have_any_kernel(monkeypatch):
    problem = small_machine(machines.ordinal, monkeypatch, kernel=ef.RBF(np.pi), intercept=False)
    answer = assert_agrees_with_floats(problem, machines.NEW)
    assert answer.norm == 0
    assert not answer.primal_alpha.any()
    assert "Gram matrix" not in ef.worked_solution(answer)
    assert "solved in fractions" in ef.worked_solution(ef.exact(problem, digits=5))


def in_alpha(m):
    loss = hinge(m.margins) + cp.sum(cp.abs(m.at(machines.Z)))
    return ef.Program(minimize=cp.sum_squares(m.alpha) + loss)


def in_theta(m):
    loss = hinge(m.margins) + cp.sum(cp.abs(m.at(machines.Z)))
    return ef.Program(minimize=cp.sum_squares(m.theta - 0.1) + cp.sum_squares(m.b) + loss)


def in_both(m):
    g = m.function(ef.Linear(), intercept=True)
    loss = hinge(m.margins + g.f[:, None]) + cp.sum_squares(g.at(machines.Z) - g.b[0])
    prior = cp.sum_squares(m.alpha) + cp.norm1(m.theta) + cp.sum_squares(g.theta - 1)
    return ef.Program(
        minimize=prior + loss + cp.sum_squares(m.at(machines.Z)),
        decision=lambda Z: 2 * m.at(Z),
    )


@pytest.mark.parametrize("coding", [None, [[1, 0], [0.1, 1], [-1, -0.3]]], ids=["signed", "coded"])
@pytest.mark.parametrize("write", [in_alpha, in_theta, in_both])
def test_alpha_and_theta_beside_points(write, coding, monkeypatch):
    like = machines.universum if coding is None else machines.ordinal
    problem = small_machine(like, monkeypatch, kernel=ef.Linear(), coding=coding)
    answer = assert_agrees_with_floats(problem.replace(objective=write), machines.NEW)
    assert answer.functions[0].alpha[10:].any() == (write is in_theta)


def test_joint_features_beside_a_further_function(monkeypatch):
    def write(m):
        g = m.function(ef.Linear())
        loss = hinge(m.margins + g.f[:, None])
        return ef.Program(minimize=m.squared_norm + g.squared_norm + loss, decision=m.at)

    kernel = ef.JointFeatures(lambda X, y: np.column_stack([X * y, X[:, 0] * y**2]))
    problem = small_machine(machines.ordinal, monkeypatch, kernel=kernel)
    assert_agrees_with_floats(problem.replace(objective=write), machines.NEW)


def test_extra_is_read_as_typed_and_what_looks_rounded_is_counted_once():
    def priced(m):
        g = m.function(ef.Linear())
        gain = m.extra["price"] @ (m.f + g.f + cp.sum(m.at([[0.1]])))
        return ef.Program(minimize=(m.squared_norm + g.squared_norm) / 2 - gain)

    def weighed(m):
        return ef.Program(minimize=m.squared_norm / 2 - m.extra["price"] @ m.f)

    extra = {"price": np.float32([0.1, 0.3]), "idle": [np.pi, np.nan], "name": ["a", "b"]}
    problem = ef.Problem(weighed, [[1], [2]], extra=extra)
    assert ef.exact(problem).theta.tolist() == [F(7, 10)]
    assert count_rounded(problem) == 0
    assert count_rounded(problem.replace(extra={"price": [np.pi, 1]})) == 1
    assert count_rounded(ef.Problem(priced, [[1], [np.e]], extra={"price": [1, 2]})) == 1
    assert count_rounded(ef.Problem(shared(ef.Linear(), [[-1], [np.e]], None), *PAIR)) == 1


def test_the_range_of_the_intercept_heeds_the_points():
    def write(m):  # theta is 1/5, the rows leave b in [-4/5, 4/5], and the point cuts that
        loss = hinge(m.margins) / 10
        return ef.Program(minimize=m.squared_norm / 2 + loss, subject_to=[m.at([[0]]) <= 0.3])

    ends = exact_ends(ef.exact(ef.Problem(write, *PAIR, intercept=True)))
    assert ends[0].tolist() == [F(-4, 5), F(3, 10)]


@pytest.mark.parametrize(
    ("write", "words"),
    [
        (machines.density, "not a quadratic or a linear program"),
        (machines.robust, "The norm of the model makes a cone"),
        (machines.two_kernels, "The norm of the model and of further function 1 makes a cone"),
        (machines.idle_kernel, "makes a cone"),
        (machines.svm_plus, r"RBF\(gamma=0.5\) of further function 1 is not known to be rational"),
    ],
)
def test_what_is_not_of_the_class_is_refused_by_name(write, words):
    with pytest.raises(ef.InputError, match=words):
        ef.exact(machines.problem_of(write, kernel=CUBIC))


def test_an_answer_survives_a_pickle():
    answer = ef.exact(ef.Problem(at_a_point, [[-2, 0], [1, 0]], [-1, 1]))
    rounded = pickle.loads(pickle.dumps(answer)).to_solution()
    assert rounded.multipliers["point"].tolist() == [10]
    assert rounded.certificate.status == "certified"
