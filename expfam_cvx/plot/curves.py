"""The picture of an optimum as formulas: its weights, multipliers and value along the letter."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, Unpack

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.inputs import listing
from expfam_cvx.analysis.display_facts import has_free_rho, idle_parts
from expfam_cvx.analysis.formulas.pieces import Answer, Formulas, squared_radii
from expfam_cvx.analysis.quantities import has_dual_alpha
from expfam_cvx.errors import InputError
from expfam_cvx.plot import style
from expfam_cvx.plot.canvas import Canvas, Look, notation_of
from expfam_cvx.plot.coefficients import strip_above
from expfam_cvx.plot.plane import groups
from expfam_cvx.plot.style import DARK_GREY, FONT, INK, MOST_KEYS, PALE_GREY, Key, key, line_style
from expfam_cvx.problem import Problem
from expfam_cvx.problem.geometry import is_ball
from expfam_cvx.problem.notation import Notation, subscripted, weighted_columns

SAMPLES = 240
"""Across the picture, besides the ends of each case."""
DIGITS = 60
"""In which formulas are evaluated, since the terms of a polynomial may cancel many."""
INSIDE = 1e-12
"""A case is sampled this share of its width from its ends, where it may have a pole."""
POLE = 1e4
"""A curve that gets so many times its usual size has a pole, and may leave the picture."""
USUAL = 85
"""The percentile of a curve's sizes that is its usual one. Few samples lie near a pole."""
MOST_WEIGHTS = 12
LONGEST_INDEX = 12
"""In characters. Longer names on the curves would hide each other."""
STRIP_INCHES = 1.15

_BAND: dict[str, Any] = {"color": INK, "alpha": 0.15, "linewidth": 0}
_GAP: dict[str, Any] = {"facecolor": "#F4F4F4", "edgecolor": PALE_GREY, "hatch": "//"}
_BREAKPOINT: dict[str, Any] = {"color": DARK_GREY, "linewidth": 1, "linestyle": ":"}

Pick = Callable[[Answer], Any]


@dataclass(frozen=True)
class _Curve:
    name: str
    pick: Pick
    stroke: dict[str, Any]
    ends: Pick | None = None
    """Its least and greatest over all optima."""


def formulas(
    result: Formulas,
    ax: Axes | None = None,
    *,
    of: Literal["weights", "multipliers", "value"] | None = None,
    **look: Unpack[Look],
) -> Axes:
    """The weights with the intercept, the multipliers and the value; or else those `of` one kind.

    A band is the range of what is not unique. To choose the window, set the axes' xlim beforehand.
    """
    style.require(result, Formulas, "formulas")
    notation = notation_of(look)
    panels = {
        name: curves for name, each in _PANELS.items() if (curves := list(each(result, notation)))
    }
    if of is not None:
        if of not in list(panels):
            raise InputError(f"of must be one of {listing([*map(repr, panels)])}, not {of!r}.")
        panels = {of: panels[of]}
    if is_ball(result.problem):
        panels = {name.replace("weights", "centre and radius"): panels[name] for name in panels}
    canvas = Canvas(ax, look)
    ax = canvas.ax
    strips = [strip_above(ax, STRIP_INCHES, at) for at in range(len(panels) - 1)]
    grid = _grid(result, ax, canvas.limits[0])
    has_band = False
    for panel, (name, curves) in zip([ax, *strips], panels.items(), strict=True):
        has_band |= _draw(panel, result, curves, grid)
        _mark(panel, result, grid)
        panel.set_ylabel(name, fontsize=FONT)
        panel.tick_params(labelbottom=panel is ax)
        style.tidy(panel)
    ax.set_xlim(grid[0], grid[-1])
    letter = style.clipped(result.symbol.name)
    title = style.sweep_caption(result.problem, list(result.changes), letter)
    keys = _keys(result, "multipliers" in panels, has_band)
    return canvas.finish(title, letter, next(iter(panels)), keys, top=[ax, *strips][-1])


