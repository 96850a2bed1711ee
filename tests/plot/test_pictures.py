"""What the pictures show, read back from their artists and held against hand arithmetic."""

import subprocess
import sys

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.contour import ContourSet
from numpy.testing import assert_allclose, assert_array_equal

import expfam_cvx as ef
from expfam_cvx import topics
from expfam_cvx.plot.canvas import blank_axes
from tests.explorer.asking import ask, panel
from tests.oracle import blobs

X, y = blobs(18)
X3, y3 = blobs(18, k=3, d=4)
XOR = ef.Problem(ef.HardMargin(), [[0, 0], [4, 2], [4, 0], [0, 2]], [0, 0, 1, 1], intercept=True)


@pytest.fixture
def ax():
    return blank_axes()


def solved(objective, points=X, labels=y, **options):
    labels = labels if objective.labelled else None
    return ef.solve(ef.Problem(objective, points, labels, **options), solver="native")


def refusal(problem):
    with pytest.raises(ef.NotSeparableError) as caught:
        ef.solve(problem)
    return caught.value


def curves(ax):
    """The vertices of the contour lines, by level."""
    found = {}
    for lines in ax.findobj(lambda artist: isinstance(artist, ContourSet) and not artist.filled):
        for level, path in zip(lines.levels, lines.get_paths(), strict=True):
            found[level] = np.vstack([found.get(level, np.empty((0, 2))), path.vertices])
    return found


def drawn(artists):
    """All but the empty proxies of the legend."""
    return [artist for artist in artists if artist.get_in_layout()]


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_regions_are_in_the_units_of_the_file(ax):
    frame = pd.DataFrame({"mass": [100, 300, 500], "size": [1, 1, 1]})
    recipe = ef.Preprocessing.fit(frame, standardize=True)
    solution = solved(ef.HardMargin(), frame, list("abb"), intercept=True, preprocessing=recipe)
    assert ef.plot.regions(solution, ax) is ax
    assert_allclose(curves(ax)[0][:, 0], 200)
    assert set(curves(ax)[1][:, 0].round(6)) == {100, 300}
    assert ax.get_xlabel() == "mass"
    assert legend(ax)[:4] == ["a", "b", "inactive: α = 0 (1)", "free α (2)"]


def test_free_points_are_hollow_and_sizes_follow_alpha(ax):
    solution = solved(ef.SoftMargin(), kernel=ef.RBF())
    ef.plot.regions(solution, ax)
    a, sizes, hollow = solution.dual_alpha, np.zeros(len(X)), np.zeros(len(X), dtype=bool)
    for dots in ax.findobj(PathCollection):
        rows = [X.tolist().index(point) for point in dots.get_offsets().tolist()]
        sizes[rows], hollow[rows] = dots.get_sizes(), (dots.get_facecolor() == 1).all()
    assert_array_equal(hollow, (a > 0) & (a < 1))
    assert_array_equal(np.argsort(sizes, stable=True), np.argsort(a, stable=True))


def test_the_novelty_boundary_is_where_f_is_rho(ax):
    solution = solved(ef.OneClass(0.3), kernel=ef.RBF(0.5))
    assert_allclose(solution.decision_function(curves(ef.plot.draw(solution, ax))[0]), 0, atol=1e-4)


def test_probability_contours_have_their_levels(ax):
    solution = solved(ef.MAP(5), X3[:, :2], y3, intercept=True)
    found = curves(ef.plot.draw(solution, ax))
    for level in (0.6, 0.9):
        assert_allclose(solution.predict_proba(found[level]).max(axis=1), level, atol=2e-3)
    with pytest.raises(ef.InputError, match="no probabilities"):
        ef.plot.probabilities(solved(ef.SoftMargin()), ax)


