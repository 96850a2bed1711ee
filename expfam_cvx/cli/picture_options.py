"""The options that draw a command's result."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import expfam_cvx as ef
from expfam_cvx.cli.options import option
from expfam_cvx.cli.typer_adapter import flag, given


@dataclass(frozen=True)
class PlotOptions:
    plot: Annotated[
        Path | None, option("Picture", "Draw the result as PNG, SVG or PDF.", metavar="FILE")
    ] = None
    title: Annotated[str | None, option("Picture", "The picture's title; '' for none.")] = None
    legend: Annotated[str | None, option("Picture", "right, below, inside or none.")] = None

    def __post_init__(self) -> None:
        if self.plot is not None:
            from expfam_cvx.plot.any_result import file_format

            file_format(self.plot)
        for name, value in vars(self).items():
            if self.plot is None and value not in (None, False):
                raise ef.InputError(f"{flag(name)} needs --plot FILE.")
        if self.legend not in (None, "right", "below", "inside", "none"):
            raise ef.InputError(f"--legend is right, below, inside or none, not {self.legend!r}.")

    def draw(self, result: object, notation: str | None = None) -> None:
        if self.plot is not None:
            ef.plot.save(result, self.plot, notation=notation, **self._look())

    def draw_panels(self, results: Iterable[object]) -> None:
        from matplotlib.figure import Figure

        if self.plot is not None:
            look: dict[str, Any] = self._look() | {"legend": self.legend != "none"}
            ef.plot.save(ef.plot.panels(results, Figure(), **look), self.plot)

    @contextmanager
    def drawing_overlap(self, notation: str | None = None) -> Iterator[None]:
        """If the block finds that the classes rule out an optimum, draw the proof as well."""
        try:
            yield
        except (ef.NotSeparableError, ef.NoOptimumError) as error:
            proof = error.witness if isinstance(error, ef.NotSeparableError) else error.direction
            if error.problem is not None and proof is not None:
                PlotOptions.draw(self, error, notation)  # without a subclass's marks
            raise

    def _look(self) -> dict[str, Any]:
        legend = False if self.legend == "none" else self.legend
        return given({"title": self.title, "legend": legend})


@dataclass(frozen=True)
class PointOptions(PlotOptions):
    """For the commands whose picture shows the training points."""

    row_numbers: Annotated[bool, option("Picture", "Number the points.", "--row-numbers")] = False
    slacks: Annotated[
        bool, option("Picture", "Join each point with slack to its margin.", "--slacks")
    ] = False
    data_only: Annotated[
        bool, option("Picture", "Draw the points without the answer.", "--data-only")
    ] = False

    def draw(self, result: Any, notation: str | None = None) -> None:
        if self.plot is not None:
            shown = getattr(result, "solution", result).problem if self.data_only else result
            marks = {name: True for name in ("row_numbers", "slacks") if getattr(self, name)}
            ef.plot.save(shown, self.plot, notation=notation, **self._look(), **marks)
