"""What the page is told, against hand arithmetic and against `solve` itself."""

import cvxpy as cp
import numpy as np
import pytest

import expfam_cvx as ef
from expfam_cvx.explorer import panels, session
from expfam_cvx.explorer.presets import presets
from expfam_cvx.objectives import REGISTRY
from tests.explorer.asking import alphas, ask, example, lines, panel, setting


@pytest.fixture
def explorer():
    return ef.explore()


def test_six_points_by_hand(explorer):
    # (-1, 0) is opposite the middle of (0, 3) and (2, -1), at a distance of √5.
    found = panel(explorer, example())
    assert found["status"] == "exact"
    assert [row["label"] for row in found["rows"]] == ["2/5", "0", "0", "1/5", "1/5", "0"]
    facts = {name: found["facts"][name] for name in ("primal", "dual", "w", "b", "α")}
    assert facts == {"primal": "2/5", "dual": "2/5", "w": "(4/5, 2/5)", "b": "−1/5", "α": "unique"}
    assert found["facts"]["geometric margin"] == "√5/2 ≈ 1.118"
    assert found["facts"]["y"] == "−1 for A, +1 for B"
    (boundary,) = lines(found, "boundary")
    assert boundary @ [0.8, 0.4] - 0.2 == pytest.approx(0, abs=1e-3)
    for margin, side in zip(lines(found, "margin"), (-1, 1), strict=True):
        assert margin @ [0.8, 0.4] - 0.2 == pytest.approx(side, abs=1e-3)


def test_a_point_outside_the_support_moves_nothing(explorer):
    state = example("Two moons")
    before = panel(explorer, state)
    at = int(np.argmin(alphas(before)))
    x, y, *rest = state["points"][at]
    state["points"][at] = (x + 0.01, y, *rest)
    after = panel(explorer, state)
    assert alphas(after) == pytest.approx(alphas(before), abs=1e-9)
    assert lines(after, "boundary")[0] == pytest.approx(lines(before, "boundary")[0], abs=2e-4)


def test_fractions_need_the_grid(explorer):
    state = example()
    state["points"][0] = (-1.5, 0, 0, 1)
    assert panel(explorer, state)["status"] == "certified"
    assert panel(explorer, state | {"snap": 0.5})["status"] == "exact"


def test_the_corners_of_a_square_share_their_multipliers(explorer):
    found = panel(explorer, example("α is not unique"))
    ranges = np.array([row["parts"][0][1:] for row in found["rows"]])
    assert ranges == pytest.approx(np.outer([1, 1, 0, 1, 1, 0], [0, 0.5]))
    assert found["facts"]["α"] == "not unique"


def test_an_intercept_that_is_not_unique_has_its_range(explorer):
    # Both multipliers are at C, so θ = 1/5, and any b within 4/5 leaves the slacks' sum as it is.
    points = [(-1, 0, 0, 1), (1, 0, 1, 1)]
    found = panel(explorer, example(points=points, settings=[setting("soft-margin", C="1/10")]))
    assert found["facts"]["b"].endswith(" in [−0.8, 0.8]")
    assert [row["kind"] for row in found["rows"]] == ["bound", "bound"]


def test_a_slack_reaches_its_margin_at_a_right_angle(explorer):
    found = panel(explorer, example("Sparse beside dense"))
    solution = ef.solve(explorer.problem)
    lengths = [np.linalg.norm(end - start) for start, end in lines(found, "slack")]
    assert lengths == pytest.approx(solution.slacks[solution.slacks > 0] / solution.norm, abs=1e-3)


@pytest.mark.parametrize("name", REGISTRY)
def test_every_objective_in_the_registry_is_offered_and_answered(explorer, name):
    assert name in [choice["name"] for choice in ask(explorer, "opening")["objectives"]]
    kernel = "linear" if name == "max-likelihood" else "rbf"
    state = example("Sparse beside dense", settings=[setting(name, kernel)])
    panel(explorer, state, "sketch")
    state["points"][0] = (0.3, 0.2, 0, 1)
    sketched, answered = panel(explorer, state, "sketch"), panel(explorer, state)
    expected = ef.solve(explorer.problem).dual_alpha
    assert (sketched["status"], answered["status"]) == ("certified", "certified")
    assert np.array_equal(alphas(answered)[:, 0], expected)
    assert alphas(sketched)[:, 0] == pytest.approx(expected, abs=1e-6 * abs(expected).max())
    bound = [abs(row["parts"][0][0]) for row in answered["rows"] if row["kind"] == "bound"]
    assert bound == pytest.approx([answered["cap"]] * len(bound))


@pytest.mark.parametrize("name", presets())
def test_every_example_has_an_answer(explorer, name):
    statuses = {each["status"] for each in ask(explorer, "answer", example(name))["panels"]}
    assert statuses <= ({"not separable"} if name == "Not separable" else {"certified", "exact"})


def test_a_class_keeps_its_colour_when_earlier_ones_are_empty(explorer):
    found = panel(explorer, example(points=[(-1, 0, 4, 1), (1, 0, 2, 1)]))
    regions = {each["class"]: each["lines"] for each in found["shapes"] if each["role"] == "region"}
    assert max(regions[4][0][::2]) == 0 == min(regions[2][0][::2])


def test_a_boundary_is_not_drawn_through_rounding(explorer):
    found = panel(explorer, example("XOR", settings=[setting("soft-margin", C="0.3")], snap=0.3))
    assert lines(found, "boundary") == []
    assert "weights are 0" in found["notes"][0]


