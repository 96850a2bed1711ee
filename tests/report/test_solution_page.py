"""What the page of a solution shows of its numbers."""

import re
from dataclasses import replace

import numpy as np

import expfam_cvx as ef


def test_rounding_dust_is_shown_as_zero():
    problem = ef.Problem(ef.HardMargin(), [[-1, 3], [1, 3]], [0, 1], intercept=True)
    solution = replace(ef.solve(problem), theta=np.array([1, -2e-31]), intercept=1e-17)
    assert re.search(r"weights w +\[1, 0\]\nintercept b +0\n", str(solution))
    assert "10^{-" not in ef.worked_solution(solution)


def test_a_tiny_weight_of_a_huge_feature_is_kept():
    solution = ef.solve(ef.Problem(ef.HardMargin(), [[-1e20], [1e20]], [0, 1]), solver="native")
    assert "[1e-20]" in str(solution)
