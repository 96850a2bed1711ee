"""A statement says what it predicts, and is refused where that would be a guess."""

import copy

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

import expfam_cvx as ef
from tests import machines
from tests.machines import EXTRA, GRADES, NARROW, NEW, SIGNAL, WIDE, X, Y, Z, hinge, problem_of


def test_an_intercept_of_one_s_own_is_the_built_in_one():
    def own(m):
        b = cp.Variable(name="b")
        loss = hinge(cp.multiply(m.y, m.f + b))
        return ef.Program(minimize=m.squared_norm / 2 + loss, decision=lambda Z: m.at(Z) + b)

    problem = ef.Problem(own, X, Y, kernel=NARROW)
    twin = ef.Problem(ef.SoftMargin(), X, Y, kernel=NARROW, intercept=True)
    found, wanted = ef.solve(problem), ef.solve(twin)
    assert found.decision_function(NEW) == pytest.approx(wanted.decision_function(NEW))
    assert found.predict(NEW).tolist() == wanted.predict(NEW).tolist()
    assert found.margins == pytest.approx(wanted.margins)
    assert found.distances is None  # nothing says that a decision is linear in theta
    assert ef.cross_validate(problem).margins == pytest.approx(ef.cross_validate(twin).margins)


def test_later_solves_change_no_prediction():
    b = cp.Variable()
    gain = cp.Parameter(value=2.0)

    def shared(m):
        loss = cp.sum_squares(m.targets - m.f - b)
        return ef.Program(
            minimize=m.squared_norm + loss, decision=lambda Z: gain * cp.exp(m.at(Z) + b)
        )

    first = ef.solve(ef.Problem(shared, X, SIGNAL))
    wanted = 2 * np.exp(NEW @ first.theta + first.variables["unnamed 1"])
    gain.value = 3.0
    ef.solve(ef.Problem(shared, X, SIGNAL + 5))
    assert first.predict(NEW) == pytest.approx(wanted)


def test_it_may_use_all_that_the_model_has():
    def normalised(m):
        def decision(Z):
            return (Z @ m.theta + m.b[1] - m.b[0] - cp.mean(m.f)) / m.norm

        return ef.Program(minimize=m.squared_norm / 2 + hinge(m.margins), decision=decision)

    solution = ef.solve(ef.Problem(normalised, X, Y, intercept=True))
    wanted = (NEW - X.mean(axis=0)) @ solution.theta / np.linalg.norm(solution.theta)
    assert solution.decision_function(NEW) == pytest.approx(wanted)


def test_its_points_are_in_the_caller_s_units_even_in_folds():
    table = pd.DataFrame(X, columns=["a", "b"])
    recipe = ef.Preprocessing.fit(table, standardize=True)
    options = {"kernel": NARROW, "preprocessing": recipe, "extra": EXTRA}
    problem = ef.Problem(machines.partly_linear, table, SIGNAL, **options)
    solution = ef.solve(problem)
    f = NARROW(recipe.apply(NEW), problem.X) @ solution.primal_alpha
    assert solution.predict(NEW) == pytest.approx(f + NEW @ solution.variables["slope"])

    found = ef.cross_validate(problem, folds=3, error=lambda t, f: (t - f) ** 2)
    kept = found.fold > 0
    options = {"preprocessing": ef.Preprocessing.fit(table[kept], standardize=True)}
    fold = problem.replace(X=table[kept], y=SIGNAL[kept], extra={"x": X[kept]}, **options)
    assert found.margins[0, ~kept] == pytest.approx(ef.solve(fold).predict(table[~kept]))


def test_novelty_takes_its_boundary_from_it():
    def own_threshold(m):
        r = cp.Variable(name="r")
        cost = m.squared_norm / 2 - r + cp.sum(cp.pos(r - m.f)) / (0.3 * m.n_samples)
        return ef.Program(minimize=cost, decision=lambda Z: m.at(Z) - r)

    found = ef.solve(ef.Problem(own_threshold, X, kernel=NARROW))
    twin = ef.solve(ef.Problem(ef.OneClass(0.3), X, kernel=NARROW))
    for points in (X, NEW):
        assert found.predict(points).tolist() == twin.predict(points).tolist()


