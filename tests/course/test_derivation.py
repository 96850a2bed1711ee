"""The dual that is printed, read back and solved, has the primal's value."""

import json
import re
from dataclasses import dataclass

import cvxpy as cp
import numpy as np
import pytest
from typer.testing import CliRunner

import expfam_cvx as ef
from expfam_cvx.cli import app
from expfam_cvx.course.derivation import narration
from expfam_cvx.course.derivation.lettered_primal import in_numbers
from expfam_cvx.course.derivation.loops import rolled_up
from expfam_cvx.problem import posed
from tests.course import printed, statements

X = np.array([[0, 1], [1, 3], [3, 1], [2, 2], [4, 1], [1, 1.5]])
TWO, THREE = np.array([-1, -1, 1, 1, -1, 1]), np.array([0, 1, 2, 1, 0, 2])
TARGETS, WEIGHTS = np.array([1.0, 4, 0, 2, 0, 3]), np.array([1, 2, 1, 0.5, 1, 3])
SOFT = ef.Problem(ef.SoftMargin(2), X, TWO, intercept=True)


def data_of(derivation):
    """What each letter of a derivation means, by the definitions that it prints."""
    problem, is_textbook = derivation.problem, derivation.notation == "textbook"
    points, (m, k) = (
        problem.X[posed(problem).rows],
        (len(posed(problem).rows), posed(problem).layout.n_classes),
    )
    gram = posed(problem).base_kernel.gram(points, points)
    sizes, axes = np.linalg.eigh(gram)
    phi = axes * np.sqrt(sizes * (sizes > 1e-12))
    data = {
        "x": points,
        "φ(x)": phi,
        "K": gram,
        "s" if is_textbook else "w": posed(problem).weights,
    }
    if problem.objective.regression:
        data["y" if is_textbook else "t"] = problem.y[posed(problem).rows]
    elif problem.y is not None:
        own = np.searchsorted(problem.classes, problem.y[posed(problem).rows])
        code = problem.coding if isinstance(problem.coding, np.ndarray) else np.eye(k)
        e = np.array([[np.eye(k)[c] - np.eye(k)[r] for r in range(k) if r != c] for c in own])
        joint = np.einsum("id,cr->icdr", phi, code).reshape(m, k, -1)
        data |= {"y": 2 * own - 1, "e": e, "φ(x, c)": joint, "ψ": e @ joint}
        data |= {"e": e[:, 0], "ψ": data["ψ"][:, 0]} if k == 2 else {}
    if posed(problem).layout.is_flat:
        data.pop("e", None)
    for name, value in derivation.constants.items():
        data[name.removesuffix("²")] = np.sqrt(value) if name.endswith("²") else value
    sizes = {"ijl": m, "r": k - 1, "c": k, "kd": points.shape[1]}
    return data, {letter: size for letters, size in sizes.items() for letter in letters}


def check(problem, notation=None, **other_sizes):
    derivation, solution = ef.derive_dual(problem, notation=notation), ef.solve(problem)
    data, sizes = data_of(derivation)
    value, multipliers = printed.maximum(derivation.dual, data, sizes | other_sizes)
    assert value == pytest.approx(solution.value, rel=2e-6), derivation.dual
    if derivation.dual_in_numbers:
        precision = 1e-4 if "rounded" in derivation.steps[-1].text else 2e-6
        found = printed.maximum(derivation.dual_in_numbers, {}, {})[0]
        assert found == pytest.approx(solution.value, rel=precision), derivation.dual_in_numbers
    return derivation, solution, data | multipliers


def test_the_soft_margin_reads_as_in_a_textbook():
    derivation = ef.derive_dual(SOFT)
    assert derivation.primal == (
        "minimise 1/2 ‖w‖² + C Σ_i ξ_i subject to y_i (w·x_i + b) ≥ 1 − ξ_i, ξ_i ≥ 0"
    )
    assert derivation.dual == (
        "maximise Σ_i α_i − 1/2 Σ_ij α_i α_j y_i y_j x_i·x_j "
        "subject to 0 ≤ α_i ≤ C, Σ_i α_i y_i = 0"
    )
    text = str(derivation)
    assert "∂L/∂ξ_i = C − α_i − μ_i = 0" in text
    assert "α_i (y_i (w·x_i + b) + ξ_i − 1) = 0, μ_i ξ_i = 0" in text
    assert "$" not in text
    lecture = ef.derive_dual(SOFT, notation="lecture").dual
    assert lecture.startswith("maximise Σ_i a_i − 1/2 Σ_ij a_i a_j y_i y_j K_ij subject")


