"""The working is read back from the page, solved by SymPy, and held against `exact`."""

import itertools
import re
from collections import Counter
from dataclasses import replace
from fractions import Fraction
from functools import partial

import cvxpy as cp
import numpy as np
import pytest
import sympy
from scipy.optimize import linprog

import expfam_cvx as ef
from expfam_cvx.report.document import Heading, Math, Paragraph, Table
from expfam_cvx.report.worked import worked_blocks
from expfam_cvx.solvers.exact.ranges import exact_ends

pytestmark = pytest.mark.filterwarnings("ignore:The optimal weights are 0")

SQUARE = [[0, 0], [4, 0], [0, 2], [1, 1]]
SIGNS = [1, -1, -1, 1]
NAME = r'\(R² − ‖c‖²\)|R² − ‖c‖²|R²|[αbξ][⁺⁻]?_[\w,"]*[\w"]|[bρ]'
RELATION = re.compile(" ([=≤≥<]) ")
HOLDS = {"=": sympy.Eq, "≤": sympy.Le, "≥": sympy.Ge, "<": sympy.Lt}


def sections(result, notation=None):
    found = {}
    for block in worked_blocks(result, notation):
        if isinstance(block, Heading):
            found[block.text] = blocks = []
        else:
            blocks.append(block)
    return found


def texts(blocks, kind=Math | Paragraph):
    return [block.text for block in blocks if isinstance(block, kind)]


def after(blocks, start):
    """The formulas that follow the sentence that starts so."""
    rest = itertools.dropwhile(
        lambda block: not re.match(start, getattr(block, "text", "")), blocks
    )
    return texts(itertools.takewhile(lambda each: isinstance(each, Math), list(rest)[1:]))


def parsed(text):
    """A sum as SymPy has it. Vectors are matrices."""
    names = []

    def held(match):
        names.append(sympy.Symbol(match[0].strip("()")))
        return f"names[{len(names) - 1}]"

    text = re.sub(NAME, held, text).replace("−", "-").replace("·", "*").replace("²", "**2")
    text = re.sub(r"(?<=\d) (?=[n(])", "*", text)
    text = re.sub(r"(?<![\[\d])\d+", r"sympy.Integer(\g<0>)", text)
    return eval(text, {"sympy": sympy, "names": names})


def relations(text):
    """Those of a chain such as a = b = c, or of several with commas between them."""
    found = []
    for chain in re.split(", | ⇒ ", text.split(" for ")[0]):
        parts = RELATION.split(chain)
        sides = list(map(parsed, parts[::2]))
        found += zip(sides, parts[1::2], sides[1:], strict=False)
    return found


def holds(relation, values):
    left, sign, right = relation
    return HOLDS[sign](left.subs(values), right.subs(values)) is sympy.true


def in_numbers(problem, text):
    """With the problem's own numbers for the letters of its upper bounds."""
    weights = [Fraction(each) for each in problem.sample_weight]
    numbers = {f"s_{at}": weight for at, weight in enumerate(weights, 1)}
    numbers |= {"S": sum(weights), "m": np.count_nonzero(weights)}
    for letter, name in (("C", "C"), ("ν", "nu")):
        numbers[letter] = Fraction(str(getattr(problem.objective, name, 0)))
    text = re.sub(r"s_\d+|[SmCν]", lambda found: f"({numbers[found[0]]})", text)
    return re.sub(r"\) ?\(", ")·(", text)


def is_ball(problem):
    return isinstance(problem.objective, ef.EnclosingBall)


