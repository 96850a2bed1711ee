"""Every objective, form and coding meets the optimality conditions, with and without refinement."""

import numpy as np
import pytest

import expfam_cvx as ef
from tests.oracle import LABELLED, UNLABELLED, assert_optimal, blobs

CODINGS = {
    "signed": (2, "signed"),
    "two-per-class": (2, "per_class"),
    "per-class": (3, "per_class"),
    "related": (3, [[1, 0], [0.5, 1], [-1, 0.2]]),
}
KERNELS = {
    "linear": (ef.Linear(), lambda X: X @ X.T),
    "rbf": (ef.RBF(0.7), lambda X: np.exp(-0.7 * ((X[:, None] - X) ** 2).sum(axis=2))),
}


def problems():
    for objective in LABELLED:
        for coding in CODINGS:
            for intercept in (False, True):
                name = f"{type(objective).__name__}-{coding}-{'b' if intercept else 'no_b'}"
                yield pytest.param(objective, coding, intercept, id=name)
    for objective in UNLABELLED:
        yield pytest.param(objective, None, False, id=type(objective).__name__)


def build(objective, coding, intercept, kernel):
    k, coding = CODINGS.get(coding, (2, None))
    spread = {ef.HardMargin: 0.25, ef.MaxLikelihood: 1.5}.get(type(objective), 0.6)
    X, y = blobs(24, k, spread=spread)
    weights = np.random.default_rng(1).choice([0.5, 1, 2], len(X))
    weights[5] = 0
    if not objective.labelled:
        X, y = X + 2, None
    kernel, gram = KERNELS[kernel]
    K = gram(X)
    if isinstance(objective, ef.MaxLikelihood) and isinstance(kernel, ef.RBF):
        # RBF separates everything, so the kernel route is tried on a matrix of low rank.
        kernel, K, X = ef.Precomputed(), X @ X.T, X @ X.T
    options = {"kernel": kernel, "intercept": intercept, "coding": coding}
    return ef.Problem(objective, X, y, sample_weight=weights, **options), K


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")  # its value is checked
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("objective", "coding", "intercept"), list(problems()))
def test_optimality_conditions(objective, coding, intercept, kernel):
    problem, K = build(objective, coding, intercept, kernel)
    native = ef.solve(problem, solver="native")
    assert_optimal(native, K, 1e-10)
    for form in ef.forms(problem):
        refined = ef.solve(problem, form=form)
        assert (refined.form, refined.certificate.status) == (form, "certified")
        assert_optimal(refined, K, 1e-10)
        assert not np.any(refined.dual_alpha[5])

        # Refinement would repair a wrong statement, so the solver's own numbers must pass too.
        raw = ef.solve(problem, form=form, solver="CLARABEL", refine=False)
        assert_optimal(raw, K, 1e-4)
        assert raw.value == pytest.approx(native.value, rel=1e-5)

        statement = ef.formulate(problem, form).cvxpy_problem
        assert statement.value is None
        assert statement.solve("CLARABEL") == pytest.approx(native.value, rel=1e-6, abs=1e-7)