def test_thresholds_cut_one_function_into_classes():
    solution = ef.solve(problem_of(machines.ordinal))
    wanted = np.searchsorted(solution.variables["cuts"], solution.functions[1].at(X))
    assert solution.predict(X).tolist() == wanted.tolist()
    assert np.mean(wanted == GRADES) > 0.5


def added_function(m):
    g = m.function(WIDE)
    return ef.Program(minimize=m.squared_norm + g.squared_norm + hinge(cp.multiply(m.y, m.f + g.f)))


def added_to_targets(m):
    g = m.function(WIDE)
    return ef.Program(minimize=m.squared_norm + g.squared_norm + cp.norm1(m.targets - m.f - g.f))


def added_at_points(m):
    g = m.function(WIDE)
    loss = hinge(cp.multiply(m.y, m.at(X) + g.at(X)))
    return ef.Program(minimize=m.squared_norm + g.squared_norm + loss)


def intercept_at_points(m):
    b = cp.Variable(name="b")
    return ef.Program(minimize=m.squared_norm + hinge(cp.multiply(m.y, m.at(X) + b)))


def unused_model(m):
    g = m.function(WIDE)
    return ef.Program(minimize=g.squared_norm + hinge(cp.multiply(m.y, g.f)))


@pytest.mark.parametrize(
    "write", [added_function, added_to_targets, added_at_points, intercept_at_points, unused_model]
)
def test_the_refusal_names_the_way_out(write):
    solution = ef.solve(ef.Problem(write, X, Y, kernel=NARROW))
    with pytest.raises(ef.InputError, match="decision=lambda Z"):
        solution.predict(NEW)


@pytest.mark.parametrize(
    ("decide", "words"),
    [
        (lambda m: m.at(NEW), "takes a function of new points"),
        (lambda m: lambda Z: m.f, r"shape \(30,\) for 3 points.* shape \(3,\)"),
        (lambda m: lambda Z: m.at(Z)[:, None], r"shape \(3, 1\)"),
        (lambda m: lambda Z: None, "must return a cvxpy expression"),
        (lambda m: lambda Z: m.at(Z) + cp.Variable(name="c"), "uses c, which is in neither"),
        (lambda m: lambda Z: m.at(Z) - m.rho, "uses model.rho, which is in neither"),
        (lambda m: lambda Z: m.at(Z) * cp.Parameter(name="p"), "p has no value"),
        (lambda m: lambda Z: m.function(WIDE).at(Z), "cannot make a function"),
        (lambda m: lambda Z: NARROW(Z, X) @ m.alpha, "uses model.alpha, which is in neither"),
        (lambda m: lambda Z: m.at(Z) + Z["a"], "array of shape .3, 2., with no column names"),
        (lambda m: lambda Z: m.at(Z) + Z[1, 0], "array of shape .1, 2."),
        (lambda m: lambda Z: cp.hstack([m.at(Z[0:1]), np.ones(2)]), r"\(3,\) for 1 point"),
        (lambda m: lambda Z: m.at(Z[:, :1]), r"Z in at\(Z\)"),
    ],
)
def test_a_bad_decision_is_refused_before_solving(decide, words):
    def write(m):
        return ef.Program(minimize=m.squared_norm + hinge(m.margins), decision=decide(m))

    with pytest.raises(ef.InputError, match=words):
        ef.solve(ef.Problem(write, X, Y))


def by_name(m, g):
    own, further = cp.Variable(30), cp.Variable(30)
    return cp.sum_squares(m.targets - own - further), [own == m.f, 2 * further == g.f]


def of_residuals(m, g):
    residuals = cp.Variable(30)
    return cp.sum_squares(residuals - g.f), [residuals == m.targets - m.f]


