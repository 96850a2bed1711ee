"""What all pictures share. Nothing is told apart by colour alone, and users' text stays text."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.spelling import without_controls
from expfam_cvx.analysis.parameter import varied
from expfam_cvx.analysis.quantities import kernels_used
from expfam_cvx.errors import InputError
from expfam_cvx.problem import Problem
from expfam_cvx.problem.notation import Notation
from expfam_cvx.solution import Solution, in_floats
from expfam_cvx.trained_model import require_data

FONT = 13
INK = "#222222"
GREY = "#BBBBBB"
DARK_GREY = "#777777"
PALE_GREY = "#DDDDDD"
# Okabe and Ito's palette for colour-blind readers, then three of Paul Tol's.
_COLOURS = "#0072B2 #E69F00 #009E73 #CC79A7 #56B4E9 #D55E00 #332288 #999933 #882255 #777777"
_MARKERS = "os^DvP<X>h*"
_DASHES = ("-", "--", "-.", ":", (0, (6, 1, 1, 1, 1, 1)), (0, (8, 3)))
MOST_KEYS = 16
MOST_DOTS = 40
BOUNDARY: dict[str, Any] = {"color": INK, "linewidth": 2}
MARGIN: dict[str, Any] = {"color": INK, "linewidth": 1.2, "linestyle": "--"}
STAR: dict[str, Any] = {
    "marker": "*",
    "linestyle": "",
    "color": INK,
    "markersize": 17,
    "mec": "white",
    "zorder": 5,
}

Result = TypeVar("Result")


class Key(NamedTuple):
    """A line of a legend. `detail` ends the label, unless several pictures share the legend."""

    handle: Artist
    label: str
    detail: str = ""


Keys = Sequence[Key]


def colour(at: int) -> str:
    colours = _COLOURS.split()
    return colours[at % len(colours)]


def marker(at: int) -> str:
    return _MARKERS[at % len(_MARKERS)]


def line_style(at: int) -> dict[str, Any]:
    return {"color": colour(at), "linestyle": _DASHES[at % len(_DASHES)], "linewidth": 2.5}


def dots_for(count: int) -> str:
    """The marker of a curve through `count` points, which is none if they would run together."""
    return "o" if count <= MOST_DOTS else ""


def require(value: object, kind: type, picture: str) -> None:
    require_data(value, "a picture")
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


def tidy(ax: Axes) -> None:
    ax.tick_params(labelsize=FONT - 1)
    ax.spines[["top", "right"]].set_visible(False)


def colour_bar(ax: Axes, colours: Any, name: str) -> None:
    bar = ax.figure.colorbar(colours, ax=ax)
    bar.set_label(name, fontsize=FONT)
    bar.ax.tick_params(labelsize=FONT - 1)


def whole_ticks(most: int = 10) -> MaxNLocator:
    return MaxNLocator(most, integer=True, steps=[1, 2, 5, 10])


def key(label: str, detail: str = "", **style: Any) -> Key:
    """A line of a legend. With a marker, it has no stroke unless it asks for one."""
    stroke = {"linestyle": "", "markersize": 9} if "marker" in style else {}
    look: dict[str, Any] = {"color": INK} | stroke | style
    return Key(Line2D([], [], **look), label, detail)


def clipped(text: object, most: int = 24) -> str:
    line = without_controls(" ".join(str(text).split()))
    return line if len(line) <= most else f"{line[: most - 1]}…"


def state_names(notation: Notation, is_signed: bool) -> dict[str, str]:
    """What a legend calls the points in each of `row_states`."""
    alpha = notation.multiplier
    return {
        "inactive": f"inactive: {alpha} = 0",
        "free": f"free {alpha}",
        "bound": f"bound {alpha}",
        "support": f"{alpha} ≠ 0" if is_signed else f"{alpha} > 0",
    }


def rounded(value: float) -> str:
    """To three digits, and 1000 where Python would write 1e+03."""
    return f"{float(f'{value:.3g}'):g}"


def short(record: object) -> str:
    """An objective or a kernel, with its numbers to three digits."""
    text = re.sub(r"\d+\.\d+(e[-+]?\d+)?", lambda found: rounded(float(found[0])), str(record))
    return clipped(text, 120)  # a user's objective may hold an array


def setting(problem: Problem, kernel: str | None = None) -> str:
    """The kernels that are used, and any intercept. `kernel` is a text for the problem's own."""
    kernels, has_intercept = kernels_used(problem, kernel)
    names = " and ".join(dict.fromkeys(map(short, kernels)))
    return f"{clipped(names, 120)}, {'free' if has_intercept else 'no'} intercept"


def caption(problem: Problem) -> str:
    return f"{short(problem.objective)}, {setting(problem)}"


def sweep_caption(problem: Problem, names: list[str], along: str = "") -> str:
    objective, kernel = varied(problem, names)
    return f"{short(objective)} along {along or ' and '.join(names)}, {setting(problem, kernel)}"


def scale_for(ax: Axes, values: Floats) -> None:
    """A logarithmic x axis, for values that span more than a factor of 30."""
    if values.min() > 0 and values.max() > 30 * values.min():
        ax.set_xscale("log")


def title_of(solution: Solution) -> str:
    title = caption(solution.problem)
    return f"{title} (uncertified)" if solution.certificate.status == "uncertified" else title