def test_many_features_get_a_histogram_whose_bars_left_of_zero_are_the_errors(ax):
    weights = np.arange(18) % 5
    solution = solved(ef.SoftMargin(0.1), X3, y3, sample_weight=weights)
    bars = drawn(ef.plot.regions(solution, ax).patches)
    errors = np.sum((solution.predict(X3) != y3) & (weights > 0))
    assert sum(bar.get_height() for bar in bars) == np.count_nonzero(weights)
    assert sum(bar.get_height() for bar in bars if bar.get_center()[0] < 0) == errors > 0


def test_one_feature_gets_the_curve_of_f(ax):
    solution = solved(ef.HardMargin(), [[1], [3]], [0, 1], intercept=True)
    x, f = ef.plot.regions(solution, ax).lines[0].get_data()
    assert_allclose(f, x - 2, atol=1e-12)


def test_the_hulls_of_xor_meet_in_the_middle(ax):
    ef.plot.draw(refusal(XOR), ax)
    assert_allclose(ax.lines[0].get_xydata(), [[2, 1]])
    assert {text.get_text() for text in ax.texts} == {f"point {n}: 0.25" for n in (1, 2, 3, 4)}


def test_without_an_intercept_one_hull_holds_the_origin(ax):
    problem = ef.Problem(ef.HardMargin(), [[1, 0], [0, 1], [1, 1]], [1, 1, 0])
    ef.plot.overlap(refusal(problem), ax)
    assert set(map(tuple, ax.patches[0].get_xy())) == {(1, 0), (0, 1), (-1, -1)}


def test_a_witness_in_many_dimensions_shows_its_points(ax):
    problem = ef.Problem(ef.HardMargin(), [[1, 2, 3], [0, 0, 1], [1, 2, 3]], [0, 0, 1])
    ef.plot.overlap(refusal(problem), ax)
    assert [label.get_text() for label in ax.get_xticklabels()] == ["1", "3"]


def with_short_theta(m):
    return ef.Program(minimize=m.squared_norm, subject_to=[m.margins >= 1, cp.abs(m.theta) <= 0.01])


def by_margins(m):
    return ef.Program(minimize=m.squared_norm, subject_to=[m.margins >= 1])


def by_scores(m):
    signs = 2 * np.eye(3)[m.labels] - 1
    return ef.Program(minimize=m.squared_norm, subject_to=[cp.multiply(signs, m.scores) >= 1])


@pytest.mark.parametrize(
    ("write", "labels", "claim"),
    [
        (with_short_theta, [0, 0, 1, 1], "reads 0 ≤ −1"),  # these hulls are 3 apart
        (by_margins, [0, 1, 1, 0], "hulls of two classes share a point"),
        (by_scores, [0, 1, 2, 0], "reads 0 ≤ −1"),
    ],
)
def test_a_statements_witness_claims_only_what_it_proves(ax, write, labels, claim):
    problem = ef.Problem(write, [[0, 0], [0, 1], [3, 0], [3, 1]], labels, intercept=True)
    with pytest.raises(ef.NotSeparableError) as refused:
        ef.solve(problem)
    assert claim in " ".join(ef.plot.overlap(refused.value, ax).get_title("left").split())
    explorer = ef.explore(problem)
    assert claim in panel(explorer, ask(explorer, "opening")["state"])["notes"][0]


def test_an_error_without_a_witness_has_no_picture(ax):
    with pytest.raises(ef.InputError, match="no witness"):
        ef.plot.draw(ef.NotSeparableError("raised by hand"), ax)


def test_sorted_alphas_leave_the_axes_where_the_support_ends(ax):
    solutions = [solved(ef.MAP()), solved(ef.SoftMargin())]
    ef.plot.draw(solutions, ax)
    shown = [np.sum(line.get_ydata()[:-1] > ax.get_ylim()[0]) for line in drawn(ax.lines)]
    assert shown == [len(X), len(solutions[1].support)]


def test_the_path_of_two_points(ax):
    """alpha = min(C, 1/2), so its share of the bound is min(1, 1 / 2C)."""
    problem = ef.Problem(ef.SoftMargin(), [[-1], [1], [9]], [0, 1, 1], intercept=True)
    ef.plot.draw(ef.regularization_path(problem, C=[2, 0.25, 1]), ax)
    for lines in ax.findobj(LineCollection):
        assert_allclose(lines.get_segments(), [[[0.25, 1], [1, 0.5], [2, 0.25]]])
    assert ax.child_axes[0].lines[0].get_ydata().tolist() == [2, 2, 2]


