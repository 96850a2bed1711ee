"""Duals with further points and functions, and with the author's names, read back and solved."""

import itertools
import re
import shutil
import subprocess

import cvxpy as cp
import numpy as np
import pytest

import expfam_cvx as ef
from expfam_cvx.course.derivation import narration
from expfam_cvx.report.mathematics import typeset
from tests import machines
from tests.course import printed
from tests.course.test_derivation import TARGETS, THREE, TWO, X, data_of
from tests.machines import NARROW, WIDE, hinge

Z = np.array([[1, 1], [2, 0.5], [3, 3], [0, 2.5]])
HINTS = np.array([[0.5], [2], [1], [0], [3], [1.5]])
COSTS = np.array([1, 3, 0.5, 2, 1, 4])
EXTRA = {"hints": HINTS, "cost": COSTS, "side": X[:, ::-1] ** 2, "town": list("abcabc")}


def posed_with(write, y=TWO, kernel=NARROW, **options):
    options = {"intercept": y is not None, "extra": EXTRA} | options
    return ef.Problem(write, X, y, kernel=kernel, **options)


def kernel_data(derivation, kernels):
    """Each function's kernel and features at every table, by the printed definitions."""
    problem = derivation.problem
    points = {name: v for name, v in derivation.constants.items() if re.match("z|x\\^", name)}
    data = {name: np.squeeze(v) for name, v in points.items()}
    for count, kernel in enumerate([problem.kernel, *kernels]):
        mark = f"^({count})" if count else ""
        rows = f"x{mark}" if f"x{mark}" in points else "x"
        width = (points | {"x": X})[rows].shape[1]
        tables = {name: v for name, v in (points | {"x": X}).items() if v.shape[1] == width}
        for (a, left), (b, right) in itertools.product(tables.items(), repeat=2):
            data[f"k{mark}({a}, {b})"] = np.squeeze(kernel(left, right))
        data[f"K{mark}"] = data[f"k{mark}({rows}, {rows})"]
        sizes, axes = np.linalg.eigh(kernel(np.vstack([*tables.values()])))
        ends = np.cumsum([len(each) for each in tables.values()])[:-1]
        for name, phi in zip(tables, np.split(axes * np.sqrt(sizes.clip(0)), ends), strict=True):
            data[f"φ{mark}({name})"] = np.squeeze(phi)
            if not count:
                joint = np.einsum("id,cr->icdr", phi, np.eye(3)).reshape(len(phi), 3, -1)
                data[f"φ({name}, c)"] = np.squeeze(joint)
    return data


def check(problem, kernels=(), notation=None, sizes=None):
    """The printed dual has the optimal value, and the multipliers that its last step says."""
    derivation = ef.derive_dual(problem, notation=notation)
    solution = ef.solve(problem)
    data, known = data_of(derivation)
    data |= kernel_data(derivation, kernels)
    if "e" in data:
        data["ψ"] = data["e"] @ data["φ(x, c)"]
    known |= dict.fromkeys("lnp", len(Z)) | (sizes or {})
    value, multipliers = printed.maximum(derivation.dual, data, known)
    assert value == pytest.approx(solution.value, rel=2e-6), derivation.dual
    if derivation.dual_in_numbers:
        found = printed.maximum(derivation.dual_in_numbers, {}, {})[0]
        assert found == pytest.approx(solution.value, rel=1e-4), derivation.dual_in_numbers
    compared = []
    for formula, entry in derivation.steps[-1].meanings.items():
        if printed.unknowns(formula, data | multipliers, known) or "stack holds" in entry:
            continue
        found = printed.evaluate(formula, data | multipliers)[0, ..., 0]
        for place in np.ndindex(found.shape):
            scope = dict(zip(printed.LETTERS, place, strict=True)) | {"solution": solution}
            assert found[place] == pytest.approx(eval(entry, scope), abs=2e-4), entry
        compared.append(formula)
    return derivation, solution, data | multipliers, compared


def program(m, loss, **constraints):
    return ef.Program(minimize=m.squared_norm / 2 + loss, subject_to=constraints)


