"""Statements as students write them: in plain cvxpy, and with shapes that do not match."""

import cvxpy as cp
import numpy as np
import pytest

import expfam_cvx as ef
from tests.oracle import blobs

X = np.array([[0, 1], [1, 3], [3, 1], [2, 2], [4, 1], [3, 4], [1, 1.0]])
y = np.array([-1, -1, -1, 1, 1, 1, 1])
SOFT = ef.Problem(ef.SoftMargin(2), X, y, intercept=True)
K, GAUSSIAN = ef.RBF(0.5)(X), SOFT.replace(kernel=ef.RBF(0.5))


def compared(statement, problem=SOFT, **options):
    options.setdefault("solvers", "CLARABEL")
    return ef.compare(problem, forms=[], statements={"mine": statement}, **options)


def primal(C=2, factor=1, labels=y, stretch=1, floor=True):
    w, b, xi = cp.Variable(2, name="w"), cp.Variable(), cp.Variable(7, nonneg=floor)
    goal = factor * (cp.sum_squares(stretch * w) / 2 + C * cp.sum(xi))
    return cp.Problem(cp.Minimize(goal), [cp.multiply(labels, X @ (stretch * w) - b) >= 1 - xi])


def dual(C=2, gram=X @ X.T, minimise=False, balance=True):
    a = cp.Variable(7, name="a")
    goal = cp.sum(a) - cp.quad_form(a, cp.psd_wrap(np.outer(y, y) * gram)) / 2
    limits = [a >= 0, a <= C, *[y @ a == 0] * balance]
    return cp.Problem(cp.Minimize(-goal) if minimise else cp.Maximize(goal), limits)


def in_columns():
    w, b = cp.Variable((2, 1), name="w"), cp.Variable()
    price = cp.Parameter(nonneg=True, value=2)
    hinge = cp.sum(cp.pos(1 - cp.multiply(y[:, None], X @ w + b)))
    return cp.Problem(cp.Minimize(cp.norm(w) ** 2 / 2 + price * hinge))


def row_by_row():
    w1, w2, b = cp.Variable(), cp.Variable(), cp.Variable()
    hinge = sum(cp.pos(1 - t * (w1 * x1 + w2 * x2 + b)) for (x1, x2), t in zip(X, y, strict=True))
    return cp.Problem(cp.Minimize((w1**2 + w2**2) / 2 + 2 * hinge))


def augmented():
    w = cp.Variable(3, name="w")
    hinge = cp.sum(cp.pos(1 - cp.multiply(y, np.column_stack([np.ones(7), X]) @ w)))
    return cp.Problem(cp.Minimize(cp.sum_squares(w[1:]) / 2 + 2 * hinge))


def representer():
    c, b, xi = cp.Variable(7, name="c"), cp.Variable(), cp.Variable(7)
    margins = cp.multiply(y, K @ c + b) >= 1 - xi
    return cp.Problem(cp.Minimize(2 * cp.sum(xi) + cp.quad_form(c, K) / 2), [margins, xi >= 0])


def tube():
    up, down = cp.Variable(7, nonneg=True), cp.Variable(7, nonneg=True)
    goal = cp.quad_form(up - down, K) / 2 + 0.1 * cp.sum(up + down) + X[:, 0] @ (up - down)
    return cp.Problem(cp.Minimize(goal), [up <= 1, down <= 1, cp.sum(up - down) == 0])


def one_class():
    a = cp.Variable(7, name="a")
    return cp.Problem(cp.Minimize(cp.quad_form(a, K) / 2), [a >= 0, a <= 2 / 7, cp.sum(a) == 1])


def logistic(labels=y):
    w, b = cp.Variable(2, name="w"), cp.Variable()
    return cp.Problem(cp.Maximize(-cp.sum(cp.logistic(-cp.multiply(labels, X @ w + b)))))


