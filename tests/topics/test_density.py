"""Density estimates, against closed forms and the equations that define them."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad
from scipy.stats import multivariate_normal, norm

import expfam_cvx as ef
from expfam_cvx.topics import Domain, fit_density

LINE = Domain.box(-5, 5, 96)


def powers(X):
    return np.hstack([X, X**2])


def two_bumps(m, seed=0):
    rng = np.random.default_rng(seed)
    return rng.choice([-1.5, 1.5], m) + 0.6 * rng.normal(size=m)


def test_x_and_its_square_recover_the_gaussian():
    x = np.random.default_rng(0).normal(1, 2, 200)
    density = fit_density(x, statistics=powers, domain=Domain.box(-20, 20))
    assert_allclose(density.theta, [x.mean() / x.var(), -0.5 / x.var()], rtol=1e-11)
    assert_allclose(density.pdf(x), norm.pdf(x, x.mean(), x.std()), rtol=1e-10)
    assert_allclose(density.log_pdf(x), powers(x[:, None]) @ density.theta - density.log_partition)
    assert density.value == pytest.approx(-norm.logpdf(x, x.mean(), x.std()).sum(), rel=1e-12)
    assert density.formulate().solve("CLARABEL") == pytest.approx(density.value, rel=1e-6)
    assert density.pdf([21]) == 0


def test_a_quadratic_kernel_recovers_the_gaussian_in_the_plane():
    X = np.random.default_rng(0).normal(size=(100, 2)) @ [[1, 0.5], [0, 0.8]]
    twin = multivariate_normal(X.mean(axis=0), np.cov(X.T, bias=True))
    assert_allclose(fit_density(X, kernel=ef.Polynomial(2)).pdf(X), twin.pdf(X), rtol=1e-4)


def test_indicators_on_a_finite_set_give_the_frequencies():
    density = fit_density(
        [0, 2, 2, 1, 2, 0], statistics=lambda X: X == [0, 1, 2], domain=Domain.finite([0, 1, 2])
    )
    assert_allclose(density.pdf([0, 1, 2, 0.5]), [2 / 6, 1 / 6, 3 / 6, 0], rtol=1e-12)


def test_the_prior_moves_the_moments_by_theta_over_m_sigma2():
    x = two_bumps(20)
    density = fit_density(x, statistics=powers, sigma2=0.01, domain=LINE)
    expected = [quad(lambda z, n=n: z**n * density.pdf(z)[0], -5, 5)[0] for n in (1, 2)]
    assert_allclose(expected, powers(x[:, None]).mean(axis=0) - density.theta / (20 * 0.01))


@pytest.mark.parametrize("kernel", [ef.RBF(1), lambda A, B: (1 + A @ B.T / 9) ** 4])
def test_the_kernel_estimate_solves_its_integral_equation(kernel):
    x, z = two_bumps(30)[:, None], np.linspace(-4, 4, 9)[:, None]
    density = fit_density(x, kernel=kernel, sigma2=2, domain=LINE)
    fine = Domain.box(-5, 5, 300)
    mass = fine.weights * density.pdf(fine.points)
    f = 2 * (kernel(z, x).sum(axis=1) - 30 * kernel(z, fine.points) @ mass)
    assert mass.sum() == pytest.approx(1, rel=1e-9)
    assert_allclose(density.log_pdf(z), f - density.log_partition, atol=1e-7)
    assert density.theta is None


def test_the_error_falls_as_the_sample_grows():
    z = LINE.points[:, 0]
    truth = (norm.pdf(z, -1.5, 0.6) + norm.pdf(z, 1.5, 0.6)) / 2

    def error(m, **family):
        density = fit_density(two_bumps(m), sigma2=10, domain=LINE, **family)
        return LINE.weights @ np.abs(density.pdf(z) - truth)

    errors = [error(m, kernel=ef.RBF(0.5)) for m in (30, 300, 3000)]
    assert errors[0] > errors[1] > errors[2]
    # The Gaussian family cannot make two bumps, so its error stays where a small sample's is.
    assert errors[2] < min(errors[0], error(3000, statistics=powers)) / 4


def test_weights_are_repeats():
    x, options = two_bumps(6), {"kernel": ef.RBF(), "sigma2": 1}
    weighted = fit_density([*x, 99], sample_weight=[1, 2, 3, 1, 1, 1, 0], **options)
    repeated = fit_density(np.repeat(x, [1, 2, 3, 1, 1, 1]), **options)
    assert_allclose(weighted.pdf(x), pickle.loads(pickle.dumps(repeated)).pdf(x), rtol=1e-9)


def test_novelty_beside_the_one_class_machine():
    x = two_bumps(100)[:, None]
    density = fit_density(x, kernel=ef.RBF(0.5), sigma2=10, domain=LINE)
    machine = ef.solve(ef.Problem(ef.OneClass(nu=0.2), x, kernel=ef.RBF(0.5)), solver="native")
    p0, probes = density.threshold(0.2), [[-4], [-1.5], [1.5], [4]]
    assert np.sum(density.predict(x, p0) == -1) in (19, 20)
    assert list(density.predict(probes, p0)) == list(machine.predict(probes)) == [-1, 1, 1, -1]
    assert density.predict([0], p0) == -1


def test_a_coarse_grid_is_noticed():
    with pytest.warns(ef.ExpfamWarning, match="too coarse"):
        fit_density(two_bumps(30), kernel=ef.RBF(20), sigma2=1, domain=Domain.box(-5, 5, 10))


def test_an_unseen_outcome_has_no_maximum_likelihood():
    with pytest.raises(ef.NoOptimumError, match="Give sigma2"):
        fit_density([0, 1], statistics=lambda X: X == [0, 1, 2], domain=Domain.finite([0, 1, 2]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "exactly one"),
        ({"kernel": ef.RBF()}, "Give sigma2"),
        ({"kernel": ef.Precomputed(), "sigma2": 1}, "all over the domain"),
        ({"kernel": ef.Sigmoid(1, -1), "sigma2": 1}, "indefinite"),
        ({"statistics": [1, 2]}, "must be a function"),
        ({"statistics": lambda X: X[:1]}, "returned shape"),
        ({"statistics": powers, "sigma2": 0}, "greater than 0"),
        ({"statistics": powers, "domain": (0, 1)}, "Domain.box"),
        ({"statistics": powers, "domain": Domain.box(0, 1)}, "Row 2 .* outside"),
        ({"statistics": powers, "domain": Domain.box([0, 0], [3, 3])}, "domain has 2"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ef.InputError, match=message):
        fit_density([0.1, 0.5, 2], **options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Domain.box(1, 1), "below high"),
        (lambda: Domain.box([0] * 4, [1] * 4), "no default"),
        (lambda: Domain.box([0] * 9, [1] * 9, 100), "GB"),
        (lambda: Domain.finite([1, 1]), "twice"),
        (lambda: fit_density([1, 1], statistics=powers), "constant"),
    ],
)
def test_bad_domains(call, message):
    with pytest.raises(ef.InputError, match=message):
        call()
