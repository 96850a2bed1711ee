"""Model files with their data: round trips, stored files, and damaged or edited ones."""

import json
import zipfile
from dataclasses import fields, replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import expfam_cvx as ef
from expfam_cvx.io.models.stored_json import KERNELS, OBJECTIVES
from expfam_cvx.objectives import BUILT_IN
from tests.io.editing import edit
from tests.oracle import LABELLED, UNLABELLED, blobs

VERSION_1 = Path(__file__).parent / "version_1"
VERSION_2 = Path(__file__).parent / "version_2"
X, y = blobs(16)
X3, y3 = blobs(18, k=3)
WEIGHTS = np.arange(16) % 3


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.npz"


def solved(objective, points=X, labels=y, **options):
    labels = labels if objective.labelled else None
    return ef.solve(ef.Problem(objective, points, labels, **options), solver="native")


def assert_round_trip(solution, path, new):
    ef.save(solution, path, with_data=True)
    loaded = ef.load(path)
    assert loaded.decision_function(new).tobytes() == solution.decision_function(new).tobytes()
    assert_array_equal(loaded.predict(new), solution.predict(new), strict=True)
    for name in ("primal_alpha", "dual_alpha", "intercept", "theta", "rho", "margins"):
        assert_array_equal(getattr(loaded, name), getattr(solution, name), strict=True)
    assert (loaded.certificate, loaded.attempts) == (solution.certificate, solution.attempts)
    assert str(loaded) == str(solution)
    return loaded


@pytest.mark.parametrize("objective", LABELLED + UNLABELLED, ids=repr)
def test_every_objective_comes_back_bit_for_bit(objective, path):
    kernel = ef.Linear() if objective == ef.MaxLikelihood() else ef.RBF()
    points = blobs(16, spread=3)[0]
    solution = solved(objective, points, kernel=kernel, sample_weight=WEIGHTS)
    assert_round_trip(solution, path, X3)


TARGETS = np.sin(X[:, 0]) + X[:, 1] + 3
NEWER = [
    (ef.SquaredHinge(2), y),
    (ef.EnclosingBall(Fraction(1, 3)), None),
    (ef.LeastSquares(2), TARGETS),
    (ef.EpsilonTube(2, epsilon=0.25), TARGETS),
    (ef.EpsilonTube(epsilon=0), np.arange(16)),
]


@pytest.mark.parametrize("kernel", [ef.Linear(), ef.RBF()], ids=repr)
@pytest.mark.parametrize(("objective", "labels"), NEWER, ids=lambda part: type(part).__name__)
def test_the_objectives_of_version_2_come_back_and_are_audited(objective, labels, kernel, path):
    options = {"kernel": kernel, "sample_weight": WEIGHTS, "intercept": objective.labelled}
    solution = solved(objective, X, labels, **options)
    assert assert_round_trip(solution, path, X3).problem.objective == objective
    edit(path, dual_alpha=lambda a: a / 2, primal_alpha=lambda a: a / 2)
    with pytest.warns(ef.ExpfamWarning, match="does not hold"):
        assert ef.load(path).certificate.status == "uncertified"


def test_edited_targets_are_noticed(path):
    ef.save(solved(ef.LeastSquares(), X, TARGETS), path, with_data=True)
    edit(path, y=lambda targets: targets + np.eye(16)[3])
    with pytest.warns(ef.ExpfamWarning, match="does not hold"):
        ef.load(path)


@pytest.mark.parametrize(("objective", "version"), [(ef.SoftMargin(), 1), (ef.SquaredHinge(), 2)])
def test_a_file_has_the_lowest_version_that_can_hold_it(objective, version, path):
    ef.save(solved(objective), path, with_data=True)
    assert json.loads(zipfile.Path(path, "model.json").read_bytes())["version"] == version


@pytest.mark.parametrize("coding", [None, [[0, 1], [1, 1], [3, 0]]])
@pytest.mark.parametrize("kernel", [ef.Polynomial(2), 2 * ef.Laplacian() + ef.Linear()], ids=repr)
def test_many_classes(coding, kernel, path):
    labels = np.array(["été", "=1+1", "NA"])[y3]
    solution = solved(ef.Ranking(), X3, labels, kernel=kernel, coding=coding, intercept=True)
    assert assert_round_trip(solution, path, X).problem.kernel == solution.problem.kernel


def test_precomputed_kernels_and_boolean_labels(path):
    solution = solved(ef.SoftMargin(), X @ X.T, y > 0, kernel=ef.Precomputed() + 1)
    assert_round_trip(solution, path, X3 @ X.T)


