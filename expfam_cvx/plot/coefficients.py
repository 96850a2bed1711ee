"""Pictures of the multipliers of several solutions."""

from collections.abc import Iterable
from typing import Any, Unpack

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.transforms import ScaledTranslation, blended_transform_factory

from expfam_cvx._support.arrays import Floats
from expfam_cvx.analysis.display_facts import shares_of_cap
from expfam_cvx.analysis.regularization_path import RegularizationPath
from expfam_cvx.analysis.sparsity.side_by_side import SideBySide
from expfam_cvx.errors import InputError
from expfam_cvx.plot import style
from expfam_cvx.plot.canvas import Canvas, Look
from expfam_cvx.plot.plane import groups, multiplier_name, multipliers
from expfam_cvx.plot.style import FONT, INK, MOST_KEYS, Key, key, line_style
from expfam_cvx.problem import Problem, posed
from expfam_cvx.solution import Solution
from expfam_cvx.solvers.exact import ExactSolution

LEAST_SHOWN = 1e-12
"""A share of the largest multiplier. An axis that went lower would flatten all the rest."""


def alphas(
    solutions: Solution | ExactSolution | Iterable[Solution | ExactSolution],
    ax: Axes | None = None,
    **look: Unpack[Look],
) -> Axes:
    """Each solution's multipliers in falling order. A curve drops where they become exactly 0."""
    listed = style.one_or_more(solutions, Solution, "alphas")
    canvas = Canvas(ax, look)
    keys = []
    ax = canvas.ax
    settings = {style.setting(solution.problem) for solution in listed}
    sizes = [np.sort(np.abs(multipliers(solution)))[::-1] for solution in listed]
    shares = [size / (size[0] or 1) for size in sizes]
    floor = max(min(share[share > 0].min(initial=1) for share in shares), LEAST_SHOWN) / 4
    for at, (solution, share) in enumerate(zip(listed, shares, strict=True)):
        ranks = np.arange(len(share) + 1)
        heights = np.append(share, share[-1])
        (line,) = ax.step(ranks, np.maximum(heights, floor / 10), where="post", **line_style(at))
        name = style.short(solution.problem.objective)
        if len(settings) > 1:
            name += f"\n{style.setting(solution.problem)}"
        keys.append(Key(line, name, f"\n{np.count_nonzero(share):,} of {len(share):,} are not 0"))
    ax.set(yscale="log", ylim=(floor, 1.5), xlim=(0, max(map(len, shares))))
    ax.xaxis.set_major_locator(style.whole_ticks())
    title = "Sorted multipliers" + (f", {settings.pop()}" if len(settings) == 1 else "")
    quantity = multiplier_name(listed[0].problem, canvas.notation)
    order = f"training points, by falling {quantity}"
    return canvas.finish(title, order, f"{quantity} over the largest", keys)


def path(result: RegularizationPath, ax: Axes | None = None, **look: Unpack[Look]) -> Axes:
    """Each point's multiplier along a path, under a strip that counts the support vectors."""
    style.require(result, RegularizationPath, "path")
    if len(result.grid) > 1:
        raise InputError("path draws along one parameter. Draw a grid with errors.")
    order = np.argsort(result.values)
    solutions = [result.solutions[at] for at in order]
    canvas = Canvas(ax, look)
    ax = canvas.ax
    parameter = result.parameter
    values = result.values[order]
    problem = solutions[0].problem
    heights = np.array([_heights(solution) for solution in solutions])
    own, names = groups(problem)
    keys = []
    for at, name in enumerate(names):
        curves = [np.column_stack([values, row]) for row in heights.T[own == at] if row.any()]
        stroke: dict[str, Any] = line_style(at) | {"linewidth": 1.4}
        ax.add_collection(LineCollection(curves, alpha=min(0.9, 6 / len(own) ** 0.5), **stroke))
        keys.append(key(name, **stroke))
    if len(values) == 1:
        ax.plot(values.repeat(len(own)), heights[0], "_", color=INK)
    style.scale_for(ax, values)
    strip = _support_strip(ax, values, solutions)
    title = style.sweep_caption(problem, [parameter])
    ax.autoscale_view()
    quantity = multiplier_name(problem, canvas.notation)
    if shares_of_cap(solutions[0]) is not None:
        quantity = f"{canvas.notation.multiplier} as a share of its upper bound"
    shown = keys if len(keys) <= MOST_KEYS else []
    return canvas.finish(title, parameter, quantity, shown, top=strip)


def support_counts(
    table: SideBySide, problem: Problem, ax: Axes | None = None, **look: Unpack[Look]
) -> Axes:
    """How many rows each objective keeps, out of all."""
    canvas = Canvas(ax, look)
    ax = canvas.ax
    total = len(posed(problem).rows)
    counts = [line.support_rows for line in table.lines]
    ax.barh(range(len(counts)), total, 0.6, color="#E8E8E8")
    bars = ax.barh(range(len(counts)), [count or 0 for count in counts], 0.6, color=style.colour(4))
    labels = ["no answer" if count is None else f"{count:,}" for count in counts]
    ax.bar_label(bars, labels, padding=5, fontsize=FONT)
    ax.set_yticks(range(len(counts)), [style.short(line.objective) for line in table.lines])
    ax.set(xlim=(0, 1.08 * total), ylim=(len(counts) - 0.5, -0.5))
    ax.xaxis.set_major_locator(style.whole_ticks())
    title = f"Support vectors, {style.setting(problem)}"
    counted = f"points with {canvas.notation.multiplier} ≠ 0, out of {total:,}"
    return canvas.finish(title, counted, "")


def _support_strip(ax: Axes, values: Floats, solutions: list[Solution]) -> Axes:
    strip = strip_above(ax)
    counts = [len(solution.support) for solution in solutions]
    strip.plot(values, counts, "o-", color=INK, markersize=4 if len(values) <= 60 else 0)
    strip.set_ylim(0, 1.15 * len(posed(solutions[0].problem).rows))
    strip.set_ylabel("support\nvectors", fontsize=FONT)
    strip.yaxis.set_major_locator(style.whole_ticks(4))
    strip.tick_params(labelbottom=False)
    style.tidy(strip)
    return strip


def strip_above(ax: Axes, height: float = 1, n_below: int = 0) -> Axes:
    """Its height is in inches. One that followed the axes' would keep the layout from settling."""
    inches = ax.figure.dpi_scale_trans + ScaledTranslation(0, 1, ax.transAxes)  # type: ignore[arg-type]
    frame = blended_transform_factory(ax.transAxes, inches)
    return ax.inset_axes(
        (0, 0.25 + n_below * (0.25 + height), 1, height), transform=frame, sharex=ax
    )


def _heights(solution: Solution) -> Floats:
    """Shares of a cap, if there is one: it moves with the parameter, and would hide the rest."""
    shares = shares_of_cap(solution)
    return multipliers(solution) if shares is None else shares
