// The controls that all panels share.

import { button, clipped, html, option, refill } from "./dom.js";
import { load, relabelToNext, remove, snapTo } from "./edits.js";
import { fitted, reachOf, roundStep, zoomed } from "./frame.js";
import { classKey, icon } from "./legend.js";
import { save, TAKEAWAYS } from "./saving.js";
import { named, picked } from "./settings.js";

/** What is worth seeing beside an objective of each task: the first that differs from it. */
const PARTNERS = {
  classes: ["map", "soft-margin"],
  novelty: ["enclosing-ball", "one-class"],
  regression: ["least-squares", "epsilon-tube"],
};

/** A list of actions, which goes back to its title after each. */
function actions(title, names, act) {
  function onchange() {
    act(select.value);
    select.value = "";
  }
  /** On a closed list, an arrow would carry out the first action. */
  function onkeydown(event) {
    if (!event.key.startsWith("Arrow") || !select.showPicker) return;
    event.preventDefault();
    select.showPicker();
  }
  const heading = html("option", { value: "", hidden: "" }, title);
  const options = names.map((name) => option(name));
  const select = html(
    "select",
    { "aria-label": title, class: "actions", onchange, onkeydown },
    heading,
    options,
  );
  return select;
}

function toggleSecond({ store, menu, panels }) {
  const [first, second] = store.state.settings;
  const partners = PARTNERS[panels[0].objective?.task ?? "classes"];
  const partner = named(
    menu.objectives,
    partners.find((name) => name !== first.objective.name),
  );
  const objective = picked(partner, first.objective.parameters);
  store.change({ settings: second ? [first] : [first, { ...first, objective }] });
}

/** Returns the element, and the function that brings it up to date. */
export function toolbarOf(app) {
  const { store, menu } = app;
  const group = (...controls) => html("span", { class: "group" }, controls);
  const brushes = html("span", {
    class: "group brushes",
    role: "group",
    "aria-label": "New points",
  });
  const relabel = button("Relabel", "Give the selected point the next class", () =>
    relabelToNext(app),
  );
  const erase = button("Delete", "Delete the selected point", () => remove(app));
  const undo = button("Undo", "Ctrl+Z", () => store.undo());
  const redo = button("Redo", "Ctrl+Shift+Z", () => store.redo());
  const grid = html("select", { "aria-label": "Grid", onchange: () => snapTo(app, +grid.value) });
  const fit = button("Fit", "Fit the axes to the points", () =>
    store.change({ view: fitted(store.state.points) }),
  );
  const wider = button("Wider", "See more of the plane", () =>
    store.change({ view: zoomed(store.state.view, 1.4) }),
  );
  const second = button("Compare", "A second objective on the same points", () =>
    toggleSecond(app),
  );
  const element = html(
    "header",
    {},
    actions("Examples", Object.keys(menu.examples), (name) => load(app, menu.examples[name])),
    brushes,
    group(relabel, erase),
    group(undo, redo),
    grid,
    group(fit, wider),
    second,
    actions("Save", Object.keys(TAKEAWAYS), (name) => save(app, name)),
  );

  function brush(own) {
    const [name, picture] = classKey(menu, store.state, own);
    const words = [icon(picture), html("span", {}, clipped(name, 10))];
    return button(words, `New points are of class ${name}`, () => store.point({ brush: own }));
  }

  function update() {
    const { classes, settings, snap, view, points } = store.state;
    const hasClasses = app.panels.some((panel) => panel.hasClasses);
    refill(brushes, classes, () => classes.map((_, own) => brush(own)));
    [...brushes.children].forEach((each, own) => {
      each.ariaPressed = hasClasses && own === store.brush;
      each.disabled = !hasClasses;
    });
    erase.disabled = store.selected === null;
    relabel.disabled = erase.disabled || !hasClasses;
    undo.disabled = !store.past.length;
    redo.disabled = !store.future.length;
    fit.disabled = !points.length;
    second.ariaPressed = settings.length > 1;
    const coarse = roundStep(Math.min(...reachOf(view)) / 4);
    const steps = [0, ...[1, 2, 10].map((parts) => +(coarse / parts).toPrecision(3)), snap];
    const stepName = (step) => (step ? `Grid ${step}` : "No grid");
    refill(grid, [coarse, steps.indexOf(snap) > 3 && snap], () =>
      [...new Set(steps)].map((step) => option(step, stepName(step))),
    );
    grid.value = snap;
  }
  return [element, update];
}