def named_slack(m, g):
    xi = cp.Variable(30)
    return [m.margins[:, 0] >= 1 - xi, xi == g.f]


JOINED = {
    "by name": (SIGNAL, by_name),
    "a fit of the residuals": (SIGNAL, of_residuals),
    "a positive part": (SIGNAL, lambda m, g: (hinge(m.f + g.f - m.targets), [g.f >= 0])),
    "logistic": (Y, lambda m, g: cp.sum(cp.logistic(m.f + g.f)) - m.labels @ (m.f + g.f)),
    "softmax": (
        GRADES,
        lambda m, g: cp.sum(cp.log_sum_exp(m.scores + g.f[:, None] @ np.eye(1, 3), axis=1)),
    ),
    "each class at points": (
        Y,
        lambda m, g: sum(hinge(s * (m.at(X[s == Y]) + g.at(X[s == Y]))) for s in (-1, 1)),
    ),
    "a density": (None, lambda m, g: cp.log_sum_exp(m.at(Z) + g.at(Z)) - cp.mean(m.f + g.f)),
    "only in the costs": (None, lambda m, g: -cp.mean(m.f + g.f)),
    "one-sided": (None, lambda m, g: hinge(m.f + g.f)),
    "beside a tube": (
        SIGNAL,
        lambda m, g: cp.sum_squares(m.targets - m.f - g.f) + hinge(50 - cp.abs(m.targets - m.f)),
    ),
    "beside a hinge": (Y, lambda m, g: hinge(cp.multiply(m.y, m.f + g.f)) + hinge(m.margins + 50)),
    "an intercept at rows and points": (
        Y,
        lambda m, g: hinge(m.f[Y > 0] + (b := cp.Variable())) + hinge(-m.at(Z) - b),
    ),
}
SLACKS = {
    "by name": (Y, named_slack),
    "of margins": (Y, lambda m, g: [m.margins[:, 0] >= 1 - g.f]),
    "of a tube": (SIGNAL, lambda m, g: [m.targets - m.f <= g.f, m.f - m.targets <= g.f]),
    "of a distance": (SIGNAL, lambda m, g: [cp.abs(m.targets - m.f) <= g.f]),
    "of one side": (SIGNAL, lambda m, g: [m.f >= m.targets - g.f, g.f >= 0]),
}


@pytest.mark.parametrize("name", JOINED)
def test_no_prediction_leaves_out_a_part(name):
    y, loss = JOINED[name]

    def write(m):
        g = m.function(WIDE)
        cost, limits = stated if isinstance(stated := loss(m, g), tuple) else (stated, [])
        return ef.Program(minimize=m.squared_norm + g.squared_norm + cost, subject_to=limits)

    with pytest.raises(ef.InputError, match="would leave it out"):
        ef.solve(ef.Problem(write, X, y, kernel=NARROW)).decision_function(NEW)


@pytest.mark.parametrize("name", SLACKS)
def test_a_function_that_is_a_slack_needs_no_decision(name):
    y, limits = SLACKS[name]

    def write(m):
        g = m.function(NARROW, EXTRA["privileged"], intercept=True)
        cost = m.squared_norm + g.squared_norm + cp.sum_squares(g.f)
        return ef.Program(minimize=cost, subject_to=limits(m, g))

    solution = ef.solve(ef.Problem(write, X, y, kernel=NARROW))
    assert solution.decision_function(NEW) == pytest.approx(NARROW(NEW, X) @ solution.primal_alpha)


@pytest.mark.parametrize(
    ("rows", "kernel", "own", "words"),
    [
        (NARROW(X), ef.Precomputed(), (ef.Precomputed(), WIDE(X)), "each with its own matrix"),
        (
            pd.DataFrame(X, columns=["a", "b"]),
            NARROW,
            (WIDE, pd.DataFrame(X[:, ::-1], columns=["b", "a"])),
            "columns a, b, but this function has b, a",
        ),
    ],
)
def test_a_function_is_not_handed_points_of_another_kind(rows, kernel, own, words):
    def write(m):
        g = m.function(*own)
        cost = m.squared_norm + g.squared_norm + hinge(cp.multiply(m.y, m.f + g.f))
        return ef.Program(minimize=cost, decision=lambda Z: m.at(Z) + g.at(Z))

    with pytest.raises(ef.InputError, match=words):
        ef.solve(ef.Problem(write, rows, Y, kernel=kernel))