def _weights(result: Formulas, notation: Notation) -> Iterator[_Curve]:
    """With the intercept and rho. A ball has its centre and its radius instead."""
    problem = result.problem
    idle = idle_parts(problem)
    if result.theta is not None and result.theta.size <= MOST_WEIGHTS and "theta" not in idle:
        for count, at in enumerate(np.ndindex(result.theta.shape)):
            stroke = line_style(at[-1]) if at[1:] else {"color": style.colour(count + 5)}
            yield _Curve(_weight_name(result, at, notation), _entry("theta", at), stroke)
    if is_ball(problem):
        yield _Curve("R", _entry("radius", ()), {"color": INK, "linestyle": "-."}, _radius_range)
        return
    thresholds = {"intercept": ("b", problem.intercept), "rho": ("ρ", has_free_rho(problem))}
    for name, (letter, is_free) in thresholds.items():
        if is_free and name not in idle and getattr(result, name) is not None:
            for at in np.ndindex(np.shape(getattr(result, name))):
                stroke = {"color": INK, "linestyle": "--" if letter == "b" else "-."}
                ends = _entry(f"{name}_range", at)
                yield _Curve(_indexed(letter, _labels(problem, at)), _entry(name, at), stroke, ends)


def _weight_name(result: Formulas, at: tuple[int, ...], notation: Notation) -> str:
    """Its feature goes by name or by number, and any class by its label."""
    problem = result.problem
    letter = notation.theta_of(problem)
    # The columns of a coding matrix are no classes, and are numbered.
    whose = _labels(problem, at[1:]) if isinstance(problem.coding, str) else [1 + n for n in at[1:]]
    count = len(result.theta)
    if features := weighted_columns(problem):
        return _indexed(letter, [features[at[0]], *whose])
    return _indexed(subscripted(letter, at[0] + 1) if count > 1 else letter, whose)


def _radius_range(answer: Answer) -> Any:
    import sympy

    if answer.rho_range is None:
        return None
    return tuple(sympy.sqrt(sympy.Max(square, 0)) for square in squared_radii(answer))


def _multipliers(result: Formulas, notation: Notation) -> Iterator[_Curve]:
    """Those that are not zero throughout, each under its point's number and any rival's label."""
    if result.dual_alpha is None or not has_dual_alpha(result.problem):
        return
    problem = result.problem
    own = np.zeros(len(problem.data), dtype=int)
    if problem.y is not None and problem.classes is not None:
        own = (problem.y[:, None] == problem.classes).argmax(axis=1)
    for at in np.ndindex(result.dual_alpha.shape):
        if any(formula not in (None, 0) for _, formula in result.cases(_entry("dual_alpha", at))):
            letter = subscripted(notation.multiplier, at[0] + notation.first)
            name = _indexed(letter, _labels(problem, at[1:]))
            yield _Curve(name, _entry("dual_alpha", at), line_style(int(own[at[0]])))


def _value(result: Formulas, notation: Notation) -> Iterator[_Curve]:
    yield _Curve("", _entry("value", ()), {"color": INK})


_PANELS = {"weights": _weights, "multipliers": _multipliers, "value": _value}


def _entry(name: str, at: tuple[int, ...]) -> Pick:
    def pick(answer: Answer) -> Any:
        values = getattr(answer, name)
        found: Any = None if values is None else np.array(values, dtype=object)[at]
        return tuple(found) if np.ndim(found) else found

    return pick


def _labels(problem: Problem, places: tuple[int, ...]) -> list[Any]:
    return [] if problem.classes is None else problem.classes[list(places)].tolist()


def _indexed(letter: str, names: list[Any]) -> str:
    """As in w[height, cat]. Users' names cannot be subscripts, since they stay text."""
    shown = ", ".join(style.clipped(name, LONGEST_INDEX) for name in names)
    return f"{letter}[{shown}]" if names else letter


def _grid(result: Formulas, ax: Axes, limits: tuple[float, float] | None) -> Floats:
    """An infinite end gives way to a place as far beyond the breakpoints as they are spread."""
    low = float(result.pieces[0].low)
    high = float(result.pieces[-1].high)
    inner = np.array(result.breakpoints, dtype=float)
    if limits is None and low == 0 and len(inner):
        style.scale_for(ax, inner)
        if ax.get_xscale() == "log":
            limits = (inner[0] / 3, high if np.isfinite(high) else 3 * inner[-1])
    marks = [each for each in (low, *inner, high) if np.isfinite(each)] or [0]
    beyond = (marks[-1] - marks[0]) or 2 * max(abs(marks[0]), 1)
    left = low if np.isfinite(low) else marks[0] - beyond
    right = high if np.isfinite(high) else marks[-1] + beyond
    is_log = limits and ax.get_xscale() == "log"
    return (np.geomspace if is_log else np.linspace)(*(limits or (left, right)), SAMPLES)