def values_of(answer):
    """Every unknown by the name that a page gives it, from the answer's public numbers."""
    problem = answer.problem
    values = {"ρ": answer.rho or 0}
    if answer.dual_alpha.ndim == 1:
        values["b"] = answer.intercept
        for number, alpha in enumerate(answer.dual_alpha, 1):
            values[f"α_{number}"] = alpha
            values[f"α⁺_{number}"] = max(alpha, 0)
            values[f"α⁻_{number}"] = max(-alpha, 0)
    else:
        for (row, at), alpha in np.ndenumerate(answer.dual_alpha):
            values[f'α_{row + 1},"{problem.classes[at]}"'] = alpha
            values[f'b_"{problem.classes[at]}"'] = answer.intercept[at]
            values[f"ξ_{row + 1}"] = np.max(answer.slacks[row])
    if is_ball(problem):
        values["R²"] = answer.radius**2
        values["R² − ‖c‖²"] = answer.radius**2 - answer.norm**2
    return {sympy.Symbol(name): sympy.sympify(value) for name, value in values.items()}


def check_system(answer, blocks):
    """What kind of system it is."""
    values = values_of(answer)
    words = " ".join(texts(blocks, Paragraph))
    equations = [each for text in after(blocks, "In numbers") for each in relations(text)]
    assert all(holds(each, values) for each in equations)
    gaps = [left - right for left, _, right in equations]
    unknowns = sorted({name for gap in gaps for name in gap.free_symbols}, key=str)
    solved = dict(zip(unknowns, *sympy.linsolve(gaps, unknowns), strict=True)) if unknowns else {}
    loose = {name for name, value in solved.items() if value.free_symbols}
    assert all(solved[name] == values[name] for name in solved.keys() - loose)

    for start in ("This system", "These equations", "Any values"):
        assert all(holds(each, values) for text in after(blocks, start) for each in relations(text))
    if "has one solution" in words:
        [stated] = after(blocks, "This system")
        assert {name: value for name, _, value in relations(stated)} == solved
    if any(str(name).startswith("α") for name in loose):
        assert "one solution of many" in words
    if "one solution of many" in words:
        assert not ef.sparsity(ef.solve(answer.problem)).unique
        return "singular"
    return "regular" if "has one solution" in words else "open"


def check_limits(answer, blocks):
    """The inequalities that are printed leave the thresholds exactly their optimal ranges."""
    problem = answer.problem
    values = values_of(answer)
    lines = after(blocks, "The equations leave")
    names = ["b"] if answer.dual_alpha.ndim == 1 else [f'b_"{each}"' for each in problem.classes]
    ends = dict(zip([*names, "ρ"], exact_ends(answer).astype(float), strict=True))
    if is_ball(problem):
        ends = {"R²": np.maximum(float(answer.norm**2) - 2 * ends["ρ"][::-1], 0)}
    ends = {sympy.Symbol(name): each for name, each in ends.items()}
    for line in lines:  # both sides of ⇒ say the same
        gaps = [(r - left) * (-1 if sign == "≥" else 1) for left, sign, r in relations(line)]
        assert gaps[-1] == gaps[0] or (" = " in line.split(" for ")[0] and gaps[-1] == -gaps[0])
    limits = [relations(line)[-1] for line in lines]
    unknowns = sorted({name for each in limits for name in each[0].free_symbols}, key=str)
    assert all(low == high for name, (low, high) in ends.items() if name not in unknowns)
    if not limits:
        return
    if problem.intercept and len(names) > 1:
        total = sum(name if name in unknowns else values[name] for name in list(ends)[:-1])
        limits.append((total, "=", 0))
    gaps = [right - left for left, sign, right in limits if sign != "≤"]
    gaps += [left - right for left, sign, right in limits if sign != "≥"]
    A, b = (np.array(each, dtype=float) for each in sympy.linear_eq_to_matrix(gaps, unknowns))
    for name, unit in zip(unknowns, np.eye(len(unknowns)), strict=True):
        for side, end in zip((1, -1), ends[name], strict=True):
            found = linprog(side * unit, A, b, bounds=(None, None))
            assert side * (found.fun if found.success else -np.inf) == pytest.approx(end)
    for formula in re.findall(r"\$(.+?)\$", " ".join(t for t in texts(blocks) if t[:3] == "So ")):
        assert all(holds(each, values) for each in relations(formula))