def test_numbers_by_hand_with_rows_as_the_caller_counts_them():
    problem = ef.Problem(
        ef.HardMargin(), [[1], [9], [3]], ["a", "a", "b"], intercept=True, sample_weight=[1, 0, 1]
    )
    assert ef.derive_dual(problem).dual_in_numbers == (
        "maximise α_1 + α_3 − 1/2 α_1² + 3 α_1 α_3 − 9/2 α_3² "
        "subject to α_1 ≥ 0, α_3 ≥ 0, α_1 − α_3 = 0"
    )
    assert "a_0 − a_2 = 0" in ef.derive_dual(problem, notation="lecture").dual_in_numbers


BUILT_IN = [
    *(
        (objective, y)
        for objective in (
            ef.HardMargin(),
            ef.SoftMargin(2),
            ef.Ranking(0.5),
            ef.NuMargin(0.4),
            ef.SquaredHinge(3),
            ef.MAP(2),
        )
        for y in (TWO, THREE)
    ),
    *((each, None) for each in (ef.OneClass(0.4), ef.Novelty(2, 3), ef.EnclosingBall(0.4))),
    *((each, TARGETS) for each in (ef.LeastSquares(2), ef.EpsilonTube(2, 0.25))),
    (statements.Quantile(), TARGETS),
]


@pytest.mark.parametrize(("objective", "y"), BUILT_IN, ids=lambda each: str(each)[:24])
def test_objectives_with_a_kernel_and_weights(objective, y):
    kernel = ef.RBF(0.3) + 0.1 * ef.Linear()
    options = {"kernel": kernel, "intercept": y is not None, "sample_weight": WEIGHTS}
    derivation, solution, values = check(ef.Problem(objective, X, y, **options))
    if y is not THREE:  # the kernel is definite, so the multipliers are unique
        found = printed.evaluate(derivation.dual_alpha, values).ravel()
        assert found == pytest.approx(solution.dual_alpha, abs=1e-4)


@pytest.mark.parametrize("y", [TWO, THREE])
def test_maximum_likelihood_has_maximum_entropy(y):
    points, labels = np.vstack([X, X[:4]]), np.r_[y, np.roll(y, 1)[:4]]
    derivation, *_ = check(ef.Problem(ef.MaxLikelihood(), points[:, :1], labels, intercept=True))
    assert "entropy" in str(derivation)


@pytest.mark.parametrize("y", [TWO, THREE], ids=["two", "three"])
@pytest.mark.parametrize("write", statements.ANY_CLASSES)
def test_a_students_classifier(write, y):
    check(ef.Problem(write, X, y, intercept=True), l=len(set(y)))


@pytest.mark.parametrize("write", statements.TWO_CLASSES)
def test_a_students_two_class_machine(write):
    check(ef.Problem(write, X, TWO), "lecture", l=3, n=3)


@pytest.mark.parametrize("write", statements.REGRESSIONS)
def test_a_students_regression(write):
    class Regression(ef.Objective):
        regression = True

        def primal(self, model):
            return write(model)

    check(ef.Problem(Regression(), X, TARGETS, intercept=True))


def test_the_representer_form_by_quad_form():
    def write(m):
        norm = cp.quad_form(m.alpha, cp.psd_wrap(X @ X.T))
        return ef.Program(minimize=norm / 2 + 2 * cp.sum(statements.hinge(m)))

    derivation = ef.derive_dual(SOFT.replace(objective=write))
    data, sizes = data_of(derivation)
    value = printed.maximum(derivation.dual, data, sizes | {"l": 2})[0]  # the rank of K
    assert value == pytest.approx(ef.solve(SOFT).value, rel=2e-6)


def test_a_statement_in_a_students_own_variables():
    def write(_):
        w, b, xi = cp.Variable(2, name="w"), cp.Variable(name="b"), cp.Variable(6)
        margins = cp.multiply(TWO, X @ w + b) >= 1 - xi
        cost = cp.sum_squares(w) / 2 + 2 * cp.sum(xi)
        return ef.Program(minimize=cost, subject_to=[margins, xi >= 0])

    derivation = ef.derive_dual(SOFT.replace(objective=write))
    assert derivation.dual == (
        "maximise Σ_i α_i − 1/2 Σ_k (Σ_i α_i y_i x_ik)² subject to 0 ≤ α_i ≤ 2, Σ_i α_i y_i = 0"
    )
    assert derivation.dual_in_numbers == ef.derive_dual(SOFT).dual_in_numbers


