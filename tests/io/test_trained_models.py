"""Model files without the training data: what they predict, hold, refuse and notice."""

import copy
import json
import math
import pickle
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import expfam_cvx as ef
from expfam_cvx.objectives import BUILT_IN
from tests.io.editing import edit, seal
from tests.oracle import LABELLED, UNLABELLED, blobs

VERSION_3 = Path(__file__).parent / "version_3"
X, y = blobs(30, spread=0.7)
NEW, y3 = blobs(30, k=3, seed=1)
TARGETS = np.sin(X[:, 0]) + X[:, 1] + 3
WEIGHTS = np.where(np.arange(30) % 5, 1 + np.arange(30) / 7, 0)
OBJECTIVES = [
    *LABELLED,
    *UNLABELLED,
    ef.SquaredHinge(2),
    ef.EnclosingBall(Fraction(1, 3)),
    ef.LeastSquares(2),
    ef.EpsilonTube(2, epsilon=0.25),
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.npz"


def solved(objective, points=X, labels=y, **options):
    labels = TARGETS if objective.regression else labels if objective.labelled else None
    return ef.solve(ef.Problem(objective, points, labels, **options), solver="native")


def reloaded(solution, path):
    ef.save(solution, path)
    return ef.load(path)


def assert_predicts_alike(solution, path, new):
    model = reloaded(solution, path)
    assert model.decision_function(new).tobytes() == solution.decision_function(new).tobytes()
    assert_array_equal(model.predict(new), solution.predict(new), strict=True)
    for name in ("classes", "intercept", "theta", "rho", "value"):
        assert_array_equal(getattr(model, name), getattr(solution, name), strict=True)
    assert model.certificate == solution.certificate
    return model


def contents(path):
    """The arrays, and the manifest."""
    with np.load(path) as archive:
        arrays = {name: archive[name] for name in archive if name != "SHA256SUMS"}
    return arrays, json.loads(arrays.pop("model.json"))


def wide(points):
    """The same points among so many empty columns that they stay sparse."""
    return scipy.sparse.hstack(
        [scipy.sparse.csr_array(points), scipy.sparse.csr_array((30, 40_000))]
    )


def test_the_objectives_here_are_all_that_there_are():
    here = {type(objective) for objective in OBJECTIVES}
    assert here == set(BUILT_IN), "Add an instance of each new objective to OBJECTIVES, above."


@pytest.mark.parametrize("objective", OBJECTIVES, ids=repr)
@pytest.mark.parametrize("is_explicit", [True, False])
def test_every_objective_predicts_bit_for_bit_from_the_rows_with_a_coefficient(
    objective, is_explicit, path
):
    points, kernel = X + 2, ef.Polynomial(2) if is_explicit else ef.RBF() + ef.Linear()
    if objective == ef.HardMargin():
        points = blobs(30, spread=0.2)[0]
    if objective == ef.MaxLikelihood():  # the kernel must not separate the classes
        points = blobs(30, spread=3)[0]
        kernel = ef.Linear() if is_explicit else ef.RBF()
        points = points if is_explicit else points[np.arange(30) // 9]
    solution = solved(objective, points, kernel=kernel, sample_weight=WEIGHTS)
    model = assert_predicts_alike(solution, path, np.vstack([points, NEW]))
    if isinstance(objective, ef.MAP | ef.MaxLikelihood):
        assert_array_equal(model.predict_proba(NEW), solution.predict_proba(NEW))
    else:
        with pytest.raises(ef.InputError, match="not a likelihood"):
            model.predict_proba(NEW)
    arrays, manifest = contents(path)
    names = {"theta"} if is_explicit else {"X", "coefficients"}
    assert arrays.keys() - {"classes", "intercept"} == names
    if not is_explicit:
        assert_array_equal(arrays["X"], points[solution.support])
    private = [*points.flat, *TARGETS, *WEIGHTS[WEIGHTS % 1 > 0]]
    assert not any(str(number) in json.dumps(manifest) for number in private)


@pytest.mark.parametrize("form", ["representer", "factored", "dual"])
def test_no_solver_leaves_other_rows_in_the_file(form, path):
    problem = ef.Problem(ef.SoftMargin(10), X, y, kernel=ef.RBF(0.2), intercept=True)
    solution = ef.solve(problem, form=form)
    ef.save(solution, path)
    assert_array_equal(contents(path)[0]["X"], X[solution.margins < 1 + 1e-9])


@pytest.mark.parametrize("kernel", [ef.Linear(), ef.RBF()], ids=repr)
@pytest.mark.parametrize("objective", [ef.MAP(), ef.OneClass()], ids=repr)
def test_a_row_of_weight_0_leaves_no_trace(objective, kernel, path):
    files = []
    for shift, label in ((0, "a"), (5, "c")):
        points, labels = X + 2 + shift * (WEIGHTS == 0)[:, None], np.array(["a", "b"])[y]
        labels[WEIGHTS == 0] = label
        ef.save(solved(objective, points, labels, kernel=kernel, sample_weight=WEIGHTS), path)
        arrays, manifest = contents(path)
        files.append({name: array.tolist() for name, array in arrays.items()} | manifest)
    assert files[0] == files[1]


@pytest.mark.filterwarnings("ignore::expfam_cvx.errors.ExpfamWarning")
@pytest.mark.parametrize("as_given", [np.asarray, wide])
def test_a_constant_holds_no_row(as_given, path):
    tube = solved(ef.EpsilonTube(epsilon=100), as_given(X), kernel=ef.RBF(1), intercept=True)
    model = assert_predicts_alike(tube, path, as_given(NEW))
    assert_array_equal(model.predict(as_given(NEW)), tube.intercept)
    assert {name: a.size for name, a in contents(path)[0].items()} == {
        "coefficients": 0,
        "intercept": 1,
    }


@pytest.mark.parametrize("coding", [None, [[0, 1], [1, 1], [3, 0]]])
@pytest.mark.parametrize("kernel", [ef.Linear() + Fraction(1, 3), 2 * ef.Laplacian()], ids=repr)
def test_many_classes(coding, kernel, path):
    labels = np.array(["été", "=1+1", "NA"])[y3]
    solution = solved(ef.Ranking(), NEW, labels, kernel=kernel, coding=coding, intercept=True)
    model = assert_predicts_alike(solution, path, X)
    assert_array_equal(model.log_odds_ratio_at(NEW, labels), solution.log_odds_ratio)


def test_two_boolean_classes_with_a_score_each(path):
    assert_predicts_alike(solved(ef.MAP(), labels=y > 0, coding="per_class"), path, NEW)


def test_a_large_problem_comes_back_with_its_compiled_kernel(path):
    assert_predicts_alike(solved(ef.SoftMargin(), *blobs(600), kernel=ef.RBF()), path, NEW)


def test_a_gram_matrix_is_not_stored(path):
    solution = solved(ef.SoftMargin(), X @ X.T, kernel=ef.Precomputed() + 1)
    model = assert_predicts_alike(solution, path, NEW @ X.T)
    assert contents(path)[0].keys() == {"coefficients", "intercept", "classes"}
    with pytest.raises(ef.InputError, match="has 30, one for each training row"):
        model.predict(NEW)


def test_a_ball_that_can_score_only_its_own_rows_is_not_saved_without_them(path):
    solution = solved(ef.EnclosingBall(), X @ X.T, kernel=ef.Precomputed())
    with pytest.raises(ef.InputError, match="with_data=True"):
        ef.save(solution, path)
    assert not path.exists()


@pytest.mark.parametrize("objective", [ef.SoftMargin(), ef.EnclosingBall()], ids=repr)
@pytest.mark.parametrize("kernel", [ef.Linear(), ef.RBF(1), ef.Polynomial(2)], ids=repr)
def test_sparse_rows(objective, kernel, path):
    solution = solved(objective, wide(X), kernel=kernel)
    model = assert_predicts_alike(solution, path, wide(NEW))
    twin = solved(objective, X, kernel=kernel).decision_function(NEW)
    assert_allclose(model.decision_function(wide(NEW).toarray()), twin, atol=1e-8)
    held = [] if kernel == ef.Linear() else X[solution.support].ravel()
    assert_array_equal(contents(path)[0].get("X_data", []), held)


def test_columns_are_matched_and_prepared(path):
    frame = pd.DataFrame({"a": 100 * X[:, 0], "b": X[:, 1], "kind": ["u", "v", "v"] * 10})
    recipe = ef.Preprocessing.fit(frame, categorical=["kind"], standardize=True)
    solution = solved(ef.MAP(), frame, preprocessing=recipe)
    assert_predicts_alike(solution, path, frame[["kind", "b", "a"]])
    assert_predicts_alike(solved(ef.MAP(), frame[["a", "b"]]), path, frame[["b", "a"]])


def test_a_loaded_model_is_saved_copied_and_shown(path):
    model = reloaded(solved(ef.SoftMargin(), kernel=ef.RBF()), path)
    first = path.read_bytes()
    for twin in (model, copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        ef.save(twin, path)
        assert path.read_bytes() == first
    text = " ".join(str(model).split())
    assert "when it was saved; without its data, it is not proved again" in text
    assert f"holds {len(contents(path)[0]['X'])} of the training points" in text


def test_an_uncertified_answer_is_recorded_as_one(path):
    solution = solved(ef.SoftMargin())
    claim = replace(solution.certificate, dual_value=-np.inf, gap=np.inf, status="uncertified")
    assert reloaded(replace(solution, certificate=claim), path).certificate == claim


PROBLEM = ef.Problem(ef.MAP(), X, y)
NEEDS = {
    "sparsity": ef.sparsity,
    "verify": lambda model: ef.verify(PROBLEM, model),
    "start": lambda model: ef.solve(PROBLEM, start=model),
    "save": lambda model: ef.save(model, "never.npz", with_data=True),
    "worked_solution": ef.worked_solution,
    "standard_errors": ef.standard_errors,
    "posterior": ef.topics.laplace_posterior,
    "same_classifier": lambda model: ef.same_classifier(model, model),
    **{
        name: getattr(ef.plot, name)
        for name in ("alphas", "data", "draw", "margins", "panels", "probabilities", "regions")
    },
}


@pytest.mark.parametrize("name", NEEDS)
def test_what_needs_the_data_says_so(name, path):
    model = reloaded(ef.solve(PROBLEM), path)
    with pytest.raises(ef.InputError, match=r"without its training data.*with_data=True"):
        NEEDS[name](model)


def test_every_attribute_of_a_solution_is_there_or_says_why_not(path):
    solution = ef.solve(PROBLEM)
    model = reloaded(solution, path)
    absent = {name for name in dir(solution) if name[0] != "_" and not hasattr(model, name)}
    assert {"problem", "dual_alpha", "support", "margins", "to_csv"} <= absent
    for name in absent:
        with pytest.raises(ef.InputError, match="with_data=True"):
            getattr(model, name)
    with pytest.raises(AttributeError, match="no attribute 'suport'"):
        _ = model.suport


def test_with_data_is_a_truth_value(path):
    with pytest.raises(ef.InputError, match="True or False, not 'no'"):
        ef.save(ef.solve(PROBLEM), path, with_data="no")


def test_nu_is_c_at_the_factor_rho_without_the_data(path):
    nu = solved(ef.NuMargin(0.4), kernel=ef.RBF(0.5), intercept=True)
    first = reloaded(nu, path)
    for miss, factor in ((1, pytest.approx(nu.rho)), (1.001, None)):
        twin = ef.solve(nu.problem.replace(objective=ef.SoftMargin(miss / (30 * nu.rho))))
        for other in (twin, reloaded(twin, path)):
            assert ef.same_classifier(other, first).factor == factor


def test_theta_is_compared_at_the_rows_of_the_other(path):
    solution = solved(ef.SoftMargin(), intercept=True)
    assert ef.same_classifier(reloaded(solution, path), solution).factor == pytest.approx(1)
    assert not ef.same_classifier(solved(ef.MAP()), ef.load(path))
    gram = solved(ef.SoftMargin(), X @ X.T, kernel=ef.Precomputed())
    with pytest.raises(ef.InputError, match="with_data=True"):
        ef.same_classifier(gram, reloaded(gram, path))


def test_one_stored_row_still_tells_two_kernels_apart(path):
    """Both have the score 0 at that row."""
    narrow, broad = (
        reloaded(solved(ef.OneClass(1), [[1, 0]], kernel=ef.RBF(gamma)), path) for gamma in (2, 1)
    )
    assert "on the stored points, but not elsewhere" in ef.same_classifier(narrow, broad).reason


ALPHA = 1 / (1 - math.exp(-1))
"""Of a hard margin between two points at which the kernel is 1/e."""


@pytest.mark.parametrize(
    ("name", "new", "scores", "labels", "value"),
    [
        # The points -1 and +1 of a standardised column, with the multipliers at their cap of 1/3.
        ("linear", {"colour": ["red"] * 2, "mass": [0, 50]}, [-4 / 3, 2], ["apple", "pear"], 4 / 9),
        ("kernel", [[2]], [ALPHA * (math.exp(-1) - math.exp(-4))], [1], ALPHA),
        ("sparse", scipy.sparse.eye_array(2, 400_000), [-1, 1], [0, 1], ALPHA),
        # The points -1, 1 and 3 give f(x) = x, here at x = 2.
        ("precomputed", [[-2, 2, 6]], [2], [1], 1 / 2),
        # A radius of 3 around (4, 1). The score is 9 less the squared distance.
        ("ball", [[4, 1], [1, 1], [4, 5]], [9, 0, -7], [1, 1, -1], 9),
        # Each unit vector has a class to itself, and leads the other two by 1.
        ("coded", [[0, 3, 0]], [[-1, 2, -1]], ["b"], 1),
    ],
)
def test_version_3(name, new, scores, labels, value):
    model = ef.load(VERSION_3 / f"{name}.npz")
    assert_allclose(model.decision_function(new), scores, rtol=1e-12)
    assert model.predict(new).tolist() == labels
    assert (model.value, model.certificate.status) == (pytest.approx(value), "certified")


def test_no_cut_or_flipped_byte_changes_an_answer(path):
    whole = (VERSION_3 / "kernel.npz").read_bytes()
    expected = ef.load(VERSION_3 / "kernel.npz").decision_function([[2]])
    for at in range(2, len(whole), 7):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            try:
                assert ef.load(path).decision_function([[2]]) == expected
            except ef.InputError:
                continue


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"coefficients": lambda alpha: 1.01 * alpha}, "'coefficients.npy' has been changed"),
        ({"X": lambda _: None}, "'X.npy' has been changed"),
        ({"kernel": {"name": "rbf", "gamma": 2}}, "'model.json' has been changed"),
        ({"certificate": lambda c: c | {"gap": 0.5}}, "'model.json' has been changed"),
        ({"version": 2}, "lacks 'sample_weight'"),
    ],
)
def test_an_edit_is_refused(changes, message, path):
    path.write_bytes((VERSION_3 / "kernel.npz").read_bytes())
    edit(path, **changes)
    with pytest.raises(ef.InputError, match=f"is damaged.*{message}"):
        ef.load(path)


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("kernel", {"coefficients": lambda alpha: alpha[1:]}, "coefficients has shape"),
        ("kernel", {"coefficients": lambda alpha: alpha * np.nan}, "finite"),
        ("kernel", {"coefficients": lambda _: None}, "lacks 'coefficients'"),
        ("kernel", {"X": lambda _: None}, "lacks 'X'"),
        ("kernel", {"X": lambda rows: np.hstack([rows, rows])}, "X has 2 columns"),
        ("kernel", {"classes": lambda classes: classes[::-1]}, "in order"),
        ("kernel", {"classes": lambda _: np.arange(3)}, "is for two classes"),
        ("kernel", {"classes": lambda _: None}, "needs labels"),
        ("kernel", {"kernel": 3}, "must be a kernel"),
        ("kernel", {"objective": 3}, "objective must be"),
        ("kernel", {"shape": [3, -1]}, "number of columns"),
        ("kernel", {"margin_size": None}, "margin_size must be"),
        ("kernel", {"certificate": lambda c: c | {"status": "fine"}}, "not the status"),
        ("linear", {"theta": lambda theta: theta[1:]}, "theta has shape"),
        ("linear", {"kernel": {"name": "rbf", "gamma": 1}}, "theta has shape"),
        ("linear", {"feature_names": ["one"]}, "2 columns, but 1 names"),
        ("sparse", {"X_indices": lambda indices: indices + 10**6}, "damaged sparse"),
        ("precomputed", {"coefficients": lambda alpha: alpha[1:]}, "coefficients has shape"),
        ("ball", {"rho": None}, "rho must be"),
        ("coded", {"coding": "signed"}, "is for two classes"),
    ],
)
def test_impossible_contents_are_named_even_with_right_checksums(name, changes, message, path):
    path.write_bytes((VERSION_3 / f"{name}.npz").read_bytes())
    edit(path, **changes)
    seal(path)
    with pytest.raises(ef.InputError, match=f"is damaged.*{message}"):
        ef.load(path)
