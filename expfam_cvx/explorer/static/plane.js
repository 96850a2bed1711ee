// The figure: axes, shapes and points.

import { clipped } from "./dom.js";
import { remembered, svg } from "./drawing.js";
import { multiples, tickText } from "./frame.js";
import { GREY, kinds, label, marker, numberOf, roles, tenths, through } from "./marks.js";

/** Up to so many points, each is numbered. */
const MOST_NUMBERED = 14;
const MOST_BOLD_SLACKS = 25;
const LEAST_GRID_SPACING = 9;

const sizeOf = (row) => Math.abs(row.parts.reduce((sum, [alpha]) => sum + alpha, 0));

/** Returns the function that describes the figure. `rows` are left out unless they are its own. */
export function planeOf(app) {
  const { menu, store } = app;
  const behind = remembered((frame, names, snap) => axes(frame, names, snap, menu.ink));
  const answered = remembered((frame, shapes = []) => layers(frame, menu, shapes));
  const points = pointsOf(menu);
  return ({ shapes, rows }, hasClasses) => {
    const [under, over] = answered(app.frame, shapes);
    const marks = points(app.frame, store, rows, hasClasses);
    return [behind(app.frame, store.state.axes, store.state.snap), under, marks, over];
  };
}

function boxOf({ left, top, right, bottom }) {
  return { x: left, y: top, width: right - left, height: bottom - top };
}

function axes(frame, names, snap, ink) {
  const { left, top, right, bottom, window, scales } = frame;
  const text = (words, x, y, look) =>
    svg("text", { x, y, "text-anchor": "middle", ...look }, words);
  const parts = [0, 1].map((axis) => {
    const at = (value) => tenths(frame.toDrawing([value, value])[axis]);
    const rule = (value) =>
      axis ? `M${left},${at(value)}H${right}` : `M${at(value)},${top}V${bottom}`;
    const ticks = frame.ticks(axis);
    const isGridSeen = snap * scales[axis] >= LEAST_GRID_SPACING;
    const grid = isGridSeen ? multiples(snap, window[axis], window[axis + 2]) : ticks;
    const look = { "font-size": 15, fill: GREY };
    return [
      svg("path", { d: grid.map(rule).join(""), stroke: isGridSeen ? "#dddddd" : "#eeeeee" }),
      ticks.includes(0) && svg("path", { d: rule(0), stroke: "#bbbbbb" }),
      ticks.map((value) =>
        axis
          ? text(tickText(value), left - 6, at(value) + 5, { ...look, "text-anchor": "end" })
          : text(tickText(value), at(value), bottom + 18, look),
      ),
    ];
  });
  const [across, up] = names.map((name) => clipped(name, 44));
  const look = { "font-size": 17, fill: ink };
  return svg(
    "g",
    { "data-role": "axes" },
    parts,
    svg("rect", { ...boxOf(frame), fill: "none", stroke: GREY }),
    text(across, (left + right) / 2, bottom + 39, look),
    text(up, -(top + bottom) / 2, 16, { ...look, transform: "rotate(-90)" }),
  );
}

/** Where the points of a line x, y, x, y and so on are in the drawing. */
function placesOf(frame, line) {
  const found = [];
  for (let at = 0; at < line.length; at += 2) found.push(frame.toDrawing([line[at], line[at + 1]]));
  return found;
}

/** The shapes under the points, cut off at the frame, and the stars over them. */
function layers(frame, menu, shapes) {
  const [under, over, box] = [[], [], boxOf(frame)];
  for (const { role, class: own, lines } of shapes) {
    const { look, isClosed, isStar } = roles(menu, menu.colours[own])[role];
    const placed = lines.map((line) => placesOf(frame, line));
    const d = placed.map((line) => through(line) + (isClosed ? "Z" : "")).join("");
    if (role === "slack" && lines.length > MOST_BOLD_SLACKS) look["stroke-width"] /= 2;
    if (isStar) over.push(marker("*", placed[0][0], 13, { ...look, "data-role": role }));
    else under.push(svg("path", { d, ...look, "data-role": role }));
  }
  const viewBox = Object.values(box).join(" ");
  return [
    svg("svg", { ...box, viewBox, class: "answered" }, under),
    svg("g", { class: "answered" }, over),
  ];
}

/** Returns the function that describes the points. A step of a drag leaves most as they were. */
function pointsOf(menu) {
  const looks = menu.colours.map((colour) => kinds(menu, colour));
  const describe = (at, own, kind, x, y, r) => {
    const named = { ...looks[own][kind].look, "data-row": at, "data-kind": kind };
    return marker(menu.markers[own], [x, y], r, named);
  };
  const marks = Array.from({ length: menu.mostPoints }, () => remembered(describe));
  return (...given) => points(menu, looks, marks, ...given);
}

function points(menu, looks, marks, frame, { state, selected, hovered }, rows, hasClasses) {
  const shrink = Math.min(Math.max(Math.sqrt(55 / state.points.length), 0.55), 1);
  const largest = Math.max(...(rows ?? []).map(sizeOf)) || 1;
  const isFew = state.points.length <= MOST_NUMBERED;
  const [small, large, numbers, pointers] = [[], [], [], []];
  state.points.forEach((point, at) => {
    const [own, row, [x, y]] = [hasClasses ? point[2] : 0, rows?.[at], frame.toDrawing(point)];
    const kind = row?.kind ?? "plain";
    const { radius } = looks[own][kind];
    const r = tenths(shrink * (radius ?? 7 + 4.5 * Math.sqrt(sizeOf(row) / largest)));
    (radius ? small : large).push(marks[at](at, own, kind, x, y, r));
    const isPicked = at === selected || at === hovered;
    if (isPicked) {
      const ring = { fill: "none", stroke: menu.ink, "stroke-width": at === selected ? 2 : 1 };
      pointers.push(marker("o", [x, y], r + 8, ring));
    }
    if (isPicked || isFew) {
      const [side, gap] = [x > frame.right - 50 ? -1 : 1, r + (isPicked ? 8 : 3)];
      const place = [x + side * gap, y < frame.top + 34 ? y + gap + 10 : y - gap + 2];
      const look = { fill: menu.ink, "text-anchor": side > 0 ? "start" : "end" };
      (isFew ? numbers : pointers).push(label(numberOf(menu, at), place, look));
    }
  });
  const layer = (children) => svg("g", { class: "answered" }, children);
  return [[small, large, numbers].map(layer), svg("g", { "data-role": "pointer" }, pointers)];
}
