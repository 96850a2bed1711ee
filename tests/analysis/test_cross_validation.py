"""Sweeps, against fits on rows that are really deleted, and on a Dask cluster."""

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster, get_task_stream

import expfam_cvx as ef
from tests.oracle import blobs

X, Y = blobs(31, 3)
WEIGHTS = np.resize([1, 2, 0, 0.5, 1], 31)
PROBLEM = ef.Problem(ef.SoftMargin(), X, Y, kernel=ef.RBF(1), sample_weight=WEIGHTS)


@pytest.mark.parametrize(
    ("kind", "name", "values"),
    [(ef.SoftMargin, "C", [30, 0.1]), (ef.NuMargin, "nu", [0.3, 0.7]), (ef.MAP, "sigma2", [1, 9])],
)
def test_a_fold_is_deleted_rows(kind, name, values):
    sweep = ef.cross_validate(PROBLEM.replace(objective=kind()), folds=3, **{name: values})
    for at, value in enumerate(values):
        wrong = np.zeros(31)
        for fold in range(3):
            held = sweep.fold == fold
            rest = {"X": X[~held], "y": Y[~held], "sample_weight": WEIGHTS[~held]}
            fit = ef.solve(PROBLEM.replace(objective=kind(value), **rest), solver="native")
            wrong[held] = fit.predict(X[held]) != Y[held]
            share = np.average(wrong[held], weights=WEIGHTS[held])
            assert sweep.fold_errors[at, fold] == pytest.approx(share)
        assert sweep.errors[at] == pytest.approx(np.average(wrong, weights=WEIGHTS))
    assert sweep.best == kind(values[sweep.errors.argmin()])
    assert list(sweep.to_frame()["error"]) == list(sweep.errors)


def test_folds_are_stratified():
    fold = ef.cross_validate(PROBLEM, folds=4).fold
    assert np.array_equal(fold == -1, WEIGHTS == 0)
    counts = np.array([np.bincount(fold[(label == Y) & (fold >= 0)]) for label in range(3)])
    assert np.ptp(counts, axis=1).max() <= 1
    assert np.ptp(counts.sum(axis=0)) <= 1


def test_a_dask_cluster_gives_the_same_answers():
    solution = ef.solve(PROBLEM)
    sweep, alone = (
        ef.cross_validate(PROBLEM, C=[0.1, 30]),
        ef.sparsity(solution, leave_one_out=True),
    )
    no_pages = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        LocalCluster(n_workers=1, threads_per_worker=2, host="127.0.0.1", **no_pages) as cluster,
        Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        with get_task_stream(client) as tasks:
            spread = ef.cross_validate(PROBLEM, C=[0.1, 30], n_jobs=2)
        assert any("_refit" in str(task["key"]) for task in tasks.data)
        shared = ef.sparsity(solution, leave_one_out=True, n_jobs=2)
    assert np.array_equal(spread.fold_errors, sweep.fold_errors)
    assert np.array_equal(shared.leave_one_out_mistakes, alone.leave_one_out_mistakes)


def test_an_error_names_its_fold():
    problem = ef.Problem(ef.NuMargin(), X[:8], [0] * 6 + [1] * 2, intercept=True)
    with pytest.raises(ef.NoOptimumError, match="With points 1, 3, 5, 7 held out: NuMargin"):
        ef.cross_validate(problem, folds=2, nu=[0.9])


@pytest.mark.parametrize(
    ("problem", "options", "message"),
    [
        (PROBLEM, {"nu": [0.5]}, "not of nu"),
        (PROBLEM, {"C": []}, "no values"),
        (PROBLEM, {"C": [1, -1]}, "greater than 0"),
        (PROBLEM, {"folds": 1}, "at least 2"),
        (PROBLEM, {"folds": 31}, "too few"),
        (PROBLEM, {"n_jobs": 1.5}, "n_jobs"),
        (ef.Problem(ef.OneClass(), X), {}, "no labels"),
        (ef.Problem(ef.MAP(), X, np.arange(31) == 4), {}, "has only point 5"),
    ],
)
def test_bad_input(problem, options, message):
    with pytest.raises(ef.InputError, match=message):
        ef.cross_validate(problem, **options)
