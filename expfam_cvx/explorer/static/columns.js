// The line that says what was taken from the user's data, and chooses other columns of them.

import { fill, html, option } from "./dom.js";
import { load } from "./edits.js";

/** Returns the element, and the function that brings it up to date. */
export function columnsOf(app) {
  const { store, menu } = app;
  const columns = new Map(menu.columns);
  const data = menu.examples["Your data"];
  const choosers = ["across", "up"].map((name) => {
    const options = [...columns.keys()].map((column) => option(column));
    return html("select", { "aria-label": name, onchange }, options);
  });
  const labels = choosers.map((select) => html("label", {}, select.ariaLabel, select));
  const note = html("span");
  const element = html("div", { class: "source" }, note, labels);

  /** The data's own points again. An axis that is no feature, such as a target, stays. */
  function onchange() {
    const axes = choosers.map((select, axis) => select.value || data.axes[axis]);
    const points = data.points.map((point, row) =>
      point.map((value, axis) => columns.get(axes[axis])?.[row] ?? value),
    );
    load(app, { ...data, points, axes, settings: store.state.settings });
  }

  function update() {
    const { state } = store;
    element.hidden = !state.note;
    fill(note, state.note);
    choosers.forEach((select, axis) => {
      const isFeature = state.note === data?.note && columns.has(state.axes[axis]);
      labels[axis].hidden = !isFeature || columns.size < 2;
      select.value = isFeature ? state.axes[axis] : "";
    });
  }
  return [element, update];
}
