"""Kernels of low rank, on which SMO crawls: their features, and the interior-point method."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import expfam_cvx as ef
from expfam_cvx.expansion import Curvature, Gram
from expfam_cvx.expansion.nystrom import Nystrom
from expfam_cvx.problem import posed
from expfam_cvx.solution import point_of
from expfam_cvx.solvers.hinge import interior_point as interior
from expfam_cvx.solvers.hinge import shrinking
from expfam_cvx.solvers.hinge.active_set import descend
from expfam_cvx.solvers.hinge.face import Face
from expfam_cvx.solvers.hinge.interior_point import interior_point
from expfam_cvx.solvers.hinge.low_rank import LowRank
from expfam_cvx.solvers.monitor import Monitor
from tests.oracle import assert_optimal, blobs

RANDOM = np.random.default_rng(0)
LINE, REPEATS = RANDOM.normal(size=(1200, 1)), RANDOM.normal(size=(40, 3))[np.arange(1200) % 40]
PLANE = RANDOM.normal(size=(500, 2))


def test_landmarks_reach_the_rank_and_stop_there():
    nystrom = Nystrom(Gram(ef.RBF(0.5), REPEATS))
    nystrom.grow(30)
    assert (nystrom.rank, nystrom.is_exact) == (30, False)
    nystrom.grow(500)
    assert (nystrom.rank, nystrom.is_exact) == (40, True)
    assert_allclose(nystrom.features @ nystrom.features.T, ef.RBF(0.5)(REPEATS), atol=1e-13)


def test_a_kernel_of_full_rank_is_left_to_smo():
    low_rank = LowRank(posed(ef.Problem(ef.SoftMargin(), *blobs(600, d=8), kernel=ef.RBF(1))).loss)
    assert not low_rank.is_within(500)


@pytest.mark.parametrize(("n_distinct", "is_soon"), [(300, True), (520, False)])
def test_a_few_stalls_pay_for_a_low_rank_but_not_for_a_full_one(n_distinct, is_soon):
    X, y = blobs(520, 3)
    problem = ef.Problem(ef.SoftMargin(), X[np.arange(520) % n_distinct], y, kernel=ef.Laplacian(1))
    low_rank = LowRank(posed(problem).loss)
    assert any(low_rank.after_stall(520) for _ in range(5)) == is_soon
    assert any(low_rank.after_stall(520) for _ in range(200))


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize(
    ("objective", "k"),
    [
        (ef.SoftMargin(3), 2),
        (ef.SoftMargin(3), 4),
        (ef.Ranking(1), 3),
        (ef.NuMargin(0.7), 2),
        (ef.NuMargin(1), 3),
        (ef.EpsilonTube(1, 0.3), 2),
    ],
    ids=repr,
)
@pytest.mark.parametrize("way_out", ["at its end", "by Newton's step on a face"])
def test_the_central_path_ends_at_the_active_set_methods_answer(
    objective, k, intercept, way_out, monkeypatch
):
    monkeypatch.setattr(interior, "UNKNOWNS_PER_MOVE", np.inf)  # no face is small
    if way_out == "at its end":
        monkeypatch.setattr(interior, "FACE_GAP", 0)
    X, y = blobs(120, k)
    y = np.sin(X[:, 0]) + y if objective.regression else y
    problem = ef.Problem(objective, X, y, kernel=ef.RBF(0.3), intercept=intercept)
    twin, low_rank = point_of(ef.solve(problem, solver="native")), LowRank(posed(problem).loss)
    assert low_rank.is_within(120 * k)
    a, _ = interior_point(posed(problem).loss, low_rank.space, Monitor())
    assert_array_equal(a == 0, twin.a == 0)
    assert_allclose(a, twin.a, atol=1e-6 * twin.a.max())


@pytest.mark.parametrize(
    ("objective", "X", "k"),
    [(ef.SoftMargin(1), LINE, 6), (ef.SoftMargin(1), REPEATS, 8), (ef.NuMargin(1), 3 * LINE, 3)],
    ids=["a line", "repeats", "nu = 1"],
)
@pytest.mark.filterwarnings("ignore:The optimal weights are 0")
def test_flat_faces_are_not_left_one_bound_at_a_time(objective, X, k, monkeypatch):
    restrict, bounds, steps = Face.restrict, [], []
    monkeypatch.setattr(Face, "restrict", lambda *given: bounds.append(restrict(*given)))
    y = np.random.default_rng(1).permutation(1200) % k
    problem = ef.Problem(objective, X, y, kernel=ef.RBF(0.5), intercept=True)
    solution = ef.solve(problem, callback=steps.append)
    assert solution.certificate.status == "certified"
    assert_optimal(solution, ef.RBF(0.5)(X), 1e-7)
    assert len(bounds) + len(steps) < 200


@pytest.mark.filterwarnings("ignore:The optimal weights are 0")
def test_a_face_full_of_ties_is_not_factored(monkeypatch):
    monkeypatch.setattr(LowRank, "after_stall", lambda *_: False)
    monkeypatch.delattr(shrinking, "pivot")
    y = np.random.default_rng(1).permutation(600) % 8
    problem = ef.Problem(ef.SoftMargin(1), REPEATS[:600], y, kernel=ef.RBF(0.5), intercept=True)
    assert ef.solve(problem).certificate.status == "certified"


def test_early_steps_factor_few_of_the_features(monkeypatch):
    widths = []

    def recorded(space, *others):
        widths.append(space.features.shape[1])
        return Curvature(space, *others)

    monkeypatch.setattr(interior, "Curvature", recorded)
    monkeypatch.setattr(interior, "FACE_GAP", 0)
    X, y = blobs(300, 3)
    problem = ef.Problem(ef.NuMargin(0.8), X, y, kernel=ef.RBF(0.3), intercept=True)
    low_rank = LowRank(posed(problem).loss)
    assert low_rank.is_within(600)
    a, _ = interior_point(posed(problem).loss, low_rank.space, Monitor())
    assert widths[0] < low_rank.space.features.shape[1] / 3 < widths[-1]
    assert_allclose(a, point_of(ef.solve(problem, solver="native")).a, atol=1e-6 * a.max())


@pytest.mark.parametrize(
    ("objective", "X", "k", "share"),
    [(ef.NuMargin(1), 2 * PLANE, 3, 0.8), (ef.SoftMargin(1), REPEATS[:400], 8, 0.7)],
    ids=["a small face", "a face full of ties"],
)
@pytest.mark.filterwarnings("ignore:The optimal weights are 0")
def test_a_settled_face_saves_the_last_steps(objective, X, k, share, monkeypatch):
    y = np.random.default_rng(1).permutation(len(X)) % k
    loss = posed(ef.Problem(objective, X, y, kernel=ef.RBF(0.5), intercept=True)).loss
    low_rank = LowRank(loss)
    assert low_rank.is_within(2000)

    def run():
        steps = []
        monitor = Monitor(callback=steps.append)
        found = descend(loss, *interior_point(loss, low_rank.space, monitor), Monitor())
        return len(steps), loss.primal(found)

    n_steps, value = run()
    monkeypatch.setattr(interior, "FACE_GAP", 0)
    n_to_the_end, twin = run()
    assert n_steps <= share * n_to_the_end
    assert value == pytest.approx(twin, rel=1e-9)


def test_the_central_path_stops_at_a_theta_of_zero():
    rng, steps = np.random.default_rng(0), []
    X, y = rng.normal(size=(2000, 2)), rng.permutation(2000) % 2
    problem = ef.Problem(ef.NuMargin(0.3), X, y, kernel=ef.RBF(0.5), intercept=True)
    with pytest.warns(UserWarning, match="The optimal weights are 0"):
        solution = ef.solve(problem, callback=lambda progress: steps.append(progress.stage))
    assert solution.certificate.status == "certified"
    assert np.abs(ef.RBF(0.5)(X) @ (solution.dual_alpha * (2 * y - 1))).max() < 1e-7
    assert 0 < steps.count("interior point") < 30
