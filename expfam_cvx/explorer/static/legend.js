// The key to the marks that are on show. An entry is [its name, its picture in a box of 28 x 24].

import { clipped } from "./dom.js";
import { realised, svg } from "./drawing.js";
import { GREY, kinds, marker, roles, whisker } from "./marks.js";

const MIDDLE = [14, 12];

export const icon = (picture) =>
  realised(svg("svg", { viewBox: "0 0 28 24", class: "icon" }, picture));

export const classKey = (menu, state, own) => [
  clipped(state.classes[own], 24),
  marker(menu.markers[own], MIDDLE, 8, { fill: menu.colours[own] }),
];

export function planeKeys(menu, panels) {
  const rows = panels.flatMap((panel) => panel.rows ?? []);
  const shapes = panels.flatMap((panel) => panel.shapes ?? []);
  const points = Object.entries(kinds(menu, "#888888"))
    .filter(([kind, { name }]) => name && rows.some((row) => row.kind === kind))
    .map(([, { name, look, radius }]) => [name, marker("o", MIDDLE, radius ?? 8, look)]);
  const lines = Object.entries(roles(menu, GREY))
    .filter(([role, { name }]) => name && shapes.some((shape) => shape.role === role))
    .map(([, { name, look, isStar }]) => {
      const d = look.fill === "none" ? "M0,12H28" : "M2,4H26V20H2Z";
      return [name, isStar ? marker("*", MIDDLE, 11, look) : svg("path", { d, ...look })];
    });
  return [...points, ...lines];
}

export function barKeys(menu, panels) {
  const isRanged = (row) => row.parts.some(([, least, most]) => least < most);
  const hasRange = panels.some((panel) => panel.rows?.some(isRanged));
  const name = `range of optimal ${menu.notation.multiplier}`;
  return hasRange ? [[name, whisker(14, 3, 21, 5, menu.ink)]] : [];
}
