"""`Problem(classes=)`, against hand arithmetic and plain cvxpy."""

import json
import pickle
import zipfile
from fractions import Fraction

import cvxpy as cp
import numpy as np
import pytest
import sympy
from typer.testing import CliRunner

import expfam_cvx as ef
from expfam_cvx.cli import app

ONE = ef.Problem(ef.SoftMargin(1), [[1, 2]], [1], classes=[1, -1])
THREE = ef.Problem(ef.SoftMargin(1), [[-1], [1], [3]], ["b", "c", "c"], classes={"a", "b", "c"})
HINGES = [ef.HardMargin(), ef.SoftMargin(3), ef.Ranking(0.7), ef.SquaredHinge(2)]
any_theta = pytest.mark.filterwarnings("ignore:The optimal weights are 0")


def test_one_example_through_the_origin():
    assert list(ONE.classes) == [-1, 1]
    assert list(ef.exact(ONE).theta) == [Fraction(1, 5), Fraction(2, 5)]
    assert list(ef.exact(ONE.replace(y=[-1])).theta) == [Fraction(-1, 5), Fraction(-2, 5)]
    assert list(ef.solve(ONE).predict([[1, 0], [-1, 0]])) == [1, -1]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"classes": None}, r"one class \(1\).*classes="),
        ({"classes": [0, 2]}, "y has the label 1, which classes="),
        ({"y": [5]}, "y has the label 5, which classes="),
        ({"classes": [1, -1, 1.0]}, "has 1.0 more than once"),
        ({"classes": [1]}, "two or more labels"),
        ({"classes": 2}, "two or more labels"),
        ({"classes": "ab"}, "two or more labels"),
        ({"classes": np.array(2)}, "two or more labels"),
        ({"classes": ["-1", "1"]}, "holds text .* but y holds numbers"),
        ({"classes": [False, True]}, "holds truth values .* but y holds numbers"),
        ({"classes": [1, "a"]}, "classes mixes text and numbers"),
        ({"classes": [1, 0.5]}, "classes looks continuous"),
        ({"classes": [1, None]}, "classes has no usable label"),
        ({"classes": [0, 1], "objective": ef.LeastSquares()}, "takes no classes"),
        ({"classes": [0, 1], "objective": ef.OneClass(), "y": None}, "takes no classes"),
    ],
)
def test_bad_classes_are_named(changes, message):
    with pytest.raises(ef.InputError, match=message):
        ONE.replace(**changes)


def test_stated_classes_stay():
    twins = [
        pickle.loads(pickle.dumps(THREE)).replace(intercept=True),
        THREE.replace(objective=ef.MAP()).replace(sample_weight=[1, 0, 0]),
        THREE.replace(y=["a", "a", "b"]),
    ]
    assert all(list(twin.classes) == ["a", "b", "c"] for twin in twins)
    assert list(THREE.replace(classes=None).replace(y=[4, 4, 5]).classes) == [4, 5]
    assert ONE.replace(objective=ef.LeastSquares()).classes is None
    assert ONE.replace(objective=ef.OneClass(), y=None).classes is None


@pytest.mark.parametrize(
    ("problem", "with_data", "version"),
    [(ONE, False, 3), (THREE, True, 5), (THREE.replace(classes=["b", "c"]), True, 1)],
)
def test_model_files_keep_them(tmp_path, problem, with_data, version):
    solution = ef.solve(problem)
    ef.save(solution, tmp_path / "model", with_data=with_data)
    with zipfile.ZipFile(tmp_path / "model") as file:
        assert json.loads(file.read("model.json"))["version"] == version
    model = ef.load(tmp_path / "model")
    assert np.array_equal(model.decision_function(problem.X), solution.decision_function(problem.X))
    kept = model.problem.replace(sample_weight=[0, 1, 1]) if with_data else model
    assert list(kept.classes) == list(problem.classes)


