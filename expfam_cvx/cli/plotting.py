"""The option that draws a command's result."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import expfam_cvx as ef
from expfam_cvx.cli.options import option
from expfam_cvx.cli.predicting import require_folder


@dataclass(frozen=True)
class PlotOptions:
    plot: Annotated[
        Path | None, option("Output", "Draw the result as PNG, SVG or PDF.", metavar="FILE")
    ] = None

    def __post_init__(self) -> None:
        if self.plot is not None:
            from expfam_cvx.plot.natural import file_format

            file_format(self.plot)
            require_folder(self.plot)

    def draw(self, result: object) -> None:
        if self.plot is not None:
            ef.plot.save(result, self.plot)

    @contextmanager
    def drawing_overlap(self) -> Iterator[None]:
        """If the block finds a problem not separable, draw the proof before the error goes on."""
        try:
            yield
        except ef.NotSeparableError as error:
            if self.plot is not None:
                ef.plot.save(error, self.plot)
            raise
