"""A topic with a program of its own has the optimum of its statement, which is solved apart."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax

import expfam_cvx as ef
from benchmarks.topics import stated_crf, stated_density, stated_entropy
from expfam_cvx.topics import Domain, fit_crf, fit_density


def assert_same_optimum(stated, topic):
    assert stated.certificate.status == topic.certificate.status == "certified"
    assert stated.value == pytest.approx(topic.certificate.primal_value, rel=1e-9)


@pytest.mark.parametrize(
    ("kernel", "domain"),
    [
        (ef.RBF(1), Domain.box(-5, 5, 96)),
        (ef.Polynomial(2), Domain.box(-5, 5, 96)),
        (ef.RBF(0.1), Domain.box([-3, -3], [3, 3], 10)),
    ],
)
def test_the_density(kernel, domain):
    sample, new = np.random.default_rng(0).uniform(-2, 2, (2, 30, domain.points.shape[1]))
    topic = fit_density(sample, kernel=kernel, sigma2=2, domain=domain)
    stated = stated_density(sample, kernel, 2, domain)
    g = logsumexp(stated.decision_function(domain.points), b=domain.weights)

    assert_same_optimum(stated, topic)
    assert_allclose(np.exp(stated.decision_function(new) - g), topic.pdf(new), rtol=1e-7)


def test_maximum_entropy():
    features = np.arange(1.0, 7)[:, None] ** [1, 2]
    topic = ef.max_entropy(features, [4, 18])
    stated = stated_entropy(features, [4, 18])

    assert_same_optimum(stated, topic)
    assert_allclose(softmax(features @ stated.theta), topic.p, rtol=1e-9)


@pytest.mark.parametrize("k", [2, 3])
def test_the_random_field(k):
    rng = np.random.default_rng(0)
    labels = [rng.permutation(length) % k for length in (4, 1, 6)]
    sequences = [each[:, None] + rng.normal(size=(len(each), 2)) for each in labels]
    topic = fit_crf(sequences, labels, sigma2=4)
    stated = stated_crf(sequences, labels, 4)

    assert_same_optimum(stated, topic)
    assert_allclose(stated.theta, topic.theta, atol=1e-8)
    assert_allclose(stated.variables["transitions"], topic.transitions, atol=1e-8)
