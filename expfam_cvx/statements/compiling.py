"""From a cvxpy problem to its cone program, and from that program's numbers back again."""

from types import SimpleNamespace
from typing import Any

import cvxpy as cp
import scipy.sparse as sp

from expfam_cvx._support.cvxpy_internals import constant_term, places_of_variables
from expfam_cvx._support.warning import muted_libraries
from expfam_cvx.cones.cone_program import ConeProgram, Pair
from expfam_cvx.cones.kinds import cones_of

MOST_BY_DEFAULT = 3000
"""Unknowns. cvxpy 1.10's default back end is the quickest up to here, but its memory can grow with
their square: 15 GB for 60,000, and it crashes where that is not to be had."""


class Compiled:
    """cvxpy compiles for Clarabel, which takes every cone, and leaves squares as they are."""

    def __init__(self, problem: cp.Problem) -> None:
        is_large = sum(each.size for each in problem.variables()) > MOST_BY_DEFAULT
        with muted_libraries():  # cvxpy warns of which back end it compiles with
            data, self._chain, self._inverse = problem.get_problem_data(
                cp.CLARABEL, canon_backend="SCIPY" if is_large else None, solver_opts={}
            )
        q = data["c"]
        P = data.get("P", sp.csr_array((len(q), len(q))))
        offset = constant_term(self._inverse)
        self.program = ConeProgram(P, q, data["A"], data["b"], cones_of(data["dims"]), offset)
        self.program.A.eliminate_zeros()
        self.columns, self.stand_ins = places_of_variables(data, self._chain)
        """By id: where each compiled variable starts in x, and what each stated one has become."""

    def solution(self, pair: Pair, value: float = 0) -> Any:
        """cvxpy's record of the variables and multipliers at a pair, where the goal is `value`."""
        as_from_clarabel = SimpleNamespace(
            status="Solved",
            x=pair.x,
            z=pair.z,
            obj_val=value - self.program.offset,
            solve_time=0,
            iterations=0,
        )
        return self._chain.invert(as_from_clarabel, self._inverse)
