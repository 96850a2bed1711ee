// A bar for each point's α, with a part for each rival class, and the range of each part.

import { fill, measure, pointerIn, svg } from "./dom.js";
import { GREY, label, whisker } from "./marks.js";
import { tickText } from "./plane.js";

const EDGE = { left: 58, right: 8, top: 22, bottom: 22 };
/** A bar with less room than this has no number under it; and its value needs this per letter. */
const NUMBERED = 22;
const LETTER = 9;
/** The bound is drawn unless it is more than so many times as high as all bars. */
const FARTHEST_CAP = 3;
/** What is tiny must not look like 0: that is the difference between dense and sparse. */
const THINNEST = 2;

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

/** Each part as [its foot, its top, the least top, the highest top]. */
function stacked({ parts }) {
  let foot = 0;
  return parts.map((ends) => {
    const part = [foot, ...ends.map((end) => foot + end)];
    foot = part[1];
    return part;
  });
}

export function drawBars(drawing, { menu, store }, { rows, cap }, hasClasses) {
  const [width, height] = measure(drawing);
  if (!rows) return fill(drawing);
  const stacks = rows.map(stacked);
  const heights = stacks.flat(2);
  const tallest = Math.max(...heights.map(Math.abs));
  const isCapped = cap && cap <= FARTHEST_CAP * tallest;
  const high = (isCapped ? cap : tallest) || 1;
  const low = heights.some((each) => each < 0) ? -high : 0;
  const [right, bottom] = [width - EDGE.right, height - EDGE.bottom];
  const slot = (right - EDGE.left) / rows.length;
  const y = (value) => bottom - ((value - low) / (high - low)) * (bottom - EDGE.top);
  const small = { "font-size": 15, fill: GREY, "text-anchor": "middle" };
  const areLabelled = rows.every((row) => row.label.length * LETTER < slot);

  const bars = rows.map((row, at) => {
    const [x, thick] = [EDGE.left + (at + 0.5) * slot, Math.min(0.8 * slot, 36)];
    const colour = menu.colours[hasClasses ? store.state.points[at][2] : 0];
    const isHollow = row.kind === "free" && thick > 6;
    const look = isHollow
      ? { fill: "white", stroke: colour, "stroke-width": Math.min(3, thick / 4) }
      : { fill: colour, stroke: "white", "stroke-width": thick > 6 && row.parts[1] ? 1 : 0 };
    const isPicked = at === store.selected || at === store.hovered;
    const band = { x: x - slot / 2 - 1, width: slot + 2, y: 0, height: bottom, fill: "#e2e2e2" };
    const ranges = stacks[at].filter(([, , least, most]) => least < most);
    const peak = y(Math.max(...stacks[at].flat()));
    return svg(
      "g",
      { "data-row": at },
      isPicked && svg("rect", { ...band, "data-role": "pointer" }),
      stacks[at].map(([foot, top]) => {
        const height = Math.max(Math.abs(y(top) - y(foot)), THINNEST);
        const box = { y: top > foot ? y(foot) - height : y(foot), height };
        return top !== foot && svg("rect", { x: x - thick / 2, width: thick, ...box, ...look });
      }),
      ranges.map(([, , least, most], each) => {
        const room = thick / ranges.length;
        return whisker(x - thick / 2 + (each + 0.5) * room, y(least), y(most), room / 4, menu.ink);
      }),
      areLabelled && label(row.label, [x, peak - 6], { ...small, fill: menu.ink }),
      (slot >= NUMBERED || isPicked) && label(`${at}`, [x, height - 4], small),
    );
  });
  const rule = (value, look) => svg("path", { d: `M${EDGE.left},${y(value)}H${right}`, ...look });
  const tick = (value) =>
    label(tickText(+value.toPrecision(2)), [EDGE.left - 6, y(value) + 5], {
      ...small,
      "text-anchor": "end",
    });
  fill(
    drawing,
    isCapped && [high, low].map((end) => end && rule(end, { stroke: GREY, "stroke-dasharray": "2 4" })),
    rule(0, { stroke: "#bbbbbb" }),
    bars,
    [...new Set([low, 0, high])].map(tick),
    label("α", [4, (EDGE.top + bottom) / 2 + 5], { fill: menu.ink, "font-size": 20 }),
  );
}
