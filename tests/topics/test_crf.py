"""The chain, against flat MAP over every labelling, and against CRFsuite."""

import itertools

import numpy as np
import pycrfsuite
import pytest
from numpy.testing import assert_allclose

import expfam_cvx as ef
from expfam_cvx.topics import fit_crf


def tagged(lengths, k, d=2, seed=0):
    """Labels that tend to repeat, seen through noise."""
    rng = np.random.default_rng(seed)
    labels = [np.cumsum(rng.random(n) < 0.4) + rng.integers(k) for n in lengths]
    labels, centres = [y % k for y in labels], rng.normal(size=(k, d))
    return [centres[y] + rng.normal(size=(len(y), d)) for y in labels], labels


@pytest.mark.parametrize(("length", "k"), [(1, 3), (2, 3), (4, 2)])
def test_short_chains_equal_flat_map(length, k):
    sequences, labels = tagged([length] * 6, k)
    every = list(itertools.product(range(k), repeat=length))
    # The flat model knows only the labellings that it has seen, so it is shown them all.
    sequences, labels = sequences + tagged([length] * len(every), k, seed=1)[0], labels + every

    def phi(X, index):
        y = np.eye(k)[list(every[index])]
        emissions = np.einsum("ntd,ty->ndy", X.reshape(len(X), length, -1), y).reshape(len(X), -1)
        return np.hstack([emissions, np.tile((y[:-1].T @ y[1:]).ravel(), (len(X), 1))])

    X, y = np.reshape(sequences, (len(labels), -1)), [every.index(tuple(y)) for y in labels]
    flat = ef.solve(ef.Problem(ef.MAP(2), X, y, kernel=ef.JointFeatures(phi)), solver="native")
    chain = fit_crf(sequences, labels, sigma2=2)
    assert chain.value == pytest.approx(flat.value, rel=1e-12)
    assert chain.formulate().solve("CLARABEL") == pytest.approx(flat.value, rel=1e-6)
    assert chain.solver in ("ECOS", "CLARABEL")
    assert_allclose(np.append(chain.theta, chain.transitions), flat.theta, atol=1e-10)
    marginals = np.tensordot(flat.predict_proba(X), np.eye(k)[np.array(every)], 1)
    assert_allclose(chain.marginals(sequences), marginals, atol=1e-10)
    g = np.logaddexp.reduce(flat.decision_function(X), axis=1)
    assert_allclose(chain.log_partition(sequences), g, rtol=1e-9)
    assert [tuple(y) for y in chain.predict(sequences)] == [every[i] for i in flat.predict(X)]


@pytest.mark.parametrize("lengths", [[1, 7, 3, 12, 5, 2], [20, 1, 12] * 10])
def test_the_optimum_is_that_of_crfsuite(lengths, tmp_path):
    sequences, labels = tagged(lengths, 3, d=3)
    labels = [np.array(["a", "b", "c"])[y] for y in labels]
    items = [[dict(zip("xyz", token, strict=True)) for token in x] for x in sequences]
    trainer, tagger = pycrfsuite.Trainer(verbose=False), pycrfsuite.Tagger()
    for x, y in zip(items, labels, strict=True):
        trainer.append(x, list(y))
    every = {"feature.possible_states": 1, "feature.possible_transitions": 1}
    trainer.set_params({"c2": 1 / 4, "epsilon": 1e-9, "delta": 0, "feature.minfreq": -1e9} | every)
    trainer.train(str(tmp_path / "model"))
    tagger.open(str(tmp_path / "model"))

    chain = fit_crf(sequences, labels, sigma2=2)
    assert chain.certificate.status == "certified"
    assert chain.value == pytest.approx(trainer.logparser.last_iteration["loss"], abs=2e-6)
    transitions = [[tagger.info().transitions[a, b] for b in "abc"] for a in "abc"]
    assert_allclose(chain.transitions, transitions, atol=1e-4)
    assert [list(y) for y in chain.predict(sequences)] == [tagger.tag(x) for x in items]
    marginals = [[tagger.marginal(y, t) for y in "abc"] for t in range(lengths[-1])]
    assert_allclose(chain.marginals(sequences)[-1], marginals, atol=1e-4)


def test_weights_are_repeats():
    sequences, labels = tagged([3, 4, 2], 2)
    weighted = fit_crf(sequences, [labels[0], [7] * 4, labels[2]], sample_weight=[2, 0, 1])
    repeated = fit_crf(*([given[i] for i in (0, 0, 2)] for given in (sequences, labels)))
    assert weighted.formulate().solve("CLARABEL") == pytest.approx(repeated.value, rel=1e-6)
    assert_allclose(weighted.transitions, repeated.transitions, atol=1e-12)


def test_the_statement_grows_linearly_with_the_length():
    def size(length):
        statement = fit_crf(*tagged([length], 2)).formulate()
        return statement.get_problem_data("CLARABEL")[0]["A"].shape[0]

    assert size(30) - size(20) == size(20) - size(10) > 0


@pytest.mark.parametrize(
    ("sequences", "labels", "message"),
    [
        ([], [], "sequences is empty"),
        (5, [], "must be a list"),
        ([np.eye(2)], [[0, 1], [0, 1]], "1 sequences, but labels for 2"),
        ([np.eye(2)], [[0, 1, 1]], "2 tokens, but 3 labels"),
        ([np.eye(2), np.eye(3)], [[0, 1], [0, 1, 1]], r"sequences\[1\].*3 columns"),
        ([np.eye(2)], [[1, 1]], "Two or more"),
        (np.eye(2), [0, 1], "two dimensions"),
    ],
)
def test_bad_input(sequences, labels, message):
    with pytest.raises(ef.InputError, match=message):
        fit_crf(sequences, labels)


def test_one_bare_sequence_is_told_to_go_in_a_list():
    with pytest.raises(ef.InputError, match="list of its own"):
        fit_crf(np.eye(2), ["a", "b"])
