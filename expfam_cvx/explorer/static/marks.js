// How everything looks, as in ef.plot. Looks are attributes, so that a saved figure keeps them.

import { svg } from "./drawing.js";

export const GREY = "#666666";
/** Hardly a letter or digit is wider than this, in the drawings' type. */
export const LETTER = 9.5;
/** matplotlib's markers of about equal area, as corners. A circle has none. */
const CORNERS = {
  s: [
    [-0.9, -0.9],
    [0.9, -0.9],
    [0.9, 0.9],
    [-0.9, 0.9],
  ],
  "^": [
    [0, -1.3],
    [1.2, 0.85],
    [-1.2, 0.85],
  ],
  D: [
    [0, -1.25],
    [1.25, 0],
    [0, 1.25],
    [-1.25, 0],
  ],
  v: [
    [0, 1.3],
    [1.2, -0.85],
    [-1.2, -0.85],
  ],
  "*": Array.from({ length: 10 }, (_, at) =>
    [Math.sin, Math.cos].map((wave) => -wave((at * Math.PI) / 5) * (at % 2 ? 0.42 : 1)),
  ),
};

/** Nothing finer can be seen, and what is rounded changes less often. */
export const tenths = (length) => Math.round(10 * length) / 10;

export const through = (places) =>
  `M${places.map(([x, y]) => `${tenths(x)},${tenths(y)}`).join(" ")}`;

export function marker(name, [x, y], r, look) {
  const [R, corners] = [tenths(r), CORNERS[name]?.map(([u, v]) => [x + r * u, y + r * v])];
  const outline = corners
    ? through(corners)
    : `${through([[x - R, y]])}a${R},${R} 0 0 0 ${2 * R},0a${R},${R} 0 0 0 ${-2 * R},0`;
  return svg("path", { d: `${outline}Z`, "stroke-linejoin": "round", ...look });
}

/** Text with a white rim, which can be read over any line. */
export const label = (text, [x, y], look = {}) =>
  svg(
    "text",
    {
      x,
      y,
      "font-size": 16,
      stroke: "white",
      "stroke-width": 4,
      "stroke-linejoin": "round",
      "paint-order": "stroke",
      ...look,
    },
    text,
  );

/** What a reader calls the point that has this place in the list. */
export const numberOf = ({ notation }, at) => `${at + notation.first}`;

/** Each kind of point: its name in the legend, and its look in a class's colour. */
export function kinds({ ink, notation: { states } }, colour) {
  const outlined = { fill: colour, stroke: ink, "stroke-width": 1.8 };
  return {
    plain: { look: { fill: colour }, radius: 7 },
    inactive: { name: states.inactive, look: { fill: colour }, radius: 5.5 },
    free: { name: states.free, look: { fill: "white", stroke: colour, "stroke-width": 3.5 } },
    bound: { name: states.bound, look: outlined },
    support: { name: states.support, look: { ...outlined, "fill-opacity": 0.6, "stroke-width": 1 } },
    witness: { name: "point of the proof", look: outlined },
  };
}

/** The same for each role of a shape. */
export function roles({ ink, colours }, colour) {
  const line = (stroke, width, dashes) => ({
    fill: "none",
    stroke,
    "stroke-width": width,
    "stroke-dasharray": dashes,
    "stroke-linejoin": "round",
  });
  const area = (fill, opacity) => ({ fill, "fill-opacity": opacity, "fill-rule": "evenodd" });
  const star = { fill: ink, stroke: "white" };
  return {
    region: { look: area(colour, 0.16) },
    normal: { name: "normal", look: area(colours[0], 0.16) },
    tube: { name: "tube", look: area(colours[1], 0.2) },
    hull: { name: "hull", look: { ...line(colour, 1.2), ...area(colour, 0.16) }, isClosed: true },
    proof: { look: line(colour, 3), isClosed: true },
    signed: { name: "hull", look: { ...line(ink, 2), ...area(GREY, 0.16) }, isClosed: true },
    mirror: { name: "to the mirror image", look: line(colour, 2, "2 5") },
    mean: { name: "weighted mean", look: star, isStar: true },
    centre: { name: "centre c", look: star, isStar: true },
    level: { name: "level curves of f", look: line(GREY, 1) },
    probability: {
      name: "p > 0.6, 0.75, 0.9, 0.99",
      look: { ...line(GREY, 1), ...area(colour, 0.06) },
    },
    boundary: { name: "boundary", look: line(ink, 3) },
    fit: { name: "fit", look: line(ink, 3) },
    score: { name: "f(x)", look: line(ink, 3) },
    margin: { name: "margin", look: line(ink, 1.6, "8 6") },
    edge: { look: line(ink, 1.6, "8 6") },
    slack: { name: "slack", look: line(colours[5], 2.5) },
    residual: { name: "residual", look: line(colours[5], 2.5) },
  };
}

/** A range of optimal values, as an error bar. */
export const whisker = (x, from, to, half, ink) =>
  svg("path", {
    d: `M${x - half},${from}h${2 * half}M${x},${from}V${to}M${x - half},${to}h${2 * half}`,
    stroke: ink,
    "stroke-width": 2,
    fill: "none",
    "data-role": "range",
  });