def universum(m):
    return program(m, 2 * hinge(m.margins) + cp.sum(cp.pos(cp.abs(m.at(Z)) - 0.1)))


def svm_plus(m):
    slack = m.function(NARROW, m.extra["hints"], intercept=True)
    loss = slack.squared_norm / 2 + 2 * cp.sum(slack.f)
    return program(m, loss, alpha=cp.multiply(m.y, m.f) >= 1 - slack.f, beta=slack.f >= 0)


def two_kernels(m):
    g = m.function(WIDE)
    return ef.Program(
        minimize=cp.square(m.norm) / 2 + (g.norm / 2) ** 2 + hinge(cp.multiply(m.y, m.f + g.f)),
        decision=lambda Z: m.at(Z) + g.at(Z),
    )


def test_svm_plus_reads_as_in_vapnik_and_vashist():
    derivation, *_, compared = check(posed_with(svm_plus), [NARROW])
    assert derivation.dual == (
        "maximise Σ_i α_i − 1/2 Σ_ij α_i α_j y_i y_j K_ij "
        "− 1/2 Σ_ij (α_i + β_i − 2) (α_j + β_j − 2) K^(1)_ij "
        "subject to α_i ≥ 0, β_i ≥ 0, Σ_i α_i y_i = 0, Σ_i α_i + Σ_i β_i = 2m"
    )
    assert compared == ["α_i", "β_i"]
    assert derivation.names == {"α": "alpha", "β": "beta"}
    text = str(derivation)
    assert 'x^(1) is model.extra["hints"]' in text
    assert f"k^(1) is {NARROW!r}" in text
    assert "∂L/∂b^(1) = " in text


def test_the_squares_of_two_norms_give_a_sum_of_kernels():
    derivation, *_ = check(posed_with(two_kernels), [WIDE])
    twin = ef.Problem(ef.SoftMargin(1), X, TWO, kernel=NARROW + 2 * WIDE, intercept=True)
    assert derivation.dual_in_numbers == ef.derive_dual(twin).dual_in_numbers
    assert "− 1/2 Σ_ij α_i α_j y_i y_j K_ij − Σ_ij α_i α_j y_i y_j K^(1)_ij" in derivation.dual


@pytest.mark.parametrize("notation", ["textbook", "lecture"])
@pytest.mark.parametrize("kernel", [NARROW, ef.Linear(), ef.Polynomial(2, 0.1)], ids=repr)
def test_the_universum(kernel, notation):
    derivation, solution, values, _ = check(posed_with(universum, kernel=kernel), (), notation)
    if kernel is NARROW:  # it is definite, so the multipliers are unique
        assert all(term in derivation.dual for term in ("K_ij", "k(x_i, z_l)", "k(z_l, z_l')"))
        found = printed.evaluate(derivation.dual_alpha, values).ravel()
        assert found == pytest.approx(solution.dual_alpha, abs=1e-4)


def laplacian(m):
    f = cp.hstack([m.f, m.at(Z)])
    return program(m, hinge(m.margins) + cp.sum_squares(f[[0, 7, 3, 9]] - f[[6, 8, 2, 1]]))


def several_tables(m):
    steeper = m.at(Z + 0.5) - m.at(Z) >= 0.3
    return program(m, hinge(m.margins), steeper=steeper, pinned=m.at([[2, 1]]) == 0.7)


def point_by_point(m):
    limits = {f"cap {at}": m.at([z]) <= -0.2 for at, z in enumerate(np.vstack([Z, X[2:4]]))}
    return program(m, hinge(m.margins), **limits)


def at_the_rows(m):
    return program(m, hinge(cp.multiply(m.y, m.at(X))) + cp.sum_squares(m.f))


def shared_points(m):
    g = m.function(WIDE, intercept=True)
    loss = g.squared_norm + hinge(m.margins) + hinge(cp.multiply(m.y, g.f))
    return program(m, loss, agree=cp.abs(m.at(Z) - g.at(Z)) <= 0.05)


def rows_of_its_own(m):
    g = m.function(WIDE, Z[:, :1])
    return program(m, g.squared_norm + hinge(m.margins), above=g.f >= m.at(Z) + 1)