def test_a_ball_with_its_quadratic_constraint():
    derivation, *_ = check(ef.Problem(statements.ball, X))
    assert derivation.dual == (
        "maximise Σ_i α_i x_i·x_i − Σ_ij α_i α_j x_i·x_j subject to 0 ≤ α_i ≤ 0.4, Σ_i α_i = 1"
    )


def test_the_enclosing_ball_reads_as_in_tax_and_duin():
    derivation, *_ = check(ef.Problem(ef.EnclosingBall(0.4), X))
    assert derivation.primal == (
        "minimise R² + 1/(νm) Σ_i ξ_i subject to ‖x_i − c‖² ≤ R² + ξ_i, ξ_i ≥ 0"
    )
    assert derivation.dual == (
        "maximise Σ_i α_i x_i·x_i − Σ_ij α_i α_j x_i·x_j subject to 0 ≤ α_i ≤ 1/(νm), Σ_i α_i = 1"
    )
    assert not re.search(r"[ρθ]|\bw\b", str(derivation))


@pytest.mark.parametrize("notation", ["textbook", "lecture"])
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize("kernel", [ef.Linear(), ef.Polynomial(2, 0.1), ef.RBF(0.3)], ids=repr)
def test_the_balls_solution_meets_its_printed_conditions(kernel, weights, notation):
    problem = ef.Problem(ef.EnclosingBall(0.4), X, kernel=kernel, sample_weight=weights)
    derivation, solution, data = check(problem, notation)
    alpha = solution.dual_alpha
    letter = derivation.dual_alpha[0]
    phi = data["φ(x)"] if "φ" in derivation.primal else X
    squares = np.sum((phi - alpha @ phi) ** 2, axis=1)
    R = np.sqrt(solution.decision_function(X)[0] + squares[0])
    caps = problem.sample_weight / problem.sample_weight.sum() / 0.4
    slacks = np.maximum(squares - R**2, 0)
    point = data | {letter: alpha, "c": alpha @ phi, "R": R, "ξ": slacks, "μ": caps - alpha}
    goal = derivation.primal.removeprefix("minimise ").partition(" subject to ")[0]
    assert printed.evaluate(goal, point).item() == pytest.approx(solution.value)
    conditions = [step.formulas[0] for step in derivation.steps if step.section.startswith("KKT")]
    reader = printed.Reader(", ".join(conditions), lambda x, at: printed.spread(point[x], at))
    zero, positive = reader.gaps()
    assert (len(zero), len(positive)) == (5, 4)
    assert all(np.allclose(gap, 0) for gap in zero)
    assert all(gap.min() > -1e-9 for gap in positive)


def test_a_subclass_of_the_ball_is_derived_from_its_own_primal():
    class Hyperplane(ef.EnclosingBall):
        primal = ef.OneClass.primal

    twin = ef.derive_dual(ef.Problem(ef.OneClass(), X))
    assert ef.derive_dual(ef.Problem(Hyperplane(), X)).primal == twin.primal


@pytest.mark.parametrize(
    ("objective", "y", "weights", "bound", "where"),
    [
        (ef.OneClass(0.4), None, None, "1/(νm)", "m = 6"),
        (ef.OneClass(0.4), None, [2, 2, 0, 2, 2, 2], "1/(νm)", "m = 5"),
        (ef.EnclosingBall(0.4), None, WEIGHTS, "s_i/(νS)", "S = Σ_i s_i = 17/2"),
        (ef.NuMargin(0.4), THREE, None, "1/m", "m = 6"),
        (ef.NuMargin(0.4), TWO, [1, 2, 0.5, 0.5, 1, 1], "s_i/S", "S = Σ_i s_i = 6"),
    ],
)
def test_the_number_of_points_is_a_letter(objective, y, weights, bound, where):
    derivation, *_ = check(ef.Problem(objective, X, y, kernel=ef.RBF(1), sample_weight=weights))
    assert f"≤ {bound}," in derivation.dual
    assert where in derivation.steps[1].formulas


@pytest.mark.parametrize(
    ("loss", "bound"),
    [
        (lambda m: cp.mean(statements.hinge(m)), "1/m"),
        (lambda m: 3 * cp.sum(statements.hinge(m)) / m.weights.sum(), "3/m"),
        (lambda m: len(m.y) ** 2 * cp.sum(statements.hinge(m)) / 4, "m²/4"),
        (lambda m: sum(cp.pos(1 - each) for each in m.margins[:, 0]) / m.n_samples, "1/m"),
        (lambda m: cp.sum(statements.hinge(m)) / 6, "1/6"),
        (lambda m: cp.sum(statements.hinge(m)) / (2 * np.sum(m.y > 0)), "1/6"),
        (lambda m: cp.sum(statements.hinge(m)) / (m.n_samples - 3), "1/3"),
        (lambda m: cp.sum(cp.pos(1 - cp.multiply(TWO, m.f))) / 6, "1/6"),
    ],
)
def test_a_number_is_m_only_if_it_follows_the_number_of_points(loss, bound):
    derivation, *_ = check(SOFT.replace(objective=lambda m: statements.penalised(m, loss(m))))
    assert f"0 ≤ α_i ≤ {bound}," in derivation.dual


