"""How a result shows itself. This is the one place that reaches up to the report layer."""

import os
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

from expfam_cvx._support.lazy import loading
from expfam_cvx._support.spelling import for_stdout


class Displayed:
    """A record that prints as its report, and is typeset in a notebook."""

    def __str__(self) -> str:
        return for_stdout(_report().as_text(_report().describe(self)))

    def _repr_markdown_(self) -> str:
        return _report().as_markdown(_report().describe(self))


class Tabular(Displayed):
    """A record whose report has a table, which can be taken out whole."""

    def to_frame(self) -> Any:
        """The table as a pandas data frame."""
        return _report().to_frame(_report().table_of(self))

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Write the table. What a spreadsheet would change gets a tab or an apostrophe first."""
        _report().write_csv(_report().table_of(self), path)


class HandedBack(Tabular):
    """A record of marks, which go back to the students."""

    def write_feedback(
        self, folder: str | os.PathLike[str], format: Literal["markdown", "latex"] = "markdown"
    ) -> dict[int, Path]:
        """Write a page for each student into a new or empty folder. Gives each line's page."""
        return _report().write_feedback(self, folder, format)


def _report() -> ModuleType:
    with loading:
        from expfam_cvx import report

    return report