def _draw(ax: Axes, result: Formulas, curves: list[_Curve], grid: Floats) -> bool:
    """It says whether there is a band."""
    lines = [_sampled(result, curve.pick, grid) for curve in curves]
    bands = [_sampled(result, curve.ends, grid, 2) for curve in curves if curve.ends]
    heights = [y for _, *each in lines + bands for y in each]
    bottom, top = _heights(heights)
    for at, (curve, (x, y)) in enumerate(zip(curves, lines, strict=True)):
        is_known = np.isfinite(y)
        is_alone = is_known & ~np.roll(is_known, 1) & ~np.roll(is_known, -1)
        stroke: dict[str, Any] = curve.stroke | {"linewidth": 2, "marker": "o", "markersize": 4}
        ax.plot(x, y, markevery=list(is_alone), label=f"_{curve.name}", **stroke)
        # Curves often coincide, so each has its name at another share of its length.
        is_shown = (bottom < y) & (y < top)
        is_clear = is_shown & (abs(y) > (top - bottom) / 50)  # of the many that are 0
        shown = np.flatnonzero(is_clear if is_clear.any() else is_shown)
        if len(shown) and curve.name:
            where = shown[int((at + 0.5) / len(curves) * len(shown))]
            halo = [withStroke(linewidth=4, foreground="white")]
            place: dict[str, Any] = {"ha": "center", "va": "center", "path_effects": halo}
            text = ax.text(x[where], y[where], curve.name, fontsize=FONT, color=INK, **place)
            text.set_parse_math(False)
    has_band = False
    for x, low, high in bands:
        is_wide = high > low
        ax.fill_between(x, low.clip(bottom), high.clip(None, top), where=is_wide, **_BAND)
        has_band |= bool(is_wide.any())
    ax.set_ylim(bottom, top)
    return has_band


def _sampled(result: Formulas, pick: Pick, grid: Floats, width: int = 1) -> Floats:
    """Rows of places and of `width` heights. A NaN parts the cases, so that a jump stays one."""
    import mpmath
    import sympy  # only here, since no other picture needs either

    letter = sympy.Dummy()  # the user's name for it must not get into code
    points: list[Any] = []
    for span, found in result.cases(pick):
        low = max(span.low.evalf(DIGITS), sympy.Float(min(grid), DIGITS))
        high = min(span.high.evalf(DIGITS), sympy.Float(max(grid), DIGITS))
        is_single = span.low == span.high
        if found is None or not (low < high or (is_single and low == high)):
            continue
        entries = sympy.Tuple(*np.ravel(found)).xreplace({result.symbol: letter})
        if is_single:
            points.append([low, *entries.subs(letter, low)])
        else:
            step = INSIDE * (high - low)
            between = np.sort(grid[(float(low) < grid) & (grid < float(high))])
            function = sympy.lambdify(letter, list(entries), "mpmath")
            with mpmath.workdps(DIGITS):
                places = map(mpmath.mpf, [low + step, *between, high - step])
                points += [[x, *function(x)] for x in places]
        points.append([np.nan] * (1 + width))
    return np.array(points, dtype=float).reshape(-1, 1 + width).T


def _heights(curves: list[Floats]) -> tuple[float, float]:
    """The limits of an axis that holds all of each curve, but for its poles."""
    held = []
    for heights in (each[np.isfinite(each)] for each in curves):
        if len(heights):
            usual = np.percentile(abs(heights[heights != 0]), USUAL) if heights.any() else 0
            has_pole = abs(heights).max() > POLE * usual
            held += list(heights.clip(-usual, usual) if has_pole else heights)
    low = min(held, default=0)
    high = max(held, default=0)
    room = (high - low or abs(high) or 1) / 8
    return low - room, high + room


def _mark(ax: Axes, result: Formulas, grid: Floats) -> None:
    for value in result.breakpoints:
        ax.axvline(float(value), zorder=1, **_BREAKPOINT)
    for piece in result.pieces:
        ends = np.clip([float(piece.low), float(piece.high)], min(grid), max(grid))
        if piece.value is None:
            ax.axvspan(*ends, linewidth=5 if piece.low == piece.high else 0, zorder=0, **_GAP)


def _keys(result: Formulas, has_multipliers: bool, has_band: bool) -> list[Key]:
    names = groups(result.problem)[1] if has_multipliers else []
    is_listed = 1 < len(names) <= MOST_KEYS
    keys = [key(name, **line_style(at)) for at, name in enumerate(names) if is_listed]
    if has_band:
        keys.append(Key(Patch(**_BAND), "all optima"))
    if result.breakpoints:
        keys.append(key("breakpoint", **_BREAKPOINT))
    if any(piece.value is None for piece in result.pieces):
        keys.append(Key(Patch(**_GAP), "no optimum"))
    return keys