def test_a_fit_without_a_class_s_only_point_still_scores_it():
    # Without x = -1, w is 1, from x = 1. Without x = 1 it is 1 too, and x = 3 changes nothing.
    problem = THREE.replace(classes=["b", "c"])
    found = ef.sparsity(ef.solve(problem), leave_one_out=True)
    assert found.leave_one_out_margins == pytest.approx([1, 1, 3])
    for groups in (None, [0, 1, 2]):
        assert ef.cross_validate(problem, folds=3, groups=groups).margins[0] == pytest.approx(
            [1, 1, 3]
        )
    assert ef.sparsity(ef.solve(ONE), leave_one_out=True).leave_one_out_error == 1


def test_one_example_along_c():
    """Its multiplier is min(C, 1/5)."""
    C = sympy.Symbol("C")
    formulas = ef.parametric(ONE, C, between=(0, 1), C=C)
    assert [piece.dual_alpha[0] for piece in formulas.pieces] == [C, sympy.Rational(1, 5)]
    path = ef.regularization_path(ONE, C=[0.1, 1], breakpoints=True)
    assert [bend.value for bend in path.breakpoints] == pytest.approx([0.2])


@any_theta
@pytest.mark.parametrize("objective", HINGES, ids=repr)
@pytest.mark.parametrize(("classes", "b"), [([0, 1], 1), ([1, 2], -1), ([0, 1, 2], [-1, 2, -1])])
def test_an_intercept_alone_fits_one_class(objective, classes, b):
    problem = ef.Problem(objective, [[1, 2], [0.3, -1]], [1, 1], classes=classes, intercept=True)
    with pytest.warns(ef.ExpfamWarning, match="the data are of one class"):
        solution = ef.solve(problem)
    for answer in (solution, ef.exact(problem).to_solution()):
        assert answer.certificate.status == "certified"
        assert not answer.theta.any()
        assert not answer.dual_alpha.any()
        assert answer.intercept == pytest.approx(np.divide(b, np.size(b)))
    assert ef.verify(problem, theta=solution.theta, intercept=2 * solution.intercept)
    assert not ef.verify(problem, theta=solution.theta, intercept=solution.intercept / 2)


@pytest.mark.parametrize(
    "problem",
    [
        ONE.replace(objective=ef.NuMargin()),
        ONE.replace(objective=ef.MAP()),
        THREE.replace(objective=ef.MAP(), kernel=ef.RBF(1)),
        THREE.replace(objective=ef.MaxLikelihood(), y=["b", "c", "b"]),
    ],
    ids=repr,
)
def test_an_intercept_runs_away_from_an_absent_class(problem):
    for attempt in (ef.solve, lambda problem: ef.exact(problem, digits=10)):
        with pytest.raises(ef.NoOptimumError, match=r"no point has the label (a|-1)") as caught:
            attempt(problem.replace(intercept=True))
        ray = np.atleast_1d(caught.value.intercept)
        assert not caught.value.direction.any()
        assert ray[-1] > 0


def test_a_likelihood_of_one_s_own_has_no_optimum_either():
    def logistic(model):
        return ef.Program(minimize=model.squared_norm / 2 + cp.sum(cp.logistic(-model.margins)))

    with pytest.raises(ef.NoOptimumError, match="No point has the label a"):
        ef.solve(THREE.replace(objective=logistic, intercept=True))


@pytest.mark.parametrize("problem", [ONE, THREE], ids=repr)
def test_a_statement_counts_the_absent_classes(problem):
    def by_scores(model):
        is_own = np.eye(model.scores.shape[1])[model.labels]
        own = cp.sum(cp.multiply(is_own, model.scores), axis=1)
        slacks = cp.max(model.scores + 1 - is_own, axis=1) - own
        return ef.Program(minimize=model.squared_norm / 2 + cp.sum(slacks))

    assert ef.exact(problem.replace(objective=by_scores)).value == ef.exact(problem).value


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("problem", [ONE, THREE], ids=repr)
def test_the_identities_hold_or_do_not_apply(problem, intercept):
    found = ef.identities(problem.X, problem.y, classes=problem.classes, intercept=intercept)
    assert found.hold
    assert "a point of each class" in found["chain = softmax"].reason


