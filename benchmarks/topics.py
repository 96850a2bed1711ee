"""The models of `ef.topics` against their statements. Run it as `python -m benchmarks.topics`.

A topic keeps a program of its own only while that is the faster. The tests hold each pair to one
optimum.
"""

import argparse
from functools import partial

import cvxpy as cp
import numpy as np

import expfam_cvx as ef
from benchmarks.measuring import duration, print_table, race
from expfam_cvx.topics import Domain, fit_crf, fit_density


def stated_density(sample, kernel, sigma2, domain):
    def density(model):
        g = cp.log_sum_exp(model.at(domain.points) + np.log(domain.weights))
        return ef.Program(minimize=model.squared_norm / (2 * sigma2) + cp.sum(g - model.f))

    return ef.solve(ef.Problem(density, sample, kernel=kernel))


def stated_entropy(features, moments):
    """Its dual, maximum likelihood."""

    def likelihood(model):
        return ef.Program(minimize=cp.log_sum_exp(model.f))

    return ef.solve(ef.Problem(likelihood, features - moments))


def stated_crf(sequences, labels, sigma2):
    """The forward recursion, with >= for =, which the minimum makes tight."""

    def field(model):
        y = model.labels
        k = y.max() + 1
        is_first = model.extra["is_first"]
        later = np.flatnonzero(~is_first)
        A = cp.Variable((k, k), name="transitions")
        forward = cp.Variable((model.n_samples, k), name="forward")
        arriving = forward - model.scores
        limits = [arriving[is_first] == 0]
        for b in range(k):
            paths = forward[later - 1] + A[:, b][None, :]
            limits.append(arriving[later, b] >= cp.log_sum_exp(paths, axis=1))
        g = cp.sum(cp.log_sum_exp(forward[np.roll(is_first, -1)], axis=1))
        given = cp.sum(model.scores[np.arange(len(y)), y]) + cp.sum(A[y[later - 1], y[later]])
        prior = (model.squared_norm + cp.sum_squares(A)) / (2 * sigma2)
        return ef.Program(minimize=prior + g - given, subject_to=limits)

    extra = {"is_first": np.concatenate([np.arange(len(each)) == 0 for each in labels])}
    tokens = np.vstack(sequences)
    return ef.solve(
        ef.Problem(field, tokens, np.concatenate(labels), coding="per_class", extra=extra)
    )


def cases(with_default_plane):
    """Each one's name, its two ways and their arguments, at the sizes of docs and problems."""
    rng = np.random.default_rng(0)
    densities = [
        (30, Domain.box(-5, 5, 96)),
        (300, Domain.box(-8, 8)),
        (2000, Domain.box(-10, 10, 150)),
        (300, Domain.box([-4, -4], [4, 4], 18)),
    ]
    if with_default_plane:
        densities.append((300, Domain.box([-8, -8], [8, 8])))
    for m, domain in densities:
        shape = m, domain.points.shape[1]
        sample = rng.choice([-1.5, 1.5], shape) + 0.6 * rng.normal(size=shape)
        given = {"sample": sample, "kernel": ef.RBF(0.5), "sigma2": 10, "domain": domain}
        name = f"density of {m:,} points in {shape[1]}-D, on {len(domain.points):,} nodes"
        yield name, fit_density, stated_density, given
    for features in (np.arange(1.0, 7)[:, None], rng.normal(size=(2000, 20))):
        given = {"features": features, "moments": features.mean(axis=0) + 0.1}
        yield (
            f"maximum entropy of {len(features):,} outcomes",
            ef.max_entropy,
            stated_entropy,
            given,
        )
    for shape in ((2, 3), (10, 15)):
        labels = np.cumsum(rng.random(shape) < 0.1, axis=1) % 2
        labels[0] = 1 - labels[1]  # so that both labels occur
        sequences = np.dstack([2 * labels - 1 + rng.normal(size=shape), np.ones(shape)])
        given = {"sequences": sequences, "labels": labels, "sigma2": 10}
        yield f"random field of {labels.size:,} tokens", fit_crf, stated_crf, given


def _certified(fit, given):
    assert fit(**given).certificate.status == "certified"


def _rows(with_default_plane):
    for name, topic, stated, given in cases(with_default_plane):
        own, other = race(partial(_certified, topic, given), partial(_certified, stated, given))
        yield name, duration(own), duration(other), f"{other / own:.1f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.topics", description=__doc__)
    parser.add_argument("--plane", action="store_true", help="add the default 2-D grid: minutes")
    rows = _rows(parser.parse_args().plane)
    print_table("Topics against statements", ["model", "topic", "statement", "ratio"], rows)