def test_the_witness_is_a_point_in_both_hulls(explorer):
    found = panel(explorer, example("XOR", settings=[setting("hard-margin")]))
    assert alphas(found)[:, 0] == pytest.approx([0.25] * 4)
    assert lines(found, "mean")[0] == pytest.approx(np.zeros((1, 2)))
    assert len(lines(found, "hull")) == 2


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"points": []}, "add points of two classes"),
        ({"points": [(0, 0, 1, 1)]}, "add points of two classes"),
        ({"settings": [setting("soft-margin", C="-1")]}, "C must be"),
        ({"settings": [setting("soft-margin", C="nan")]}, "C must be"),
        ({"settings": [setting("soft-margin", C="1/0")]}, "such as 10, 0.5 or 1/3"),
        ({"settings": [setting("soft-margin", C="print(1)")]}, "such as 10, 0.5 or 1/3"),
        ({"settings": [setting("soft-margin", nu="1")]}, "no parameter 'nu'"),
        ({"settings": [setting("os.system")]}, "no objective 'os.system'"),
        ({"settings": [setting("map", "precomputed")]}, "no kernel 'precomputed'"),
        ({"settings": [setting("map", "sigmoid")]}, "semidefinite"),
        ({"settings": [setting("max-likelihood")]}, "separa"),
    ],
)
def test_an_error_is_one_panels_message(explorer, changes, message):
    found = panel(explorer, example(**changes))
    assert found["status"] == "no answer"
    assert message in found["notes"][0]


def test_the_other_panel_outlives_an_error(explorer):
    state = example(settings=[setting("soft-margin", C="0"), setting("map")])
    statuses = [each["status"] for each in ask(explorer, "answer", state)["panels"]]
    assert statuses == ["no answer", "certified"]


@pytest.mark.parametrize(("page", "reply"), [("same", "error"), ("other", "panels")])
def test_a_newer_request_ends_the_work_for_its_own_page(explorer, monkeypatch, page, reply):
    def overtaken(*_):
        assert "panels" in ask(explorer, "sketch", example(), page=page)

    monkeypatch.setattr(panels, "in_fractions", overtaken)
    assert list(ask(explorer, "answer", example(), page="same")) == [reply]


@pytest.mark.parametrize("want", ["sketch", "answer"])
def test_a_statement_in_the_scores_of_three_classes(want):
    def one_against_all(model):
        signs = 2 * np.eye(3)[model.labels] - 1
        hinges = cp.pos(1 - cp.multiply(signs, model.scores))
        return ef.Program(minimize=model.squared_norm / 2 + cp.sum(hinges) / 8)

    # C is so small that every hinge is active, so each multiplier is C, or -C for the own class.
    problem = ef.Problem(one_against_all, [[1, 0], [0, 1], [-1, -1]], ["a", "b", "c"])
    explorer = ef.explore(problem)
    found = panel(explorer, ask(explorer, "opening")["state"], want)
    assert alphas(found) == pytest.approx(np.full((3, 2), 1 / 8))
    said = found["rows"][0]["said"][0].replace("1/8", "0.125")
    assert said == "α = 0.125 against b, 0.125 against c, −0.125 for its own class"


@pytest.mark.parametrize("name", ["soft-margin", "ranking", "map", "epsilon-tube"])
def test_a_step_of_a_drag_is_one_warm_solve_whose_slacks_are_read_once(explorer, monkeypatch, name):
    state = example("Five classes", settings=[setting(name, "rbf")])
    panel(explorer, state, "sketch")
    starts, reads, solve, slacks = [], [], session.solve, ef.Solution.slacks.fget
    monkeypatch.setattr(session, "solve", lambda p, **k: starts.append(k["start"]) or solve(p, **k))
    monkeypatch.setattr(ef.Solution, "slacks", property(lambda it: reads.append(it) or slacks(it)))
    state["points"][0] = (0.3, 0.2, 0, 1)
    assert panel(explorer, state, "sketch")["status"] == "certified"
    assert (len(starts), len(reads)) == (1, 1)


@pytest.mark.parametrize(("name", "solver"), [("map", "native"), ("soft-margin", "OSQP")])
def test_a_first_sketch_of_a_smooth_loss_is_by_newtons_method(explorer, name, solver):
    state = example(settings=[setting(name)])
    assert panel(explorer, state, "sketch")["facts"]["solver"] == solver


def test_a_sketch_does_not_start_from_another_coding(explorer):
    panel(explorer, example(), "sketch")
    state = example(settings=[setting("soft-margin") | {"per_class": True}])
    assert panel(explorer, state, "sketch")["status"] == "certified"


@pytest.mark.parametrize("name", ["Two moons", "Five classes", "Regression"])
@pytest.mark.parametrize("is_added", [True, False])
def test_a_sketch_keeps_the_other_multipliers_when_a_point_comes_or_goes(
    explorer, monkeypatch, name, is_added
):
    state = example(name)
    panel(explorer, state, "sketch")
    before = ef.solve(explorer.problem).dual_alpha
    starts, solve = [], session.solve
    monkeypatch.setattr(session, "solve", lambda p, **k: starts.append(k["start"]) or solve(p, **k))
    if is_added:
        state["points"].append((0.3, 0.2, 0, 1))
        expected = np.concatenate([before, 0 * before[:1]])
    else:
        del state["points"][3]
        expected = np.concatenate([before[:3], before[4:]])
    found = panel(explorer, state, "sketch")
    assert starts[0].dual_alpha == pytest.approx(expected)
    assert float(found["facts"]["primal"]) == pytest.approx(ef.solve(explorer.problem).value)
