// One objective on the points: its controls, its figure, its bars and its numbers.

import { barsOf, listenToBars } from "./bars.js";
import { clipped, html, refill } from "./dom.js";
import { draw, measure, realised, svg } from "./drawing.js";
import { tickText } from "./frame.js";
import { KEYS, listenToPlane } from "./gestures.js";
import { numberOf } from "./marks.js";
import { planeOf } from "./plane.js";
import { named, settingsOf } from "./settings.js";

const PROVED = ["certified", "exact"];

export class Panel {
  constructor(app, at) {
    Object.assign(this, { app, at });
    const described = { role: "application", "aria-label": `The points. ${KEYS}` };
    this.plane = realised(svg("svg", { class: "plane", tabindex: 0, ...described }));
    const charted = { role: "img", "aria-label": "A bar for each point" };
    this.bars = realised(svg("svg", { class: "bars answered", ...charted }));
    this.status = html("span", { class: "status" });
    this.formula = html("p", { class: "formula" });
    this.facts = html("div", { class: "facts answered" });
    this.reading = html("p", { class: "reading answered", "aria-live": "polite" });
    const [settings, updateSettings] = settingsOf(app, at);
    this.updateSettings = updateSettings;
    const numbers = html("div", { class: "numbers" }, this.formula, this.status, this.facts);
    const parts = [settings, this.plane, numbers, this.bars, this.reading];
    this.element = html("section", { class: "panel" }, parts);
    listenToPlane(this.plane, app);
    listenToBars(this.bars, app);
    // The keys go on to act on the point whose bar was clicked.
    this.bars.addEventListener("click", () => this.plane.focus({ preventScroll: true }));
    [this.describePlane, this.describeBars] = [planeOf(app), barsOf(app)];
    // The bars have the room that the numbers leave.
    new ResizeObserver(() => {
      this.room = measure(this.bars);
      if (this.element.isConnected) this.draw();
    }).observe(this.bars);
  }

  get objective() {
    return named(this.app.menu.objectives, this.app.store.state.settings[this.at].objective.name);
  }

  get hasClasses() {
    return (this.objective?.task ?? "classes") === "classes";
  }

  draw() {
    const { answers, store } = this.app;
    const said = answers.shown.panels[this.at] ?? {};
    const panel = said.rows?.length === store.state.points.length ? said : { ...said, rows: null };
    this.updateSettings();
    draw(this.plane, this.describePlane(panel, this.hasClasses));
    if (this.room) draw(this.bars, this.describeBars(this.room, panel, this.hasClasses));
    const verdict = PROVED.includes(panel.status) ? "proved" : "unproved";
    this.status.dataset.verdict = answers.isFinal ? verdict : "pending";
    const status = answers.isFinal ? panel.status : "solving…";
    refill(this.status, status, () => status);
    const lines = panel.formula?.split(/ (?=subject to)/) ?? [];
    refill(this.formula, lines, () => lines.map((line) => html("span", {}, subscripted(line))));
    showFacts(this.facts, panel);
    const reading = this.#reading(panel.rows);
    refill(this.reading, reading, () => reading);
  }

  #reading(rows) {
    const { menu, store } = this.app;
    const { state, hovered, selected } = store;
    const at = hovered ?? selected;
    if (at === null) return "";
    const [x, y, own, weight] = state.points[at];
    const place = [x, y].map((each) => tickText(+each.toPrecision(6))).join(", ");
    return [
      `Point ${numberOf(menu, at)} at (${place})`,
      ...(this.hasClasses ? [`class ${clipped(state.classes[own], 24)}`] : []),
      ...(weight === 1 ? [] : [`${menu.notation.weight} = ${+weight.toPrecision(4)}`]),
      ...(rows?.[at].said ?? []),
    ].join(" · ");
  }
}

/** A subscript is a word, as in x_i, or is in braces, as in w_{y_i}. */
const subscripted = (formula) =>
  formula
    .split(/_(\{[^}]*\}|\w+)/)
    .map((part, at) => (at % 2 ? html("sub", {}, subscripted(part.replace(/[{}]/g, ""))) : part));

/** The names stay for as long as they can, and only the values that differ are set anew. */
function showFacts(element, { notes = [], facts = {} }) {
  const names = Object.keys(facts);
  const fact = (name) => html("div", { "data-fact": name }, html("dt", {}, name), html("dd"));
  refill(element, [notes, names], () => [
    html("dl", {}, names.map(fact)),
    notes.map((note) => html("p", {}, note)),
  ]);
  element.querySelectorAll("dd").forEach((each, at) => {
    refill(each, facts[names[at]], () => facts[names[at]]);
  });
}
