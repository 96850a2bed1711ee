// What can be taken away. The figure is made here, and the rest by the server.

import { clipped, html } from "./dom.js";
import { realised, svg } from "./drawing.js";
import { classKey, planeKeys } from "./legend.js";
import { LETTER } from "./marks.js";

export const TAKEAWAYS = {
  "Data as CSV": ["csv", "points.csv"],
  "Figure as SVG": ["svg", "figure.svg"],
  "Worked solution as Markdown": ["markdown", "worked.md"],
  "Worked solution as LaTeX": ["latex", "worked.tex"],
  "Python script": ["python", "explored.py"],
};
const LINE = 30;
const NOT_IN_XML = /[^\t\n\r\x20-\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]/gu;

export async function save(app, name) {
  const [want, download] = TAKEAWAYS[name];
  const { text, error } =
    want === "svg" ? figure(app) : await app.ask({ want, state: app.store.state });
  app.store.point({ notice: error ?? "" });
  if (error) return;
  const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  html("a", { href, download }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function figure({ answers, frame, menu, panels, store: { state } }) {
  if (!answers.isFinal) return { error: "The answer is not here yet. Save the figure once it is." };
  const [across, down] = frame.size;
  const width = across * panels.length;
  const captions = answers.shown.panels.map(({ caption = "" }) => clipped(caption, 160));
  const longest = LETTER * Math.max(...captions.map((caption) => caption.length));
  const shrink = Math.min(1, (across - frame.left) / longest);
  const planes = panels.map(({ plane }, at) => {
    const layers = [...plane.children].filter((layer) => layer.dataset.role !== "pointer");
    const title = svg("text", { x: frame.left, y: -4, "font-size": 16 * shrink }, captions[at]);
    const transform = `translate(${at * across},${LINE})`;
    return svg(
      "g",
      { transform },
      title,
      layers.map((layer) => layer.record),
    );
  });
  const used = panels.some((panel) => panel.hasClasses) ? state.points.map((each) => each[2]) : [];
  const classes = [...new Set(used)].sort().map((own) => classKey(menu, state, own));
  let [x, y] = [frame.left, LINE + down];
  const keys = [...classes, ...planeKeys(menu, answers.shown.panels)].map(([name, picture]) => {
    const room = 48 + LETTER * name.length;
    if (x + room > width) [x, y] = [frame.left, y + LINE];
    const transform = `translate(${(x += room) - room},${y})`;
    return svg("g", { transform }, picture, svg("text", { x: 34, y: 17 }, name));
  });
  const size = { width, height: y + LINE };
  const type = { "font-family": "Helvetica, Arial, sans-serif", "font-size": 16, fill: menu.ink };
  const paper = svg("rect", { ...size, fill: "white" });
  const viewBox = `0 0 ${width} ${size.height}`;
  const whole = realised(svg("svg", { ...size, viewBox, ...type }, paper, planes, keys));
  return { text: new XMLSerializer().serializeToString(whole).replace(NOT_IN_XML, "\ufffd") };
}