def one_budget(m):
    g = m.function(WIDE)
    loss = hinge(cp.multiply(m.y, m.f + g.f))
    budget = cp.square(m.norm) + g.squared_norm <= 1
    return ef.Program(minimize=loss, subject_to={"budget": budget})


def no_prior(m):
    g = m.function(ef.Linear())
    return program(m, cp.sum_squares(m.y - m.f - g.f) + cp.sum_squares(g.at(Z)))


def only_a_norm(m):
    return program(m, m.function(WIDE).squared_norm + hinge(m.margins))


def in_alpha(m):
    loss = cp.norm1(m.alpha) + 2 * hinge(m.margins)
    return ef.Program(minimize=loss, subject_to={"low": m.at(Z) <= 0.2})


def further_alpha(m):
    g = m.function(WIDE)
    return program(
        m, cp.sum_squares(g.alpha) + hinge(cp.multiply(m.y, m.f + g.f)), low=g.at(Z) <= 0
    )


def further_theta(m):
    g = m.function(ef.Linear())
    loss = cp.norm1(g.theta) / 9 + hinge(cp.multiply(m.y, m.f + g.f))
    return program(m, loss, high=g.at(Z) >= 0.1)


def density(m):
    return program(m, m.n_samples * cp.log_sum_exp(m.at(Z)) - cp.sum(m.f))


def monotone(m):
    return program(m, cp.sum_squares(m.targets - m.f), rising=cp.diff(m.at(Z)) >= 0.25)


def scores_at_points(m):
    return program(m, hinge(m.margins), quiet=m.at(Z[:2]) <= 0.1)


def scores_at_one_point(m):
    return program(m, hinge(m.margins) + cp.sum_squares(m.at(Z[:1]) - 1))


def classes_and_a_function(m):
    g = m.function(WIDE)
    return program(m, g.squared_norm + hinge(m.margins + g.f[:, None]) + cp.sum(g.f))


@pytest.mark.parametrize(
    ("write", "y", "kernels", "sizes", "named"),
    [
        (laplacian, TWO, [], {}, 0),
        (several_tables, TWO, [], {}, 2),
        (point_by_point, TWO, [], {"l": 6}, 0),
        (at_the_rows, TWO, [], {}, 0),
        (shared_points, TWO, [WIDE], {}, 1),
        (rows_of_its_own, TWO, [WIDE], {}, 1),
        (one_budget, TWO, [WIDE], {}, 1),
        (no_prior, TWO, [ef.Linear()], {}, 0),
        (only_a_norm, TWO, [WIDE], {}, 0),
        (in_alpha, TWO, [], {}, 1),
        (further_alpha, TWO, [WIDE], {}, 1),
        (further_theta, TWO, [ef.Linear()], {}, 1),
        (density, None, [], {}, 0),
        (monotone, TARGETS, [], {"α^rising": [3]}, 1),
        (scores_at_points, THREE, [], {"l": 2, "n": 2}, 1),
        (scores_at_one_point, THREE, [], {}, 0),
        (classes_and_a_function, THREE, [WIDE], {}, 0),
    ],
    ids=lambda each: getattr(each, "__name__", ""),
)
def test_points_and_functions(write, y, kernels, sizes, named, monkeypatch):
    monkeypatch.setattr(narration, "MOST_MULTIPLIERS", 20)
    *_, compared = check(posed_with(write, y), kernels, sizes=sizes)
    assert len(compared) == named


def test_a_loop_over_points_is_one_table():
    derivation = ef.derive_dual(posed_with(point_by_point))
    assert np.array_equal(derivation.constants["z"], np.vstack([Z, X[2:4]]))
    assert 'stack holds solution.multipliers["cap 0"], ["cap 1"]' in str(derivation)