def check_weights(answer, blocks):
    if answer.problem.kernel != ef.Linear():
        return
    columns = np.atleast_2d(answer.theta.T)
    for text, column in zip(after(blocks, "The multipliers give"), columns, strict=False):
        for side in text.split(" = ")[1:]:
            if "Σ" not in side:
                for at, weight in enumerate(column):
                    picked = re.sub(
                        r"\((.*?)\)", lambda v, at=at: f"({v[1].split(', ')[at]})", side
                    )
                    assert parsed(picked) == weight


def worked_out(cell):
    *_, value = sides = [parsed(side) for side in str(cell).split(" = ")]
    assert set(sides) == {value}
    return value


def allowed(answer, line):
    """The range that the textbook's KKT conditions give a line's margin, residual or distance."""
    objective = answer.problem.objective
    state = line.get("state", "free")
    alpha = line["α"]
    asked = 1 if answer.rho is None else answer.rho
    if isinstance(objective, ef.LeastSquares | ef.SquaredHinge) and state == "free":
        weight = Fraction(answer.problem.sample_weight[line["point"] - 1])
        slack = alpha / (2 * Fraction(str(objective.C)) * weight)
        return (slack, slack) if objective.regression else (1 - slack, 1 - slack)
    if objective.regression:
        edge = Fraction(str(objective.epsilon))
        if state == "inactive":
            return -edge, edge
        above = edge, edge if state == "free" else None
        return above if alpha > 0 else tuple(end and -end for end in above[::-1])
    if is_ball(answer.problem):
        square = answer.radius**2
        return None if state == "inactive" else square, None if state == "bound" else square
    if state == "inactive" and answer.slacks.ndim == 1:
        asked -= answer.slacks[line["point"] - 1]
    return None if state == "bound" else asked, None if state == "inactive" else asked


def check_points(answer, blocks):
    problem = answer.problem
    values = values_of(answer)
    stated = (in_numbers(problem, text) for text in texts(blocks, Math))
    assert all(holds(each, values) for text in stated for each in relations(text))
    *others, table = (each.columns for each in blocks if isinstance(each, Table))
    floats = answer.to_solution()
    for scores in others:
        printed = [list(map(worked_out, cells)) for cells in list(scores.values())[1:]]
        leads = np.array(printed, dtype=float).T
        rows = scores["point"] - 1
        own = leads[problem.y[rows, None] == problem.classes]
        assert own[:, None] - leads == pytest.approx(floats.margins[rows])
    assert set(table["point"] - 1) == set(np.flatnonzero(problem.sample_weight))
    for cells in zip(*table.values(), strict=True):
        line = dict(zip(table, cells, strict=True))
        row = line["point"] - 1
        last = [name for name in table if name in ("score", "margin", "residual")][-1:]
        value = worked_out(line[last[0] if last else "squared distance"])
        if is_ball(problem):
            inside = floats.decision_function(problem.X)[row]
            assert float(answer.radius**2 - value) == pytest.approx(inside, abs=1e-9)
        elif "rival" in line:
            assert value == answer.margins[row, list(problem.classes).index(line["rival"])]
        else:
            score = worked_out(line["prediction" if problem.objective.regression else "score"])
            assert score * (line["y"] if "margin" in line else 1) == answer.margins[row]
            assert value == (line["y"] - score if "residual" in line else answer.margins[row])
        low, high = allowed(answer, line)
        needs = f"≤ {high}" if low is None else f"≥ {low}" if high is None else f"= {low}"
        if None not in (low, high) and low != high:
            needs = f"from {low} to {high}"
        assert line["needs"] == needs.replace("-", "−")
        assert low is None or low <= value
        assert high is None or value <= high


def checked(problem):
    answer = ef.exact(problem)
    page = sections(answer)
    if "Check" not in page:
        return "too large"
    for formula in re.findall(r"\$([^$]+ = [^$]+)\$", " ".join(texts(page["Active set"]))):
        stated = relations(in_numbers(problem, formula))
        assert all(holds(each, values_of(answer)) for each in stated)
    check_limits(answer, page["Linear system"])
    check_weights(answer, page["Linear system"])
    check_points(answer, page["Check"])
    return check_system(answer, page["Linear system"])


