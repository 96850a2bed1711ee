"""The commands that sweep parameters: path and cross-validate."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

import expfam_cvx as ef
from expfam_cvx.cli.options import (
    DataOptions,
    KernelOptions,
    ObjectiveOptions,
    ProblemOptions,
    number,
    option,
    parameter_options,
)
from expfam_cvx.cli.output import OutputOptions, mention_intercept, progress_bar
from expfam_cvx.cli.picture_options import PlotOptions
from expfam_cvx.cli.typer_adapter import given

MOST_VALUES = 100_000
"""In one range. Each is a solve, so a greater count is a slip."""
RANGE_DIGITS = 12
"""The inner values of a range are rounded to so many, so that 0.1:10:3 has 1 and not 0.999..."""


def values(text: str) -> list[Any]:
    """Numbers between commas, or FIRST:LAST:COUNT in equal ratios."""
    if ":" not in text:
        return [number(part.strip()) for part in text.split(",")]
    parts = [number(part.strip()) for part in text.split(":")]
    count = parts[-1]
    if len(parts) != 3 or not isinstance(count, int) or not 2 <= count <= MOST_VALUES:
        raise typer.BadParameter(
            f"Write a range as FIRST:LAST:COUNT, such as 0.1:10:5, not {text}."
        )
    first, last = parts[:2]
    if not (first > 0 and last > 0):
        raise typer.BadParameter(f"Both ends of the range {text} must be positive.")
    inner = (first * (last / first) ** (at / (count - 1)) for at in range(1, count - 1))
    return [first, *(number(f"{value:.{RANGE_DIGITS}g}") for value in inner), last]


Sweeps: Any = parameter_options(values, "VALUES", " As in 0.1,1,10 or 0.1:10:3.")


@dataclass(frozen=True, kw_only=True)
class SweptObjective(ObjectiveOptions):
    parameters: Sweeps


@dataclass(frozen=True)
class SweptKernel(KernelOptions):
    gamma: Annotated[
        str | None, option("Kernel", "Values, as for --C; or scale.", metavar="VALUES")
    ] = None
    degree: Annotated[
        Any, option("Kernel", "For polynomial, as in 2,3,5.", parser=values, metavar="VALUES")
    ] = None

    def swept(self) -> dict[str, list[Any]]:
        gamma = None if self.gamma in (None, "scale") else values(self.gamma)
        return given({"gamma": gamma, "degree": self.degree})

    def build(self) -> "ef.Kernel":
        """At the first of the values."""
        first = {name: found[0] for name, found in self.swept().items()}
        if "gamma" in first:  # which is text there, since it may be "scale"
            first["gamma"] = str(first["gamma"])
        return KernelOptions(**vars(self) | first).build()


@dataclass(frozen=True, kw_only=True)
class SweptProblem(ProblemOptions):
    goal: SweptObjective
    similarity: SweptKernel

    def grid(self) -> dict[str, Any]:
        """The parameters that have several values."""
        swept = given(vars(self.goal.parameters)) | self.similarity.swept()
        return {name: found for name, found in swept.items() if len(found) > 1}

    def stated(self) -> "tuple[ef.Problem, ef.Dataset]":
        """The problem at the first of the values, and its data."""
        first = {name: found[0] for name, found in vars(self.goal.parameters).items() if found}
        objective = self.goal.build(**first)
        self.similarity.build()  # a mistyped option is refused before a large file is read
        data = self.data.read(objective.labelled, objective.regression)
        return self.build(objective, data), data


@dataclass(frozen=True)
class ValidationOptions:
    validation: Annotated[
        Path | None,
        option("Validation", "Rows in the form of DATA, to find each error on.", metavar="FILE"),
    ] = None
    validation_labels: Annotated[
        Path | None, option("Validation", "Their labels, with --label-file.", metavar="FILE")
    ] = None
    validation_variables: Annotated[
        str | None, option("Validation", "Their arrays in that file or in DATA, as in Xval,yval.")
    ] = None

    def read(self, training: DataOptions, data: "ef.Dataset", regression: bool) -> Any:
        """As the training rows were read, and scaled as those were."""
        columns = training.columns
        arrays = self.validation_variables
        if self.validation is None and self.validation_labels is not None:
            raise ef.InputError("--validation-labels needs --validation FILE.")
        if arrays is None and self.validation is None:
            return None
        label = data.label_name
        spelling = vars(training.file)
        if arrays is not None:  # these have other names, so they are matched by position
            spelling = spelling | {"variables": arrays, "header": False}
            label = arrays.rpartition(",")[2].strip() if "," in arrays else label
        elif columns.label_file and not self.validation_labels:
            raise ef.InputError("With --label-file, give --validation-labels too.")
        held = ef.read_data(
            self.validation or training.source,
            label=None if self.validation_labels else label,
            label_file=self.validation_labels,
            regression=regression,
            weight=columns.weight,
            drop_missing=columns.drop_missing,
            preprocessing=data.preprocessing,
            sparse=True,
            **spelling,
        )
        # Of the classes 1, 2 and 3+, these rows may have only those that read as numbers.
        is_text = data.y is not None and data.y.dtype.kind == "U"
        y = held.y.astype(str) if is_text and held.y is not None else held.y
        return held._columns, y, held.sample_weight


def path(
    problem: SweptProblem,
    held: ValidationOptions,
    picture: PlotOptions,
    output: OutputOptions,
    breakpoints: Annotated[
        bool,
        option(
            "Objective",
            "Also find where the path of the two-class soft margin bends. "
            "With one value of C, that is from 0 up to it.",
            "--breakpoints",
        ),
    ] = False,
    panels: Annotated[
        bool, option("Picture", "Draw each value's solution, side by side.", "--panels")
    ] = False,
) -> None:
    """Solve along the values of a parameter, such as --C 0.01:100:9, or over a grid of two."""
    if panels and picture.plot is None:
        raise ef.InputError("--panels needs --plot FILE.")
    if panels and picture.legend in ("right", "inside"):
        raise ef.InputError("With --panels, --legend is below or none.")
    grid = problem.grid()
    if not grid and not breakpoints:
        raise ef.InputError(
            "A path needs several values of one parameter or two, such as --C 0.1,1,10 or "
            "--gamma 0.01:100:9."
        )
    stated, data = problem.stated()
    validation = held.read(problem.data, data, stated.objective.regression)
    with picture.drawing_overlap(), progress_bar() as callback:
        result = ef.regularization_path(
            stated, breakpoints=breakpoints, validation=validation, callback=callback, **grid
        )
    if panels:
        picture.draw_panels(result.solutions)
    else:
        picture.draw(result)
    output.show(result)
    mention_intercept(result)


def cross_validate(
    problem: SweptProblem,
    picture: PlotOptions,
    output: OutputOptions,
    folds: Annotated[int, option("Folds", "How many. Default: 5.")] = 5,
    seed: Annotated[int | None, option("Folds", "Shuffle the rows first, with this seed.")] = None,
    n_jobs: Annotated[int | None, option("Folds", "How many to fit at once.")] = None,
) -> None:
    """Find the held-out error along a parameter, or over a grid such as --C 1,10 --gamma 1,2."""
    grid = problem.grid()
    if not grid and picture.plot:
        raise ef.InputError("--plot needs several values of a parameter, such as --C 0.1,1,10.")
    result = ef.cross_validate(problem.stated()[0], folds=folds, seed=seed, n_jobs=n_jobs, **grid)
    picture.draw(result)
    output.show(result)
