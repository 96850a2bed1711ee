"""Which problem a fitted estimator has really solved."""

import numpy as np
import pytest
from sklearn.svm import SVC, SVR, NuSVC, NuSVR

import expfam_cvx as ef
from tests.oracle import blobs

# The nearest points are 1 and 3, so both multipliers of the hard margin are 1/2.
LINE = [[0.0], [1], [3], [5]], [0, 0, 1, 1]
HARD = ef.Problem(ef.HardMargin(), *LINE, intercept=True)


@pytest.mark.parametrize("C", [0.6, 1e10, 1e100, np.inf])
@pytest.mark.parametrize("class_weight", [None, {0: 3}])
def test_an_svc_whose_c_holds_nothing_back_is_the_hard_margin(C, class_weight):
    fitted = SVC(C=C, kernel="linear", class_weight=class_weight).fit(*LINE)
    assert ef.verify(HARD, fitted, decimals=5).optimal


def test_a_hard_and_a_soft_margin_are_still_told_apart():
    for fitted in (SVC(C=0.4, kernel="linear"), SVC(kernel="linear", class_weight={1: 0.4})):
        with pytest.raises(ef.InputError, match="a multiplier has reached C"):
            ef.verify(HARD, fitted.fit(*LINE))
    with pytest.raises(ef.InputError, match=r"it is HardMargin\(\), not SoftMargin"):
        ef.verify(HARD.replace(objective=ef.SoftMargin()), SVC(C=np.inf).fit(*LINE))


def test_nu_svc_ignores_its_class_weights():
    X, y = blobs(30)
    plain = ef.Problem(ef.NuMargin(0.6), X, y, kernel=ef.RBF(0.5), intercept=True)
    weighted = plain.replace(sample_weight=np.where(y == y[0], 1.5, 1))
    fitted = NuSVC(nu=0.6, gamma=0.5, tol=1e-9, class_weight={y[0]: 1.5}).fit(X, y)
    assert ef.verify(plain, fitted, decimals=3).optimal
    with pytest.raises(ef.InputError, match="NuSVC ignores class_weight"):
        ef.verify(weighted, fitted)
    assert ef.verify(weighted, fitted.fit(X, y, weighted.sample_weight), decimals=3).optimal


def test_an_svc_on_strings():
    def lengths(A, B):
        return np.outer([*map(len, A)], [*map(len, B)])

    words = ["", "a", "abc", "abcde"]
    problem = HARD.replace(X=words, kernel=lengths)
    assert ef.verify(problem, SVC(C=10, kernel=lengths).fit(words, LINE[1]), decimals=5).optimal
    with pytest.raises(ef.InputError, match="its kernel is not lengths"):
        ef.verify(problem, SVC(kernel=lambda A, B: 2 * lengths(A, B)).fit(words, LINE[1]))


@pytest.mark.filterwarnings("ignore:The fit is a constant")
@pytest.mark.parametrize("epsilon", [0, 0.2, 50], ids=["no tube", "a tube", "no support"])
def test_an_svr_is_the_epsilon_tube(epsilon):
    X, weights = blobs(30)[0], np.resize([1, 2, 0, 0.5], 30)
    y, options = np.sin(X[:, 0]), {"kernel": ef.RBF(0.5), "sample_weight": weights}
    problem = ef.Problem(ef.EpsilonTube(2, epsilon), X, y, intercept=True, **options)
    model = SVR(C=2, epsilon=epsilon, gamma=0.5, tol=1e-9)
    assert ef.verify(problem, model.fit(X, y, weights), decimals=3).optimal
    assert not ef.verify(problem, model.fit(X, y + 60, weights), decimals=3).optimal
    for other, fitted, message in [
        (problem, SVR(C=2, gamma=0.5), r"it is EpsilonTube\(C=2, epsilon=0.1\), not"),
        (problem.replace(objective=ef.LeastSquares(2)), model, "not LeastSquares"),
        (problem.replace(intercept=False), model, "intercept=True"),
        (problem, NuSVR(), "Expected a fitted"),
    ]:
        with pytest.raises(ef.InputError, match=message):
            ef.verify(other, fitted.fit(X, y, weights))
