// One objective on the points: its controls, its figure, its bars and its numbers.

import { drawBars, listenToBars } from "./bars.js";
import { clipped, fill, html, refill, svg } from "./dom.js";
import { KEYS, listenToPlane } from "./gestures.js";
import { drawPlane, tickText } from "./plane.js";
import { named, settingsOf } from "./settings.js";

const PROVED = ["certified", "exact"];

export class Panel {
  constructor(app, at) {
    Object.assign(this, { app, at });
    const described = { role: "application", "aria-label": `The points. ${KEYS}` };
    this.plane = svg("svg", { class: "plane", tabindex: 0, ...described });
    this.bars = svg("svg", { class: "bars answered", role: "img", "aria-label": "Each point's α" });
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
    drawPlane(this.plane, this.app, panel, this.hasClasses);
    const verdict = PROVED.includes(panel.status) ? "proved" : "unproved";
    this.status.dataset.verdict = answers.isFinal ? verdict : "pending";
    fill(this.status, answers.isFinal ? panel.status : "solving…");
    const lines = this.objective?.formula.split(/ (?=subject to)/) ?? [];
    refill(this.formula, lines, () => lines.map((line) => html("span", {}, subscripted(line))));
    refill(this.facts, [panel.notes, panel.facts], () => facts(panel));
    const reading = this.#reading(panel.rows);
    refill(this.reading, reading, () => reading);
    drawBars(this.bars, this.app, panel, this.hasClasses); // last, in the room that is left
  }

  #reading(rows) {
    const { state, hovered, selected } = this.app.store;
    const at = hovered ?? selected;
    if (at === null) return "";
    const [x, y, own, weight] = state.points[at];
    const place = [x, y].map((each) => tickText(+each.toPrecision(6))).join(", ");
    return [
      `Point ${at} at (${place})`,
      ...(this.hasClasses ? [`class ${clipped(state.classes[own], 24)}`] : []),
      ...(weight === 1 ? [] : [`weight ${+weight.toPrecision(4)}`]),
      ...(rows?.[at].said ?? []),
    ].join(" · ");
  }
}

const subscripted = (formula) =>
  formula.split(/_(\w+)/).map((part, at) => (at % 2 ? html("sub", {}, part) : part));

function facts({ notes = [], facts = {} }) {
  const fact = ([name, value]) =>
    html("div", { "data-fact": name }, html("dt", {}, name), html("dd", {}, value));
  return [html("dl", {}, Object.entries(facts).map(fact)), notes.map((note) => html("p", {}, note))];
}