@pytest.mark.parametrize(
    "write", [statements.squared_hinge, statements.lp_machine, statements.lasso]
)
@pytest.mark.parametrize(
    ("y", "coding"), [(TWO, "per_class"), (THREE, [[1, 0], [0.5, 1], [-1, 0.25]])]
)
def test_codings(write, y, coding):
    check(
        ef.Problem(write, X, y, coding=coding, intercept=True), c=len(coding) if y is THREE else 2
    )


@pytest.mark.parametrize(
    "write", [statements.squared_hinge, statements.lp_machine, statements.lasso]
)
def test_joint_features_in_numbers(write):
    joint = ef.JointFeatures(lambda X, label: np.c_[X * (label - 0.5), X[:, :1] * label**2])
    problem = ef.Problem(write, X[:4], THREE[:4], kernel=joint)
    value = printed.maximum(ef.derive_dual(problem).dual_in_numbers, {}, {})[0]
    assert value == pytest.approx(ef.solve(problem).value, rel=2e-6)


@pytest.mark.parametrize(
    "objective", [ef.NuMargin(0.4), ef.MAP(2), statements.huber_hinge, statements.norm_ball]
)
def test_the_steps_between_are_true_at_any_point(objective):
    derivation = ef.derive_dual(ef.Problem(objective, X, TWO, intercept=True))
    (data, sizes), generator = data_of(derivation), np.random.default_rng(0)
    formulas = [formula for step in derivation.steps for formula in step.formulas]
    first, gathered = (formula[4:] for formula in formulas if formula.startswith("L = "))
    shapes = printed.unknowns(first, data, sizes) | {"w": [2]}
    point = data | {name: generator.uniform(0.1, 0.9, shape) for name, shape in shapes.items()}
    assert printed.evaluate(first, point) == pytest.approx(printed.evaluate(gathered, point))

    derivatives = re.findall(r"∂L/∂(\w)\S* = (.*?) = 0", "\n".join(formulas))
    assert len(derivatives) >= 3
    for name, derivative in derivatives:
        step = generator.normal(size=np.shape(point[name]))
        moved = printed.evaluate(first, point | {name: point[name] + 1e-20j * step})
        slope = printed.evaluate(derivative, point).ravel() @ step.ravel()
        assert moved.imag.item() * 1e20 == pytest.approx(slope)


def by_masks(formula):
    """With each label y_i and rival r as a sum over the classes, in which a mask picks it."""
    for label, mask in ("y_i", "own_ic"), ("r_i", "rival_ic"), ("r", "rival_irc"):
        formula = formula.replace(f"φ(x_i, {label})", f"(Σ_c {mask} φ(x_i, c))")
        formula = re.sub(rf"([wθb])_{{?{label}\b}}?", rf"(Σ_c {mask} \1_c)", formula)
    return formula


@pytest.mark.parametrize("notation", ["textbook", "lecture"])
@pytest.mark.parametrize("kernel", [ef.Linear(), ef.RBF(0.3)], ids=repr)
@pytest.mark.parametrize(
    ("y", "coding"), [(TWO, "per_class"), (THREE, None), (THREE, [[1, 0], [0.5, 1], [-1, 0.25]])]
)
def test_the_margin_of_several_classes_is_the_one_that_is_derived_from(y, coding, kernel, notation):
    options = {"coding": coding} if coding else {}
    problem = ef.Problem(ef.SoftMargin(2), X, y, kernel=kernel, intercept=True, **options)
    derivation, *_ = check(problem, notation)
    data, sizes = data_of(derivation)
    data |= {"own": (data["e"] > 0).reshape(6, -1, sizes["c"])[:, 0], "rival": data["e"] < 0}
    formulas = [formula for step in derivation.steps for formula in step.formulas]
    first, gathered = (by_masks(each[4:]) for each in formulas if each.startswith("L = "))
    shapes = printed.unknowns(gathered, data, sizes)
    vector = next(name for name in ("ψ", "φ(x)", "x") if name[0] in gathered)
    shapes["w" if notation == "textbook" else "θ"].append(data[vector].shape[-1])
    generator = np.random.default_rng(0)
    point = data | {name: generator.normal(size=shape) for name, shape in shapes.items()}
    assert printed.evaluate(first, point) == pytest.approx(printed.evaluate(gathered, point))