def crammer_singer():
    X, y = blobs(9, 3)
    W, xi, own = cp.Variable((3, 2), name="W"), cp.Variable(9), np.eye(3)[y]
    behind = X @ W.T - cp.sum(cp.multiply(own, X @ W.T), axis=1, keepdims=True)
    limits = [behind + 1 - own <= xi[:, None]]
    return cp.Problem(cp.Minimize(cp.sum_squares(W) / 2 + cp.sum(xi)), limits)


LIKELIHOOD = SOFT.replace(objective=ef.MaxLikelihood())
RIGHT = {
    "primal": (primal(), SOFT, "its value, and w as the weights"),
    "columns": (in_columns(), SOFT, "w as the weights"),
    "scalars": (row_by_row(), SOFT, "none of its variables"),
    "augmented": (augmented(), SOFT, "w as the weights beside the intercept"),
    "dual": (dual(), SOFT, "its value, and a as the multipliers"),
    "for a QP solver": (dual(minimise=True), SOFT, "sign turned, and a as the multipliers"),
    "kernel dual": (dual(gram=K), GAUSSIAN, "a as the multipliers"),
    "representer": (representer(), GAUSSIAN, "c as the coefficients"),
    "in a function": (lambda model: primal(), SOFT, "w as the weights"),
    "without a model": (in_columns, SOFT, "w as the weights"),
    "tube": (tube(), GAUSSIAN.replace(objective=ef.EpsilonTube(), y=X[:, 0]), "a difference"),
    "one class": (one_class(), ef.Problem(ef.OneClass(), X, kernel=ef.RBF(0.5)), "turned, and a"),
    "logistic": (logistic(), LIKELIHOOD, "sign turned, and w as the weights"),
    "three classes": (
        crammer_singer(),
        ef.Problem(ef.SoftMargin(), *blobs(9, 3)),
        "W as the weights",
    ),
}


@pytest.mark.parametrize("name", RIGHT)
def test_right_work_agrees_and_is_told_what_was_checked(name):
    statement, problem, checked = RIGHT[name]
    comparison = compared(statement, problem)
    assert comparison.verdicts == {"mine": "agrees"}
    assert checked in comparison.checked["mine"]
    assert checked in " ".join(str(comparison).split())
    assert ("Each w is within" in str(comparison)) == (name not in ("scalars", "logistic"))


@pytest.mark.parametrize(
    ("statement", "problem", "words"),
    [
        (primal(C=2 / 7), SOFT, "its optimum is"),
        (primal(factor=1 / 14), SOFT, "w is the same: look for a constant factor"),
        (primal(floor=False), SOFT, "a constraint or a term is missing"),
        (primal(C=0), SOFT, "its optimum is 0, not"),
        (dual(balance=False), SOFT, "its optimum is"),
        (dual(C=2.001, minimise=True), SOFT, "its optimum is"),
        (dual(), GAUSSIAN, "its optimum is"),
    ],
)
def test_wrong_work_is_different(statement, problem, words):
    comparison = compared(statement, problem)
    assert comparison.verdicts == {"mine": "different"}
    assert words in comparison.rows[0].reason


def test_other_objectives_with_the_hard_margins_direction():
    hard, w, b = (
        SOFT.replace(X=X + 2 * y[:, None], objective=ef.HardMargin()),
        *map(cp.Variable, (2, ())),
    )
    margins = cp.multiply(y, hard.X @ w + b)
    widest = compared(cp.Problem(cp.Maximize(cp.min(margins)), [cp.norm(w) <= 1]), hard)
    assert f"is {ef.solve(hard).geometric_margin:.4g} times the optimum" in widest.rows[0].reason
    shortest = compared(cp.Problem(cp.Minimize(cp.norm(w)), [margins >= 1]), hard)
    assert "is the same" in shortest.rows[0].reason


