"""The command that answers in formulas. It takes names and numbers, and evaluates no text."""

import math
from dataclasses import dataclass
from typing import Annotated, Any

import expfam_cvx as ef
from expfam_cvx.cli.options import ProblemOptions, number, option
from expfam_cvx.cli.output import OutputOptions, mention_intercept
from expfam_cvx.cli.picture_options import PlotOptions
from expfam_cvx.cli.solve_commands import DocumentOptions
from expfam_cvx.cli.typer_adapter import flag, given

OF_A_ROW = {"point": "X", "weight": "sample_weight", "target": "y"}
RANGES = {"nu": (0, 1), "point": (-math.inf, math.inf), "target": (-math.inf, math.inf)}
"""All else is positive."""


@dataclass(frozen=True)
class LetterOptions:
    vary: Annotated[
        str,
        option(
            "Letter",
            "A parameter, such as C, nu or gamma; or a row's point, weight or target.",
            metavar="NAME",
        ),
    ]
    row: Annotated[int | None, option("Letter", "That row, counted from 0: point 1 is row 0.")] = (
        None
    )
    column: Annotated[
        str | None, option("Letter", "The point's coordinate: a column's name, or its number.")
    ] = None
    between: Annotated[
        tuple[str, str] | None,
        option("Letter", "Its range, as in 1/2 inf. Default: all its values.", metavar="LOW HIGH"),
    ] = None

    def __post_init__(self) -> None:
        if self.vary in OF_A_ROW and self.row is None:
            raise ef.InputError(f"--vary {self.vary} needs --row NUMBER.")
        if self.vary not in OF_A_ROW and self.row is not None:
            raise ef.InputError("--row applies only to --vary point, weight or target.")
        if self.vary != "point" and self.column is not None:
            raise ef.InputError("--column applies only to --vary point.")

    def formulas(self, problem: "ef.Problem") -> "ef.Formulas":
        import sympy

        from expfam_cvx._support.inputs import listing
        from expfam_cvx.analysis.parameter import names_of

        ends = (
            [*map(number, self.between)] if self.between else RANGES.get(self.vary, (0, math.inf))
        )
        of_a_row = [name for name in OF_A_ROW if name != "target" or problem.objective.regression]
        of_kernel = [name for name in names_of(problem.kernel) if name != "degree"]
        known = [*names_of(problem.objective), *of_kernel, *of_a_row]
        if self.vary not in known:
            raise ef.InputError(f"{self.vary!r} cannot vary here. What can: {listing(known)}.")
        if self.row is None:
            letter = sympy.Symbol(self.vary, real=True)
            return ef.parametric(problem, letter, between=ends, **{self.vary: letter})
        letter = sympy.Symbol("t", real=True)
        return ef.parametric(problem, letter, between=ends, **self._table(problem, letter))

    def _table(self, problem: "ef.Problem", letter: Any) -> dict[str, Any]:
        """The problem's own, with the letter in one place."""
        assert self.row is not None
        count = len(problem.sample_weight)
        if not 0 <= self.row < count:
            raise ef.InputError(f"--row counts from 0 to {count - 1}, so it cannot be {self.row}.")
        if not problem.sample_weight[self.row]:
            raise ef.InputError(f"Row {self.row} has the weight 0, or was dropped. Choose another.")
        at = (self.row, self._feature(problem)) if self.vary == "point" else (self.row,)
        table = getattr(problem, OF_A_ROW[self.vary]).astype(object)
        table[at] = letter
        return {OF_A_ROW[self.vary]: table}

    def _feature(self, problem: "ef.Problem") -> int:
        """As in other options, a number counts all the file's columns, from 1."""
        from expfam_cvx._support.inputs import listing
        from expfam_cvx.io.tables.table import position_of

        if isinstance(problem.kernel, ef.Precomputed):
            raise ef.InputError("A Gram matrix has no points to move. Vary something else.")
        assert problem.preprocessing is not None
        features = problem.preprocessing.feature_names
        if self.column is None and len(features) == 1:
            return 0
        columns = problem.preprocessing.layout or features
        at = position_of(self.column or "", columns)
        if at is None or columns[at] not in features:
            raise ef.InputError(f"--column must name a feature of numbers: {listing(features)}.")
        return features.index(columns[at])


def parametric(
    problem: ProblemOptions,
    letter: LetterOptions,
    documents: DocumentOptions,
    picture: PlotOptions,
    output: OutputOptions,
) -> None:
    """Give the optimum as proved formulas in a parameter, or in a point's coordinate."""
    of_kernel = {"gamma": problem.similarity.gamma, "coef0": problem.similarity.coef0}
    if letter.vary in given(vars(problem.goal.parameters) | of_kernel):
        raise ef.InputError(f"{flag(letter.vary)} does not apply, since it varies. Use --between.")
    notation = documents.chosen_notation()
    result = letter.formulas(problem.build())
    documents.write(result)
    picture.draw(result, documents.notation)
    output.show(result, notation=notation)
    if letter.between is None:  # so the problem as it stands is one of those that were solved
        mention_intercept(result)
