"""What all pictures share. Nothing is told apart by colour alone, and users' text stays text."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon
from matplotlib.ticker import MaxNLocator

from expfam_cvx.analysis.exact.exact_solution import in_floats
from expfam_cvx.errors import InputError
from expfam_cvx.problem import Problem
from expfam_cvx.solution import Solution

SIZE = (10, 5.4)
FONT = 13
INK = "#222222"
GREY = "#BBBBBB"
# Okabe and Ito's palette for colour-blind readers, then three of Paul Tol's.
_COLOURS = "#0072B2 #E69F00 #009E73 #CC79A7 #56B4E9 #D55E00 #332288 #999933 #882255 #777777"
_MARKERS = "os^DvP<X>h*"
_DASHES = ("-", "--", "-.", ":", (0, (6, 1, 1, 1, 1, 1)), (0, (8, 3)))
MOST_KEYS = 16

Result = TypeVar("Result")
Keys = Sequence[tuple[Artist, str]]
"""The lines of a legend."""


def colour(at: int) -> str:
    return _COLOURS.split()[at % 10]


def marker(at: int) -> str:
    return _MARKERS[at % len(_MARKERS)]


def line_style(at: int) -> dict[str, Any]:
    return {"color": colour(at), "linestyle": _DASHES[at % len(_DASHES)], "linewidth": 2.5}


def blank_axes() -> Axes:
    """Axes that pyplot does not know of, so that no window or display is involved."""
    return Figure(figsize=SIZE, layout="compressed").add_subplot()


def given_or_new(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot  # only here, since it chooses a window system

        return pyplot.figure(figsize=SIZE, layout="compressed").add_subplot()
    if not isinstance(ax, Axes):
        raise InputError(f"ax must be one matplotlib Axes, not {type(ax).__name__}.")
    return ax


def require(value: object, kind: type, picture: str) -> None:
    if not isinstance(value, kind):
        raise InputError(f"{picture} draws a {kind.__name__}, not a {type(value).__name__}.")


def as_solution(result: object, picture: str) -> Solution:
    """A `Solution` as it is, or an exact one in floats."""
    solution: Solution = in_floats(result)
    require(solution, Solution, picture)
    return solution


def one_or_more(results: object, kind: type[Result], picture: str) -> list[Result]:
    listed = list(results) if isinstance(results, Iterable) else [results]
    if not listed:
        raise InputError(f"{picture} needs at least one {kind.__name__}.")
    converted = [in_floats(result) for result in listed]
    for result in converted:
        require(result, kind, picture)
    return converted


def finish(ax: Axes, title: str, x: str, y: str, keys: Keys = ()) -> Axes:
    """Label the axes in type that a lecture hall can read, with the legend clear of the data."""
    set_title(ax, title)
    ax.set_xlabel(clipped(x, 70), fontsize=FONT, parse_math=False)
    ax.set_ylabel(clipped(y, 45), fontsize=FONT, parse_math=False)
    tidy(ax)
    if keys:
        legend = ax.legend(
            [handle for handle, _ in keys],
            ["key"] * len(keys),  # matplotlib would hide a label that starts with an underscore
            loc="upper left",
            bbox_to_anchor=(1.01, 1),
            frameon=False,
            fontsize=FONT - 1,
            borderaxespad=0,
        )
        for text, (_, label) in zip(legend.get_texts(), keys, strict=True):
            text.set(text=label, parse_math=False)
    for handle, label in keys:
        _attach_proxy(ax, handle, label)
    return ax


def _attach_proxy(ax: Axes, handle: Artist, label: str) -> None:
    """An empty artist with the handle's look, which a later `ax.legend()` finds."""
    proxy: Artist = Line2D([], []) if isinstance(handle, Line2D) else Polygon(np.empty((0, 2)))
    proxy.update_from(handle)
    # That legend would read dollars as mathematics, and skip a leading underscore.
    proxy.set_label(" " * label.startswith("_") + label.replace("$", r"\$"))
    proxy.set_in_layout(False)
    ax.add_artist(proxy)


def tidy(ax: Axes) -> None:
    ax.tick_params(labelsize=FONT - 1)
    ax.spines[["top", "right"]].set_visible(False)


def whole_ticks(most: int = 10) -> MaxNLocator:
    return MaxNLocator(most, integer=True, steps=[1, 2, 5, 10])


def set_title(ax: Axes, title: str, pad: float = 8) -> None:
    lines = [textwrap.fill(line, 72) for line in title.splitlines()]
    ax.set_title("\n".join(lines), fontsize=FONT + 1, loc="left", pad=pad, parse_math=False)


def key(label: str, **style: Any) -> tuple[Artist, str]:
    """A line of a legend. With a marker, it has no stroke unless it asks for one."""
    stroke = {"linestyle": "", "markersize": 9} if "marker" in style else {}
    look: dict[str, Any] = {"color": INK} | stroke | style
    return Line2D([], [], **look), label


def clipped(text: object, most: int = 24) -> str:
    line = " ".join(str(text).split())
    return line if len(line) <= most else f"{line[: most - 1]}…"


def short(record: object) -> str:
    """An objective or a kernel, with its numbers to three digits."""
    return re.sub(r"\d+\.\d+(e[-+]?\d+)?", lambda found: f"{float(found[0]):.3g}", str(record))


def setting(problem: Problem) -> str:
    return f"{short(problem.kernel)}, {'free' if problem.intercept else 'no'} intercept"


def caption(problem: Problem) -> str:
    return f"{short(problem.objective)}, {setting(problem)}"
