"""The solve command."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import expfam_cvx as ef
from expfam_cvx.cli.options import ProblemOptions, option
from expfam_cvx.cli.output import OutputOptions, progress_line

if TYPE_CHECKING:
    from expfam_cvx.problem import Problem


@dataclass(frozen=True)
class SolverOptions:
    form: Annotated[
        str | None, option("Solver", "representer, factored, features, loss or dual.")
    ] = None
    solver: Annotated[
        str | None, option("Solver", "OSQP, ECOS, CLARABEL, native, or another that cvxpy has.")
    ] = None
    time_limit: Annotated[float | None, option("Solver", "In seconds.", metavar="NUMBER")] = None

    def solve(self, problem: "Problem") -> "ef.Solution":
        with progress_line() as callback:
            return ef.solve(problem, **vars(self), callback=callback)


def solve(problem: ProblemOptions, route: SolverOptions, output: OutputOptions) -> None:
    """Solve an objective, prove the answer, and show its primal and dual alphas."""
    output.show(route.solve(problem.build()))
