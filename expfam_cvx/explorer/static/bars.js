// A bar for each point's α, with a part for each rival class, and the range of each part.

import { pointerIn, remembered, svg } from "./drawing.js";
import { tickText } from "./frame.js";
import { GREY, label, LETTER, numberOf, tenths, whisker } from "./marks.js";

const EDGE = { left: 58, right: 8, top: 22, bottom: 22 };
/** A bar with less room than this has no number under it. */
const NUMBERED = 26;
/** The bound is drawn unless it is more than so many times as high as all bars. */
const FARTHEST_CAP = 3;
/** What is tiny must not look like 0: that is the difference between dense and sparse. */
const THINNEST = 2;
/** In characters. A longer name of the bars is a word, and is set smaller. */
const LONGEST_FORMULA = 3;
const SMALL = { "font-size": 15, fill: GREY, "text-anchor": "middle" };

/** Across, tenths would make thin bars unequal. */
const hundredths = (length) => Math.round(100 * length) / 100;

export function listenToBars(drawing, { store }) {
  function rowAt(event) {
    const width = drawing.viewBox.baseVal.width - EDGE.left - EDGE.right;
    const share = (pointerIn(drawing, event)[0] - EDGE.left) / width;
    return share < 0 ? null : Math.floor(share * store.state.points.length);
  }
  drawing.addEventListener("pointermove", (event) => store.point({ hovered: rowAt(event) }));
  drawing.addEventListener("pointerleave", () => store.point({ hovered: null }));
  drawing.addEventListener("pointerdown", (event) => store.point({ selected: rowAt(event) }));
}

/** Each part as [its foot, its top]; and if there are ranges, the least top and the highest. */
function stacked({ parts }) {
  let foot = 0;
  return parts.map((ends) => {
    const part = [foot, ...ends.map((end) => foot + end)];
    foot = part[1];
    return part;
  });
}

/** Returns the function that describes the bars, with a band behind those that are pointed at. */
export function barsOf({ menu, store }) {
  const chart = remembered((...given) => bars(menu, ...given));
  return (size, { rows, cap, bars: name }, hasClasses) => {
    if (!rows) return [];
    const slot = (size[0] - EDGE.left - EDGE.right) / rows.length;
    const bands = [store.selected, store.hovered].map((at) => {
      const box = { x: EDGE.left + at * slot - 1, width: slot + 2, height: size[1] - EDGE.bottom };
      const place = [EDGE.left + (at + 0.5) * slot, size[1] - 4];
      const number = slot < NUMBERED && label(numberOf(menu, at), place, SMALL);
      return at !== null && [svg("rect", { ...box, fill: "#e6e6e6" }), number];
    });
    const owners = store.state.points.map((point) => (hasClasses ? point[2] : 0)).join("");
    return [svg("g", {}, bands), chart(size, rows, cap, owners, name)];
  };
}

/** `owners` has a digit for the class of each row, and `name` is what the bars show. */
function bars(menu, [width, height], rows, cap, owners, name) {
  const stacks = rows.map(stacked);
  let lowest = 0;
  let tallest = 0;
  for (const part of stacks.flat()) {
    lowest = Math.min(lowest, ...part);
    tallest = Math.max(tallest, -lowest, ...part);
  }
  const isCapped = cap && cap <= FARTHEST_CAP * tallest;
  const high = (isCapped ? cap : tallest) || 1;
  const low = lowest < 0 ? -high : 0;
  const [right, bottom] = [width - EDGE.right, height - EDGE.bottom];
  const slot = (right - EDGE.left) / rows.length;
  const thick = Math.min(0.8 * slot, 36);
  const y = (value) => tenths(bottom - ((value - low) / (high - low)) * (bottom - EDGE.top));
  const areLabelled = rows.every((row) => row.label.length * LETTER < slot);
  const middle = (at) => EDGE.left + (at + 0.5) * slot;
  const isWide = thick > 6;

  function outline(at) {
    const [from, to] = [-0.5, 0.5].map((side) => hundredths(middle(at) + side * thick));
    let d = "";
    for (const [foot, top] of stacks[at]) {
      const height = tenths(Math.max(Math.abs(y(top) - y(foot)), foot ? 0 : THINNEST));
      const upper = top > foot ? tenths(y(foot) - height) : y(foot);
      if (top !== foot && height) d += `M${from},${upper}H${to}v${height}H${from}Z`;
    }
    return d;
  }
  // The bars that look alike are one path, which is far quicker than an element for each part.
  const solid = [];
  const hollow = [];
  rows.forEach((row, at) => {
    const paths = row.kind === "free" && isWide ? hollow : solid;
    paths[owners[at]] = (paths[owners[at]] ?? "") + outline(at);
  });
  const between = isWide && rows[0].parts[1] ? "white" : undefined;
  const rim = { fill: "white", "stroke-width": Math.min(3, thick / 4) };
  const paths = menu.colours.map((colour, own) => [
    solid[own] && svg("path", { d: solid[own], fill: colour, stroke: between }),
    hollow[own] && svg("path", { d: hollow[own], stroke: colour, ...rim }),
  ]);

  function remarks(row, at) {
    const ranges = stacks[at].filter(([, , least, most]) => least < most);
    if (!(ranges.length || areLabelled || slot >= NUMBERED)) return null;
    const x = middle(at);
    const room = thick / ranges.length;
    const whiskers = ranges.map(([, , least, most], each) =>
      whisker(x - thick / 2 + (each + 0.5) * room, y(least), y(most), room / 4, menu.ink),
    );
    const peak = [x, y(Math.max(0, ...stacks[at].map(([, top]) => top))) - 6];
    const value = areLabelled && label(row.label, peak, { ...SMALL, fill: menu.ink });
    const number = slot >= NUMBERED && label(numberOf(menu, at), [x, height - 4], SMALL);
    return svg("g", { "data-row": at }, whiskers, value, number);
  }
  const rule = (value, look) => svg("path", { d: `M${EDGE.left},${y(value)}H${right}`, ...look });
  const tick = (value) => {
    const [text, end] = [tickText(+value.toPrecision(3)), EDGE.left - 4];
    const size = SMALL["font-size"] * Math.min(1, end / (LETTER * text.length));
    return label(text, [end, y(value) + 5], { ...SMALL, "font-size": size, "text-anchor": "end" });
  };
  const bound = (end) => end && rule(end, { stroke: GREY, "stroke-dasharray": "2 4" });
  return [
    svg("g", {}, rule(0, { stroke: "#bbbbbb" }), isCapped && [high, low].map(bound)),
    svg("g", {}, paths),
    svg("g", {}, rows.map(remarks)),
    label(name, [0, (EDGE.top + bottom) / 2 + 5], {
      fill: menu.ink,
      "font-size": name.length > LONGEST_FORMULA ? 15 : 20,
    }),
    [...new Set([low, 0, high])].map(tick),
  ];
}