def test_fractions_survive(path):
    kernel = ef.Polynomial(2, Fraction(1, 3), 0.5) + Fraction(2, 7)
    problem = assert_round_trip(
        solved(ef.SoftMargin(Fraction(1, 3)), kernel=kernel), path, X
    ).problem
    assert (problem.objective.C, problem.kernel) == (Fraction(1, 3), kernel)


def test_numpy_parameters_become_plain_numbers(path):
    ef.save(
        solved(ef.SoftMargin(np.int64(2)), kernel=ef.RBF(np.float32(0.5))), path, with_data=True
    )
    assert "SoftMargin(C=2), kernel RBF(gamma=0.5)" in str(ef.load(path))


def test_preprocessing_and_names_are_applied_once(path):
    frame = pd.DataFrame({"a": 100 * X[:, 0], "b": X[:, 1], "kind": ["u", "v"] * 7 + ["v", "u"]})
    recipe = ef.Preprocessing.fit(frame, categorical=["kind"], standardize=True)
    solution = solved(ef.MAP(), frame, preprocessing=recipe)
    assert (
        assert_round_trip(solution, path, frame[["kind", "b", "a"]]).problem.preprocessing == recipe
    )
    assert_round_trip(solved(ef.MAP(), frame[["a", "b"]]), path, frame[["b", "a"]])


def test_an_unrefined_answer_loads_as_what_it_is(path):
    solution = ef.solve(ef.Problem(ef.SoftMargin(), X, y), form="representer", refine=False)
    assert_round_trip(solution, path, X3)


def test_every_built_in_part_has_a_stable_name_for_each_parameter():
    assert {kind for kind, _ in OBJECTIVES.values()} == set(BUILT_IN)
    for kind, parameters in [*OBJECTIVES.values(), *KERNELS.values()]:
        assert parameters == tuple(field.name for field in fields(kind))


def test_version_1_with_explicit_features():
    """The points -1 and +1 of a standardised column, with the multipliers at their cap of 1/3."""
    loaded = ef.load(VERSION_1 / "linear.npz")
    assert loaded.problem.objective == ef.SoftMargin(Fraction(1, 3))
    assert (loaded.value, loaded.certificate.status) == (pytest.approx(4 / 9), "certified")
    new = {"colour": ["red", "red"], "mass": [0, 50]}
    assert_allclose(loaded.decision_function(new), [-4 / 3, 2])
    assert loaded.predict(new).tolist() == ["apple", "pear"]


@pytest.mark.parametrize("name", ["polynomial", "kernel", "novelty"])
def test_version_1_still_solves_its_problem(name):
    loaded = ef.load(VERSION_1 / f"{name}.npz")
    assert loaded.certificate.status == "certified"
    assert_allclose(loaded.decision_function(X), ef.solve(loaded.problem).decision_function(X))


def test_version_2():
    """Ridge regression of t = x at 1 and 2 has theta = 5 / 6, and the residuals as multipliers."""
    ridge, sparse = (ef.load(VERSION_2 / f"{name}.npz") for name in ("ridge", "sparse"))
    assert_allclose(ridge.dual_alpha, [1 / 6, 1 / 3])
    assert (ridge.problem.y.tolist(), ridge.problem.X.tolist()) == ([1, 2], [[1], [2]])
    assert sparse.problem.data[:, :2].toarray().tolist() == [[1, 0], [0, 1], [0, 3]]
    assert_allclose(sparse.margins, 1)
    assert {ridge.certificate.status, sparse.certificate.status} == {"certified"}


@pytest.mark.parametrize(
    ("objective", "kernel"),
    [
        (ef.SoftMargin(), ef.RBF() + (lambda A, B: A @ B.T)),
        (ef.SoftMargin(), ef.JointFeatures(lambda A, label: A * label)),
    ],
)
@pytest.mark.parametrize("with_data", [False, True])
def test_code_is_refused_and_the_old_file_is_kept(objective, kernel, with_data, path):
    path.write_text("old")
    with pytest.raises(ef.InputError, match="holds no code"):
        ef.save(solved(objective, kernel=kernel), path, with_data)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


def test_foreign_and_missing_files(path):
    with pytest.raises(ef.InputError, match="Cannot read"):
        ef.load(path)
    for write in (path.touch, lambda: path.write_text("a,b\n"), lambda: np.savez(path, X=X)):
        write()
        with pytest.raises(ef.InputError, match="not a model file"):
            ef.load(path)
    with pytest.raises(ef.InputError, match="Solution and then a path"):
        ef.save(path, solved(ef.MAP()))


