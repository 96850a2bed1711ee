"""The options of `solve` for answers in fractions and for worked solutions."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import expfam_cvx as ef
from expfam_cvx._support.atomic import atomic_write
from expfam_cvx.cli.options import option

if TYPE_CHECKING:
    from expfam_cvx.cli.solving import SolverOptions
    from expfam_cvx.problem import Problem


@dataclass(frozen=True)
class HandoutOptions:
    exact: Annotated[
        bool, option("Output", "Answer in fractions, proved in rational arithmetic.", "--exact")
    ] = False
    latex: Annotated[
        Path | None, option("Output", "Write a worked solution in LaTeX.", metavar="FILE")
    ] = None
    markdown: Annotated[
        Path | None, option("Output", "Write a worked solution in Markdown.", metavar="FILE")
    ] = None

    def answer(
        self, problem: "Problem", route: "SolverOptions"
    ) -> "ef.Solution | ef.ExactSolution":
        """The result of `solve`, or with --exact that of `exact`, with its handouts written."""
        for name, value in vars(route).items():
            if self.exact and value is not None:
                flag = name.replace("_", "-")
                raise ef.InputError(f"--{flag} does not apply to --exact. Leave one of them out.")
        result = ef.exact(problem) if self.exact else route.solve(problem)
        formats: tuple[Literal["latex", "markdown"], ...] = ("latex", "markdown")
        for path, format in zip((self.latex, self.markdown), formats, strict=True):
            if path is not None:
                with atomic_write(path) as file:
                    file.write(ef.worked_solution(result, format).encode())
        return result