def test_a_function_may_ignore_the_models_variables_or_minimise_its_dual():
    def own(model):
        w, b = cp.Variable(2), cp.Variable()
        hinge = cp.sum(cp.pos(1 - cp.multiply(model.y, X @ w + b)))
        return ef.Program(minimize=cp.sum_squares(w) / 2 + 2 * hinge)

    def minimised(m):
        limits = [m.a >= 0, m.a <= 2, *m.balance]
        return ef.Program(minimize=cp.sum_squares(m.v) / 2 - cp.sum(m.a), subject_to=limits)

    comparison = ef.compare(SOFT, forms=[], statements=[own, minimised, primal()])
    assert comparison.verdicts == dict.fromkeys(["own", "minimised", "statement 3"], "agrees")
    assert comparison.checked["own"] == (
        "its value, and the variable of shape (2,) as the weights, with a scalar as the intercept"
    )


def test_the_students_problem_is_left_as_it_was():
    fresh, solved = primal(), dual()
    solved.solve("SCS", eps=1e-2)

    def state():
        values = [solved.variables()[0].value, *(each.dual_value for each in solved.constraints)]
        return solved.value, solved.solver_stats.solver_name, np.hstack(values).tolist()

    before = state()
    assert ef.compare(SOFT, forms=[], statements=[fresh, solved]).agree
    assert state() == before
    assert (fresh.status, fresh.constraints[0].dual_value) == (None, None)
    assert [each.value for each in fresh.variables()] == [None] * 3


def test_a_plain_problem_that_cannot_be_solved_says_why():
    w = cp.Variable(2)
    for goal, words in [
        (cp.Parameter(name="C", nonneg=True) * cp.sum_squares(X @ w), "parameter C has no value"),
        (w @ X.T @ X @ w - cp.norm1(w), "DCP"),
        (cp.sum(cp.multiply(y[:, None], X @ w)), r"array has shape \(7, 1\) and array @ variable"),
    ]:
        with pytest.raises(ef.InputError, match=f"'mine'.*{words}"):
            compared(cp.Problem(cp.Minimize(goal)))


def hinge(loss, *limits):
    return lambda m: ef.Program(
        minimize=m.squared_norm / 2 + 2 * cp.sum(loss(m)), subject_to=[each(m) for each in limits]
    )


def unbalanced(m):
    limits = [m.a >= 0, m.a <= 2, cp.sum(cp.multiply(m.y, m.a)) == 0]
    return ef.Program(maximize=cp.sum(m.a) - cp.sum_squares(m.v) / 2, subject_to=limits)


XI = cp.Variable(7, name="xi", nonneg=True)


@pytest.mark.parametrize(
    ("write", "words"),
    [
        (unbalanced, "write model.a[:, 0], or else model.y[:, None]."),
        (hinge(lambda m: XI, lambda m: m.margins >= 1 - XI), "or else (1 - xi)[:, None]"),
        (hinge(lambda m: XI, lambda m: m.margins + XI >= 1), "and xi has shape (7,)"),
        (hinge(lambda m: cp.multiply(m.weights, cp.pos(1 - m.margins))), "model.weights has"),
        (hinge(lambda m: cp.maximum(1 - m.margins, np.zeros(7))), "In the objective, 1 - model"),
        (hinge(lambda m: cp.pos(1 - cp.multiply(m.y[:, None], m.f))), "model.f has shape (7,)"),
        (hinge(lambda m: cp.pos(1 - m.margins) + cp.square(m.f)), "7 x 7"),
    ],
)
def test_broadcasting_is_named(write, words):
    with pytest.raises(ef.InputError, match="broadcast") as error:
        compared(write)
    assert words in str(error.value)


def test_solve_and_a_written_dual_are_checked_too():
    class Mine(ef.SoftMargin):
        def dual(self, model):
            return unbalanced(model)

    flat_slacks = hinge(lambda m: XI, lambda m: m.margins >= 1 - XI)
    for objective in (Mine(2), flat_slacks):
        with pytest.raises(ef.InputError, match="7 x 7"):
            ef.solve(SOFT.replace(objective=objective))
    with pytest.raises(ef.InputError, match=r"have shape \(7, 2\).*as a column"):
        ef.solve(ef.Problem(flat_slacks, X, np.arange(7) % 3))