def test_no_cut_or_flipped_byte_changes_an_answer(path):
    whole = (VERSION_1 / "linear.npz").read_bytes()
    expected = str(ef.load(VERSION_1 / "linear.npz"))
    for at in range(2, len(whole), 29):
        path.write_bytes(whole[:at])
        with pytest.raises(ef.InputError, match="cut short"):
            ef.load(path)
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :])
        try:
            assert str(ef.load(path)) == expected
        except ef.InputError:
            continue


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 6}, "version 6, which is newer"),
        ({"version": 3}, "lacks 'SHA256SUMS'"),
        ({"version": "1"}, "whole number"),
        ({"objective": {"name": "os.system"}}, "not one of .*hard-margin.*upgrade"),
        ({"objective": {"name": "soft-margin"}}, "lacks 'C'"),
        ({"objective": {"name": "soft-margin", "C": 1, "c": 2}}, "no parameter 'c'"),
        ({"objective": {"name": "soft-margin", "C": -1}}, "greater than 0"),
        ({"kernel": {"name": "sum", "left": 1, "right": 2}}, "not a kernel"),
        ({"feature_names": ["one"]}, "2 columns, but 1 names"),
        ({"attempts": []}, "no attempt"),
        ({"rho": 0.5}, "rho cannot be"),
        ({"y": lambda labels: labels.astype(object)}, "allow_pickle=False"),
        ({"X": lambda _: None}, "lacks 'X'"),
        ({"dual_alpha": lambda a: a[1:]}, "shape"),
        ({"theta": lambda theta: theta * np.nan}, "finite"),
        ({"dual_alpha": lambda a: a + (WEIGHTS == 0)}, "weight 0"),
        ({"primal_alpha": lambda a: a + (WEIGHTS == 0)}, "weight 0"),
        ({"intercept": lambda b: b + 1}, "its problem has none"),
    ],
)
def test_impossible_contents_are_named(changes, message, path):
    ef.save(solved(ef.SoftMargin(), sample_weight=WEIGHTS), path, with_data=True)
    edit(path, **changes)
    with pytest.raises(ef.InputError, match=message):
        ef.load(path)


@pytest.mark.parametrize("kernel", [ef.Linear(), ef.RBF()], ids=repr)
@pytest.mark.parametrize(
    "changes",
    [
        {"objective": {"name": "soft-margin", "C": 2}},
        {"X": lambda points: 1.1 * points},
        {"y": lambda labels: np.append(1 - labels[0], labels[1:])},
        {"intercept": lambda b: b + 0.1},
        {"primal_alpha": lambda alpha: 1.01 * alpha},
        {"dual_alpha": lambda a: np.where(a == 1, 2, a)},
        {"dual_alpha": lambda a: np.where(a == 0, -1, a)},
    ],
)
def test_an_edited_model_loses_its_certificate(changes, kernel, path):
    ef.save(solved(ef.SoftMargin(), kernel=kernel, intercept=True), path, with_data=True)
    edit(path, **changes)
    with pytest.warns(ef.ExpfamWarning, match="does not hold"):
        assert ef.load(path).certificate.status == "uncertified"


def test_a_shrunken_hard_margin_is_not_excused_by_rescaling(path):
    ef.save(solved(ef.HardMargin(), kernel=ef.RBF()), path, with_data=True)
    edit(path, primal_alpha=lambda alpha: alpha / 2)
    with pytest.warns(ef.ExpfamWarning, match="hard margin is only 0.5"):
        assert ef.load(path).certificate.status == "uncertified"


def test_a_false_value_is_corrected(path):
    solution = solved(ef.SoftMargin())
    ef.save(
        replace(solution, certificate=replace(solution.certificate, primal_value=0.1)),
        path,
        with_data=True,
    )
    with pytest.warns(ef.ExpfamWarning, match="not 0.1"):
        assert ef.load(path).value == pytest.approx(solution.value)


def test_theta_is_rebuilt_where_a_file_has_none(path):
    solution = solved(ef.SoftMargin(), X + 5, kernel=ef.Polynomial(2), intercept=True)
    ef.save(solution, path, with_data=True)
    edit(path, theta=lambda _: None)
    assert_allclose(ef.load(path).decision_function(X), solution.decision_function(X))
