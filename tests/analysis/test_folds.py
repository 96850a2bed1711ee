"""What a fold fits for itself, against scikit-learn's pipelines and against deleted rows."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn.model_selection import LeaveOneOut, PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from typer.testing import CliRunner

import expfam_cvx as ef
from expfam_cvx.cli import app
from tests.oracle import blobs

X, Y = blobs(24)
X = X * [1, 30] + [5, -200]
SIGNS = 2 * Y - 1
TABLE = pd.DataFrame(X, columns=["a", "b"])
WEIGHTS = np.resize([1, 2, 0, 0.5, 3], 24)
LIBSVM = 1e-4
"""Its kernel values are in single precision."""


def machine(X, y=Y, kernel=ef.RBF(), **options):  # noqa: B008 (kernels are immutable)
    return ef.Problem(ef.SoftMargin(3), X, y, kernel=kernel, intercept=True, **options)


def standardised(table, y=Y, sample_weight=None, categorical=(), **options):
    recipe = ef.Preprocessing.fit(
        table, categorical=categorical, standardize=True, sample_weight=sample_weight
    )
    return machine(table, y, preprocessing=recipe, sample_weight=sample_weight, **options)


def peer_margins(peer, X, folds):
    folds = PredefinedSplit(folds) if np.iterable(folds) else folds
    return SIGNS * cross_val_predict(peer, X, Y, cv=folds, method="decision_function")


def scaled_svc(C=3, **options):
    return make_pipeline(StandardScaler(), SVC(C=C, tol=1e-9, **options))


@pytest.mark.parametrize(
    "problem",
    [
        standardised(TABLE),
        standardised(TABLE).replace(intercept=False).replace(intercept=True),
        standardised(TABLE * 2 + 1).replace(X=TABLE),
        pickle.loads(pickle.dumps(standardised(TABLE))),
    ],
    ids=["as stated", "replaced", "scaled by other rows", "pickled"],
)
def test_a_fold_is_scikit_learns_pipeline(problem):
    sweep = ef.cross_validate(problem, C=[1, 10], folds=3)
    for margins, C in zip(sweep.margins, [1, 10], strict=True):
        assert_allclose(margins, peer_margins(scaled_svc(C), X, sweep.fold), atol=LIBSVM)
    assert 'fits the standardisation and gamma="scale" without' in str(sweep)


def test_each_fold_has_its_own_gamma_along_another_parameter():
    sweep = ef.cross_validate(machine(X / 100, kernel=ef.Polynomial(gamma="scale")), degree=[1, 2])
    for margins, degree in zip(sweep.margins, [1, 2], strict=True):
        peer = SVC(C=3, kernel="poly", degree=degree, coef0=1, tol=1e-9)
        assert_allclose(margins, peer_margins(peer, X / 100, sweep.fold), atol=LIBSVM)
    again = ef.cross_validate(sweep.best_problem)
    assert_allclose(again.margins[0], sweep.margins[sweep.errors.argmin()], atol=1e-8)


def test_a_gamma_that_is_given_stays_even_if_scale_came_to_the_same():
    problem = machine(X)
    gamma = problem.kernel.gamma
    swept = ef.cross_validate(problem, gamma=[gamma])
    expected = peer_margins(SVC(C=3, gamma=gamma, tol=1e-9), X, swept.fold)
    for sweep in (swept, ef.cross_validate(problem.replace(kernel=ef.RBF(gamma)))):
        assert_allclose(sweep.margins[0], expected, atol=LIBSVM)
        assert "each fold" not in str(sweep)


@pytest.mark.filterwarnings("ignore:The optimal weights are 0")  # in folds that train on that row
@pytest.mark.parametrize("far", [999, 1e12])
@pytest.mark.parametrize(
    ("state", "grid"),
    [
        (machine, {}),
        (standardised, {"gamma": [0.5, 2]}),
        (lambda table: standardised(table, kernel=ef.Linear()), {"C": [1, 9]}),
        (lambda table: machine(table, kernel=2 * ef.Laplacian() + ef.RBF()), {"value": [1, 3]}),
    ],
)
def test_a_held_out_row_has_no_say(state, grid, far):
    edited = TABLE.copy()
    edited.loc[0, "a"] = far
    before = ef.cross_validate(state(TABLE), **grid)
    after = ef.cross_validate(state(edited), **grid)
    others = np.flatnonzero(before.fold == before.fold[0])[1:]
    assert_allclose(after.margins[:, others], before.margins[:, others], atol=1e-9)


def test_a_fold_is_the_same_steps_on_fewer_rows():
    """With weights, categories, and a column that only a held-out row keeps from being constant."""
    table = TABLE.assign(kind=np.resize(["x", "y", "z"], 24), rare=7.0 * (np.arange(24) == 1))
    sweep = ef.cross_validate(standardised(table, Y, WEIGHTS, ["kind"]), folds=3)
    for fold in range(3):
        held = sweep.fold == fold
        fit = ef.solve(standardised(table[~held], Y[~held], WEIGHTS[~held], ["kind"]))
        expected = fit.log_odds_ratio_at(table[held], Y[held])
        assert_allclose(sweep.margins[0, held], expected, atol=1e-8)


@pytest.mark.usefixtures("always_sparse")
def test_sparse_rows_have_their_own_gamma():
    rows = scipy.sparse.csr_matrix(np.maximum(X - X.mean(axis=0), 0))
    problem = machine(rows)
    assert scipy.sparse.issparse(problem.data)
    sweep = ef.cross_validate(problem)
    expected = peer_margins(SVC(C=3, tol=1e-9), rows, sweep.fold)
    assert_allclose(sweep.margins[0], expected, atol=LIBSVM)


def test_columns_that_came_standardised_are_taken_as_they_are_and_remarked_on():
    scaled = StandardScaler().fit_transform(X)
    sweep = ef.cross_validate(machine(scaled))
    expected = peer_margins(SVC(C=3, tol=1e-9), scaled, sweep.fold)
    assert_allclose(sweep.margins[0], expected, atol=LIBSVM)
    assert "looks standardised" in str(sweep)
    corners = np.column_stack([SIGNS, np.resize([1, 1, -1, -1], 24)])
    for problem in (machine(X), machine(corners), standardised(TABLE)):
        assert "looks standardised" not in str(ef.cross_validate(problem))


@pytest.mark.parametrize(
    "problem", [standardised(TABLE), machine(X, kernel=ef.RBF() + ef.Laplacian(0.5))]
)
def test_a_loaded_problem_has_the_same_folds(problem, tmp_path):
    ef.save(ef.solve(problem), tmp_path / "model.npz", with_data=True)
    loaded = ef.load(tmp_path / "model.npz").problem
    assert_allclose(*(ef.cross_validate(each).margins for each in (loaded, problem)), atol=1e-8)


def test_a_loaded_gamma_stays_fixed_although_scale_would_have_given_it(tmp_path):
    problem = ef.Problem(ef.SoftMargin(), X, Y, kernel=ef.RBF())
    fixed = problem.replace(kernel=problem.kernel)
    ef.save(ef.solve(fixed), tmp_path / "model.npz", with_data=True)
    margins = ef.cross_validate(ef.load(tmp_path / "model.npz").problem).margins
    assert_allclose(margins, ef.cross_validate(fixed).margins, atol=1e-8)
    assert not np.allclose(margins, ef.cross_validate(problem).margins, atol=1e-4)


def test_the_command_standardises_without_the_weights_of_classes(tmp_path):
    TABLE.assign(label=Y).to_csv(tmp_path / "a.csv", index=False)
    options = "--standardize --class-weight 1=4 --kernel rbf --gamma 1/2 --C 3 --intercept --json"
    run = CliRunner().invoke(app, ["cross-validate", str(tmp_path / "a.csv"), *options.split()])
    found = json.loads(run.stdout)
    expected = peer_margins(scaled_svc(gamma=0.5, class_weight={1: 4}), X, found["fold"])
    assert_allclose(found["margins"][0], expected, atol=LIBSVM)


def test_leave_one_out_keeps_one_kernel_and_says_how_to_refit():
    problem = standardised(TABLE)
    found = ef.sparsity(ef.solve(problem), leave_one_out=True)
    fixed = SVC(C=3, gamma=problem.kernel.gamma, tol=1e-9)
    expected = peer_margins(fixed, problem.X, LeaveOneOut())
    assert_allclose(found.leave_one_out_margins, expected, atol=LIBSVM)
    assert found.leave_one_out_error <= found.leave_one_out_bound
    said = " ".join(str(found).split())
    assert "one fixed kernel" in said
    assert "cross-validate with 24 folds" in said
    refitted = ef.cross_validate(problem, folds=24).margins[0]
    assert_allclose(refitted, peer_margins(scaled_svc(), X, LeaveOneOut()), atol=LIBSVM)


def test_a_sweep_reaches_into_a_kernel_on_objects():
    def shared_letters(A, B):
        return np.array([[len(set(a) & set(b)) for b in B] for a in A], dtype=float)

    words, y = ["ab", "abc", "ad", "ay", "xz", "xyz"], [0, 0, 0, 1, 1, 1]
    problem = machine(words, y, ef.Constant(1) * shared_letters)
    sweep = ef.cross_validate(problem, folds=3, value=[0.01])
    twin = machine(0.01 * shared_letters(words, words), y, ef.Precomputed())
    assert_allclose(sweep.margins, ef.cross_validate(twin, folds=3).margins, atol=1e-9)
    assert "each fold" not in str(ef.cross_validate(sweep.best_problem, folds=3))