def random_problem(objective, classes, rng):
    """On a coarse grid, where ties and repeated points are common."""
    count = rng.integers(max(classes, 1), 6)
    options = {"kernel": [ef.Linear(), ef.Linear(), ef.Polynomial(2)][rng.integers(3)]}
    if rng.random() < 0.3:
        options["sample_weight"] = [*rng.choice([0.5, 1, 2], count), 0]
        count += 1
    X = rng.integers(-2, 3, (count, rng.integers(1, 3)))
    y = None
    if objective.labelled:
        options["intercept"] = bool(rng.random() < 0.7)
        y = rng.integers(-2, 3, count)
    if classes:
        y = np.array(list("pqr"))[np.arange(count) % classes]
        if rng.random() < 0.2:
            options["coding"] = [[1, 0], [0.5, 1], [-1, 2]][:classes]
        elif rng.random() < 0.2:
            options["coding"] = "per_class"
    return ef.Problem(objective, X, y, **options)


CLASSIFIERS = [
    ef.HardMargin(),
    ef.SoftMargin(0.25),
    ef.SoftMargin(2),
    ef.Ranking(0.5),
    ef.SquaredHinge(0.5),
    ef.NuMargin(0.5),
]
OTHERS = [
    ef.OneClass(0.5),
    ef.OneClass(1),
    ef.Novelty(2, 0.5),
    ef.EnclosingBall(0.5),
    ef.EnclosingBall(1),
    ef.LeastSquares(0.5),
    ef.EpsilonTube(1, 0.5),
    ef.EpsilonTube(0.5, 0),
]
KINDS = [*itertools.product(CLASSIFIERS, (2, 3)), *itertools.product(OTHERS, [0])]


def tried(objective, classes, seeds):
    kinds = Counter()
    for seed in seeds:
        try:
            kinds[checked(random_problem(objective, classes, np.random.default_rng(seed)))] += 1
        except (ef.NotSeparableError, ef.NoOptimumError):
            continue
    return kinds


@pytest.mark.parametrize(("objective", "classes"), KINDS, ids=str)
def test_the_printed_working_leads_to_the_exact_answer(objective, classes):
    kinds = tried(objective, classes, range(5))
    assert kinds.total() - kinds["too large"] >= 1


def test_a_soft_margin_by_hand():
    """K_22 = 16 and K_24 = 4, and point 1 is the origin."""
    page = sections(ef.exact(ef.Problem(ef.SoftMargin(1), SQUARE, SIGNS, intercept=True)))
    assert "Points 1, 2 are free" in texts(page["Active set"])[0]
    assert "Points 3, 4 are bound: $α_3 = α_4 = C = 1$" in texts(page["Active set"])[0]
    assert texts(page["Linear system"], Math) == [
        "y_i (Σ_j α_j y_j K_ij + b) = 1",
        "b = 1 for i = 1",
        "16 α_2 − b = 1 + 4 = 5 for i = 2",
        "α_1 − α_2 = 1 − 1 = 0",
        "α_1 = 3/8, α_2 = 3/8, b = 1",
        "w = Σ_i α_i y_i x_i = 3/8 (0, 0) − 3/8 (4, 0) − (0, 2) + (1, 1) = (−1/2, −1)",
    ]
    assert texts(page["Check"], Math) == ["0 < α_1 = 3/8 < C = 1, 0 < α_2 = 3/8 < C = 1"]
    last = page["Check"][-1].cells()[-1]
    assert last[:6] == ["4", "1", "−(1/2)·1 − 1·1 + 1 = −1/2", "-1/2", "≤ 1", "3/2"]
    assert "Optimality conditions" not in page


