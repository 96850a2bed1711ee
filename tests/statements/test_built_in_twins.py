"""Each built-in objective, stripped to its primal, has the answers that its closed form gives."""

from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import expfam_cvx as ef
from expfam_cvx.objectives import BUILT_IN
from tests.oracle import blobs

OBJECTIVES = [
    ef.HardMargin(),
    ef.SoftMargin(3),
    ef.Ranking(0.7),
    ef.MAP(2),
    ef.MaxLikelihood(),
    ef.NuMargin(0.8),
    ef.OneClass(0.3),
    ef.Novelty(0.8, 0.1),
    ef.SquaredHinge(2),
    ef.EnclosingBall(0.3),
    ef.LeastSquares(2),
    ef.EpsilonTube(2, 0.25),
    ef.EpsilonTube(2, 0),
]
QUADRATIC = [each for each in OBJECTIVES if not each.structure(1).entropy]


@dataclass(frozen=True)
class Stripped(ef.Objective):
    inner: ef.Objective

    labelled = property(lambda self: self.inner.labelled)
    regression = property(lambda self: self.inner.regression)

    def primal(self, model):
        return self.inner.primal(model)


def both(objective, X, y, **options):
    options |= {"y": y, "intercept": True} if objective.labelled else {}
    return (ef.solve(ef.Problem(each, X, **options)) for each in (objective, Stripped(objective)))


def test_every_built_in_objective_is_here():
    here = {type(objective) for objective in OBJECTIVES}
    assert here == set(BUILT_IN), "Add an instance of each new objective to OBJECTIVES, above."


@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize("kernel", [ef.Linear(), ef.RBF(0.5)], ids=repr)
@pytest.mark.parametrize("objective", OBJECTIVES, ids=repr)
def test_values_supports_and_alphas(objective, kernel, k):
    spread = {ef.HardMargin: 0.25, ef.MaxLikelihood: 1.5}.get(type(objective), 0.6)
    X, y = blobs(30, k, spread=spread)
    if isinstance(objective, ef.MaxLikelihood) and isinstance(kernel, ef.RBF):
        kernel, X = ef.Precomputed(), X @ X.T  # RBF separates everything
    y = y + np.sin(np.arange(30)) if objective.regression else y
    X = X if objective.labelled else X + 2
    weights = np.resize([1, 2, 0.5, 1, 0, 3, 1], 30)
    closed, stated = both(objective, X, y, kernel=kernel, sample_weight=weights)
    assert (stated.certificate.status, stated.solver) == ("certified", closed.solver)
    assert stated.value == pytest.approx(closed.value, rel=1e-10)
    if ef.sparsity(closed).unique:
        assert_array_equal(stated.support, closed.support)
        assert_allclose(stated.dual_alpha, closed.dual_alpha, atol=1e-8)
        assert_allclose(stated.primal_alpha, closed.primal_alpha, atol=1e-7)
    dual = ef.formulate(stated.problem, "dual").cvxpy_problem
    assert dual.solve("CLARABEL") == pytest.approx(closed.value, rel=1e-5)


@pytest.mark.filterwarnings("ignore:The optimal weights are 0")
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kernel", [ef.Linear(), ef.RBF(0.5)], ids=repr)
@pytest.mark.parametrize("objective", QUADRATIC[1:], ids=repr)
def test_the_sets_of_optima_on_a_grid_with_ties_and_twins(objective, kernel, seed):
    rng = np.random.default_rng(seed)
    y = np.arange(12) % (2 + seed % 2)
    X = rng.integers(1, 4, size=(12, 2)) + np.outer(y, [1, 0])
    y = X[:, 0] / 2 + rng.integers(2, size=12) / 2 if objective.regression else y
    closed, stated = map(ef.sparsity, both(objective, X, y, kernel=kernel))
    assert stated.unique == closed.unique
    for name in ("alpha_min", "alpha_max", "intercept_min", "intercept_max"):
        assert_allclose(getattr(stated, name), getattr(closed, name), atol=1e-7, err_msg=name)
    for name in ("must_support", "may_support"):
        assert_array_equal(getattr(stated, name), getattr(closed, name), err_msg=name)
    if closed.unique:
        assert_array_equal(stated.state, closed.state)
    for one, other in ((closed, stated), (stated, closed)):
        assert ef.verify(one.solution.problem, dual_alpha=other.vertex)
        assert not ef.verify(one.solution.problem, dual_alpha=other.vertex + 0.01)