def test_several_classes_read_as_in_crammer_and_singer():
    labels = np.array(["cat", "dog", "50% $x$"])[THREE]
    derivation = ef.derive_dual(ef.Problem(ef.SoftMargin(2), X, labels, intercept=True))
    assert derivation.primal == (
        "minimise 1/2 Σ_c ‖w_c‖² + C Σ_i ξ_i "
        "subject to w_{y_i}·x_i + b_{y_i} − w_r·x_i − b_r ≥ 1 − ξ_i, ξ_i ≥ 0"
    )
    assert 'α_1,"A" + α_1,"dog" ≤ 2, α_2,"A" + α_2,"cat" ≤ 2' in derivation.dual_in_numbers
    assert derivation.steps[-1].meanings == {'"A"': "the label 50% $x$"}


@dataclass(frozen=True)
class Awkward(ef.Objective):
    """One parameter stays a letter. The others are used as only a number can be."""

    price: float = 2
    root: float = 4
    count: int = 2
    stretch: float = 3

    def primal(self, model):
        costs = (self.stretch * np.ones(6)) * np.arange(1, 7)  # in cvxpy, a matrix product
        loss = cp.multiply(costs, cp.pos(1 - model.margins[:, 0]))
        norm = sum(model.squared_norm for _ in range(self.count)) / np.sqrt(self.root)
        return ef.Program(minimize=norm + self.price * cp.sum(loss))


def test_a_parameter_is_a_letter_where_it_can_be():
    derivation, *_ = check(SOFT.replace(objective=Awkward()))
    assert derivation.names == {"p": "price"}
    assert list(derivation.constants) == ["p", "c"]


def test_the_derivation_follows_a_changed_statement():
    class Capped(ef.SoftMargin):
        def primal(self, model):
            program = super().primal(model)
            more = [*program.subject_to, model.f <= 0.5]
            return ef.Program(minimize=program.minimize, margin=program.margin, subject_to=more)

    assert "α*_i" in check(SOFT.replace(objective=Capped(2)))[0].dual


@pytest.mark.parametrize(
    ("extra", "reason"),
    [
        (lambda m: cp.norm(m.theta), "2-norm"),
        (lambda m: cp.sum(cp.power(statements.hinge(m), 3)), "power 3"),
        (lambda m: cp.pos(cp.sum(cp.exp(-m.margins)) - 3), "exponential inside"),
        (lambda m: cp.square(cp.sum_squares(m.margins)) / 99, "square inside"),
        (lambda m: cp.sum(cp.inv_pos(m.margins + 9)), "power -1"),
        (lambda m: cp.norm1(m.alpha), "both model.alpha and theta"),
        (lambda m: np.arange(6) @ cp.square(m.f), "weight of zero"),
    ],
)
def test_outside_the_class_it_says_why_and_gives_the_numeric_dual(extra, reason):
    def write(m):
        return statements.penalised(m, cp.sum(statements.hinge(m)) + extra(m))

    problem = SOFT.replace(objective=write)
    derivation, solution = ef.derive_dual(problem), ef.solve(problem)
    assert derivation.dual is None
    assert reason in derivation.reason
    assert reason in " ".join(str(derivation).split())
    assert reason in ef.worked_solution(solution)
    dual = derivation.numeric_dual().cvxpy_problem
    assert dual.solve(solver="CLARABEL") == pytest.approx(solution.value, rel=1e-6)


def test_a_slope_of_m_is_known_not_to_be_zero():
    def write(m):
        return statements.penalised(m, cp.sum(statements.hinge(m)) + m.n_samples * cp.Variable())

    assert "unbounded below" in ef.derive_dual(SOFT.replace(objective=write)).reason


def test_a_large_problem_has_letters_only():
    generator = np.random.default_rng(0)
    points, labels = generator.normal(size=(20_000, 3)), generator.integers(3, size=20_000)
    derivation = ef.derive_dual(ef.Problem(ef.SoftMargin(), points, labels, kernel=ef.RBF(1)))
    assert derivation.dual.endswith("subject to α_ir ≥ 0, Σ_r α_ir ≤ C")
    assert derivation.dual_in_numbers is None