def test_a_comparison_has_a_line_for_each_row(ax):
    comparison = ef.compare(ef.Problem(ef.SoftMargin(), X, y), forms="dual")
    ef.plot.draw(comparison, ax)
    names = [label.get_text() for label in ax.get_yticklabels()]
    assert names == [f"dual, {row.solver}" for row in comparison.rows]
    assert_allclose(ax.lines[0].get_xdata(), [row.gap for row in comparison.rows], atol=2e-16)


def test_side_by_side_counts(ax):
    solution = solved(ef.SoftMargin())
    ef.plot.draw(ef.sparsity(solution, side_by_side=True), ax)
    assert [text.get_text() for text in ax.texts] == [str(len(solution.support)), str(len(X))]


def test_an_exact_solution(ax):
    problem = ef.Problem(ef.HardMargin(), [[0, 0], [3, 0]], [0, 1], intercept=True)
    assert_allclose(curves(ef.plot.draw(ef.exact(problem), ax))[0][:, 0], 1.5)


def test_a_likelihood_in_proved_digits_gets_its_probabilities(ax):
    problem = ef.Problem(ef.MAP(9), [[0, 0], [3, 0]], [0, 1])
    assert 0.9 in curves(ef.plot.draw(ef.exact(problem, digits=20), ax))


def test_traces(ax):
    runs = [topics.trace(ef.Problem(ef.MAP(), X, y), method) for method in ("newton", "lbfgs")]
    ef.plot.draw(runs, ax)
    assert legend(ax) == ["Newton-Raphson", "L-BFGS"]
    assert_allclose(ax.lines[1].get_ydata(), runs[1].distance, atol=1e-16)


def test_a_density_curve_has_unit_area(ax):
    x, p = (
        ef.plot.draw(topics.fit_density(X[:, 0], kernel=ef.RBF(), sigma2=1), ax).lines[0].get_data()
    )
    assert np.trapezoid(p, x) == pytest.approx(1, abs=1e-4)


def test_a_density_on_a_finite_set(ax):
    coin = topics.fit_density([0, 1, 1, 1], kernel=ef.Linear(), domain=topics.Domain.finite([0, 1]))
    ef.plot.draw(coin, ax)
    assert_allclose(ax.lines[0].get_ydata(), [0.25, 0.75])
    assert_allclose([bar.get_height() for bar in drawn(ax.patches)], [0.25, 0.75])


@pytest.mark.parametrize(
    ("kind", "magic"), [("PNG", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")]
)
def test_files_and_text_that_matplotlib_would_interpret(kind, magic, tmp_path, ax):
    frame = pd.DataFrame(X, columns=[r"$\nope$", "b"])
    solution = solved(ef.SoftMargin(), frame, np.array([r"$\nope$", "_hidden"])[y])
    ef.plot.save(solution, tmp_path / f"picture.{kind}")
    assert (tmp_path / f"picture.{kind}").read_bytes().startswith(magic)
    assert legend(ef.plot.draw(solution, ax))[:2] == [r"$\nope$", "_hidden"]


def test_what_cannot_be_drawn_is_refused(tmp_path):
    with pytest.raises(ef.InputError, match=r"\.png, \.svg or \.pdf"):
        ef.plot.save(solved(ef.SoftMargin()), tmp_path / "picture.bmp")
    with pytest.raises(ef.InputError, match="no picture of a SoftMargin"):
        ef.plot.save(ef.SoftMargin(), tmp_path / "picture.png")
    assert not list(tmp_path.iterdir())


def test_plot_is_a_lazy_attribute():
    code = "import sys, expfam_cvx as ef; print('plot' in dir(ef), 'matplotlib' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "True False\n"