def test_without_a_free_multiplier_the_inequalities_give_the_interval():
    """w = 1/5, so that both margins are at most 1 if -1 <= b <= 3/5."""
    problem = ef.Problem(ef.SoftMargin(0.1), [[0], [2]], [-1, 1], intercept=True)
    page = sections(ef.exact(problem))
    assert "No multiplier is free" in texts(page["Active set"])[0]
    assert texts(page["Linear system"])[-3:] == [
        "− b ≤ 1 ⇒ b ≥ −1 for i = 1",
        "2/5 + b ≤ 1 ⇒ b ≤ 3/5 for i = 2",
        "So any value with $−1 ≤ b ≤ 3/5$ will do. Take $b = −1/5$.",
    ]


def test_a_singular_system_has_one_solution_of_many():
    """Each point is there twice, and the two may share their multiplier in any way."""
    X = [[0], [2], [2], [0]]
    answer = ef.exact(ef.Problem(ef.HardMargin(), X, [-1, 1, 1, -1], intercept=True))
    halves = np.full(4, Fraction(1, 4))
    page = sections(replace(answer, dual_alpha=halves, primal_alpha=halves * [-1, 1, 1, -1]))
    assert "4 α_2 + 4 α_3 + b = 1 for i = 3" in texts(page["Linear system"])
    assert check_system(replace(answer, dual_alpha=halves), page["Linear system"]) == "singular"
    assert "not the only optimal ones" in texts(page["Check"])[-1]


def test_a_ball_by_hand():
    """An acute triangle's ball is its circumscribed circle."""
    answer = ef.exact(ef.Problem(ef.EnclosingBall(0.25), [[0, 0], [4, 0], [2, 4], [2, 1]]))
    page = sections(answer)
    assert texts(page["Linear system"], Math)[-5:] == [
        "α_1 + α_2 + α_3 = 1",
        "α_1 = 5/16, α_2 = 5/16, α_3 = 3/8, R² − ‖c‖² = 0",
        "c = Σ_i α_i x_i = 5/16 (0, 0) + 5/16 (4, 0) + 3/8 (2, 4) = (2, 3/2)",
        "‖c‖² = 25/4",
        "R² = 25/4",
    ]
    assert page["Check"][-1].cells()[-1][1:3] == ["(2 − 2)² + (1 − 3/2)² = 1/4", "≤ 25/4"]
    assert "P = D = 25/4, c = (2, 3/2), R = 5/2" in texts(page["Optimum"])


@pytest.mark.parametrize("find", [ef.exact, ef.solve, partial(ef.exact, digits=8)])
def test_a_ball_has_no_weights_and_no_rho(find):
    """The two far points have the centre between them, and the others are at 1 from it."""
    page = sections(find(ef.Problem(ef.EnclosingBall(0.5), [[0], [6], [2], [4]])))
    ours = ("Active set", "Linear system", "Check", "Optimum", "Optimality conditions")
    blocks = [block for name in ours for block in page.get(name, [])]
    assert not re.search(r"ρ|\bw\b|margin", " ".join(texts(blocks)))
    assert "1 ≤ R ≤ 3" in texts(page["Optimum"])
    [table] = (each for each in blocks if isinstance(each, Table))
    assert [cells[1].split(" = ")[-1] for cells in table.cells()] == ["9", "9", "1", "1"]


@pytest.mark.parametrize(
    ("objective", "y", "formulas"),
    [
        (ef.SoftMargin(), SIGNS, ["y_i (Σ_j α_j y_j K_ij + b) = 1", "Σ_i α_i y_i = 0"]),
        (ef.NuMargin(), SIGNS, ["y_i (Σ_j α_j y_j K_ij + b) = ρ", "Σ_i α_i y_i = 0, Σ_i α_i = ν"]),
        (ef.SquaredHinge(), SIGNS, ["y_i (Σ_j α_j y_j K_ij + b) + α_i/(2C s_i) = 1"]),
        (ef.LeastSquares(), SIGNS, ["Σ_j α_j K_ij + b + α_i/(2C s_i) = y_i", "Σ_i α_i = 0"]),
        (ef.EpsilonTube(9), SIGNS, ["Σ_j (α⁺_j − α⁻_j) K_ij + b = y_i − ε for α⁺_i > 0"]),
        (ef.Novelty(1, 2), None, ["σ² Σ_j α_j K_ij = ρ"]),
        (ef.OneClass(), None, ["Σ_j α_j K_ij = ρ", "Σ_i α_i = 1"]),
        (ef.EnclosingBall(), None, ["2 Σ_j α_j K_ij + (R² − ‖c‖²) = K_ii", "Σ_i α_i = 1"]),
    ],
)
def test_the_system_in_letters(objective, y, formulas):
    problem = ef.Problem(
        objective, np.add(SQUARE, 1), y, intercept=bool(y), sample_weight=[1, 2, 1, 1]
    )
    printed = "$".join(texts(sections(ef.exact(problem))["Linear system"])).split("$")
    assert set(formulas) <= set(printed)


