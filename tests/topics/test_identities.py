"""The claims about these models hold on tables of data, and fail when a side is wrong."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest

import expfam_cvx as ef
from expfam_cvx.analysis.identities import likelihoods, other_models
from expfam_cvx.analysis.identities.checking import CLAIMS
from expfam_cvx.analysis.identities.study import DoesNotApply, Study
from tests.oracle import blobs

X, y = blobs(16, spread=0.4)
WEIGHTS = np.arange(16) % 3
OURS = [claim for claim in CLAIMS if claim.check.__module__ == other_models.__name__]


def study(X=X, y=y, **options):
    return Study(ef.Problem(ef.SoftMargin(), X, y, **options), C=1, sigma2=2, nu=0.5)


@pytest.mark.parametrize(
    ("data", "skipped"),
    [
        (study(), []),
        (study(X + 100, intercept=True), []),
        (study(kernel=ef.RBF(), sample_weight=WEIGHTS, intercept=True), []),
        (study(*blobs(15, 3, spread=0.2)), ["one equation", "evidence"]),
        (
            study(X @ X.T, kernel=ef.Precomputed(), sample_weight=WEIGHTS),
            ["Bayes is linear"],
        ),
    ],
)
def test_the_claims_hold(data, skipped):
    assert len(OURS) == 7
    for claim in OURS:
        if claim.name in skipped:
            with pytest.raises(DoesNotApply):
                claim.check(data)
        else:
            assert claim.check(data).holds, claim.name


@pytest.mark.parametrize(
    ("name", "model", "spoil"),
    [
        (
            "ridge primal = dual",
            "fit_regression",
            lambda f, *a, **k: f(*a, **k, noise=len(k["form"])),
        ),
        ("ridge = GP mean", "fit_regression", lambda f, *a, **k: f(*a, **k, noise=1.01)),
        ("one equation", "fit_regression", lambda f, *a, **k: f(*a, **k, noise=1.01)),
        ("evidence", "laplace_posterior", lambda f, s: replace(f(s), log_evidence=-s.value)),
        ("Bayes is linear", "fit_generative", lambda f, *a, **k: replace(f(*a, **k), intercept=0)),
        ("chain = softmax", "fit_crf", lambda f, *a, **k: f(*a, **k | {"sigma2": 2.02})),
        ("Novikoff", "fit_perceptron", lambda f, *a, **k: replace(f(*a, **k), margin=100)),
    ],
)
def test_each_claim_can_fail(name, model, spoil, monkeypatch):
    honest = getattr(other_models, model)
    monkeypatch.setattr(other_models, model, lambda *a, **k: spoil(honest, *a, **k))
    (claim,) = (claim for claim in OURS if claim.name == name)
    assert not claim.check(study()).holds


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("kernel", [ef.Linear(), ef.RBF(0.5)], ids=repr)
def test_the_tempered_likelihood_is_that_of_cvxpy(kernel, intercept):
    def tempered(model):
        losses = cp.logistic((1 - model.margins[:, 0]) / likelihoods.TEMPERATURE)
        loss = 3 * likelihoods.TEMPERATURE * (model.weights @ losses)
        return ef.Program(minimize=model.squared_norm / 2 + loss)

    options = {"kernel": kernel, "intercept": intercept, "sample_weight": np.arange(30) % 3}
    value, _ = likelihoods._tempered(ef.Problem(ef.SoftMargin(), *blobs(), **options), 3)
    assert value == pytest.approx(
        ef.solve(ef.Problem(tempered, *blobs(), **options)).value, rel=1e-8
    )
