"""Linear programs along one line agree with HiGHS's."""

from dataclasses import replace

import numpy as np
import pytest

from expfam_cvx.analysis.optima import polytope
from expfam_cvx.analysis.optima.polytope import Polytope


def answers(seed):
    random = np.random.default_rng(seed)
    moves = Polytope.unlimited(3).limited(random.normal(size=(2, 3)), random.random(2))
    moves = replace(moves, equations=random.normal(size=(2, 3)), lower=np.array([-1, -2, -np.inf]))
    images = random.normal(size=(5, 3)) * (random.random((5, 1)) < 0.8)
    target = random.normal(size=5)
    move, distance = moves.nearest(images, target)
    failure = np.max(images @ moves.least_failing(images, target, floor=-1) - target, initial=-1)
    return [distance, np.abs(images @ move - target).sum(), failure, *moves.reach(images)]


@pytest.mark.parametrize("seed", range(12))
def test_a_segment_needs_no_simplex(seed, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Polytope, "_simplex", None)
        by_arithmetic = answers(seed)
    monkeypatch.setattr(polytope, "FEW_VARIABLES", 0)
    assert by_arithmetic == pytest.approx(answers(seed), abs=1e-7)