def test_a_users_names_never_reach_a_formula():
    def write(m):
        slack = cp.Variable(m.shape, name=r"\input{x} $<b>", nonneg=True)
        return statements.penalised(m, cp.sum(slack), m.margins >= 1 - slack)

    derivation = ef.derive_dual(ef.Problem(write, X, np.where(TWO > 0, "$up$", "<i>")))
    assert list(derivation.names.values()) == ["$up$", "<i>", r"\input{x} $<b>"]
    for format in ("latex", "markdown"):
        text = ef.worked_solution(derivation, format)
        assert not any(markup in text for markup in (r"\input", "<b>", "<i>", "$up$"))


def test_bad_input():
    with pytest.raises(ef.InputError, match="Expected a Problem"):
        ef.derive_dual(ef.SoftMargin())
    with pytest.raises(ef.InputError, match='"textbook" or "lecture"'):
        ef.derive_dual(SOFT, notation="bishop")
    with pytest.raises(ef.InputError, match="convex"):
        ef.derive_dual(SOFT.replace(objective=lambda m: ef.Program(minimize=-m.squared_norm)))


def test_the_command(tmp_path):
    def run(*arguments):
        return CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)

    files = ["--latex", tmp_path / "a.tex", "--csv", tmp_path / "a.csv"]
    result = run("derive", "xor", "--objective", "hard-margin", "--notation", "lecture", *files)
    assert "maximise Σ_i a_i − 1/2 Σ_ij a_i a_j y_i y_j K_ij" in result.stdout
    assert r"\frac{\partial L}{\partial \theta }" in (tmp_path / "a.tex").read_text("utf-8")
    assert 'Lagrangian,"L = 1/2 ‖θ‖²' in (tmp_path / "a.csv").read_text("utf-8")
    found = json.loads(run("derive", "xor", "--C", "1/4", "--json").stdout)
    assert (found["constants"], found["notation"]) == ({"C": 0.25}, "textbook")
    assert "‖θ‖" in run("solve", "xor", "--kernel", "rbf", "--notation", "lecture").stdout


def by_constraints(m):
    xi, constraints = cp.Variable(m.n_samples, name="xi"), []
    for i in range(m.n_samples):
        constraints += [m.y[i] * m.f[i] >= 1 - xi[i], xi[i] >= 0]
    cost = m.squared_norm / 2 + sum(2 * xi[i] for i in range(m.n_samples))
    return ef.Program(minimize=cost, subject_to=constraints)


def by_terms(m):
    hinges = [cp.pos(1 - m.margins[i]) for i in range(m.n_samples)]
    return ef.Program(minimize=m.squared_norm / 2 + 2 * cp.sum(hinges))


def by_points(m):
    b = cp.Variable(name="b")
    hinges = (cp.pos(1 - label * (m.theta @ x + b)) for x, label in zip(X, TWO, strict=True))
    return ef.Program(minimize=sum(hinges) * 2 + cp.sum_squares(m.theta) / 2)


@pytest.mark.parametrize("write", [by_constraints, by_terms])
@pytest.mark.parametrize("copies", [1, 20])
def test_a_loop_over_the_rows_reads_as_the_textbooks_index(write, copies):
    problem = ef.Problem(write, np.tile(X, (copies, 1)), np.tile(TWO, copies), intercept=True)
    assert ef.derive_dual(problem).dual == ef.derive_dual(SOFT).dual.replace("C", "2")


def test_a_loop_over_the_points_with_an_intercept_of_ones_own():
    derivation = ef.derive_dual(ef.Problem(by_points, X, TWO))
    assert derivation.dual_in_numbers == ef.derive_dual(SOFT).dual_in_numbers
    assert "∂L/∂b = −Σ_i α_i y_i = 0" in str(derivation)


LOOPS = [
    lambda m: sum((i + 1) * cp.square(1 - m.margins[i, 0]) for i in (5, 3, 3, 0)),
    lambda m: sum(cp.pos(1 - m.margins[i, 0]) ** (1 + i % 2) for i in range(6)),
    lambda m: sum(cp.huber(1 - m.margins[i, 0], 0.1 + i % 2) for i in range(6)),
    lambda m: sum(cp.abs(m.f[0] - 1) + cp.square(m.f[i] - i) / 2 + 1 for i in range(6)),
    lambda m: sum(cp.logistic(-m.f[i] if TWO[i] > 0 else m.f[i]) for i in range(6)),
    lambda m: sum([cp.pos(1 - m.f[0])] * 3) + sum([cp.square(m.f[1])] * 3),
]