def test_the_explorer_does_not_drop_a_class():
    with pytest.raises(ef.InputError, match="no point has the label a"):
        ef.explore(THREE)


@pytest.mark.parametrize(("label", "classes"), [("1", "+1,-1"), ("yes", "yes, no")])
def test_the_command_takes_them(tmp_path, label, classes):
    (tmp_path / "one.csv").write_text(f"x1,x2,label\n1,2,{label}\n")
    command = ["solve", str(tmp_path / "one.csv"), "--json"]
    assert "--classes" in CliRunner().invoke(app, command).stderr
    answer = json.loads(CliRunner().invoke(app, [*command, "--classes", classes]).stdout)
    assert answer["theta"] == pytest.approx([0.2, 0.4])


def in_plain_cvxpy(objective, X, y, k, intercept):
    """The optimal value, which is infinite if there is no optimum."""
    theta = cp.Variable((X.shape[1], k if k > 2 else 1))
    scores = X @ theta @ (np.eye(k) if k > 2 else np.array([[-0.5, 0.5]]))
    if intercept:
        scores += np.ones((len(X), 1)) @ cp.Variable((1, k))
    rivals = [np.delete(np.arange(k), own) for own in y]
    M = cp.vstack([scores[i, own] - scores[i, rivals[i]] for i, own in enumerate(y)])
    rho = cp.Variable(nonneg=True)
    loss = {
        "HardMargin": lambda: 0,
        "SoftMargin": lambda: objective.C * cp.sum(cp.max(cp.pos(1 - M), axis=1)),
        "Ranking": lambda: objective.C * cp.sum(cp.pos(1 - M)),
        "SquaredHinge": lambda: objective.C * cp.sum_squares(cp.pos(1 - M)),
        "NuMargin": lambda: cp.mean(cp.max(cp.pos(rho - M), axis=1)) - objective.nu * rho,
    }[type(objective).__name__]()
    constraints = [M >= 1] if objective == ef.HardMargin() else []
    return cp.Problem(cp.Minimize(cp.sum_squares(theta) / 2 + loss), constraints).solve("CLARABEL")


@any_theta
@pytest.mark.parametrize("seed", range(40))
def test_small_problems_against_exact_and_plain_cvxpy(seed):
    rng = np.random.default_rng(seed)
    objective = [*HINGES, ef.NuMargin(0.5)][seed % 5]
    intercept = seed % 4 > 0
    k = int(rng.integers(2, 5))
    X = rng.integers(-3, 4, (rng.integers(1, 7), 2))
    y = rng.choice(rng.permutation(k)[: min(k - 1, 2)], len(X))
    problem = ef.Problem(objective, X, y, classes=range(k), intercept=intercept)
    value = in_plain_cvxpy(objective, X, y, k, intercept)
    if np.isinf(value):
        for attempt in (ef.solve, ef.exact):
            with pytest.raises(ef.NotSeparableError if value > 0 else ef.NoOptimumError):
                attempt(problem)
        return
    answer = ef.exact(problem).to_solution()
    assert answer.value == pytest.approx(value, abs=1e-6)  # Clarabel's own accuracy
    for solver in (None, "native", "ECOS"):
        solution = ef.solve(problem, solver=solver)
        assert solution.certificate.status == "certified"
        assert solution.theta == pytest.approx(answer.theta, abs=1e-9)
        assert solution.intercept == pytest.approx(answer.intercept, abs=1e-9)
        if intercept and k > 2:
            assert not np.delete(solution.dual_alpha, y, axis=1).any()


def test_without_an_intercept_an_absent_class_limits_rho():
    """No multiplier is bound, so no margin is below rho."""
    problem = ef.Problem(ef.NuMargin(0.5), [[1, 1], [0, -1], [-2, 1]], [0, 2, 0], classes=[0, 1, 2])
    answer = ef.exact(problem)
    assert answer.rho == min(answer.margins[answer.margins != 0]) == 0.25
