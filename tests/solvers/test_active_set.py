"""The active-set method's ways out: of a large face, of a stale one, and of a vertex."""

import numpy as np
import pytest
from sklearn.svm import SVC

import expfam_cvx as ef
from expfam_cvx.problem import posed
from expfam_cvx.solution import point_of
from expfam_cvx.solvers.certifying import bracket_of
from expfam_cvx.solvers.hinge import active_set
from expfam_cvx.solvers.hinge.face import Face
from expfam_cvx.solvers.monitor import Monitor
from tests.oracle import blobs


def face_sizes(monkeypatch, spoil=lambda face: None):
    """The size of each face that is built from now on. `spoil` gets the first."""
    sizes, build = [], Face.__init__

    def spy(face, space, entries, *rest):
        build(face, space, entries, *rest)
        sizes.append(len(entries))
        if len(sizes) == 1:
            spoil(face)

    monkeypatch.setattr(Face, "__init__", spy)
    return sizes


def test_a_large_face_that_keeps_meeting_bounds_is_left_for_small_ones(monkeypatch):
    X, y = blobs(1000)
    problem, sizes = ef.Problem(ef.SoftMargin(), X, y, kernel=ef.RBF(0.01)), face_sizes(monkeypatch)
    found = active_set.descend(posed(problem).loss, np.full((1000, 1), 0.5), np.zeros(3), Monitor())
    assert sizes[:2] == [1000, active_set.SMALL_FACE]
    bracket = bracket_of(posed(problem).loss, found)
    assert bracket.upper == pytest.approx(bracket.lower, rel=1e-12)


def test_a_stale_face_is_built_again(monkeypatch):
    X, y = blobs(60)
    problem = ef.Problem(ef.SoftMargin(10), X, y, kernel=ef.RBF(1), intercept=True)
    start = point_of(ef.solve(problem))
    a = np.where(posed(problem).loss.dual_set.is_free(start.a), start.a * (1 - 1e-5), start.a)

    def wear(face):
        whole_step = face.newton_step
        face.newton_step = lambda gradient: 1e-6 * whole_step(gradient)

    sizes = face_sizes(monkeypatch, wear)
    found = active_set.descend(posed(problem).loss, a, start.thresholds, Monitor())
    assert len(sizes) == 2
    twin = SVC(C=10, gamma=1, tol=1e-10).fit(X, y)
    assert np.flatnonzero(found.a).tolist() == sorted(twin.support_)
    assert found.a == pytest.approx(start.a, abs=1e-10)


@pytest.mark.filterwarnings("ignore:The optimal weights are 0")
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("nu", [0.7, 1])
def test_a_vertex_with_many_ties_is_left(nu, seed):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(3, size=(90, 2)), np.arange(90) % 5
    problem = ef.Problem(ef.NuMargin(nu), X + (y[:, None] == [0, 1]), y, intercept=True)
    value = ef.solve(problem, solver="native").value
    assert value == pytest.approx(ef.formulate(problem).cvxpy_problem.solve("CLARABEL"), abs=1e-7)