@pytest.mark.parametrize("write", machines.MACHINES, ids=lambda each: each.__name__)
def test_every_machine_has_formulas_or_a_reason_and_a_dual_in_cvxpy(write):
    problem = machines.problem_of(write)
    derivation = ef.derive_dual(problem)
    has_cone = write in (machines.robust, machines.two_kernels, machines.idle_kernel)
    assert (derivation.dual is None) == has_cone
    assert ("a 2-norm is not quadratic" in " ".join(str(derivation).split())) == has_cone
    twin = machines.in_plain_cvxpy(write, machines.X, problem.y, NARROW, problem.intercept)
    found = derivation.numeric_dual().cvxpy_problem.solve(solver="CLARABEL")
    assert found == pytest.approx(twin.value, rel=1e-6)


def test_a_decision_changes_nothing():
    def undecided(m):
        return ef.Program(minimize=two_kernels(m).minimize)

    first, second = (ef.derive_dual(posed_with(write)) for write in (two_kernels, undecided))
    assert first.steps == second.steps


@pytest.mark.parametrize(
    "constraint",
    [
        lambda m: m.f[0] == 0.5,
        lambda m: 0.5 - m.f[0] == 0,
        lambda m: cp.Constant(0.5) == m.f[0],
        lambda m: m.f[:2] == m.f[2:4] + 1,
        lambda m: m.margins >= 0.8,
        lambda m: cp.abs(m.f) <= 0.3,
        lambda m: cp.max(m.f) <= 0.2,
        lambda m: cp.sum(cp.pos(1 - m.margins)) <= 1,
        lambda m: cp.maximum(m.f, m.squared_norm) <= 0.3,
        lambda m: m.f[0] * np.ones(3) >= 1,
        lambda m: cp.vstack([m.f, -m.f]) <= 0.3,
    ],
)
def test_a_multiplier_is_the_solutions_with_its_sign(constraint):
    problem = posed_with(lambda m: program(m, cp.sum_squares(m.y - m.f), limit=constraint(m)))
    derivation, solution, _, compared = check(problem, sizes={"l": 2})
    assert np.abs(solution.multipliers["limit"]).max() > 0.01
    assert len(compared) == 1
    assert set(derivation.names.values()) == {"limit"}


def named(constraint, variable="xi", column="cost"):
    def write(m):
        slack = cp.Variable(m.n_samples, name=variable)
        limits = {constraint: m.margins[:, 0] >= 1 - slack, "sign": slack >= 0}
        return program(m, m.extra[column] @ slack, **limits)

    return posed_with(write, extra={column: COSTS})


def test_the_authors_names():
    derivation, *_ = check(named("reach", "shortfall"))
    assert derivation.primal == (
        "minimise 1/2 ‖w‖² + Σ_i cost_i shortfall_i "
        "subject to y_i (w·φ(x_i) + b) ≥ 1 − shortfall_i, shortfall_i ≥ 0"
    )
    assert derivation.dual.endswith("0 ≤ α^reach_i ≤ cost_i, Σ_i α^reach_i y_i = 0")
    assert derivation.names == {
        "cost": "cost",
        "shortfall": "shortfall",
        "α^reach": "reach",
        "μ^sign": "sign",
    }
    assert derivation.steps[-1].meanings == {
        "shortfall_i": 'solution.variables["shortfall"][i]',
        "α^reach_i": 'solution.multipliers["reach"][i]',
        "μ^sign_i": 'solution.multipliers["sign"][i]',
    }
    for text in (ef.worked_solution(derivation, "latex"), derivation._repr_markdown_()):
        assert r"\alpha^{\text{reach}}_" in text
        assert r"\text{shortfall}" in text


@pytest.mark.parametrize(
    ("name", "multiplier", "array"),
    [
        ("mu", "μ", "μ"),
        ("alpha", "α", "α"),
        ("lam_star", "λ*", "λ*"),
        ("u", "u", "u"),
        ("w", "w*", "ξ"),
        ("y", "y*", "ξ"),
        ("K", "K*", "ξ"),
        ("max", 'α^"max"', "ξ"),
        ("lo", 'α^"lo"', '"lo"'),
        ("xi2", "α^xi2", "xi2"),
        ("upper bound", 'α^"upper bound"', '"upper bound"'),
        ("upper_bound", 'α^"upper_bound"', '"upper_bound"'),
        ("all for one", 'α^"all for one"', '"all for one"'),
        ("a subject to b", "α", "a"),
        ("größe", "α", "g"),
        (r"50% of $\x{", "α", "ξ"),
    ],
)
def test_any_name_stays_right(name, multiplier, array):
    assert check(named(name))[0].names[multiplier] == name
    assert check(named("reach", variable=name))[0].names[array] == name
    assert name in check(named("reach", column=name))[0].names.values()


