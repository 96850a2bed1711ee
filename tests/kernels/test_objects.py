"""A function's points may be anything. Its twin is the linear kernel on counts of letters."""

import pickle
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC

import expfam_cvx as ef
from expfam_cvx.estimators import KernelClassifier, KernelNoveltyDetector

WORDS, Y = ["aab", "ab", "abca", "a", "cc", "bcc", "cbcb", "ac"], [0, 0, 0, 0, 1, 1, 1, 1]
NEW = ["ba", "cb"]


def spectrum(A, B):
    return [[sum(Counter(b)[item] for item in a) for b in B] for a in A]


def counts(words):
    return [[word.count(letter) for letter in "abc"] for word in words]


def twins(X=WORDS, kernel=spectrum, linear=ef.Linear(), **options):  # noqa: B008
    options |= {"intercept": True}
    objective = options.pop("objective", ef.SoftMargin(2))
    return (
        ef.Problem(objective, X, Y, kernel=kernel, **options),
        ef.Problem(objective, counts(WORDS), Y, kernel=linear, **options),
    )


@pytest.mark.parametrize(
    "dress",
    [
        list,
        np.array,
        lambda words: pd.Series(words, index=range(5, 5 + len(words))),
        lambda words: tuple(map(tuple, words)),
        lambda words: [[*map(ord, word)] for word in words],
        lambda words: [word.translate(str.maketrans("abc", "123")) for word in words],
    ],
)
@pytest.mark.parametrize("objective", [ef.SoftMargin(2), ef.MAP(3)])
def test_objects_are_their_features(dress, objective):
    weights = [1, 0, 2, 1, 1, 1, 3, 1]
    ours, twin = map(ef.solve, twins(dress(WORDS), objective=objective, sample_weight=weights))
    assert ours.value == pytest.approx(twin.value, rel=1e-10)
    scores = pickle.loads(pickle.dumps(ours)).decision_function(dress(NEW))
    assert_allclose(scores, twin.decision_function(counts(NEW)), atol=1e-8)


def test_the_algebra_and_the_analyses_follow():
    kernel = 2 * (spectrum + ef.Constant(1)) * spectrum
    ours, twin = twins()
    assert "kernel spectrum," in str(ef.solve(ours))
    assert ef.exact(ours).value == ef.exact(twin).value
    assert ef.compare(ours).agree
    assert_allclose(*(ef.cross_validate(it, folds=2, C=[0.1, 5]).errors for it in (ours, twin)))
    for changes, same in [
        ({"kernel": kernel}, {"kernel": 2 * (ef.Linear() + 1) * ef.Linear()}),
        ({"X": WORDS[::-1]}, {"X": counts(WORDS[::-1])}),
        ({"X": WORDS[2:], "y": Y[2:], "sample_weight": None}, {"X": counts(WORDS[2:])}),
    ]:
        values = [
            ef.solve(it).value for it in (ours.replace(**changes), twin.replace(**changes | same))
        ]
        assert values[0] == pytest.approx(values[1], rel=1e-10)


def test_what_cannot_work_is_refused(tmp_path):
    solution = ef.solve(twins()[0])
    with pytest.raises(ef.InputError, match="Put a single one in a list"):
        solution.predict("ab")
    with pytest.raises(ef.InputError, match="spectrum"):
        ef.save(solution, tmp_path / "model.npz")
    with pytest.raises(ef.KernelError, match="reshape"):
        twins(np.arange(8.0), lambda A, B: A @ B.T)
    with pytest.raises(ef.KernelError, match="indefinite"):
        twins(kernel=lambda A, B: -np.array(spectrum(A, B)))
    with pytest.raises(ef.InputError, match="NaN in row 0"):
        twins(np.full((8, 2), np.nan))
    with pytest.raises(ef.InputError, match="two dimensions"):
        twins(kernel=ef.RBF())


def test_the_estimators_take_objects_as_svc_does():
    ours = KernelClassifier(kernel=spectrum).fit(WORDS, Y)
    theirs = SVC(kernel=lambda A, B: np.array(spectrum(A, B)), tol=1e-9).fit(WORDS, Y)
    assert_allclose(ours.decision_function(NEW), theirs.decision_function(NEW), atol=1e-6)
    assert cross_val_score(ours, WORDS, Y, cv=2).shape == (2,)
    detector, twin = (
        KernelNoveltyDetector(kernel=spectrum),
        KernelNoveltyDetector(kernel=ef.Linear()),
    )
    scores = twin.fit(counts(WORDS)).score_samples(counts(NEW))
    assert_allclose(detector.fit(WORDS).score_samples(NEW), scores, atol=1e-8)
