"""The axes of one picture, with the caller's say over its title, legend, letters and limits."""

import textwrap
from math import ceil
from typing import Any, Literal, TypedDict

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon
from matplotlib.transforms import ScaledTranslation

from expfam_cvx._support.inputs import listing
from expfam_cvx._support.spelling import without_controls
from expfam_cvx.errors import InputError
from expfam_cvx.plot.style import FONT, Key, Keys, clipped, tidy
from expfam_cvx.problem.notation import Notation, notation_named

SIZE = (10, 5.4)
LETTERS_PER_INCH = 9.3
"""Of a title's type, on average."""

Place = Literal["right", "below", "inside"]
Limits = tuple[tuple[float, float] | None, ...]
"""For the x and the y axis, the ends that the caller has set."""


class Look(TypedDict, total=False):
    """The options that every picture takes."""

    title: str | bool
    legend: Place | bool
    notation: Literal["textbook", "lecture"] | None


def notation_of(look: Look) -> Notation:
    return notation_named(look.get("notation"))


def blank_axes() -> Axes:
    """Axes that pyplot does not know of, so that no window or display is involved."""
    return Figure(figsize=SIZE, layout="compressed").add_subplot()


def new_figure() -> Figure:
    from matplotlib import pyplot  # only here, since it chooses a window system

    return pyplot.figure(figsize=SIZE, layout="compressed")


class Canvas:
    """Made before anything is drawn, so that it sees which limits the caller has set."""

    def __init__(self, ax: Axes | None, look: Look) -> None:
        if stray := sorted(look.keys() - Look.__optional_keys__):
            raise InputError(f"This picture has no option {listing(stray)}.")
        self.title = look.get("title", True)
        self.legend = look.get("legend", True)
        self.notation = notation_of(look)
        if not isinstance(self.title, str | bool):
            raise InputError(f"title must be text, True or False, not {self.title!r}.")
        if self.legend not in (True, False, "right", "below", "inside"):
            raise InputError(
                f'legend must be True, False, "right", "below" or "inside", not {self.legend!r}.'
            )
        if not isinstance(ax, Axes | None):
            raise InputError(f"ax must be one matplotlib Axes, not {type(ax).__name__}.")
        self.ax = ax = ax or new_figure().add_subplot()
        self.limits: Limits = (
            None if ax.get_autoscalex_on() else ax.get_xlim(),
            None if ax.get_autoscaley_on() else ax.get_ylim(),
        )

    def finish(
        self,
        title: str,
        x: str,
        y: str,
        keys: Keys = (),
        *,
        place: Place = "right",
        top: Axes | None = None,
    ) -> Axes:
        """Label the axes in type that a lecture hall can read. `top` bears the title, if given."""
        ax = self.ax
        if self.title:
            set_title(top or ax, title if self.title is True else self.title, inches_across(ax))
        ax.set_xlabel(clipped(x, 70), fontsize=FONT, parse_math=False)
        ax.set_ylabel(clipped(y, 45), fontsize=FONT, parse_math=False)
        tidy(ax)
        for axis, limits in zip(("xlim", "ylim"), self.limits, strict=True):
            if limits:
                ax.set(**{axis: limits})
        if keys and self.legend:
            place = self.legend if isinstance(self.legend, str) else place
            add_legend(ax, keys, **_placement(ax, place, keys))
        for key in keys:
            _attach_proxy(ax, key)
        return ax


def set_title(ax: Axes, title: str, inches: float) -> None:
    letters = int(np.clip(inches * LETTERS_PER_INCH, 20, 72))
    lines = [textwrap.fill(line, letters, break_long_words=False) for line in title.splitlines()]
    shown = without_controls("\n".join(lines))
    ax.set_title(shown, fontsize=FONT + 1, loc="left", pad=8, parse_math=False)


def add_legend(owner: Axes | Figure, keys: Keys, **placement: Any) -> Legend:
    names = ["key"] * len(keys)  # matplotlib would hide a label that starts with an underscore
    options = {"frameon": False, "fontsize": FONT - 1} | placement
    legend = owner.legend([key.handle for key in keys], names, **options)
    for text, key in zip(legend.get_texts(), keys, strict=True):
        text.set(text=key.label + key.detail, parse_math=False)
    return legend


def columns_within(inches: float, keys: Keys) -> int:
    """As many columns of a legend as fit, evenly filled."""
    longest = max(len(line) for key in keys for line in (key.label + key.detail).split("\n"))
    column = 0.8 + 0.085 * longest  # in inches: a sample with its padding, and the letters
    rows = ceil(len(keys) / max(1, int(inches / column)))
    return ceil(len(keys) / rows)


def keys_on(ax: Axes) -> Keys:
    """The keys of the pictures on `ax`, without the details that hold for those pictures alone."""
    proxies = ax.get_legend_handles_labels()[0]
    return [Key(proxy, label) for proxy in proxies if (label := proxy.get_gid())]


def inches_across(ax: Axes) -> float:
    """The width of the axes' share of the figure."""
    return ax.get_position(original=True).width * ax.figure.bbox.width / ax.figure.dpi


def _placement(ax: Axes, place: Place, keys: Keys) -> dict[str, Any]:
    if place == "inside":
        return {"loc": "best", "frameon": True, "framealpha": 0.9}
    if place == "right":
        return {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "borderaxespad": 0}
    under_the_label = ScaledTranslation(0, -0.55, ax.figure.dpi_scale_trans)
    return {
        "loc": "upper center",
        "bbox_to_anchor": (0.5, 0),
        "bbox_transform": ax.transAxes + under_the_label,
        "ncols": columns_within(inches_across(ax), keys),
    }


def _attach_proxy(ax: Axes, key: Key) -> None:
    """An empty artist with the key's look, which a later `ax.legend()` finds."""
    proxy: Artist = Line2D([], []) if isinstance(key.handle, Line2D) else Polygon(np.empty((0, 2)))
    proxy.update_from(key.handle)
    # That legend would read dollars as mathematics, and skip a leading underscore.
    label = (key.label + key.detail).replace("$", r"\$")
    proxy.set_label(f" {label}" if label.startswith("_") else label)
    proxy.set_gid(key.label)
    proxy.set_in_layout(False)
    ax.add_artist(proxy)