def test_deliberate_broadcasts_stay_legal():
    def repeated_cap(m):
        limits = [m.a >= 0, m.a <= 2 * m.weights, *m.balance]
        return ef.Program(maximize=cp.sum(m.a) - cp.sum_squares(m.v) / 2, subject_to=limits)

    assert compared(repeated_cap).agree
    with pytest.raises(ef.InputError, match="broadcast"):
        compared(repeated_cap, SOFT.replace(sample_weight=np.arange(1, 8)))
    values = [
        ef.solve(SOFT.replace(objective=hinge(pairs), intercept=False)).value
        for pairs in (
            lambda m: cp.pos(1 - (m.f[4:][:, None] - m.f[:3][None, :])),
            lambda m: cp.pos(1 - m.f[4:][:, None] + m.f[:3]),
            lambda m: cp.pos(1 - m.margins[4:] - m.margins[:3].T),
            lambda m: sum(cp.pos(1 - m.f[i] + m.f[j]) for i in (4, 5, 6) for j in (0, 1, 2)),
        )
    ]
    assert values == pytest.approx([values[-1]] * 4)


def with_levels(high, low, labels=y, C=2):
    """The soft margin, with the classes asked to score above `high` and below `low`."""
    w, b = cp.Variable(2, name="w"), cp.Variable(name="b")
    hinge = cp.sum(cp.pos(high - X[labels > 0] @ w - b)) + cp.sum(
        cp.pos(X[labels < 0] @ w + b - low)
    )
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C * hinge))


def test_the_right_weights_with_another_intercept_are_undecided():
    assert compared(with_levels(1, -1)).checked["mine"].endswith("with b as the intercept")
    comparison = compared(with_levels(2, 0))  # a mistake, unless b stands for the intercept plus 1
    assert comparison.verdicts == {"mine": "undecided"}
    page = " ".join(str(comparison).split())
    assert "b is no optimal intercept" in page
    assert "To settle it, write it with model.margins" in page


def test_the_models_intercept_has_a_certain_meaning():
    def shifted(offset):
        return hinge(lambda m: cp.pos(1 - cp.multiply(m.y, m.f + offset)))

    (row,) = compared(shifted(1)).rows
    assert (row.verdict, "its intercept is not" in row.reason) == ("different", True)
    assert compared(shifted(cp.Variable())).agree


def test_any_intercept_of_a_range_will_do():
    labels = np.array([-1, -1, -1, 1, 1, 1, 0])
    problem = ef.Problem(ef.SoftMargin(0.01), X[:6], labels[:6], intercept=True)
    found = ef.sparsity(ef.solve(problem))
    assert found.intercept_max - found.intercept_min > 1
    assert compared(with_levels(1.3, -0.7, labels, 0.01), problem).agree


def test_a_wrong_minimised_dual_is_a_dual_though_theta_has_nearly_its_shape():
    quadratic = SOFT.replace(kernel=ef.Polynomial(2))  # 6 features and an intercept, on 7 rows
    wrong = dual(gram=(1 + X @ X.T) ** 2, minimise=True, balance=False)
    assert compared(wrong, quadratic).checked["mine"].startswith("its value, with the sign turned")


def test_a_function_of_the_data_is_refused_by_its_arguments():
    with pytest.raises(ef.InputError, match=r"It takes \(X, y\)"):
        compared(lambda X, y: primal())


def test_a_plain_problem_that_broadcasts_is_not_told_to_use_a_model():
    w = cp.Variable((2, 1), name="w")
    wrong = cp.Problem(cp.Minimize(cp.sum_squares(w)), [cp.multiply(y, X @ w) >= 1])
    with pytest.raises(ef.InputError, match=r"7 x 7 table.* or else array\[:, None\]"):
        compared(wrong)