def test_points_can_be_moved_in_the_caller_s_units_beside_categories():
    table = pd.DataFrame({"a": 10 * X[:, 0], "kind": ["x", "y", "z"] * 10})
    recipe = ef.Preprocessing.fit(table, categorical=["kind"], standardize=True)
    step = np.array([3, 0, 0, 0])

    def ahead(m):
        cost = m.squared_norm + cp.sum_squares(m.targets - m.f)
        rising = m.at(table.assign(a=table["a"] + 3)) >= m.f
        return ef.Program(minimize=cost, subject_to=[rising], decision=lambda Z: m.at(Z + step))

    solution = ef.solve(ef.Problem(ahead, table, SIGNAL, kernel=WIDE, preprocessing=recipe))
    moved = solution.functions[0].at(table.assign(a=table["a"] + 3))
    assert solution.predict(table) == pytest.approx(moved)
    assert np.min(moved - solution.margins) > -1e-9


@pytest.mark.parametrize(
    "decide",
    [
        lambda m, Z, w: w * m.at(Z),
        lambda m, Z, w: m.at(Z + w),
        lambda m, Z, w: cp.power(cp.abs(m.at(Z)), w + 1),
        lambda m, Z, w: cp.vstack([m.at(Z), 2 * m.at(Z), -m.at(Z)])[w],
    ],
)
def test_a_loop_that_has_moved_on_changes_no_prediction_in_silence(decide, tmp_path):
    settings = {"w": 1}

    def write(m):
        cost = m.squared_norm + hinge(m.margins)
        return ef.Program(minimize=cost, decision=lambda Z: decide(m, Z, settings["w"]))

    solution = ef.solve(ef.Problem(write, X, Y))
    before = solution.decision_function(NEW)
    settings["w"] = 2
    for use in (lambda: solution.predict(NEW), lambda: ef.save(solution, tmp_path / "m.npz")):
        with pytest.raises(ef.InputError, match="reads something that has changed"):
            use()
    settings["w"] = 1
    assert np.array_equal(solution.decision_function(NEW), before)


@pytest.mark.parametrize("change", ["level", "points"])
def test_a_copy_knows_if_its_statement_has_changed(change):
    level, points = cp.Parameter(value=0.0), Z.copy()

    def write(m):
        cost = m.squared_norm + hinge(m.margins) + cp.norm1(m.at(points))
        return ef.Program(minimize=cost, decision=lambda Z: m.at(Z) + level)

    solution = ef.solve(ef.Problem(write, X, Y, kernel=NARROW))
    before = copy.deepcopy(solution).decision_function(NEW)
    level.value = 5.0 * (change == "level")
    points += change == "points"
    assert np.array_equal(solution.decision_function(NEW), before)
    with pytest.raises(ef.InputError, match="is a copy"):
        copy.deepcopy(solution).predict(NEW)


def test_weights_of_scaled_columns_do_not_meet_raw_points():
    def write(m):
        cost = cp.norm1(m.theta) + hinge(m.margins)
        return ef.Program(minimize=cost, decision=lambda Z: Z @ m.theta / round(0 * Z.std() + 9))

    table = pd.DataFrame(X, columns=["a", "b"])
    assert ef.solve(ef.Problem(write, table, Y)).predict(table).shape == (30,)
    recipe = ef.Preprocessing.fit(table, standardize=True)
    with pytest.raises(ef.InputError, match="belong to the scaled columns"):
        ef.solve(ef.Problem(write, table, Y, preprocessing=recipe))
