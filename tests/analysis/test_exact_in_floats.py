"""An exact solution as a Solution: the same optimum, proved again in floats."""

from dataclasses import replace

import numpy as np
import pytest

import expfam_cvx as ef
from expfam_cvx.solvers.exact.rational_problem import obstacle
from tests.analysis.optima_oracle import CALTECH, degenerate

pytestmark = pytest.mark.filterwarnings("ignore:The optimal weights are 0")

X, y = [[0, 0], [3, 0], [0, 2], [-1, -1], [3, 2], [1, 1]], [0, 1, 1, 0, 2, 2]
PROBLEMS = [
    ef.Problem(ef.SoftMargin(0.5), X, y, kernel=ef.Polynomial(2), intercept=True),
    ef.Problem(ef.NuMargin(0.5), X, y, kernel=ef.Linear() + 4, sample_weight=[1, 0, 2, 1, 1, 1]),
    ef.Problem(ef.HardMargin(), X, y, kernel=ef.Polynomial(5), intercept=True),
    ef.Problem(ef.OneClass(0.5), np.add(X, 2)),
    ef.Problem(ef.Novelty(), np.add(X, 2)),
]
RANDOM = [case[0].problem for seed in range(12) if (case := degenerate(seed))]


@pytest.mark.parametrize("problem", PROBLEMS + [each for each in RANDOM if not obstacle(each)])
def test_it_is_the_same_optimum(problem):
    exact = ef.exact(problem)
    solution = exact.to_solution()
    for name in ("dual_alpha", "primal_alpha", "intercept"):
        assert np.array_equal(getattr(solution, name), np.array(getattr(exact, name), float))
    assert solution.rho == (None if exact.rho is None else float(exact.rho))
    assert solution.certificate.status == "certified"
    assert solution.value == pytest.approx(float(exact.value), abs=1e-12)
    np.testing.assert_allclose(solution.margins, exact.margins.astype(float), atol=1e-10)
    assert ef.sparsity(exact).unique == ef.sparsity(ef.solve(problem, solver="native")).unique


@pytest.mark.parametrize("problem", PROBLEMS)
def test_it_can_be_saved(problem, tmp_path):
    solution = ef.exact(problem).to_solution()
    ef.save(solution, tmp_path / "model", with_data=True)
    loaded = ef.load(tmp_path / "model")
    assert loaded.certificate.status == "certified"
    assert np.array_equal(loaded.predict(X), solution.predict(X))


def test_the_certificate_is_earned():
    exact = ef.exact(CALTECH)
    doubled = replace(exact, dual_alpha=2 * exact.dual_alpha)
    assert doubled.to_solution().certificate.status == "uncertified"


def test_sparsity_says_plainly_that_there_are_other_optima():
    page = " ".join(str(ef.sparsity(ef.exact(CALTECH))).split())
    assert 'not unique; one optimal choice, in the column "vertex", uses 4 points' in page
