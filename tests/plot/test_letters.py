"""Every picture has the letters, the words and the numbers of one notation."""

import re

import numpy as np
import pandas as pd
import pytest
import sympy
from matplotlib.text import Text

import expfam_cvx as ef
from expfam_cvx.plot.canvas import blank_axes
from tests import lettered
from tests.plot.test_curves import curve
from tests.plot.test_pictures import X3, XOR, X, refusal, solved, y3
from tests.plot.test_slides import SOFT, separated

t = sympy.Symbol("t")
RESULTS = {
    "plane": lambda: SOFT,
    "histogram": lambda: solved(ef.SoftMargin(), X3, y3),
    "probabilities": lambda: solved(ef.MAP(), X3, y3),
    "regression": lambda: solved(ef.EpsilonTube(), X[:, :1], X[:, 1]),
    "alphas": lambda: [SOFT],
    "path": lambda: ef.regularization_path(SOFT.problem, C=[1, 2]),
    "side by side": lambda: ef.sparsity(SOFT, side_by_side=True),
    "hulls": lambda: refusal(XOR),
    "witness": lambda: refusal(ef.Problem(ef.HardMargin(), [[1, 2, 3]] * 2, [0, 1])),
    "ray": lambda: separated([[0, 1], [1, 0]], [0, 1]),
    "perceptron": lambda: ef.topics.fit_perceptron([[1, 2], [2, -1], [-1, -1]], [1, 1, 0]),
    "formulas": lambda: lettered.solved("price"),
}


def words(result, **options):
    ax = ef.plot.draw(result, blank_axes(), **options)
    return " ".join(text.get_text() for text in ax.figure.findobj(Text))


def curve_names(ax):
    return [text.get_text() for text in ax.texts]


@pytest.mark.parametrize("name", RESULTS)
def test_no_picture_mixes_the_notations(name):
    result = RESULTS[name]()
    assert not re.findall(r"θ|\brows?\b|dual|feature \d|\bcap\b", words(result))
    assert not re.findall(r"α|\bw\b|point \d", words(result, notation="lecture"))


@pytest.mark.parametrize(
    ("options", "first"),
    [({}, 1), ({"notation": "lecture"}, 0), ({"count_from": 0}, 0), ({"count_from": 11}, 11)],
)
def test_points_are_numbered_as_the_notation_does_unless_the_caller_says(options, first):
    ax = ef.plot.draw(SOFT, blank_axes(), row_numbers=True, **options)
    numbered = [(int(text.get_text()), list(text.xy)) for text in ax.texts]
    assert numbered == list(enumerate(SOFT.problem.X.tolist(), first))


def test_an_unknown_notation_is_refused():
    with pytest.raises(ef.InputError, match='"textbook" or "lecture"'):
        words(SOFT.problem, notation="mine")


def test_curves_name_points_from_1_and_classes_and_features_by_their_names():
    frame = pd.DataFrame({"age": [-1, 0, 1]})
    problem = ef.Problem(ef.SoftMargin(), frame, ["c", "$b", "a$"], intercept=True)
    result = ef.parametric(problem, t, between=(10, 11), C=t)
    assert curve_names(ef.plot.formulas(result, blank_axes(), of="weights")) == [
        name.format(label) for name in ("w[age, {}]", "b[{}]") for label in ("$b", "a$", "c")
    ]
    # Only neighbours are rivals at the margin.
    ax = ef.plot.formulas(result, blank_axes(), of="multipliers")
    assert curve_names(ax) == ["α₁[$b]", "α₂[a$]", "α₂[c]", "α₃[$b]"]
    assert not any(text.get_parse_math() for text in ax.texts)


def test_a_ball_along_a_letter_has_a_centre_and_a_radius():
    problem = ef.Problem(ef.EnclosingBall(0.1), [[0, 0], [1, 1]])
    result = ef.parametric(problem, t, between=(1, 2), X=[[0, 0], [6 * t, 8 * t]])
    ax = ef.plot.formulas(result, blank_axes(), of="weights")
    assert (ax.get_ylabel(), curve_names(ax)) == ("centre and radius", ["c₁", "c₂", "R"])
    along, radius = curve(ax, "R")
    assert radius == pytest.approx(5 * along)


def test_the_band_of_a_radius_is_its_range():
    # The outer two are at their bound, so the ball may end anywhere between the pairs.
    problem = ef.Problem(ef.EnclosingBall(0.5), np.zeros((4, 1)))
    result = ef.parametric(problem, t, between=(2, 3), X=[[-t], [-1], [1], [t]])
    (band,) = ef.plot.formulas(result, blank_axes(), of="weights").collections
    along, radius = np.vstack([path.vertices for path in band.get_paths()]).T
    assert np.all(np.isclose(radius, 1) | np.isclose(radius, along))
    assert (radius.min(), radius.max()) == pytest.approx((1, 3))