@pytest.mark.parametrize("loss", LOOPS, ids=range(len(LOOPS)))
def test_rolling_up_a_loop_changes_no_value(loss):
    def write(m):
        return ef.Program(minimize=m.squared_norm / 2 + loss(m))

    stated = in_numbers(SOFT.replace(objective=write))
    rolled, generator = rolled_up(stated.program, (), {}).minimize, np.random.default_rng(0)
    for variable in stated.problem.variables():
        variable.value = generator.normal(size=variable.shape)
    assert rolled.value == pytest.approx(stated.program.minimize.value)
    derivation = ef.derive_dual(SOFT.replace(objective=write))
    if derivation.dual_in_numbers:
        found = printed.maximum(derivation.dual_in_numbers, {}, {})[0]
        assert found == pytest.approx(ef.solve(derivation.problem).value, rel=1e-4)
    assert derivation.dual


def test_the_advice_for_a_plain_cvxpy_problem_works():
    w, b = cp.Variable(2), cp.Variable()
    hinge = cp.sum(cp.pos(1 - cp.multiply(TWO, X @ w + b)))
    p = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + 2 * hinge))
    with pytest.raises(ef.InputError, match=r"minimize=p\.objective\.expr"):
        ef.derive_dual(p)
    advised = ef.Problem(
        lambda model: ef.Program(minimize=p.objective.expr, subject_to=p.constraints), X, TWO
    )
    assert ef.derive_dual(advised).dual_in_numbers == ef.derive_dual(SOFT).dual_in_numbers


def test_the_inner_product_is_written_in_one_way():
    ball = ef.Problem(statements.ball, X)
    assert "K_" not in str(ef.derive_dual(ball))
    assert "x_i·" not in str(ef.derive_dual(ball.replace(kernel=ef.Polynomial(2))))


def test_a_subset_is_named_by_its_rows_as_the_caller_counts_them():
    def write(m):
        hinges = (cp.sum(cp.pos(1 - m.margins[m.y == side])) for side in (1, -1))
        return ef.Program(minimize=m.squared_norm / 2 + 2 * next(hinges) + next(hinges))

    points, labels = np.arange(14).reshape(7, 2) ** 2, [1, -1, 1, -1, -1, 1, 1]
    problem = ef.Problem(write, points, labels, sample_weight=[0, 1, 1, 1, 1, 1, 1])
    text = " ".join(str(ef.derive_dual(problem)).split())
    assert "A picks the points 3, 6, 7," in text
    assert "B picks the points 2, 4, 5," in text
    assert "A = " not in text


def with_hinge(extra):
    return lambda m: statements.penalised(m, 2 * cp.sum(statements.hinge(m)) + extra(m))


def check_numbers(problem):
    derivation = ef.derive_dual(problem)
    found = printed.maximum(derivation.dual_in_numbers, {}, {})[0]
    assert found == pytest.approx(ef.solve(problem).value, rel=1e-4)
    return derivation


@pytest.mark.parametrize(
    "loss",
    [
        *(lambda m, k=k: cp.sum_largest(statements.hinge(m), k) for k in (6, 6.5, 50)),
        lambda m: cp.sum(cp.sum_largest(statements.hinge(m), 3, axis=1)),
        lambda m: -cp.sum_smallest(-statements.hinge(m), 7),
    ],
)
def test_the_largest_of_too_few_entries_are_all_of_them(loss):
    problem = SOFT.replace(objective=lambda m: statements.penalised(m, 2 * loss(m)))
    assert ef.derive_dual(problem).dual == ef.derive_dual(SOFT).dual.replace("C", "2")


@pytest.mark.parametrize("k", [0.5, 2.5, 5.5])
def test_a_fraction_of_the_largest_entries(k):
    def write(m):
        return statements.penalised(m, 2 * cp.sum_largest(statements.hinge(m), k))

    check(ef.Problem(write, X, TWO))


NONE = np.zeros(6, dtype=bool)


@pytest.mark.parametrize(
    "write",
    [
        with_hinge(lambda m: cp.sum(cp.pos(1 - m.margins[NONE]))),
        with_hinge(lambda m: TARGETS[NONE] @ m.f[NONE] + cp.sum_squares(m.f[3:3])),
        with_hinge(lambda m: cp.sum_largest(m.f[NONE], 2) + cp.sum(cp.logistic(m.f[NONE]))),
        lambda m: statements.penalised(m, 2 * cp.sum(statements.hinge(m)), m.margins[NONE] >= 1),
        with_hinge(lambda m: cp.sum(cp.hstack([m.f[NONE], np.zeros(2)]))),
    ],
)
def test_an_empty_selection_adds_nothing(write):
    dual = ef.derive_dual(SOFT.replace(objective=write)).dual
    assert dual == ef.derive_dual(SOFT).dual.replace("C", "2")