def test_the_authors_letters_come_before_ours():
    def write(m):
        loss = cp.sum(cp.pos(1 - m.margins))
        return program(m, loss, alpha=m.f <= 0.5, xi=m.f >= -0.5)

    derivation, *_, compared = check(posed_with(write))
    assert compared == ["α_i", "ξ_i"]
    assert "α*_i" in derivation.dual_alpha


def test_constraints_that_look_alike_keep_their_names_and_a_loop_has_one():
    def write(m):
        limits = {name: m.f[at] <= -0.5 for at, name in enumerate(["north", "south", "west"])}
        limits |= {f"row {at}": m.f[at] <= -0.5 for at in (3, 4, 5)}
        return program(m, hinge(m.margins), **limits)

    _, solution, values, compared = check(posed_with(write), sizes={"l": 3})
    assert compared == ["α^north", "α^south", "α^west"]
    stacked = np.array([solution.multipliers[f"row {at}"] for at in (3, 4, 5)])
    assert values["α^row"] == pytest.approx(stacked, abs=1e-4)


def test_variables_are_found_under_their_keys():
    def write(m):
        level, table = cp.Variable(), cp.Variable((1, 6), name="table")
        parts = [cp.Variable(name=f"part{at}") for at in range(6)]
        misses = m.y - m.f - level - table[0] - cp.hstack(parts[::-1]) - m.rho
        prior = cp.sum_squares(table) + cp.sum_squares(cp.hstack(parts)) + m.rho**2
        return program(m, cp.sum_squares(misses) + prior + level**2)

    assert ef.derive_dual(posed_with(write)).steps[-1].meanings == {
        "τ": 'solution.variables["unnamed 1"]',
        "table_i": 'solution.variables["table"][0, i]',
        "part_i": 'stack[i], where stack holds solution.variables["part0"], ["part1"], ["part2"] '
        "and 3 more",
    }


def test_extra_arrays_are_known_in_products_and_transposed():
    def write(m):
        loss = (m.weights * m.extra["cost"]) @ cp.pos(1 - m.margins[:, 0])
        return program(m, loss, fair=m.extra["side"].T @ m.f == 1)

    derivation, *_ = check(posed_with(write, sample_weight=[1, 2, 1, 3, 1, 1]), sizes={"l": 2})
    assert set(derivation.constants) == {"cost", "side"}


def test_a_name_is_typeset_as_text_whatever_it_says():
    assert typeset('2 "max for 1e5"_i/2 + α^"a_b"_i ξ') == (
        r"2\,{\text{max for 1e5}}_{i}/2 + \alpha^{\text{a}\_\text{b}}_{i} \xi"
    )


@pytest.mark.skipif(not shutil.which("pdflatex") or not shutil.which("pdftotext"), reason="no TeX")
def test_names_and_marks_compile_and_stay_text(tmp_path):
    awkward = r"\input{x} 50% $<b>"
    problems = [named("upper_bound", "my slack", "free"), named(awkward), named("mu", awkward)]
    problems += [posed_with(write) for write in (svm_plus, several_tables, shared_points)]
    texts = [ef.worked_solution(ef.derive_dual(problem), "latex") for problem in problems]
    bodies = [text.split(r"\begin{document}")[1].split(r"\end{document}")[0] for text in texts]
    (tmp_path / "all.tex").write_text(texts[0].replace(bodies[0], "".join(bodies)), "utf-8")
    settings = {"cwd": tmp_path, "check": True, "capture_output": True}
    log = subprocess.run(["pdflatex", "-interaction=nonstopmode", "all"], **settings).stdout
    assert b"Overfull" not in log
    page = subprocess.run(["pdftotext", "all.pdf", "-"], **settings).stdout.decode()
    assert all(text in page for text in ("my slack", "steeper", awkward))
