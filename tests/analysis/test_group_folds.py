"""Cross-validation that keeps groups of rows together."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.svm import SVC

import expfam_cvx as ef
from tests.oracle import blobs

X, Y = blobs(36)
GROUPS = np.random.default_rng(0).permutation(36) // 4
PROBLEM = ef.Problem(ef.SoftMargin(), X, Y, intercept=True, extra={"site": GROUPS})


def folds_of(y, groups, objective=None, **options):
    points = np.arange(len(y))[:, None] / 10
    problem = ef.Problem(objective or ef.MAP(), points, y)
    return ef.cross_validate(problem, groups=groups, **options).fold


def test_whole_groups_are_held_out_as_scikit_learn_would():
    found = ef.cross_validate(PROBLEM, folds=3, groups=GROUPS)
    assert len(set(zip(GROUPS, found.fold, strict=True))) == found.n_groups == 9
    assert np.bincount(found.fold).tolist() == [12, 12, 12]
    split = PredefinedSplit(found.fold)
    peer = SVC(kernel="linear", tol=1e-10)
    scores = cross_val_predict(peer, X, Y, cv=split, method="decision_function")
    assert found.margins[0] == pytest.approx(np.where(Y.max() == Y, scores, -scores), abs=1e-4)
    assert "3, stratified, each of 9 groups kept whole" in str(found)


@pytest.mark.parametrize(
    "groups",
    [
        "site",
        [f"ward {9 - each}" for each in GROUPS],
        [each // 2 if each % 2 else str(each // 2) for each in GROUPS.tolist()],
        GROUPS / 7,
        GROUPS[:, None],
        np.column_stack(divmod(GROUPS, 3)),
        GROUPS.astype("datetime64[D]"),
        pd.Series(GROUPS, index=range(36, 0, -1), dtype="category"),
    ],
    ids=["extra", "text", "mixed", "floats", "column", "pairs", "dates", "series"],
)
def test_the_spelling_of_labels_changes_nothing(groups):
    wanted = ef.cross_validate(PROBLEM, folds=2, groups=GROUPS).fold
    assert ef.cross_validate(PROBLEM, folds=2, groups=groups).fold.tolist() == wanted.tolist()


@pytest.mark.parametrize("seed", [None, 0, 1, 2])
def test_sizes_are_even_where_largest_first_would_give_seven_and_five(seed):
    groups = np.repeat(range(5), [3, 3, 2, 2, 2])
    fold = folds_of(np.arange(12) / 2, groups, ef.LeastSquares(), folds=2, seed=seed)
    assert np.bincount(fold).tolist() == [6, 6]


@pytest.mark.parametrize("seed", [None, 0, 1])
def test_each_fold_has_its_share_of_each_class(seed):
    groups = np.arange(36) // 3
    y = np.array([0, 0, 0, 1] * 3)[groups]
    fold = folds_of(y, groups, folds=3, seed=seed)
    assert pd.crosstab(fold, y).to_numpy().tolist() == [[9, 3]] * 3


def test_a_rare_class_is_spread_at_the_cost_of_balance():
    y = [0, 1] * 10 + [0, 1, 2] + [2]
    fold = folds_of(y, [0] * 20 + [1] * 3 + [2], folds=2)
    assert fold[22] != fold[23]


def test_a_seed_deals_the_groups_anew_and_always_alike():
    first, again, other = (folds_of(Y, GROUPS, folds=3, seed=seed) for seed in (1, 1, 2))
    assert first.tolist() == again.tolist()
    assert len(set(zip(first, other, strict=True))) > 3


def test_rows_of_weight_zero_are_absent_and_need_no_group():
    is_kept = GROUPS > 2
    groups = np.where(is_kept, GROUPS, np.nan)
    found = ef.cross_validate(PROBLEM.replace(sample_weight=1.0 * is_kept), folds=3, groups=groups)
    assert found.fold[is_kept].tolist() == folds_of(Y[is_kept], GROUPS[is_kept], folds=3).tolist()
    assert set(found.fold[~is_kept]) == {-1}
    assert found.n_groups == 6


@pytest.mark.parametrize(
    ("groups", "words"),
    [
        (GROUPS[1:], r"groups has the shape \(35,\).* 36 rows"),
        (4, r"groups has the shape \(\)"),
        ("ward", "no extra called 'ward'. The names are: 'site'"),
        ([None, *GROUPS[1:]], "no label in row 0"),
        (["a", np.nan] * 18, "no label in rows 1, 3"),
        (pd.array([*GROUPS[1:], None], dtype="Int64"), "no label in row 35"),
        (np.array(["NaT", *["2020-01-01"] * 35], "datetime64[D]"), "no label in row 0"),
        (np.ma.masked_equal(np.arange(36), 5), "no label in row 5"),
        ([{each} for each in GROUPS], "must hold labels"),
        (GROUPS % 4, "4 groups, too few for 5 folds"),
        (np.where(Y.max() == Y, -1, GROUPS), f"class {Y.max()} are in one group"),
    ],
)
def test_bad_groups_are_named(groups, words):
    with pytest.raises(ef.InputError, match=words):
        ef.cross_validate(PROBLEM, groups=groups)


def test_three_groups_that_share_classes_in_a_ring_need_three_folds():
    y = [0, 1, 1, 2, 2, 0]
    groups = [0, 0, 1, 1, 2, 2]
    with pytest.raises(ef.InputError, match=r"would lack class .*Use more folds"):
        folds_of(y, groups, folds=2)
    assert folds_of(y, groups, folds=3).tolist() == groups


def test_a_parameter_called_groups_is_not_taken_for_labels():
    @dataclass(frozen=True)
    class Grouped(ef.SoftMargin):
        groups: int = 2

    problem = PROBLEM.replace(objective=Grouped())
    with pytest.raises(ef.InputError, match="To vary the parameter, rename it"):
        ef.cross_validate(problem, groups=[1, 2])
    assert ef.cross_validate(problem, groups="site").n_groups == 9