TENTHS = np.array([0.1, 0.2, 0.3, 0.3, 0.2, 0.1])
PATH = np.array([[1, -1, 0], [-1, 2, -1], [0, -1, 1]])


@pytest.mark.parametrize(
    "extra",
    [
        lambda m: cp.abs((TENTHS - TENTHS.mean()) @ m.f),
        lambda m: cp.quad_form(m.f, np.eye(6) - 1 / 6),
        lambda m: cp.quad_form(m.f[:3], PATH),
    ],
)
def test_what_cancels_leaves_no_dust(extra):
    """Each term is the same for f + b, so it adds nothing to the balance."""
    derivation = check_numbers(SOFT.replace(objective=with_hinge(extra)))
    assert ", Σ_i α_i y_i = 0" in derivation.dual
    assert not re.search(r"\de-\d", str(derivation))


def test_a_tiny_number_that_was_typed_is_kept():
    costs = np.array([1, 1, 1, 1, 1, 1e-20])
    write = with_hinge(lambda m: costs @ cp.abs(m.f))
    assert "1e-20" in str(ef.derive_dual(SOFT.replace(objective=write)))


def test_rounding_makes_no_new_constraint_of_an_equation_that_the_others_imply():
    spread = np.eye(4) - 1 / 4 + np.diag([0, 0.3, 0.7, 0])
    write = with_hinge(lambda m: cp.quad_form(m.margins[:, 0], spread))
    check_numbers(ef.Problem(write, X[:4], THREE[:4], intercept=True))


def a_slack_for_each_row(m):
    xi = [cp.Variable(name=f"xi{i}", nonneg=True) for i in range(m.n_samples)]
    limits = [m.margins[i] >= 1 - slack for i, slack in enumerate(xi)]
    return statements.penalised(m, 2 * cp.sum(cp.hstack(xi)), *limits)


def a_maximum_for_each_row(m):
    worst = (cp.max(cp.pos(1 - m.margins[i])) for i in range(m.n_samples))
    return statements.penalised(m, 2 * sum(worst))


@pytest.mark.parametrize("y", [TWO, THREE], ids=["two", "three"])
@pytest.mark.parametrize("write", [a_slack_for_each_row, a_maximum_for_each_row])
def test_a_loop_of_variables_or_of_vectors_reads_as_the_textbooks_index(write, y):
    problem = ef.Problem(ef.SoftMargin(2), np.tile(X, (5, 1)), np.tile(y, 5), intercept=True)
    textbook = ef.derive_dual(problem).dual.replace("C", "2")
    assert ef.derive_dual(problem.replace(objective=write)).dual == textbook


def states(m):
    s = [cp.Variable() for _ in range(m.n_samples)]
    steps = [s[i + 1] == s[i] / 2 + m.margins[i, 0] for i in range(m.n_samples - 1)]
    return statements.penalised(m, sum(cp.square(each - 1) for each in s), s[0] == 0, *steps)


def prefixes(m):
    limits = [cp.sum(m.margins[: i + 1]) >= i - 4 for i in range(m.n_samples)]
    return statements.penalised(m, cp.sum_squares(m.margins + 1), *limits)


def windows(m):
    f = m.margins[:, 0]
    bends = (cp.square(np.array([1, -2, 1]) @ f[i : i + 3] - 1) for i in range(m.n_samples - 2))
    return statements.penalised(m, sum(bends))


def neighbours(m):
    gaps = (m.margins[i] - m.margins[i + 1] for i in range(m.n_samples - 1))
    return statements.penalised(m, sum(cp.sum_squares(gap - 1) for gap in gaps))


@pytest.mark.parametrize("y", [TWO, THREE], ids=["two", "three"])
@pytest.mark.parametrize("write", [states, prefixes, windows, neighbours])
def test_a_chain_has_as_many_letters_at_any_length(write, y, monkeypatch):
    monkeypatch.setattr(narration, "MOST_MULTIPLIERS", 20)
    short = check_numbers(ef.Problem(write, X, y))
    long = ef.derive_dual(ef.Problem(write, np.tile(X, (5, 1)), np.tile(y, 5)))
    assert len(long.constants) == len(short.constants)


def test_a_recursion_that_no_index_can_write_has_numbered_letters(monkeypatch):
    def queue(m):
        backlog = total = 0
        for margin in m.margins[:, 0]:
            backlog = cp.pos(backlog / 2 + 1 - margin)
            total = total + backlog
        return statements.penalised(m, total)

    monkeypatch.setattr(narration, "MOST_MULTIPLIERS", 24)
    derivation = check_numbers(ef.Problem(queue, X, TWO))
    assert "^{(2)}" in ef.worked_solution(derivation, "latex")
