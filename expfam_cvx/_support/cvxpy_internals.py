"""What we need of cvxpy beyond the names that it exports: most kinds of node, and its compiler.

Other modules import only from `cvxpy` and the documented `cvxpy.constraints`. A new version may
move any of this, which is why pyproject.toml bounds it.
"""

from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.affine_atom import AffAtom
from cvxpy.atoms.affine.binary_operators import BinaryOperator, DivExpression
from cvxpy.atoms.affine.concatenate import Concatenate
from cvxpy.atoms.affine.hstack import Hstack
from cvxpy.atoms.affine.index import index, special_index
from cvxpy.atoms.affine.promote import Promote
from cvxpy.atoms.affine.unary_operators import NegExpression
from cvxpy.atoms.affine.vstack import Vstack
from cvxpy.atoms.affine.wraps import nonneg_wrap, nonpos_wrap, nsd_wrap
from cvxpy.atoms.atom import Atom
from cvxpy.atoms.elementwise.elementwise import Elementwise
from cvxpy.atoms.suppfunc import SuppFuncAtom
from cvxpy.lin_ops.lin_utils import get_id
from cvxpy.problems.problem_form import ProblemForm
from cvxpy.reductions.solvers.defines import SOLVER_MAP_CONIC, SOLVER_MAP_QP
from cvxpy.transforms.indicator import indicator
from cvxpy.transforms.partial_optimize import PartialProblem

__all__ = [
    "SOLVER_MAP_CONIC",
    "SOLVER_MAP_QP",
    "AffAtom",
    "Atom",
    "BinaryOperator",
    "Concatenate",
    "DivExpression",
    "Elementwise",
    "Hstack",
    "Huber",
    "NegExpression",
    "PartialProblem",
    "ProblemForm",
    "Promote",
    "SuppFuncAtom",
    "Vstack",
    "constant_term",
    "get_id",
    "index",
    "indicator",
    "nonneg_wrap",
    "nonpos_wrap",
    "nsd_wrap",
    "own_domain",
    "places_of_variables",
    "special_index",
    "word_for",
]

Huber: Any = type(cp.huber(0))
"""`cp.huber` is this class in some versions, and a function in others."""


def own_domain(atom: Any) -> list[Any]:
    """The constraints of an atom's domain. The public `domain` adds those of its arguments."""
    return atom._domain()


def word_for(solver: str, status: object) -> str:
    """cvxpy's word for a solver's own status."""
    interface: Any = (SOLVER_MAP_CONIC | SOLVER_MAP_QP)[solver]
    return interface.STATUS_MAP.get(status, cp.SOLVER_ERROR)


def constant_term(inverse: Any) -> float:
    """Of the goal, from the last result of `get_problem_data`."""
    return float(np.sum(inverse[-1][cp.settings.OFFSET]))


def places_of_variables(data: Any, chain: Any) -> tuple[Any, Any]:
    """By id: the first column of each compiled variable, and what each stated one has become."""
    return data[cp.settings.PARAM_PROB].var_id_to_col, chain.compose_var_id_map()
