// The figure: axes, shapes and points.

import { clipped, fill, svg } from "./dom.js";
import { multiples, roundStep } from "./frame.js";
import { GREY, kinds, label, marker, roles, through } from "./marks.js";

/** Up to so many points, each is numbered. */
const MOST_NUMBERED = 14;
const TICK_SPACING = 52;
const LEAST_GRID_SPACING = 9;

export const sizeOf = (row) => Math.abs(row.parts.reduce((sum, [alpha]) => sum + alpha, 0));

/** `panel` is what the server said. Its `rows` are left out unless they are these points'. */
export function drawPlane(drawing, { frame, menu, store }, panel, hasClasses) {
  const { left, top, right, bottom } = frame;
  const box = { x: left, y: top, width: right - left, height: bottom - top };
  const shapes = (panel.shapes ?? []).map((shape) => drawShape(shape, frame, menu));
  const isStar = (shape) => shape.dataset.role === "mean";
  const viewBox = Object.values(box).join(" ");
  fill(
    drawing,
    svg("g", { "data-role": "axes" }, axes(frame, store.state, menu.ink)),
    svg("svg", { ...box, viewBox, class: "answered" }, shapes.filter((each) => !isStar(each))),
    svg("rect", { ...box, fill: "none", stroke: GREY }),
    points(frame, menu, store, panel.rows, hasClasses),
    svg("g", { class: "answered" }, shapes.filter(isStar)),
  );
}

function axes(frame, state, ink) {
  const { left, top, right, bottom, window, scales } = frame;
  const text = (words, x, y, look) => svg("text", { x, y, "font-size": 17, "text-anchor": "middle", ...look }, words);
  const parts = [0, 1].map((axis) => {
    const at = (value) => frame.toDrawing([value, value])[axis].toFixed(1);
    const rule = (value) => (axis ? `M${left},${at(value)}H${right}` : `M${at(value)},${top}V${bottom}`);
    const along = (step) => multiples(step, window[axis], window[axis + 2]);
    const ticks = along(roundStep(TICK_SPACING / scales[axis]));
    const isGridSeen = state.snap * scales[axis] >= LEAST_GRID_SPACING;
    const grid = isGridSeen ? along(state.snap) : ticks;
    const look = { "font-size": 15, fill: GREY };
    return [
      svg("path", { d: grid.map(rule).join(""), stroke: isGridSeen ? "#dddddd" : "#eeeeee" }),
      ticks.includes(0) && svg("path", { d: rule(0), stroke: "#bbbbbb" }),
      ticks.map((value) =>
        axis
          ? text(tickText(value), left - 6, +at(value) + 5, { ...look, "text-anchor": "end" })
          : text(tickText(value), at(value), bottom + 18, look),
      ),
    ];
  });
  const [across, up] = state.axes.map((name) => clipped(name, 44));
  return [
    parts,
    text(across, (left + right) / 2, bottom + 38, { fill: ink }),
    text(up, -(top + bottom) / 2, 14, { fill: ink, transform: "rotate(-90)" }),
  ];
}

export function tickText(value) {
  const [plain, short] = [`${value}`, value.toExponential().replace("+", "")];
  return (plain.length > 5 && short.length < plain.length ? short : plain).replaceAll("-", "−");
}

function drawShape({ role, class: own, lines }, frame, menu) {
  const { look, isClosed, isStar } = roles(menu, menu.colours[own])[role];
  const placed = lines.map((line) => line.map((point) => frame.toDrawing(point)));
  if (isStar) return marker("*", placed[0][0], 13, { ...look, "data-role": role });
  const d = placed.map((line) => through(line) + (isClosed ? "Z" : "")).join("");
  return svg("path", { d, ...look, "data-role": role });
}

function points(frame, menu, { state, selected, hovered }, rows, hasClasses) {
  const shrink = Math.min(Math.max(Math.sqrt(40 / state.points.length), 0.5), 1);
  const largest = Math.max(...(rows ?? []).map(sizeOf)) || 1;
  const [small, large, labels] = [[], [], []];
  state.points.forEach((point, at) => {
    const [own, row, [x, y]] = [hasClasses ? point[2] : 0, rows?.[at], frame.toDrawing(point)];
    const kind = row?.kind ?? "plain";
    const { look, radius } = kinds(menu, menu.colours[own])[kind];
    const r = shrink * (radius ?? 7 + 4.5 * Math.sqrt(sizeOf(row) / largest));
    const named = { ...look, "data-row": at, "data-kind": kind };
    (radius ? small : large).push(marker(menu.markers[own], [x, y], r, named));
    const isPicked = at === selected || at === hovered;
    if (isPicked) {
      const ring = { fill: "none", stroke: menu.ink, "stroke-width": at === selected ? 2 : 1 };
      labels.push(marker("o", [x, y], r + 8, { ...ring, "data-role": "pointer" }));
    }
    const isFew = state.points.length <= MOST_NUMBERED;
    if (isPicked || isFew) {
      const [side, gap] = [x > frame.right - 50 ? -1 : 1, r + (isPicked ? 8 : 3)];
      const place = [x + side * gap, y < frame.top + 34 ? y + gap + 10 : y - gap + 2];
      const look = { fill: menu.ink, "text-anchor": side > 0 ? "start" : "end" };
      labels.push(label(`${at}`, place, { ...look, "data-role": isFew ? "number" : "pointer" }));
    }
  });
  return [small, large, labels];
}
