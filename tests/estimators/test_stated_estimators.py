"""Statements as estimators: what they predict, which attributes they have, and their `extra`."""

import pickle
from dataclasses import dataclass

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import expfam_cvx as ef
from expfam_cvx.estimators import KernelClassifier, KernelNoveltyDetector, KernelRegressor, by_rows
from tests import machines
from tests.machines import EXTRA, MACHINES, NARROW, NEW, SIGNAL, X, Y, problem_of

PRICES = 1.0 + np.arange(30) % 7
FOLDS = KFold(3, shuffle=True, random_state=0)
OF_ROWS = {"support_", "support_vectors_", "dual_coef_"}
WITH_POINTS = {"universum", "laplacian", "monotone", "density", "multiclass_universum"}
PLAIN = {"robust", "svm_plus", "survival", "nu_regression"}


def fitted(write, kernel=NARROW):
    y = MACHINES[write]
    kind = KernelRegressor if y is SIGNAL else KernelClassifier
    return (KernelNoveltyDetector if y is None else kind)(write, kernel).fit(X, y, extra=EXTRA)


def scores_of(estimator):
    return getattr(estimator, "decision_function", estimator.predict)(NEW)


@pytest.mark.parametrize("write", MACHINES)
def test_each_machine_predicts_as_stated_and_has_only_true_attributes(write):
    estimator = fitted(write)
    scores = scores_of(estimator)
    assert_allclose(scores, ef.solve(problem_of(write)).decision_function(NEW), atol=1e-12)
    assert_allclose(scores_of(pickle.loads(pickle.dumps(estimator))), scores, atol=1e-12)
    present = {name for name in (*OF_ROWS, "intercept_", "coef_") if hasattr(estimator, name)}
    if write.__name__ in PLAIN:
        expansion = NARROW(NEW, estimator.support_vectors_) @ estimator.dual_coef_.T
        assert_allclose((expansion + estimator.intercept_).ravel(), scores, atol=1e-9)
    else:
        assert present == ({"intercept_"} if write.__name__ in WITH_POINTS else set())


def test_linear_weights_are_given_just_where_they_are_the_whole_fit():
    estimator = fitted(machines.universum, ef.Linear())
    assert_allclose(NEW @ estimator.coef_[0] + estimator.intercept_, scores_of(estimator))
    with pytest.raises(AttributeError, match=r"uses at\(Z\).*solution_.functions\[0\]"):
        _ = estimator.dual_coef_
    with pytest.raises(AttributeError, match="There is no coef_: two_kernels"):
        _ = fitted(machines.two_kernels, ef.Linear()).coef_


def test_a_detector_takes_its_threshold_from_the_decision():
    def own_threshold(m):
        r = cp.Variable(name="r")
        cost = m.squared_norm / 2 - r + cp.sum(cp.pos(r - m.f)) / (0.35 * m.n_samples)
        return ef.Program(minimize=cost, decision=lambda Z: m.at(Z) - r)

    ours = KernelNoveltyDetector(own_threshold, NARROW)
    twin = KernelNoveltyDetector(ef.OneClass(0.35), NARROW)
    assert ours.fit_predict(X).tolist() == twin.fit_predict(X).tolist()
    assert_allclose(ours.score_samples(NEW) - ours.offset_, twin.solution_.decision_function(NEW))


@dataclass(frozen=True)
class PricedRidge(ef.Objective):
    alpha: float = 1

    regression = True

    def primal(self, model):
        prices = model.extra["price"].reshape(model.n_samples, -1)[:, 0]
        loss = prices @ cp.square(model.targets - model.f)
        return ef.Program(minimize=self.alpha * model.squared_norm + loss)


RIDGE = KernelRegressor(PricedRidge(), ef.Linear())


@pytest.mark.parametrize("is_routed", [False, True])
@pytest.mark.parametrize(
    "extra",
    [
        pd.DataFrame({"price": PRICES}, index=range(30, 0, -1)),
        by_rows({"site": ["a", "bc"] * 15, "price": np.column_stack([PRICES, X])}),
    ],
    ids=["frame", "by_rows"],
)
def test_extra_follows_its_rows_as_ridge_s_weights_do(extra, is_routed):
    def searched(last, name, **metadata):
        pipeline = Pipeline([("scale", StandardScaler()), ("last", last)])
        return GridSearchCV(pipeline, {name: [0.1, 30]}, cv=FOLDS).fit(X, SIGNAL, **metadata)

    wanted = cross_val_score(Ridge(), X, SIGNAL, cv=FOLDS, params={"sample_weight": PRICES})
    theirs = searched(Ridge(), "last__alpha", last__sample_weight=PRICES)
    with sklearn.config_context(enable_metadata_routing=is_routed):
        found = cross_val_score(RIDGE, X, SIGNAL, cv=FOLDS, params={"extra": extra})
        metadata = {"extra" if is_routed else "last__extra": extra}
        ours = searched(clone(RIDGE), "last__objective__alpha", **metadata)
    assert_allclose(found, wanted)
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    assert_allclose(ours.predict(NEW), theirs.predict(NEW))


def test_privileged_features_follow_a_classifier_s_folds():
    problem = problem_of(machines.svm_plus)
    wanted = ef.cross_validate(problem, folds=3)
    found = cross_val_predict(
        KernelClassifier(machines.svm_plus, NARROW),
        X,
        Y,
        cv=sklearn.model_selection.PredefinedSplit(wanted.fold),
        params={"extra": by_rows(EXTRA)},
        method="decision_function",
    )
    assert_allclose(Y * found, wanted.margins[0], atol=1e-7)


@pytest.mark.parametrize("is_routed", [False, True])
def test_a_dict_in_folds_is_refused_with_the_way_out(is_routed):
    with (
        sklearn.config_context(enable_metadata_routing=is_routed),
        pytest.raises(ef.InputError, match=r"30 rows, but X has 20.*by_rows\(extra\)"),
    ):
        cross_val_predict(RIDGE, X, SIGNAL, cv=FOLDS, params={"extra": {"price": PRICES}})


@pytest.mark.parametrize(
    ("extra", "words"),
    [
        (PRICES, "takes a dict of arrays"),
        ({}, "takes a dict of arrays"),
        ({"a": PRICES, "b": PRICES[1:]}, r"extra\['b'\] has the shape \(29,\)"),
        ({"a": 3}, r"extra\['a'\] has the shape \(\)"),
        ({"a": [[1], [2, 3]]}, "rows of different lengths"),
    ],
)
def test_by_rows_names_what_is_wrong(extra, words):
    with pytest.raises(ef.InputError, match=words):
        by_rows(extra)


@pytest.mark.parametrize(
    ("objective", "words"),
    [
        (ef.SoftMargin(), "is an objective for KernelClassifier"),
        (ef.OneClass(), "is an objective for KernelNoveltyDetector"),
        (machines.robust, "robust never reads model.targets"),
        (machines.two_kernels, "model.y is for classes"),
        (ef.LeastSquares, "objective must be an instance"),
    ],
)
def test_the_regressor_refuses_what_is_no_regression(objective, words):
    with pytest.raises(ef.InputError, match=words):
        KernelRegressor(objective).fit(X, SIGNAL)