def test_rivals_share_a_bound_and_go_by_their_labels():
    problem = ef.Problem(ef.SoftMargin(1), SQUARE, list("pqrp"), intercept=True)
    assert checked(problem) == "regular"
    page = sections(ef.exact(problem))
    assert 'bound in their sum: $α_4,"q" + α_4,"r" = C = 1$' in texts(page["Active set"])[0]


def test_a_label_that_no_formula_can_hold_is_explained():
    problem = ef.Problem(ef.SoftMargin(1), SQUARE, ["$x$", "q", "r", "$x$"], intercept=True)
    guess, meaning = sections(ef.exact(problem))["Active set"]
    assert 'α_2,"A"' in guess.text
    assert meaning.set_with(str, str) == '"A" is the label $x$.'


def test_other_kernels():
    X = np.array(SQUARE)
    joint = ef.JointFeatures(lambda X, label: np.kron(X, np.eye(3)["pqr".index(label)]))
    for points, kernel in ((X, joint), (X @ X.T, ef.Precomputed()), (np.tile(X, 5), ef.Linear())):
        problem = ef.Problem(ef.SoftMargin(1), points, list("pqrp"), kernel=kernel, intercept=True)
        answer = ef.exact(problem)
        page = sections(answer)
        check_system(answer, page["Linear system"])
        check_points(answer, page["Check"])


def test_one_point_alone():
    page = sections(ef.exact(ef.Problem(ef.Novelty(), [[1, 2]])))
    assert texts(page["Linear system"], Math)[1:3] == ["5 α_1 = 1 for i = 1", "α_1 = 1/5"]


def test_the_slides_notation_holds_in_the_working():
    problem = ef.Problem(ef.EpsilonTube(1, 0.5), SQUARE, [1, 2, 3, 0], intercept=True)
    page = sections(ef.exact(problem), "lecture")
    words = " ".join(texts([*page["Active set"], *page["Linear system"], *page["Check"]]))
    assert all(part in words for part in ("Row 0 is inactive", "a⁻_3 = C = 1", "t_i − ε", "θ = "))
    assert not re.search(r"α|\bw\b|y_i|[Pp]oint", words)


def hinge(model):
    return ef.Program(minimize=model.squared_norm / 2 + cp.sum(cp.pos(1 - model.margins)))


def test_no_working_is_made_up_where_no_one_would_do_it_by_hand():
    rng = np.random.default_rng(0)
    small = ef.Problem(ef.SoftMargin(), SQUARE, SIGNS)
    results = [
        ef.solve(small),
        ef.exact(small, digits=9),
        ef.exact(small.replace(objective=hinge)),
        ef.exact(small.replace(X=rng.normal(size=(4, 2)).round(9))),
        ef.exact(ef.Problem(ef.LeastSquares(), np.arange(13)[:, None], np.arange(13) % 3)),
        ef.exact(ef.Problem(ef.HardMargin(), np.arange(1, 41)[:, None] - 20.5, np.arange(40) > 19)),
    ]
    for page in map(sections, results):
        assert "Optimality conditions" in page
        assert page.keys().isdisjoint({"Active set", "Linear system", "Check"})
